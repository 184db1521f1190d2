"""The estimate and the intervals that a picture shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import per_element
from xrmcmc.errors import require_choice
from xrmcmc.numerics.block import Block
from xrmcmc.plots.selection.elements import LARGEST, Element, measure
from xrmcmc.summaries.pooled import INTERVALS, probabilities

_KINDS = {"equal_tailed": "equal-tailed", "hdi": "highest-density"}


@dataclass(frozen=True)
class Estimates:
    """Each element gets a row of numbers: the lower ends from the outside in, the estimate, and the upper ends."""

    probabilities: tuple[float, ...] = (0.95, 0.5)  # The greatest first.
    kind: str = "equal_tailed"
    centre: str = "median"

    @staticmethod
    def of(prob: Any, kind: str, estimate: str) -> "Estimates":
        require_choice("kind of interval", kind, INTERVALS)
        require_choice("estimate", estimate, ("median", "mean"))
        return Estimates(() if prob is None else descending("prob", prob), kind, estimate)

    @property
    def caption(self) -> str:
        centres = f"{self.centre.capitalize()}s"
        if not self.probabilities:
            return f"Dots are {centres.lower()}"
        return f"{centres} with {percentages(self.probabilities)} {_KINDS[self.kind]} intervals"

    def estimator(self, per_chain: bool = False) -> Estimator:
        return Estimator(self._numbers, 2 * len(self.probabilities) + 1, per_chain, weights="use")

    def _numbers(self, block: Block) -> np.ndarray:
        sample = block.pooled
        centres = sample.mean[:, None] if self.centre == "mean" else sample.quantiles(np.array([0.5]))
        if not self.probabilities:
            return centres
        ends = INTERVALS[self.kind](sample, np.array(self.probabilities))
        return np.hstack([ends[..., 0], centres, ends[:, ::-1, 1]])

    def of_elements(self, elements: Sequence[Element], per_chain: bool = False) -> dict[Element, np.ndarray]:
        """A row for each chain, or one for them all, with NaN for what no axis can show."""
        estimator = self.estimator(per_chain)
        results = measure(elements, lambda run: per_element(run, estimator, {}, {"column": range(estimator.width)}))
        return {e: np.where(abs(rows) <= LARGEST, np.atleast_2d(rows), np.nan) for e, (_, rows) in results.items()}


def descending(what: str, values: Any) -> tuple[float, ...]:
    """One probability or several, checked."""
    return tuple(np.unique(probabilities(what, values))[::-1].tolist())


def percentages(values: Sequence[float]) -> str:
    """Probabilities in words.

    >>> percentages([0.997, 0.95, 0.68])
    '68%, 95% and 99.7%'
    """
    *first, last = (f"{100 * value:.6g}%" for value in sorted(values))
    return f"{', '.join(first)} and {last}" if first else last
