"""What `sample` and `extend` return."""

import io
import json
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import xrmcmc
from tests.sampling import models
from tests.sampling.models import compiled_schools, eight_schools, quietly, short
from xrmcmc import NUTS, Gibbs, Integer, MCMCWarning, Metropolis, Model, Real, Slice, progress
from xrmcmc.sampling import driver
from xrmcmc.sampling.storage import checkpoint


def standard(x):
    return -0.5 * np.sum(x**2)


def draw_mu(rng, tau, z, y, sigma):
    variance = 1 / (1 / 25 + np.sum(sigma**-2))
    return rng.normal(variance * np.sum((y - tau * z) / sigma**2), variance**0.5)


MIXED = [Gibbs("mu", draw_mu), Slice("tau"), NUTS("z"), Metropolis(["tau", "z"])]


def test_a_run_is_labelled_and_says_how_it_was_made(tmp_path):
    run = short(eight_schools(), seed=2**127 + 1)
    assert run["z"].dims == run["log_lik"].dims == ("chain", "draw", "school")
    assert list(run["school"].values) == models.SCHOOLS
    assert run["y"].dims == ("school",)
    expected = models.schools_likelihood(run["mu"], run["tau"], run["z"], run["y"], run["sigma"])
    xr.testing.assert_allclose(run["log_lik"], expected.transpose("chain", "draw", "school"))
    assert run.attrs["steps"] == "Metropolis(['mu', 'tau', 'z'])"
    assert (run["present__"].dims, run["present__"].dtype) == (("chain", "draw"), np.float32)
    assert (run["present__"] == 1).all()
    assert run["z"].mcmc.warmup().data.sizes["draw"] == 40  # The mark of warm-up survives on one variable.
    assert (run.attrs["seed"], run.attrs["status"]) == (str(2**127 + 1), "complete")
    assert xrmcmc.__version__ in run.attrs["sampler"]
    assert json.loads(run.attrs["sampler_settings"])["warmup"] == 50
    run.to_netcdf(tmp_path / "plain.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "plain.nc"), run)
    assert "log_lik" not in short(eight_schools(log_lik=False))


def test_an_unseeded_run_can_be_repeated():
    first, second = (short(standard, init={"x": 0.0}, seed=None) for _ in range(2))
    assert not first["x"].equals(second["x"])
    xr.testing.assert_identical(short(standard, init={"x": 0.0}, seed=first.attrs["seed"]), first)


def test_dimensions_that_have_no_name():
    model = Model(
        {"a": Real(shape=(2, 3)), "b": Real(dims="row"), "c": Real(dims="column")},
        log_prior=lambda a, b, c: standard(a) + standard(b) + standard(c),
        log_likelihood=lambda b, y, w, note: -((y - b) ** 2),
        data={"y": pd.Series([1.0, 2.0]), "w": xr.DataArray([3, 4], {"column": ["u", "v"]}), "note": "text"},
        coords={"row": [10, 20]},
    )
    run = short(model)
    assert run["a"].dims == ("chain", "draw", "a_dim_0", "a_dim_1")
    assert run["log_lik"].dims == ("chain", "draw", "observation")
    assert run["w"].sel(column="v") == 4
    assert "note" not in run


def test_steps_are_chosen_for_what_is_left_out():
    model = Model(
        {"a": Real(), "b": Real(), "k": Integer(lower=0, upper=1, shape=2)},
        value_and_gradient=lambda a, b, k: (-(a**2) - b**2 + k.sum(), (-2 * a, -2 * b, None)),
    )
    assert short(model, Slice("a")).attrs["steps"] == "Slice(['a']); Enumerate(['k']); NUTS(['b'])"
    run = short(model, Metropolis(["a", "b", "k"]), draws=2000)
    assert {"accepted_a__", "accepted_k__"} <= set(run)
    assert float(run["k"].mean()) == pytest.approx(np.e / (1 + np.e), abs=0.02)


def test_thinning_and_kept_warmup_are_views_of_one_chain():
    whole = short(eight_schools(), keep_warmup=True, draws=60)
    thinned = short(eight_schools(), keep_warmup=True, draws=20, thin=3)
    assert list(whole["draw"].values) == list(range(-50, 60))
    assert list(thinned["draw"].values) == list(range(-17, 20))
    np.testing.assert_array_equal(thinned["z"], whole["z"][:, 1::3])
    np.testing.assert_array_equal(short(eight_schools(), draws=60)["z"], whole["z"][:, 50:])
    assert whole.mcmc.warmup().data.sizes["draw"] == 60
    assert short(eight_schools(), warmup=0).mcmc.warmup().data.sizes["draw"] == 20


def test_starts_are_given_or_spread_out():
    stay = Metropolis(["mu", "tau", "z"], scale=1e-12)
    first = short(eight_schools(), stay, chains=20, warmup=0, draws=1, init={"tau": 7.0}).isel(draw=0)
    np.testing.assert_allclose(first["tau"], 7)
    assert stats.kstest(first["z"].values.ravel(), stats.uniform(-2, 4).cdf).pvalue > 0.01


def test_the_plain_path_takes_any_callable():
    class Density:
        def __call__(self, x, scale=2.0, *, table):
            return stats.norm.logpdf(x, table["centre"].iloc[0], scale)

    model = Model({"x": Real()}, log_density=Density(), data={"table": pd.DataFrame({"centre": [5.0]})})
    run = short(model)
    np.testing.assert_allclose(run["lp__"], stats.norm.logpdf(run["x"], 5, 2))
    for function in (partial(lambda x, power: -(x**power), power=2), lambda **values: -(values["x"] ** 2)):
        run = short(function, init={"x": 1.0})
        np.testing.assert_allclose(run["lp__"], -(run["x"] ** 2))


def test_the_seed_alone_decides_the_draws(monkeypatch):
    with xrmcmc.set_threads(1):
        one = short(compiled_schools(True), MIXED, chains=4)
    with xrmcmc.set_threads(4):
        xr.testing.assert_identical(short(compiled_schools(True), MIXED, chains=4), one)
        monkeypatch.setattr(driver, "ROUND_SECONDS", 0)
        xr.testing.assert_identical(short(compiled_schools(True), MIXED, chains=4), one)
    same_start = short(standard, init={"x": 0.0}, chains=4)
    assert len(np.unique(same_start["x"][:, -1])) == len(np.unique(one["mu"][:, -1])) == 4


def test_both_paths_make_the_same_moves():
    plain, compiled = (
        short(m, MIXED, warmup=0, draws=5) for m in (eight_schools(gradient=True), compiled_schools(True))
    )
    xr.testing.assert_allclose(plain, compiled, rtol=1e-7)


def test_a_second_call_compiles_nothing():
    from numba.core import event

    first = short(compiled_schools(True), MIXED)
    with event.install_recorder("numba:compile") as compilations:
        short(compiled_schools(True), [Gibbs("mu", draw_mu), *MIXED[1:]], seed=2)
    assert not compilations.buffer
    assert pickle.loads(pickle.dumps(compiled_schools(True))).parameter_names == ("mu", "tau", "z")
    assert first.attrs["status"] == "complete"


def test_a_fresh_process_imports_no_numba_and_finds_the_driver_cached():
    short(standard, init={"x": 0.0})
    code = """if True:
        import sys, xrmcmc
        assert "numba" not in sys.modules
        from numba.core import event
        with event.install_recorder("numba:compile") as seen:
            xrmcmc.sample(lambda x: -x * x, init={"x": 0.0}, chains=2, warmup=50, draws=40, seed=1)
        print([name for _, e in seen.buffer if "xrmcmc.sampling" in (name := e.data["dispatcher"].py_func.__module__)])
    """
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_jax_differentiates_in_64_bits():
    jnp = pytest.importorskip("jax.numpy")

    def prior(mu, tau, z):
        return -0.5 * (mu / 5) ** 2 - jnp.log1p((tau / 5) ** 2) - 0.5 * jnp.sum(z * z)

    by_jax = short(eight_schools(log_prior=prior, autodiff="jax"), warmup=0, draws=5)
    xr.testing.assert_allclose(by_jax, short(eight_schools(gradient=True), warmup=0, draws=5), rtol=1e-9)
    assert jnp.zeros(1).dtype == np.float32
    with pytest.raises(TypeError, match=r"JAX cannot trace log_prior \(schools_prior\)"):
        short(eight_schools(autodiff="jax"))


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.integers(0, 70), st.integers(1, 9), st.integers(1, 9), st.integers(1, 3), st.booleans())
def test_extending_equals_one_longer_run(warmup, draws, more, thin, keep_warmup):
    options = {"warmup": warmup, "thin": thin, "keep_warmup": keep_warmup}
    run = short(compiled_schools(True), MIXED, draws=draws, **options)
    longer = quietly(xrmcmc.extend, run, compiled_schools(True), draws=more)
    xr.testing.assert_equal(longer, short(compiled_schools(True), MIXED, draws=draws + more, **options))
    assert run.sizes["draw"] == longer.sizes["draw"] - more


