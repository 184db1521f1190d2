import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import xrmcmc
from tests.criticism.models import shifted_mean
from tests.reference.criticism import tree
from tests.simulate import REFERENCE
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.criticism.estimators import distances
from xrmcmc.numerics.scratch import Scratch

PARTS = ["prior", "likelihood"]


def test_agreement_with_arviz():
    """ArviZ smooths tails of another length."""
    expected = json.loads((REFERENCE / "criticism.expected.json").read_text())
    np.testing.assert_allclose(tree().mcmc.sensitivity()[PARTS], pd.DataFrame(expected["sensitivity"]), rtol=2e-3)
    to_a = tree().mcmc.sensitivity(prior="a")["prior"]
    np.testing.assert_allclose(to_a, pd.Series(expected["sensitivity_to_a"]), rtol=5e-3)


def test_the_distance_follows_its_definition_for_mild_and_for_wild_weights():
    x = np.random.default_rng(0).gamma(2, size=700).round(2)
    weights = special.softmax(np.outer(x, [0.01, -0.3, 2, -300]), axis=0)

    def distance(values, shares):
        order = np.argsort(values)
        gaps, p, q = np.diff(values[order]), np.arange(1, 700) / 700, np.cumsum(shares[order])[:-1]
        terms = special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2)
        return np.sqrt(gaps @ terms / np.log(2) / (gaps @ (p + q)))

    block = Block(np.array([x, 1e300 * x]), np.zeros(1), np.array([700]), Scratch(), is_split=False)
    expected = [max(distance(x, each), distance(-x, each)) for each in weights.T]
    np.testing.assert_allclose(distances(block, np.zeros(2), excess=weights[None] - 1 / 700), [expected] * 2, 1e-7)


def test_the_exact_sensitivity_of_a_normal_mean():
    grid = np.linspace(-6, 9, 3001)
    p, exact = stats.norm.cdf(grid, 1.5, 0.5**0.5), []
    for power in (0.99, 1.01):
        q = stats.norm.cdf(grid, 3 / (1 + power), (1 + power) ** -0.5)
        inside = abs(grid - 1.5) < 4.2 * 0.5**0.5  # As far as so many draws reach.
        sides = [np.array([a, b])[:, inside] for a, b in ((p, q), (1 - p, 1 - q))]
        found = [np.sqrt(special.rel_entr(each, each.mean(axis=0)).sum() / np.log(2) / each.sum()) for each in sides]
        exact.append(max(found) / abs(np.log2(power)))
    table = shifted_mean(1, 3, shape=(4, 10_000)).mcmc.sensitivity()
    assert table.loc["mu", "prior"] == pytest.approx(np.mean(exact), rel=0.06)


@pytest.mark.parametrize(
    ("prior_sd", "observed", "diagnosis"), [(10, 1, ""), (1, 5, "prior-data conflict"), (0.1, 0.5, "weak likelihood")]
)
def test_diagnoses(prior_sd, observed, diagnosis):
    table = shifted_mean(prior_sd, observed).mcmc.sensitivity()
    assert table["diagnosis"].to_dict() == {"mu": diagnosis, "other": ""}


def test_a_flat_prior_with_rounding_noise_and_a_constant_element():
    run = shifted_mean(10, 1)
    noise = np.random.default_rng(0).standard_cauchy(run.mu.shape) * 1e-15
    table = run.assign(log_prior=-3 + noise + 0 * run.mu, other=0 * run.other).mcmc.sensitivity()
    assert table.loc["mu", "prior"] < 1e-9 and table.loc["other", PARTS].isna().all()
    assert table["diagnosis"].tolist() == ["", ""]


@pytest.mark.parametrize(
    "join", [xrmcmc.combine, lambda runs: xrmcmc.combine(runs).chunk(draw=70), xr.DataTree.from_dict]
)
def test_each_variant_gives_what_it_gives_alone(join):
    runs = {"a": shifted_mean(1, 5), "b": shifted_mean(2, 1, 1), "c": shifted_mean(3, 1, 2, (2, 90)).drop_vars("other")}
    runs["b"] = runs["b"].isel(log_lik_dim_0=[0, 0]).assign_coords(log_lik_dim_0=[0, 1])
    table = join(runs).mcmc.sensitivity()
    for name, run in runs.items():
        pd.testing.assert_frame_equal(pd.DataFrame(table.loc[name]), pd.DataFrame(run.mcmc.sensitivity()))


def test_warm_up_is_left_out_and_a_variant_may_lack_its_log_prior():
    run = shifted_mean(1, 5).assign_coords(draw=np.arange(-100, 400))
    run["log_prior"] = run.log_prior.where(run.draw >= 0)
    np.testing.assert_allclose(run.mcmc.sensitivity()[PARTS], run.sel(draw=slice(0, None)).mcmc.sensitivity()[PARTS])
    with pytest.warns(xrmcmc.MCMCWarning, match="No log density is recorded for the prior in b"):
        table = xrmcmc.combine({"a": run, "b": run.drop_vars("log_prior")}).mcmc.sensitivity("mu")
    assert table["prior"].isna().tolist() == [False, True] and table["likelihood"].notna().all()


def test_weights_that_cannot_be_trusted_are_warned_of():
    run = shifted_mean(1, 5)
    with pytest.warns(xrmcmc.MCMCWarning, match="sensitivity to the prior is unreliable"):
        run.assign(log_prior=500 * run.other).mcmc.sensitivity()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.drop_vars("log_prior").mcmc.sensitivity(), "no log prior"),
        (lambda run: run.mcmc.select("mu", "log_prior").sensitivity(), "name the variables in this call"),
        (lambda run: run.mcmc.sensitivity(prior="mu"), "Unknown log prior 'mu'"),
        (lambda run: run.mcmc.sensitivity("nu"), "Unknown variable 'nu'"),
        (lambda run: run.assign(log_lik=run.log_lik.where(run.draw != 0)).mcmc.sensitivity(), "NaN or infinite"),
        (lambda run: run.assign(log_weight__=run.mu).mcmc.sensitivity(), "resample"),
        (lambda run: run.assign(prior_only__=1).mcmc.sensitivity(), "draws from the prior"),
        (lambda run: run.assign(other=run.other[0].drop_vars("chain")).mcmc.sensitivity(), "has no chains"),
    ],
)
def test_what_is_missing_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(shifted_mean(1, 5, shape=(2, 60)))


def test_variables_may_be_named_in_a_list():
    pd.testing.assert_frame_equal(tree().mcmc.sensitivity(["a"]), tree().mcmc.sensitivity("a"))
