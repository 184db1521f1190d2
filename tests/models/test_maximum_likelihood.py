"""Maximum likelihood and the deviance, against closed forms."""

import numpy as np
import pytest

from tests.sampling import models
from tests.sampling.models import eight_schools
from xrmcmc import Integer, MCMCWarning, Model, Ordered, Real, Simplex


@pytest.mark.parametrize("unit", [1e-5, 1, 1e5])
def test_regression_equals_least_squares_in_any_units(unit):
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(40), rng.uniform(1990, 2020, 40)])
    y = unit * (x @ [-50, 0.03] + rng.normal(size=40))
    model = Model(
        {"beta": Real(dims="term"), "sigma": Real(lower=0), "unused": Real()},
        log_prior=lambda beta: -1e9 * beta @ beta,
        log_likelihood=lambda beta, sigma, x, y: -np.log(sigma) - 0.5 * ((y - x @ beta) / sigma) ** 2,
        data={"x": x, "y": y},
        coords={"term": ["intercept", "year"]},
    )
    beta, (squares,), *_ = np.linalg.lstsq(x, y)
    sigma = (squares / 40) ** 0.5
    se = np.array([*(sigma * np.diag(np.linalg.inv(x.T @ x)) ** 0.5), sigma / 80**0.5])
    table = model.maximum_likelihood()
    assert list(table.index) == ["beta[intercept]", "beta[year]", "sigma", "unused"]
    assert np.abs((table["estimate"][:3] - [*beta, sigma]) / se).max() < 1e-4
    np.testing.assert_allclose(table["se"], [*se, np.nan], rtol=1e-3)


def test_multinomial_shares():
    counts = np.array([10, 30, 60])
    table = Model({"p": Simplex(shape=3)}, log_likelihood=lambda p: counts * np.log(p)).maximum_likelihood()
    np.testing.assert_allclose(table["estimate"], counts / 100, rtol=1e-5)
    np.testing.assert_allclose(table["se"], np.sqrt(counts * (100 - counts) / 1e6), rtol=1e-3)


@pytest.mark.parametrize(
    ("params", "term"),
    [
        ({"a": Real(lower=0, upper=1), "b": Real(lower=0, upper=1)}, lambda a, b: 9 * np.log(a * (1 - b))),
        ({"a": Real(), "b": Real()}, lambda a, b: -((a + b - 3) ** 2)),
        ({"a": Real(lower=0), "b": Real(lower=0)}, lambda a, b: -((a + b - 3) ** 2)),
        ({"a": Real(), "b": Real()}, lambda a, b: -np.logaddexp(0, -a)),
    ],
    ids=["on a bound", "straight ridge", "curved ridge", "separated and flat"],
)
def test_without_a_peak_only_those_errors_are_nan(params, term):
    model = Model({**params, "c": Real()}, log_likelihood=lambda a, b, c: term(a, b) - (c - 2) ** 2 / 18)
    with pytest.warns(MCMCWarning, match="no peak inside the bounds in a, b:"):
        table = model.maximum_likelihood()
    assert table.loc["c"].tolist() == pytest.approx([2, 3], rel=1e-3)


def test_deviance_and_support():
    values = {"mu": 1.0, "tau": 2.0, "z": np.linspace(-1, 1, 8)}
    expected = np.sum(((models.EFFECTS - 1 - 2 * values["z"]) / models.ERRORS) ** 2)
    assert eight_schools(jit=True).deviance(values) == pytest.approx(expected)
    model = Model(
        {"k": Integer(lower=0), "p": Simplex(shape=2), "o": Ordered(shape=2), "r": Real(upper=1)},
        log_likelihood=lambda k: -k,
    )
    good = {"k": 2.0, "p": [0.3, 0.7], "o": [1, 2], "r": 1}
    assert model.outside_support(good) == []
    assert model.outside_support({"k": 2.5, "p": [0.3, 0.8], "o": [2, 1], "r": 1.1}) == ["k", "p", "o", "r"]
    assert model.deviance({**good, "k": 2.5}) == 5
    with pytest.raises(ValueError, match="Integer 'k'"):
        model.maximum_likelihood()
    for call in (lambda m: m.deviance({"x": 0}), Model.maximum_likelihood):
        with pytest.raises(ValueError, match="no log_likelihood"):
            call(Model({"x": Real()}, log_density=lambda x: 0))
