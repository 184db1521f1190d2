"""What holds for every picture."""

import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import xrmcmc
from tests.plots.drawn import (
    ELEMENT_PLOTS,
    NAMES,
    assert_legible,
    broken_run,
    caption,
    legend,
    lines,
    named_run,
    rendered_texts,
    schools,
    titles,
)
from tests.simulate import ar1, labelled_run, run_of

GIDS = {"trace": "trace", "rank": "ranks", "pair": "density", "forest": "outer"}
every_plot = pytest.mark.parametrize("name", ELEMENT_PLOTS)


def drawn(data, name, *names):
    draws = data if isinstance(data, xrmcmc.Draws) else data.mcmc
    return [line for line in lines(getattr(draws.plot, name)(*names), GIDS.get(name, name)) if len(line)]


def assert_same(first, second):
    assert len(first) == len(second) > 0
    for one, other in zip(first, second):
        np.testing.assert_allclose(one, other)


@every_plot
@pytest.mark.parametrize("elements", [1, 10, 1000])
@pytest.mark.parametrize("healthy", [True, False])
def test_no_text_overlaps_or_is_cut_off(name, elements, healthy):
    run = run_of(x=ar1(0, (4, 200, elements))) if healthy else broken_run(elements)
    settings = dict(matplotlib.rcParams)
    figure = getattr(run.mcmc.plot, name)()
    assert_legible(figure)
    assert "left out" in caption(figure) or elements < 1000
    assert dict(matplotlib.rcParams) == settings


@every_plot
def test_names_stay_text(name):
    runs = xrmcmc.combine({r"$\bad$": named_run(), "_hidden": named_run()})
    figure = getattr(runs.mcmc.plot, name)(NAMES[1])
    assert any(NAMES[1] in text for text, _ in rendered_texts(figure))  # As a formula, it would fail to parse.
    assert name in ("trace", "rank", "autocorr") or legend(figure) == [r"$\bad$", "_hidden"]


@every_plot
def test_a_variant_is_drawn_as_it_is_alone_however_it_is_held(name):
    runs = {"a": labelled_run(1, 2, 60), "b": labelled_run(2, 3, 100, schools=("Choate", "Eton"))}
    combined = xrmcmc.combine(runs)
    plain = xr.concat(runs.values(), "variant", join="outer").assign_coords(variant=list(runs))
    expected = drawn(xr.DataTree.from_dict(runs), name, "mu", "theta[Eton]")
    for held in (combined, combined.chunk(variant=1), plain, plain.chunk(draw=30), combined.transpose("draw", ...)):
        assert_same(drawn(held, name, "mu", "theta[Eton]"), expected)
    if name in ("trace", "rank", "autocorr"):
        assert_same(expected, drawn(runs["a"], name, "mu") + drawn(runs["b"], name, "mu", "theta[Eton]"))


@every_plot
def test_unusual_runs_are_drawn(name):
    values = ar1(0, (2, 40))
    odd = run_of(flag=values > 0, z=values + 1j * values[::-1], word=np.full((2, 40), "a"), empty=np.empty((2, 40, 0)))
    odd["alone"] = ("draw", values[0])
    tiny = run_of(x=values[:, :1])
    for data in (odd, odd.mcmc.split(), tiny, xr.DataArray(values[0], dims="draw")):
        figure = getattr(xrmcmc.Draws(data).plot, name)()
        assert_legible(figure)
    assert titles(odd.mcmc.plot.density()) == ["flag", "z[real]", "z[imag]", "alone"]


def test_only_the_named_elements_of_a_lazy_run_are_read():
    read = []

    def note(block, block_id=None):
        read.append(block_id[2])
        return block

    run = run_of(x=ar1(0, (2, 50, 6)), y=ar1(1, (2, 50))).chunk(x_0=1)
    run["x"].data = run["x"].data.map_blocks(note, meta=np.empty((0, 0, 0)))
    run["y"] = run["y"].compute()
    assert titles(run.mcmc.plot.trace("x[4]")) == ["x[4]"] and read == [4]


@every_plot
def test_the_users_axes_are_used(name):
    figure, axes = pyplot.subplots(2, 2)
    assert getattr(labelled_run().mcmc.plot, name)("mu", "tau", ax=axes) is figure
    assert pyplot.get_fignums() == [figure.number] and len(figure.axes) == 4
    assert lines(axes[0, 0], GIDS.get(name, name))


def test_too_few_axes_or_too_many_panels_are_refused():
    with pytest.raises(ValueError, match="5 panels, but ax holds 1"):
        labelled_run().mcmc.plot.density(ax=pyplot.subplots()[1])
    with pytest.raises(ValueError, match="at most 400 panels"):
        run_of(x=ar1(0, (2, 20, 500))).mcmc.plot.density(max_elements=500)


def test_a_figure_waits_for_show_unless_a_notebook_has_shown_it(monkeypatch):
    figure = labelled_run().mcmc.plot.density("mu")
    figure._repr_mimebundle_()
    assert pyplot.get_fignums() == [figure.number]
    monkeypatch.setattr(matplotlib, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_()
    assert not pyplot.get_fignums()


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
    with pytest.raises(ValueError, match=message):
        call(labelled_run().mcmc.plot)
    assert not pyplot.get_fignums()


def test_variants_get_a_panel_each():
    plot = xrmcmc.combine({"a": schools(), "b": schools("noncentred").isel(draw=slice(500))}).mcmc.plot
    for figure in (plot.energy(), plot.pareto_k()):
        assert titles(figure) == ["a", "b"]
        assert_legible(figure)
