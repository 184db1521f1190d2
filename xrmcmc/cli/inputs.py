"""From the command's arguments to runs without their warm-up, and an account of what was dropped."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.accessor import Draws
from xrmcmc.containers import flatten
from xrmcmc.io.load import load
from xrmcmc.io.paths import expand
from xrmcmc.runs import conventions as names
from xrmcmc.runs.description import count
from xrmcmc.runs.results import run_names
from xrmcmc.runs.survey import Survey


@dataclass(frozen=True)
class Reading:
    """The options that every command shares."""

    warmup: str
    input_format: str | None
    lazy: bool
    variables: Sequence[str] = ()

    def read(self, paths: Sequence[str], name: str = "", *, keep_marked: bool = False) -> tuple[Any, list[str]]:
        """The data, and a line on each run. With `keep_marked`, marked warm-up stays where no other needs dropping."""
        options = warmup_options(self.warmup)
        data = load(list(paths), format=self.input_format, chunks="auto" if self.lazy else None)
        if self.variables:
            data = Draws(data).select(*self.variables).data
        before = _sizes(data)
        needs_nothing = options == {} and keep_marked and all(size.is_marked for size in before.values())
        if options is not None and not needs_nothing:
            data = Draws(data).warmup(**options).data
        lines = [(run or name, _account(before[run], size, options)) for run, size in _sizes(data).items()]
        return data, [f"{run}: {line}" if run else line for run, line in lines]


def warmup_options(text: str) -> dict[str, Any] | None:
    """The arguments of `Draws.warmup`, or None to leave the run as it is.

    >>> [warmup_options(text) for text in ("auto", "marked", "500", "25%")]
    [{}, None, {'n': 500}, {'fraction': 0.25}]
    """
    text = text.strip().lower()
    if text in ("auto", "marked"):
        return {} if text == "auto" else None
    if text.isdecimal():
        return {"n": int(text)}
    if re.fullmatch(r"\d\d?(\.\d+)?%|0?\.\d+", text):
        return {"fraction": float(text.rstrip("%")) / (100 if text.endswith("%") else 1)}
    raise ValueError(f"--warmup takes auto, marked, a number of draws or a share such as 25%, not {text!r}.")


@dataclass(frozen=True)
class _Size:
    chains: int
    shortest: int
    kept: int
    warmup: int
    is_marked: bool


def _sizes(data: xr.Dataset | xr.DataTree) -> dict[str, _Size]:
    runs, sizes = flatten(data), {}
    for key, run in runs.items() if isinstance(runs, dict) else [("", runs)]:
        survey = Survey(run)
        if not survey.is_settled:
            survey.settle([])
        marks = survey.marked(names.WARMUP_REMOVED)
        removed = marks.all([dim for dim in marks.dims if dim not in survey.dims]).values
        for index, name in zip(np.ndindex(survey.shape), run_names(survey)):
            layout = survey.layout(index)
            kept = len(layout.kept.draws)
            is_marked = bool(layout.warmup or removed[index])
            size = _Size(len(layout.chains), int(layout.kept.lengths.min(initial=kept)), kept, layout.warmup, is_marked)
            sizes[", ".join(filter(None, (key, name)))] = size
    return sizes


def _account(before: _Size, after: _Size, options: dict[str, Any] | None) -> str:
    dropped = before.warmup + before.kept - after.kept
    draws = ("" if after.shortest == after.kept else f"{after.shortest:,} to ") + count(after.kept, "draw")
    if options:
        fate = f"the first {dropped:,} dropped" if dropped else "none dropped"
        if dropped < before.warmup:
            fate += f", so {before.warmup - dropped:,} marked as warm-up count as kept"
    elif before.warmup:
        fate = f"{before.warmup:,} more are marked as warm-up"
    elif before.is_marked:
        fate = "warm-up was already removed"
    elif dropped:
        fate = f"no warm-up is marked, so the first half ({dropped:,}) was dropped (change that with --warmup)"
    else:
        fate = "no warm-up is marked, and none was dropped"
    return f"{count(after.chains, 'chain')} x {draws} kept; {fate}"


def named_paths(arguments: Sequence[str]) -> dict[str, str]:
    """Each argument's run by name: NAME=PATH, or else the part of the file's name before any wildcard.

    >>> named_paths(["a=one.nc", "fits/two.nc", "fits/three_*.csv"])
    {'a': 'one.nc', 'two': 'fits/two.nc', 'three': 'fits/three_*.csv'}
    """
    runs: dict[str, str] = {}
    for argument in arguments:
        name, is_named, path = argument.partition("=")
        if not (is_named and name) or _matches(argument):
            path, stem = argument, Path(argument.removesuffix(".gz")).stem
            name = stem if os.path.exists(path) else re.split(r"[*?\[]", stem)[0].rstrip("_-. ")
            name = name or Path(argument).parent.name or argument
        if name in runs:
            raise ValueError(f"Two runs would be called {name!r}. Name them, as in first={runs[name]} second={path}.")
        runs[name] = path
    return runs


def _matches(pattern: str) -> bool:
    try:
        return bool(expand(pattern))
    except FileNotFoundError:
        return False
