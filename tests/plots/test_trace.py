import numpy as np

from tests.plots.drawn import legend, lines, parts, titles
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
