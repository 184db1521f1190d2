"""Feeding arrays to an estimator in cache-sized blocks, on threads."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.engine.estimator import Estimator
from xrmcmc.numerics.block import EMPTY, NO_CHAIN, NOT_FINITE, TOO_SHORT, Block
from xrmcmc.numerics.gather import gather
from xrmcmc.numerics.scratch import BLOCK_VALUES, Scratch
from xrmcmc.numerics.threads import for_each, thread_count
from xrmcmc.runs.layout import Layout, each_layout

_SHARE_A_LINE = 8
_MOST_GATHERED = 1 << 22
_LEAST_VALUES_PER_THREAD = 1 << 15


class Piece(NamedTuple):
    """Some elements of one run, and where their numbers go."""

    source: np.ndarray  # (element, chain, draw), padding and warm-up included.
    layout: Layout
    out: np.ndarray
    beside: tuple[np.ndarray, ...] = ()  # Other draws shaped like `source`, or a number for each element.

    def part(self, elements: slice) -> "Piece":
        return Piece(self.source[elements], self.layout, self.out[elements], _each(self.beside, elements))


def _each(arrays: Sequence[np.ndarray], index: Any) -> tuple[np.ndarray, ...]:
    return tuple(np.asarray(array[index]) for array in arrays)


def evaluate(
    estimator: Estimator,
    arrays: list[tuple[np.ndarray, ...]],
    is_split: bool,
    threads: int | None = None,
) -> list[np.ndarray]:
    """Apply the estimator to each tuple of values, shaped (..., chain, draw), their layouts, and any arrays beside.

    An array beside is shaped like the values, with or without their last two axes. The estimator's function gets its
    part of each as a further argument: a block, or a number for each element.
    """
    results, alike, uses_weights = [], defaultdict(list), estimator.weights == "use"
    for values, layouts, *beside in arrays:
        out = np.empty(values.shape[:-2] + estimator.tail(values.shape[-2]))
        results.append(out)
        for piece in _pieces(values, layouts, out, estimator.per_chain, beside):
            layout = piece.layout  # Runs share blocks, unless each has its own weights.
            own = id(layout) if uses_weights and layout.log_weights is not None else layout.is_nested
            alike[layout.chains.tobytes(), layout.lengths.tobytes(), own].append(piece)
    threads = threads or thread_count()
    jobs = [job for pieces in alike.values() for job in _jobs(pieces, threads)]
    local = threading.local()

    def work(pieces: list[Piece]) -> None:
        scratch = local.__dict__.setdefault("scratch", Scratch(max(1, threads // len(jobs))))
        scratch.reset()
        layout, rows = pieces[0].layout, gather_rows(pieces, scratch)
        beside = [_gather_beside(pieces, position, scratch) for position in range(len(pieces[0].beside))]
        numbers, taken = np.empty((len(rows), estimator.width + 1)), scratch.taken
        step = max(1, 2 * BLOCK_VALUES // layout.size - 1)
        for first in range(0, len(rows), step):
            scratch.reset(taken)
            arguments = [
                block_of(own, layout, scratch, is_split=is_split, weighted=uses_weights) if own.ndim > 1 else own
                for own in _each([rows, *beside], slice(first, first + step))
            ]
            _estimate(estimator, arguments, numbers[first : first + step])
        start = 0
        for piece in pieces:
            piece.out[:] = numbers[start : (start := start + len(piece.out))]

    for_each(work, jobs, threads=threads)
    for (values, layouts, *_), out in zip(arrays, results):
        if any(layout.warmup for layout in layouts.flat):
            _unflag_what_died(values, layouts, out, estimator.per_chain)
    return results


def block_of(rows: np.ndarray, layout: Layout, scratch: Scratch, *, is_split: bool, weighted: bool) -> Block:
    """The block of some elements' draws, pooled from a run with this layout."""
    weights = layout.weights if weighted else None
    return Block(
        rows, layout.chains, layout.lengths, scratch, is_split=is_split, weights=weights, is_nested=layout.is_nested
    )


def _unflag_what_died(values: np.ndarray, layouts: np.ndarray, out: np.ndarray, per_chain: bool) -> None:
    """An element that had values in warm-up, and none since, is not absent: it has broken down."""
    for index, layout in each_layout(layouts):
        flags = out[index][..., -1]
        if (empty := flags.astype(np.uint8) & EMPTY != 0).any():
            had = (~np.isnan(values[index][..., layout.draws[: layout.warmup]])).any(axis=-1)
            flags -= EMPTY * (empty & (had if per_chain else had.any(axis=-1)))


