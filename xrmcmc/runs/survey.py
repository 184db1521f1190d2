"""What runs a Dataset holds, and where their draws sit."""

import copy
import json
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.runs import conventions as names
from xrmcmc.runs.chunks import on_chunks
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, PRESENT, VARIANT
from xrmcmc.runs.frame import frame_of, mark_suffices
from xrmcmc.runs.padding import Layout, find_layouts, run_axes
from xrmcmc.runs.prepare import as_run, element_dims, is_lazy, is_numeric, with_draws
from xrmcmc.runs.witnesses import axes_that_variables_lack, find_seen

_CHUNK_BYTES = "64MiB"


class Survey:
    """The runs in a Dataset. Surveying a dask-backed one computes nothing.

    Attributes
    ----------
    seen
        Where any variable has a value: None for everywhere, else a NumPy or a dask array.
    dims
        The dimensions that count runs.
    """

    def __init__(self, run: xr.Dataset) -> None:
        self.run = run = as_run(run)
        self.is_split = names.PARENT_CHAIN in run.coords
        self._witnesses = {
            name: v for name, v in with_draws(run).items() if CHAIN in v.dims and is_numeric(v) and 0 not in v.shape
        }
        self.frame = frame_of(run, self._witnesses)
        self._transposed: dict[str, Any] = {}
        witnesses = [self._witnesses[PRESENT]] if mark_suffices(run, self.frame) else list(self._witnesses.values())
        self._adopt(find_seen(witnesses, lambda variable: self.arranged(variable)[0], self.frame))

    def _adopt(self, seen: Any) -> None:
        self.seen: Any = None if isinstance(seen, np.ndarray) and seen.all() else seen
        self.is_settled = self.seen is None or isinstance(self.seen, np.ndarray)
        known = self.seen if self.is_settled else None
        self._axes = run_axes(known, self.frame, axes_that_variables_lack(list(self._witnesses.values()), self.frame))
        self.dims = tuple(self.frame.dims[axis] for axis in self._axes)
        self.layouts = find_layouts(known, self.frame, self._axes, self.frame.chains)

    @property
    def has_variants(self) -> bool:
        """Whether this is, or was cut from, a set of runs, some of which may lack a parameter."""
        run = self.run
        if self.dims or VARIANT in run.coords or names.VARIANT_RECORD in run.variables:
            return True
        was_padded = self.seen is not None or names.PADDED_ATTRIBUTE in run.variables[DRAW].attrs
        lone_labels = (run.variables[name] for name in run.coords if run.variables[name].size == 1)
        return was_padded and any(v.dtype.kind in "OUT" and set(v.dims) <= set(self.frame.dims) for v in lone_labels)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.run.sizes[dim] for dim in self.dims)

    def layout(self, index: tuple[int, ...]) -> Layout:
        """The layout of the run at an index along `dims`."""
        place = dict(zip(self._axes, index))
        return self.layouts[tuple(place.get(axis, 0) % size for axis, size in enumerate(self.layouts.shape))]

    def with_variables(self, variables: Mapping[Any, Any]) -> "Survey":
        """The same runs with more variables, which have no say in what is padding."""
        extended = copy.copy(self)
        extended.run = self.run.drop_vars(list(variables), errors="ignore").assign(variables)
        return extended

    def arranged(self, variable: xr.Variable) -> tuple[Any, tuple[Hashable, ...]]:
        """The data as (frame..., elements..., chain, draw), and the dimensions before the last two."""
        dims = variable.dims
        leading = self.frame.dims + element_dims(variable, self.frame.dims)
        wanted = (*leading, HALF if HALF in dims else CHAIN, DRAW)
        if len(wanted) != len(dims):
            sizes = {**self.run.sizes, CHAIN: 1, **variable.sizes}
            return variable.set_dims({dim: sizes[dim] for dim in wanted}).data, leading
        data = variable.data
        if wanted == dims:
            return data, leading
        axes = [dims.index(dim) for dim in wanted]
        if not is_lazy(variable):
            return data.transpose(axes), leading
        if (key := f"{data.name}{axes}") not in self._transposed:  # Each step of a dask graph is slow to build.
            self._transposed[key] = data.transpose(axes)
        return self._transposed[key], leading

    def restored(self, variable: xr.Variable, data: Any, chain: str = CHAIN) -> xr.Variable:
        """New data in the arranged order, as a variable with the old one's dimension order and attributes."""
        dims = (*self.frame.dims, *element_dims(variable, self.frame.dims), chain, DRAW)
        order = (*(dim for dim in dims if dim not in variable.dims), *variable.dims)
        data = data if order == dims else data.transpose([dims.index(dim) for dim in order])
        return xr.Variable(order, data, variable.attrs, fastpath=data.dtype.kind == "f")

    def seen_by(self, variable: xr.Variable) -> Any:
        """`seen` for a variable, which has chains of its own if it lacks the chain dimension."""
        if self.seen is None or CHAIN in variable.dims:
            return self.seen
        return np.repeat(self.seen.any(axis=-2, keepdims=True), variable.sizes.get(HALF, 1), axis=-2)

    def layouts_of(self, variable: xr.Variable) -> np.ndarray:
        if CHAIN in variable.dims:
            return self.layouts
        return find_layouts(self.seen_by(variable), self.frame, self._axes, variable.sizes.get(HALF, 1))

    def map_chunks(
        self,
        function: Callable[..., np.ndarray],
        variable: xr.Variable,
        tail: tuple[int, ...],
        dtype: Any,
        *more: Any,
    ) -> Any:
        """Lazily call `function(values, seen, *more)` on arranged chunks that hold whole chains.

        The result's last axes have the sizes in `tail`. Each of `more` spans the frame's dimensions.
        """
        import dask.array as da

        values, _ = self.arranged(variable)
        values = da.asarray(values)
        last = values.ndim - 2
        if values.numblocks[last:] != (1, 1):
            values = values.rechunk((*("auto",) * last, -1, -1), block_size_limit=_CHUNK_BYTES)
        frame, whole = tuple(range(len(self.frame.dims))), (last, last + 1)
        arguments: list[Any] = [values, tuple(range(values.ndim))]
        for extra, axes in [(self.seen_by(variable), frame + whole), *((each, frame) for each in more)]:
            chunks = tuple(values.chunks[axis] for axis in axes)
            arguments += [None, None] if extra is None else [da.asarray(extra).rechunk(chunks), axes]
        new_axes = {values.ndim + offset: size for offset, size in enumerate(tail)}
        return on_chunks(function, (*range(last), *new_axes), arguments, dtype, new_axes)

    def settle(self, results: list[Any]) -> list[np.ndarray]:
        """Compute lazy results in one pass, and in the same pass the padding and sampler statistics."""
        import dask

        small = {
            name: v
            for name, v in self.run.variables.items()
            if names.is_statistic(name) and is_lazy(v) and not element_dims(v, self.frame.dims)
        }
        results, seen, loaded = dask.compute(results, self.seen, [v.data for v in small.values()])
        self.run = self.run.assign({name: v.copy(data=data) for (name, v), data in zip(small.items(), loaded)})
        self._adopt(seen)
        return list(results)

    def presence(self) -> xr.Variable:
        """The variable that marks padding: 1 where a chain has a draw, else NaN."""
        shape = (*self.shape, self.frame.chains, len(self.frame.labels))
        if not self.is_settled:
            others = tuple(range(len(self.dims), len(self.frame.dims)))
            present = names.presence_values(self.seen.any(axis=others))
            return xr.Variable((*self.dims, CHAIN, DRAW), present)
        present = np.full(shape, np.nan, np.float32)
        for index in np.ndindex(self.shape):
            layout = self.layout(index)
            for chain, length in zip(layout.chains, layout.lengths):
                present[index][chain, layout.draws[:length]] = 1
        return xr.Variable((*self.dims, CHAIN, DRAW), present)

    def marked(self, mark: str) -> xr.Variable:
        """Which runs have had their warm-up removed, or are ensembles; along the frame's dimensions."""
        run, frame = self.run, {dim: self.run.sizes[dim] for dim in self.frame.dims}
        attributes = {
            **run.variables[DRAW].attrs,
            **(run.variables[CHAIN].attrs if CHAIN in run.variables else {}),
        }
        if mark in run.variables:
            has = run.variables[mark].notnull()
            if CHAIN in has.dims and self.seen is not None:
                has = has | self.presence().isnull()
            if others := [dim for dim in has.dims if dim not in frame]:
                has = has.any([dim for dim in others if dim != CHAIN]).all([dim for dim in others if dim == CHAIN])
        elif mark == names.WARMUP_REMOVED and names.REMOVED_FROM_ATTRIBUTE in attributes and VARIANT in run.coords:
            variants = run.variables[VARIANT]
            listed = json.loads(attributes[names.REMOVED_FROM_ATTRIBUTE])
            has = xr.Variable(variants.dims, np.isin(variants.values.astype(str), listed))
        else:
            attribute = names.ENSEMBLE_ATTRIBUTE if mark == names.ENSEMBLE else names.WARMUP_ATTRIBUTE
            has = xr.Variable((), attribute in attributes)
        return has.set_dims(frame)
