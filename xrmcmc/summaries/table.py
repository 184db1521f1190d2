"""The summary table."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import ess_estimator, mcse_estimator
from xrmcmc.diagnostics.rhat import rhat_estimator
from xrmcmc.engine.estimator import Estimator
from xrmcmc.errors import require_probability
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.estimators import intervals
from xrmcmc.summaries.circular import Angles, Circular, WithAngles
from xrmcmc.summaries.display import Table, table_of
from xrmcmc.summaries.pooled import probabilities, quantile_name


def summary(
    run: xr.Dataset,
    *,
    quantiles: float | Sequence[float] = (0.025, 0.5, 0.975),
    hdi: float | None = None,
    rhat: str = "rank",
    ess: str | Sequence[str] = ("bulk", "tail"),
    mcse: str = "mean",
    per_chain: bool = False,
    circular: Circular = None,
) -> Table:
    wanted = probabilities("quantiles", quantiles).ravel() if np.size(quantiles) else np.empty(0)
    parts: list[tuple[list[str], Callable[[Block], np.ndarray]]] = [
        (["mean"], lambda block: block.pooled.mean),
        (["sd"], lambda block: block.pooled.sd),
        (list(map(quantile_name, wanted)), lambda block: block.pooled.quantiles(wanted)),
    ]
    if hdi is not None:
        mass = np.array([require_probability("hdi", hdi)])
        parts.append((["hdi_lower", "hdi_upper"], lambda block: intervals.highest_density(block.pooled, mass)))
    parts += [(["mcse_mean"], mcse_estimator("mean", method=mcse)), (["mcse_sd"], mcse_estimator("sd"))]
    parts += [([f"ess_{method}"], ess_estimator(method)) for method in ([ess] if isinstance(ess, str) else ess)]
    parts.append((["rhat"], rhat_estimator(rhat)))
    columns = [name for names, _ in parts for name in names]

    def estimate(block: Block) -> np.ndarray:
        out, stop = np.empty((len(block), len(columns))), len(columns)
        # Going backwards ranks the draws first, and the quantiles then reuse that sort.
        for names, formula in reversed(parts):
            out[:, stop - len(names) : stop] = formula(block).reshape(len(block), -1)
            stop -= len(names)
        return out

    def of_angles(angles: Angles) -> np.ndarray:
        out, error = estimate(angles.unrolled), mcse_estimator("mean", method=mcse)
        own = [angles.mean, angles.sd, angles.error_of_mean(error), angles.error_of_sd(error)]
        out[:, [columns.index(name) for name in ("mean", "sd", "mcse_mean", "mcse_sd")]] = np.column_stack(own)
        return out

    measurement = WithAngles(run, Estimator(estimate, len(columns), per_chain, weights="use"), circular, of_angles)
    table = table_of(measurement, columns)
    if measurement.periods:
        table.attrs["periods"] = {str(name): period for name, period in measurement.periods.items()}
    if rhat != "rank":
        table.attrs["rhat_method"] = rhat
    if measurement.runs.marks.ensemble.any():
        table.attrs["walkers"] = True
    return table
