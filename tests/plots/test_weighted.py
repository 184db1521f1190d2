"""Pictures of weighted draws, against a normal target that importance sampling reaches from a far wider one."""

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import xrmcmc
from tests.plots.drawn import ELEMENT_PLOTS, assert_legible, caption, lines, nested_run, parts, spread, titles
from tests.plots.test_every_plot import assert_same, drawn
from tests.simulate import labelled_run, run_of

TARGET = stats.norm(2, 0.5)
X, Y = np.random.default_rng(0).normal([[[0]], [[2]]], [[[6]], [[1]]], (2, 2, 40_000))
RUN = run_of(x=X, y=Y, log_weight__=TARGET.logpdf(X) - stats.norm(0, 6).logpdf(X))
QUANTILES = [0.025, 0.975]


def tilted(run):
    return run.assign(log_weight__=0.8 * run.mu)


def points(figure):
    return np.concatenate([part.get_xydata() for part in parts(figure, "draws")])


@pytest.mark.parametrize(
    ("draw", "number", "order"),
    [
        (lambda plot: plot.density("x"), 2, 1),
        (lambda plot: plot.density("x", per_chain=False), 1, 1),
        (lambda plot: plot.pair("x"), 2, 1),
        (lambda plot: plot.trace("x"), 2, -1),
    ],
)
def test_densities_are_those_of_the_target(draw, number, order):
    figure = draw(RUN.mcmc.plot)
    assert len(lines(figure, "density")) == number and "weighted" in caption(figure)
    for line in lines(figure, "density"):
        x, height = line.T[::order]
        assert abs(height - TARGET.pdf(x)).max() < 0.06 * TARGET.pdf(2)
        assert -0.5 < x.min() < 0.5 and 3.5 < x.max() < 4.5
    assert_legible(figure)


def test_weightless_draws_change_neither_the_range_nor_the_bandwidth():
    near, far = Y[:, :200], 1e6 * X[:, :20_000]
    log_weights = np.where(np.arange(20_200) < 200, 0.0, [[-np.inf], [-900]])
    assert_same(
        drawn(run_of(x=np.hstack([near, far]), log_weight__=log_weights), "density"), drawn(run_of(x=near), "density")
    )


def test_bars_are_the_probabilities_of_the_target():
    k = np.random.default_rng(0).integers(0, 200, (2, 100_000))
    (line,) = lines(run_of(k=k, log_weight__=stats.poisson.logpmf(k, 3)).mcmc.plot.density(per_chain=False), "density")
    np.testing.assert_allclose(np.interp(range(12), *line.T), stats.poisson.pmf(range(12), 3), atol=0.015)
    assert line[:, 0].max() < 20


def test_scattered_points_follow_the_target_and_divergences_stay_in_view():
    figure = RUN.mcmc.plot.pair()
    x, y = points(figure).T
    assert stats.kstest(x, TARGET.cdf).statistic < 0.03 and stats.kstest(y, stats.norm(2).cdf).statistic < 0.03
    assert figure.axes[1].get_xlim() == pytest.approx((0, 4), abs=0.5)
    figure = RUN.assign(divergent__=RUN.x == X.min()).mcmc.plot.pair()
    assert figure.axes[1].get_xlim()[0] < parts(figure, "divergence")[0].get_xdata()[0] == X.min()


def test_forest_gives_the_estimates_and_the_target():
    figure = RUN.mcmc.plot.forest("x")
    assert parts(figure, "centre")[0].get_xdata()[0] == RUN.mcmc.median().x
    np.testing.assert_allclose(lines(figure, "outer")[0][:, 0], RUN.mcmc.interval(0.95).x)
    np.testing.assert_allclose(lines(figure, "inner")[0][:, 0], RUN.mcmc.interval(0.5).x)
    np.testing.assert_allclose(lines(figure, "outer")[0][:, 0], TARGET.ppf(QUANTILES), atol=0.03)
    medians = parts(RUN.mcmc.plot.forest("x", per_chain=True), "centre")[0].get_xdata()
    np.testing.assert_allclose(medians, [RUN.isel(chain=[chain]).mcmc.median().x for chain in range(2)])


def test_a_chain_without_weight_has_no_curve_or_interval():
    plot = RUN.assign(log_weight__=RUN.log_weight__.where(RUN.chain == 1, -np.inf)).mcmc.plot
    assert [len(line) > 0 for line in lines(plot.density("x"), "density")] == [False, True]
    figure = plot.forest("x", per_chain=True)
    assert parts(figure, "centre")[0].get_xdata() == pytest.approx([np.nan, 2], abs=0.03, nan_ok=True)
    assert [text.get_text() for text in figure.axes[0].texts] == ["a chain has no weight"]


@pytest.mark.parametrize("stat", ["mean", "ess", "rhat"])
def test_running_lines_are_the_running_statistics(stat):
    run = tilted(labelled_run()).assign_coords(draw=np.arange(-40, 160)).mcmc
    for draws in (run, run.split()):
        figure = draws.plot.running("mu", stat=stat)
        np.testing.assert_allclose(lines(figure, "running")[0][:, 1], run.running(stat).mu)
        assert caption(figure).startswith("Weights are ignored" if stat == "rhat" else "Draws are weighted")


