"""A block of elements' draws, and the intermediate results that estimators share."""

import math

import numpy as np

from xrmcmc.numerics import moments, ranks, weighted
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

    weights: np.ndarray | None = None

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

    @property
    def correction(self) -> float:
        """The factor that makes a variance of `second_moment`."""
        return self.size / (self.size - 1) if self.size > 1 else np.nan

    @once
    def sd(self) -> np.ndarray:
        return np.sqrt(self.second_moment * self.correction) * self.unit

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


class WeightedSample(Sample):
    """Draws with importance weights. `deviations` and the scores, by which chains are compared, ignore them."""

    weights: np.ndarray

    def __init__(self, rows: np.ndarray, scratch: Scratch, weights: np.ndarray) -> None:
        super().__init__(rows, scratch)
        self.weights = weights / weights.sum()
        self.concentration = float(np.square(self.weights).sum())  # 1 / S for equal weights.

    @once
    def _moments(self) -> np.ndarray:
        out = np.empty((3, len(self.rows)))
        weighted.central_moments(self.deviations, self.weights, out)
        return out

    @property
    def centre(self) -> np.ndarray:
        """The weighted mean of `deviations`."""
        return self._moments[0]

    @property
    def mean(self) -> np.ndarray:
        return super().mean + self.centre * self.unit

    @property
    def second_moment(self) -> np.ndarray:
        return self._moments[1]

    @property
    def fourth_moment(self) -> np.ndarray:
        return self._moments[2]

    @property
    def correction(self) -> float:
        return 1 / (1 - self.concentration) if self.concentration < 1 else np.nan

    @once
    def ordered(self) -> np.ndarray:
        return self._sorted[0]

    @once
    def cumulative(self) -> np.ndarray:
        """The weight at or below each of the `ordered` draws."""
        order = self._sorted[1]
        cumulative = self.scratch.take(*self.rows.shape)
        weighted.accumulate(order, self.weights, cumulative)
        return cumulative

    def inverse_ecdf(self, shares: np.ndarray, width: float = 0.0) -> np.ndarray:
        """For shares that broadcast to (element, column), the least draw that has so much weight at or below it."""
        shares = np.array(np.broadcast_to(shares, (len(self.rows), shares.shape[-1])), order="C")
        out = np.empty(shares.shape)
        weighted.inverse_ecdf(self.ordered, self.cumulative, shares, width, out)
        return out + 0 * self.concentration  # NaN for a chain or stretch that has no weight at all.

    def at_or_below(self, probability: float) -> np.ndarray:
        return self.inverse_ecdf(np.array([probability * (1 - self.concentration)]))[:, 0]

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Averaging over one effective draw's share of the ECDF makes this linear interpolation for equal weights."""
        return self.inverse_ecdf(probabilities * (1 - self.concentration), self.concentration)


def sample_of(rows: np.ndarray, scratch: Scratch, weights: np.ndarray | None) -> Sample:
    return Sample(rows, scratch) if weights is None else WeightedSample(rows, scratch, weights)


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
        weights: np.ndarray | None = None,
        is_nested: bool = False,
    ) -> None:
        self.positions = positions  # Where each chain sits along the chain dimension.
        self.lengths = lengths
        self.is_split, self.is_nested = is_split, is_nested
        self.scratch = scratch
        self.flags = np.zeros(len(rows), np.uint8)
        self.pooled = sample_of(rows, scratch, weights)
        self._shortest = int(lengths.min())
        self._chains: dict[bool, Chains] = {}
        if not np.isfinite(self.pooled.bounds).all():
            bad = ~np.isfinite(self.pooled.bounds).all(axis=0)
            self.flags[bad] = np.where(np.isnan(rows[bad]).all(axis=1), NOT_FINITE | EMPTY, NOT_FINITE)
            self.pooled = sample_of(np.where(bad[:, None], 0.0, rows), scratch, weights)

    def __len__(self) -> int:
        return len(self.flags)

    def undefined(self, *columns: int) -> np.ndarray:
        return np.full((len(self), *columns), np.nan)

    def chains(self, *, split: bool, least: int) -> Chains | None:
        """The chains at their common length, halved if asked; None if that leaves under `least` draws."""
        if self.is_nested:  # Nested samples are in order of likelihood, and are no chain.
            return None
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

    def like(self, rows: np.ndarray, lengths: np.ndarray | None = None, weights: np.ndarray | None = None) -> "Block":
        """Other rows from the same chains."""
        lengths = self.lengths if lengths is None else lengths
        return Block(
            rows,
            self.positions,
            lengths,
            self.scratch,
            is_split=self.is_split,
            weights=weights,
            is_nested=self.is_nested,
        )

    def only(self, elements: np.ndarray) -> "Block":
        """The block of some of the elements."""
        block = self.like(self.pooled.rows[elements], weights=self.pooled.weights)
        block.flags = self.flags[elements]
        return block

    def first(self, draws: int) -> "Block":
        """The run as it stood after that many draws per chain."""
        lengths = np.minimum(self.lengths, draws)
        if draws <= self._shortest:
            sample = self._cut([0], draws)
            return self.like(sample.rows, lengths, sample.weights)
        offsets, weights = np.cumsum(self.lengths) - self.lengths, self.pooled.weights
        places = np.concatenate([np.arange(start, start + n) for start, n in zip(offsets, lengths)])
        return self.like(self.pooled.rows.take(places, axis=1), lengths, None if weights is None else weights[places])

    def _cut(self, starts: list[int], length: int) -> Sample:
        """From every chain, one stretch at each start."""
        if len(starts) * length * len(self.lengths) == self.pooled.size:
            return self.pooled
        weights = self.pooled.weights
        weights = None if weights is None else self._stretches(weights[None], starts, length)[0]
        return sample_of(self._stretches(self.pooled.rows, starts, length), self.scratch, weights)

    def _stretches(self, rows: np.ndarray, starts: list[int], length: int) -> np.ndarray:
        count = len(self.lengths)
        cut = self.scratch.take(len(rows), count, len(starts), length)
        for part, start in enumerate(starts):
            if self._shortest * count == self.pooled.size:
                cut[:, :, part] = rows.reshape(len(rows), count, -1)[:, :, start : start + length]
            else:
                for chain, offset in enumerate(np.cumsum(self.lengths) - self.lengths + start):
                    cut[:, chain, part] = rows[:, offset : offset + length]
        return cut.reshape(len(rows), -1)
