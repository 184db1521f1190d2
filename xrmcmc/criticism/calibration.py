"""Simulation studies: how the posteriors of many runs stand to the values that made their data."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.criticism.matching import as_array, matched
from xrmcmc.criticism.predictions import tie_breakers
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import first_few, require_choice, require_probability
from xrmcmc.numerics.criticism import estimators, uniformity
from xrmcmc.runs.conventions import CHAIN, DRAW, PARAMETER, is_mark, is_statistic, require_free
from xrmcmc.runs.labels import run_factors, run_groups, run_names
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import element_dims, with_draws
from xrmcmc.runs.variants.combine import combine_keyed
from xrmcmc.runs.variants.keys import keys_of
from xrmcmc.summaries.display import shown

_FORMATS = {"bias": "bias_se", "bias_se": "bias_se", "rmse": "bias_se", "coverage": ".3f", "p_value": ".2g"}
_COLUMNS = ("bias", "bias_se", "rmse", "coverage", "p_value", "runs")


@dataclass(frozen=True)
class Outcome:
    """One element in one group of runs. Each array has a value for each run that has the element and its truth."""

    key: tuple[Any, ...]  # The group's labels, and then the element's.
    errors: np.ndarray
    covered: np.ndarray
    ranks: np.ndarray  # Between 0 and 1, and uniform if all is well.

    @property
    def p_value(self) -> float:
        return np.nan if np.isnan(self.ranks).any() else uniformity.p_value(self.ranks)


def _by_variable(truth: Any, runs: Runs) -> Mapping[Hashable, Any]:
    """The truth in any of its forms, as a mapping from the variables' names."""
    if isinstance(truth, xr.DataArray) and truth.name is not None:
        return {truth.name: truth}
    if isinstance(truth, xr.Dataset):
        return {name: truth[name] for name in truth.data_vars if not is_statistic(name)}
    if isinstance(truth, pd.DataFrame) and len(runs.dims) == 1:
        return {name: _along_runs(truth[name], runs.dims[0]) for name in truth}
    if not isinstance(truth, Mapping) or not truth:
        raise ValueError("calibration() needs the true values by name, such as {'mu': values}, or a Dataset of them.")
    if not all(isinstance(each, Mapping) for each in truth.values()):
        return truth
    by_name = {str(key): each for key, each in truth.items()}
    if missing := [name for name in run_names(runs) if name not in by_name]:
        raise ValueError(f"There is no truth for {first_few(map(repr, missing))}. Give every variant's, by its name.")
    each = [by_name[name] for name in run_names(runs)]
    stacked = {}
    for name in dict.fromkeys(name for own in each for name in own):
        known = next(np.shape(own[name]) for own in each if name in own)
        values = [own.get(name, np.full(known, np.nan)) for own in each]
        if len({np.shape(value) for value in values}) > 1:
            raise ValueError(f"The truths of {name!r} differ in shape. Give them as one DataArray, padded with NaN.")
        if all(isinstance(value, xr.DataArray) for value in values) and len(runs.dims) == 1:
            stacked[name] = xr.concat([value.reset_coords(drop=True) for value in values], runs.dims[0], join="outer")
        else:
            stacked[name] = np.reshape(values, runs.shape + known)
    return stacked


def _along_runs(values: pd.Series, dim: Hashable) -> xr.DataArray:
    """An index that only counts the rows says nothing of which run each is."""
    labels = {} if isinstance(values.index, pd.RangeIndex) else {dim: values.index.to_numpy()}
    return xr.DataArray(values.to_numpy(na_value=np.nan), labels, [dim])


def _truth_of(name: Hashable, given: Any, runs: Runs) -> xr.Variable:
    """One variable's true values, which broadcast to its runs and elements."""
    require_choice("variable", name, [key for key in with_draws(runs.data) if not is_mark(key)])
    if isinstance(given, str):
        require_choice(
            "variable without draws", given, [k for k, v in runs.data.variables.items() if DRAW not in v.dims]
        )
        given = runs.data[given]
    like = runs.data[name]
    elements = element_dims(like.variable, runs.dims)
    if isinstance(given, pd.Series) and not elements and len(runs.dims) == 1:
        given = _along_runs(given, runs.dims[0])
    array = as_array(given, f"The truth of {name!r}")
    if not isinstance(given, xr.DataArray) and array.ndim == len(runs.dims) + len(elements):
        array = array.rename(dict(zip(array.dims, runs.dims)))
    if {CHAIN, DRAW} & set(array.dims):
        raise ValueError(f"The truth of {name!r} has chains or draws. Give one value a run, along {runs.dims[0]!r}.")
    return matched(array, like, runs.dims, f"The truth of {name!r} and its draws") if array.ndim else array.variable


def outcomes(
    run: xr.Dataset | dict[str, xr.Dataset], truth: Any, prob: float, seed: Any
) -> tuple[list[Hashable], list[Outcome]]:
    """The names of the levels of the outcomes' keys, and the outcomes."""
    prob = require_probability("prob", prob)
    runs = with_kept_draws(combine_keyed(keys_of(run), run.values()) if isinstance(run, dict) else run)
    if len(runs) < 2:
        raise ValueError("calibration() needs many runs, each fitted to its own simulated data. combine() them first.")
    truths = {name: [_truth_of(name, given, runs)] for name, given in _by_variable(truth, runs).items()}
    estimator = Estimator(partial(estimators.against_truth, probability=prob), 6, weights="use")
    measurement = Measurement(runs, estimator, list(truths), truths).load().announce()
    known, errors, covered, below, tied, draws, _ = np.moveaxis(measurement.stacked, -1, 0)
    ranks = (below + tie_breakers(seed, len(runs), 1) * (tied + 1)) / (draws + 1)
    counted = ~measurement.absent & (known != 0)
    found = [
        Outcome((*labels, label), *(each[rows, column] for each in (errors, covered, ranks)))
        for labels, members in _groups(runs)
        for column, label in enumerate(measurement.labels)
        if len(rows := members[counted[members, column]])
    ]
    if not found:
        raise ValueError("The truth is NaN wherever there are draws.")
    return [*run_groups(runs), PARAMETER], found


def _groups(runs: Runs) -> Iterator[tuple[tuple[Any, ...], np.ndarray]]:
    """The labels of each group that `groupby` made, and the positions of its runs; without any, all runs are one."""
    levels, members = run_factors(runs), dict[tuple[Any, ...], list[int]]()
    keys = list(zip(*(levels[name].tolist() for name in run_groups(runs)))) or [()] * len(runs)
    for position, key in enumerate(keys):
        members.setdefault(key, []).append(position)
    return ((key, np.array(positions)) for key, positions in members.items())


def _row(outcome: Outcome) -> tuple[float, ...]:
    errors, count = outcome.errors, len(outcome.errors)
    error = errors.std(ddof=1) / np.sqrt(count) if count > 1 else np.nan
    return errors.mean(), error, np.sqrt(np.mean(errors**2)), outcome.covered.mean(), outcome.p_value, count


def calibration(
    run: xr.Dataset | dict[str, xr.Dataset], truth: Any, *, prob: float = 0.95, seed: Any = 0
) -> pd.DataFrame:
    levels, found = outcomes(run, truth, prob, seed)
    require_free([PARAMETER, *_COLUMNS], levels[:-1])
    index = pd.MultiIndex.from_tuples([each.key for each in found], names=levels)
    table = pd.DataFrame(map(_row, found), index if len(levels) > 1 else index.get_level_values(0), _COLUMNS)
    return shown(table, _FORMATS, notes=[f"Coverage is that of the central {100 * prob:.10g}% intervals."])
