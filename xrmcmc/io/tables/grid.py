"""Where each row of a table belongs among variants, chains and draws."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.io.limits import require_memory
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT

Coded = tuple[np.ndarray, np.ndarray]  # Each row's position among some labels, and the labels.


class RowError(ValueError):
    """A fault in one row, which a file's reader can turn into a line number."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


@dataclass
class Keys:
    """Each row's labels by dimension, and what the table itself calls each key."""

    rows: int
    labels: dict[Hashable, Any] = field(default_factory=dict)
    headings: dict[Hashable, str] = field(default_factory=dict)

    @property
    def draw_name(self) -> str:
        return self.headings.get(DRAW, DRAW)


@dataclass
class Grid:
    """The cell of each row, counting through `dims` in C order."""

    dims: tuple[Hashable, ...]
    coords: dict[Hashable, Any]
    cells: np.ndarray
    present: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.coords[dim]) for dim in self.dims)

    @property
    def element_dims(self) -> tuple[Hashable, ...]:
        return self.dims[self.present.ndim :]

    @property
    def occupied(self) -> np.ndarray:
        """Which cells have a row."""
        if not self.element_dims:
            return self.present
        occupied = np.zeros(self.shape, bool)
        occupied.reshape(-1)[self.cells] = True
        return occupied

    @property
    def padding(self) -> int:
        return max(math.prod(self.shape) - len(self.cells), 0)

    def place(self, matrix: np.ndarray) -> np.ndarray:
        """Rearrange a (row, column) matrix as (*dims, column): a view, if the rows are in order."""
        size, width = math.prod(self.shape), matrix.shape[1]
        if size == len(self.cells) and (self.cells[1:] > self.cells[:-1]).all():
            return matrix.reshape(*self.shape, width)
        dtype, kind = matrix.dtype, matrix.dtype.kind
        if self.present.all() and not self.padding:
            placed = np.empty((size, width), dtype)
        else:
            dtype = np.dtype(float) if kind in "biu" else dtype
            placed = np.full((size, width), "NaT" if kind in "mM" else np.nan, dtype)
        placed[self.cells] = matrix
        return placed.reshape(*self.shape, width)


def factorize(labels: Any, what: Hashable, *, ordered: bool) -> Coded:
    """Code labels in order of first appearance, or ascending if they are numbers and `ordered`."""
    if ordered and labels.dtype.kind in "iuf" and (coded := _code_counts(np.asarray(labels))) is not None:
        return coded
    codes, distinct = pd.factorize(labels, sort=ordered and labels.dtype.kind in "iuf")
    if codes.min() < 0:
        row = int(codes.argmin())
        raise RowError(f"Row {row + 1:,} of the table has no {what}. Fill it in or remove the row.", row)
    distinct = np.asarray(distinct)
    if what == CHAIN and distinct.dtype.kind == "f" and np.isinf(distinct).any():
        row = int(np.isinf(distinct)[codes].argmax())
        raise RowError(f"Row {row + 1:,} of the table has an infinite {what}. Mend or remove the row.", row)
    if distinct.dtype.kind == "f" and (np.abs(distinct) < 2**53).all() and (distinct % 1 == 0).all():
        return codes, distinct.astype(np.int64)
    if distinct.dtype == object and all(isinstance(label, str) for label in distinct):
        return codes, distinct.astype(str)
    return codes, distinct


def _code_counts(labels: np.ndarray) -> Coded | None:
    """Code whole numbers in a narrow range by lookup, which is several times faster than hashing. None for others."""
    low, high = float(labels.min()), float(labels.max())
    if not (high - low <= 16 * len(labels) and abs(low) < 2**52):
        return None
    offsets = labels.astype(np.int64)
    if labels.dtype.kind == "f" and (offsets != labels).any():
        return None
    offsets -= int(low)
    seen = np.zeros(int(high - low) + 1, bool)
    seen[offsets] = True
    return offsets if seen.all() else (np.cumsum(seen) - 1)[offsets], np.flatnonzero(seen) + int(low)