def test_pictures_of_chains_ignore_the_weights_and_say_so():
    run = labelled_run().assign(energy__=lambda d: d.mu**2)
    for name in ("trace", "rank", "autocorr"):
        assert_same(drawn(tilted(run), name), drawn(run, name))
    plot = tilted(run).mcmc.plot
    assert_same(lines(plot.energy(), "density"), lines(run.mcmc.plot.energy(), "density"))
    assert {caption(figure) for figure in (plot.rank(), plot.autocorr(), plot.energy())} == {"Weights are ignored."}


@pytest.mark.parametrize("name", ELEMENT_PLOTS)
def test_equal_weights_give_the_unweighted_picture(name):
    run = labelled_run()[["mu", "tau"]]
    equal = run.assign(log_weight__=0 * run.mu + 3)
    assert "eight" not in caption(getattr(equal.mcmc.plot, name)())
    for weighted in (equal, run.assign(log_weight__=1e-13 * run.mu)):
        assert_same(drawn(weighted, name), drawn(run, name))


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict, lambda runs: xrmcmc.combine(runs).chunk()])
def test_each_variant_has_its_own_weights(join):
    runs = {"a": tilted(labelled_run(1, 2, 60)), "plain": labelled_run(2), "b": tilted(labelled_run(3))}
    plot = join(runs).mcmc.plot
    figure = plot.density("mu")
    alone = [lines(run.mcmc.plot.density("mu", per_chain=False), "density")[0] for run in runs.values()]
    assert_same(lines(figure, "density"), alone)
    assert caption(figure) == "Draws are weighted in a, b."
    medians = [run.mcmc.median().mu for run in runs.values()]
    np.testing.assert_allclose(parts(plot.forest("mu"), "centre")[0].get_xdata(), medians)


def test_the_caption_under_the_users_axes_keeps_the_weights_and_the_count():
    figure = tilted(labelled_run()).mcmc.plot.density(max_elements=1, ax=pyplot.subplots()[1])
    assert "weighted" in caption(figure) and "4 left out" in caption(figure)


def test_replicates_are_weighted_by_name_or_by_their_own_coordinate():
    run = RUN.isel(draw=slice(2500))
    predicted = run.mcmc.predict(lambda rng, x: rng.normal(x, 0.5, 50), seed=0)
    named = run.assign(y_rep=predicted.drop_vars("log_weight__"))
    truth, observed = stats.norm(2, 0.5**0.5), np.r_[np.full(49, 2.0), -0.5]
    for plot, replicated in ((named.mcmc.plot, "y_rep"), (labelled_run().mcmc.plot, predicted)):
        figure = plot.predictive(replicated, observed)
        centres = [np.average(x, weights=y) for x, y in (line.T for line in lines(figure, "replicated"))]
        assert len(centres) == 40 and stats.kstest(centres, TARGET.cdf).pvalue > 0.01
        assert caption(figure) == "Draws are weighted."
        # Without the weights, -0.5 would be the least surprising observation.
        figure = plot.predictive(replicated, observed, kind="intervals", max_elements=1)
        assert parts(figure, "observed")[0].get_xdata() == [-0.5] and "weighted" in caption(figure)
        np.testing.assert_allclose(lines(figure, "outer")[0][:, 0], truth.ppf(QUANTILES), atol=0.2)
    assert spread(lines(RUN.mcmc.plot.predictive("x", [1, 2.5]), "replicated")[0]) == pytest.approx(0.5, abs=0.02)


def test_resampled_replicates_need_no_weights():
    run = nested_run().mcmc
    figure = run.plot.predictive(run.resample(seed=0).predict(lambda rng, x: x))
    assert spread(lines(figure, "replicated")[0]) == pytest.approx(1, abs=0.1) and not caption(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RUN.mcmc.plot.predictive(RUN.x), "replicates have no 'log_weight__'"),
        (lambda: RUN.assign(log_lik=RUN.x.expand_dims(n=2, axis=2)).mcmc.plot.pareto_k(), r"resample\(\)"),
        (lambda: RUN.assign(alone=("draw", X[0])).mcmc.plot.density(), "'alone' needs a 'chain' dimension"),
        (lambda: nested_run().mcmc.plot.rank(), "not chains"),
        (lambda: nested_run().mcmc.plot.autocorr(), "not chains"),
        (lambda: nested_run().mcmc.plot.running(), "not chains"),
        (lambda: nested_run().mcmc.plot.running(stat="ess"), "not chains"),
    ],
)
def test_what_would_mislead_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()


def test_nested_samples_are_drawn_where_their_weight_is():
    plot = nested_run().mcmc.plot
    figure = plot.pair()
    assert points(figure).std(axis=0) == pytest.approx([1, 1], abs=0.1)
    assert [spread(line) for line in lines(figure, "density")] == pytest.approx([1, 1], abs=0.1)
    assert figure.axes[1].get_xlim() == pytest.approx((-4, 4), abs=1)
    figure = plot.trace()
    assert "not chains" in caption(figure) and figure.axes[0].get_ylim() == pytest.approx((-4, 4), abs=1)
    assert lines(plot.running("x", stat="mean"), "running")[0][-1, 1] == pytest.approx(0, abs=0.1)


def test_nested_variants_are_left_out_of_pictures_of_chains():
    figure = xrmcmc.combine({"nested": nested_run(), "mcmc": run_of(x=Y[:, :100])}).mcmc.plot.rank()
    assert titles(figure) == ["x in mcmc"] and caption(figure) == "Nested samples are not chains; left out: nested."
