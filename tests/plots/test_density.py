import numpy as np
import pytest
import xarray as xr
from scipy import stats

import xrmcmc
from tests.plots.drawn import assert_legible, broken_run, caption, legend, lines, parts, titles
from tests.simulate import ar1, run_of


@pytest.mark.parametrize(("per_chain", "means"), [(True, [-3, 5]), (False, [1])])
def test_density_has_a_curve_for_each_chain_or_one_for_all(per_chain, means):
    run = run_of(x=ar1(0, (2, 5000), 0) + np.array([[-3], [5]]))
    curves = lines(run.mcmc.plot.density(per_chain=per_chain), "density")
    assert [np.average(curve[:, 0], weights=curve[:, 1]) for curve in curves] == pytest.approx(means, abs=0.05)


RNG = np.random.default_rng(0)
POSTERIOR = run_of(mu=RNG.normal(2, 0.5, (2, 5000)), theta=RNG.normal([1, 2], 1, (2, 5000, 2)))
PRIOR = run_of(mu=RNG.normal(0, 2, (1, 20_000)), theta=RNG.normal([0, 5], 2, (1, 20_000, 2)))


def numbers(figure):
    return parts(figure, "numbers")[0].get_text().replace("\n", "   ")


def is_density_of(line, distribution):
    return abs(line[:, 1] - distribution.pdf(line[:, 0])).max() < 0.1 * distribution.pdf(distribution.mean())


def test_the_estimate_interval_and_reference_are_those_of_the_weighted_draws():
    x = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)[None]
    run = run_of(x=x, log_weight__=x).mcmc  # Tilting moves a standard normal to a mean of 1.
    figure = run.plot.density(prob=0.5, reference=0)
    assert numbers(figure) == "1.00 (0.33, 1.67)   P(> 0) = 0.84"
    np.testing.assert_allclose(lines(figure, "outer")[0][:, 0], run.interval(0.5).x)
    assert lines(figure, "reference")[0][0, 0] == 0 and "weighted" in caption(figure)
    assert_legible(figure)


def test_a_far_reference_is_in_view_and_no_probability_is_certain():
    figure = POSTERIOR.mcmc.plot.density("mu", reference=-40)
    assert figure.axes[0].get_xlim()[0] < -40 and numbers(figure) == "P(> −40) > 0.99"


def test_faulty_elements_get_no_numbers_and_spoil_no_other_panel():
    figure = broken_run().mcmc.plot.density(kind="hdi", reference=0, prior=broken_run())
    assert [bool(parts(axes, "numbers")) for axes in figure.axes] == [n not in (2, 3, 8) for n in range(10)]
    assert_legible(figure)


def tree_of(prior):
    return xr.DataTree.from_dict({"posterior": POSTERIOR, "prior": prior})


@pytest.mark.parametrize(
    "given",
    [
        lambda: (tree_of(PRIOR), True),
        lambda: (xrmcmc.from_arviz(tree_of(PRIOR)).chunk().mcmc.thin(2).data, True),
        lambda: (POSTERIOR, PRIOR.mcmc),
        lambda: (POSTERIOR, xr.DataTree.from_dict({"prior": PRIOR, "prior_predictive": POSTERIOR})),
        lambda: (xrmcmc.combine({"before": PRIOR.assign(prior_only__=1), "after": POSTERIOR}), True),
    ],
)
def test_the_prior_stands_beside_the_posterior_wherever_it_is_kept(given):
    run, prior = given()
    figure = run.mcmc.plot.density("mu", "theta[1]", prior=prior)
    assert legend(figure) == ["posterior", "prior"]
    assert all(map(is_density_of, lines(figure, "prior"), [stats.norm(0, 2), stats.norm(5, 2)]))
    assert len(lines(figure, "prior")) == 2 and is_density_of(lines(figure, "density")[0], stats.norm(2, 0.5))


def test_each_variant_has_its_own_prior_of_its_own_length():
    priors = {"wide": PRIOR, "narrow": (PRIOR / 2).isel(draw=slice(9000))}
    inside = xrmcmc.combine({name: xrmcmc.from_arviz(tree_of(prior)) for name, prior in priors.items()})
    apart = xrmcmc.combine(dict(reversed(priors.items())))
    for figure in (inside.mcmc.plot.density("mu", prior=True), inside.mcmc.plot.density("mu", prior=apart)):
        wide, narrow = lines(figure, "prior")
        assert is_density_of(wide, stats.norm(0, 2)) and is_density_of(narrow, stats.norm(0, 1))
        assert not titles(figure, "right")


def test_a_vague_prior_is_cut_and_a_conflicting_one_is_reached():
    plot = POSTERIOR.mcmc.plot
    figure = plot.density("mu", prior=PRIOR * 20)
    assert np.ptp(figure.axes[0].get_xlim()) < 15
    np.testing.assert_allclose(lines(figure, "prior")[0][:, 1], stats.norm(0, 40).pdf(2), rtol=0.15)
    assert plot.density("mu", prior=PRIOR + 100).axes[0].get_xlim()[1] > 101


def test_a_missing_prior_is_said_or_refused():
    plot = POSTERIOR.mcmc.plot
    assert titles(plot.density("mu", "theta[0]", prior=PRIOR[["mu"]]), "right") == ["no prior draws"]
    several = xrmcmc.combine({"a": PRIOR, "b": PRIOR})
    for prior, message in (
        (True, "prior_only=True"),
        (PRIOR.theta, "no draws of mu"),
        (several, "several"),
        (3, "must"),
    ):
        with pytest.raises(ValueError, match=message):
            plot.density("mu", prior=prior)


@pytest.mark.slow
def test_our_samplers_prior_is_found_among_the_variants():
    def log_likelihood(mu):
        return -2 * (mu - 2) ** 2

    model = xrmcmc.Model({"mu": xrmcmc.Real()}, log_prior=lambda mu: -(mu**2) / 8, log_likelihood=log_likelihood)
    runs = {str(only): xrmcmc.sample(model, draws=5000, prior_only=only, seed=0) for only in (True, False)}
    figure = xrmcmc.combine(runs).mcmc.plot.density(prior=True)
    assert is_density_of(lines(figure, "prior")[0], stats.norm(0, 2))
    assert is_density_of(lines(figure, "density")[0], stats.norm(8 / 4.25, 4.25**-0.5))
