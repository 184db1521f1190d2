"""Write runs as netCDF4 archives."""

import contextlib
import errno
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice, warn
from xrmcmc.io.arviz.read import is_arviz_tree
from xrmcmc.io.arviz.write import to_datatree
from xrmcmc.io.atomic import replacing
from xrmcmc.io.forking import library_lock
from xrmcmc.io.netcdf.chunks import CHUNK_BYTES, copy_tile, disk_chunks, is_worth_chunking, tiles
from xrmcmc.io.netcdf.encoding import FORMAT_VERSION, VERSION_ATTRIBUTE, Encoded, encode
from xrmcmc.io.netcdf.without_data import without_data
from xrmcmc.numerics.threads import for_each

_WORTH_COMPRESSING = 2**12
_BATCH_BYTES = 3 * CHUNK_BYTES
_OTHER_FORMATS = re.compile(
    r"\.(csv|tsv|txt|log|p|trace|out|ind|json|jsonl|ya?ml|html?|md|pdf|png|svg|py|ipynb|stan|r|rds|rda|rdata|mat|zarr"
    r"|parquet|feather|arrow|pkl|pickle|np[yz]|xlsx?|ods|sqlite|gz|bz2|xz|zst|zip|tar)"
)


class _Piece(NamedTuple):
    """Some values, perhaps still lazy, and the netCDF variable and slices to write them to."""

    target: Any
    key: Any
    values: Any


def save(
    run: xr.Dataset | xr.DataTree,
    path: str | os.PathLike[str],
    *,
    layout: str = "flat",
    compress: bool = False,
    data: bool = True,
) -> None:
    """Write a run, or a tree of runs, so that `load` gives it back unchanged.

    The file at `path` is wholly old or wholly new whatever happens. `layout="arviz"` writes ArviZ's groups; a tree
    that has them already is written as it is. `data=False` leaves out the model's data. Lazy variables are computed
    piece by piece.
    """
    require_choice("layout", layout, ("flat", "arviz"))
    if not isinstance(run, xr.Dataset | xr.DataTree):
        raise TypeError(f"Only a Dataset or a DataTree can be saved, not a {type(run).__name__}.")
    if _OTHER_FORMATS.fullmatch(suffix := Path(path).suffix.lower()):
        raise ValueError(
            f"save writes netCDF, but the name {os.fspath(path)!r} promises a {suffix} file. End it in .nc, "
            "or use to_dataframe().to_csv() for a table and xarray's to_zarr() for a zarr store."
        )
    if not data:
        run = without_data(run)
    if layout == "arviz" and not is_arviz_tree(run):
        if isinstance(run, xr.DataTree):
            raise ValueError("An ArviZ file holds one run. Save each variant alone, or use layout='flat'.")
        run = to_datatree(run)

    import netCDF4

    foreign: set[str] = set()
    groups = dict(_encode_groups(run, "/", foreign))
    groups["/"].attrs[VERSION_ATTRIBUTE] = FORMAT_VERSION
    with replacing(path) as draft:
        with _writing(draft):
            file = netCDF4.Dataset(draft, "w")
        try:
            with _writing(draft):
                # Defining everything first lets the library write its metadata once.
                pieces = [piece for name in groups for piece in _define(file, name, groups[name], compress)]
            _write(pieces, draft)
        except BaseException:
            with contextlib.suppress(OSError), _writing(draft):
                file.close()
            raise
        with _writing(draft):
            file.close()
    if foreign:
        warn(f"Values of type {first_few(sorted(foreign))} cannot be stored, so the archive has them as text.")


@contextlib.contextmanager
def _writing(draft: Path) -> Iterator[None]:
    """Hold the library's lock, and replace its "HDF error" by the cause."""
    with library_lock():
        try:
            yield
        except (RuntimeError, OSError) as error:
            # The library drops the system's reason, so ask again: a plain write fails for the same one.
            with open(draft, "ab") as file:
                file.write(bytes(2**22))
            cause = getattr(error, "strerror", None) or error
            raise OSError(errno.EIO, f"Could not write, perhaps because the disk is full ({cause})", draft) from error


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
    """One piece for each dask chunk. Pieces of another shape could each need the whole array to be computed."""
    array = variable.data
    if whole_chunks:  # Writing part of a compressed chunk means reading and compressing it again.
        unit = disk_chunks(variable)
        array = array.rechunk([-(-own // step) * step for own, step in zip(array.chunksize, unit)])
    edges = [np.cumsum((0, *sizes)).tolist() for sizes in array.chunks]
    blocks = array.to_delayed()
    for index in np.ndindex(blocks.shape):
        key = tuple(slice(edge[i], edge[i + 1]) for edge, i in zip(edges, index))
        yield _Piece(target, key, blocks[index])


def _write(pieces: list[_Piece], draft: Path) -> None:
    def write(piece: _Piece) -> None:
        values = np.asarray(piece.values)
        if not values.flags.c_contiguous:  # Copied outside the lock, so that another thread can write meanwhile.
            values = copy_tile(values, np.empty(values.shape, values.dtype))
        with _writing(draft):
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
