"""zarr stores that xarray or ArviZ wrote."""

import importlib.util
from collections.abc import Collection, Hashable
from pathlib import Path
from typing import Any

import xarray as xr

from xrmcmc.io.netcdf.chunks import Chunks
from xrmcmc.io.netcdf.groups import StoredGroups, read_groups


def is_zarr(path: Path) -> bool:
    """Whether a folder is a zarr group, in format 3 or 2."""
    return (path / "zarr.json").is_file() or (path / ".zgroup").is_file()


def read_zarr(store: Any, variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
    """Read a folder, or one of zarr's store objects."""
    if importlib.util.find_spec("zarr") is None:
        raise ValueError(f"Reading {store} needs zarr. Install it with: pip install 'xrmcmc[zarr]'")
    source = str(store.absolute()) if isinstance(store, Path) else store
    try:
        groups = xr.open_groups(source, engine="zarr", chunks=None, cache=False, consolidated=False)
    except (KeyError, ValueError) as error:
        raise ValueError(f"{store} is not a zarr store as xarray writes them ({error}).") from error
    by_key = {tuple(filter(None, name.split("/"))): group for name, group in sorted(groups.items())}
    return read_groups(StoredGroups(str(store), by_key, is_archive=False), variables, chunks)
