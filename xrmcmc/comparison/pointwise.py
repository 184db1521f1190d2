"""Finding a run's pointwise log-likelihood, and summing over its observations."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.numerics.block import EMPTY, NOT_FINITE, TOO_SHORT
from xrmcmc.runs.blocks import Estimator
from xrmcmc.runs.conventions import MARKS, is_log_likelihood
from xrmcmc.runs.crossing import Measurement, survey_of
from xrmcmc.runs.notices import name_places
from xrmcmc.runs.prepare import element_dims, with_draws
from xrmcmc.runs.results import may_lack, result_coordinates, run_names
from xrmcmc.runs.survey import Survey

OBSERVATION = "observation"


def log_likelihood_names(run: xr.Dataset) -> list[Hashable]:
    return [name for name in with_draws(run) if is_log_likelihood(name)]


class Pointwise:
    """An estimator's numbers for every observation, which must have a finite log-likelihood."""

    def __init__(self, run: xr.Dataset | Survey, estimator: Estimator, names: list[Hashable] | None = None) -> None:
        self.survey = survey = survey_of(run)
        names = names or log_likelihood_names(survey.run)
        if not names:
            others = first_few((name for name in with_draws(survey.run) if name not in MARKS), shown=8)
            raise ValueError(
                f"There is no pointwise log-likelihood among {others}. Record it as 'log_lik', or as several "
                "'log_lik_*', or add it with derive(log_lik=...)."
            )
        self.measurement = measurement = Measurement(survey, estimator, names)
        labels = measurement.labels
        checked = partial(_checked, labels=labels, runs=run_names(survey), lacks=may_lack(survey, labels))
        numbers = measurement.stacked
        # Shaped (run, observation, column), with NaN where a variant lacks the observation.
        self.numbers = (
            numbers.rechunk(-1).map_blocks(checked, meta=np.empty((0, 0, 0)))
            if measurement.is_lazy
            else checked(numbers)
        )

    def per_run(self, reduce: Callable[[np.ndarray], float], column: int) -> xr.Variable:
        """A function of one column over the observations that each run has."""
        each = partial(_each_run, reduce)
        values: Any = self.numbers[..., column]
        totals = values.map_blocks(each, drop_axis=1, meta=np.empty(0)) if self.measurement.is_lazy else each(values)
        return xr.Variable(self.survey.dims, totals.reshape(self.survey.shape))

    def per_observation(self, column: int) -> xr.DataArray:
        """One column, labelled like a lone log-likelihood, or along `observation` where there are several."""
        survey, values = self.survey, self.numbers[..., column]
        if len(self.measurement.variables) == 1:
            (variable,) = self.measurement.variables.values()
            dims = (*survey.dims, *element_dims(variable, survey.dims))
            shaped = values.reshape([survey.run.sizes[dim] for dim in dims])
            return xr.DataArray(shaped, result_coordinates(survey.run, dims), dims)
        dims, coordinates = (*survey.dims, OBSERVATION), result_coordinates(survey.run, survey.dims)
        labelled = xr.DataArray(values.reshape(*survey.shape, -1), coordinates, dims)
        return labelled.assign_coords({OBSERVATION: self.measurement.labels})

    def where(self, chosen: np.ndarray) -> str:
        """Name the observations at which an array shaped (run, observation) is true."""
        return name_places(chosen, self.measurement.labels, run_names(self.survey))


def _checked(numbers: np.ndarray, *, labels: list[str], runs: list[str], lacks: np.ndarray) -> np.ndarray:
    flags = numbers[..., -1].astype(np.uint8)
    bad = (flags & NOT_FINITE != 0) & ~(lacks & (flags & EMPTY != 0))
    if bad.any():
        raise ValueError(
            f"The log-likelihood is NaN or infinite for {name_places(bad, labels, runs)}. "
            "Check the data and the model there, or leave those observations out."
        )
    if (flags & TOO_SHORT).any():
        raise ValueError("The run is too short: a criterion needs at least 2 draws after warm-up.")
    return numbers


def _each_run(reduce: Callable[[np.ndarray], float], values: np.ndarray) -> np.ndarray:
    rows = (row[~np.isnan(row)] for row in values)
    return np.array([reduce(row) if len(row) else np.nan for row in rows])


def total_error(terms: np.ndarray) -> float:
    """The standard error of a sum over observations."""
    return float(np.sqrt(len(terms) * terms.var(ddof=1))) if len(terms) > 1 else np.nan
