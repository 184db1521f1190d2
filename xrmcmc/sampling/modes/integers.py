"""The landscape in which some integers move too. An integer n is the interval from n - 1/2 to n + 1/2."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xrmcmc.models.parameters import coordinates_of
from xrmcmc.models.target import Target
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.modes.kernel import AT_PEAK, LEAST_GAIN, NOWHERE_NEW, UNFINISHED
from xrmcmc.sampling.modes.landscape import Frame, Landscape
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.slice import Slice

TOGETHER = 4  # So many elements move in one search, while the other integers are held.
MOST_ELEMENTS = 32
AMONG_DRAWS = 3  # In sds.


class Group(NamedTuple):
    """Some integer elements, with the mean and sd of their draws."""

    table: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    def standard(self, values: np.ndarray) -> np.ndarray:
        """The standard coordinates of the nearest values within the bounds."""
        return (np.clip(values, self.table["lower"], self.table["upper"]) - self.centre) / self.scale

    def values(self, standard: np.ndarray) -> np.ndarray:
        return np.rint(self.centre + self.scale * standard)


def walked_groups(target: Target, sweep: Sequence[Step], positions: np.ndarray) -> list[Group]:
    """The integer elements that move by short steps and have room for a valley. Small parameters come first."""
    walked = {name for step in sweep if isinstance(step, Metropolis | Slice) for name in step.names}
    integers = [p for p in target.parameters.values() if p.is_integer and p.name in walked]
    table = coordinates_of(sorted(integers, key=lambda parameter: parameter.size))
    table = table[table["upper"] - table["lower"] >= 2][:MOST_ELEMENTS]
    tables = (table[start : start + TOGETHER] for start in range(0, len(table), TOGETHER))
    return [
        Group(own, (drawn := positions[:, own["slot"]]).mean(axis=0), np.sqrt(drawn.var(axis=0) + 1 / 12))
        for own in tables
    ]


class WithIntegers(Landscape):
    """Its points end in the standard coordinates of a group."""

    def __init__(self, density: Density, frame: Frame, has_gradient: bool, group: Group) -> None:
        super().__init__(density, frame, has_gradient)
        self._group, self._smooth = group, frame.shape.scale.size
        self.grain = np.concatenate([self.grain, 1 / group.scale])

    def _hold(self, values: np.ndarray) -> bool:
        """Give the integers these values, if their bounds allow."""
        table = self._group.table
        is_allowed = bool(((table["lower"] <= values) & (values <= table["upper"]) & (np.abs(values) < 2**53)).all())
        if is_allowed:
            self._chain.trial[table["slot"]] = values
        return is_allowed

    def _height(self, smooth: np.ndarray, values: np.ndarray) -> float:
        return super().heights(smooth[None])[0] if self._hold(values) else -math.inf

    def heights(self, points: np.ndarray) -> np.ndarray:
        return np.array([self._height(p[: self._smooth], self._group.values(p[self._smooth :])) for p in points])

    def climbed(self, starts: np.ndarray, allowance: int, *, beyond_draws: bool) -> tuple[np.ndarray, np.ndarray]:
        ends, outcomes = starts.copy(), np.zeros(len(starts))
        for row, end in enumerate(ends):
            last = self.evaluations + int((allowance - self.evaluations) * min(1, 2 / (len(ends) - row)))
            values = self._group.values(end[self._smooth :])
            outcomes[row] = self._ascend(end[: self._smooth], values, last, beyond_draws)
            end[self._smooth :] = self._group.standard(values)
        return ends, outcomes

    def _ascend(self, smooth: np.ndarray, values: np.ndarray, last: int, beyond_draws: bool) -> int:
        """Move the continuous coordinates and then each integer uphill, in place, until a round gains nothing."""

        def is_back() -> bool:
            return beyond_draws and np.abs(self._group.standard(values)).max() < AMONG_DRAWS

        if is_back() or self.evaluations >= last or (height := self._height(smooth, values)) == -math.inf:
            return NOWHERE_NEW
        strides = np.maximum(1, np.abs(values - self._group.centre) // 8)
        while self.evaluations < last:
            before, outcome = height, AT_PEAK
            if smooth.size:
                self._hold(values)
                half = (self.evaluations + last) // 2
                (smooth[:],), (outcome,) = super().climbed(smooth[None], half, beyond_draws=False)
                height = self._height(smooth, values)
            began = values.copy()
            for unit, stride in zip(np.eye(values.size), strides):
                while stride and self.evaluations < last:  # A stride doubles while it gains, and else shrinks to 0.
                    for signed in (stride, -stride):
                        if (found := self._height(smooth, values + signed * unit)) > height:
                            values += signed * unit
                            height, stride = found, 2 * signed
                            break
                    else:
                        stride = math.copysign((abs(stride) + 2) // 4, stride)
                    if is_back():
                        return NOWHERE_NEW
            strides = np.maximum(1, np.abs(values - began) // 2)
            if outcome == AT_PEAK and height < before + LEAST_GAIN and self.evaluations < last:
                return AT_PEAK
        return UNFINISHED

    def position(self, point: np.ndarray) -> np.ndarray:
        position = super().position(point[: self._smooth])
        position[self._group.table["slot"]] = self._group.values(point[self._smooth :])
        return position
