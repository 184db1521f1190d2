"""Monte Carlo estimates of any function of the draws."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from xrmcmc.diagnostics.ess import ess_estimator
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.functions import Function, values_of
from xrmcmc.engine.measurement import Measurement
from xrmcmc.numerics.block import Block
from xrmcmc.numerics.estimators import ess as core
from xrmcmc.runs.conventions import DRAW, require_free
from xrmcmc.runs.labels import coordinates_along
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.operations.trimming import without_marked_warmup
from xrmcmc.summaries.display import Table, table_of


def expect(run: xr.Dataset, function: Function | None, named: Mapping[str, Function]) -> Table:
    functions = dict(named)
    if function is not None:
        name = getattr(function, "__name__", "")
        functions = {name if name.isidentifier() else "expectation": function, **named}
    if not functions or not all(map(callable, functions.values())):
        raise ValueError("expect() needs a function of the run, such as lambda d: d.mu > 0.")
    kept = with_kept_draws(run)
    kept = Runs(without_marked_warmup(kept)) if kept.labels[0] < 0 else kept
    values = {name: values_of(kept, function, name) for name, function in functions.items()}
    for name, array in values.items():
        if DRAW not in array.dims:
            raise ValueError(
                "expect() needs a function that gives a value for every draw, such as lambda d: d.mu > 0. "
                f"{name!r} gave one with the dimensions {array.dims}."
            )
    require_free(
        values, {*kept.data.sizes, *kept.data.coords, *(dim for array in values.values() for dim in array.dims)}
    )
    effective = ess_estimator("mean")

    def estimate(block: Block) -> np.ndarray:
        size = effective(block)
        return np.column_stack([block.pooled.mean, core.error_of_mean(block, size), size])

    measurement = Measurement(
        kept.holding(xr.Dataset(values, coordinates_along(kept.data, kept.dims))),
        Estimator(estimate, 3, weights="use"),
        list(values),
    )
    return table_of(measurement, ["estimate", "mcse", "ess"])
