from matplotlib.figure import Figure

from tests.plots.drawn import caption
from tests.simulate import labelled_run


def test_a_new_figure_has_the_whole_caption_and_the_users_axes_its_first_sentence():
    plot = labelled_run().mcmc.plot
    first, last = "The 2 worst-mixing elements of 5; 3 left out", "Medians with 50% and 95% equal-tailed intervals."
    assert caption(plot.forest(max_elements=2)) == f"{first}. Name others, or raise max_elements. {last}"
    assert caption(plot.forest(max_elements=2, ax=Figure().subplots())) == first
    assert caption(plot.forest(ax=Figure().subplots())) == last
