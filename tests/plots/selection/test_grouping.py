import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex

import xrmcmc
from tests.plots.drawn import assert_legible, caption, legend, lines, parts, rows, study, titles
from tests.simulate import ar1, run_of
from xrmcmc.containers import flatten
from xrmcmc.plots.drawing.style import PALETTE
from xrmcmc.plots.selection.catalogue import Catalogue

SIZES = [5, 10, 20, 40]


def test_a_forest_has_a_row_for_each_group_and_a_line_for_each_variant():
    figure = study().mcmc.plot.forest(by=["prior", "n"])
    assert titles(figure) == ["mu", "tau"]
    assert rows(figure.axes[0]) == [f"prior={prior}, n={n}" for prior in ("wide", "narrow") for n in SIZES]
    (centres,) = parts(figure.axes[0], "centre")
    assert np.round(centres.get_ydata()).tolist() == np.repeat(range(8), 2).tolist()
    np.testing.assert_allclose(centres.get_xdata(), np.repeat([*SIZES, *np.add(SIZES, 10)], 2), atol=0.6)
    assert_legible(figure)


def test_the_first_factor_gives_the_colour_and_the_second_the_panel():
    figure = study().mcmc.groupby(["prior", "n"]).plot.density("mu")
    assert legend(figure) == ["prior=wide", "prior=narrow"] and titles(figure) == [f"mu, n={n}" for n in SIZES]
    for axes, n in zip(figure.axes, SIZES):
        means = [np.average(x, weights=y) for x, y in (line.T for line in lines(axes, "density"))]
        np.testing.assert_allclose(means, [n, n, n + 10, n + 10], atol=0.6)
        assert list(map(to_hex, parts(axes, "density")[0].get_colors())) == [PALETTE[0]] * 2 + [PALETTE[1]] * 2


def test_many_variants_are_grouped_unasked_unless_told_not_to():
    plot = study().mcmc.plot
    assert legend(plot.running("mu")) == legend(plot.pair()) == ["prior=wide", "prior=narrow"]
    assert len(legend(plot.density("mu", by=False))) == 16
    with pytest.raises(ValueError, match=r"Unknown factor in by= 'size'\. Choose from 'prior', 'n'"):
        plot.density(by="size")


def test_the_worst_variant_of_a_study_is_found_by_its_factors():
    runs = study().copy(deep=True)
    runs["tau"][5, 0] += 9
    assert titles(runs.mcmc.groupby("n").plot.rank("tau", max_elements=1)) == [f"tau in {runs.variant.values[5]}"]


def test_of_many_variants_the_energies_of_the_worst_are_drawn():
    runs = {str(phi): run_of(x=ar1(0, (2, 500)), energy__=ar1(1, (2, 500), phi)) for phi in (0.1, 0.95, 0.5, 0.8)}
    figure = xrmcmc.combine(runs).mcmc.plot.energy(max_elements=2)
    assert titles(figure) == ["0.95", "0.8"] and "2 variants of 4" in caption(figure)


def test_the_rows_of_a_table_are_traced_to_their_runs_however_these_are_held():
    run = run_of(x=ar1(0, (2, 20)))
    named, keyed = (
        xrmcmc.combine({"x": run, "y": run}),
        xrmcmc.combine({(1, 0.5): run, (2, 0.5): run}, factors=["n", "p"]),
    )
    trees = [xr.DataTree.from_dict(children) for children in ({"a": named, "b": run}, {"a": keyed, "b": keyed})]
    for held in (*trees, keyed, xr.concat([named, named], "repeat")):
        catalogue = Catalogue(flatten(held))
        assert sorted(catalogue.keys_of(held.mcmc.check().table)) == sorted((name, "x") for name in catalogue.by_name)


def test_the_densities_of_one_element_share_a_scale():
    limits = [axes.get_xlim() for axes in study().mcmc.plot.density(by=["prior", "n"]).axes]
    assert len(set(limits[:4])) == len(set(limits[4:])) == 1 and limits[0] != limits[4]
