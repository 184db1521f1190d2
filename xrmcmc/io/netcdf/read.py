"""Read netCDF: our archives, ArviZ's files, and whatever `to_netcdf` wrote."""

import contextlib
import functools
import json
import os
import uuid
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xarray as xr

from xrmcmc.io.arviz.names import POSTERIOR, WARMUP, flat_names, has_arviz_groups
from xrmcmc.io.arviz.read import flatten_groups
from xrmcmc.io.forking import delaying_forks, library_lock
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.netcdf.chunks import (
    CHUNK_BYTES,
    Chunks,
    apply_chunks,
    block_shape,
    copy_tile,
    has_long_rows,
    stays_in_memory,
    tiles,
)
from xrmcmc.io.netcdf.encoding import FORMAT_VERSION, VERSION_ATTRIBUTE, decode, note_of
from xrmcmc.io.netcdf.marks import with_current_marks
from xrmcmc.io.selection import chosen
from xrmcmc.numerics.threads import for_each
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.marks import mark_foreign

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_LARGE_BYTES = 2**22
_SILENT_BYTES = 2**30  # One call is fastest, but shows no progress.
_DAMAGE = (OSError, RuntimeError, AttributeError, LookupError, TypeError, UnicodeError, json.JSONDecodeError)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Word the netCDF library's errors, and those of a garbled note."""
    try:
        yield
    except _DAMAGE as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0]
        raise OSError(
            f"{path} cannot be read as netCDF or HDF5 ({cause}). It is truncated, damaged, or still being written."
        ) from error


def _stamp(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def _open_unchanged(path: str, stamp: tuple[int, int], mode: Literal["r"]) -> Any:
    """Open a file, as lazy arrays do again later and in other processes, unless it is now another."""
    import netCDF4

    if _stamp(path) != stamp:
        raise OSError(f"{path} has been replaced since it was loaded with chunks=. Load it again.")
    file = netCDF4.Dataset(path, mode, auto_complex=False)
    waiting = [file] if VERSION_ATTRIBUTE in file.ncattrs() else []  # Our blocks are whole chunks.
    while waiting:
        group = waiting.pop()
        waiting.extend(group.groups.values())
        for variable in group.variables.values():
            if isinstance(variable.chunking(), list):  # A cache for each variable would add up to gigabytes.
                variable.set_var_chunk_cache(size=1)
    return file


class _File:
    """The groups of an open file, as lazy Datasets that are still encoded."""

    def __init__(self, path: Path, manager: Any) -> None:
        self.path = path
        self.groups: dict[tuple[str, ...], xr.Dataset] = {}
        with library_lock():
            root = manager.acquire(needs_lock=False)
            version = root.__dict__.get(VERSION_ATTRIBUTE)
        self.is_archive = version is not None
        if self.is_archive and not (isinstance(version, np.integer) and version <= FORMAT_VERSION):
            raise ValueError(
                f"{path} is in archive format {version}, and this xrmcmc reads up to format "
                f"{FORMAT_VERSION}. Upgrade xrmcmc."
            )
        self._open(manager, root, ())

    def _open(self, manager: Any, group: Any, key: tuple[str, ...]) -> None:
        store = xr.backends.NetCDF4DataStore(manager, group=group.path, mode="r", lock=library_lock())
        times: dict[str, Any] = {"decode_times": False, "decode_timedelta": False} if self.is_archive else {}
        try:
            self.groups[key] = stored = xr.open_dataset(store, cache=False, **times)
        except ValueError as error:
            raise OSError(str(error)) from error
        children = self._note(stored).get("children", {})
        for name, child in group.groups.items():
            self._open(manager, child, (*key, children.get(name, name)))

    def _note(self, stored: xr.Dataset) -> dict[str, Any]:
        return note_of(stored.attrs) if self.is_archive else {}

    def names(self, key: tuple[str, ...]) -> dict[Hashable, Hashable]:
        """The data variables of a group, each with its stored name."""
        original = self._note(self.groups[key]).get("names", {})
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
            if not (lazy and _may_be_lazy(name, stored))
        )
        require_memory(size, str(self.path))
        with progress(size) as advance:
            return {key: self._realise(stored, lazy, advance) for key, stored in kept.items()}

    def _realise(self, stored: xr.Dataset, lazy: bool, advance: Callable[[int], object]) -> xr.Dataset:
        for name, variable in stored.variables.items():
            if lazy and _may_be_lazy(name, stored):
                block = block_shape(variable, CHUNK_BYTES, variable.encoding.get("chunksizes"))
                variable.data = variable.chunk(block, name=f"load-{uuid.uuid4().hex}").data
            elif name not in stored.xindexes:
                _load(variable, advance)
            if variable.dtype.names == ("r", "i"):  # How other writers store complex numbers.
                variable.data = variable.data["r"] + 1j * variable.data["i"]
            variable.encoding = {}
        stored.set_close(None)
        stored.encoding = {}
        return decode(stored) if self.is_archive else stored


def _may_be_lazy(name: Hashable, stored: xr.Dataset) -> bool:
    return name not in stored.coords and not stays_in_memory(name, stored.variables[name])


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
        # One thread scatters while another reads.
        advance(copy_tile(np.asarray(variable[key].values, values.dtype), values[key]).nbytes)

    several = max(_LARGE_BYTES // 2 // (int(np.prod(unit)) * values.itemsize), 1)
    tile = np.minimum(unit, variable.shape)
    for axis in reversed(range(variable.ndim)):  # Other writers' chunks may be tiny.
        factor = min(several, -(-variable.shape[axis] // tile[axis]))
        tile[axis], several = tile[axis] * factor, several // factor
    for_each(read, list(tiles(variable.shape, tile.tolist())))
    variable.data = values


@delaying_forks()
def read_netcdf(path: Path, variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
    """Read one file. It stays open only if `chunks` is given."""
    location = str(path.absolute())
    manager = xr.backends.CachingFileManager(_open_unchanged, location, _stamp(location), mode="r")
    with contextlib.ExitStack() as closing, reading(path):
        closing.callback(_close, manager)
        _require_whole(path)
        data = _read(_File(path, manager), variables, chunks)
        if chunks is not None:
            data.set_close(functools.partial(_close, manager))
            closing.pop_all()
        return data


def _close(manager: Any) -> None:
    with library_lock():
        manager.close(needs_lock=False)


def _require_whole(path: Path) -> None:
    """The library reads zeros past the end of a truncated netCDF3 file, where SciPy notices."""
    with open(path, "rb") as file:
        signature = file.read(8)
    if signature[:4] in CLASSIC_SIGNATURES[:2]:
        from scipy.io import netcdf_file

        # A failed opening warns of its memory map as it is discarded.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            return netcdf_file(path, mmap=True).close()
        raise OSError("it ends too soon")
    if signature != HDF5_SIGNATURE and signature[:4] not in CLASSIC_SIGNATURES:
        raise ValueError(f"{path} is not a netCDF file. Leave format= out to have its format recognised.")


def _read(file: _File, variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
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
    file: _File, contents: dict[tuple[str, ...], list[Hashable]], variables: Collection[Hashable] | None, *, lazy: bool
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
