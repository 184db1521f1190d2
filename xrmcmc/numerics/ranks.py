"""One sort per element, and the normal scores of its plain and folded ranks."""

from functools import lru_cache

import numpy as np

from xrmcmc.numerics.compiled import kernel
from xrmcmc.numerics.moments import ordinal, scale_for
from xrmcmc.numerics.scratch import BLOCK_VALUES, Scratch
from xrmcmc.numerics.threads import for_each

_LARGEST_CACHED_TABLE = 1 << 20
# Distances from the median that differ only by rounding are ties, so rescaling cannot change ranks.
_FOLD_TOLERANCE = 4 * float(np.finfo(np.float64).eps)


def sort_with_order(rows: np.ndarray, bounds: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
    """Each row in ascending order, and the position that each value came from.

    Sorting keys that hold the position in their low bits is about three times as fast as argsort.
    """
    position_bits = max(rows.shape[1] - 1, 1).bit_length()
    order, ordered = scratch.take(*rows.shape, dtype=np.uint64), scratch.take(*rows.shape)
    _pack_keys(rows.view(np.int64), bounds.view(np.int64), position_bits, order)
    order.sort(axis=1)
    crowded = np.zeros(len(rows), np.bool_)
    if _unpack_keys(rows, position_bits, order, ordered, crowded):
        for row in np.flatnonzero(crowded):
            order[row] = np.argsort(rows[row])
            ordered[row] = rows[row][order[row]]
    return ordered, order


@kernel
def _pack_keys(bits: np.ndarray, bounds: np.ndarray, position_bits: int, keys: np.ndarray) -> None:
    up = np.uint64(position_bits)
    for row in range(bits.shape[0]):
        low = ordinal(bounds[0, row])
        span = np.uint64(ordinal(bounds[1, row]) - low)
        down = np.uint64(0)
        while (span >> down) >> (np.uint64(64) - up):
            down += np.uint64(1)
        for i in range(bits.shape[1]):
            keys[row, i] = ((np.uint64(ordinal(bits[row, i]) - low) >> down) << up) | np.uint64(i)


@kernel
def _unpack_keys(
    rows: np.ndarray, position_bits: int, order: np.ndarray, ordered: np.ndarray, crowded: np.ndarray
) -> bool:
    """Look the values up, and mend the order of those too close for their keys to tell apart."""
    mask = np.uint64((1 << position_bits) - 1)
    size, any_crowded = rows.shape[1], False
    for row in range(rows.shape[0]):
        for i in range(size):
            position = order[row, i] & mask
            order[row, i] = position
            ordered[row, i] = rows[row, position]
        misplaced = 0
        for i in range(size - 1):
            misplaced += ordered[row, i + 1] < ordered[row, i]
        moves_left = 8 * size
        for i in range(1, size if misplaced else 0):
            value, position, j = ordered[row, i], order[row, i], i
            while j > 0 and ordered[row, j - 1] > value:
                ordered[row, j], order[row, j] = ordered[row, j - 1], order[row, j - 1]
                j -= 1
            ordered[row, j], order[row, j] = value, position
            moves_left -= i - j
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
    scores, work = scratch.take(*ordered.shape), scratch.borrow(2, size if folded else 0)
    _score_rows(ordered, order, _score_table(size, scratch), folded, work[0], work[1].view(np.uint64), scores)
    return scores


@kernel
def _score_rows(
    ordered: np.ndarray,
    order: np.ndarray,
    table: np.ndarray,
    folded: bool,
    distances: np.ndarray,
    positions: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(ordered.shape[0]):
        if folded:
            median = _fold(ordered[row], order[row], distances, positions)
            _scatter(distances, positions, table, _FOLD_TOLERANCE, abs(median), scores[row])
        else:
            _scatter(ordered[row], order[row], table, 0.0, 0.0, scores[row])


@kernel
def _fold(ordered: np.ndarray, order: np.ndarray, distances: np.ndarray, positions: np.ndarray) -> float:
    """Sort by distance from the median, by merging the two sides.

    The sides are equally long, so merging from both ends at once needs no bounds test, and the
    processor overlaps the two chains of comparisons.
    """
    one, size = np.uint64(1), np.uint64(len(ordered))
    half = size >> one
    scale = scale_for(ordered[0], ordered[size - one])
    median = 0.5 * (ordered[half] * scale + ordered[(size - one) >> one] * scale)
    distances[0], positions[0] = 0.0, order[half]
    inner_left, inner_right, outer_left, outer_right = half - one, size - half, np.uint64(0), size - one
    front, back = size & one, size - one
    for _ in range(half):
        left, right = median - ordered[inner_left] * scale, ordered[inner_right] * scale - median
        from_left = left <= right
        distances[front] = left if from_left else right
        positions[front] = order[inner_left if from_left else inner_right]
        inner_left -= np.uint64(from_left)
        inner_right += one - np.uint64(from_left)
        front += one

        left, right = median - ordered[outer_left] * scale, ordered[outer_right] * scale - median
        from_left = left > right
        distances[back] = left if from_left else right
        positions[back] = order[outer_left if from_left else outer_right]
        outer_left += np.uint64(from_left)
        outer_right -= one - np.uint64(from_left)
        back -= one
    return median


@kernel
def _scatter(
    ordered: np.ndarray,
    order: np.ndarray,
    table: np.ndarray,
    tolerance: float,
    origin: float,
    scores: np.ndarray,
) -> None:
    one, size = np.uint64(1), np.uint64(len(ordered))
    first = np.uint64(0)
    while first < size:
        limit = ordered[first] + tolerance * (origin + ordered[first])
        last = first
        while last + one < size and ordered[last + one] <= limit:
            last += one
        score = table[first + last]
        scores[order[first]] = score
        while first < last:
            first += one
            scores[order[first]] = score
        first += one
