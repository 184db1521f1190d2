"""An observation's leave-one-out density, from runs in which its weight rises from 0 to 1.

That density is the ratio of the posterior's integrals with and without the observation. The mean of its likelihood over
a refit estimates it, but for an outlier a few draws carry that mean, which then falls far short. So we bridge the refit
and the whole run. Where those hardly overlap, runs that give the observation part of its weight go between them.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xrmcmc.comparison.bridge import LEAST_OVERLAP, Bridge, bridge, errors_of_means
from xrmcmc.errors import first_few, warn
from xrmcmc.refitting.refits import Observations
from xrmcmc.runs.layout import Layout

_GOOD_OVERLAP = 0.1
_MOST_ROUNDS = 5  # Each may halve every gap, so an observation takes 16 runs at most.


class _Stage(NamedTuple):
    terms: np.ndarray  # The observation's log-likelihood at each pooled draw.
    layout: Layout


class Path:
    """The runs so far, by the weight of the observation at the place `index`. It begins with the whole run."""

    def __init__(self, index: int, terms: np.ndarray, layout: Layout) -> None:
        self.index, self.stages = index, {1.0: _Stage(terms, layout)}

    def bridges(self) -> dict[tuple[float, float], Bridge]:
        return {
            (low, high): bridge(*((high - low) * self.stages[weight].terms[None] for weight in (low, high)))
            for low, high in pairwise(sorted(self.stages))
        }

    def wanted(self) -> list[float]:
        """The weights of the next runs."""
        if 0 not in self.stages:
            return [0.0]
        return [self._between(*ends) for ends, found in self.bridges().items() if not found.overlap[0] >= _GOOD_OVERLAP]

    def _between(self, low: float, high: float) -> float:
        """Nearer to the end where the term varies more, since the posterior changes faster there."""
        terms = (self.stages[weight].terms for weight in (low, high))
        roots = [(np.std(each[np.isfinite(each)]) if np.isfinite(each).any() else 0) ** 0.5 + 1e-9 for each in terms]
        return float(low + (high - low) * np.clip(roots[1] / sum(roots), 0.1, 0.9))

    def figures(self) -> tuple[float, float, float]:
        """The log density, its Monte Carlo error, and the effective number of draws behind it."""
        elpd, series = 0.0, dict.fromkeys(self.stages, np.zeros(1))
        for (low, high), found in self.bridges().items():
            elpd += found.log_ratio[0]
            series[low], series[high] = series[low] + found.wide_errors, found.narrow_errors
        variance = sum(errors_of_means(series[weight], stage.layout)[0] ** 2 for weight, stage in self.stages.items())
        spread = sum(each.var() for each in series.values())
        return elpd, variance**0.5, spread / variance if variance else self.stages[0].layout.size


def complete(
    paths: Mapping[str, Path], observations: Observations, options: Mapping[str, Any], batch: Mapping[str, Any]
) -> bool:
    """Add to each observation's path the runs that it needs. Return whether they all pass `check`."""
    converged = True
    for _ in range(_MOST_ROUNDS):
        wanted = {
            f"{label} at weight {weight:.6g}" if weight else f"without {label}": (path, weight)
            for label, path in paths.items()
            for weight in path.wanted()
        }
        if not wanted:
            break
        left_out = {name: np.array([path.index]) for name, (path, _) in wanted.items()}
        remaining = {name: weight for name, (_, weight) in wanted.items()}
        refits = observations.refit(left_out, _stage, options, remaining, unit="refits", **batch)
        for name, (path, weight) in wanted.items():
            path.stages[weight] = refits[name].figures
            converged &= refits[name].converged
    least = {label: np.min([found.overlap for found in path.bridges().values()]) for label, path in paths.items()}
    if apart := [label for label, overlap in least.items() if not overlap >= LEAST_OVERLAP]:
        warn(
            f"The posterior moves so far without {first_few(apart)} that elpd_i is rough even after refits. "
            "Use a model that is less surprised."
        )
    return converged


def _stage(terms: np.ndarray, layout: Layout) -> _Stage:
    return _Stage(terms[0], layout)
