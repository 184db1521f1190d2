"""Whether the ladders of a tempered run carry states between the hottest rung and the posterior."""

import math

import numpy as np

from xrmcmc.diagnostics.check.findings import Finding
from xrmcmc.engine.estimator import Estimator
from xrmcmc.runs.conventions import ROUND_TRIPS, SWAP_RATE

LEAST_SWAP_RATE = 0.05
LEAST_ROUND_TRIPS = 5  # Per chain. With fewer, a ladder may still hold only the mode in which it started.

ESTIMATORS = {
    SWAP_RATE: Estimator(lambda block: block.pooled.mean, weights="ignore"),
    ROUND_TRIPS: Estimator(lambda block: np.ptp(block.pooled.rows, axis=1), per_chain=True, weights="ignore"),
}


def on_the_ladders(rates: np.ndarray, trips: np.ndarray, length: int, halves: int) -> list[Finding]:
    """`rates` has one for each pair of rungs, and `trips` one for each chain or half. Both are NaN in other runs."""
    rates, trips = rates[~np.isnan(rates)], trips[~np.isnan(trips)] * halves
    if not rates.size or not trips.size:
        return []
    pair = int(rates.argmin())
    details = {"rungs": rates.size + 1, "rate": float(rates[pair]), "trips": float(trips.mean())}
    if rates[pair] < LEAST_SWAP_RATE:
        return [Finding("rare_swaps", {**details, "colder": pair, "hotter": pair + 1}), Finding("add_temperatures")]
    if trips.mean() < LEAST_ROUND_TRIPS:
        draws = math.ceil(length * 1.5 * LEAST_ROUND_TRIPS / max(trips.mean(), 1))
        return [Finding("few_round_trips", {**details, "least": LEAST_ROUND_TRIPS, "draws": draws})]
    return [Finding("tempered", details)]
