"""Read netCDF: our archives, ArviZ's files, and whatever `to_netcdf` wrote."""

import contextlib
import functools
import json
import warnings
from collections.abc import Collection, Hashable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xarray as xr

from xrmcmc.io.forking import delaying_forks, library_lock
from xrmcmc.io.netcdf.chunks import Chunks
from xrmcmc.io.netcdf.direct import Stamp, read_small_directly, stamp_of
from xrmcmc.io.netcdf.encoding import FORMAT_VERSION, VERSION_ATTRIBUTE, note_of
from xrmcmc.io.netcdf.groups import StoredGroups, read_groups

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
CLASSIC_SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
_DAMAGE = (OSError, RuntimeError, AttributeError, LookupError, TypeError, UnicodeError, json.JSONDecodeError)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors of a damaged file into one that names it."""
    try:
        yield
    except _DAMAGE as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0]
        raise OSError(
            f"{path} cannot be read as netCDF or HDF5 ({cause}). It is truncated, damaged, or still being written."
        ) from error


def _open_unchanged(path: str, stamp: Stamp, mode: Literal["r"]) -> Any:
    """Open a file unless it has changed since it was loaded. Lazy arrays call this later, and in other processes."""
    import netCDF4

    if stamp_of(path) != stamp:
        raise OSError(f"{path} has been replaced since it was loaded with chunks=. Load it again.")
    file = netCDF4.Dataset(path, mode, auto_complex=False)
    waiting = [file] if VERSION_ATTRIBUTE in file.ncattrs() else []
    while waiting:
        group = waiting.pop()
        waiting.extend(group.groups.values())
        for variable in group.variables.values():
            if isinstance(
                variable.chunking(), list
            ):  # Archives are read in whole chunks, so a cache only holds memory.
                variable.set_var_chunk_cache(size=1)
    return file


def _open_groups(path: Path, manager: Any) -> tuple[StoredGroups, dict[str, xr.Dataset]]:
    """The groups, and the same by their paths within the file."""
    with library_lock():
        root = manager.acquire(needs_lock=False)
        version = root.__dict__.get(VERSION_ATTRIBUTE)
    file = StoredGroups(str(path), {}, is_archive=version is not None)
    if file.is_archive and not (isinstance(version, np.integer) and version <= FORMAT_VERSION):
        raise ValueError(
            f"{path} is in archive format {version}, and this xrmcmc reads up to format {FORMAT_VERSION}. "
            "Upgrade xrmcmc."
        )
    times: dict[str, Any] = {"decode_times": False, "decode_timedelta": False} if file.is_archive else {}
    waiting: list[tuple[tuple[str, ...], Any]] = [((), root)]
    by_path = {}
    for key, group in waiting:
        store = xr.backends.NetCDF4DataStore(manager, group=group.path, mode="r", lock=library_lock())
        try:
            file.groups[key] = by_path[group.path] = stored = xr.open_dataset(store, cache=False, **times)
        except ValueError as error:
            raise OSError(str(error)) from error
        original = note_of(stored.attrs).get("children", {}) if file.is_archive else {}
        waiting.extend(((*key, original.get(name, name)), child) for name, child in group.groups.items())
    return file, by_path


@delaying_forks()
def read_netcdf(path: Path, variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
    """Read one file. It stays open only if `chunks` is given."""
    location = str(path.absolute())
    manager = xr.backends.CachingFileManager(_open_unchanged, location, stamp := stamp_of(location), mode="r")
    with contextlib.ExitStack() as closing, reading(path):
        closing.callback(_close, manager)
        is_hdf5 = _checked_signature(path) == HDF5_SIGNATURE
        file, by_path = _open_groups(path, manager)
        if chunks is not None and file.is_archive and is_hdf5:
            read_small_directly(location, stamp, by_path)
        data = read_groups(file, variables, chunks)
        if chunks is not None:
            data.set_close(functools.partial(_close, manager))
            closing.pop_all()
        return data


def _close(manager: Any) -> None:
    with library_lock():
        manager.close(needs_lock=False)


def _checked_signature(path: Path) -> bytes:
    """Refuse a truncated netCDF3 file. The netCDF library would read zeros past its end, so SciPy checks it."""
    with open(path, "rb") as file:
        signature = file.read(8)
    if signature[:4] in CLASSIC_SIGNATURES[:2]:
        from scipy.io import netcdf_file

        # A failed opening warns of its memory map as it is discarded.
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            netcdf_file(path, mmap=True).close()
            return signature
        raise OSError("it ends too soon")
    if signature != HDF5_SIGNATURE and signature[:4] not in CLASSIC_SIGNATURES:
        raise ValueError(f"{path} is not a netCDF file. Leave format= out to have its format recognised.")
    return signature
