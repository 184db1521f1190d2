"""Autocorrelations and autocorrelation times, averaged over chains as SAS does."""

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import multichain_time_estimator
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement, per_element
from xrmcmc.errors import require_count
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.estimators import ess_classic
from xrmcmc.runs.layout import with_kept_draws

_USUAL_LAGS = 50


def autocorr(run: xr.Dataset, *, max_lag: int | None = None, per_chain: bool = False) -> xr.Dataset:
    runs = with_kept_draws(run)
    longest = max(layout.kept.longest for layout in runs.layouts)
    last = min(_USUAL_LAGS, longest - 1) if max_lag is None else require_count("max_lag", max_lag, least=0)
    if last >= longest:
        raise ValueError(f"max_lag={last} is too long for chains of {longest:,} draws. Choose 0 to {longest - 1:,}.")

    def estimate(block: Block) -> np.ndarray:
        chains = block.chains(split=False, least=2)
        return block.undefined(last + 1) if chains is None else ess_classic.autocorrelations(chains, last)

    measurement = Measurement(runs, Estimator(estimate, last + 1, per_chain, weights="ignore")).announce()
    return measurement.arrays({"statistic": "autocorr", "method": "multichain"}, {"lag": np.arange(last + 1)})


def autocorr_time(
    run: xr.Dataset,
    *,
    per_chain: bool = False,
    threshold: float = ess_classic.SAS_THRESHOLD,
    max_lag: int | None = None,
) -> xr.Dataset:
    estimator = Estimator(multichain_time_estimator(threshold, max_lag), per_chain=per_chain, weights="ignore")
    return per_element(run, estimator, {"statistic": "autocorr_time", "method": "multichain"})
