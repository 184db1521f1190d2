"""From the command's arguments to runs without their warm-up, and an account of what was dropped."""

import math
import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from xrmcmc.accessor import Draws
from xrmcmc.containers import flatten
from xrmcmc.errors import count
from xrmcmc.io.archives import is_study
from xrmcmc.io.load import load
from xrmcmc.io.paths import expand
from xrmcmc.runs.description import draws_per_chain
from xrmcmc.runs.labels import run_names
from xrmcmc.runs.layout import Layout, Runs
from xrmcmc.variants import combine

_ROLES = ("chain", "draw", "weight")
TABLE_OPTIONS = ("sep", "decimal", "encoding", "header", "names", "chains", *_ROLES, *(f"no_{r}" for r in _ROLES))


@dataclass(frozen=True)
class Reading:
    """The options that every command shares."""

    warmup: str
    input_format: str | None
    lazy: bool
    variables: Sequence[str]
    excluded: Sequence[str]
    table: Mapping[str, Any]

    def read(self, paths: Sequence[str], name: str = "", *, keep_marked: bool = False) -> tuple[Any, list[str]]:
        """The data, and a line on each run. With `keep_marked`, marked warm-up stays where no other needs dropping."""
        options = warmup_options(self.warmup)
        chunks = "auto" if self.lazy else None
        if len(paths) == 1 and is_study(paths[0]):
            data: Any = combine(paths[0], chunks=chunks)
        else:
            data = load(list(paths), format=self.input_format, chunks=chunks, **self.table)
        if self.variables or self.excluded:
            data = Draws(data).select(*self.variables, exclude=list(self.excluded)).data
        before = _sizes(data)
        needs_nothing = options == {} and keep_marked and all(size.is_marked for size in before.values())
        if options is not None and not needs_nothing:
            data = Draws(data).warmup(**options).data
        lines = [(run or name, _account(before[run], size, options)) for run, size in _sizes(data).items()]
        return data, [f"{run}: {line}" if run else line for run, line in lines]


def table_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `load`, from the command's `TABLE_OPTIONS`.

    >>> table_options({"sep": "tab", "names": "mu,b[1,2]", "header": None, "no_weight": True})
    {'sep': '\\t', 'names': ['mu', 'b[1,2]'], 'weight': False}
    """
    options = {name: value for name, value in given.items() if value is not None and not name.startswith("no_")}
    if "sep" in options:
        options["sep"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(options["sep"], options["sep"])
    if "names" in options:  # A comma between brackets belongs to its name.
        options["names"] = [name.strip() for name in re.split(r",(?![^\[]*\])", options["names"])]
    for role in _ROLES:
        if given.get(f"no_{role}") and options.setdefault(role, False):
            raise ValueError(f"--{role} and --no-{role} contradict each other. Give one of them.")
    return options


def periods(arguments: Sequence[str]) -> dict[Hashable, float]:
    """The option `circular` of `summary`.

    >>> periods(["hour=24"])
    {'hour': 24.0}
    """
    found: dict[Hashable, float] = {}
    for argument in arguments:
        name, _, period = argument.partition("=")
        try:
            found[name] = float(period) if period else math.tau
        except ValueError:
            raise ValueError(
                f"--circular takes a name, or a name and a period as in hour=24, not {argument!r}."
            ) from None
    return found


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
    layout: Layout
    is_marked: bool


def _sizes(data: xr.Dataset | xr.DataTree) -> dict[str, _Size]:
    flat, sizes = flatten(data), {}
    for key, run in flat.items() if isinstance(flat, dict) else [("", flat)]:
        runs = Runs(run)
        for name, layout, removed in zip(run_names(runs), runs.layouts, runs.marks.warmup_removed):
            is_marked = bool((removed[layout.chains] | (layout.kept.lengths < layout.lengths)).all())
            sizes[", ".join(filter(None, (key, name)))] = _Size(layout, is_marked)
    return sizes


def _account(before: _Size, after: _Size, options: dict[str, Any] | None) -> str:
    kept, marked = after.layout.kept, before.layout.warmup
    lost = before.layout.lengths - kept.lengths
    dropped = int(lost.max(initial=0))
    amount = ("" if (lost == dropped).all() else f"{lost.min():,} to ") + f"{dropped:,}"
    if options:
        fate = f"the first {amount} dropped" if dropped else "none dropped"
        if dropped < marked:
            fate += f", so {marked - dropped:,} marked as warm-up count as kept"
    elif marked and before.is_marked:
        fate = f"{marked:,} more are marked as warm-up"
    elif before.is_marked:
        fate = "warm-up was already removed"
    elif dropped:
        fate = f"no warm-up is marked, so the first half ({amount}) was dropped (change that with --warmup)"
    else:
        fate = "no warm-up is marked, and none was dropped"
    return f"{count(len(kept.chains), 'chain')} x {draws_per_chain(kept)} kept; {fate}"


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
