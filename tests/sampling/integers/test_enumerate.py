"""Integers with few values: exact posteriors, terms that are wrong, defaults, starts and stored runs."""

import pickle
import shutil

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.sampling.integers import models, released
from tests.sampling.models import quietly, short
from xrmcmc import Enumerate, Integer, MCMCWarning, Metropolis, Model, Real
from xrmcmc.sampling.steps.choice import plan_sweep


def assert_occupancy(run, sites):
    table = run[["psi", "p"]].assign(z=run["z"].mean(run["z"].dims[-1])).mcmc.summary()
    for name, mean in models.exact_occupancy(**models.sightings(sites)).items():
        assert abs(table.loc[name, "mean"] - mean) < 4 * table.loc[name, "mcse_mean"] < 0.03


@pytest.mark.slow
def test_the_change_point_is_right_by_default_from_where_a_random_walk_sticks():
    run = xrmcmc.sample(models.change_point(jit=True), init={"last": 1946, "early": 2.0, "late": 0.3}, seed=1)
    shares = np.bincount(run["last"].values.ravel() - 1851, minlength=111) / run["last"].size
    assert np.abs(shares - models.exact_change_point()).sum() < 0.1
    assert not (run["last"] > 1910).any()


def test_occupancy_starts_unaided_and_moves_all_states_for_a_few_calls():
    run = short(models.occupancy(300), models.OCCUPANCY_STEP, warmup=200, draws=600)
    assert_occupancy(run, 300)
    assert run["evaluations__"].mean() < 20


def binary(log_density, size=6, **options):
    return Model({"z": Integer(lower=0, upper=1, shape=size)}, log_density=log_density, **options)


def test_elements_may_have_their_own_bounds_and_several_names_one_function():
    params = {"n": Integer(lower=[0, 2, -3], upper=[5, 3, 0]), "k": Integer(lower=1, upper=2)}
    model = Model(params, log_density=lambda n, k: k - n @ n / 8)
    run = short(model, Enumerate(["n", "k"], lambda n, k: (-n * n / 8, k)), warmup=0, draws=1500)
    for element, values in enumerate([np.arange(6), np.arange(2, 4), np.arange(-3, 1)]):
        weights, counts = np.exp(-(values**2) / 8), (run["n"].values[..., element, None] == values).sum(axis=(0, 1))
        assert stats.chisquare(counts, 3000 * weights / weights.sum()).pvalue > 0.001
    assert stats.binomtest(int((run["k"] == 2).sum()), 3000, np.e / (1 + np.e)).pvalue > 0.001


@pytest.mark.parametrize(
    ("log_density", "terms", "message"),
    [
        (lambda z: 1.5 * z.sum(), lambda z: 1.0 * z, r"z\[\d\] alone moves to \d, they change by -?1, .* by -?1.5\."),
        (lambda z: z[1:] @ z[:-1], lambda z: z * np.convolve(z, [1, 0, 1], "same"), "depend on no other element"),
        (lambda z: 0.0, lambda z: np.where(z * np.arange(6) == 4, -np.inf, 0), r"z\[4\] alone"),
        (lambda z: 0.0, lambda z: np.where(z * np.arange(6) == 4, np.nan, 0), r"z\[4\] alone"),
        (lambda z: z.sum(), lambda z: z.sum(), r"returned shape \(\) for z, which has shape \(6,\)"),
    ],
)
def test_wrong_terms_are_an_error(log_density, terms, message):
    with pytest.raises(ValueError, match=message):
        short(binary(log_density), Enumerate("z", terms))


def test_terms_that_are_right_only_at_the_start_are_an_error_later():
    params = {"z": Integer(lower=0, upper=1, shape=6), "x": Real()}
    model = Model(params, log_density=lambda z, x: x * z.sum() - x * x)
    with pytest.raises(ValueError, match="disagree with the model"):
        short(model, Enumerate("z", lambda z: 0.0 * z), init={"x": 0.0})


@pytest.mark.parametrize("declaration", [Real(lower=0, upper=1), Integer(lower=0), Integer(lower=0, upper=10_000)])
def test_it_refuses_what_has_too_many_values(declaration):
    with pytest.raises(ValueError, match="both bounds and at most 10,000 values"):
        short(Model({"x": declaration}, log_density=lambda x: 0.0), Enumerate("x"))


