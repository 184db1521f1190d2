"""An estimator's numbers for each observation of a log-likelihood, and their sums."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.comparison.terms import require_one_run_each
from xrmcmc.engine import lazy
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.engine.notices import announce_runs, name_places
from xrmcmc.errors import warn
from xrmcmc.numerics.block import EMPTY, NOT_FINITE, TOO_SHORT
from xrmcmc.runs.conventions import require_free
from xrmcmc.runs.labels import coordinates_along, factor_names, run_names
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import element_dims, element_shape
from xrmcmc.runs.variants.each import holds_variants

OBSERVATION = "observation"


class Pointwise:
    """`terms` are the variables to cover, each with whether each run uses it. Their values must be finite or absent."""

    def __init__(self, runs: Runs, estimator: Estimator, terms: Mapping[Hashable, np.ndarray]) -> None:
        require_one_run_each(runs, list(terms))
        self.runs, self.measurement = runs, Measurement(runs, estimator, list(terms))
        sizes = [int(np.prod(element_shape(v, runs.dims))) for v in self.measurement.variables.values()]
        used = np.repeat(np.column_stack([terms[name] for name in self.measurement.variables]), sizes, axis=1)
        checked = partial(_checked, used, self.measurement.labels, run_names(runs))
        # Shaped (run, observation, column), with NaN where a run lacks the observation.
        self.numbers = lazy.on_whole(checked, self.measurement.stacked, self.measurement.stacked.shape)

    def announce(self) -> "Pointwise":
        """Warn of draws and observations that were left out."""
        announce_runs(self.runs)
        if not (self.measurement.is_lazy or holds_variants(self.runs)) and (absent := self.measurement.absent).any():
            named = name_places(absent, self.measurement.labels, [""])
            warn(f"The log-likelihood is NaN in every draw for {named}, so those observations were left out.")
        return self

    def per_run(self, reduce: Callable[[np.ndarray], float], column: int) -> xr.Variable:
        """A function of one column over the observations that each run has."""
        totals = lazy.on_whole(partial(_each_run, reduce, column), self.numbers, (len(self.runs),))
        return xr.Variable(self.runs.dims, totals.reshape(self.runs.shape))

    def per_observation(self, column: int) -> xr.DataArray:
        """One column, labelled like a lone log-likelihood, or along `observation` where there are several."""
        runs, values = self.runs, self.numbers[..., column]
        if len(self.measurement.variables) == 1:
            (variable,) = self.measurement.variables.values()
            dims = (*runs.dims, *element_dims(variable, runs.dims))
            shaped = values.reshape([runs.data.sizes[dim] for dim in dims])
            return xr.DataArray(shaped, coordinates_along(runs.data, dims), dims)
        coordinates = coordinates_along(runs.data, runs.dims)
        require_free([OBSERVATION], {*runs.dims, *coordinates})
        labelled = xr.DataArray(values.reshape(*runs.shape, -1), coordinates, (*runs.dims, OBSERVATION))
        return labelled.assign_coords({OBSERVATION: self.measurement.labels})

    def where(self, chosen: np.ndarray) -> str:
        """Name the observations at which an array shaped (run, observation) is true."""
        return name_places(chosen, self.measurement.labels, run_names(self.runs))


def as_result(runs: Runs, variables: Mapping[str, Any], attributes: Mapping[str, str]) -> xr.Dataset:
    """A criterion's figures as a Dataset, labelled by run and by observation."""
    # As in a table, a factor gives way to a figure of its name, such as `p`.
    factors = [n for dims in [(), *zip(runs.dims)] for n in factor_names(runs.data, dims) if n in variables]
    coordinates = coordinates_along(runs.data.drop_vars(factors) if factors else runs.data, runs.dims)
    variables = {
        name: each.drop_vars(factors, errors="ignore") if factors and isinstance(each, xr.DataArray) else each
        for name, each in variables.items()
    }
    taken = {name for each in variables.values() for name in (*each.dims, *getattr(each, "coords", ()))}
    require_free(variables, {*taken, *coordinates})
    return xr.Dataset(variables, coordinates, dict(attributes))


def _checked(used: np.ndarray, labels: list[str], runs: list[str], numbers: np.ndarray) -> np.ndarray:
    flags = np.where(used, numbers[..., -1].astype(np.uint8), EMPTY)
    lacks = flags & EMPTY != 0
    bad = ((flags & NOT_FINITE != 0) & ~lacks) | lacks.all()
    if bad.any():
        raise ValueError(
            f"The log-likelihood is NaN or infinite for {name_places(bad, labels, runs)}. "
            "Check the data and the model there, or leave those observations out."
        )
    if (flags[~lacks] & TOO_SHORT).any():
        raise ValueError("The run is too short: a criterion needs at least 2 draws after warm-up.")
    return np.where(lacks[..., None], np.nan, numbers)


def _each_run(reduce: Callable[[np.ndarray], float], column: int, numbers: np.ndarray) -> np.ndarray:
    rows = (own[~np.isnan(own[:, 0]), column] for own in numbers)
    return np.array([reduce(row) if len(row) else np.nan for row in rows])


def total_error(terms: np.ndarray) -> float:
    """The standard error of a sum over observations."""
    return float(np.sqrt(len(terms) * terms.var(ddof=1))) if len(terms) > 1 else np.nan


def merely_counts(labels: pd.Index) -> bool:
    """Whether labels only number their elements, from 0 or from 1."""
    return labels.dtype.kind in "iu" and len(labels) > 0 and labels[0] in (0, 1) and bool((np.diff(labels) == 1).all())
