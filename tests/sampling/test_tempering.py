"""Parallel tempering against exact answers, and with all that an ordinary run can do."""

import math

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import test_contract as contract
from tests.sampling.models import eight_schools, quietly, short
from tests.sampling.modes import (
    LIGHT,
    bimodal,
    light_share,
    regression,
    regression_data,
    regression_evidence,
    two_modes,
)
from xrmcmc import NUTS, Enumerate, Gibbs, Integer, MCMCWarning, Metropolis, Model, Real, Slice


def kinds(run):
    return [finding.kind for finding in run.mcmc.check().findings]


@pytest.mark.parametrize(
    ("size", "form"),
    [(1, "density"), *(pytest.param(*case, marks=pytest.mark.slow) for case in ((10, "gradient"), (10, "prior")))],
)
def test_modes_30_sd_apart_get_their_weights(size, form):
    run = quietly(xrmcmc.sample, bimodal(size, 30, form, jit=True), temperatures="auto", draws=2000, seed=1)
    share, error = light_share(run)
    assert abs(share - LIGHT) < 3 * error < 0.09
    rates = run["swap_rate__"].mean("draw")
    assert rates.min() > 0.4 and rates.max() < 0.85
    assert run.mcmc.check().ok and "tempered" in kinds(run)


def test_a_bare_function_is_tempered_at_any_scale():
    def narrow(x):
        return np.logaddexp(-((1e6 * x) ** 2) / 2, -((1e6 * x - 25) ** 2) / 2)

    run = short(narrow, init={"x": 0.0}, temperatures="auto", warmup=300, draws=500)
    assert float((run["x"] > 12e-6).mean()) == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ValueError, match="proper log_prior"):
        run.mcmc.evidence()


@pytest.mark.slow
def test_a_far_mode_of_the_prior_itself_is_reached():
    far = {"far": np.full(1, 250.0)}
    model = Model({"x": Real(shape=1)}, log_prior=two_modes, log_likelihood=lambda x: 0 * x, data=far)
    share, error = light_share(short(model, temperatures="auto", warmup=200, draws=400))
    assert abs(share - LIGHT) < 3 * error < 0.2


@pytest.mark.slow
@pytest.mark.parametrize("sweep", ["adapted", "slice", "nuts", "textbook", "hastings"])
def test_tempered_draws_follow_the_exact_posterior(sweep):
    options = {"chains": contract.CHAINS, "draws": 1000, "temperatures": [1, 1.7, 3], "seed": 1}
    run = quietly(xrmcmc.sample, contract.model(True), contract.SWEEPS[sweep], **options)
    assert not contract.wrong_elements(run)
    assert run["swap_rate__"].mean() > 0.2
    last = {name: run[name].values[0, -1] for name in contract.PARAMS}
    assert run["lp__"].values[0, -1] == pytest.approx(contract.log_density(**last), rel=1e-12)


@pytest.mark.slow
def test_the_evidence_of_a_regression_needs_none_of_the_priors_constants():
    data = regression_data()
    run = xrmcmc.sample(regression(data, jit=True), temperatures="auto", seed=1, keep_warmup=True)
    found = run.mcmc.evidence()
    assert abs(found["log_evidence"] - regression_evidence(data)) < 3 * found["mcse"] < 0.2
    xr.testing.assert_identical(run.chunk(draw=300).mcmc.evidence(), found)
    with pytest.raises(ValueError, match="changes within a chain"):
        run.assign_coords(draw=run["draw"] + 1000).mcmc.evidence()


def test_the_evidence_counts_the_priors_mass_where_the_likelihood_is_zero_or_raises():
    def likelihood(top):
        return -3 * math.log(top) + 0 * math.log(top - 6)

    model = Model({"top": Real(lower=0, upper=10)}, log_likelihood=likelihood)
    with pytest.raises(ValueError, match="math domain error"):  # The posterior's own rung forgives nothing.
        short(model, temperatures=3, init={"top": 7.0})
    steps = Metropolis("top", proposal=lambda rng: (rng.uniform(6, 10), 0.0))
    assert "rung_log_lik__" not in short(model, steps, temperatures=2, init={"top": 7.0})  # It would be wrong.
    model = Model(
        {"top": Real(lower=0, upper=10)}, log_likelihood=lambda top: -3 * math.log(top) if top > 6 else -np.inf
    )
    found = short(model, temperatures="auto", warmup=200, draws=1000).mcmc.evidence()
    assert abs(found["log_evidence"] - math.log((6**-2 - 10**-2) / 20)) < 3 * found["mcse"] < 0.15


def test_hot_rungs_forgive_an_overflow_but_not_a_mistake():
    def raising(error):
        def log_density(x):
            if abs(x) > 60:
                raise error
            return -x * x / 2

        return short(log_density, init={"x": 0.0}, temperatures=4, warmup=100, draws=300)

    assert float(raising(OverflowError())["x"].std()) == pytest.approx(1, abs=0.15)
    with pytest.raises(KeyError) as caught:
        raising(KeyError("far"))
    assert "Raised by log_density" in caught.value.__notes__[0]


@pytest.mark.slow
def test_integers_with_terms_are_tempered_by_the_density():
    y = np.array([-1.0, 0.5, 2.0])

    def terms(z, y):
        return -((y - 2 * z) ** 2) / 2

    model = Model({"z": Integer(lower=0, upper=1, shape=3)}, log_likelihood=terms, data={"y": y})
    run = short(model, Enumerate("z", terms=terms), temperatures=3, warmup=100, draws=1000)
    both = np.exp([terms(0, y), terms(1, y)])
    np.testing.assert_allclose(run["z"].mean(["chain", "draw"]), both[1] / both.sum(axis=0), atol=0.04)
    found = run.mcmc.evidence()
    assert abs(found["log_evidence"] - np.log(both.mean(axis=0)).sum()) < 3 * found["mcse"] < 0.1


