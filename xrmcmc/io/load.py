"""`load`: find the files, recognise their format, and hand them to its reader."""

import gzip
import os
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.io.forking import delaying_forks
from xrmcmc.io.formats.coda import read_coda
from xrmcmc.io.formats.cosmology import read_weighted_chains
from xrmcmc.io.formats.emcee import read_emcee
from xrmcmc.io.formats.logs import read_logs
from xrmcmc.io.formats.numpyro import read_numpyro
from xrmcmc.io.formats.stan import files_of_fit, read_stan
from xrmcmc.io.formats.table import read_tables
from xrmcmc.io.formats.zarr import read_zarr
from xrmcmc.io.joining import join_chains
from xrmcmc.io.netcdf.chunks import Chunks, apply_chunks, require_chunks
from xrmcmc.io.netcdf.read import read_netcdf
from xrmcmc.io.netcdf.segments import is_unfinished, read_unfinished
from xrmcmc.io.paths import PathLike
from xrmcmc.io.recognition import common_format, find_files
from xrmcmc.io.selection import chosen
from xrmcmc.io.tables.options import Column, TableOptions
from xrmcmc.io.text.file import TextFile

FORMATS = ("netcdf", "zarr", "stan", "coda", "emcee", "getdist", "log", "table")
_ALIASES = {
    "arviz": "netcdf",
    **dict.fromkeys(["cmdstan", "rstan"], "stan"),
    **dict.fromkeys(["jags", "bugs"], "coda"),
    **dict.fromkeys(["cobaya", "cosmomc", "montepython"], "getdist"),
    **dict.fromkeys(["mrbayes", "beast", "revbayes"], "log"),
    "csv": "table",
}


@delaying_forks()
def load(
    paths: PathLike | Iterable[PathLike] | Any,
    *,
    format: str | None = None,
    variables: str | Iterable[str] | None = None,
    chunks: Chunks = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    names: Sequence[str] | None = None,
    chain: Column = None,
    draw: Column = None,
    weight: Column = None,
    chains: int | None = None,
) -> xr.Dataset | xr.DataTree:
    """Read a run from an archive or from another sampler's output.

    Parameters
    ----------
    paths
        A file, a folder, a pattern such as `"output_*.csv"`, the root name of Cobaya or GetDist chains, or a list of
        these. Several files are several chains. Also a cmdstanpy fit, a NumPyro `MCMC` or a zarr store.
    format
        "netcdf" (archives, ArviZ), "zarr", "stan", "coda" (JAGS, BUGS), "emcee", "getdist" (also Cobaya, CosmoMC and
        MontePython), "log" (MrBayes, BEAST, RevBayes and others) or "table". It is recognised if left out.
    variables
        The variables to read. Sampler statistics and marks come too.
    chunks
        "auto", a size such as "100MB", or sizes by dimension. The result is then backed by dask.
    sep, decimal
        A table's separator, where " " is any run of spaces, and its decimal mark, "." or ",".
    encoding
        The encoding of text files that are not UTF-8, such as "cp1252" or "utf-16".
    header
        The number of the line that names a table's columns. The first line of the file is 1.
    names
        Names for a table's columns, if it has none or in place of its own.
    chain, draw
        The columns that label the chains and the draws, if their names are not the usual ones. False says that there
        is no such column.
    weight
        The column of the rows' weights. Whole numbers are repeats and others importance weights; under a name that
        begins with "log" or "ln" they are logarithms. False says that a column such as `weight` is a parameter.
    chains
        How many equally long chains stand one below the other, in a table with no chain column.

    Returns
    -------
    xarray.Dataset or xarray.DataTree
        A DataTree if a tree of variants was saved, and otherwise a Dataset. Chains of unequal length are padded with
        NaN, and `present__` marks the real draws. Saved warm-up has negative draw labels.

    Raises
    ------
    ValueError
        If the files come from different models, a line is faulty, or a table is ambiguous. The message names the
        file and line, or the option that settles it.
    OSError
        If a file is missing or damaged.
    MemoryError
        If the result would not fit in free memory. Nothing large has been read by then.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "draws.csv").write_text("mu;tau\\n0,5;1,5\\n0,7;1,1\\n0,4;1,2\\n0,6;1,9\\n")
    ...     run = load(folder, chains=2)
    >>> run["mu"].values
    array([[0.5, 0.7],
           [0.4, 0.6]])
    """
    options = TableOptions(sep, decimal, encoding, header, names, chain, draw, weight, chains)
    if format is not None:
        require_choice("format", format, (*FORMATS, *_ALIASES))
        format = _ALIASES.get(format, format)
    require_chunks(chunks)
    wanted = None if variables is None else [variables] if isinstance(variables, str) else list(variables)

    packages = {kind.__module__.partition(".")[0] for kind in type(paths).__mro__}
    if packages & {"numpyro", "zarr"}:
        _require_no_table_options(options, f"a {type(paths).__name__}")
        return read_zarr(paths, wanted, chunks) if "zarr" in packages else _some_of(read_numpyro(paths), wanted, chunks)
    given = files_of_fit(paths) if "cmdstanpy" in packages else _as_names(paths)
    if len(given) == 1 and is_unfinished(given[0]):
        return _some_of(read_unfinished(given[0]), wanted, chunks)

    files = [TextFile(path, encoding) for path in find_files(given, encoding)]
    try:
        format = format or common_format(files)
        run = _read(files, format, wanted, chunks, options)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        packed = first_few(file for file in files if file.path.suffix.lower() == ".gz")
        raise OSError(f"{packed}: not a whole gzip file ({error}).") from error
    if format not in ("netcdf", "zarr"):  # An archive comes back as it was saved.
        # Names alone, since a run may be shared and its folders are nobody else's business.
        run.attrs["source_files"] = ", ".join(file.path.name for file in files).encode(errors="replace").decode()
    return run


