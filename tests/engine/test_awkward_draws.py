"""Awkward and bad draws, each with the result that it should give."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import ar1, labelled_run, run_of
from tests.statistics import ARRAYS, TABLES

GOOD = ar1(0, (4, 1000), 0.3)
OTHER = ar1(1, (4, 1000), 0.3)
DIAGNOSTICS = ["mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "rhat"]


def verdict(run, name="x"):
    report = run.mcmc.check()
    return report.ok, report.table.loc[name, "status"], report.table.loc[name, "reason"]


def test_constant_element():
    run = run_of(x=np.full((4, 1000), 0.1), good=GOOD)
    row = run.mcmc.summary().loc["x"]
    assert row[DIAGNOSTICS].isna().all() and row["mean"] == row["q50"] == 0.1 and row["sd"] == 0
    for name, statistic in ARRAYS.items():
        if name.startswith(("rhat", "ess", "mcse")):
            assert np.isnan(statistic(run[["x"]].mcmc).x), name
    assert verdict(run)[:2] == (True, "constant")
    assert not run[["x"]].mcmc.check().ok and "Nothing moves" in str(run[["x"]].mcmc.check())


def test_each_chain_constant_at_its_own_value():
    run = run_of(x=np.repeat([[0.1], [0.2], [0.3], [0.7]], 1000, axis=1), good=GOOD)
    for method in ("rank", "classic", "coda"):
        assert run.mcmc.rhat(method=method).x == np.inf
    assert verdict(run)[:2] == (False, "failed")


@pytest.mark.parametrize("stretch", [slice(None), slice(400, 700)])
def test_frozen_chain(stretch):
    x = GOOD.copy()
    x[2, stretch] = x[2, 400]
    assert run_of(x=x).mcmc.summary().notna().all(axis=None)
    for draws in (run_of(x=x).mcmc, run_of(x=x).mcmc.split()):
        report = draws.check()
        assert not report.ok and report.draws_needed is None
        assert "chain 2 is frozen" in report.table.loc["x", "reason"]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (1, 500), (3, -1)])
def test_one_bad_draw_spoils_its_element_only(value, place):
    x = np.stack([GOOD, OTHER], axis=-1)
    x[(*place, 0)] = value
    for run in (run_of(x=x), run_of(x=x[..., :1])):
        with pytest.warns(xrmcmc.MCMCWarning, match=r"NaN or infinite draws in x\[0\],") as caught:
            table = run.mcmc.summary(hdi=0.9)
        assert len(caught) == 1 and caught[0].filename == __file__
        assert table.iloc[0].isna().all() and table.iloc[1:].notna().all(axis=None)
        assert verdict(run, "x[0]")[:2] == (False, "failed")


@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize("draw", [0, 500, -1])
def test_a_lone_nan_is_evidence_in_every_statistic(chains, draw):
    x = GOOD[:chains].copy()
    x[0, draw] = np.nan
    # In one unmarked chain the whole draw is empty, which is left out, and fails the check.
    run = xrmcmc.from_arrays({"x": x}) if chains == 1 else run_of(x=x)
    for name, statistic in ARRAYS.items():
        assert np.isnan(statistic(run.x.mcmc)).all(), name
    assert not run_of(x=x).x.mcmc.check().ok


def test_a_chain_that_dies_never_passes():
    run = run_of(x=GOOD.copy(), y=OTHER.copy())
    run.x[1, 600:] = np.nan
    assert verdict(run)[:2] == (False, "failed")
    run.y[1, 600:] = np.nan
    assert not run.mcmc.check().ok and "chain 1 has 600 of 1,000 draws" in str(run.mcmc.check())
    with pytest.warns(xrmcmc.MCMCWarning, match="x"):
        assert np.isnan(run.assign(y=(run.y.dims, OTHER)).mcmc.select("x").mean().x)


def test_many_problems_give_one_warning():
    x = ar1(0, (2, 20, 50))
    x[0, 3] = np.nan
    with pytest.warns(xrmcmc.MCMCWarning, match=r"x\[3\] and 46 more") as caught:
        run_of(x=x, y=ar1(1, (2, 20))).mcmc.summary()
    assert len(caught) == 1


def test_the_same_chain_twice():
    run = run_of(x=GOOD[[0, 1, 2, 1]]).assign_coords(chain=list("abcd"))
    assert verdict(run) == (False, "failed", "chain b and chain d are identical")
    assert "chain b and chain d" in str(run.mcmc.split().check())


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9), (1e-310, 0), (4e307, 0)])
def test_extreme_scales(scale, offset):
    plain, moved = run_of(x=GOOD).mcmc.summary(), run_of(x=GOOD * scale + offset).mcmc.summary()
    np.testing.assert_allclose(moved[DIAGNOSTICS[2:]], plain[DIAGNOSTICS[2:]], rtol=1e-6)
    np.testing.assert_allclose(moved[["sd", *DIAGNOSTICS[:2]]] / scale, plain[["sd", *DIAGNOSTICS[:2]]], rtol=1e-6)
    shown = [float(word) for word in repr(moved).splitlines()[-1].split()[1:]]
    np.testing.assert_allclose((np.array(shown[2:5]) - offset) / scale, plain.iloc[0, 2:5], atol=0.01)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint64, np.float16, np.float32, ">f8"])
def test_other_number_types(dtype):
    x = np.clip(np.round(np.stack([GOOD, OTHER], axis=-1) * 40 + 20), 0, 127).astype(dtype)
    pd.testing.assert_frame_equal(run_of(x=x).mcmc.summary(), run_of(x=x.astype(float)).mcmc.summary())


def test_a_discrete_variable_passes_without_a_tail_ess():
    run = run_of(x=GOOD > 0)
    assert np.isnan(run.mcmc.ess(method="tail").x)
    assert verdict(run)[:2] == (True, "excellent")


def test_rare_event():
    x = np.zeros((4, 500), bool)
    x[[0, 1, 3], [17, 250, 400]] = True
    ok, status, reason = verdict(run_of(x=x, good=GOOD[:, :500]))
    assert (ok, status) == (False, "undetermined") and "too few events" in reason


def test_antithetic_chains():
    mild, strong = run_of(x=ar1(0, (4, 1000), -0.3)), run_of(x=ar1(0, (4, 1000), -0.9))
    cap = 4000 * np.log10(4000)
    assert 4000 < mild.mcmc.ess().x < cap and strong.mcmc.ess().x == pytest.approx(cap)
    assert "capped" in str(strong.mcmc.check()) and "capped" not in str(mild.mcmc.check())
    assert run_of(x=np.tile([0.0, 1.0], (4, 500))).mcmc.ess().x == pytest.approx(cap)


def test_one_chain():
    run = run_of(x=GOOD[:1])
    assert run.mcmc.rhat().x < 1.01
    with pytest.warns(xrmcmc.MCMCWarning, match="there is one chain, and it was not split"):
        assert np.isnan(run.mcmc.rhat(split=False).x)
    assert verdict(run_of(x=np.arange(1, 101)[None]))[:2] == (False, "failed")


@pytest.mark.parametrize("draws", range(1, 12))
def test_very_short_chains(draws):
    run = run_of(x=GOOD[:, :draws])
    with pytest.warns(xrmcmc.MCMCWarning, match="too short"):
        row = run.mcmc.summary().loc["x"]
    assert row["mean"] == pytest.approx(GOOD[:, :draws].mean())
    assert row[DIAGNOSTICS[:4]].isna().all() and np.isnan(row["rhat"]) == (draws < 4)
    ok, status, reason = verdict(run)
    assert (ok, status) == (False, "undetermined") and "too short" in reason
    with warnings.catch_warnings(action="ignore", category=xrmcmc.MCMCWarning):
        for name in ("geweke", "heidelberger_welch", "raftery_lewis"):
            assert not TABLES[name](run.mcmc)["all_passed"].any()


def test_no_draws():
    with pytest.raises(ValueError, match="no draws"):
        run_of(x=GOOD[:, :0]).mcmc.summary()
    with pytest.raises(ValueError, match=r"no draws after warm-up.*warmup\(0\)"):
        run_of(x=GOOD).assign_coords(draw=np.arange(-1000, 0)).mcmc.mean()


def test_unequal_chains():
    whole = labelled_run(draws=40, chains=2)
    run = xr.concat([whole.isel(chain=[0]), whole.isel(chain=[1], draw=slice(31))], "chain", join="outer")
    with pytest.warns(xrmcmc.MCMCWarning, match="chain 1 has 31 of 40 draws"):
        table = run.mcmc.summary()
    assert table.loc["mu", "mean"] == pytest.approx(float(run.mu.mean()))
    assert table.loc["mu", "q2.5"] == pytest.approx(float(run.mu.quantile(0.025)))
    common = whole.isel(draw=slice(31)).mcmc
    pd.testing.assert_frame_equal(table[DIAGNOSTICS[2:]], common.summary()[DIAGNOSTICS[2:]])
    run = xrmcmc.combine(run, along="chain")
    with pytest.warns(xrmcmc.MCMCWarning, match="chain 1 has 31"):
        xr.testing.assert_equal(run.mcmc.split().rhat(), common.rhat())


@pytest.mark.parametrize("lazy", [False, True])
def test_chains_joined_to_a_marked_run_are_not_taken_for_padding(lazy):
    frame = labelled_run(chains=2).mcmc.to_dataframe()
    marked = frame.iloc[:-9].mcmc.data
    more = (labelled_run(1, chains=2).mcmc.to_dataframe().mcmc.data + 5).drop_vars("present__")
    run = xr.concat([marked, more.assign_coords(chain=[2, 3])], "chain")
    assert "present__" in run
    assert (run.chunk() if lazy else run).mcmc.mean().mu.values == pytest.approx(float(run.mu.mean()))


def test_derived_values_leave_a_short_chains_padding_alone():
    whole = labelled_run(draws=40, chains=2)
    run = xr.concat([whole.isel(chain=[0]), whole.isel(chain=[1], draw=slice(20))], "chain", join="outer")
    with pytest.warns(xrmcmc.MCMCWarning, match="chain 1 has 20"):
        assert run.mcmc.derive(finite=lambda d: d.mu < 1e9).mean().finite == 1


def test_text_dates_and_complex_values():
    run = run_of(z=GOOD + 1j * OTHER, word=np.full((4, 1000), "a"), day=np.zeros((4, 1000), "M8[s]"))
    with pytest.warns(xrmcmc.MCMCWarning, match="Left out: word, day"):
        table = run.mcmc.warmup(0).split().summary()
    assert list(table.index) == ["z[real]", "z[imag]"]
    np.testing.assert_allclose(table, run_of(a=GOOD, b=OTHER).mcmc.summary())
    assert run.z.mcmc.mean().sel(part="imag") == pytest.approx(OTHER.mean())


def test_a_variable_without_chains_is_one_chain():
    expected = run_of(x=OTHER[:1]).mcmc.warmup().split().rhat().x
    alone = xr.Dataset({"x": ("draw", OTHER[0])})
    assert alone.mcmc.warmup().split().rhat().x == expected
    assert alone.assign(y=(("chain", "draw"), GOOD)).mcmc.warmup().split().rhat().x == expected


def test_missing_or_misnamed_dimensions():
    with pytest.raises(ValueError, match=r"'chain', 'step'.*rename\(\{'step': 'draw'\}\)"):
        run_of(x=GOOD).rename(draw="step").mcmc.rhat()
    with pytest.raises(ValueError, match=r"rename\(\{'walker': 'chain'\}\)"):
        run_of(x=GOOD).rename(chain="walker").mcmc.rhat()
    with pytest.raises(ValueError, match="label 0 is repeated"):
        xr.concat([labelled_run(), labelled_run()], "draw").mcmc.rhat()


@pytest.mark.parametrize(
    "untidy",
    [
        lambda run: run.assign(mu=run.mu.T, theta=run.theta.transpose("school", "draw", "chain")),
        lambda run: run.assign_coords(temperature=1.0, site="north"),
        lambda run: run.drop_vars(["chain", "draw"]),
        lambda run: run.assign(empty=(("chain", "draw", "none"), np.empty((4, 200, 0)))),
        lambda run: run.isel(draw=np.random.default_rng(0).permutation(200)),
        lambda run: run.assign(y=("school", [1.0, 2.0, np.nan]), seed=("chain", [1, 2, 3, 4])),
        lambda run: run.assign_coords(time=("draw", np.arange(200.0))),
    ],
)
def test_untidy_runs_equal_the_clean_one(untidy):
    run = labelled_run()
    for steps in (lambda d: d, lambda d: d.warmup().thin(2).split()):
        pd.testing.assert_frame_equal(steps(untidy(run).mcmc).summary(), steps(run.mcmc).summary())
        assert steps(untidy(run).mcmc).rhat().mu == steps(run.mcmc).rhat().mu


def test_walkers_are_said_not_to_be_independent():
    from xrmcmc.runs.marks import mark_ensemble

    run = mark_ensemble(run_of(x=GOOD))
    for draws in (run.mcmc, run.x.mcmc, run.mcmc.warmup().split()):
        assert "not independent" in str(draws.check()) and "not independent" in repr(draws.summary())
        with pytest.warns(xrmcmc.MCMCWarning, match="not independent"):
            draws.rhat()


@pytest.mark.parametrize("digits", [6, 16])
def test_variables_that_sum_to_one(digits):
    shares = np.exp(ar1(0, (4, 1000, 3)))
    shares = np.round(shares / shares.sum(axis=-1, keepdims=True), digits)
    for statistic in ("rhat_multivariate", "ess_multivariate"):
        with pytest.warns(xrmcmc.MCMCWarning, match="singular.*2 of 3"):
            result = getattr(run_of(p=shares).mcmc, statistic)()
        assert result == pytest.approx(float(getattr(run_of(p=shares[..., :2]).mcmc, statistic)()), rel=1e-5)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("criterion", ["loo", "waic", "dic"])
def test_bad_log_likelihood(value, criterion):
    run = labelled_run().assign(log_lik=lambda d: -(d.theta**2) / 10)
    run.log_lik[2, 7, 1] = value
    with pytest.raises(ValueError, match=r"log_lik\[Deerfield\]"):
        getattr(run.mcmc, criterion)()
    with pytest.raises(ValueError, match=r"log_lik\[Deerfield\]"):
        getattr(run.chunk(school=1).mcmc, criterion)().compute()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.split().warmup(), r"warmup\(\).split\(\)"),
        (lambda d: d.rhat(method="Rank"), "'Rank'.*'rank', 'classic'"),
        (lambda d: d.ess(method="bulky"), "'bulky'.*'bulk', 'tail'"),
        (lambda d: d.ess(method="quantile"), "prob"),
        (lambda d: d.mcse("mode"), "'mode'.*'mean'"),
        (lambda d: d.select("sigma"), "'sigma'.*'mu', 'tau', 'theta'"),
        (lambda d: d.select(regex="^z"), r"'\^z'.*mu, tau"),
        (lambda d: d.groupby("prior"), "'prior'.*'school'"),
        (lambda d: d.interval(95), "between 0 and 1.*95"),
        (lambda d: d.interval(kind="hpd"), "'hpd'.*'hdi'"),
        (lambda d: d.quantile([0.5, 1]), "between 0 and 1"),
        (lambda d: d.warmup(200), "200.*0 to 199"),
        (lambda d: d.warmup(-1), "-1"),
        (lambda d: d.warmup(0.5), "fraction=0.5"),
        (lambda d: d.warmup(fraction=1), "fraction"),
        (lambda d: d.thin(0), "at least 1"),
        (lambda d: d.thin(), "max_draws"),
        (lambda d: d.autocorr(max_lag=200), "0 to 199"),
        (lambda d: d.geweke(first=0.6), "overlap"),
        (lambda d: d.bfmi(), "energy__"),
        (lambda d: d.loo(), "log_lik"),
        (lambda d: d.check(max_rhat=0.05), "exceed 1"),
    ],
)
def test_bad_requests_name_the_value_and_the_choices(call, message):
    with pytest.raises(ValueError, match=message):
        call(labelled_run().mcmc)
