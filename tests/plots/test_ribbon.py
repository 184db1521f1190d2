import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import dates, pyplot
from matplotlib.colors import to_hex
from scipy import stats

import xrmcmc
from tests.plots.drawn import assert_legible, caption, lines, parts, titles
from tests.simulate import ar1
from xrmcmc.plots.drawing.style import PALETTE

DOSE = np.array([3.0, 1, 4, 2])


def line_fit(dose=DOSE, draws=5000):
    """At each dose x, `mu` is normal with mean 2x and sd x."""
    slope = xr.DataArray(2 + ar1(0, (2, draws), 0), dims=("chain", "draw"))
    run = xr.Dataset({"slope": slope, "dose": ("row", dose), "y": ("row", 2 * dose + 0.5)})
    return run.assign(mu=run.slope * run.dose)


def band(figure, number=0):
    """The places, the lower edge and the upper edge."""
    outline = lines(figure, "bands")[number][:-1]
    lower, upper = np.split(outline, 2)
    return lower[:, 0], lower[:, 1], upper[::-1, 1]


@pytest.mark.parametrize("x", ["dose", DOSE.tolist(), line_fit().dose, pd.Series(DOSE).iloc[::-1]])
def test_bands_are_the_exact_intervals_in_order_of_the_predictor(x):
    figure = line_fit().assign_coords(row=range(4)).mcmc.plot.ribbon("mu", x=x, observed="y")
    for number, prob in enumerate((0.95, 0.5)):
        places, *ends = band(figure, number)
        assert places.tolist() == [1, 2, 3, 4]
        np.testing.assert_allclose(ends / places, np.repeat([stats.norm(2).interval(prob)], 4, 0).T, atol=0.06)
    assert parts(figure, "observed")[0].get_xydata().tolist() == [[n, 2 * n + 0.5] for n in (1, 2, 3, 4)]


def test_weights_count_by_name_or_in_a_prediction_and_are_not_lost_silently():
    run = line_fit().assign(log_weight__=lambda r: -0.5 * r.slope)  # Which moves the slope to 1.5.
    predicted = run.mcmc.predict(lambda rng, mu: mu)
    for given in ("mu", predicted):
        figure = run.mcmc.plot.ribbon(given, x="dose", kind="hdi", prob=0.8)
        np.testing.assert_allclose(lines(figure, "estimate")[0][:, 1], [1.5, 3, 4.5, 6], rtol=0.03)
        np.testing.assert_allclose(np.transpose(band(figure)[1:]), run.mcmc.interval(0.8, kind="hdi").mu[[1, 3, 0, 2]])
        assert caption(figure).startswith("Draws are weighted") and figure.axes[0].get_xlabel() == "dose"
    with pytest.raises(ValueError, match="have no 'log_weight__'"):
        run.mcmc.plot.ribbon(run.mu, x="dose")


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict, lambda runs: xrmcmc.combine(runs).chunk()])
def test_each_variant_has_its_own_predictor_draws_and_colour(join):
    runs = {"long": line_fit(draws=200), "short": line_fit(np.array([9.0, 7]), 50)}
    figure = join(runs).mcmc.plot.ribbon("mu", x="dose", prob=0.9)
    for line, run in zip(lines(figure, "estimate"), runs.values(), strict=True):
        run = run.sortby("dose")
        np.testing.assert_allclose(line.T, [run.dose, run.mu.median(["chain", "draw"])])
    assert list(map(to_hex, parts(figure, "bands")[0].get_facecolor())) == list(PALETTE[:2])


def test_other_dimensions_and_groups_get_panels_and_a_fault_leaves_a_gap():
    days = pd.date_range("2020-01-01", periods=9)
    values = ar1(0, (2, 50, 3, 9)) + np.array([[0], [10], [20]])
    values[0, 7, 1, 4] = np.inf
    run = xr.Dataset(
        {"N": (("chain", "draw", "species", "day"), values)}, {"species": ["fox", "$\\x$", "owl"], "day": days}
    )
    figure = run.mcmc.plot.ribbon("N", x="day", prob=0.5, max_elements=2)
    assert titles(figure) == ["species=fox", "species=$\\x$"] and titles(figure, "right") == ["1 non-finite point"]
    assert "1 left out" in caption(figure) and len(lines(figure.axes[1], "bands")) == 2
    np.testing.assert_array_equal(lines(figure, "estimate")[0][:, 0], dates.date2num(days))
    assert_legible(figure)
    figure = run.isel(day=0).mcmc.plot.ribbon("N")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["fox", "$\\x$", "owl"]
    figure = line_fit().assign(site=("row", list("abab"))).mcmc.plot.ribbon("mu", x="dose", panels="site")
    assert titles(figure) == ["site=a", "site=b"]
    assert [line[:, 0].tolist() for line in lines(figure, "estimate")] == [[3, 4], [1, 2]]


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("nu", None, "Unknown .*variable 'nu'"),
        ("slope", None, "single number"),
        ("grid", None, "Say which is the predictor"),
        ("mu", "slope", "Unknown name in x= 'slope'"),
        ("mu", [1, 2], r"shaped \(2,\)"),
        ("mu", 3, "single value"),
        ("mu", DOSE * np.nan, "nothing to draw"),
    ],
)
def test_bad_requests_say_why_and_leave_no_figure(name, x, message):
    run = line_fit(draws=20).assign(grid=lambda r: r.mu.expand_dims(k=2))
    with pytest.raises(ValueError, match=message):
        run.mcmc.plot.ribbon(name, x=x)
    assert not pyplot.get_fignums()


def test_on_a_tree_one_name_finds_the_predictions_of_the_posterior_or_the_prior_and_the_data():
    run = line_fit(draws=500)
    groups = {"posterior": run[["slope"]], "observed_data": run[["y"]], "constant_data": run[["dose"]]}
    groups |= {
        "posterior_predictive": run.mu.to_dataset(name="y"),
        "prior_predictive": -run.mu[:1].to_dataset(name="y"),
    }
    for prior, sign in ((False, 1), (True, -1)):
        figure = xr.DataTree.from_dict(groups).mcmc.plot.ribbon("y", x="dose", prior=prior)
        np.testing.assert_allclose(lines(figure, "estimate")[0][:, 1], sign * 2 * np.arange(1, 5), rtol=0.1)
        assert len(parts(figure, "observed")[0].get_xdata()) == 4 and figure.axes[0].get_ylabel() == "y"