def test_a_saved_run_extends_and_keeps_what_was_added(tmp_path):
    short(eight_schools(gradient=True), MIXED).assign_attrs(note="mine").assign(extra=3).mcmc.save(tmp_path / "a.nc")
    loaded = xrmcmc.load(tmp_path / "a.nc")
    with pytest.raises(ValueError, match=r"sampled with the steps Gibbs.*same steps="):
        xrmcmc.extend(loaded, eight_schools(gradient=True))
    longer = quietly(xrmcmc.extend, loaded, eight_schools(gradient=True), steps=MIXED, draws=10)
    xr.testing.assert_equal(longer.drop_vars("extra"), short(eight_schools(gradient=True), MIXED, draws=50))
    assert longer.attrs["note"] == "mine"


@pytest.mark.parametrize("is_saved", [False, True])
def test_each_of_several_unlike_variants_extends_as_it_would_alone(tmp_path, is_saved):
    counted = Model(
        {"z": Real(dims="school"), "k": Integer(lower=0, upper=3)},
        log_density=lambda z, k: standard(z) - k,
        coords={"school": ["Zug", "Exeter", "Andover"]},
    )
    calls = {
        "a": (eight_schools(gradient=True), {"keep_warmup": True}),
        "b": (counted, {"chains": 3, "draws": 55, "warmup": 0}),
        "c": (eight_schools(), {"draws": 20, "thin": 2}),
    }
    alone = {name: short(model, **options) for name, (model, options) in calls.items()}
    runs = xrmcmc.combine(alone)
    if is_saved:
        runs.mcmc.save(tmp_path / "runs.nc")
        runs = xrmcmc.load(tmp_path / "runs.nc")
    for name, (model, _) in calls.items():
        longer, expected = (quietly(xrmcmc.extend, r, model, draws=7) for r in (runs.sel(variant=name), alone[name]))
        xr.testing.assert_equal(longer, expected)
        assert longer.attrs == expected.attrs
        assert dict(longer.dtypes) == dict(expected.dtypes)
    with pytest.raises(ValueError, match="Select one"):
        xrmcmc.extend(runs, counted)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda run: run, {"data": {"y": models.EFFECTS + 1, "sigma": models.ERRORS}}, "other data"),
        (lambda run: run, {"log_prior": lambda mu, tau, z: -tau - z @ z}, "other functions"),
        (lambda run: run.isel(draw=slice(30)), {}, "sliced, thinned or changed"),
        (lambda run: run.isel(chain=[1, 0]), {}, "sliced, thinned or changed"),
        (lambda run: run.isel(school=slice(7)), {}, "sliced, thinned or changed"),
        (lambda run: run.assign(mu=run["mu"].where(run["draw"] > 0, 1.0)), {}, "draws have been changed"),
        (lambda run: run.assign(mu=run["mu"] + 1), {}, "sliced, thinned or changed"),
        (lambda run: run.assign(twice=2 * run["mu"]), {}, "gained or lost twice"),
        (lambda run: run.drop_attrs(), {}, "no sampler state"),
        (lambda run: run.assign_attrs(sampler_state=run.attrs["sampler_state"][:-40] + '"}'), {}, "damaged"),
    ],
)
def test_extend_refuses_what_would_not_follow_on(change, options, message):
    with pytest.raises(ValueError, match=message):
        xrmcmc.extend(change(short(eight_schools())), eight_schools(**options))


