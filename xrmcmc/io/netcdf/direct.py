"""Lazy reading of an archive's small variables straight from their bytes.

The netCDF library takes milliseconds to open a file, and keeps few open. A study of thousands of archives would
spend most of its time on that, once for each variable of each.
"""

import contextlib
import os
import uuid
from collections.abc import Mapping
from functools import partial

import numpy as np
import xarray as xr

from xrmcmc.io.netcdf.chunks import VARIANTS_BYTES, may_be_lazy

Stamp = tuple[int, int]
_CHANGES_VALUES = {"_FillValue", "_Unsigned", "add_offset", "missing_value", "scale_factor"}


def stamp_of(file: str | int) -> Stamp:
    """What changes when a file is replaced."""
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns


def read_small_directly(path: str, stamp: Stamp, groups: Mapping[str, xr.Dataset]) -> None:
    """Give dask each small variable that is stored in one stretch. The groups, by their paths, are changed in place."""
    import dask.array as da
    import h5py

    # Through a Python file, h5py shares no handle with the netCDF library.
    with open(path, "rb") as raw, h5py.File(raw) as file:
        for place, group in groups.items() if stamp_of(raw.fileno()) == stamp else ():
            for name, variable in group.variables.items():
                is_plain = variable.encoding.get("contiguous") and not _CHANGES_VALUES & variable.encoding.keys()
                if not (is_plain and may_be_lazy(name, group) and variable.nbytes <= VARIANTS_BYTES):
                    continue
                stored, dtype = file.get(f"{place}/{name}"), variable.dtype
                if not isinstance(stored, h5py.Dataset) or (offset := stored.id.get_offset()) is None:
                    continue
                if stored.shape == variable.shape and stored.dtype == (np.int8 if dtype.kind == "b" else dtype):
                    key, task = (
                        f"load-{uuid.uuid4().hex}",
                        partial(_read, path, stamp, offset, variable.copy(deep=False)),
                    )
                    chunks, meta = [(size,) for size in variable.shape], np.empty((0,) * variable.ndim, dtype)
                    variable.data = da.Array({(key, *(0,) * variable.ndim): (task,)}, key, tuple(chunks), meta=meta)


def _read(path: str, stamp: Stamp, offset: int, stored: xr.Variable) -> np.ndarray:
    values = np.empty(stored.shape, stored.dtype)
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        file.seek(offset)
        if stamp_of(file.fileno()) == stamp and file.readinto(values.data.cast("B")) == values.nbytes:
            return values
    return stored.values  # The library may still have the old file open. If not, it says that it was replaced.
