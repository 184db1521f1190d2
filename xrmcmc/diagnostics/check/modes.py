"""What a run says of several modes: those that `sample` found and no chain visited, and gaps in the log density."""

import json

import numpy as np

from xrmcmc.diagnostics.check.findings import Finding
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.numerics.scratch import once
from xrmcmc.runs.conventions import LOG_DENSITY, MISSED_MASS, MISSED_MODES
from xrmcmc.runs.labels import chain_names
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variants.each import attributes_of

_CHAIN_MEANS = Estimator(lambda block: block.pooled.rows.mean(axis=1), per_chain=True, weights="ignore")


def missed_shares(runs: Runs) -> np.ndarray:
    """The share of each run's posterior that lies in modes that it missed; NaN or 0 if it knows of none."""
    if MISSED_MASS in runs.data.variables or MISSED_MODES not in runs.data.attrs:
        return runs.per_run(MISSED_MASS)
    modes = json.loads(runs.data.attrs[MISSED_MODES])  # `run[["mu"]]` keeps only the attribute.
    return np.full(len(runs), min(1.0, sum(mode["share"] for mode in modes)))


class ModeEvidence:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs
        self._shares = missed_shares(runs)

    def missed(self, position: int, limits: Thresholds) -> list[Finding]:
        """The findings on the modes that the run at this position missed."""
        if not (share := float(self._shares[position])) > 0:
            return []
        modes = json.loads(attributes_of(self._runs, position).get(MISSED_MODES, "[]"))
        # A plain concat lends one run's attributes to the others.
        is_own = not self._runs.dims or MISSED_MODES not in self._runs.data.attrs
        details = {"share": share, "places": [mode["at"] for mode in modes] if is_own else []}
        if share <= limits.max_missed_mass:
            return [Finding("allowed_mode", details)]
        return [Finding("missed_mode", details), Finding("temper")]

    @once
    def _densities(self) -> np.ndarray:
        return Measurement(self._runs, _CHAIN_MEANS, [LOG_DENSITY]).load().stacked[:, 0, :, 0]

    def density_gap(self, position: int) -> list[Finding]:
        """How far apart in log density the run's chains are, which tells a minor mode from a rival."""
        if LOG_DENSITY not in self._runs.data.data_vars:
            return []
        by_chain: dict[str, list[float]] = {}
        for chain, mean in zip(chain_names(self._runs.data), self._densities[position].tolist()):
            if np.isfinite(mean):
                by_chain.setdefault(chain, []).append(mean)
        means = {chain: float(np.mean(halves)) for chain, halves in by_chain.items()}
        if len(means) < 2:
            return []
        lowest, *_, highest = sorted(means, key=means.__getitem__)
        return [Finding("density_gap", {"highest": highest, "lowest": lowest, "gap": means[highest] - means[lowest]})]
