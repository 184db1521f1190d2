"""Where each observation lies among its replicates, as they are or with that observation left out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.predictive import warn_of_weights
from xrmcmc.comparison.terms import Name
from xrmcmc.criticism.replicates import Replicates
from xrmcmc.engine import lazy
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.engine.notices import name_places
from xrmcmc.errors import warn
from xrmcmc.numerics.block import EMPTY, NOT_FINITE
from xrmcmc.numerics.criticism import estimators, uniformity
from xrmcmc.runs.conventions import require_free
from xrmcmc.runs.labels import coordinates_along, run_names
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import arranged, element_dims, is_lazy
from xrmcmc.summaries.pooled import probabilities, quantile_name

_VERDICT = 3  # The last columns of a leave-one-out estimator: Pareto k, its limit, and the log-likelihood's flags.


def tie_breakers(seed: Any, *shape: int) -> np.ndarray:
    """Uniform numbers from a stream of their own, as the same seed may well have simulated the data."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63)).random(shape)


class _Numbers:
    """An estimator's columns for each observation, shaped (run, observation, column)."""

    def __init__(self, replicates: Replicates, estimator: Estimator, *beside: xr.Variable) -> None:
        self.runs, name = replicates.runs, replicates.name
        self.measurement = Measurement(self.runs, estimator, [name], {name: beside}).announce()
        self.values = self.measurement.stacked[..., :-1]
        self.sizes = {
            dim: replicates.array.sizes[dim] for dim in element_dims(replicates.array.variable, self.runs.dims)
        }

    def labelled(self, values: Any) -> xr.Variable:
        return xr.Variable((*self.runs.dims, *self.sizes), values.reshape((*self.runs.shape, *self.sizes.values())))

    def dataset(self, variables: dict[str, xr.Variable], statistic: str) -> xr.Dataset:
        coordinates = coordinates_along(self.runs.data, (*self.runs.dims, *self.sizes))
        require_free(variables, {*coordinates, *self.sizes})
        return xr.Dataset(variables, coordinates, {"statistic": statistic})

    def judged(self, observed: xr.Variable | None) -> xr.Variable:
        """Pareto k. Warns where that or the log-likelihood is at fault, unless the numbers are lazy."""
        if not self.measurement.is_lazy:
            where = partial(name_places, labels=self.measurement.labels, runs=run_names(self.runs))
            shapes, limits, flags = np.moveaxis(self.values[..., -_VERDICT:], -1, 0)
            flags = np.nan_to_num(flags).astype(np.uint8)
            spoilt = flags & (NOT_FINITE | EMPTY) == NOT_FINITE
            if observed is not None and not is_lazy(observed):  # Only a missing observation may lack a log-likelihood.
                seen = arranged(observed.notnull(), (*self.runs.dims, *self.sizes), self.runs.data.sizes)
                spoilt |= (flags & EMPTY != 0) & seen.reshape(flags.shape)
            if spoilt.any():
                warn(f"The log-likelihood is NaN or infinite for {where(spoilt)}, so the results there are NaN.")
            warn_of_weights(shapes > limits, np.isnan(shapes) & ~np.isnan(limits), where, "Distrust the results there")
        return self.labelled(self.values[..., -_VERDICT])


def _transformed(numbers: _Numbers, seed: Any) -> tuple[Any, Any]:
    """From the weight below and at each observation, its PIT; and that as the test of uniformity takes it."""
    dims = sorted(numbers.sizes, key=str)  # The order of the dimensions must not matter.
    drawn = np.moveaxis(tie_breakers(seed, *(numbers.sizes[dim] for dim in dims), 2), -1, 0)
    shares, jitter = (xr.Variable(dims, each).transpose(*numbers.sizes).values.ravel() for each in drawn)
    values = np.clip(numbers.values[..., 0] + shares * numbers.values[..., 1], 0, 1)
    # Among S draws, a PIT takes only S + 1 values. Spread between those, it is uniform for any number of observations.
    draws = _draws(numbers.runs)[:, None]
    return values, (draws * values + jitter) / (draws + 1)


def _draws(runs: Runs) -> np.ndarray:
    """How many draws each run has, or is worth by its weights."""
    kept = [layout.kept for layout in runs.layouts]
    return np.array([each.size if each.weights is None else 1 / np.square(each.weights).sum() for each in kept])


def _p_values(values: np.ndarray) -> np.ndarray:
    return np.array([uniformity.p_value(own[~np.isnan(own)]) for own in values])


def _left_out(replicates: Replicates, name: Name) -> _Numbers:
    estimator = Estimator(estimators.loo_pit, 2 + _VERDICT)
    observed = replicates.observed
    return _Numbers(replicates, estimator, replicates.log_likelihood(name), observed)


def loo_pit(
    run: xr.Dataset, replicated: Any, observed: Any = None, *, name: Name = None, seed: Any = 0
) -> xr.DataArray:
    replicates = Replicates(run, replicated, observed)
    numbers = _left_out(replicates, name)
    runs, (values, spread) = numbers.runs, _transformed(numbers, seed)
    p_values = xr.Variable(runs.dims, lazy.on_whole(_p_values, spread, (len(runs),)).reshape(runs.shape))
    variables = {
        "loo_pit": numbers.labelled(values),
        "pareto_k": numbers.judged(replicates.observed),
        "p_value": p_values,
    }
    result = numbers.dataset(variables, "loo_pit")
    return result.set_coords(["pareto_k", "p_value"])["loo_pit"].assign_attrs(result.attrs)


def values_to_test(replicates: Replicates, *, left_out: bool, name: Name = None) -> tuple[np.ndarray, int]:
    """One run's PIT or LOO-PIT values as `loo_pit` tests them, and how many of them have too high a Pareto k."""
    if left_out:
        numbers = _left_out(replicates, name)
    else:
        numbers = _Numbers(replicates, Estimator(estimators.pit, 2, weights="use"), replicates.observed)
    (numbers.values,) = lazy.computed([numbers.values])
    (values,) = _transformed(numbers, 0)[1]
    high = int((numbers.values[..., -3] > numbers.values[..., -2]).sum()) if left_out else 0
    return values[~np.isnan(values)], high


def loo_predict(
    run: xr.Dataset,
    replicated: Any,
    observed: Any = None,
    *,
    quantiles: float | Sequence[float] = (0.025, 0.5, 0.975),
    name: Name = None,
) -> xr.Dataset:
    return predictions_of(Replicates(run, replicated, observed), quantiles, name)


def predictions_of(replicates: Replicates, quantiles: float | Sequence[float], name: Name) -> xr.Dataset:
    """Each observation's replicates, summarised with the weights that leave it out."""
    rising = np.unique(probabilities("quantiles", quantiles)) if np.size(quantiles) else np.empty(0)
    columns = ["mean", "sd", *map(quantile_name, rising)]
    estimator = Estimator(partial(estimators.loo_predict, rising=rising), len(columns) + _VERDICT)
    observed = replicates.observed if replicates.has_observed else None
    numbers = _Numbers(replicates, estimator, replicates.log_likelihood(name))
    variables = {column: numbers.labelled(numbers.values[..., place]) for place, column in enumerate(columns)}
    if observed is not None:
        variables["residual"] = -(variables["mean"] - observed)
    return numbers.dataset(variables | {"pareto_k": numbers.judged(observed)}, "loo_predict")
