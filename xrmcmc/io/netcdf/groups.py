"""A run or a tree from the groups of an open netCDF file or zarr store, reading only what is wanted."""

import uuid
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass

import numpy as np
import xarray as xr

from xrmcmc.io.arviz.names import POSTERIOR, WARMUP, flat_names, has_arviz_groups
from xrmcmc.io.arviz.read import flatten_groups
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.netcdf.chunks import (
    CHUNK_BYTES,
    Chunks,
    apply_chunks,
    block_shape,
    copy_tile,
    has_long_rows,
    may_be_lazy,
    tiles,
)
from xrmcmc.io.netcdf.encoding import decode, note_of
from xrmcmc.io.netcdf.marks import with_current_marks
from xrmcmc.io.selection import chosen
from xrmcmc.numerics.threads import for_each
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.marks import mark_foreign

_LARGE_BYTES = 2**22
_SILENT_BYTES = 2**30  # Up to this size a variable is read in one call, which is fastest but shows no progress.


@dataclass
class StoredGroups:
    """The groups of an open file by their paths, as lazy Datasets. Those of our archives are still encoded."""

    source: str
    groups: dict[tuple[str, ...], xr.Dataset]
    is_archive: bool

    def names(self, key: tuple[str, ...]) -> dict[Hashable, Hashable]:
        """The data variables of a group, each with its stored name."""
        original = note_of(self.groups[key].attrs).get("names", {}) if self.is_archive else {}
        return {original.get(name, name): name for name in self.groups[key].data_vars}

    def read(self, wanted: dict[tuple[str, ...], list[Hashable]], lazy: bool) -> dict[tuple[str, ...], xr.Dataset]:
        """Some variables of some groups, decoded, in memory or in dask's hands."""
        kept = {}
        for key, names in wanted.items():
            stored, available = self.groups[key], self.names(key)
            kept[key] = stored if len(names) == len(available) else stored[[available[n] for n in names]]
        size = sum(
            variable.nbytes
            for stored in kept.values()
            for name, variable in stored.variables.items()
            if not (lazy and may_be_lazy(name, stored))
        )
        require_memory(size, self.source)
        with progress(size) as advance:
            return {key: self._read_group(stored, lazy, advance) for key, stored in kept.items()}

    def _read_group(self, stored: xr.Dataset, lazy: bool, advance: Callable[[int], object]) -> xr.Dataset:
        for name, variable in stored.variables.items():
            if lazy and may_be_lazy(name, stored):
                unit = variable.encoding.get("chunksizes") or variable.encoding.get("chunks")
                block = block_shape(variable, CHUNK_BYTES, unit)
                if variable.chunks is None:
                    variable.data = variable.chunk(block, name=f"load-{uuid.uuid4().hex}").data
            elif name not in stored.xindexes:
                _load(variable, advance)
            if variable.dtype.names == ("r", "i"):  # How other writers store complex numbers.
                variable.data = variable.data["r"] + 1j * variable.data["i"]
            variable.encoding = {}
        stored.set_close(None)
        stored.encoding = {}
        return decode(stored) if self.is_archive else stored


def _load(variable: xr.Variable, advance: Callable[[int], object]) -> None:
    unit = variable.encoding.get("chunksizes")
    if (
        unit is None
        or variable.dtype.kind not in "iuf"
        or variable.nbytes <= (_SILENT_BYTES if has_long_rows(variable, unit) else _LARGE_BYTES)
    ):
        advance(variable.load().nbytes)
        return
    values = np.empty(variable.shape, variable.dtype)

    def read(key: tuple[slice, ...]) -> None:
        # The copy happens outside the library's lock, so that another thread can read meanwhile.
        advance(copy_tile(np.asarray(variable[key].values, values.dtype), values[key]).nbytes)

    several = max(_LARGE_BYTES // 2 // (int(np.prod(unit)) * values.itemsize), 1)
    tile = np.minimum(unit, variable.shape)
    for axis in reversed(range(variable.ndim)):  # Read several chunks at once, since other writers' may be tiny.
        factor = min(several, -(-variable.shape[axis] // tile[axis]))
        tile[axis], several = tile[axis] * factor, several // factor
    for_each(read, list(tiles(variable.shape, tile.tolist())))
    variable.data = values


def read_groups(file: StoredGroups, variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
    """One run from a single group or from ArviZ's groups, and otherwise a tree of variants."""
    contents = {key: list(file.names(key)) for key in file.groups}
    top = {key[0]: names for key, names in contents.items() if len(key) == 1}
    if POSTERIOR in top and has_arviz_groups(top, file.groups[POSTERIOR,].attrs):
        run = _read_arviz(file, contents, variables, lazy=chunks is not None)
        return apply_chunks(with_current_marks(run) if file.is_archive else run, chunks)

    kept = set(chosen(dict.fromkeys(name for names in contents.values() for name in names), variables))
    groups = file.read({k: [name for name in v if name in kept] for k, v in contents.items()}, chunks is not None)
    mark = with_current_marks if file.is_archive else mark_foreign
    if len(groups) == 1:
        return apply_chunks(mark(groups[()]), chunks)
    return xr.DataTree.from_dict(
        {"/".join(("", *key)) or "/": apply_chunks(mark(run), _chunks_of(run, chunks)) for key, run in groups.items()}
    )


def _read_arviz(
    file: StoredGroups,
    contents: dict[tuple[str, ...], list[Hashable]],
    variables: Collection[Hashable] | None,
    *,
    lazy: bool,
) -> xr.Dataset:
    paths = {key: "/".join(key) or "." for key in contents}
    flat = flat_names({paths[key]: names for key, names in contents.items()})
    kept = set(chosen(dict.fromkeys(flat.values()), variables))
    wanted = {key: [name for name in names if flat[paths[key], name] in kept] for key, names in contents.items()}
    posteriors = [key for key in ((POSTERIOR,), (WARMUP + POSTERIOR,)) if key in wanted]
    groups = file.read({key: names for key, names in wanted.items() if names or key in ((), *posteriors)}, lazy)
    for key in posteriors:
        if not wanted[key]:  # The other groups are still matched to its chains and draws.
            stored = file.groups[key]
            groups[key] = groups[key].assign_coords({d: stored[d].values for d in (CHAIN, DRAW) if d in stored.dims})
    root = groups[()]
    inherited = {paths[key]: group.assign_coords(_inherited(root, group)) for key, group in groups.items()}
    return flatten_groups(inherited, flat, root.attrs)


def _inherited(root: xr.Dataset, group: xr.Dataset) -> dict[Hashable, xr.Variable]:
    return {dim: root.variables[dim] for dim in group.dims if dim in root.coords and dim not in group.coords}


def _chunks_of(run: xr.Dataset, chunks: Chunks) -> Chunks:
    """Variants in a tree need not share dimensions."""
    return {dim: size for dim, size in chunks.items() if dim in run.dims} if isinstance(chunks, dict) else chunks
