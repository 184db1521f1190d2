"""The draws as a DataFrame."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import for_each_variant, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.cells import cells_with_values
from xrmcmc.runs.conventions import CHAIN, DRAW, MISSED_MASS, PARAMETER, VARIANT
from xrmcmc.runs.labels import element_labels, labels_along, run_factors, run_groups, run_levels
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import presence_values
from xrmcmc.runs.variables import arranged, element_dims, with_draws
from xrmcmc.runs.variants.each import each_run

_VALUE = "value"


class _Rows:
    """The part of the table that one run fills. It holds views of the draws, and copies nothing."""

    def __init__(self, runs: Runs, labels: dict[Hashable, Any]) -> None:
        self.run, self.labels, self.variables = runs.data, labels, _columns(runs)
        self.is_unexplained = bool(runs.marks.unexplained[0])
        # Empty draws that no mark calls padding keep their rows, so that the run still fails `check`.
        self.kept = None if runs.marks.present is None or self.is_unexplained else runs.marks.present[0]
        self.cells = np.ones((runs.chains, len(runs.labels)), np.bool_) if self.kept is None else self.kept
        self.size = int(self.cells.sum())

    def has_empty_draws(self) -> bool:
        filled = cells_with_values(self.run, (), self.cells[None], floats=False)
        return not self.is_unexplained and bool((self.cells & ~filled).any())

    def index(self) -> pd.MultiIndex:
        levels = [labels_along(self.run, dim) for dim in (CHAIN, DRAW)]
        index = pd.MultiIndex.from_product(levels, names=[CHAIN, DRAW])
        return index if self.kept is None else index[self.kept.ravel()]

    def names(self, name: Hashable) -> list[str]:
        return element_labels(self.run, name, element_dims(self.variables[name]))

    def values(self, name: Hashable) -> np.ndarray:
        """Shaped (chain, draw, element dimensions...)."""
        variable = self.variables[name]
        return arranged(variable, (CHAIN, DRAW, *element_dims(variable)), self.run.sizes)


def to_dataframe(run: xr.Dataset | dict[str, xr.Dataset], *, form: str = "wide") -> pd.DataFrame:
    """The table of a Dataset, or of all of a tree's children."""
    require_choice("form", form, ("wide", "long"))
    if isinstance(run, dict):
        parts, attributes = (
            list(_under_children(for_each_variant(lambda child: _parts(child)[0], run))),
            dict[Hashable, Any](),
        )
    else:
        parts, attributes = _parts(run)
    # Only the mark can say that an empty row is a draw. If one run needs it, a run without it would look unmarked.
    if any(part.has_empty_draws() for part in parts):
        for part in parts:
            part.variables[names.PRESENT] = xr.Variable((), np.nan if part.is_unexplained else 1.0)
    levels = list(dict.fromkeys(level for part in parts for level in part.labels))
    table = (_wide if form == "wide" else _long)(parts, levels)
    table.attrs = attributes
    return table


def _parts(run: xr.Dataset) -> tuple[list[_Rows], dict[Hashable, Any]]:
    """Each run's rows, and what the table's attributes must say for it to be read back."""
    runs = Runs(run.drop_vars([name for name in run.data_vars if names.group_of(name) and not _is_selected(run[name])]))
    runs = runs.holding(runs.data.compute())
    # A reader knows a factor by its following from `variant`, so the factors of another dimension stay out.
    factors = [] if runs.dims != (VARIANT,) else list(run_factors(runs))
    others = [name for name in run_factors(runs) if name not in (*factors, *run_groups(runs))]
    levels = run_levels(runs, [*others, PARAMETER, _VALUE], with_names=True)
    parts = [
        _Rows(Runs(single), {name: labels[position] for name, labels in levels.items()})
        for position, (_, single) in enumerate(each_run(runs))
    ]
    attributes: dict[Hashable, Any] = {}
    if along := [name for name in levels if name not in (VARIANT, *factors)]:
        attributes[names.RUNS_ATTRIBUTE] = along
    if factors and VARIANT not in run_levels(runs):
        attributes[names.KEYED_ATTRIBUTE] = "yes"
    return parts, attributes


def _under_children(children: dict[str, list[_Rows]]) -> Iterator[_Rows]:
    """A child's own variants are named like paths: `child/variant`."""
    for child, parts in children.items():
        for part in parts:
            inner = part.labels.pop(VARIANT, None)
            part.labels = {VARIANT: child if inner is None else f"{child}/{inner}", **part.labels}
            yield part


def _is_selected(array: xr.DataArray) -> bool:
    return names.SELECTED_ATTRIBUTE in array.attrs


