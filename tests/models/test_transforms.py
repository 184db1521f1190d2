"""The kernels' transforms and random numbers, against finite differences and NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from xrmcmc import Model, Ordered, Real, Simplex
from xrmcmc.models.free_scale import new_block, to_declared, to_free
from xrmcmc.models.structs import Floats, Struct, Words, at, invoke
from xrmcmc.models.transforms import Block, pull_back
from xrmcmc.sampling._native.random import chi_square, fill_normal, uniform

MODEL = Model(
    {
        "mixed": Real(lower=[-np.inf, 1, -np.inf, -2], upper=[np.inf, np.inf, 4, 5]),
        "shares": Simplex(shape=(2, 4)),
        "pair": Simplex(shape=2),
        "rising": Ordered(shape=(2, 3)),
        "positive": Ordered(lower=0, shape=2),
    }
)
BLOCK = new_block(MODEL.parameters.values(), MODEL.size)
FREE = st.lists(st.floats(-4, 4), min_size=BLOCK.size, max_size=BLOCK.size).map(np.array)
quick = settings(derandomize=True, deadline=None, max_examples=25)


def slopes(function, free):
    return np.array([(function(free + move) - function(free - move)) / 2e-5 for move in 1e-5 * np.eye(free.size)])


def on_structs(function):
    """A stand-in for an entry that stays out of the disk cache."""
    dispatcher = numba.njit(function)
    return type("Entry", (), {"dispatcher": dispatcher, "py_func": staticmethod(function)})()


@quick
@given(FREE)
def test_transforms_invert_and_have_the_right_jacobian(free):
    flat = to_declared(BLOCK, free)
    log_jacobian = BLOCK.candidate_jacobian
    assert MODEL.outside_support(MODEL.unpack(flat)) == []
    np.testing.assert_allclose(to_free(BLOCK, flat), free, atol=1e-9)
    assert BLOCK.log_jacobian == pytest.approx(log_jacobian, abs=1e-9)
    jacobian = slopes(lambda u: to_declared(BLOCK, u)[BLOCK.slot], free)
    assert np.linalg.slogdet(jacobian)[1] == pytest.approx(log_jacobian, abs=1e-5)


class Work(Struct):
    random: Words
    given: Floats
    result: Floats


@on_structs
def pull(block: Block, work: Work):
    pull_back(block, work.given, work.result)
    return 0.0


@quick
@given(FREE)
def test_gradients_pull_back_as_finite_differences_do(free):
    work = Work(given=np.cos(np.arange(MODEL.size)), result=BLOCK.size)
    expected = slopes(lambda u: to_declared(BLOCK, u) @ work.given + BLOCK.candidate_jacobian, free)
    to_declared(BLOCK, free)
    invoke(pull, BLOCK, work)
    np.testing.assert_allclose(work.result, expected, atol=1e-6)


@pytest.mark.parametrize("extreme", [-800.0, 800.0, np.inf, np.nan])
def test_a_value_that_rounds_to_its_bound_is_refused(extreme):
    assert to_declared(BLOCK, np.full(BLOCK.size, extreme)) is None


def test_normal_draws_are_right_in_every_layer_and_the_tail():
    @on_structs
    def fill(work: Work):
        fill_normal(work.random, work.result, 8_000_000)
        return 0.0

    work = Work(random=np.random.SFC64(1).state["state"]["state"], result=8_000_000)
    invoke(fill, work)
    edges = np.array([-np.inf, -4.5, *np.linspace(-4.1, 4.1, 401), 4.5, np.inf])
    counts = np.histogram(work.result, edges)[0]
    assert stats.chisquare(counts, np.diff(stats.norm.cdf(edges)) * 8_000_000).pvalue > 0.01
    far = abs(work.result[abs(work.result) > 3.7])
    assert stats.kstest(far, stats.truncnorm(3.7, np.inf).cdf).pvalue > 0.01


def test_random_numbers_are_numpys_and_have_their_distributions():
    @on_structs
    def fill(work: Work):
        for i in range(20_001):
            work.result[i] = uniform(work.random)
        fill_normal(work.random, at(work.result, 20_001), 20_001)
        for i in range(20_001):
            work.result[40_002 + i] = chi_square(work.random, 6.0)
        return 0.0

    source = np.random.SFC64(3)
    work = Work(random=source.state["state"]["state"], result=3 * 20_001)
    invoke(fill, work)
    uniforms, normals, squares = work.result.reshape(3, -1)
    np.testing.assert_array_equal(uniforms, np.random.Generator(source).random(20_001))
    assert stats.kstest(normals, stats.norm.cdf).pvalue > 0.01
    assert stats.kstest(squares, stats.chi2(6).cdf).pvalue > 0.01
