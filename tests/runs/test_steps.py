"""Warm-up, splitting, thinning, selecting and deriving, and how results are labelled."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import labelled_run

RUN = labelled_run(draws=101)
MARKED = RUN.assign_coords(draw=np.arange(-30, 71))


def labels(draws):
    return draws.data.draw.values.tolist()


def test_warmup_drops_half_once():
    assert labels(RUN.mcmc.warmup()) == labels(RUN.mcmc.warmup().warmup()) == list(range(50, 101))
    kept = RUN.mcmc.warmup().data
    assert labels((kept * 2).mcmc.warmup()) == labels(kept.mu.mcmc.warmup()) == list(range(50, 101))


def test_marked_warmup_is_dropped_and_never_used():
    assert labels(MARKED.mcmc.warmup()) == list(range(71))
    xr.testing.assert_identical(MARKED.mcmc.rhat(), RUN.isel(draw=slice(30, None)).mcmc.rhat())
    xr.testing.assert_identical(MARKED.mcmc.split().rhat(), MARKED.mcmc.rhat())


def test_an_explicit_warmup_counts_from_the_start():
    assert labels(RUN.mcmc.warmup(10).warmup(fraction=0.1)) == list(range(19, 101))
    assert labels(MARKED.mcmc.warmup(40)) == list(range(10, 71))
    assert labels(MARKED.mcmc.warmup(10).warmup()) == list(range(91))
    xr.testing.assert_identical(MARKED.mcmc.warmup(0).mean(), RUN.mcmc.mean())


def test_split_drops_the_middle_draw():
    halves = RUN.assign_coords(chain=list("abcd")).mcmc.split().data
    assert halves.theta.dims == RUN.theta.dims and halves.parent_chain.values.tolist() == list("aabbccdd")
    np.testing.assert_array_equal(halves.theta[2], RUN.theta[1, :50])
    np.testing.assert_array_equal(halves.theta[3], RUN.theta[1, 51:])


def test_thin():
    assert labels(RUN.mcmc.thin(25)) == [0, 25, 50, 75, 100]
    assert labels(MARKED.mcmc.thin(20)) == [-20, 0, 20, 40, 60]
    assert labels(RUN.mcmc.thin(max_draws=100)) == list(range(0, 101, 5))
    assert labels(RUN.mcmc.thin(max_draws=104)) == list(range(0, 101, 4))
    assert labels(RUN.mcmc.thin(max_draws=404)) == list(range(101))


def test_statistics_and_log_likelihood_are_skipped_unless_selected():
    run = RUN.assign(lp__=RUN.mu, energy__=RUN.tau, log_lik_y=RUN.theta, y=("school", [1, 2, 3]))
    assert list(run.mcmc.mean()) == ["mu", "tau", "theta", "lp__"]
    assert list(run.mcmc.select("tau", "energy__", regex="lik").warmup().split().mean()) == [
        "tau",
        "energy__",
        "log_lik_y",
    ]
    assert list(run.mcmc.select("tau", "energy__").select("tau").mean()) == ["tau"]
    assert run.energy__.mcmc.mean() == run.mcmc.mean().tau


def test_derive_adds_in_turn():
    draws = RUN.mcmc.derive(spread=lambda d: d.theta.std("school"), wide=lambda d: d.spread > 1)
    assert draws.mean().wide == pytest.approx(float((RUN.theta.std("school") > 1).mean()))


def test_results_keep_labels_and_only_the_attributes_that_hold():
    run = RUN.assign_coords(state=("school", ["CT", "MA", "MA"])).assign_attrs(sampler="mine")
    run.theta.attrs = {"units": "points", "long_name": "effect"}
    rhat = run.mcmc.rhat(method="classic")
    assert rhat.theta.dims == ("school",) and set(rhat.coords) == {"school", "state"}
    assert rhat.attrs["method"] == rhat.theta.attrs["method"] == "classic"
    assert "units" not in rhat.theta.attrs and "sampler" not in rhat.attrs
    interval = run.theta.mcmc.interval([0.5, 0.9])
    assert interval.dims == ("school", "prob", "bound") and interval.attrs["units"] == "points"
    np.testing.assert_allclose(interval.sel(prob=0.5, bound="upper"), run.theta.quantile(0.75, ["chain", "draw"]))


def test_a_data_array_stays_one():
    unnamed = RUN.theta.rename(None)
    assert unnamed.mcmc.warmup().split().data.name is None
    xr.testing.assert_identical(RUN.theta.mcmc.warmup().split().rhat(), RUN.mcmc.warmup().split().rhat().theta)


def test_summary_rows_and_columns():
    run = RUN.assign(b=(("i", "chain", "draw", "j"), np.zeros((2, 4, 101, 2)))).assign_coords(i=[1, 2], j=[1, 2])
    table = run.mcmc.summary()
    assert table.index.name == "parameter" and list(table.index[[2, -3]]) == ["theta[Choate]", "b[1,2]"]
    assert " ".join(table.columns) == "mean sd q2.5 q50 q97.5 mcse_mean mcse_sd ess_bulk ess_tail rhat"
    other = RUN.mcmc.summary(quantiles=[0.07], hdi=0.5, ess="bda3", rhat="classic", mcse="batch")
    assert " ".join(other.columns) == "mean sd q7 hdi_lower hdi_upper mcse_mean mcse_sd ess_bda3 rhat"
    assert other.loc["mu", "mcse_mean"] == RUN.mcmc.mcse(method="batch").mu
    per_chain = RUN.mcmc.summary(per_chain=True).xs(2, level="chain")
    pd.testing.assert_frame_equal(per_chain, RUN.isel(chain=[2]).mcmc.summary())


def test_a_summary_is_an_ordinary_frame_that_rounds_only_when_shown():
    table = (RUN + 1e9).mcmc.summary()
    assert f"{table.loc['mu', 'mean']:.3f}" in repr(table.loc[["mu"], ["mean", "sd"]])
    for derived in (table.T, table[["rhat"]], table.astype(str)):
        assert repr(derived) == repr(pd.DataFrame(derived))
    assert "mu" in repr(table.reset_index()) and "count" in repr(table.describe())


def test_the_accessor_holds_no_state():
    run = RUN.copy()
    draws = run.mcmc
    run["late"] = run.mu + 1
    assert "late" in draws.mean() and xrmcmc.Draws(run).data is run


def test_repr():
    assert repr(RUN.mcmc.warmup()).splitlines()[1:] == [
        "4 chains x 51 draws kept, 50 dropped as warm-up",
        "variables: mu, tau, theta[3] (5 elements)",
    ]
    assert "71 draws kept, after 30 marked as warm-up" in repr(MARKED.mcmc)
    assert "no 'draw' dimension" in repr(xr.Dataset().mcmc)


def test_names_stay_text_in_notebooks():
    draws = RUN.rename(mu="<script>").mcmc
    for shown in (draws, draws.summary(), draws.check()):
        assert "&lt;script&gt;" in shown._repr_html_() and "<script>" not in shown._repr_html_()


def test_a_pattern_reaches_the_log_likelihood_only_by_name():
    run = RUN.assign(log_lik=RUN.theta)
    assert list(run.mcmc.select(regex="^(?!mu)").mean()) == ["tau", "theta"]


def test_a_rounded_summary_shows_no_digit_that_it_lacks():
    table = (RUN / 30).mcmc.summary()
    for rounded in (table.round(2), np.round(table, 2), table.map(lambda value: round(value, 2))):
        assert repr(rounded) == repr(pd.DataFrame(table).round(2))


def test_a_summary_says_which_rhat_it_has():
    assert repr(RUN.mcmc.summary(rhat="coda")).endswith("R-hat is coda's, of whole chains.")
    assert "R-hat is" not in repr(RUN.mcmc.summary())
