"""A few lines that say what a run holds, without reading its draws."""

import math

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs import conventions as names
from xrmcmc.runs.prepare import covered_names, element_dims, is_lazy, with_draws
from xrmcmc.runs.results import run_names
from xrmcmc.runs.survey import Survey

_RUNS_SHOWN = 8


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe(run: xr.Dataset) -> list[str]:
    survey = Survey(run)
    run, marks = survey.run, survey.marked(names.WARMUP_REMOVED)
    marks = marks.isel({dim: 0 for dim in marks.dims if dim not in survey.dims})
    runs = list(zip(np.ndindex(survey.shape), run_names(survey)))
    lines = [
        (f"{name}: " if name else "") + _size(survey, index, None if is_lazy(marks) else bool(marks.values[index]))
        for index, name in runs[:_RUNS_SHOWN]
    ]
    if len(runs) > _RUNS_SHOWN:
        lines.append(f"and {count(len(runs) - _RUNS_SHOWN, 'more run')}")
    covered = covered_names(run)
    shapes = {name: [run.sizes[dim] for dim in element_dims(run.variables[name], survey.dims)] for name in covered}
    listed = first_few((f"{name}{shape or ''}" for name, shape in shapes.items()), len(shapes), shown=10)
    lines.append(f"variables: {listed} ({count(sum(map(math.prod, shapes.values())), 'element')})")
    if skipped := [name for name in with_draws(run) if name not in shapes and name not in names.MARKS]:
        lines.append(f"skipped unless selected: {first_few(skipped, shown=10)}")
    return lines


def _size(survey: Survey, index: tuple[int, ...], removed: bool | None) -> str:
    layout = survey.layout(index)
    kept = layout.kept
    draws = count(len(kept.draws), "draw")
    if kept.is_ragged:
        draws = f"{kept.lengths.min():,} to {draws}"
    elif not survey.is_settled and survey.frame.expected:
        draws = f"up to {draws}"
    text = f"{count(len(kept.chains), 'split chain' if survey.is_split else 'chain')} x {draws}"
    if layout.warmup:
        return f"{text} kept, after {layout.warmup:,} marked as warm-up"
    if dropped := survey.run[names.DRAW].attrs.get(names.DROPPED_ATTRIBUTE):
        return f"{text} kept, {int(dropped):,} dropped as warm-up"
    return text if removed is None else f"{text} kept, warm-up removed" if removed else f"{text}, no warm-up dropped"
