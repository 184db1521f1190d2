import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from xrmcmc.plots.drawing import curves
from xrmcmc.plots.selection.samples import Sample


@given(arrays(float, st.tuples(st.just(2), st.integers(1, 300)), elements=st.floats(-9, 9) | st.just(np.nan)))
def test_reduction_keeps_order_ends_and_extremes(values):
    for row, positions in zip(values, curves.extremes(values, 10)):
        assert len(positions) <= 22 and (np.diff(positions) >= 0).all()
        assert (positions[0], positions[-1]) == (0, len(row) - 1)
        for reduce in (np.fmin.reduce, np.fmax.reduce):
            np.testing.assert_equal(reduce(row[positions]), reduce(row))


@pytest.mark.parametrize("truth", [stats.norm(3, 2), stats.expon(), stats.uniform(), stats.t(3)])
def test_density_is_near_the_true_one_even_at_a_bound(truth):
    ((x, y),) = (line.T for line in curves.densities([Sample(truth.rvs(100_000, random_state=1))])[0])
    assert abs(y - truth.pdf(x)).max() < 0.06 * truth.pdf(x).max()


def test_far_modes_stay_sharp():
    rng = np.random.default_rng(0)
    x, y = curves.densities([Sample(rng.normal(rng.choice([-20, 20], 4000)))])[0][0].T
    assert np.interp([-20, 0, 20], x, y) == pytest.approx([0.2, 0, 0.2], abs=0.03)


@given(arrays(float, st.integers(0, 40), elements=st.floats(-1e300, 1e300)))
def test_any_finite_sample_gives_a_finite_curve(sample):
    (line,), top = curves.densities([Sample(sample)])
    assert np.isfinite(line).all() and (line[:, 1] >= 0).all() and 0 < top < np.inf


@given(arrays(float, st.integers(0, 40), elements=st.floats(-1e300, 1e300)), st.data())
def test_any_weights_give_a_finite_curve(values, data):
    log_weights = data.draw(arrays(float, len(values), elements=st.floats(-800, 800) | st.just(-np.inf)))
    (line,), top = curves.densities([Sample.of(values, log_weights)])
    assert np.isfinite(line).all() and (line[:, 1] >= 0).all() and 0 < top < np.inf


def test_whole_numbers_get_their_shares():
    (line,), _ = curves.densities([Sample(np.array([0.0, 0, 0, 2]))])
    assert np.interp([0, 1, 2], *line.T).tolist() == [0.75, 0, 0.25]


def test_rank_shares_equal_a_histogram_of_ranks():
    values = np.random.default_rng(0).normal([[0], [1], [0]], size=(3, 200))
    ranks = stats.rankdata(values).reshape(3, -1) - 0.5
    expected = [np.histogram(row, 20, (0, 600))[0] / 10 for row in ranks]
    np.testing.assert_allclose(curves.rank_shares(list(values), 20), expected)


def test_ties_do_not_make_agreeing_chains_uneven():
    chain = np.repeat([0.0, 1], [90, 10])
    np.testing.assert_allclose(curves.rank_shares([chain, chain[::-1], chain[::2]], 20), 1)
