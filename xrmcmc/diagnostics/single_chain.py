"""The Geweke, Heidelberger-Welch and Raftery-Lewis tests: each chain on its own."""

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import require_probability
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.estimators import single_chain as core


def _measure(run: xr.Dataset, estimator: Estimator) -> tuple[Measurement, np.ndarray]:
    measurement = Measurement(run, estimator).load().announce()
    return measurement, measurement.stacked[measurement.rows][:, :-1].T


def _table(measurement: Measurement, columns: dict[str, np.ndarray], passed: np.ndarray) -> pd.DataFrame:
    runs, elements, _ = measurement.rows
    every = np.ones(measurement.stacked.shape[:-1], np.bool_)
    every[measurement.rows] = passed
    columns = {**columns, "all_passed": every[runs, elements].all(axis=1)}
    return pd.DataFrame(columns, measurement.index(columns))


def geweke(run: xr.Dataset, *, first: float = 0.1, last: float = 0.5, level: float = 0.05) -> pd.DataFrame:
    from scipy.special import ndtr

    first, last = require_probability("first", first), require_probability("last", last)
    level = require_probability("level", level)
    if first + last > 1:
        raise ValueError(f"The windows first={first} and last={last} overlap. They must add up to at most 1.")

    def estimate(block: Block) -> np.ndarray:
        chain = block.chains(split=False, least=core.LEAST_DRAWS)
        return block.undefined() if chain is None else core.geweke(chain.sample, first, last)

    measurement, (z,) = _measure(run, Estimator(estimate, per_chain=True, weights="ignore"))
    p_value = 2 * ndtr(-np.abs(z))
    return _table(measurement, {"z": z, "p_value": p_value, "passed": p_value > level}, p_value > level)


def heidelberger_welch(run: xr.Dataset, *, level: float = 0.05, accuracy: float = 0.1) -> pd.DataFrame:
    level, accuracy = require_probability("level", level), require_probability("accuracy", accuracy)

    def estimate(block: Block) -> np.ndarray:
        chain = block.chains(split=False, least=core.LEAST_DRAWS)
        return block.undefined(4) if chain is None else core.heidelberger_welch(chain.sample, level)

    measurement, (discarded, p_value, mean, halfwidth) = _measure(run, Estimator(estimate, 4, per_chain=True))
    precise = halfwidth <= accuracy * np.abs(mean)
    columns = {"stationary": p_value > level, "discarded": discarded, "p_value": p_value, "mean": mean}
    return _table(measurement, {**columns, "halfwidth": halfwidth, "halfwidth_passed": precise}, precise)


def raftery_lewis(
    run: xr.Dataset,
    *,
    quantile: float = 0.025,
    accuracy: float = 0.005,
    probability: float = 0.95,
    tolerance: float = 0.001,
) -> pd.DataFrame:
    quantile, accuracy = require_probability("quantile", quantile), require_probability("accuracy", accuracy)
    tolerance = require_probability("tolerance", tolerance)
    minimum, z_squared = core.raftery_lewis_minimum(quantile, accuracy, require_probability("probability", probability))

    def estimate(block: Block) -> np.ndarray:
        out = block.undefined(3)
        out[:, 2] = block.pooled.size
        if (chain := block.chains(split=False, least=max(minimum, core.LEAST_DRAWS))) is not None:
            out[:, :2] = core.raftery_lewis(chain.sample, quantile, accuracy, z_squared, tolerance)
        return out

    measurement, (burn_in, total, length) = _measure(run, Estimator(estimate, 3, per_chain=True))
    columns = {"burn_in": burn_in, "total": total, "minimum": np.full(len(total), minimum)}
    return _table(measurement, {**columns, "dependence": total / minimum, "passed": total <= length}, total <= length)
