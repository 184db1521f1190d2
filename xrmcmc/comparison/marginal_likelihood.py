"""The evidence of a tempered run: the product of the bridges between its rungs, from the prior to the posterior."""

import numpy as np
import xarray as xr

from xrmcmc.comparison.bridge import LEAST_OVERLAP, as_chains, bridge, errors_of_means
from xrmcmc.comparison.pointwise import as_result
from xrmcmc.diagnostics.rhat import rhat
from xrmcmc.errors import first_few, holding_warnings, warn
from xrmcmc.runs.conventions import INVERSE_TEMPERATURE, RUNG_LOG_LIK
from xrmcmc.runs.labels import run_names, within
from xrmcmc.runs.layout import Layout, with_kept_draws

_MAX_RHAT = 1.05
_NEEDS = (
    'The evidence needs a run from sample(model, temperatures="auto"), whose model has a proper log_prior apart '
    "from its log_likelihood. A ladder of your own must end in math.inf, which is the prior, and no step may "
    "have a proposal= of your own."
)
_FAULTS = {
    "absent": "There is no evidence for {}. " + _NEEDS,
    "apart": "The evidence is unreliable for {}: two neighbouring rungs hardly overlap. Use more temperatures.",
    "unsettled": (
        "The evidence is unreliable for {}: the chains disagree on it, or on the prior. Draw more. If that does "
        "not help, the prior may be improper, or a funnel that needs a non-centred form."
    ),
}


def evidence(run: xr.Dataset) -> xr.Dataset:
    runs = with_kept_draws(run)
    if RUNG_LOG_LIK not in runs.data or INVERSE_TEMPERATURE not in runs.data:
        raise ValueError(_NEEDS)
    if runs.is_weighted:
        raise ValueError("The evidence is that of the model as it was sampled. Ask for it before reweighting.")
    arrays = [runs.arranged(runs.data.variables[name]) for name in (RUNG_LOG_LIK, INVERSE_TEMPERATURE)]
    figures, faults = np.full((2, len(runs)), np.nan), {}
    for position, (name, layout) in enumerate(zip(run_names(runs), runs.layouts)):
        index = np.unravel_index(position, runs.shape)
        log_lik, betas = (layout.kept.pooled(np.asarray(array[index])) for array in arrays)
        own = ~np.isnan(log_lik).all(axis=1)  # Another variant may have more rungs.
        if own.any():
            *figures[:, position], faults[name] = _of_one_run(log_lik[own], betas[own], layout.kept, name)
        else:
            faults[name] = "absent"
    for fault, sentence in _FAULTS.items():
        if names := [repr(name) if name else "this run" for name, found in faults.items() if found == fault]:
            warn(sentence.format(first_few(names)), kind=fault)
    variables = {
        key: xr.Variable(runs.dims, row.reshape(runs.shape)) for key, row in zip(("log_evidence", "mcse"), figures)
    }
    return as_result(runs, variables, {"statistic": "log_evidence", "method": "bridge"})


def _of_one_run(log_lik: np.ndarray, betas: np.ndarray, layout: Layout, name: str) -> tuple[float, float, str]:
    """The log evidence, its error, and the kind of any fault. The arrays are shaped (rung, pooled draw)."""
    series, overlaps = [], []
    for end, length in zip(np.cumsum(layout.lengths), layout.lengths):
        if length:  # Each chain has its own ladder.
            ladder, own = betas[:, end - length : end], log_lik[:, end - length : end]
            if (ladder != ladder[:, :1]).any() or ladder[0, 0] != 1 or ladder[-1, 0] != 0:
                raise ValueError(
                    f"{within('The ladder', name)} is not whole, or changes within a chain. "
                    "Ask for the evidence of the run as sample returned it, without warm-up."
                )
            gaps = -np.diff(ladder[:, :1], axis=0)
            found = bridge(gaps * own[1:], gaps * own[:-1])
            # The mean of this series is the estimate. Its autocorrelations include those between rungs.
            series.append(found.log_ratio.sum() + (found.wide_errors + found.narrow_errors).sum(axis=0))
            overlaps.append(found.overlap)
    pooled = np.concatenate(series)
    with holding_warnings():
        judged = np.array([pooled, np.maximum(log_lik[-1], -1e300)])
        is_settled = not (rhat(as_chains(judged, layout))["x"].values > _MAX_RHAT).any()
    is_joined = np.isfinite(pooled).all() and np.mean(overlaps, axis=0).min() >= LEAST_OVERLAP
    fault = "unsettled" if not is_settled else "" if is_joined else "apart"
    return pooled.mean(), errors_of_means(pooled[None], layout)[0], fault
