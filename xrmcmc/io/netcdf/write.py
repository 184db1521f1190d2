"""Write runs as netCDF4 archives."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice, warn
from xrmcmc.io.arviz.read import is_arviz_tree
from xrmcmc.io.arviz.write import to_datatree
from xrmcmc.io.atomic import replacing
from xrmcmc.io.netcdf.chunks import CHUNK_BYTES, copy_tile, disk_chunks, is_worth_chunking, tiles
from xrmcmc.io.netcdf.encoding import FORMAT_VERSION, VERSION_ATTRIBUTE, Encoded, encode
from xrmcmc.io.netcdf.read import library_lock
from xrmcmc.numerics.threads import for_each

_WORTH_COMPRESSING = 2**12
_BATCH_BYTES = 3 * CHUNK_BYTES


class _Piece(NamedTuple):
    target: Any
    key: Any
    values: Any


def save(
    data: xr.Dataset | xr.DataTree,
    path: str | os.PathLike[str],
    *,
    layout: str = "flat",
    compress: bool = False,
) -> None:
    """Write a run, or a tree of runs, so that `load` gives it back unchanged.

    The file at `path` is wholly old or wholly new whatever happens. `layout="arviz"` writes ArviZ's
    groups. A tree that has them already is written as it is. Lazy data is computed piece by piece.
    """
    require_choice("layout", layout, ("flat", "arviz"))
    if not isinstance(data, xr.Dataset | xr.DataTree):
        raise TypeError(f"Only a Dataset or a DataTree can be saved, not a {type(data).__name__}.")
    if layout == "arviz" and not is_arviz_tree(data):
        if isinstance(data, xr.DataTree):
            raise ValueError("An ArviZ file holds one run. Save each variant alone, or use layout='flat'.")
        data = to_datatree(data)

    import netCDF4

    foreign: set[str] = set()
    groups = dict(_encode_groups(data, "/", foreign))
    groups["/"].attrs[VERSION_ATTRIBUTE] = FORMAT_VERSION
    with replacing(path) as draft:
        with _writing(path):
            file = netCDF4.Dataset(draft, "w")
        try:
            with _writing(path):
                # Defining everything first lets the library write its metadata once.
                pieces = [piece for name in groups for piece in _define(file, name, groups[name], compress)]
            _write(pieces, path)
        except BaseException:
            with contextlib.suppress(OSError), _writing(path):
                file.close()
            raise
        with _writing(path):
            file.close()
    if foreign:
        warn(f"Values of type {first_few(sorted(foreign))} cannot be stored, so {path} has them as text.")


@contextlib.contextmanager
def _writing(path: object) -> Iterator[None]:
    with library_lock():
        try:
            yield
        except (RuntimeError, OSError) as error:
            raise OSError(
                f"Could not write {path} ({error}). Is the disk full? Any earlier file is untouched."
            ) from error


def _encode_groups(data: xr.Dataset | xr.DataTree, name: str, foreign: set[str]) -> Iterator[tuple[str, Encoded]]:
    if isinstance(data, xr.Dataset):
        yield name, encode(data, (), foreign)
        return
    # A branch saved alone takes its inherited coordinates along.
    group = encode(data.to_dataset(inherit=name == "/"), data.children, foreign)
    yield name, group
    for child, stored in group.children.items():
        yield from _encode_groups(data.children[child], f"{name}{stored}/", foreign)


def _define(file: Any, name: str, encoded: Encoded, compress: bool) -> Iterator[_Piece]:
    group = file if name == "/" else file.createGroup(name)
    group.set_fill_off()
    group.setncatts(encoded.attrs)
    sizes = {dim: size for variable in encoded.variables.values() for dim, size in variable.sizes.items()}
    for dim, size in sizes.items():
        group.createDimension(dim, size)
    for stored, variable in encoded.variables.items():
        options: dict[str, Any] = {}
        if compress and variable.nbytes > _WORTH_COMPRESSING:
            options = {"compression": "zlib", "complevel": 1, "shuffle": True}
        if options or is_worth_chunking(variable):
            # Chunks are written whole, so a cache would only hold memory.
            options |= {"chunksizes": disk_chunks(variable), "chunk_cache": 1}
        target = group.createVariable(stored, variable.dtype, variable.dims, **options)
        target.set_auto_maskandscale(False)
        target.set_auto_chartostring(False)
        target.setncatts(variable.attrs)
        if not variable.size:
            continue
        if variable.chunks is not None:
            yield from _lazy_pieces(target, variable, bool(compress))
        elif options:
            yield from (_Piece(target, k, variable[k]) for k in tiles(variable.shape, disk_chunks(variable)))
        else:
            yield _Piece(target, ..., variable)


def _lazy_pieces(target: Any, variable: xr.Variable, whole_chunks: bool) -> Iterator[_Piece]:
    """The array's own blocks, since cutting it another way could need all of it for each piece."""
    array = variable.data
    if whole_chunks:  # Writing part of a compressed chunk means reading and compressing it again.
        unit = disk_chunks(variable)
        array = array.rechunk([-(-own // step) * step for own, step in zip(array.chunksize, unit)])
    edges = [np.cumsum((0, *sizes)).tolist() for sizes in array.chunks]
    blocks = array.to_delayed()
    for index in np.ndindex(blocks.shape):
        key = tuple(slice(edge[i], edge[i + 1]) for edge, i in zip(edges, index))
        yield _Piece(target, key, blocks[index])


def _write(pieces: list[_Piece], path: object) -> None:
    def write(piece: _Piece) -> None:
        values = np.asarray(piece.values)
        if not values.flags.c_contiguous:  # One thread gathers while another writes.
            values = copy_tile(values, np.empty(values.shape, values.dtype))
        with _writing(path):
            piece.target[piece.key or ...] = values

    ready = [piece for piece in pieces if isinstance(piece.values, xr.Variable)]
    for_each(write, ready, threads=None if any(p.key is not ... for p in ready) else 1)
    for batch in _batches([piece for piece in pieces if not isinstance(piece.values, xr.Variable)]):
        import dask

        computed = dask.compute(*(piece.values for piece in batch))
        for_each(write, [piece._replace(values=values) for piece, values in zip(batch, computed)])
        del computed


def _batches(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    batch: list[_Piece] = []
    size = 0
    for piece in pieces:
        batch.append(piece)
        size += 8 * int(np.prod([part.stop - part.start for part in piece.key]))
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
