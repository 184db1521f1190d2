"""Rows of the benchmark table, and how they are timed."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field


class Seconds(float):
    """A cost that a call measured itself, such as R's own clock or seconds per 1000 effective draws."""


@dataclass
class Row:
    """One job, done by us and by each peer. A call is timed whole unless it returns `Seconds`."""

    call: str
    input: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]] = field(default_factory=dict)
    floor: float | None = 2.0  # The least acceptable ratio of the fastest peer's cost to ours.


def cost(call):
    start = time.perf_counter()
    result = call()
    return result if isinstance(result, Seconds) else time.perf_counter() - start


def best_cost(call, budget=0.6, most=9):
    """The best of several warm runs. A first run of over a second stands if a second would be as slow."""
    gc.collect()
    start = time.perf_counter()
    first = cost(call)
    if time.perf_counter() - start > 1 and not getattr(call, "needs_warming", True):
        return first
    costs, start = [], time.perf_counter()
    while not costs or time.perf_counter() - start < (budget if len(costs) < most else budget / 10):
        costs.append(cost(call))
    return min(first, *costs)


def warm(call):
    """Mark a slow call that compiles nothing, so that one run of it is enough."""
    call.needs_warming = False
    return call


def peak_megabytes(call):
    """The most memory that Python and NumPy held during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
