"""Many archives as the variants of one study: finding them, and keeping dask's work on them small."""

import glob
import math
import os
import uuid
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from xrmcmc.errors import first_few, warn
from xrmcmc.io.netcdf.chunks import VARIANTS_BYTES
from xrmcmc.io.netcdf.read import read_netcdf
from xrmcmc.io.netcdf.segments import is_unfinished
from xrmcmc.io.paths import PathLike, expand
from xrmcmc.runs.cells import at_once
from xrmcmc.runs.conventions import KEY_ATTRIBUTE
from xrmcmc.runs.variants.stacking import Frame, Places

ARCHIVE_SUFFIXES = (".nc", ".nc4", ".netcdf")
_FEW_TASKS = 4


def archives_at(path: PathLike) -> list[Path]:
    """The archives in a folder, or those that a pattern matches if it matches nothing else."""
    place = Path(path).expanduser()
    if place.is_file() or is_unfinished(place):
        return []
    files = expand(Path(glob.escape(os.fspath(place))) / "*" if place.is_dir() else place)
    archives = [file for file in files if file.suffix.lower() in ARCHIVE_SUFFIXES]
    if not place.is_dir():
        return archives if len(archives) == len(files) else []
    if waiting := [each.stem for each in sorted(place.glob("*.unfinished")) if is_unfinished(each.with_suffix(""))]:
        warn(f"Left out {first_few(waiting)}, whose sampling is unfinished. Repeat the call of sample to finish it.")
    return archives


def is_study(path: PathLike) -> bool:
    """Whether this is a folder whose archives are variants, and not the chains of one run."""
    files = sorted(Path(path).expanduser().glob("*.nc")) if os.path.isdir(os.path.expanduser(path)) else []
    return any(KEY_ATTRIBUTE in read_netcdf(file, [], None).attrs for file in files[:1])


def gather_small(frame: Frame, places: Sequence[Places], arrays: Sequence[Any]) -> Any:
    """Stack small lazy arrays, several to a task. None unless each is one block, fresh from its source.

    `np.stack` would give each a layer of the graph, and dask's time grows with the square of the number of layers.
    """
    import dask.array as da

    size = math.prod(frame.shape) * frame.dtype.itemsize
    if not 0 < size <= VARIANTS_BYTES or not all(_is_fresh(each) for each in arrays if isinstance(each, da.Array)):
        return None
    name, origin = f"variants-{uuid.uuid4().hex}", (0,) * len(frame.shape)
    step = VARIANTS_BYTES // size
    starts = range(0, len(arrays), step)
    graph: dict[Any, Any] = {
        (name, block, *origin): (partial(_read_block, frame, places[at : at + step], arrays[at : at + step]),)
        for block, at in enumerate(starts)
    }
    chunks = (tuple(min(step, len(arrays) - start) for start in starts), *((length,) for length in frame.shape))
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), frame.dtype))


def _is_fresh(array: Any) -> bool:
    """Whether an array is cheap to compute inside another's task, and not held by a cluster."""
    graph = array.__dask_graph__()
    if array.npartitions > 1 or len(graph) > _FEW_TASKS:
        return False
    return any("load-" in layer for layer in graph.layers) or at_once()["scheduler"] == "synchronous"


def _read_block(frame: Frame, places: Sequence[Places], arrays: Sequence[Any]) -> np.ndarray:
    from dask.core import get

    def read(array: Any) -> Any:
        is_lazy = hasattr(array, "__dask_graph__")
        return get(dict(array.__dask_graph__()), [(array.name, *(0,) * array.ndim)])[0] if is_lazy else array

    return frame.filled(places, *map(read, arrays))
