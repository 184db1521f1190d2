"""The search for modes that the chains missed, and what `check` makes of it."""

import json
import math
import time
import warnings

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from xrmcmc import Integer, MCMCWarning, Model, Real

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")


def mixture(weight=0.5, sd=1.0, centre=20.0):
    """A unit normal at 0, and another normal with that share of the mass."""

    def log_density(x):
        near = math.log(1 - weight) - 0.5 * np.sum(x * x)
        return np.logaddexp(
            near, math.log(weight) - np.size(x) * math.log(sd) - 0.5 * np.sum((x - centre) ** 2) / sd**2
        )

    return log_density


def sample(log_density, x=0.0, **options):
    return xrmcmc.sample(log_density, init={"x": x}, **{"seed": 1, "warmup": 300, "draws": 400, **options})


def kinds(report):
    return [finding.kind for finding in report.findings]


@pytest.fixture(scope="module")
def missed():
    with pytest.warns(MCMCWarning, match=r"(?s)missed a mode.*near x = 20.*temperatures="):
        return sample(mixture())


def test_a_missed_mode_is_recorded_and_fails_check(missed):
    (mode,) = json.loads(missed.attrs["missed_modes"])
    assert mode["values"]["x"] == pytest.approx(20, abs=0.1)
    assert missed["missed_mass__"].item() == pytest.approx(0.5, abs=0.03)
    report = missed.mcmc.check()
    assert report.headline.startswith("Failed: a missed mode") and report.draws_needed is None
    allowed = missed.mcmc.check(max_missed_mass=0.6)
    assert allowed.ok and kinds(allowed) == ["allowed_mode"]


def test_the_record_follows_the_run(missed, tmp_path):
    whole = sample(lambda x: -0.5 * x * x)
    missed.mcmc.save(tmp_path / "flat.nc")
    missed.mcmc.save(tmp_path / "groups.nc", layout="arviz")
    stored = [xrmcmc.load(tmp_path / name) for name in ("flat.nc", "groups.nc")]
    derived = missed[["x"]], missed.mcmc.select("x").split(), missed.mcmc.to_dataframe(), missed.mcmc.to_datatree()
    assert all("missed_mode" in kinds(xrmcmc.Draws(each).check()) for each in (*stored, *derived))
    assert "without the sampler's statistics" in missed["x"].mcmc.check().headline
    for runs in (xrmcmc.combine({"a": missed, "b": whole}), xr.concat([missed, whole], xr.Variable("m", ["a", "b"]))):
        assert runs.mcmc.check().variants == {"a": False, "b": True}
    assert "near x = 20" in xrmcmc.combine({"b": whole, "a": missed}).mcmc.check().problems[0]


def test_streamed_and_extended_runs_have_the_same_record(missed, tmp_path):
    for _ in range(2):
        xr.testing.assert_identical(sample(mixture(), to=tmp_path / "run.nc"), missed)
    longer = xrmcmc.extend(sample(mixture(), draws=390), mixture(), draws=10)
    assert longer.attrs["missed_modes"] == missed.attrs["missed_modes"]


def test_the_search_leaves_the_draws_alone_and_can_be_left_out(missed):
    run = sample(mixture(), find_modes=False)
    assert run["x"].equals(missed["x"]) and "missed_mass__" not in run


def test_target_ess_does_not_go_on_in_one_mode():
    run = sample(mixture(), target_ess=100_000)
    assert run.attrs["status"] == "more draws will not help" and run.sizes["draw"] == 400


@pytest.mark.parametrize(("weight", "sd", "size"), [(0.1, 1, 1), (0.9, 0.5, 2), (0.3, 1.5, 3)])
def test_the_share_is_the_modes_weight(weight, sd, size):
    run = sample(mixture(weight, sd, 20.0), np.zeros(size))
    assert run["missed_mass__"].item() == pytest.approx(weight, abs=0.05)


def test_a_narrow_mode_is_nearly_always_found_in_two_dimensions():
    model = Model({"x": Real(shape=2)}, log_density=mixture(0.5, 0.5))
    runs = (xrmcmc.sample(model, init={"x": [0, 0]}, chains=2, warmup=200, draws=200, seed=seed) for seed in range(12))
    assert sum("missed_mass__" in run for run in runs) >= 11


def test_a_brief_visit_does_not_hide_a_mode():
    def leap_once(rng, x):
        calls.append(x)
        return 20.0 if 500 <= len(calls) < 512 else rng.normal()

    calls = []
    run = sample(mixture(), steps=xrmcmc.Gibbs("x", leap_once), chains=1, draws=2000)
    assert 0 < (run["x"] > 10).mean() < 0.01 and run["missed_mass__"] > 0.2


def test_a_mode_without_real_mass_is_no_fault():
    assert "missed_mass__" not in sample(mixture(1e-4))


def test_a_mode_that_the_chains_visit_is_not_missed():
    assert "missed_mass__" not in sample(mixture(centre=5.0))
    apart = xrmcmc.sample(mixture(0.999), init=[{"x": 0.0}, {"x": 20.0}], chains=2, seed=1, warmup=300, draws=400)
    (gap,) = [finding.details for finding in apart.mcmc.check().findings if finding.kind == "density_gap"]
    assert "missed_mass__" not in apart
    assert gap == {"lowest": "0", "highest": "1", "gap": pytest.approx(math.log(999), abs=0.3)}


