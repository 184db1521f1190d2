"""Choosing the variables that statistics cover."""

import re
from collections.abc import Hashable, Sequence

import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.form import as_run
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import write_marks
from xrmcmc.runs.variables import with_draws


def matching(choices: Sequence[Hashable], wanted: Sequence[Hashable], regex: str | None) -> list[Hashable]:
    """The names asked for, then those in which the pattern is found."""
    if not wanted and regex is None:
        raise ValueError(f"Name the variables to select, or give regex=. Choose from {first_few(choices, shown=12)}.")
    known = set(choices)
    for name in wanted:
        if name not in known:
            require_choice("variable", name, choices)
    try:
        found = [] if regex is None else [n for n in choices if re.search(regex, str(n)) and _is_meant(n, str(regex))]
    except re.error as error:
        raise ValueError(f"regex={regex!r} is not a regular expression: {error}.") from None
    if regex is not None and not found:
        raise ValueError(f"No variable matches {regex!r}. Choose from {first_few(choices, shown=12)}.")
    return list(dict.fromkeys([*wanted, *found]))


def _is_meant(name: Hashable, pattern: str) -> bool:
    """What is skipped unless selected is reached only by a pattern that spells it out."""
    return names.is_summarised(name) or ("__" if names.is_statistic(name) else "lik") in pattern


def selectable(run: xr.Dataset) -> list[Hashable]:
    return [name for name in with_draws(as_run(run)) if not names.is_mark(name)]


def select(run: xr.Dataset, chosen: Sequence[Hashable]) -> xr.Dataset:
    """Keep the chosen variables, and what is never summarised unasked: data, marks and sampler statistics."""
    runs = Runs(run)
    run, drawn = runs.data, with_draws(runs.data)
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
    return marked_like(result, runs)


def marked_like(result: xr.Dataset, runs: Runs) -> xr.Dataset:
    """Other variables of the same runs, with the runs' marks written out, as they may no longer show them."""
    if runs.marks.gained is not None or not {*runs.dims, names.CHAIN} <= set(result.sizes):
        return result
    return write_marks(result, runs.marks)
