"""Which files are marked as they are read, and archives of the first release."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.io import FILES
from xrmcmc import MCMCWarning, load
from xrmcmc.io.netcdf.write import save

ARCHIVES = FILES / "archives"
SUMMARIES = pd.read_csv(ARCHIVES / "summaries_v1.csv", index_col=[0, 1, 2])
WHOLE = xr.Dataset({"mu": (("chain", "draw"), np.arange(6.0).reshape(2, 3))})
DEAD = WHOLE.where(WHOLE.chain == 0)


@pytest.mark.parametrize(
    ("run", "is_marked"),
    [
        (WHOLE, False),
        (WHOLE.assign_attrs(sampler="Stan"), True),
        (WHOLE.assign(warmup_removed__=np.int8(1)), True),
        (DEAD.assign_attrs(sampler="Stan"), False),
    ],
)
def test_an_archive_gains_the_mark_only_if_it_is_a_run_of_ours(tmp_path, run, is_marked):
    save(run, tmp_path / "run.nc")
    assert ("present__" in load(tmp_path / "run.nc")) == is_marked


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_another_programs_file_is_marked_unless_it_has_empty_chains(tmp_path, chunks):
    xr.DataTree.from_dict({"whole": WHOLE, "dead": DEAD}).to_netcdf(tmp_path / "tree.nc")
    tree = load(tmp_path / "tree.nc", chunks=chunks)
    assert tree["whole"].present__.chunks is None and "present__" not in tree["dead"]


def assert_summary_as_it_was(archive, variant, run):
    expected = SUMMARIES.loc[archive].loc[variant]
    actual = run.mcmc.summary()
    assert set(actual.index) == set(expected.index)
    np.testing.assert_allclose(actual.loc[expected.index, expected.columns], expected, rtol=1e-10)


@pytest.mark.parametrize("chunks", [None, "auto"])
@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
def test_combined_variants_of_the_first_release(chunks):
    runs = load(ARCHIVES / "variants_v1.nc", chunks=chunks)
    assert runs.present__.sum(["chain", "draw"]).to_series().to_dict() == {"pooled": 80, "sites": 75, "dead": 0}
    summary = runs.mcmc.summary()
    assert "dead: NaN fills every variable in part of the run" in str(runs.mcmc.check())
    expected = SUMMARIES.loc["variants"]
    np.testing.assert_allclose(summary.loc[expected.index, expected.columns], expected, rtol=1e-10)


def test_a_tree_of_the_first_release():
    tree = load(ARCHIVES / "tree_v1.nc")
    assert list(tree.children) == ["posterior", "pooled"]
    for name, child in tree.children.items():
        assert ("present__" in child) == (name == "pooled")  # The other was saved with no marks.
        assert_summary_as_it_was("tree", name, child.to_dataset())


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_the_arviz_layout_of_the_first_release(chunks):
    run = load(ARCHIVES / "arviz_layout_v1.nc", chunks=chunks)
    assert run.present__.chunks is None and run.present__.sum("draw").values.tolist() == [40, 33]
    assert run.y.values.tolist() == [1, 2, 3] and run.draw[0] == -10
    with pytest.warns(MCMCWarning, match="unequal length"):
        assert_summary_as_it_was("arviz_layout", "only", run)


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_an_improper_run_of_the_first_release_still_fails(chunks):
    path = FILES / "archives/improper_v1.nc"
    with xr.open_dataset(path) as stored, load(path, chunks=chunks) as run:
        assert stored.lp__.isnull().all()
        np.testing.assert_array_equal(run.x, stored.x)
        assert run.mcmc.check(min_ess=0, max_rhat=9, excellent_rhat=9).table.loc["lp__", "status"] == "failed"