def test_target_ess_lengthens_the_run_and_says_how_it_ended():
    run = xrmcmc.sample(compiled_schools(False), draws=200, target_ess=3000, seed=1)
    assert run.attrs["status"] == "target_ess reached"
    assert run.mcmc.check(min_ess=3000).ok
    xr.testing.assert_equal(run, xrmcmc.sample(compiled_schools(False), draws=run.sizes["draw"], seed=1))
    with pytest.warns(MCMCWarning, match="reached max_draws, 700 per chain") as caught:
        run = xrmcmc.sample(compiled_schools(False), draws=200, target_ess=30_000, max_draws=700, seed=1)
    assert (len(caught), run.sizes["draw"], run.attrs["status"]) == (1, 700, "max_draws reached")


def test_target_ess_stops_when_more_draws_will_not_help():
    def two_modes(x):
        return np.logaddexp(-((x - 50) ** 2) / 2, -((x + 50) ** 2) / 2)

    options = {"steps": Metropolis("x", scale=2.4), "init": [{"x": 50.0}, {"x": -50.0}] * 2, "seed": 1}
    with pytest.warns(MCMCWarning, match="more draws will not help, so it stopped at 1,000") as caught:
        run = xrmcmc.sample(two_modes, target_ess=400, **options)
    assert (len(caught), run.sizes["draw"], run.attrs["status"]) == (1, 1000, "more draws will not help")