def _columns(runs: Runs) -> dict[Hashable, xr.Variable]:
    """The variables with draws, then the marks and facts that every row repeats."""
    run, marks = runs.data, runs.marks
    variables = {name: v for name, v in with_draws(run).items() if not names.is_mark(name)}
    if alone := [name for name, v in variables.items() if CHAIN not in v.dims and not names.is_statistic(name)]:
        raise ValueError(f"{alone[0]!r} has no chains, so it has no rows among the others. Leave it out with select().")
    for mark, holds in ((names.WARMUP_REMOVED, marks.warmup_removed[0]), (names.ENSEMBLE, marks.ensemble[0])):
        if holds.any():
            variables[mark] = xr.Variable((), np.int8(1)) if holds.all() else xr.Variable(CHAIN, presence_values(holds))
    for fact in (names.NESTED, names.PARETO_K, names.PRIOR_ONLY, MISSED_MASS):
        if fact in run.variables and not run.variables[fact].ndim:
            variables[fact] = run.variables[fact]
    if names.LOG_WEIGHT in run.coords:
        variables[names.LOG_WEIGHT] = run.variables[names.LOG_WEIGHT]
    return variables


def _wide(parts: list[_Rows], levels: list[Hashable]) -> pd.DataFrame:
    tables = list(map(_one_wide, parts))
    if not levels:
        return tables[0]
    names.require_free({name for table in tables for name in table.columns}, levels)
    return pd.concat(tables, keys=[tuple(map(part.labels.get, levels)) for part in parts], names=levels)


def _one_wide(part: _Rows) -> pd.DataFrame:
    # Neighbours of one type share a block, since pandas is slow to join many.
    groups: list[tuple[list[np.ndarray], list[str]]] = []
    for name in part.variables:
        values = part.values(name)
        if not groups or groups[-1][0][0].dtype != values.dtype:
            groups.append(([], []))
        groups[-1][0].append((values if part.kept is None else values[part.kept]).reshape(part.size, -1))
        groups[-1][1].extend(part.names(name))
    index = part.index()
    blocks = [pd.DataFrame(np.concatenate(arrays, axis=1), index, labels, copy=False) for arrays, labels in groups]
    return blocks[0] if len(blocks) == 1 else pd.concat(blocks, axis=1) if blocks else pd.DataFrame(index=index)


def _long(parts: list[_Rows], levels: list[Hashable]) -> pd.DataFrame:
    """Each column is made once, at its final size, and labels take as few bytes as is safe."""
    names.require_free([PARAMETER, _VALUE], levels)
    elements = [[label for name in part.variables for label in part.names(name)] for part in parts]
    widths, heights = [len(own) for own in elements], [part.size for part in parts]
    columns: dict[Hashable, Any] = {}
    for level in levels:
        labels = _compact(pd.Index([part.labels.get(level) for part in parts]))
        columns[level] = labels.repeat(np.multiply(widths, heights))
    indexes = [part.index() for part in parts]
    for dim in (CHAIN, DRAW):
        each = [index.get_level_values(dim) for index in indexes]
        columns[dim] = _tiled(_compact(each[0].append(each[1:])), heights, widths)
    parameters = _compact(pd.Index([label for own in elements for label in own], dtype=object))
    columns[PARAMETER] = parameters.repeat(np.repeat(heights, widths))
    columns[_VALUE] = _values(parts, int(np.dot(widths, heights)))
    return pd.DataFrame(columns, copy=False)


def _compact(labels: pd.Index) -> Any:
    """Text as a categorical, in order of appearance, and whole numbers in four bytes."""
    if labels.dtype.kind == "O":
        codes, distinct = labels.factorize()
        return pd.Categorical.from_codes(codes, distinct.tolist())
    values = labels.to_numpy()
    is_small = values.dtype == np.int64 and np.abs(values).max(initial=0) < 2**30
    return values.astype(np.int32) if is_small else values


def _tiled(labels: Any, heights: list[int], widths: list[int]) -> Any:
    """Each part's stretch of the labels, once for each of its elements."""
    if isinstance(labels, pd.Categorical):
        return pd.Categorical.from_codes(_tiled(labels.codes, heights, widths), dtype=labels.dtype)
    out, start = np.empty(int(np.dot(widths, heights)), labels.dtype), 0
    for own, width in zip(np.split(labels, np.cumsum(heights)[:-1]), widths):
        out[start : (start := start + width * len(own))].reshape(width, len(own))[:] = own
    return out


def _values(parts: list[_Rows], size: int) -> np.ndarray:
    kinds = {variable.dtype.kind for part in parts for variable in part.variables.values()}
    out, start = np.empty(size, float if kinds <= set("biuf") else complex if kinds <= set("biufc") else object), 0
    for part in parts:
        for name in part.variables:
            values = np.moveaxis(part.values(name), (0, 1), (-2, -1))
            if values.dtype.kind in "mM":  # NumPy would make whole numbers of them.
                values = pd.Index(values.ravel()).to_numpy(object).reshape(values.shape)
            shape = values.shape if part.kept is None else (*values.shape[:-2], part.size)
            target = out[start : (start := start + int(np.prod(shape)))].reshape(shape)
            if part.kept is None:
                target[...] = values
            else:
                for element in np.ndindex(shape[:-1]):
                    target[element] = values[element][part.kept]
    return out
