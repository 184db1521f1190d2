"""What steps learn in warm-up: step sizes, and the shape of the posterior."""

import math

from xrmcmc.models.structs import Floats, Struct, at, inner
from xrmcmc.sampling._native.vectors import add_scaled, copy, dot


class Scales(Struct):
    """Step sizes, each steered to a target by stochastic approximation."""

    value: Floats
    reversals: Floats
    last_error: Floats

    SAVED = ("value", "reversals", "last_error")


@inner
def steer(scales: Scales, index: int, error: float) -> None:
    """Grow a scale for a positive error and shrink it for a negative one.

    The gain falls only when the error changes sign (Kesten 1958), so a scale that is wrong by many
    orders of magnitude is mended in a few dozen calls.
    """
    if error * scales.last_error[index] < 0:
        scales.reversals[index] += 1
    scales.last_error[index] = error
    value = scales.value[index] * math.exp(2 * error / (1 + scales.reversals[index]) ** 0.7)
    if 1e-300 < value < 1e300:
        scales.value[index] = value


class Metric(Struct):
    """The posterior as centre + scale * bend((I + sum of (stretch - 1) u u') z), with z standard.

    bend(w) = w + skew * (sqrt(1 + w**2) - 1) gives each coordinate a long and a short tail, as the log of
    a variance has. NUTS uses neither the centre nor the skew.
    """

    size: int
    rank: int
    centre: Floats
    scale: Floats
    skew: Floats
    stretch: Floats
    directions: Floats  # Orthonormal rows u.

    SAVED = ("rank", "centre", "scale", "skew", "stretch", "directions")


@inner
def stretch(metric: Metric, source: Floats, target: Floats, inverse: bool) -> None:
    """Apply the correlated part of the metric, or its inverse. A separate target lets the products overlap."""
    copy(target, source, metric.size)
    for k in range(metric.rank):
        direction = at(metric.directions, k * metric.size)
        factor = 1 / metric.stretch[k] if inverse else metric.stretch[k]
        add_scaled(target, (factor - 1) * dot(direction, source, metric.size), direction, metric.size)


class History(Struct):
    """Draws of the current warm-up window, from which the next metric is fitted."""

    count: int
    capacity: int
    every: int  # 0 once the last window has closed.
    rows: Floats  # Per draw: the position, the gradient and the log density, all on the free scale.

    SAVED = ("count", "every")  # And `rows`, while warm-up lasts.


@inner
def is_due(history: History, iteration: int) -> bool:
    return history.every > 0 and iteration % history.every == 0 and 0 <= history.count < history.capacity


@inner
def remember(history: History, position: Floats, lp: float, size: int) -> Floats:
    """Add a draw, and return the place for its gradient."""
    row = at(history.rows, history.count * (2 * size + 1))
    copy(row, position, size)
    row[2 * size] = lp
    history.count += 1
    return at(row, size)
