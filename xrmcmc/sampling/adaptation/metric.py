"""The fitted shape of the posterior, in whose standard coordinates NUTS and Metropolis move."""

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import add_scaled, copy, dot
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector

MOST_CORRELATED = 400  # Beyond this many coordinates, a window has too few draws to fit correlations.
DEGREES = 3.0  # Of the multivariate t that Metropolis fits. With lighter tails, runs miss those of a curved posterior.


class Metric(Struct):
    """Maps standard coordinates z to a position, centre + scale * bend(w), where w = z + sum of (s - 1) u u'z.

    The sum is over `rank` orthonormal `directions` u, each with its `stretch` s, and gives the correlations.
    bend(w) = w + skew * (sqrt(1 + w**2) - 1) gives each coordinate a long and a short tail, as the log of
    a variance has. NUTS uses neither the centre nor the skew.
    """

    rank: int
    centre: Vector
    scale: Vector
    skew: Vector
    stretch: Vector
    directions: Matrix

    SAVED = ("rank", "centre", "scale", "skew", "stretch", "directions")

    def __init__(self, size: int, *, correlated: bool) -> None:
        most = size if correlated else 0
        super().__init__(centre=(size,), scale=(size,), skew=(size,), stretch=(most,), directions=(most, size))
        self.scale[:] = 1


@inner_kernel
def correlate(metric: Metric, source: Vector, target: Vector, inverse: bool) -> None:
    """Map z to w, or w to z. The target is separate, so that no direction has to wait for the one before."""
    copy(target, source)
    stretch, directions = metric.stretch, metric.directions
    for k in range(min(metric.rank, len(stretch))):
        factor = 1 / stretch[k] if inverse else stretch[k]
        add_scaled(target, (factor - 1) * dot(directions[k], source), directions[k])
