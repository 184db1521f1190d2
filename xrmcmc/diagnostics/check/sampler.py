"""What the sampler's own statistics say of each run."""

import numpy as np

from xrmcmc.diagnostics.check import ladders
from xrmcmc.diagnostics.check.findings import Finding
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.diagnostics.energy import BFMI
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.numerics.block import NOT_FINITE, Block
from xrmcmc.runs.conventions import (
    DIVERGENT,
    ENERGY,
    MISSED_MASS,
    STATISTICS_ATTRIBUTE,
    TREE_DEPTH,
    is_mark,
    is_statistic,
)
from xrmcmc.runs.labels import chain_names
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import scope_of
from xrmcmc.runs.variants.each import attributes_of

_ARVIZ_ATTRIBUTES = (STATISTICS_ATTRIBUTE, "arviz_version", "creation_library", "inference_library")
_USUAL_DEPTH = 10  # The default limit of Stan, PyMC, nutpie and NumPyro, for runs that do not record theirs.
_SHARE_AT_THE_LIMIT = 0.1


def _deepest(block: Block) -> np.ndarray:
    deepest = block.pooled.bounds[1]
    return np.column_stack([deepest, (block.pooled.rows == deepest[:, None]).mean(axis=1)])


_ESTIMATORS = {
    DIVERGENT: Estimator(lambda block: np.count_nonzero(block.pooled.rows, axis=1), per_chain=True, weights="ignore"),
    ENERGY: BFMI,
    TREE_DEPTH: Estimator(_deepest, 2, weights="ignore"),
    **ladders.ESTIMATORS,
}


class SamplerEvidence:
    """The measurements of the sampler's statistics, to be loaded in the same pass as those of the elements."""

    def __init__(self, runs: Runs) -> None:
        self._runs, self._chains = runs, chain_names(runs.data)
        present = {name: estimator for name, estimator in _ESTIMATORS.items() if name in runs.data.data_vars}
        self.measurements = {name: Measurement(runs, estimator, [name]) for name, estimator in present.items()}

    def findings(self, position: int, limits: Thresholds) -> list[Finding]:
        """Those on the run at this position."""
        found, chains = [], self._chains
        numbers = {name: each.stacked[position] for name, each in self.measurements.items()}
        for name in (DIVERGENT, ENERGY):
            each = self.measurements.get(name)
            if each is not None and (each.flags[position][~each.absent[position]] & NOT_FINITE).any():
                found.append(Finding("bad_statistic", {"name": name}))
        if DIVERGENT in numbers:
            counts = np.nansum(numbers[DIVERGENT][..., 0], axis=0)
            if counts.sum() > limits.max_divergences:
                guilty = list(dict.fromkeys(chains[c] for c in np.argsort(-counts, kind="stable") if counts[c]))
                found.append(Finding("divergences", {"transitions": int(counts.sum()), "chains": guilty}))
                found.append(Finding("mend_divergences"))
        if ENERGY in numbers:
            bfmi = np.fmin.reduce(numbers[ENERGY][..., 0], axis=0)
            if low := [(chains[c], float(bfmi[c])) for c in np.flatnonzero(bfmi < limits.min_bfmi)]:
                found += [Finding("low_bfmi", {"limit": limits.min_bfmi, "bfmi": low}), Finding("mend_bfmi")]
        if TREE_DEPTH in numbers:
            depth, share, _ = numbers[TREE_DEPTH][0].tolist()
            if share >= _SHARE_AT_THE_LIMIT and depth >= self._depth_limit(position):
                found.append(Finding("tree_depth", {"share": share, "depth": int(depth)}))
        if numbers.keys() >= ladders.ESTIMATORS.keys():
            halves = 2 if self._runs.is_split else 1
            rates, trips = (numbers[name][..., 0].ravel() for name in ladders.ESTIMATORS)
            found += ladders.on_the_ladders(rates, trips, self._runs.layouts[position].kept.shortest * halves, halves)
        return found if DIVERGENT in numbers else found + self._unseen()

    def _depth_limit(self, position: int) -> float:
        limit = attributes_of(self._runs, position).get("max_treedepth")
        return float(limit) if isinstance(limit, int | float | np.number) else _USUAL_DEPTH

    def _unseen(self) -> list[Finding]:
        data = self._runs.data
        if any(key in data.attrs for key in _ARVIZ_ATTRIBUTES) and not any(
            is_statistic(name) and not is_mark(name) for name in data.data_vars
        ):
            return [Finding("statistics_in_group")]
        is_cut = scope_of(data).get("divergences") and MISSED_MASS not in data.variables
        return [Finding("statistics_left_behind")] if is_cut else []
