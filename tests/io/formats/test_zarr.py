import pytest
import xarray as xr
import zarr

from tests.io import FILES
from xrmcmc import load

pytestmark = pytest.mark.filterwarnings("ignore:.*(Zarr V3|Consolidated).*")
PYMC = FILES / "archives/pymc_with_warmup.nc"


@pytest.mark.parametrize(("zarr_format", "chunks"), [(2, None), (3, "auto")])
def test_a_run(tmp_path, zarr_format, chunks):
    run = load(FILES / "tables/unequal_chains.csv")
    run.to_zarr(tmp_path / "run.zarr", zarr_format=zarr_format)
    again = load(tmp_path / "run.zarr", chunks=chunks)
    assert (again.mu.chunks is None) == (chunks is None) and again.present__.chunks is None
    xr.testing.assert_identical(again.compute(), run)


def test_arviz_groups_in_a_store_object():
    with xr.open_datatree(PYMC) as tree:
        kept = {name: tree[name].to_dataset() for name in ("posterior", "log_likelihood", "observed_data")}
        xr.DataTree.from_dict(kept).to_zarr(store := zarr.storage.MemoryStore())
    run = load(store, variables=["mu", "log_lik"])
    xr.testing.assert_equal(
        run, load(PYMC).sel(draw=slice(0, None))[["mu", "log_lik", "warmup_removed__", "present__"]]
    )


def test_an_empty_chain_leaves_a_store_unmarked(tmp_path):
    xr.Dataset({"mu": (("chain", "draw"), [[1.0, 2], [float("nan")] * 2])}).to_zarr(tmp_path / "fit")
    assert list(load(tmp_path / "fit")) == ["mu"]