def lay_out(keys: Keys, parameters: Coded | None = None) -> Grid:
    """Place the rows. Rows may share a cell only if their `parameters` differ."""
    rows, labels = keys.rows, keys.labels
    coded = {dim: factorize(own, dim, ordered=dim in (CHAIN, DRAW)) for dim, own in labels.items()}
    coded.setdefault(CHAIN, (np.zeros(rows, np.int64), np.array([0])))
    if DRAW not in coded:
        within = pd.DataFrame({position: codes for position, (codes, _) in enumerate(coded.values())})
        coded[DRAW] = factorize(within.groupby(list(within)).cumcount().to_numpy(), DRAW, ordered=True)
    elif coded[DRAW][1].dtype.kind not in "iuf":
        raise ValueError(f"{keys.draw_name!r} must hold numbers, not {str(coded[DRAW][1][0])[:40]!r}.")
    elif coded[DRAW][1].dtype.kind == "f":
        _require_rising(np.asarray(labels[DRAW]), coded, keys.draw_name)
    as_given = dict(coded)
    scalars = {}
    if VARIANT in coded and len(coded[VARIANT][1]) == 1:
        scalars[VARIANT] = coded.pop(VARIANT)[1][0]
    sampled = tuple(dim for dim in (VARIANT, CHAIN, DRAW) if dim in coded)
    dims = sampled + tuple(dim for dim in coded if dim not in sampled)

    present = _occupied(coded, sampled) if math.prod(len(coded[d][1]) for d in sampled) <= rows else None
    if present is None or not present.all():
        coded[DRAW] = _align_draws(coded)
        present = _occupied(coded, sampled)
    cells = _cells(coded, dims)
    _require_distinct(cells, as_given, parameters, keys.draw_name)
    return Grid(dims, {dim: coded[dim][1] for dim in dims} | scalars, cells, present)


def _require_rising(labels: np.ndarray, coded: dict[Hashable, Coded], name: str) -> None:
    """Fractional draw labels must rise already. 1.000 may mean a thousand, so sorting by them could scramble rows."""
    others = [codes for dim, (codes, _) in coded.items() if dim != DRAW]
    doubtful = (pd.Series(labels).groupby(others).diff() < 0).to_numpy() | np.isinf(labels)
    if doubtful.any():
        row = int(doubtful.argmax())
        raise RowError(
            f"{name!r} is not all whole numbers, and {labels[row]:g} is out of order or infinite. "
            "Number the draws with whole numbers, without thousands separators.",
            row,
        )


def _cells(coded: dict[Hashable, Coded], dims: tuple[Hashable, ...]) -> np.ndarray:
    size = math.prod(len(coded[dim][1]) for dim in dims)
    require_memory(size * 8, "Each column of the table, once padded,", "Check its chain and draw labels.")
    cells = coded[dims[0]][0]
    for dim in dims[1:]:
        cells = cells * len(coded[dim][1]) + coded[dim][0]
    return cells


def _occupied(coded: dict[Hashable, Coded], dims: tuple[Hashable, ...]) -> np.ndarray:
    cells = _cells(coded, dims)
    present = np.zeros([len(coded[dim][1]) for dim in dims], bool)
    present.reshape(-1)[cells] = True
    return present


def _align_draws(coded: dict[Hashable, Coded]) -> Coded:
    """Keep a run's draw labels if its chains agree on them. Otherwise count each chain's from 0.

    Chains disagree when one counter runs through all of them. Warm-up stays negative.
    """
    draws, labels = coded[DRAW]
    chain_count = len(coded[CHAIN][1])
    series = coded[CHAIN][0] + (coded[VARIANT][0] * chain_count if VARIANT in coded else 0)
    pairs, inverse = np.unique(series * len(labels) + draws, return_inverse=True)
    series, draws = np.divmod(pairs, len(labels))
    first_kept = np.searchsorted(pairs, series * len(labels) + np.searchsorted(labels, 0))
    counted = np.arange(len(pairs)) - first_kept
    variants = series // chain_count
    first_labels = pd.Series(draws).groupby([variants, counted]).transform("min").to_numpy()
    renumbered = np.isin(variants, variants[first_labels != draws])
    codes, labels = factorize(np.where(renumbered, counted, labels[draws]), DRAW, ordered=True)
    return codes[inverse], labels


def _require_distinct(
    cells: np.ndarray, coded: dict[Hashable, Coded], parameters: Coded | None, draw_name: str
) -> None:
    if parameters is not None:
        cells, coded = cells * len(parameters[1]) + parameters[0], {**coded, "parameter": parameters}
    if (cells[1:] > cells[:-1]).all():
        return
    ordered = np.sort(cells)
    if (ordered[1:] == ordered[:-1]).any():
        row = int(pd.Index(cells).duplicated().argmax())
        where = ", ".join(
            f"{draw_name.lower() if dim == DRAW else dim} {labels[codes[row]]}"
            for dim, (codes, labels) in coded.items()
            if dim != CHAIN or len(labels) > 1 or labels[0] != 0
        )
        raise RowError(
            f"More than one row has {where}. Remove the repeats, or tell the rows apart: name the column of chains "
            "with chain=, or give the number of chains that stand one below the other with chains=.",
            row,
        )
