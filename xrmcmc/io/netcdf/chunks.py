"""How variables are cut into blocks, on disk and for dask: whole chains, few elements."""

import importlib.util
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.runs.conventions import CHAIN, DRAW, MARKS, VARIANT

Chunks = int | str | Mapping[Any, Any] | None
CHUNK_BYTES = 50_000_000
VARIANTS_BYTES = 2**22  # Small variants share a block of this size, as dask spends a millisecond on each.
_DISK_CHUNK_BYTES = 2**24
_SMALL_BYTES, _MODEST_BYTES, _READ_WHOLE_BYTES = 2**20, 2**28, 2**30


def block_shape(variable: xr.Variable, size: int, unit: Sequence[int] | None = None) -> tuple[int, ...]:
    """A block of about `size` bytes, in multiples of `unit`, with every chain and draw, and one large variant."""
    shape = [length if dim in (CHAIN, DRAW) else 1 for dim, length in zip(variable.dims, variable.shape)]
    cut = [axis for axis, dim in enumerate(variable.dims) if dim not in (CHAIN, DRAW, VARIANT)]
    if unit is not None:
        aligned = [max(unit[axis], 1) if axis in cut else length for axis, length in enumerate(shape)]
        if math.prod(aligned) * variable.dtype.itemsize <= 2 * size:
            shape = aligned
    for axis in reversed(cut):
        units = math.ceil(variable.shape[axis] / shape[axis])
        fitting = max(round(size / max(math.prod(shape) * variable.dtype.itemsize, 1)), 1)
        shape[axis] = min(shape[axis] * _even_share(units, fitting), variable.shape[axis])
    if VARIANT in variable.dims:
        fitting = min(size, VARIANTS_BYTES) // max(math.prod(shape) * variable.dtype.itemsize, 1)
        shape[variable.dims.index(VARIANT)] = _even_share(variable.sizes[VARIANT], max(fitting, 1))
    return tuple(max(length, 1) for length in shape)


def disk_chunks(variable: xr.Variable) -> tuple[int, ...]:
    """The shape of a chunk on disk: the elements of one dask chunk, for as many chains and draws as fill 16 MiB."""
    # A variable of this size is mostly read whole, which is quicker if each chunk holds more elements.
    is_wide = _MODEST_BYTES < variable.nbytes <= _READ_WHOLE_BYTES
    shape = list(block_shape(variable, CHUNK_BYTES * 15 // 8 if is_wide else CHUNK_BYTES))
    for dim in (CHAIN, DRAW):
        if dim in variable.dims:
            axis = variable.dims.index(dim)
            slice_bytes = math.prod(shape) // shape[axis] * variable.dtype.itemsize
            shape[axis] = _even_share(shape[axis], max(_DISK_CHUNK_BYTES // slice_bytes, 1))
    return tuple(shape)


def is_worth_chunking(variable: xr.Variable) -> bool:
    """Whether to store a variable in chunks. They speed up lazy reading, but slow whole reads if they are narrow."""
    if variable.nbytes <= _SMALL_BYTES:
        return False
    return (
        variable.chunks is not None or variable.nbytes > _MODEST_BYTES or has_long_rows(variable, disk_chunks(variable))
    )


def has_long_rows(variable: xr.Variable, chunk: Sequence[int]) -> bool:
    """Whether a chunk covers at least 4 KiB of consecutive memory at a time, so that copying it is efficient."""
    stretch = variable.dtype.itemsize
    for step, length in zip(reversed(chunk), reversed(variable.shape)):
        stretch *= step
        if step < length:
            break
    return stretch >= 4096


def _even_share(length: int, most: int) -> int:
    """The size of as few equal pieces as possible, so that the last is not nearly empty."""
    return math.ceil(length / math.ceil(length / most)) if length else 1


def tiles(shape: Sequence[int], block: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """The slices of every block of an array."""
    return itertools.product(
        *([slice(i, min(i + step, length)) for i in range(0, length, step)] for length, step in zip(shape, block))
    )


def copy_tile(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Copy into `target`. Viewing each row as one item is much faster in NumPy when rows are short."""
    if source.ndim > 1 and source.strides[-1] == target.strides[-1] == source.itemsize:
        row = f"V{source.shape[-1] * source.itemsize}"
        target.view(row)[...] = source.view(row)
    else:
        target[...] = source
    return target


def stays_in_memory(name: Hashable, variable: xr.Variable) -> bool:
    """Whether a data variable is of a kind that is never left lazy."""
    return name in MARKS or variable.ndim == 0 or variable.size == 0 or variable.dtype.kind not in "biufc"


def may_be_lazy(name: Hashable, stored: xr.Dataset) -> bool:
    """Whether a variable of an open file can be left there."""
    return name not in stored.coords and not stays_in_memory(name, stored.variables[name])


def apply_chunks(run: xr.Dataset, chunks: Chunks) -> xr.Dataset:
    """Chunk as the user asks, and by `block_shape` along the dimensions that they leave to us."""
    if chunks is None:
        return run
    if isinstance(chunks, Mapping):
        for dim in chunks:
            require_choice("dimension in chunks=", dim, list(run.dims))
    asked = dict(chunks) if isinstance(chunks, Mapping) else dict.fromkeys(run.dims, chunks)
    asked = {dim: size for dim, size in asked.items() if size not in ("auto", None)}
    changed = {}
    for name in run.data_vars:
        variable = run.variables[name]
        own = {dim: size for dim, size in asked.items() if dim in variable.dims}
        if stays_in_memory(name, variable) or (variable.chunks is not None and not own):
            continue
        if variable.chunks is None:
            own = dict(zip(variable.dims, block_shape(variable, CHUNK_BYTES))) | own
        if isinstance(chunks, str):  # "auto", or a size such as "100MB".
            from dask.utils import parse_bytes

            size = CHUNK_BYTES if chunks == "auto" else parse_bytes(chunks)
            own = dict(zip(variable.dims, block_shape(variable, size)))
        if variable.chunks is None or any(variable.chunksizes[dim] != (size,) for dim, size in own.items()):
            changed[name] = variable.chunk(own)
    return run.assign(changed) if changed else run


def require_chunks(chunks: Chunks) -> None:
    """Refuse a `chunks` that cannot work, before anything is read."""
    if chunks is None:
        return
    if importlib.util.find_spec("dask") is None:
        raise ValueError("chunks= needs dask. Install it with: pip install 'xrmcmc[dask]'")
    if not isinstance(chunks, int | np.integer | str | Mapping) or (np.isscalar(chunks) and not chunks):
        raise ValueError(f"chunks= must be 'auto', a size, or a dict of sizes by dimension, not {chunks!r}.")
