import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.io import DATA, FILES, assert_same_run
from xrmcmc import MCMCWarning, from_dataframe, load
from xrmcmc.runs.marks import mark_present

FRAME = pd.read_csv(FILES / "tables/clean.csv")


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["iteration", "chain"]),
        FRAME.set_index("chain"),
        FRAME.set_index(["chain", "iteration"], drop=False),
        FRAME.sample(frac=1, random_state=0).rename_axis("row"),
        FRAME.convert_dtypes(),
        FRAME.melt(["chain", "iteration"]),
        FRAME.melt(["chain", "iteration"]).set_index(["chain", "iteration", "variable"]),
    ],
)
def test_frames_equal_the_file(frame):
    assert_same_run(from_dataframe(frame), load(FILES / "tables/clean.csv"))


def test_other_key_names_and_dtypes():
    frame = pd.DataFrame({"run": list("bbaa"), "t": [1, 0, 0, 1], "k": [1, 2, 3, 4], "on": True, "tag": "x"})
    run = from_dataframe(frame, chain="run", draw="t")
    assert run.chain.values.tolist() == ["b", "a"] and run.k.values.tolist() == [[2, 1], [3, 4]]
    assert [run[name].dtype.kind for name in ("k", "on", "tag")] == ["i", "b", "O"]


def test_a_wide_frame_is_not_copied():
    index = pd.MultiIndex.from_product([range(2), range(5)], names=["chain", "draw"])
    frame = pd.DataFrame(np.ones((10, 3000)), index, [f"x[{i}]" for i in range(3000)])
    assert np.shares_memory(from_dataframe(frame).x.values, frame.to_numpy())


def test_a_counter_that_runs_through_all_chains():
    frame = pd.DataFrame({"chain": [1, 1, 1, 2, 2], "draw": [1, 2, 3, 4, 5], "x": [1.0, 2, 3, 4, 5]})
    np.testing.assert_array_equal(from_dataframe(frame).x, [[1, 2, 3], [4, 5, np.nan]])


def test_what_xarray_writes_comes_back():
    run = load(FILES / "stan/shapes_*.csv")[
        ["x", "cube", "zs", "divergent__", "warmup_removed__", "present__"]
    ].drop_attrs(deep=False)
    assert_same_run(from_dataframe(run.to_dataframe()), mark_present(run))
    padded = load(FILES / "tables/unequal_chains.csv")
    assert_same_run(from_dataframe(padded.to_dataframe()), padded)
    halves = load(FILES / "tables/clean.csv").mcmc.split().data
    xr.testing.assert_equal(from_dataframe(halves.to_dataframe()), halves)


@pytest.mark.parametrize("form", ["wide", "long"])
@pytest.mark.parametrize("name", ["tables/unequal_chains.csv", "archives/emcee_stopped_early.h5", "stan/rstan.csv"])
def test_what_we_write_comes_back(name, form):
    run = load(FILES / name)
    xr.testing.assert_equal(from_dataframe(run.mcmc.to_dataframe(form=form)), run)


@pytest.fixture(scope="module")
def runs():
    stan = load(DATA / "eight_schools/centred_*.csv", variables=["mu", "tau"])[["mu", "tau", "warmup_removed__"]]
    return {"stan": stan.isel(draw=slice(0, 300, 3)), "jags": load(DATA / "jags_line").isel(draw=slice(80))}


@pytest.mark.parametrize("form", ["wide", "long", "xarray"])
def test_variants_equal_each_run_alone(runs, form):
    combined = xrmcmc.combine(runs)
    frame = combined.to_dataframe() if form == "xarray" else combined.mcmc.to_dataframe(form=form)
    run = from_dataframe(frame)
    assert run.variant.values.tolist() == ["stan", "jags"]
    assert run.present__.sum(["chain", "draw"]).values.tolist() == [400, 160]
    together = frame.mcmc.warmup().summary()
    for name, alone in runs.items():
        np.testing.assert_allclose(together.loc[name], alone.mcmc.warmup().summary())
    if form != "xarray":
        apart = frame.groupby("variant", sort=False).apply(lambda g: g.mcmc.warmup().summary(), include_groups=False)
        np.testing.assert_allclose(apart, together)


def test_other_columns_of_a_long_frame():
    long = FRAME.melt(["chain", "iteration", "mu"]).assign(noise=lambda frame: np.arange(len(frame)))
    with pytest.warns(MCMCWarning, match="Left out noise"):
        np.testing.assert_array_equal(from_dataframe(long).mu.values.ravel(), FRAME.mu)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME[:0], "no draws"),
        (FRAME[["chain", "iteration"]], "no column of draws"),
        (FRAME.drop(columns="chain"), "More than one row has iteration 1"),
        (FRAME.assign(iteration="a"), "'iteration' must hold numbers"),
        (FRAME.assign(chain=FRAME.chain.where(FRAME.index != 4)), "Row 5 .* has no chain"),
        (FRAME.assign(chain=FRAME.chain.where(FRAME.index != 4, np.inf)), "Row 5 .* has an infinite chain"),
        (pd.concat([FRAME.melt(["chain", "iteration"])] * 2), "chain 1, iteration 1, parameter mu"),
    ],
)
def test_frames_that_cannot_be_a_run(frame, message):
    with pytest.raises(ValueError, match=message):
        from_dataframe(frame)


def test_a_text_label_on_every_row_does_not_make_draws_of_padding():
    long = xr.Dataset({"mu": (("chain", "draw"), np.arange(20.0).reshape(2, 10))}, {"draw": range(10)})
    runs = xr.concat([long, long.isel(draw=slice(6))], "variant", join="outer")
    frame = runs.assign_coords(variant=["a", "b"], prior=("variant", ["wide", "narrow"])).to_dataframe()
    with pytest.warns(MCMCWarning, match="NaN in every variable"):
        assert from_dataframe(frame).mcmc.select("mu").mean()["mu"].values.tolist() == [9.5, 7.5]
