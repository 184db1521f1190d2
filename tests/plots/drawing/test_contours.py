import numpy as np
import pytest
from matplotlib.path import Path
from scipy import stats

from xrmcmc.plots.drawing.contours import outlines

SHAPES = {
    "ridge": lambda z: (1e9 + 1e3 * z[0], 1e-9 * (z[0] + 1e-3 * z[1])),
    "banana": lambda z: (z[0], z[0] ** 2 + 0.5 * z[1]),
    "modes": lambda z: (z[0] + 8 * (z[2] > 0.5), z[1]),
    "bounded": lambda z: (abs(z[0]), stats.norm.cdf(z[1]) ** 2),
    "funnel": lambda z: (z[0] * np.exp(z[1] / 2), z[1]),
    "ring": lambda z: (5 + 0.3 * z[2]) * z[:2] / np.hypot(*z[:2]),
}


def share_inside(outline, x, y):
    points = np.column_stack([x, y])
    return (sum(Path(loop).contains_points(points).astype(int) for loop in outline) % 2).mean()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_region_holds_its_share_of_fresh_draws_and_respects_bounds(shape):
    rng = np.random.default_rng(0)
    (x, y), fresh = SHAPES[shape](rng.normal(size=(3, 8000))), SHAPES[shape](rng.normal(size=(3, 10_000)))
    found = outlines(x, y, None, (0.95, 0.68))
    assert [share_inside(outline, *fresh) for outline in found] == pytest.approx([0.95, 0.68], abs=0.02)
    assert np.concatenate(found[0])[:, 0].min() >= x.min()


def test_weighted_draws_give_the_ellipses_of_the_target():
    target = stats.multivariate_normal([1, -1], [[1, 0.8], [0.8, 1]])
    draws = np.random.default_rng(0).uniform(-8, 8, (400_000, 2))
    for probability, (loop,) in zip((0.95, 0.68), outlines(*draws.T, target.logpdf(draws), (0.95, 0.68))):
        radii = np.sqrt(2 * (target.logpdf(target.mean) - target.logpdf(loop)))
        np.testing.assert_allclose(radii, stats.chi(2).ppf(probability), rtol=0.06)


def test_draws_without_a_smooth_density_have_no_outline():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    for other, log_weights in ((2 * x + 1, None), (0 * y, None), (y.round(), None), (y * np.nan, None), (y, 50 * x)):
        assert outlines(x, other, log_weights, (0.68,)) is None