def _as_names(paths: Any) -> list[PathLike]:
    is_several = isinstance(paths, Iterable) and not isinstance(paths, str) and not hasattr(paths, "mcmc")
    given = list(paths) if is_several else [paths]
    if others := [name for name in given if not isinstance(name, str | os.PathLike)]:
        raise TypeError(
            f"load takes paths, a cmdstanpy fit, a NumPyro MCMC or a zarr store, not a {type(others[0]).__name__}. "
            "See from_arrays, from_dataframe, from_arviz and from_emcee."
        )
    return given


def _some_of(run: xr.Dataset, wanted: list[str] | None, chunks: Chunks) -> xr.Dataset:
    return apply_chunks(run[chosen(run.data_vars, wanted)], chunks)


def _require_no_table_options(options: TableOptions, source: str) -> None:
    if given := options.for_tables_only():
        raise ValueError(f"{given[0]}= is for tables, not for {source}. Leave it out, or give format='table' for text.")


def _read(
    files: list[TextFile], format: str, wanted: list[str] | None, chunks: Chunks, options: TableOptions
) -> xr.Dataset | xr.DataTree:
    if format in ("table", "log"):
        return apply_chunks((read_tables if format == "table" else read_logs)(files, wanted, options), chunks)
    _require_no_table_options(options, f"{files[0]}, which is in the format {format!r}")
    if format == "stan":
        return read_stan(files, wanted, chunks)
    if format in ("coda", "getdist"):
        return apply_chunks((read_coda if format == "coda" else read_weighted_chains)(files, wanted), chunks)
    paths: list[Path] = [file.path for file in files]
    if format == "emcee":
        return apply_chunks(join_chains([read_emcee(path, wanted) for path in paths], paths), chunks)
    parts = [(read_zarr if format == "zarr" else read_netcdf)(path, wanted, chunks) for path in paths]
    if len(parts) == 1:
        return parts[0]
    runs = [part for part in parts if isinstance(part, xr.Dataset)]
    if len(runs) < len(parts):
        raise ValueError(f"{first_few(paths)} include a tree of variants, which is no chain. Load it alone.")
    return join_chains(runs, paths)
