from tests.plots.drawn import broken_run, caption, lines
from tests.simulate import ar1, run_of


def test_rank_shows_a_chain_that_sits_apart():
    heights = [bar[1:41:2, 1] - bar[0, 1] for bar in lines(broken_run().mcmc.plot.rank("b[apart]"), "ranks")]
    assert heights[0][:8].sum() < 0.2 and heights[0][-1] > 3.5 and heights[1][-1] < 0.2


def test_rank_of_many_chains_shows_the_most_uneven():
    values = ar1(0, (32, 200))
    values[27] += 2
    figure = run_of(x=values).mcmc.plot.rank()
    assert "27" in [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert "8 most uneven" in caption(figure)
