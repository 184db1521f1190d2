"""The transforms, against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from xrmcmc import Correlation, Covariance, Model, Ordered, Real, Simplex
from xrmcmc.models.parameters import coordinates_of, unpack
from xrmcmc.models.transforms import constrain, pull_back, to_declared, unconstrain

MODEL = Model(
    {
        "mixed": Real(lower=[-np.inf, 1, -np.inf, -2], upper=[np.inf, np.inf, 4, 5]),
        "shares": Simplex(shape=(2, 4)),
        "pair": Simplex(shape=2),
        "rising": Ordered(shape=(2, 3)),
        "tied": Correlation(shape=4),
        "none": Covariance(shape=0),
        "spreads": Covariance(shape=(2, 3, 3)),
        "variance": Covariance(shape=1),
        "positive": Ordered(lower=0, shape=2),
    }
)
TABLE = coordinates_of(MODEL.parameters.values())
FREE = st.lists(st.floats(-4, 4), min_size=len(TABLE), max_size=len(TABLE)).map(np.array)
quick = settings(derandomize=True, deadline=None, max_examples=25)


def slopes(function, free):
    return np.array([(function(free + move) - function(free - move)) / 2e-5 for move in 1e-5 * np.eye(free.size)])


def declared(free):
    flat = np.zeros(MODEL.size)
    return flat, constrain(TABLE, free, flat)


@quick
@given(FREE)
def test_transforms_invert_and_have_the_right_jacobian(free):
    (flat, log_jacobian), back = declared(free), np.empty_like(free)
    assert MODEL.outside_support(unpack(MODEL.parameters, flat)) == []
    assert unconstrain(TABLE, flat, back) == pytest.approx(log_jacobian, abs=1e-9)
    np.testing.assert_allclose(back, free, atol=1e-9)
    jacobian = slopes(lambda u: declared(u)[0][TABLE["slot"]], free)
    assert np.linalg.slogdet(jacobian)[1] == pytest.approx(log_jacobian, abs=1e-5)


@quick
@given(FREE)
def test_gradients_pull_back_as_finite_differences_do(free):
    gradient, pulled = np.cos(np.arange(MODEL.size)), np.empty_like(free)
    pull_back(TABLE, declared(free)[0], gradient, pulled)
    np.testing.assert_allclose(pulled, slopes(lambda u: declared(u)[0] @ gradient + declared(u)[1], free), atol=1e-6)


@pytest.mark.parametrize("extreme", [-800.0, 800.0, np.inf, np.nan])
def test_a_value_that_rounds_to_its_bound_is_refused(extreme):
    assert to_declared(TABLE, np.full(len(TABLE), extreme), np.zeros(MODEL.size)) is None
