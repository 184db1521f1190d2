"""Choosing variables, and deriving new ones."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.prepare import as_run, is_numeric, with_draws
from xrmcmc.runs.runs import each_run
from xrmcmc.runs.stacking import stack
from xrmcmc.runs.survey import Survey


def matching(choices: Sequence[Hashable], wanted: Sequence[Hashable], regex: str | None) -> list[Hashable]:
    """The names asked for, then those in which the pattern is found: sampler statistics only if it holds `__`."""
    if not wanted and regex is None:
        raise ValueError(f"Name the variables to select, or give regex=. Choose from {first_few(choices, shown=12)}.")
    known = set(choices)
    for name in wanted:
        if name not in known:
            require_choice("variable", name, choices)
    try:
        found = [] if regex is None else [name for name in choices if re.search(regex, str(name))]
    except re.error as error:
        raise ValueError(f"regex={regex!r} is not a regular expression: {error}.") from None
    found = [name for name in found if not names.is_statistic(name) or name == names.LOG_DENSITY or "__" in str(regex)]
    if regex is not None and not found:
        raise ValueError(f"No variable matches {regex!r}. Choose from {first_few(choices, shown=12)}.")
    return list(dict.fromkeys([*wanted, *found]))


def selectable(run: xr.Dataset) -> list[Hashable]:
    return [name for name in with_draws(as_run(run)) if name not in names.MARKS]


def select(run: xr.Dataset, chosen: Sequence[Hashable]) -> xr.Dataset:
    """Keep the chosen variables, and what is never summarised unasked: data, marks and sampler statistics."""
    survey = Survey(run)
    run, drawn = survey.run, with_draws(survey.run)
    riders = [
        name
        for name in run.data_vars
        if name not in chosen and (name not in drawn or (names.is_statistic(name) and name != names.LOG_DENSITY))
    ]
    result = run[[*chosen, *riders]].copy()
    for name in (*chosen, *riders):
        if not names.is_summarised(name) and name in drawn:
            others = {key: value for key, value in drawn[name].attrs.items() if key != names.SELECTED_ATTRIBUTE}
            result.variables[name].attrs = others | ({names.SELECTED_ATTRIBUTE: "yes"} if name in chosen else {})
    return _keeping_layout(result, survey)


def _keeping_layout(result: xr.Dataset, before: Survey) -> xr.Dataset:
    """Fewer variables may no longer show which NaN is padding, or which dimensions count runs."""
    if before.frame.exact or CHAIN not in result.sizes:
        return result
    after = Survey(result)
    if after.dims == before.dims and (not before.is_settled or after.seen is None):
        return result
    if before.is_settled and any(layout.unexplained for layout in before.layouts.flat):
        return result
    return result.assign({names.PRESENT: before.presence()})


def derive(run: xr.Dataset, estimands: Mapping[str, Any]) -> xr.Dataset:
    """Add variables in turn. A function sees each run alone, without its padding."""
    run = as_run(run)
    for name, estimand in estimands.items():
        run = run.assign({name: for_each_run(Survey(run), estimand) if callable(estimand) else estimand})
    return run


def for_each_run(survey: Survey, function: Callable[[xr.Dataset], Any]) -> Any:
    """A function's result for each run, padded as the runs are; NaN for a variant that lacks what it needs."""
    if not survey.has_variants and survey.seen is None:
        return function(survey.run)
    results, lacking = {}, None
    for position, (_, single) in enumerate(each_run(survey)):
        try:
            results[position] = single.assign(result=function)[["result"]].reset_coords(drop=True)
        except (AttributeError, KeyError) as error:
            lacking = error
            if not any(repr(name) in str(error) for name in survey.run.data_vars if name not in single):
                raise
    if not results:
        assert lacking is not None
        raise lacking
    result = stack(results, "_run")["result"].reindex(_run=range(int(np.prod(survey.shape))))
    result = result.reindex({dim: index for dim, index in survey.run.indexes.items() if dim in result.dims})
    variable = xr.Variable((*survey.dims, *result.dims[1:]), result.data.reshape(survey.shape + result.shape[1:]))
    if survey.seen is not None and {CHAIN, DRAW} <= set(variable.dims) and is_numeric(variable):
        variable = variable.where(survey.presence().notnull())
    return xr.DataArray(variable, {dim: result[dim] for dim in result.dims[1:] if dim in result.coords})
