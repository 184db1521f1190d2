"""The layout on disk of a run that is still being sampled, or whose sampler was killed.

Until `run.nc` is finished, the folder `run.nc.unfinished` holds:

- `header.nc`, the run with no draws;
- `draws-<position>.npz`, the draws from that position on, never changed once written. Every chain has each
  of them, so `present__` is not stored;
- `checkpoint.json`, what the sampler needs to go on.

Each file appears whole, by renaming, so neither a reader nor a kill ever meets half of one.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing  # xarray's guide to backends names it, and nothing else makes an array lazy.

from xrmcmc.io.netcdf.encoding import decode, note_of
from xrmcmc.io.netcdf.read import library_lock, read_netcdf
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT
from xrmcmc.runs.marks import mark_present

HEADER = "header.nc"
CHECKPOINT = "checkpoint.json"
LARGEST_EAGER = 200_000_000  # Bytes. A larger streamed run is read on demand.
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


def _segment_files(path: str | os.PathLike[str]) -> Iterator[tuple[Path, np.ndarray]]:
    """Each segment's file and draw labels."""
    position = 0
    while (file := segment_path(path, position)).exists():
        labels = _read(file, DRAW)
        if not labels.size:
            return
        yield file, labels
        position += labels.size


def _read(file: Path, name: str) -> np.ndarray:
    with np.load(file, allow_pickle=False) as stored:
        return stored[_KEY + name]


def read_segments(path: str | os.PathLike[str]) -> Iterator[dict[str, np.ndarray]]:
    """Each segment in turn, as `write_segment` was given it."""
    for file, _ in _segment_files(path):
        with np.load(file, allow_pickle=False) as stored:
            yield {key.removeprefix(_KEY): stored[key] for key in stored.files}


class _Segmented(BackendArray):
    """One (chain, draw, ...) variable, read from the segments when it is indexed."""

    def __init__(self, path: Path, name: str, empty: xr.Variable, files: list[Path], ends: np.ndarray) -> None:
        self._path, self._name, self._files, self._ends = path, name, files, ends
        self.shape, self.dtype = (empty.shape[0], int(ends[-1]), *empty.shape[2:]), empty.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._get)

    def _get(self, key: tuple[int | slice, ...]) -> np.ndarray:
        kept = tuple(slice(k, k + 1) if isinstance(k, int | np.integer) else k for k in key)
        shape = np.broadcast_to(0, self.shape)[kept].shape
        rows, values = np.arange(self.shape[1])[kept[1]], np.empty(shape, self.dtype)
        owners = np.searchsorted(self._ends, rows, side="right")
        try:
            for owner in np.unique(owners):
                stored = _read(self._files[owner], self._name)[kept[0], :, *kept[2:]]
                first, last = np.searchsorted(owners, [owner, owner + 1])
                values[:, first:last] = stored[:, rows[first:last] - self._ends[owner]]
        except FileNotFoundError:  # The run has finished since, and starts with the same draws.
            with read_finished(self._path, lazily=True) as finished:
                values = finished.variables[self._name][:, : self.shape[1]][kept].values
        return values[tuple(slice(None) if isinstance(k, slice) else 0 for k in key)]


def read_unfinished(path: str | os.PathLike[str]) -> xr.Dataset:
    """The run so far: in memory, or read on demand if it is large. The sampler is not disturbed."""
    path = Path(path).expanduser().absolute()
    try:
        header = read_finished(folder_of(path) / HEADER)
        segments = list(_segment_files(path))
    except (OSError, ValueError):
        if not path.exists():
            raise
    if path.exists():  # The sampler finished meanwhile, and may have cleared segments away.
        return mark_present(read_finished(path))
    if not segments:
        return mark_present(header)
    files, ends = [file for file, _ in segments], np.cumsum([labels.size for _, labels in segments])
    variables = {name: variable for name, variable in header.variables.items() if name != PRESENT}
    for name, variable in variables.items():
        if name == DRAW:
            variables[name] = xr.Variable(DRAW, np.concatenate([labels for _, labels in segments]), variable.attrs)
        elif DRAW in variable.dims:
            values = indexing.LazilyIndexedArray(_Segmented(path, str(name), variable, files, ends))
            variables[name] = xr.Variable(variable.dims, values, variable.attrs)
    run = mark_present(xr.Dataset(variables, attrs=header.attrs))
    return run.load() if run.nbytes <= LARGEST_EAGER else run


def read_finished(path: Path, *, lazily: bool = False) -> xr.Dataset:
    """A sampler's archive. A large one stays on disk until it is indexed, with no need for dask."""
    if not lazily and path.stat().st_size <= LARGEST_EAGER:
        run = read_netcdf(path, None, None)
        if not isinstance(run, xr.Dataset):
            raise ValueError(f"{path} holds a tree, not one run.")
        return run
    stored = xr.open_dataset(path, engine="netcdf4", cache=False, decode_times=False, decode_timedelta=False)
    header, original = decode(stored.isel({DRAW: slice(0)})), note_of(stored.attrs).get("names", {})
    variables = dict(header.variables)
    for key, variable in stored.variables.items():
        if DRAW in variable.dims:
            name = original.get(key, key)
            variables[name] = lazy = variable.copy(deep=False)
            lazy.dims, lazy.attrs, lazy.encoding = header[name].dims, header[name].attrs, {}
    run = xr.Dataset(variables, attrs=header.attrs)
    run.set_close(stored.close)
    return run


def join_segments(path: Path, target: Path, attrs: Mapping[str, str]) -> int:
    """Write the archive of the header and all segments, a segment at a time. Return its number of draws."""
    import netCDF4

    draws = sum(labels.size for _, labels in _segment_files(path))
    with library_lock(), netCDF4.Dataset(folder_of(path) / HEADER) as header, netCDF4.Dataset(target, "w") as file:
        _copy_header(header, file, draws)
        file.setncatts(dict(attrs))
        stored = {name: key for key, name in note_of(header.__dict__).get("names", {}).items()}
        start = 0
        for segment in read_segments(path):
            rows = slice(start, start + segment[DRAW].size)
            segment[PRESENT] = np.ones((len(file.dimensions[CHAIN]), segment[DRAW].size), np.float32)
            for name, values in segment.items():
                file[stored.get(name, name)][rows if name == DRAW else np.s_[:, rows]] = values
            start = rows.stop
    return draws


def set_attribute(path: Path, name: str, text: str) -> None:
    """Change one attribute of an archive that `join_segments` wrote."""
    import netCDF4

    with library_lock(), netCDF4.Dataset(path, "a") as file:
        file.setncattr(name, text)


def _copy_header(header: Any, file: Any, draws: int) -> None:
    file.set_fill_off()
    file.setncatts(header.__dict__)
    for name, dimension in header.dimensions.items():
        file.createDimension(name, draws if name == DRAW else len(dimension))
    for name, source in header.variables.items():
        target = file.createVariable(name, source.dtype, source.dimensions)
        target.setncatts(source.__dict__)
        for variable in (source, target):
            variable.set_auto_maskandscale(False)
            variable.set_auto_chartostring(False)
        if DRAW not in source.dimensions:
            target[...] = source[...]
