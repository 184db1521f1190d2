"""The windows of warm-up, and the draws of the current one, to which the next metric is fitted."""

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector


def window_ends(warmup: int) -> list[int]:
    """The iterations at which steps adapt. Windows triple in length; the last fifth only tunes step sizes.

    >>> window_ends(1000)
    [9, 29, 88, 266, 800]
    """
    ends, end = [], warmup * 4 // 5
    while end >= 8:
        ends.append(end)
        end //= 3
    return ends[::-1]


class Window(Struct):
    """The first `count` rows hold draws on the free scale, evenly spaced through the window."""

    count: int
    every: int  # Iterations per draw kept; 0 once the last window has closed.
    positions: Matrix
    gradients: Matrix
    log_densities: Vector

    SAVED = ("count", "every")
    SAVED_IN_WARMUP = ("positions", "gradients", "log_densities")

    def __init__(self, size: int, warmup: int) -> None:
        # Enough draws to fit correlations, within 16 MB.
        rows = min(warmup * 4 // 5, max(800, min(4 * size, 2000)), max(50, 1_000_000 // size))
        super().__init__(positions=(rows, size), gradients=(rows, size), log_densities=(rows,))
        self.capacity = rows

    def open(self, length: int, *, stride: int = 1, keep: bool = False) -> None:
        """Make room for every `stride`-th of the next `length` iterations; 0 closes the window for good.

        With `keep`, the latest draws stay, in half of the rows at most.
        """
        kept = min(self.count, self.capacity // 2) if keep else 0
        for rows in (self.positions, self.gradients, self.log_densities):
            rows[:kept] = rows[self.count - kept : self.count]
        self.count = kept
        self.every = stride * -(-(length // stride) // (self.capacity - kept)) if length else 0


@inner_kernel
def is_due(window: Window, iteration: int) -> bool:
    return window.every > 0 and iteration % window.every == 0 and 0 <= window.count < len(window.positions)


@inner_kernel
def remember(window: Window, position: Vector, log_density: float) -> int:
    """Add a draw, and return its row, where the caller puts the gradient."""
    row = window.count
    copy(window.positions[row], position)
    window.log_densities[row] = log_density
    window.count += 1
    return row