@pytest.mark.parametrize(
    ("upper", "shape", "expected"),
    [(256, (), Enumerate), (257, (), Metropolis), (10, 999, Enumerate), (11, 999, Metropolis), (128, 2, Enumerate)],
)
def test_it_is_the_default_where_it_is_cheap(upper, shape, expected):
    model = Model({"k": Integer(lower=1, upper=upper, shape=shape)}, log_density=lambda k: 0.0)
    assert [type(step) for step in plan_sweep(model, None)] == [expected]


SEEN = np.random.default_rng(0).integers(0, 40, 60)


@pytest.mark.parametrize(
    ("params", "role", "function"),
    [
        ({"z": Integer(lower=0, upper=1, shape=60)}, "log_density", lambda z: np.log(z[SEEN > 9]).sum()),
        ({"z": Integer(lower=0, upper=1, shape=60)}, "log_density", lambda z: np.log(1 - z[SEEN > 9]).sum()),
        ({"z": Integer(lower=0, shape=60)}, "log_density", lambda z: np.log(z >= SEEN).sum() - z.sum()),
        ({"z": Integer(lower=0, upper=3, shape=60)}, "log_likelihood", lambda z: np.log(z == SEEN % 4)),
        (
            {name: Integer(lower=0, upper=1, shape=60) for name in ("z", "w")},
            "log_density",
            lambda z, w: np.log(z * (1 - w)).sum(),
        ),
    ],
    ids=["ones", "zeros", "counts", "each its own", "ones and zeros"],
)
def test_starts_are_found_where_the_density_forbids_most_values(params, role, function):
    assert np.isfinite(short(Model(params, **{role: function}), warmup=0, draws=2)["lp__"]).all()


def test_terms_guide_the_search_for_a_start_which_keeps_what_init_gives():
    def terms(z, k):
        return np.log(z == (SEEN + k) % 4)

    params = {"z": Integer(lower=0, upper=3, shape=60), "k": Integer(lower=0, upper=3)}
    model = Model(params, log_density=lambda z, k: terms(z, k).sum())
    run = short(model, Enumerate("z", terms), init={"k": 2}, warmup=0, draws=2)
    assert (run["z"].values == (SEEN + 2) % 4).all()


def test_the_search_for_a_start_ends_and_calls_no_likelihood_outside_the_prior():
    calls = []
    model = binary(None, log_prior=lambda z: -np.inf, log_likelihood=lambda z: calls.append(z))
    with pytest.raises(ValueError, match="Give an init="):
        short(model)
    assert not calls


def test_it_extends_exactly_with_a_pickled_model():
    model, step = models.occupancy(20), models.OCCUPANCY_STEP
    longer = quietly(xrmcmc.extend, short(model, step), pickle.loads(pickle.dumps(model)), steps=step, draws=10)
    xr.testing.assert_equal(longer, short(model, step, draws=50))


def test_a_run_of_the_first_release_extends_by_metropolis():
    run = xrmcmc.load(released.FOLDER / "finished.nc")
    with pytest.warns(MCMCWarning, match="fresh warm-up"):
        longer = quietly(xrmcmc.extend, run, released.model(), draws=20)
    assert longer.attrs["steps"] == "Metropolis(['x']); Metropolis(['k'])" and longer.sizes["draw"] == 80
    xr.testing.assert_equal(longer.isel(draw=slice(60)), run)


def test_a_stream_of_the_first_release_resumes_by_metropolis(tmp_path):
    shutil.copytree(released.FOLDER / "killed.nc.unfinished", tmp_path / "killed.nc.unfinished")
    so_far = xrmcmc.load(tmp_path / "killed.nc")
    with pytest.warns(MCMCWarning, match="fresh warm-up"):
        run = released.sample(tmp_path / "killed.nc")
    assert "Enumerate" not in run.attrs["steps"] and 0 < so_far.sizes["draw"] < run.sizes["draw"] == 60
    xr.testing.assert_equal(run.isel(draw=slice(so_far.sizes["draw"])), so_far)
