"""The runs in a Dataset, and where each one's draws sit."""

import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.numerics.gather import as_slice
from xrmcmc.numerics.scratch import once
from xrmcmc.runs.cells import at_once
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, NESTED, PARENT_CHAIN
from xrmcmc.runs.form import as_run_with_labels
from xrmcmc.runs.reading import read_marks
from xrmcmc.runs.variables import arranged, element_dims
from xrmcmc.runs.weights import read_log_weights


@dataclass(frozen=True, eq=False)
class Layout:
    """Where one run's draws sit, as positions along `chain` and `draw`."""

    chains: np.ndarray
    draws: np.ndarray  # Those that any chain has.
    has: np.ndarray | None  # Which of `draws` each of `chains` has; None if each has all.
    warmup: int = 0  # How many of `draws` are marked as warm-up.
    log_weights: np.ndarray | None = None  # Shaped like `has`; None if all draws weigh the same.
    is_nested: bool = False

    @staticmethod
    def of(present: np.ndarray, labels: np.ndarray) -> "Layout":
        """The layout of the true cells of an array shaped (chain, draw)."""
        chains, draws = np.flatnonzero(present.any(axis=1)), np.flatnonzero(present.any(axis=0))
        has = present[as_slice(chains)][:, as_slice(draws)]
        return Layout(chains, draws, None if has.all() else has, int(np.searchsorted(labels[draws], 0)))

    @once
    def kept(self) -> "Layout":
        """The same without marked warm-up. A chain that has nothing else stays, with a length of 0."""
        if not self.warmup:
            return self
        has = None if self.has is None else self.has[:, self.warmup :]
        log_weights = None if self.log_weights is None else self.log_weights[:, self.warmup :]
        has = None if has is None or has.all() else has
        return Layout(self.chains, self.draws[self.warmup :], has, 0, log_weights, self.is_nested)

    @once
    def pooled_log_weights(self) -> np.ndarray:
        """In the order of `pooled`, for a run that has weights."""
        assert self.log_weights is not None
        return self.log_weights.ravel() if self.has is None else self.log_weights[self.has]

    @once
    def weights(self) -> np.ndarray | None:
        """The weights in the order of `pooled`, summing to 1; NaN if they are all 0, and None if there are none."""
        if self.log_weights is None or not self.size:
            return None
        with np.errstate(invalid="ignore"):
            weights = np.exp(self.pooled_log_weights - self.pooled_log_weights.max())
        return weights / weights.sum()

    @once
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The position along `chain` and along `draw` of each draw, in the order of `pooled`."""
        chains, draws = np.nonzero(np.ones((len(self.chains), len(self.draws)), bool) if self.has is None else self.has)
        return self.chains[chains], self.draws[draws]

    @once
    def lengths(self) -> np.ndarray:
        return np.full(len(self.chains), len(self.draws)) if self.has is None else self.has.sum(axis=1)

    @once
    def size(self) -> int:
        return int(self.lengths.sum())

    @once
    def shortest(self) -> int:
        return int(self.lengths.min(initial=len(self.draws)))

    @once
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @once
    def indexers(self) -> tuple[slice | np.ndarray, slice | np.ndarray]:
        return as_slice(self.chains), as_slice(self.draws)

    @once
    def each_chain(self) -> list["Layout"]:
        """Each chain as a run of its own, with no warm-up marked."""
        only = np.zeros(1, np.intp)
        if self.has is None and self.log_weights is None:
            return [Layout(only, self.draws, None, is_nested=self.is_nested)] * len(self.chains)
        each = []
        for row in range(len(self.chains)):
            own = slice(None) if self.has is None else self.has[row]
            log_weights = None if self.log_weights is None else self.log_weights[row, own][None]
            each.append(Layout(only, self.draws[own], None, 0, log_weights, self.is_nested))
        return each

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """From values shaped (..., chain, draw), the run's draws along one axis, chain after chain."""
        values = values[..., self.indexers[1]][..., self.indexers[0], :]
        return values.reshape(*values.shape[:-2], self.size) if self.has is None else values[..., self.has]


