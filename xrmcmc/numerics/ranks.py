"""One sort per element, and the normal scores of its plain and folded ranks."""

from functools import lru_cache

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel, kernel
from xrmcmc.numerics.moments import scale_for
from xrmcmc.numerics.scratch import BLOCK_VALUES, Scratch
from xrmcmc.numerics.threads import for_each

_LARGEST_CACHED_TABLE = 1 << 20
_MOST_SHORT_POSITION_BITS = 14  # The 18 bits that are left of 32 tell most of so many draws apart.
_PROBES = 8  # So many draws show a row's typical spread.
_LEAST_KNEE = 1e-30
_STRETCH = np.uint64(128)  # Sorted draws are searched for ties so many at a time.
# Distances from the median that differ only by rounding are ties, so rescaling cannot change ranks.
_FOLD_TOLERANCE = 4 * float(np.finfo(np.float64).eps)


def sort_with_order(rows: np.ndarray, bounds: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
    """Each row in ascending order, and the position that each value came from.

    We sort integer keys, which hold a rounded value in their high bits and its position in their low ones. That is
    several times as fast as argsort, and twice as fast again where 32 bits are enough.
    """
    position_bits = max(rows.shape[1] - 1, 1).bit_length()
    ordered = scratch.take(*rows.shape)
    order = scratch.take(*rows.shape, dtype=np.uint32 if position_bits <= _MOST_SHORT_POSITION_BITS else np.uint64)
    _pack_keys(rows, bounds, position_bits, 8 * order.itemsize, order)
    order.sort(axis=1)
    crowded = np.zeros(len(rows), np.bool_)
    if _unpack_keys(rows, position_bits, order, ordered, crowded):
        for row in np.flatnonzero(crowded):
            order[row] = np.argsort(rows[row])
            ordered[row] = rows[row][order[row]]
    return ordered, order


@inner_kernel
def _grade(gap: float, knee: float) -> np.int64:
    """An integer that rises with the gap: in proportion up to the knee, and as its logarithm beyond."""
    size = np.float64(abs(gap) + knee).view(np.int64) - np.float64(knee).view(np.int64)
    return size if gap > 0 else -size


@kernel
def _pack_keys(rows: np.ndarray, bounds: np.ndarray, position_bits: int, key_bits: int, keys: np.ndarray) -> None:
    """Keys are finest among the typical draws, so that few of them collide even where the tails are heavy."""
    up, size = np.uint64(position_bits), rows.shape[1]
    for row in range(rows.shape[0]):
        scale = scale_for(bounds[0, row], bounds[1, row])
        pivot, knee = rows[row, size // 2] * scale, _LEAST_KNEE
        for i in range(_PROBES):
            knee += abs(rows[row, i * size // _PROBES] * scale - pivot) / _PROBES
        low = _grade(bounds[0, row] * scale - pivot, knee)
        span = np.uint64(_grade(bounds[1, row] * scale - pivot, knee) - low)
        down = np.uint64(0)
        while (span >> down) >> np.uint64(key_bits - position_bits):
            down += np.uint64(1)
        for i in range(size):
            keys[row, i] = ((np.uint64(_grade(rows[row, i] * scale - pivot, knee) - low) >> down) << up) | np.uint64(i)


@kernel
def _unpack_keys(
    rows: np.ndarray, position_bits: int, order: np.ndarray, ordered: np.ndarray, crowded: np.ndarray
) -> bool:
    """Look the values up, and mend the order of those too close for their keys to tell apart."""
    mask, one = np.uint64((1 << position_bits) - 1), np.uint64(1)
    any_crowded = False
    for row in range(rows.shape[0]):
        draws, positions, values = rows[row], order[row], ordered[row]
        for i in range(len(draws)):
            positions[i] &= mask
        for i in range(len(draws)):
            values[i] = draws[positions[i]]
        moves_left, greatest = 8 * len(draws), values[0]
        for i in range(len(draws)):
            value = values[i]
            if value >= greatest:
                greatest = value
                continue
            position, place = positions[i], np.uint64(i)
            while place and values[place - one] > value:
                values[place], positions[place] = values[place - one], positions[place - one]
                place -= one
                moves_left -= 1
            values[place], positions[place] = value, position
            if moves_left < 0:
                crowded[row] = any_crowded = True
                break
    return any_crowded


def _make_score_table(size: int, threads: int = 1) -> np.ndarray:
    """Blom's scores for ranks 1, 1.5, 2, ..., size."""
    from scipy.special import ndtri

    table = np.empty(2 * size - 1)

    def fill(start: int) -> None:
        stop = min(start + BLOCK_VALUES, size)
        scores = ndtri((np.arange(start, stop) / 2 + 5 / 8) / (size + 1 / 4))
        table[start:stop], table[::-1][start:stop] = scores, -scores

    for_each(fill, range(0, size, BLOCK_VALUES), threads=threads)
    return table


_cached_score_table = lru_cache(maxsize=8)(_make_score_table)


def _score_table(size: int, scratch: Scratch) -> np.ndarray:
    if size <= _LARGEST_CACHED_TABLE:
        return _cached_score_table(size)
    if size not in scratch.tables:
        scratch.tables = {size: _make_score_table(size, scratch.threads)}
    return scratch.tables[size]


def normal_scores(ordered: np.ndarray, order: np.ndarray, scratch: Scratch, *, folded: bool) -> np.ndarray:
    """The normal score of each draw's rank, or of the rank of its distance from the median."""
    size = ordered.shape[1]
    scores, table = scratch.take(*ordered.shape), _score_table(size, scratch)
    if folded:
        distances, positions = scratch.borrow(2, size)
        _score_distances(ordered, order, table, distances, positions.view(order.dtype), scores)
    else:
        _score_values(ordered, order, table, scores)
    return scores


@kernel
def _score_values(ordered: np.ndarray, order: np.ndarray, table: np.ndarray, scores: np.ndarray) -> None:
    for row in range(ordered.shape[0]):
        for i in range(ordered.shape[1]):  # Writing in order fetches the row's memory far sooner than scattering would.
            scores[row, i] = 0.0
        _scatter(ordered[row], order[row], table, 0.0, 0.0, scores[row])


@kernel
def _score_distances(
    ordered: np.ndarray,
    order: np.ndarray,
    table: np.ndarray,
    distances: np.ndarray,
    positions: np.ndarray,
    scores: np.ndarray,
) -> None:
    size = ordered.shape[1]
    for row in range(ordered.shape[0]):
        values, out = ordered[row], scores[row]
        scale = scale_for(values[0], values[size - 1])
        median = 0.5 * (values[size // 2] * scale + values[(size - 1) // 2] * scale)
        for i in range(size):
            out[i] = abs(values[i] * scale - median)
        _fold(out.view(np.int64), order[row], distances.view(np.int64), positions)
        _scatter(distances, positions, table, _FOLD_TOLERANCE, abs(median), out)


@inner_kernel
def _fold(distances: np.ndarray, order: np.ndarray, merged: np.ndarray, positions: np.ndarray) -> None:
    """Sort distances from the median, which fall and then rise, by merging the two sides.

    They come as their bits, which compare alike and sooner. The sides are equally long, so merging from both ends at
    once needs no bounds test, and the processor overlaps the two chains of comparisons.
    """
    one, size = np.uint64(1), np.uint64(len(distances))
    half = size >> one
    merged[0], positions[0] = 0, order[half]
    inner_left, inner_right, outer_left, outer_right = half - one, size - half, np.uint64(0), size - one
    front, back = size & one, size - one
    for _ in range(half):
        left, right = distances[inner_left], distances[inner_right]
        from_left = np.uint64(left <= right)
        merged[front] = left if from_left else right
        positions[front] = order[inner_left if from_left else inner_right]
        inner_left -= from_left
        inner_right += one - from_left
        front += one

        left, right = distances[outer_left], distances[outer_right]
        from_left = np.uint64(left > right)
        merged[back] = left if from_left else right
        positions[back] = order[outer_left if from_left else outer_right]
        outer_left += from_left
        outer_right -= one - from_left
        back -= one


@inner_kernel
def _scatter(
    ordered: np.ndarray, order: np.ndarray, table: np.ndarray, tolerance: float, origin: float, scores: np.ndarray
) -> None:
    """Give each draw the score of its rank. Tied draws share that of their mean rank."""
    one, size = np.uint64(1), np.uint64(len(ordered))
    first = np.uint64(0)
    while first < size:
        stop, ties = first + _STRETCH if first + _STRETCH < size else size - one, 0
        for i in range(first, stop):
            ties += ordered[i + one] <= ordered[i] + tolerance * (origin + ordered[i])
        if not ties:
            for i in range(first, stop):
                scores[order[i]] = table[i + i]
            first = stop
        while first <= stop:
            limit = ordered[first] + tolerance * (origin + ordered[first])
            last = first
            while last + one < size and ordered[last + one] <= limit:
                last += one
            score = table[first + last]
            while first <= last:
                scores[order[first]] = score
                first += one
