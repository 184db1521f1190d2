"""What each picture of elements draws."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.plots.drawn import broken_run, caption, legend, lines, parts, schools, titles
from tests.simulate import ar1, labelled_run, run_of


def test_trace_draws_every_chain_under_the_runs_labels():
    run = labelled_run()
    figure = run.mcmc.plot.trace("mu", "theta[Deerfield]")
    assert titles(figure) == ["mu", "theta[Deerfield]"]
    assert legend(figure) == [f"chain {n}" for n in range(4)]
    np.testing.assert_array_equal(np.array(lines(figure.axes[2], "trace"))[..., 1], run.theta.sel(school="Deerfield"))
    assert len(lines(figure.axes[3], "density")) == 4


def test_long_traces_keep_their_spikes():
    values = ar1(0, (2, 100_001))
    values[0, 31_337], values[1, 77_777], values[1, 77_778] = 50, -60, np.nan
    figure = run_of(x=values).mcmc.plot.trace()
    first, second = lines(figure, "trace")
    assert len(first) < 1300 and [31_337, 50] in first.tolist() and [77_777, -60] in second.tolist()
    assert figure.axes[0].get_ylim()[0] < -60 and figure.axes[0].get_ylim()[1] > 50
    assert parts(figure, "non-finite")[0].get_xdata().tolist() == [77_778]


def test_warmup_is_shaded_and_stays_out_of_everything_else():
    values = ar1(0, (2, 300))
    values[:, :100] += 1e4
    plot = run_of(x=values).assign_coords(draw=np.arange(-100, 200)).mcmc.plot
    figure = plot.trace()
    (shade,) = parts(figure, "warm-up")
    assert (shade.get_x(), shade.get_width()) == (-100, 100) and "warm-up" in legend(figure)
    assert figure.axes[0].get_ylim()[1] < 20
    assert np.max(lines(plot.density(), "density")) < 5 and np.max(lines(plot.forest(), "outer")) < 5


def test_divergences_are_marked_where_they_happened():
    run = schools()
    diverged = run["divergent__"].values > 0
    (rug,) = parts(run.mcmc.plot.trace("tau"), "divergence")
    np.testing.assert_array_equal(rug.get_xdata(), run.draw[diverged.any(axis=0)])
    (marks,) = parts(run.mcmc.plot.pair("mu", "tau"), "divergence")
    np.testing.assert_array_equal(marks.get_data(), [run.mu.values[diverged], run.tau.values[diverged]])


def test_rank_shows_a_chain_that_sits_apart():
    heights = [bar[1:41:2, 1] - bar[0, 1] for bar in lines(broken_run().mcmc.plot.rank("b[apart]"), "ranks")]
    assert heights[0][:8].sum() < 0.2 and heights[0][-1] > 3.5 and heights[1][-1] < 0.2


def test_rank_of_many_chains_shows_the_most_uneven():
    values = ar1(0, (32, 200))
    values[27] += 2
    figure = run_of(x=values).mcmc.plot.rank()
    assert "27" in [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert "8 most uneven" in caption(figure)


def test_autocorr_follows_the_known_decay():
    drawn = np.array(lines(run_of(x=ar1(0, (2, 50_000), 0.8)).mcmc.plot.autocorr(max_lag=10), "autocorr"))
    assert drawn.shape == (2, 11, 2)
    np.testing.assert_allclose(drawn[..., 1], 0.8 ** drawn[..., 0], atol=0.03)


@pytest.mark.parametrize("stat", ["rhat", "ess", "mean"])
def test_running_draws_the_statistic_and_joins_split_chains(stat):
    run = labelled_run()
    expected = run.mcmc.running(stat)["mu"]
    for draws in (run.mcmc, run.mcmc.split()):
        (line,) = lines(draws.plot.running("mu", stat=stat), "running")
        np.testing.assert_allclose(line.T, [expected["draws"], expected])


def test_forest_has_each_variants_own_quantiles():
    runs = {"short": labelled_run(1, 2, 50), "long": labelled_run(2).drop_vars("tau")}
    figure = xrmcmc.combine(runs).mcmc.plot.forest("mu", "tau")
    assert legend(figure) == ["short", "long"]
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["mu", "tau"]
    draws = [runs["short"].mu, runs["long"].mu, runs["short"].tau]
    for gid, ends in {"outer": [0.025, 0.975], "inner": [0.25, 0.75]}.items():
        np.testing.assert_allclose(np.array(lines(figure, gid))[..., 0], [np.quantile(each, ends) for each in draws])
    assert len(set(parts(figure, "centre")[0].get_ydata())) == 3


def test_forest_per_chain():
    run = labelled_run()
    (centres,) = parts(run.mcmc.plot.forest("mu", per_chain=True), "centre")
    np.testing.assert_allclose(centres.get_xdata(), run.mu.median("draw"))


def test_pair_plots_the_draws_against_each_other():
    run = labelled_run(chains=1)
    figure = run.mcmc.plot.pair("mu", "tau")
    np.testing.assert_array_equal(parts(figure, "draws")[0].get_data(), [run.mu[0], run.tau[0]])
    assert (figure.axes[1].get_xlabel(), figure.axes[1].get_ylabel()) == ("mu", "tau")


def test_of_too_many_the_worst_are_drawn_and_the_rest_counted():
    values = ar1(0, (4, 300, 1000), 0)
    values[0, :, 617] += 3
    values[1, :, 42] += 1
    figure = run_of(x=values).mcmc.plot.density(max_elements=2)
    assert titles(figure) == ["x[617]", "x[42]"]
    assert "2 worst-mixing elements of 1,000; 998 left out" in caption(figure)


def test_the_worst_are_found_in_whichever_variant_has_them():
    good, bad = labelled_run(0, draws=1000, phi=0), labelled_run(1, draws=1000, phi=0)
    bad["tau"][0] += 5
    for runs in (xrmcmc.combine({"a": good, "b": bad}), xr.DataTree.from_dict({"a": good, "b": bad})):
        assert titles(runs.mcmc.plot.trace(max_elements=1)) == ["tau in b"]
        assert titles(runs.mcmc.plot.density(max_elements=1)) == ["tau"]


@pytest.mark.parametrize(("name", "gid"), [("rank", "ranks"), ("autocorr", "autocorr"), ("density", "density")])
def test_an_odd_element_degrades_only_its_own_panel(name, gid):
    plot = getattr(broken_run().mcmc.plot, name)
    figure = plot()
    assert titles(figure, "right") == ["constant at 4", "1 non-finite draw", "no finite draws"]
    np.testing.assert_allclose(lines(figure.axes[0], gid), lines(plot("b[wide]"), gid))


def test_padding_is_not_called_a_fault_but_a_samplers_nan_is():
    present = np.where(np.arange(50) < [[50], [30]], 1, np.nan)
    run = run_of(x=ar1(0, (2, 50)) * present, y=present * [[np.nan], [1]], present__=present)
    assert [axes.get_title("right") for axes in run.mcmc.plot.density().axes] == ["", "50 non-finite draws"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plot: plot.trace("nu"), "Unknown variable 'nu'. Choose from 'mu'"),
        (lambda plot: plot.trace("theta[Eton]"), r"Unknown element.*theta\[Choate\]"),
        (lambda plot: plot.rank(max_elements=0), "max_elements must be"),
        (lambda plot: plot.running(stat="sd"), "Unknown running statistic"),
        (lambda plot: plot.energy(), "needs 'energy__'"),
        (lambda plot: plot.pareto_k(), "no pointwise log-likelihood"),
        (lambda plot: plot.density(ax="left"), "ax must be"),
    ],
)
def test_bad_requests_say_why_and_leave_no_figure(call, message):
    from matplotlib import pyplot

    with pytest.raises(ValueError, match=message):
        call(labelled_run().mcmc.plot)
    assert not pyplot.get_fignums()