def _estimate(estimator: Estimator, arguments: list[Any], out: np.ndarray) -> None:
    block = arguments[0]
    with np.errstate(all="ignore"):
        out[:, :-1] = estimator.function(*arguments).reshape(len(block), -1)
    out[:, -1] = block.flags
    if block.flags.any():
        out[block.flags & NOT_FINITE != 0, :-1] = np.nan


def evaluate_chunk(
    values: np.ndarray, layouts: np.ndarray, *beside: np.ndarray, estimator: Estimator, is_split: bool
) -> np.ndarray:
    """One dask task, on one thread: the scheduler already fills the cores."""
    return evaluate(estimator, [(np.asarray(values), layouts, *map(np.asarray, beside))], is_split, threads=1)[0]


def gather_rows(pieces: list[Piece], scratch: Scratch) -> np.ndarray:
    """One row per element, from pieces whose layouts have the same chain lengths."""
    views = [piece.source[:, :, piece.layout.indexers[1]][:, piece.layout.indexers[0]] for piece in pieces]
    only = views[0]
    if len(views) == 1 and pieces[0].layout.has is None and only.dtype == np.float64 and only.flags.carray:
        return only.reshape(len(only), -1)
    rows, start = scratch.take(sum(map(len, views)), pieces[0].layout.size), 0
    for view, piece in zip(views, pieces):
        target = rows[start : (start := start + len(view))]
        if piece.layout.has is None:
            gather(view, target.reshape(view.shape))
        else:
            for row, own in zip(target, view):  # NumPy is several times faster with a mask over a whole array.
                row[:] = own[piece.layout.has]
    return rows


def _gather_beside(pieces: list[Piece], position: int, scratch: Scratch) -> np.ndarray:
    if pieces[0].beside[position].ndim == 1:
        return np.concatenate([piece.beside[position] for piece in pieces], dtype=float)
    return gather_rows([piece._replace(source=piece.beside[position]) for piece in pieces], scratch)


def _pieces(
    values: np.ndarray, layouts: np.ndarray, out: np.ndarray, per_chain: bool, beside: Sequence[np.ndarray]
) -> Iterator[Piece]:
    assert not (per_chain and beside)
    if per_chain:
        out[..., :-1], out[..., -1] = np.nan, NO_CHAIN
    for index, layout in each_layout(layouts):
        source, target = values[index], out[index]
        if per_chain:
            for chain, single in zip(layout.chains, layout.kept.each_chain):
                yield from flat_pieces(source[..., chain : chain + 1, :], single, target[..., chain, :])
        elif len(layout.chains):
            yield from flat_pieces(source, layout.kept, target, _each(beside, index))
        else:
            target[..., :-1], target[..., -1] = np.nan, NOT_FINITE | EMPTY


def flat_pieces(
    source: np.ndarray, layout: Layout, out: np.ndarray, beside: Sequence[np.ndarray] = ()
) -> Iterator[Piece]:
    """Views with a single element axis. Strides that do not merge give several, never a copy."""
    if not layout.size:
        out[..., :-1], out[..., -1] = np.nan, TOO_SHORT
    elif source.ndim == 2:
        yield Piece(source[None], layout, out[None], _each(beside, None))
    elif source.size:
        try:
            # A number for each element is small enough to copy.
            flat, *others = (
                own.reshape(-1, *source.shape[-2:], copy=False) if own.ndim == source.ndim else own.ravel()
                for own in (source, *beside)
            )
            yield Piece(flat, layout, out.reshape(-1, out.shape[-1], copy=False), tuple(others))
        except ValueError:
            axis = int(np.argmax((np.abs(source.strides[:-2]) + 1) * (np.array(source.shape[:-2]) > 1)))
            for part, target, *others in zip(*(np.moveaxis(own, axis, 0) for own in (source, out, *beside))):
                yield from flat_pieces(part, layout, target, others)


def _jobs(pieces: list[Piece], threads: int) -> Iterator[list[Piece]]:
    """Cut and pack the pieces into blocks of about equal size, enough to occupy the threads."""
    size, total = pieces[0].layout.size, sum(len(piece.out) for piece in pieces)
    blocks = max(-(-total * size // BLOCK_VALUES), min(threads, total * size // _LEAST_VALUES_PER_THREAD))
    capacity = -(-total // blocks)
    if abs(pieces[0].source.strides[0]) < abs(pieces[0].source.strides[2]):
        # Elements that share cache lines are gathered together, or each would read all of them again.
        capacity = max(capacity, min(_SHARE_A_LINE, total // threads, _MOST_GATHERED // size))
    job, room = [], capacity
    for piece in pieces:
        start, count = 0, len(piece.out)
        while start < count:
            stop = min(start + room, count)
            whole = stop - start == count
            job.append(piece if whole else piece.part(slice(start, stop)))
            room, start = room - (stop - start), stop
            if not room:
                yield job
                job, room = [], capacity
    if job:
        yield job