def test_a_mode_is_found_by_its_gradient_beside_bounds_and_integers():
    def value_and_gradient(x, scale, k):
        near, far = -0.5 * x * x, -0.5 * (x + 25) ** 2
        total = np.logaddexp(near, far)
        return total - scale - k, (-x - 25 * math.exp(far - total), -1.0, 0.0)

    params = {"x": Real(), "scale": Real(lower=0), "k": Integer(lower=0, upper=2)}
    run = xrmcmc.sample(Model(params, value_and_gradient=value_and_gradient), seed=1, warmup=200, draws=200)
    (mode,) = json.loads(run.attrs["missed_modes"])
    assert mode["at"] == {"x": pytest.approx(-25, abs=0.1)}


def test_it_costs_at_most_a_fifth_more_evaluations():
    calls = []

    def banana(x):
        calls.append(1)
        return -0.5 * (x[0] ** 2 / 100 + (x[1] + 0.1 * (x[0] ** 2 - 100)) ** 2 + x[2:] @ x[2:])

    sample(banana, np.zeros(6), find_modes=False)
    without = len(calls)
    assert "missed_mass__" not in sample(banana, np.zeros(6))
    assert 1 < (len(calls) - without) / without <= 1.2


@pytest.mark.parametrize(
    "fault", [lambda: 1 / 0, lambda: math.nan, lambda: math.inf, lambda: warnings.warn("far", stacklevel=1)]
)
def test_a_function_that_fails_far_away_harms_nothing(fault):
    calls = []

    def log_density(x):
        calls.append(x)
        return -0.5 * x * x + ((abs(x) > 60 and fault()) or 0.0)

    with warnings.catch_warnings(action="error"):
        run = sample(log_density)
    assert run.attrs["status"] == "complete" and max(map(abs, calls)) > 60


def test_it_turns_back_where_the_function_grows_slow(monkeypatch):
    clock, calls = [0.0], []
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def log_density(x):
        calls.append(x)
        clock[0] += abs(x) > 12
        return -0.5 * x * x

    sample(log_density)
    assert 12 < max(map(abs, calls)) < 40


def test_ctrl_c_in_the_search_returns_the_draws():
    def log_density(x):
        if abs(x) > 60:
            raise KeyboardInterrupt
        return -0.5 * x * x

    run = sample(log_density)
    assert run.attrs["status"] == "interrupted" and run.sizes["draw"] == 400


def test_a_summary_says_that_a_mode_is_missing(missed):
    whole = sample(lambda x: -0.5 * x * x)
    assert "missed" not in repr(whole.mcmc.summary())
    for run in (missed, missed[["x"]], xrmcmc.combine({"whole": whole, "stuck": missed})):
        note = repr(run.mcmc.summary()).splitlines()[-1]
        assert f"about {missed['missed_mass__'].item():.0%}" in note and ("stuck" in note) == ("variant" in run.dims)
        assert "whole" not in note


def two_peaks(k, weight=0.5):
    return np.logaddexp(
        math.log(1 - weight) - np.sum((k - 100) ** 2) / 8, math.log(weight) - np.sum((k - 900) ** 2) / 8
    )


@pytest.mark.parametrize(
    ("declaration", "step", "weight"),
    [
        (Integer(lower=0, upper=1000), None, 0.5),
        (Integer(lower=0, upper=1000), xrmcmc.Slice("k"), 0.2),
        (Integer(lower=0), None, 0.8),
        (Integer(lower=0, upper=1000, shape=2), None, 0.5),
    ],
)
def test_an_integers_second_mode_is_found(declaration, step, weight):
    model = Model({"k": declaration}, log_density=lambda k: two_peaks(k, weight))
    run = xrmcmc.sample(model, step, init={"k": 100}, seed=1)
    (mode,) = json.loads(run.attrs["missed_modes"])
    assert np.all(np.equal(mode["values"]["k"], 900)) and mode["share"] == pytest.approx(weight, abs=0.07)
    assert not run.mcmc.check().ok


def test_continuous_parameters_follow_an_integer_to_its_mode():
    def log_density(k, rate):
        prior = np.logaddexp(-((rate - 20) ** 2) / 18, -((rate - 300) ** 2) / 18)
        return prior + k * math.log(rate) - rate - math.lgamma(k + 1)

    model = Model({"k": Integer(lower=0), "rate": Real(lower=0)}, log_density=log_density)
    (mode,) = json.loads(xrmcmc.sample(model, init={"k": 20, "rate": 20.0}, seed=1).attrs["missed_modes"])
    assert mode["values"] == pytest.approx({"k": 300, "rate": 300}, abs=2)
    assert mode["share"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("shape", [lambda k: -k / 30, lambda k: -2 * k - math.lgamma(k + 1), lambda k: -abs(k - 40)])
def test_a_count_with_one_mode_raises_no_alarm_and_costs_a_fifth_at_most(shape):
    calls = []
    model = Model({"k": Integer(lower=0)}, log_density=lambda k: calls.append(k) or shape(k))
    xrmcmc.sample(model, seed=1, find_modes=False)
    without = len(calls)
    assert "missed_mass__" not in xrmcmc.sample(model, seed=1)
    assert 1 < (len(calls) - without) / without <= 1.2