class Runs:
    """A Dataset seen as one or more runs. Only its marks are read, wherever they cover it.

    Attributes
    ----------
    data
        The Dataset, with a chain dimension and rising draw labels.
    dims, shape
        The dimensions that count runs, and their sizes. Both are empty for a single run.
    layouts
        Each run's `Layout`, in C order of `dims`.
    """

    def __init__(self, data: xr.Dataset) -> None:
        data, self.labels = as_run_with_labels(data)
        self.data, self.marks = read_marks(data, self.labels)
        sizes = self.data.sizes
        self.dims = self.marks.dims
        self.shape = tuple(sizes[dim] for dim in self.dims)
        self.chains: int = sizes[CHAIN]
        self.is_split = PARENT_CHAIN in self.data.coords
        if self.marks.present is None:
            warmup = int(np.searchsorted(self.labels, 0))
            whole = Layout(np.arange(self.chains), np.arange(len(self.labels)), None, warmup)
            self.layouts = [whole] * len(self.marks.unexplained)
        else:
            self.layouts = [Layout.of(present, self.labels) for present in self.marks.present]
        log_weights = read_log_weights(self.data, self.marks, self.labels)
        self.is_weighted = log_weights is not None
        self._are_alike = self.marks.present is None and not self.is_weighted and NESTED not in self.data.variables
        if self.is_weighted or NESTED in self.data.variables:
            self.layouts = [
                replace(
                    layout,
                    log_weights=None if own is None else own[np.ix_(layout.chains, layout.draws)],
                    is_nested=nested == 1,
                )
                for layout, own, nested in zip(self.layouts, log_weights or repeat(None), self.per_run(NESTED))
            ]

    def per_run(self, name: Hashable) -> np.ndarray:
        """The greatest value in each run of a variable that describes whole runs; NaN where there is none."""
        if name not in self.data.variables:
            return np.full(len(self), np.nan)
        variable = self.data.variables[name].astype(float)
        variable = variable.max([dim for dim in variable.dims if dim not in self.dims]).compute(**at_once())
        return np.array(arranged(variable, self.dims, self.data.sizes)).ravel()

    def __len__(self) -> int:
        return len(self.layouts)

    @property
    def present(self) -> np.ndarray:
        """Where the runs have draws, in an array that broadcasts to (run, chain, draw)."""
        return np.ones((1, 1, len(self.labels)), np.bool_) if self.marks.present is None else self.marks.present

    def along_runs(self, cells: np.ndarray) -> xr.Variable:
        """An array that broadcasts to (run, chain, draw) as a variable."""
        cells = np.broadcast_to(cells, (len(self), self.chains, cells.shape[-1]))
        return xr.Variable((*self.dims, CHAIN, DRAW), cells.reshape(*self.shape, *cells.shape[1:]))

    def holding(self, data: xr.Dataset) -> "Runs":
        """The same runs with other variables, which have no say in what is padding."""
        other = copy.copy(self)
        other.data = data
        return other

    def arranged(self, variable: xr.Variable) -> Any:
        """A variable's data shaped (run dimensions..., element dimensions..., chain, draw)."""
        dims = (*self.dims, *element_dims(variable, self.dims), HALF if HALF in variable.dims else CHAIN, DRAW)
        sizes: Mapping[Hashable, int] = {}
        if len(dims) != variable.ndim:
            sizes = {**dict(zip(self.dims, self.shape)), CHAIN: 1, **variable.sizes}
        return arranged(variable, dims, sizes)

    def layouts_of(self, variable: xr.Variable) -> np.ndarray:
        """A variable's layouts, in an array that broadcasts along `dims`.

        A variable without a chain dimension is one chain, or two after a split, with every draw of its run.
        """
        shared = self._are_alike
        layouts = self.layouts[:1] if shared else self.layouts
        if CHAIN not in variable.dims:
            if self.is_weighted:
                raise ValueError("The weights belong to chains, so each variable needs a 'chain' dimension. Add it.")
            own = np.arange(variable.sizes.get(HALF, 1))
            layouts = [replace(layout, chains=own, has=None) for layout in layouts]
        return np.fromiter(layouts, object, len(layouts)).reshape((1,) * len(self.dims) if shared else self.shape)


def with_kept_draws(run: xr.Dataset | Runs) -> Runs:
    """The runs in a Dataset, which must have draws after any marked warm-up."""
    runs = run if isinstance(run, Runs) else Runs(run)
    if runs.labels[-1] < 0:
        raise ValueError("There are no draws after warm-up. To study the warm-up itself, call warmup(0) first.")
    return runs


def each_layout(layouts: np.ndarray) -> list[tuple[tuple[int | slice, ...], Layout]]:
    """Each layout in an array from `Runs.layouts_of`, with the index of the runs that have it."""
    return [
        (tuple(i if size > 1 else slice(None) for i, size in zip(index, layouts.shape)), layout)
        for index, layout in zip(np.ndindex(layouts.shape), layouts.flat)
    ]
