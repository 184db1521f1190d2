"""`load`: find the files, recognise their format, and hand them to its reader."""

import gzip
import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.io.forking import delaying_forks
from xrmcmc.io.formats.coda import is_coda, is_index, read_coda
from xrmcmc.io.formats.emcee import is_emcee, read_emcee
from xrmcmc.io.formats.logs import is_log, read_logs
from xrmcmc.io.formats.stan import is_stan, read_stan
from xrmcmc.io.formats.table import read_tables
from xrmcmc.io.joining import join_chains
from xrmcmc.io.netcdf.chunks import Chunks, apply_chunks, require_chunks
from xrmcmc.io.netcdf.read import CLASSIC_SIGNATURES, HDF5_SIGNATURE, read_netcdf
from xrmcmc.io.netcdf.segments import is_unfinished, read_unfinished
from xrmcmc.io.paths import PathLike, expand, natural_order
from xrmcmc.io.selection import chosen

FORMATS = ("netcdf", "stan", "coda", "emcee", "log", "table")
_ALIASES = {
    "arviz": "netcdf",
    "cmdstan": "stan",
    "rstan": "stan",
    "jags": "coda",
    "bugs": "coda",
    "mrbayes": "log",
    "beast": "log",
    "revbayes": "log",
    "csv": "table",
}
_NETCDF_SUFFIXES = (".nc", ".nc4", ".netcdf")
_HDF5_SUFFIXES = (".h5", ".hdf5")
_SUFFIXES_IN_FOLDERS = (".csv", ".tsv", ".p", ".log", *_NETCDF_SUFFIXES, *_HDF5_SUFFIXES)


@delaying_forks()
def load(
    paths: PathLike | Iterable[PathLike],
    *,
    format: str | None = None,
    variables: str | Iterable[str] | None = None,
    chunks: Chunks = None,
) -> xr.Dataset | xr.DataTree:
    """Read a run from a file, a folder, a pattern such as `"output_*.csv"`, or a list of them.

    Several files are several chains. `format` is recognised if left out: "netcdf" (archives, ArviZ),
    "stan", "coda", "emcee", "log" (MrBayes, BEAST, RevBayes) or "table". `variables` names those to read;
    sampler statistics and marks come too. With `chunks`, such as "auto", the result is backed by dask.

    An archive of a tree of variants gives a DataTree, and all else a Dataset. Bad input raises ValueError
    or OSError, and what cannot fit in memory raises MemoryError before it is read.
    """
    if format is not None:
        require_choice("format", format, (*FORMATS, *_ALIASES))
        format = _ALIASES.get(format, format)
    require_chunks(chunks)
    wanted = None if variables is None else [variables] if isinstance(variables, str) else list(variables)
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if len(names) == 1 and is_unfinished(names[0]):
        run = read_unfinished(names[0])
        return apply_chunks(run[chosen(run.data_vars, wanted)], chunks)

    files = [file for name in names for path in expand(name) for file in _files_at(path)]
    if not files:
        raise ValueError("No files were given. Name a file, a folder or a pattern.")
    if list(map(str, files)) == sorted(map(str, files)):  # As a shell lists them: 1, 10, 2.
        files = natural_order(files)
    try:
        return _read(files, format or _common_format(files), wanted, chunks)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        packed = first_few(file for file in files if file.suffix.lower() == ".gz")
        raise OSError(f"{packed}: not a whole gzip file ({error}).") from error


def _files_at(path: Path) -> list[Path]:
    """A file, or the output of one run in a folder."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise ValueError(f"{path} is not a regular file. Write its contents to one first.")
    files = natural_order(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if indexes := [file for file in files if is_index(file)]:
        return indexes
    files = [f for f in files if Path(f.name.lower().removesuffix(".gz")).suffix in _SUFFIXES_IN_FOLDERS]
    if not files:
        raise ValueError(f"The folder {path} holds no files of draws. Name the files themselves.")
    return files


def _common_format(files: list[Path]) -> str:
    if any(map(is_index, files)):
        return "coda"
    formats = {_recognise(file): file for file in reversed(files)}
    if len(formats) > 1:
        listed = first_few(f"{file} is {format}" for format, file in formats.items())
        raise ValueError(f"The files are not chains of one run: {listed}. Name those of one run only.")
    return next(iter(formats))


def _recognise(path: Path) -> str:
    with open(path, "rb") as file:
        signature = file.read(8)
    if not signature:
        raise ValueError(f"{path} is empty.")
    if signature == HDF5_SIGNATURE:
        return "emcee" if is_emcee(path) else "netcdf"
    if signature[:4] in CLASSIC_SIGNATURES:
        return "netcdf"
    if path.suffix.lower() in _NETCDF_SUFFIXES + _HDF5_SUFFIXES:
        raise ValueError(f"{path} is not a netCDF or HDF5 file, despite its name. If it is text, give format=.")
    return "coda" if is_coda(path) else "stan" if is_stan(path) else "log" if is_log(path) else "table"


def _read(files: list[Path], format: str, wanted: list[str] | None, chunks: Chunks) -> xr.Dataset | xr.DataTree:
    if format == "stan":
        return read_stan(files, wanted, chunks)
    if format == "emcee":
        return apply_chunks(join_chains([read_emcee(file, wanted) for file in files], files), chunks)
    if format != "netcdf":
        reader = {"coda": read_coda, "log": read_logs, "table": read_tables}[format]
        return apply_chunks(reader(files, wanted), chunks)
    parts = [read_netcdf(file, wanted, chunks) for file in files]
    if len(parts) == 1:
        return parts[0]
    runs = [part for part in parts if isinstance(part, xr.Dataset)]
    if len(runs) < len(parts):
        raise ValueError(f"{first_few(files)} include a tree of variants, which is no chain. Load it alone.")
    return join_chains(runs, files)
