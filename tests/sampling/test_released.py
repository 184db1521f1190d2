"""Runs that an earlier release stored: they load whole, and they extend or resume."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import released
from tests.sampling.models import quietly
from xrmcmc import MCMCWarning

FOLDER = Path(released.__file__).parent
FINISHED = ["nuts", "metropolis", "streamed"]


def copied(name, folder):
    (source,) = FOLDER.glob(f"{name}.nc*")
    (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    return folder / f"{name}.nc"


@pytest.mark.parametrize("name", [*FINISHED, "killed"])
def test_it_loads_whole_and_gives_the_summary_that_it_gave(name):
    run = xrmcmc.load(FOLDER / f"{name}.nc")
    assert {"mu", "sigma", "lp__", "log_lik", "evaluations__", "y", "patient_id"} <= set(run)
    assert run.sizes["draw"] == {"metropolis": 90, "killed": 36}.get(name, 60)
    assert (run["present__"] == 1).all()
    expected = pd.read_csv(FOLDER / "summaries.csv", index_col=[0, 1]).loc[name]
    np.testing.assert_allclose(run.mcmc.summary().loc[expected.index, expected.columns], expected, rtol=1e-10)


def assert_goes_on(longer, earlier, last_label):
    xr.testing.assert_equal(longer.isel(draw=slice(earlier.sizes["draw"])), earlier)
    assert list(longer["draw"].values) == list(range(longer["draw"].values[0], last_label + 1))
    mu, sigma = longer["mu"].values, longer["sigma"].values
    terms = -np.log(sigma[..., None]) - ((released.DATA["y"] - mu[..., :1]) / sigma[..., None]) ** 2 / 2
    np.testing.assert_allclose(longer["log_lik"], terms)
    np.testing.assert_allclose(longer["lp__"], terms.sum(axis=2) - (mu**2).sum(axis=2) / 8 - sigma)


@pytest.mark.parametrize("name", FINISHED)
def test_it_extends_after_a_fresh_warmup_and_then_exactly(name):
    run, model = xrmcmc.load(FOLDER / f"{name}.nc"), released.MODELS[name]()
    with pytest.warns(MCMCWarning, match="goes on from its last one after a fresh warm-up of 60") as caught:
        longer, longest = (quietly(xrmcmc.extend, run, model, draws=draws) for draws in (20, 400))
    assert len(caught) == 2
    assert_goes_on(longest, run, 459)
    assert float(longest["mu"].sel(month="Feb", draw=slice(60, None)).std()) == pytest.approx(2, rel=0.15)
    xr.testing.assert_equal(quietly(xrmcmc.extend, longer, model, draws=380), longest)


def test_a_finished_stream_is_returned_as_it_is(tmp_path):
    path = copied("streamed", tmp_path)
    xr.testing.assert_identical(released.sample("streamed", path), xrmcmc.load(path))
    assert path.read_bytes() == (FOLDER / "streamed.nc").read_bytes()


@pytest.mark.parametrize(
    ("name", "message"),
    [("killed", "fresh warm-up"), ("killed_in_kept_warmup", "fresh warm-up"), ("killed_in_warmup", "starts again")],
)
def test_a_killed_stream_resumes(tmp_path, name, message):
    path = copied(name, tmp_path)
    so_far = xrmcmc.load(path)
    with pytest.warns(MCMCWarning, match=message):
        run = released.sample(name, path)
    assert_goes_on(run, so_far, 59)
    assert (run.attrs["status"], os.listdir(tmp_path)) == ("complete", [path.name])
    xr.testing.assert_identical(xrmcmc.load(path), run)
    assert (xr.load_dataset(path)["present__"] == 1).all()
    longer = quietly(xrmcmc.extend, run, released.model(), steps=released.STEPS[name], draws=5)
    assert_goes_on(longer, run, 64)


def test_the_upgraded_model_is_the_same_model_and_another_is_not(tmp_path):
    run = xrmcmc.load(FOLDER / "metropolis.nc")
    with pytest.warns(MCMCWarning, match="fresh warm-up"):
        assert_goes_on(quietly(xrmcmc.extend, run, released.model(dims={"y": "month"}), draws=5), run, 64)
    other = released.model(log_prior=lambda mu, sigma: -mu @ mu / 9 - sigma)
    with pytest.raises(ValueError, match="other functions"):
        xrmcmc.extend(run, other)
    with pytest.raises(FileExistsError, match="other functions"):
        released.sample("killed", copied("killed", tmp_path), other)
