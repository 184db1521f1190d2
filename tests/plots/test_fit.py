"""The energy, predictive, Pareto k and comparison pictures."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.plots.drawn import assert_legible, caption, lines, parts, rendered_texts, schools, titles
from tests.simulate import ar1, labelled_run, run_of


def spread(line):
    return np.sqrt(np.cov(line[:, 0], aweights=line[:, 1], ddof=0))


def test_energy_has_the_widths_and_the_bfmi_that_theory_gives():
    figure = run_of(x=ar1(0, (2, 50_000)), energy__=ar1(1, (2, 50_000), 0.9) + 100).mcmc.plot.energy()
    assert [spread(line) for line in lines(figure, "density")] == pytest.approx([1, np.sqrt(0.2)], rel=0.05)
    assert float(titles(figure, "right")[0].removeprefix("lowest E-BFMI ")) == pytest.approx(0.2, rel=0.06)


def test_few_observations_get_intervals_matched_by_label():
    run = labelled_run().assign(y=("school", [1.0, 2, 3]))
    predicted = run.mcmc.predict(lambda rng, theta: rng.normal(theta), seed=0)
    for observed in ("y", [1, 2, 3], run.y[::-1], run.y.to_series()[::-1]):
        figure = run.mcmc.plot.predictive(predicted, observed)
        assert parts(figure, "observed")[0].get_xdata().tolist() == [1, 2, 3]
    np.testing.assert_allclose(parts(figure, "centre")[0].get_xdata(), predicted.median(["chain", "draw"]))
    assert_legible(figure)


def test_many_observations_get_densities_or_the_most_surprising():
    y = np.random.default_rng(0).normal(size=500) / 2
    y[123] = 9
    plot = run_of(y_rep=ar1(0, (2, 100, 500))).mcmc.plot
    figure = plot.predictive("y_rep", y)
    assert len(lines(figure, "replicated")) == 40
    assert spread(lines(figure, "observed")[0]) == pytest.approx(0.5, abs=0.06)
    figure = plot.predictive("y_rep", y, kind="intervals", max_elements=3)
    assert figure.axes[0].get_yticklabels()[0].get_text() == "y_rep[123]" and "497 left out" in caption(figure)


def test_one_new_observation_is_set_against_all_the_observed():
    run = labelled_run()
    figure = run.mcmc.plot.predictive(run.mcmc.predict(lambda rng, mu: rng.normal(mu), seed=0), [2.2, 3.1, 4.5])
    assert spread(lines(figure, "replicated")[0]) == pytest.approx(np.sqrt(2), rel=0.1)


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
def test_each_variant_is_set_against_its_own_observations(join):
    runs = join(
        {
            "a": labelled_run().assign(y=("school", [1.0, 2, 3])),
            "b": labelled_run(1, 2, 50, schools="XY").assign(y=("school", [4.0, 5])),
        }
    )
    predicted = runs.mcmc.predict(lambda rng, theta: rng.normal(theta), seed=0)
    for replicated in (predicted, "theta"):
        assert sorted(parts(runs.mcmc.plot.predictive(replicated, "y"), "observed")[0].get_xdata()) == [1, 2, 3, 4, 5]
        assert len(lines(runs.mcmc.plot.predictive(replicated, "y", kind="density"), "observed")) == 2


def test_observations_that_do_not_fit_are_refused():
    plot = labelled_run().mcmc.plot
    with pytest.raises(ValueError, match=r"shaped \(2,\)"):
        plot.predictive("theta", [1, 2])
    with pytest.raises(ValueError, match="differ in their labels"):
        plot.predictive("theta", xr.DataArray([1, 2, 3], {"school": list("abc")}))
    with pytest.raises(ValueError, match="Unknown observed variable 'y'"):
        plot.predictive("theta", "y")


def test_pareto_k_names_the_unreliable_observation():
    y = np.random.default_rng(0).normal(size=300)
    y[217] = 25
    run = run_of(log_lik=-0.5 * (y - 0.2 * ar1(0, (4, 1000, 1))) ** 2)
    with pytest.warns(xrmcmc.MCMCWarning, match="unreliable"):
        k = run.mcmc.loo().pareto_k.values
    figure = run.mcmc.plot.pareto_k()
    assert parts(figure, "unreliable")[0].get_xydata().tolist() == [[217, k[217]]]
    np.testing.assert_array_equal(parts(figure, "reliable")[0].get_ydata(), np.delete(k, 217))
    assert "217" in [text for text, _ in rendered_texts(figure)] and titles(figure, "right") == ["1 of 300 above 0.7"]
    assert titles(run.mcmc.plot.pareto_k("log_lik[3]", "log_lik[4]"), "right") == ["0 of 2 above 0.7"]
    assert_legible(figure)


@pytest.mark.parametrize("criterion", ["loo", "dic"])
def test_comparison_shows_differences_errors_and_flags(criterion):
    table = xrmcmc.compare({r"$\bad$": schools(), "noncentred": schools("noncentred")}, criterion=criterion)
    figure = xrmcmc.plot_compare(table)
    difference, error = table.filter(like="_diff").to_numpy().T
    np.testing.assert_allclose(np.array(lines(figure, "inner"))[..., 0].T, [difference - error, difference + error])
    texts = [text for text, _ in rendered_texts(figure)]
    assert r"$\bad$" in texts and any("failed check" in text for text in texts)
    assert_legible(figure)
    with pytest.raises(ValueError, match="table from compare"):
        xrmcmc.plot_compare(pd.DataFrame({"mean": [1.0]}))


def test_variants_get_a_panel_each():
    plot = xrmcmc.combine({"a": schools(), "b": schools("noncentred").isel(draw=slice(500))}).mcmc.plot
    for figure in (plot.energy(), plot.pareto_k()):
        assert titles(figure) == ["a", "b"]
        assert_legible(figure)
