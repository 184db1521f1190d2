"""Summaries of angles, times of day and whatever else goes round."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import require_choice
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.scratch import once
from xrmcmc.runs.conventions import is_statistic
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import covered_names

Circular: TypeAlias = bool | str | Sequence[Hashable] | Mapping[Hashable, float] | None
Formula: TypeAlias = Callable[[Block], np.ndarray]


class Angles:
    """A block of draws on a circle."""

    def __init__(self, block: Block, period: float) -> None:
        self._block, self._period, self._radius = block, period, period / (2 * math.pi)
        self._others: list[Block] = []
        turns = block.pooled.rows / self._radius
        # Measured from one of the draws, a small spread is not lost to rounding.
        turns -= (origin := turns[:, 0].copy())[:, None]
        sine, cosine = (self._like(wave(turns)).pooled.mean for wave in (np.sin, np.cos))
        shift, low = np.arctan2(sine, cosine), np.where(block.pooled.bounds[0] < 0, -period / 2, 0)
        self.mean = (self._radius * (origin + shift) - low) % period + low
        turns -= shift[:, None]
        self._deviations = turns - 2 * math.pi * np.round(turns / (2 * math.pi))

    def _like(self, rows: np.ndarray) -> Block:
        self._others.append(block := self._block.like(rows, weights=self._block.pooled.weights))
        return block

    @once
    def unrolled(self) -> Block:
        """The draws on a line: the circle is cut opposite their mean."""
        return self._like(self.mean[:, None] + self._radius * self._deviations)

    @once
    def _versines(self) -> Block:
        """1 - cos of each deviation. Their mean is 1 - R, where R is the mean resultant length."""
        return self._like(2 * np.sin(self._deviations / 2) ** 2)

    @once
    def sd(self) -> np.ndarray:
        return self._radius * np.sqrt(-2 * np.log1p(-np.minimum(self._versines.pooled.mean, 1)))

    def error_of_mean(self, linear: Formula) -> np.ndarray:
        """By the delta method, from a formula for the error of an ordinary mean."""
        return self._radius * linear(self._like(np.sin(self._deviations))) / (1 - self._versines.pooled.mean)

    def error_of_sd(self, linear: Formula) -> np.ndarray:
        """As `error_of_mean`, and from the same formula."""
        return self._radius**2 * linear(self._versines) / ((1 - self._versines.pooled.mean) * self.sd)

    def apply(self, formula: Callable[["Angles"], np.ndarray]) -> np.ndarray:
        numbers = formula(self)
        for other in self._others:
            self._block.flags |= other.flags
        return numbers


def periods_of(runs: Runs, circular: Circular) -> dict[Hashable, float]:
    """The period of each variable that is circular."""
    if not circular:
        return {}
    covered = covered_names(runs.data)
    if circular is True:
        circular = [name for name in covered if not is_statistic(name)]
    if not isinstance(circular, Mapping):
        circular = dict.fromkeys([circular] if isinstance(circular, str) else circular, 2 * math.pi)
    for name, period in circular.items():
        require_choice("variable in circular=", name, covered)
        if isinstance(period, bool) or not isinstance(period, int | float | np.number) or not 0 < period < math.inf:
            raise ValueError(f"The period of {name!r} must be a positive number, such as 360 or 24, not {period!r}.")
    return {name: float(period) for name, period in circular.items()}


class WithAngles(Measurement):
    """A measurement in which circular variables have a formula of their own; by default the same, once unrolled."""

    def __init__(
        self,
        run: xr.Dataset,
        estimator: Estimator,
        circular: Circular,
        formula: Callable[[Angles], np.ndarray] | None = None,
    ) -> None:
        runs = with_kept_draws(run)
        self.periods = periods_of(runs, circular)
        if not self.periods:
            super().__init__(runs, estimator)
            return
        on_angles = formula or (lambda angles: estimator.function(angles.unrolled))
        covered, parts = covered_names(runs.data), []
        for period in dict.fromkeys(map(self.periods.get, covered)):
            own = estimator if period is None else replace(estimator, function=partial(_of_angles, on_angles, period))
            parts.append(Measurement(runs, own, [name for name in covered if self.periods.get(name) == period]))
        self.runs, self.estimator, self.is_lazy = runs, estimator, any(part.is_lazy for part in parts)
        self.left_out = [name for part in parts for name in part.left_out]
        self.variables = {n: part.variables[n] for n in covered for part in parts if n in part.variables}
        self._numbers = {n: part._numbers[n] for n in covered for part in parts if n in part.variables}


def _of_angles(formula: Callable[[Angles], np.ndarray], period: float, block: Block) -> np.ndarray:
    return Angles(block, period).apply(formula)
