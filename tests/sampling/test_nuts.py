"""NUTS's trajectories, rebuilt from the positions at which it asked for gradients and judged by the definitions."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from tests.sampling.models import short
from xrmcmc import NUTS, Model, Real

PRECISION = np.array([1.0, 0.3, 0.1, 0.02, 0.6])
DRAWS, MAX_DEPTH = 1500, 7


def leapfrog(x, p, time):
    p = p - time / 2 * PRECISION * x
    x = x + time * p
    return x, p - time / 2 * PRECISION * x


def turns(momenta):
    """The failed tests of a stretch of 2, 4, 8, ... momenta in order of time, not counting those within its halves."""
    half = len(momenta) // 2
    spans = {"whole": momenta, "earlier": momenta[: half + 1], "later": momenta[half - 1 :]}
    return {(name, end) for name, span in spans.items() for end in (0, -1) if sum(span) @ span[end] <= 0}


def replay(start, visited, step_size):
    """Follow one trajectory. Return the tests that failed after each point, its points, and those it could select."""
    momentum = (visited[0] - start) / step_size + step_size / 2 * PRECISION * start  # Call the first step forward.
    points, half, failed = [(start, momentum)], [], []
    for position in visited:
        if not half:
            sign = 1 if np.allclose(leapfrog(*points[-1], step_size)[0], position) else -1
        half.append(leapfrog(*(half[-1] if half else points[-1 if sign > 0 else 0]), sign * step_size))
        np.testing.assert_allclose(half[-1][0], position, atol=1e-8)
        sizes = [2**k for k in range(1, MAX_DEPTH) if len(half) % 2**k == 0]
        found = next((t for size in sizes if (t := turns([p for _, p in half[-size:]]))), set())
        if not found and len(half) == len(points):
            found = turns([p for _, p in points[::sign] + half])
            points, half = (points[::sign] + half)[::sign], []
        failed.append(found)
    return failed, points + half, points


@cache
def trajectories():
    """Without warm-up the metric is the identity, so positions give momenta."""
    visited = []

    def value_and_gradient(x):
        visited.append(x)
        return -(PRECISION * x) @ x / 2, (-PRECISION * x,)

    model = Model({"x": Real(shape=PRECISION.size)}, value_and_gradient=value_and_gradient)
    options = {"chains": 1, "warmup": 0, "draws": DRAWS, "find_modes": False}  # The last calls are then the chain's.
    run = short(model, NUTS("x", max_depth=MAX_DEPTH), **options).isel(chain=0)
    counts, draws = run["n_leapfrog__"].values[1:], run["x"].values
    pieces = np.split(np.array(visited[-counts.sum() :]), np.cumsum(counts)[:-1])
    return run.isel(draw=slice(1, None)), [
        replay(start, piece, float(run["stepsize__"][0])) for start, piece in zip(draws, pieces)
    ]


def test_a_trajectory_ends_at_its_first_u_turn_and_no_sooner():
    alone = Counter()
    for failed, _, selectable in trajectories()[1]:
        assert not any(failed[:-1])
        assert failed[-1] or len(selectable) == 2**MAX_DEPTH
        alone.update(failed[-1] if len(failed[-1]) == 1 else ())
    assert len(alone) == 6, f"Each test must be the only reason to stop somewhere, or its loss would go unseen: {alone}"


def test_the_statistics_describe_the_trajectory():
    run, replayed = trajectories()
    columns = (run[name].values for name in ("x", "energy__", "accept_stat__", "treedepth__"))
    previous = None
    for (_, points, selectable), x, energy, acceptance, depth in zip(replayed, *columns):
        energies = {tuple(q.round(6)): ((PRECISION * q) @ q + p @ p) / 2 for q, p in points}
        assert len(selectable) == 2**depth
        assert any(np.allclose(q, x, atol=1e-8) for q, _ in selectable)
        nearest = [min(energies, key=lambda q, at=at: np.abs(at - q).max()) for at in (x, previous) if at is not None]
        assert energy == pytest.approx(energies[nearest[0]], abs=1e-7)
        if previous is not None:
            first = energies.pop(nearest[1])
            assert acceptance == pytest.approx(np.minimum(1, np.exp(first - np.array([*energies.values()]))).mean())
        previous = x


def test_the_greatest_depth_is_kept_to_and_recorded():
    model = Model({"x": Real(shape=2)}, value_and_gradient=lambda x: (-x @ (x * [1, 1e-6]) / 2, (-x * [1, 1e-6],)))
    run = short(model, NUTS("x", max_depth=2), warmup=0)
    assert (run.attrs["max_treedepth"], run["treedepth__"].max(), run["n_leapfrog__"].max()) == (2, 2, 3)
    assert "max_treedepth" not in short(lambda x: -x * x, init={"x": 0.0}).attrs
