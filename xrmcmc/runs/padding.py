"""Telling the NaN that pads unlike runs from the NaN that a sampler produced.

Everything here works on `seen`, a boolean array shaped (possible run dimensions..., chain, draw)
that is true where any variable has a value. Padding is a whole chain, a whole draw, or the end of a
chain. Any other gap stays in the run, as evidence.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xrmcmc.numerics.gather import as_slice
from xrmcmc.numerics.scratch import once


@dataclass(frozen=True)
class Frame:
    """What is known of a Dataset's runs without reading its draws."""

    dims: tuple[Hashable, ...]  # Dimensions that may count runs; the certain ones come first.
    certain: int
    labels: np.ndarray  # Of the draws, as rising numbers.
    chains: int
    variables: int
    lone: bool  # Each run has a single element, so nothing can confirm a gap.
    exact: bool  # A variable marks the padding.
    expected: bool  # There are signs of several runs, so padding is no surprise.


@dataclass(frozen=True, eq=False)
class Layout:
    """Where one run's draws sit."""

    chains: np.ndarray
    draws: np.ndarray
    lengths: np.ndarray  # How many of `draws` each chain has.
    warmup: int  # How many of `draws` are marked as warm-up.
    unexplained: bool = False  # NaN was taken for padding, though nothing says that it is.

    @once
    def kept(self) -> "Layout":
        if not self.warmup:
            return self
        lengths = np.maximum(self.lengths - self.warmup, 0)
        return Layout(self.chains, self.draws[self.warmup :], lengths, 0, self.unexplained)

    @once
    def size(self) -> int:
        return int(self.lengths.sum())

    @once
    def is_ragged(self) -> bool:
        return self.size != len(self.chains) * len(self.draws)

    @once
    def shape_key(self) -> bytes:
        return self.chains.tobytes() + self.lengths.tobytes()

    @once
    def indexers(self) -> tuple[slice | np.ndarray, slice | np.ndarray]:
        return as_slice(self.chains), as_slice(self.draws)

    @once
    def each_chain(self) -> list["Layout"]:
        return [
            Layout(np.zeros(1, np.intp), self.draws[:length], np.array([length]), min(self.warmup, length))
            for length in self.lengths
        ]


def run_axes(seen: np.ndarray | None, frame: Frame, known: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The axes that count runs: the certain ones, and any along which whole chains or draws come and go."""
    axes = [*range(frame.certain), *known]
    for axis in range(frame.certain, len(frame.dims) if seen is not None else 0):
        assert seen is not None
        others = tuple(other for other in range(len(frame.dims)) if other != axis and other not in axes)
        slices: Any = seen.any(axis=others, keepdims=True)
        outline = np.concatenate([slices.any(axis=-1), slices.any(axis=-2)], axis=-1)
        missing = (outline != outline.any(axis=axis, keepdims=True)).sum(axis=-1) * outline.any(axis=-1)
        if axis not in axes and missing.max() > (frame.lone and seen.shape[-2] == 1):
            axes.append(axis)
    return tuple(sorted(axes))


def find_layouts(seen: np.ndarray | None, frame: Frame, axes: tuple[int, ...], chains: int) -> np.ndarray:
    """Each run's `Layout`, in an array that broadcasts along the frame's dimensions."""
    if seen is None:
        draws = np.arange(len(frame.labels))
        warmup = int(np.searchsorted(frame.labels, 0))
        whole = Layout(np.arange(chains), draws, np.full(chains, len(draws)), warmup)
        return np.full((1,) * len(frame.dims), whole, dtype=object)
    pooled = tuple(axis for axis in range(len(frame.dims)) if axis not in axes)
    lone = frame.lone and all(seen.shape[axis] == 1 for axis in pooled)
    seen = np.asarray(seen.any(axis=pooled, keepdims=True))
    layouts = np.empty(seen.shape[:-2], dtype=object)
    for index in np.ndindex(layouts.shape):
        layouts[index] = _layout(seen[index], frame, lone, frame.expected or bool(axes))
    return layouts


def _layout(seen: np.ndarray, frame: Frame, lone: bool, expected: bool) -> Layout:
    chains, live = np.flatnonzero(seen.any(axis=1)), np.asarray(seen.any(axis=0))
    if not len(chains):
        return Layout(chains, chains, chains, 0)
    if not (frame.exact or (expected and frame.variables > 1)):
        live = live | _gaps_in_the_rhythm(live, frame.labels)
        if lone and not expected and (~live).sum() == 1:
            live[:] = True
    draws = np.flatnonzero(live)
    lengths = len(draws) - np.argmax(seen[chains][:, as_slice(draws)][:, ::-1], axis=1)
    if lone and not frame.exact:
        lengths[lengths == len(draws) - 1] = len(draws)
    unexplained = (lengths < len(draws)).any() or (not expected and len(chains) * len(draws) < seen.size)
    warmup = int(np.searchsorted(frame.labels[draws], 0))
    return Layout(chains, draws, lengths, warmup, bool(unexplained) and not frame.exact)


def _gaps_in_the_rhythm(live: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Empty draws where the run's own spacing expects one. Those that thinning leaves fall in between."""
    positions = np.flatnonzero(live)
    if positions[-1] - positions[0] < len(positions):
        return np.zeros_like(live)
    steps, counts = np.unique(np.diff(labels[positions]), return_counts=True)
    previous = np.maximum.accumulate(np.where(live, np.arange(len(live)), 0))
    gaps = (labels - labels[previous]) % steps[np.argmax(counts)] == 0
    gaps[: positions[0]] = gaps[positions[-1] :] = False
    return gaps


def layouts_of_chunk(values: np.ndarray, seen: np.ndarray | None, frame: Frame) -> np.ndarray:
    """Layouts from a few witnesses' `seen`, corrected by what a chunk shows of itself."""
    if seen is not None:
        element_axes = tuple(range(len(frame.dims), values.ndim - 2))
        seen = seen.reshape(seen.shape[: len(frame.dims)] + seen.shape[-2:])
        if not seen.all() and values.dtype.kind in "fc":
            seen = seen | ~np.isnan(values).all(axis=element_axes)
        if seen.all():
            seen = None
    return find_layouts(seen, frame, run_axes(seen, frame), values.shape[-2])


def each_layout(layouts: np.ndarray) -> list[tuple[tuple[int | slice, ...], Layout]]:
    """Each layout, with the index of the runs that have it."""
    return [
        (tuple(i if size > 1 else slice(None) for i, size in zip(index, layouts.shape)), layout)
        for index, layout in zip(np.ndindex(layouts.shape), layouts.flat)
    ]