@pytest.mark.parametrize("draws", [1, 5, 30])
def test_target_ess_does_not_give_up_on_a_run_that_is_only_short(draws):
    for seed in range(5):
        run = xrmcmc.sample(compiled_schools(False), draws=draws, target_ess=400, seed=seed)
        assert run.attrs["status"] == "target_ess reached"


def test_a_state_of_another_version_gives_way_to_a_fresh_warmup(monkeypatch):
    run = short(compiled_schools(True), thin=2, warmup=300)
    monkeypatch.setattr(checkpoint, "VERSION", checkpoint.VERSION + 1)
    with pytest.warns(MCMCWarning, match="fresh warm-up of 300 iterations"):
        longer = quietly(xrmcmc.extend, run, compiled_schools(True), draws=30)
    xr.testing.assert_equal(longer.isel(draw=slice(40)), run)
    sizes = longer["stepsize__"].values
    assert (sizes[:, 40:] == sizes[:, [40]]).all()
    is_capped = (sizes[:, 39:41] == 0.52).all(axis=1)  # Warm-up rounds a range of step sizes down to this one.
    assert not is_capped.all() and (sizes[:, 40] != sizes[:, 39])[~is_capped].all()
    assert 0.5 < sizes[:, 40].mean() / sizes[:, 39].mean() < 2
    assert longer["evaluations__"].max() < 100  # The warm-up's are not counted.


def test_an_unconverged_run_warns_once_at_the_caller():
    with pytest.warns(MCMCWarning, match="has not converged") as caught:
        xrmcmc.sample(standard, Metropolis("x", scale=1e-3), init={"x": 0.0}, draws=200, seed=1)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_the_progress_bar_is_for_terminals_only(monkeypatch, terminal, wanted):
    short(standard, init={"x": 0.0})
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    short(standard, init={"x": 0.0}, progress=wanted)
    assert "complete: 100%" in stream.getvalue() if terminal and wanted else not stream.getvalue()


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.filterwarnings("ignore:Sampling was interrupted")
def test_a_run_that_stopped_before_its_first_draw_can_be_extended(stop, tmp_path):
    calls = []

    def log_likelihood(x):
        calls.append(x)
        if len(calls) == 60:
            raise stop
        return -0.5 * x**2

    model = xrmcmc.Model({"x": xrmcmc.Real(shape=2)}, log_likelihood=log_likelihood)
    try:
        empty = short(model)
    except ZeroDivisionError as error:
        empty = error.run
    assert empty.sizes["draw"] == 0
    empty.mcmc.save(tmp_path / "empty.nc")
    for run in (empty, xrmcmc.load(tmp_path / "empty.nc")):
        xr.testing.assert_equal(quietly(xrmcmc.extend, run, model, draws=40), short(model))
