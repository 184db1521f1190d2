"""A block of elements' draws, and the intermediate results that estimators share."""

import math

import numpy as np

from xrmcmc.numerics import moments, ranks
from xrmcmc.numerics.scratch import Scratch, once

# What can be wrong with an element, as bits.
NOT_FINITE = 1
EMPTY = 2  # Every draw is NaN: the element is absent.
TOO_SHORT = 4
UNEQUAL = 8
NO_CUTOFF = 16
ONE_CHAIN = 32
NO_CHAIN = 128  # In a result for each chain, this one is only padding.


class Sample:
    """Finite float64 draws, one row an element, with chains end to end."""

    def __init__(self, rows: np.ndarray, scratch: Scratch) -> None:
        self.rows = rows
        self.size: int = rows.shape[1]
        self.scratch = scratch

    @once
    def bounds(self) -> np.ndarray:
        """The least and the greatest draw, shaped (2, element)."""
        bounds = np.empty((2, len(self.rows)))
        moments.extremes(self.rows.view(np.int64), bounds.view(np.int64))
        return bounds

    @property
    def constant(self) -> np.ndarray:
        return self.bounds[0] == self.bounds[1]

    @once
    def _standardised(self) -> tuple[np.ndarray, np.ndarray]:
        deviations, out = self.scratch.take(*self.rows.shape), np.empty((4, len(self.rows)))
        moments.standardise(self.rows, self.bounds, deviations, out)
        return deviations, out

    @property
    def deviations(self) -> np.ndarray:
        """Distances from the mean, in multiples of `unit`."""
        return self._standardised[0]

    @property
    def mean(self) -> np.ndarray:
        return self._standardised[1][0]

    @property
    def unit(self) -> np.ndarray:
        return self._standardised[1][1]

    @property
    def second_moment(self) -> np.ndarray:
        return self._standardised[1][2]

    @property
    def fourth_moment(self) -> np.ndarray:
        return self._standardised[1][3]

    @once
    def sd(self) -> np.ndarray:
        correction = self.size / (self.size - 1) if self.size > 1 else np.nan
        return np.sqrt(self.second_moment * correction) * self.unit

    @once
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        return ranks.sort_with_order(self.rows, self.bounds, self.scratch)

    @once
    def ordered(self) -> np.ndarray:
        """Each row in ascending order. Ask for `scores` first and the two share one sort."""
        if "_sorted" in self.__dict__:
            return self._sorted[0]
        ordered = self.scratch.take(*self.rows.shape)
        np.copyto(ordered, self.rows)
        ordered.sort(axis=1)
        return ordered

    @once
    def scores(self) -> np.ndarray:
        return ranks.normal_scores(*self._sorted, self.scratch, folded=False)

    @once
    def folded_scores(self) -> np.ndarray:
        return ranks.normal_scores(*self._sorted, self.scratch, folded=True)

    def at_or_below(self, probability: float) -> np.ndarray:
        """The largest draw that does not exceed a quantile."""
        return self.ordered[:, math.floor((self.size - 1) * probability * (1 + 1e-14))].copy()

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Linearly interpolated quantiles, shaped (element, probability)."""
        place = (self.size - 1) * probabilities
        below = place.astype(np.intp)
        low, high = self.ordered[:, below], self.ordered[:, np.minimum(below + 1, self.size - 1)]
        # Halving keeps the gap between huge values of opposite sign finite.
        return low + (high / 2 - low / 2) * (2 * (place - below))


class Chains:
    """A sample seen as chains of one length."""

    def __init__(self, sample: Sample, count: int) -> None:
        self.sample = sample
        self.count = count
        self.length = sample.size // count

    def shaped(self, rows: np.ndarray) -> np.ndarray:
        """View anything shaped like the sample as (element, chain, draw)."""
        return rows.reshape(len(rows), self.count, self.length)

    @once
    def moments(self) -> moments.ChainMoments:
        return moments.ChainMoments(self.shaped(self.sample.deviations))


class Block:
    """The kept draws of some elements of one run.

    This is the one place that decides what bad draws yield. An element with a NaN or an infinity
    is replaced by zeros so that no estimator meets it, and is flagged so that its results become NaN.
    """

    def __init__(
        self,
        rows: np.ndarray,
        positions: np.ndarray,
        lengths: np.ndarray,
        scratch: Scratch,
        *,
        is_split: bool,
    ) -> None:
        self.positions = positions  # Where each chain sits along the chain dimension.
        self.lengths = lengths
        self.is_split = is_split
        self.scratch = scratch
        self.flags = np.zeros(len(rows), np.uint8)
        self.pooled = Sample(rows, scratch)
        self._shortest = int(lengths.min())
        self._chains: dict[bool, Chains] = {}
        if not np.isfinite(self.pooled.bounds).all():
            bad = ~np.isfinite(self.pooled.bounds).all(axis=0)
            self.flags[bad] = np.where(np.isnan(rows[bad]).all(axis=1), NOT_FINITE | EMPTY, NOT_FINITE)
            self.pooled = Sample(np.where(bad[:, None], 0.0, rows), scratch)

    def __len__(self) -> int:
        return len(self.flags)

    def undefined(self, *columns: int) -> np.ndarray:
        return np.full((len(self), *columns), np.nan)

    def chains(self, *, split: bool, least: int) -> Chains | None:
        """The chains at their common length, halved if asked; None if that leaves under `least` draws."""
        split = split and not self.is_split
        length = self._shortest // 2 if split else self._shortest
        if length < least:
            self.flags |= TOO_SHORT
            return None
        if split not in self._chains:
            if self._shortest * len(self.lengths) != self.pooled.size:
                self.flags |= UNEQUAL
            starts = [0, self._shortest - length] if split else [0]
            self._chains[split] = Chains(self._cut(starts, length), len(starts) * len(self.lengths))
        return self._chains[split]

    def only(self, elements: np.ndarray) -> "Block":
        """The block of some of the elements."""
        block = Block(self.pooled.rows[elements], self.positions, self.lengths, self.scratch, is_split=self.is_split)
        block.flags = self.flags[elements]
        return block

    def first(self, draws: int) -> "Block":
        """The run as it stood after that many draws per chain."""
        lengths = np.minimum(self.lengths, draws)
        if draws <= self._shortest:
            rows = self._cut([0], draws).rows
        else:
            offsets = np.cumsum(self.lengths) - self.lengths
            rows = np.hstack([self.pooled.rows[:, start : start + n] for start, n in zip(offsets, lengths)])
        return Block(rows, self.positions, lengths, self.scratch, is_split=self.is_split)

    def _cut(self, starts: list[int], length: int) -> Sample:
        """From every chain, one stretch at each start."""
        rows, count = self.pooled.rows, len(self.lengths)
        if len(starts) * length * count == self.pooled.size:
            return self.pooled
        cut = self.scratch.take(len(rows), count, len(starts), length)
        for part, start in enumerate(starts):
            if self._shortest * count == self.pooled.size:
                cut[:, :, part] = rows.reshape(len(rows), count, -1)[:, :, start : start + length]
            else:
                for chain, offset in enumerate(np.cumsum(self.lengths) - self.lengths + start):
                    cut[:, chain, part] = rows[:, offset : offset + length]
        return Sample(cut.reshape(len(rows), -1), self.scratch)
