"""Results depend on the draws alone, not on how they are stored or scaled."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import xrmcmc
from tests.simulate import ar1, run_of
from tests.statistics import ARRAYS, SCALE_FREE, SPREADS

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
DIMS = ["chain", "draw", "x_0", "x_1"]


@st.composite
def runs(draw):
    shape = (draw(st.integers(1, 5)), draw(st.integers(14, 260)), 2, 3)
    values = ar1(draw(st.integers(0, 2**16)), shape, draw(st.sampled_from([-0.5, 0, 0.6, 0.97])))
    return run_of(x=np.round(values * 2) if draw(st.booleans()) else values)


def assert_same(run, other, names=ARRAYS, rtol=1e-9):
    for name in names:
        ours, expected = ARRAYS[name](other.mcmc).x.compute(), ARRAYS[name](run.mcmc).x
        np.testing.assert_allclose(ours.transpose(*expected.dims), expected, rtol=rtol, atol=1e-12, err_msg=name)


@given(runs(), st.permutations(DIMS), st.sampled_from(["C", "F", "strided", "reversed", "read-only"]))
def test_dimension_order_and_memory_layout_do_not_matter(run, dims, layout):
    values = np.array(run.x.transpose(*dims), order="F" if layout == "F" else "C")
    if layout == "strided":
        values = np.repeat(np.repeat(values, 2, axis=3), 3, axis=1)[:, ::3, :, ::2]
    if layout == "reversed":
        values = values[::-1, ::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1, ::-1]
    values.flags.writeable = layout != "read-only"
    assert_same(run, xr.Dataset({"x": (dims, values)}))


@given(runs(), st.randoms())
def test_chain_order_does_not_matter(run, random):
    assert_same(run, run.isel(chain=random.sample(range(run.sizes["chain"]), run.sizes["chain"])), rtol=1e-7)


@given(runs(), st.permutations(DIMS), st.lists(st.sampled_from([1, 2, -1]), min_size=3, max_size=3), st.data())
def test_chunking_does_not_matter(run, dims, chunks, data):
    run.x[0, data.draw(st.sampled_from([0, 5, -1])), 1, 1] = np.nan
    lazy = run.transpose(*dims).chunk(dict(zip(["chain", "x_0", "x_1"], chunks), draw=100))
    assert_same(run, lazy, data.draw(st.lists(st.sampled_from(list(ARRAYS)), min_size=3, max_size=3)))


@given(runs(), st.sampled_from([1e-200, 1e-9, 0.1, 7.0, 1e200]), st.sampled_from([0, 3.3, -1e3]))
def test_scale_and_offset_do_not_matter(run, scale, offset):
    moved = (run + offset) * scale
    assert_same(run, moved, SCALE_FREE, rtol=1e-6)
    for name in SPREADS:
        np.testing.assert_allclose(ARRAYS[name](moved.mcmc).x / scale, ARRAYS[name](run.mcmc).x, rtol=1e-6)


@given(runs())
def test_split_then_rhat_is_rhat(run):
    xr.testing.assert_identical(run.mcmc.split().rhat(), run.mcmc.rhat())
    xr.testing.assert_identical(run.mcmc.split().split().data, run.mcmc.split().data)


@given(runs())
def test_nothing_changes_its_input(run):
    before = run.copy(deep=True)
    for statistic in ARRAYS.values():
        statistic(run.mcmc)
    run.mcmc.warmup(1).thin(2).select("x").derive(y=lambda d: d.x + 1).split().check()
    xr.testing.assert_identical(run, before)


def rank_rhat_by_the_book(chains):
    def classic(x):
        z = stats.norm.ppf((stats.rankdata(x).reshape(x.shape) - 3 / 8) / (x.size + 1 / 4))
        within = z.var(axis=1, ddof=1).mean()
        return np.sqrt((x.shape[1] - 1) / x.shape[1] + z.mean(axis=1).var(ddof=1) / within)

    twice_the_median = np.sort(chains, axis=None)[[chains.size // 2, (chains.size - 1) // 2]].sum()
    return max(classic(chains), classic(abs(2 * chains - twice_the_median)))


@given(st.integers(0, 2**16), st.integers(2, 5), st.integers(5, 300), st.sampled_from([3, 50, 2**40]))
def test_rank_rhat_equals_its_definition_with_ties_and_odd_counts(seed, chains, draws, spread):
    values = np.random.default_rng(seed).integers(-spread, spread, (chains, draws))
    assert run_of(x=values).mcmc.rhat(split=False).x == pytest.approx(rank_rhat_by_the_book(values), rel=1e-10)


def test_draws_too_close_for_the_sort_keys_are_still_ranked():
    crowded = 1 + ar1(0, (4, 1000)) * 1e-13
    crowded[0, 0] = -1e300
    ranks = stats.rankdata(crowded).reshape(crowded.shape)
    assert run_of(x=crowded).mcmc.ess().x == run_of(x=ranks).mcmc.ess().x


WIDE = run_of(x=ar1(1, (4, 500, 300)), y=ar1(2, (4, 500), 0.99))


def wide_summary(_=None):
    return WIDE.mcmc.summary().to_numpy()


def test_thread_count_does_not_matter():
    with xrmcmc.set_threads(1):
        alone = wide_summary()
    with xrmcmc.set_threads(7):
        np.testing.assert_array_equal(wide_summary(), alone)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_callers_may_be_threaded_or_forked():
    expected = wide_summary()
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(wide_summary, range(4)):
            np.testing.assert_array_equal(result, expected)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(wide_summary()))
    child.start()
    np.testing.assert_array_equal(results.get(timeout=60), expected)
    child.join()
