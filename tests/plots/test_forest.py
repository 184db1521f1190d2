import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.plots.drawn import caption, legend, lines, parts, rows
from tests.simulate import ar1, labelled_run, run_of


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


@pytest.mark.parametrize("kind", ["equal_tailed", "hdi"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_any_probabilities_give_the_intervals_of_the_statistics(kind, is_weighted):
    run = labelled_run()
    draws = (run.assign(log_weight__=run.mu) if is_weighted else run).mcmc
    figure = draws.plot.forest("tau", prob=[0.89, 0.5, 0.997], kind=kind, estimate="mean")
    drawn = np.array(lines(figure, "outer") + lines(figure, "inner"))[..., 0]
    np.testing.assert_allclose(drawn, draws.interval([0.997, 0.89, 0.5], kind=kind).tau)
    np.testing.assert_allclose(parts(figure, "centre")[0].get_xdata(), draws.mean().tau)
    assert "Means with 50%, 89% and 99.7%" in caption(figure) and ("highest" in caption(figure)) == (kind == "hdi")


def test_the_hdi_of_an_exponential_starts_at_zero():
    figure = run_of(x=np.random.default_rng(0).exponential(size=(2, 20_000))).mcmc.plot.forest(prob=0.9, kind="hdi")
    assert lines(figure, "outer")[0][:, 0] == pytest.approx([0, np.log(10)], abs=0.04) and not parts(figure, "inner")


def test_elements_keep_their_own_order_when_some_are_left_out_or_a_variant_lacks_some():
    values = ar1(0, (4, 200, 30), 0)
    values[0, :, [4, 20, 11]] += np.array([[1], [5], [3]])
    assert rows(run_of(x=values).mcmc.plot.forest(max_elements=3).axes[0]) == ["x[4]", "x[11]", "x[20]"]
    runs = {"few": labelled_run(schools="bd"), "all": labelled_run(schools="abcd")}
    assert rows(xr.DataTree.from_dict(runs).mcmc.plot.forest("theta").axes[0]) == [f"theta[{x}]" for x in "abcd"]


def test_sorting_moves_labels_and_intervals_together_and_puts_gaps_last():
    run = run_of(x=0.01 * ar1(0, (2, 50, 4)) + [2, np.inf, 3, 1])
    for sort, order in ((True, [3, 0, 2, 1]), ("descending", [2, 0, 3, 1])):
        figure = run.mcmc.plot.forest(sort=sort, labels=list("abcd"))
        assert rows(figure.axes[0]) == ["abcd"[n] for n in order]
        np.testing.assert_allclose(parts(figure, "centre")[0].get_xdata(), np.r_[2, np.nan, 3, 1][order], atol=0.01)


def test_a_shared_reference_is_a_line_and_others_are_marks():
    plot = labelled_run().mcmc.plot
    assert [line[0, 0] for line in lines(plot.forest("theta", reference=9), "reference")] == [9]
    truth = xr.DataArray([3.0, 1, 2], {"school": ["Andover", "Choate", "Deerfield"]})
    figure = plot.forest("tau", "mu", "theta", reference={"mu": 50, "theta": truth, "theta[Choate]": 7})
    np.testing.assert_array_equal(parts(figure, "reference")[0].get_xdata(), [np.nan, 50, 7, 2, 3])
    assert figure.axes[0].get_xlim()[1] > 50
