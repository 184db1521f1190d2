"""The layout on disk of a run that is still being sampled, or whose sampler was killed.

Until `run.nc` is finished, the folder `run.nc.unfinished` holds:

- `header.nc`, the run with no draws;
- `draws-<position>.npz`, the draws from that position on, never changed once written;
- `checkpoint.json`, what the sampler needs to go on.

Each file appears whole, by renaming, so neither a reader nor a kill ever meets half of one.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from xrmcmc.run.conventions import DRAW

HEADER = "header.nc"
CHECKPOINT = "checkpoint.json"
_KEY = "variable "  # Keeps a parameter called `file` apart from the arguments of np.savez.


def folder_of(path: str | os.PathLike[str]) -> Path:
    """The folder that holds the run until `path` is written."""
    path = Path(path).expanduser()
    return path.with_name(path.name + ".unfinished")


def segment_path(path: str | os.PathLike[str], position: int) -> Path:
    """The file of the segment that follows `position` stored draws."""
    return folder_of(path) / f"draws-{position:012d}.npz"


def is_unfinished(path: str | os.PathLike[str]) -> bool:
    """Whether a run is streaming to `path`, or stopped before it had written that file."""
    path = Path(path).expanduser()
    return not os.path.exists(path) and os.path.isfile(folder_of(path) / HEADER)


def write_segment(target: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Write the draw labels and each variable's (chain, draw, ...) values."""
    with open(target, "wb") as file:
        np.savez(file, **{_KEY + name: values for name, values in arrays.items()})  # type: ignore[arg-type]


def read_segments(path: str | os.PathLike[str]) -> Iterator[dict[str, np.ndarray]]:
    """Each segment in turn, as `write_segment` was given it."""
    position = 0
    while (source := segment_path(path, position)).exists():
        with np.load(source, allow_pickle=False) as stored:
            arrays = {key.removeprefix(_KEY): stored[key] for key in stored.files}
        yield arrays
        if not arrays[DRAW].size:
            return
        position += arrays[DRAW].size


def read_unfinished(path: str | os.PathLike[str]) -> xr.Dataset:
    """The run so far, in memory. The sampler is not disturbed."""
    path = Path(path).expanduser()
    try:
        header = xr.load_dataset(folder_of(path) / HEADER, engine="netcdf4")
        segments = list(read_segments(path))
    except OSError:
        if not path.exists():
            raise
    if path.exists():  # The sampler finished meanwhile, and may have cleared segments away.
        return xr.load_dataset(path, engine="netcdf4")
    variables = {}
    for name, variable in header.variables.items():
        values = variable.values
        if DRAW in variable.dims and segments:
            parts = [segment.pop(str(name)) for segment in segments]
            values = np.concatenate(parts, axis=variable.get_axis_num(DRAW))
        variables[name] = xr.Variable(variable.dims, values, variable.attrs)
    return xr.Dataset(variables, attrs=header.attrs)