@pytest.mark.parametrize("temperatures", ["auto", [1, 4, math.inf]])
def test_seeds_extend_and_streams_are_exact(temperatures, tmp_path):
    def model():
        return bimodal(1, 8, "gradient") if temperatures == "auto" else eight_schools(gradient=True)

    options = {"temperatures": temperatures, "warmup": 70, "thin": 2}
    whole = short(model(), draws=20, **options)
    first = short(model(), draws=7, to=tmp_path / "run.nc", **options)
    xr.testing.assert_equal(quietly(xrmcmc.extend, first.load(), model(), draws=13), whole)
    with pytest.raises(FileExistsError, match="temperatures="):
        short(model(), draws=7, to=tmp_path / "run.nc", **options | {"temperatures": 3})


@pytest.mark.parametrize("share", [0.35, 0.5, 0.8])
def test_an_interrupted_ladder_goes_on_exactly(share):
    left = [0]

    def likelihood(x):
        left[0] -= 1
        if left[0] == 0:
            raise KeyboardInterrupt
        return -x * x

    model = Model({"x": Real(lower=-9, upper=9)}, log_likelihood=likelihood)
    options = {"temperatures": 3, "warmup": 150, "draws": 150, "find_modes": False}
    whole = short(model, **options)
    left[0] = int(-left[0] * share)
    with pytest.warns(MCMCWarning, match="interrupted"):
        part = short(model, **options)
    longer = quietly(xrmcmc.extend, part, model, draws=151 - part.sizes["draw"])
    xr.testing.assert_equal(longer.isel(draw=slice(150)), whole)


@pytest.mark.slow
def test_workers_give_the_same_tempered_draws():
    options = {"temperatures": "auto", "warmup": 150, "draws": 100}
    xr.testing.assert_equal(short(eight_schools(), workers=2, **options), short(eight_schools(), **options))


def test_check_fails_a_ladder_that_passes_no_states_and_lengthens_a_slow_one():
    run = short(bimodal(6, 30), temperatures=2, warmup=100, draws=100, find_modes=False)
    assert {"rare_swaps", "add_temperatures"} <= set(kinds(run)) and run.mcmc.check().draws_needed is None
    good = short(lambda x: -x * x, init={"x": 0.0}, temperatures=6, warmup=100, draws=500)
    assert good.mcmc.check().ok and good.mcmc.split().check().ok
    slow = good.assign(round_trips__=good["round_trips__"] // 100)
    assert "few_round_trips" in kinds(slow) and slow.mcmc.check().draws_needed > 1000
    plain = short(lambda x: -x * x, init={"x": 0.0}, warmup=100, draws=500)
    assert xrmcmc.combine({"a": good, "b": slow, "c": plain}).mcmc.check().variants == {
        "a": True,
        "b": False,
        "c": True,
    }


def test_variants_have_their_own_evidence_and_it_survives_an_archive(tmp_path):
    model = Model({"p": Real(lower=0, upper=1)}, log_likelihood=lambda p: 8 * math.log(p) + 2 * math.log(1 - p))
    runs = {"few": short(model, temperatures=3, draws=400), "many": short(model, temperatures=5, chains=3, draws=300)}
    xrmcmc.combine({**runs, "none": short(model)}).mcmc.save(tmp_path / "all.nc")
    with pytest.warns(MCMCWarning, match="no evidence for 'none'"):
        found = xrmcmc.load(tmp_path / "all.nc").mcmc.evidence()
    assert np.isnan(found["log_evidence"].sel(variant="none"))
    for name, run in runs.items():
        xr.testing.assert_allclose(found.sel(variant=name, drop=True), run.mcmc.evidence())
    xr.testing.assert_allclose(runs["few"].mcmc.to_datatree().mcmc.evidence(), runs["few"].mcmc.evidence())


def test_an_improper_prior_gives_no_evidence_in_silence():
    flat = Model({"mu": Real()}, log_likelihood=lambda mu: -mu * mu / 2)
    run = short(flat, temperatures=5, warmup=100, draws=300)
    assert "rung_log_lik__" not in run and float(run["mu"].std()) == pytest.approx(1, abs=0.15)
    jointly = Model({"a": Real(), "b": Real()}, log_prior=lambda a, b: -((a - b) ** 2), log_likelihood=lambda a: -a * a)
    with pytest.warns(MCMCWarning, match="evidence is unreliable"):
        short(jointly, temperatures=6, warmup=200, draws=300).mcmc.evidence()


@pytest.mark.parametrize("wrong", [1, 0, True, 2.5, "hot", [], [1], [2, 4], [1, 0.5], [1, 2, 2], [1, np.nan], 1000])
def test_a_bad_ladder_is_refused(wrong):
    with pytest.raises(ValueError, match="temperatures"):
        short(eight_schools(), temperatures=wrong)


def test_a_conditional_is_refused_and_other_steps_are_kept():
    with pytest.raises(ValueError, match="Gibbs step for mu"):
        short(eight_schools(), Gibbs("mu", lambda rng: rng.normal()), temperatures=3)
    run = short(eight_schools(gradient=True), [NUTS("z"), Slice("tau")], temperatures=3, warmup=20, draws=5)
    assert run.attrs["steps"] == "NUTS(['z']); Slice(['tau']); NUTS(['mu'])" and run.attrs["temperatures"] == 3
