"""Which files a name stands for, and which format they are in."""

from collections.abc import Iterable
from pathlib import Path

from xrmcmc.errors import first_few
from xrmcmc.io.formats.coda import is_coda, is_index
from xrmcmc.io.formats.cosmology import chains_in_folder, chains_of_root, is_weighted_chain
from xrmcmc.io.formats.emcee import is_emcee
from xrmcmc.io.formats.logs import find_log_header
from xrmcmc.io.formats.stan_header import is_profile, is_stan
from xrmcmc.io.formats.zarr import is_zarr
from xrmcmc.io.netcdf.read import CLASSIC_SIGNATURES, HDF5_SIGNATURE
from xrmcmc.io.paths import PathLike, expand, natural_order
from xrmcmc.io.text.file import TextFile

_BINARY_SUFFIXES = (".nc", ".nc4", ".netcdf", ".h5", ".hdf5")
_SUFFIXES_IN_FOLDERS = (".csv", ".tsv", ".p", ".log", ".trace", *_BINARY_SUFFIXES)
# What Cobaya, GetDist and MontePython write beside their chains, and a pattern such as `run*` also matches.
_COMPANIONS = (
    ".paramnames",
    ".ranges",
    ".ini",
    ".yaml",
    ".covmat",
    ".checkpoint",
    ".progress",
    ".param",
    ".py_mcsamples",
)


def find_files(names: Iterable[PathLike], encoding: str | None) -> list[Path]:
    """The files of one run, from the names of files, folders, patterns or roots."""
    files = [file for name in names for path in _paths_of(name) for file in _files_at(path, encoding)]
    if not files:
        raise ValueError("No files were given. Name a file, a folder or a pattern.")
    if list(map(str, files)) == sorted(map(str, files)):  # As a shell lists them: 1, 10, 2.
        files = natural_order(files)
    return [file for file in files if file.suffix.lower() not in _COMPANIONS] or files


def _paths_of(name: PathLike) -> list[Path]:
    try:
        return expand(name)
    except FileNotFoundError:
        if chains := chains_of_root(Path(name).expanduser()):
            return chains
        raise


def _files_at(path: Path, encoding: str | None) -> list[Path]:
    """A file or store, or the output of one run in a folder."""
    if path.is_file() or is_zarr(path):
        return [path]
    if not path.is_dir():
        raise ValueError(f"{path} is not a regular file. Write its contents to one first.")
    files = natural_order(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    found = (
        [file for file in files if is_index(file)]
        or chains_in_folder(path, encoding)
        or [file for file in files if Path(file.name.lower().removesuffix(".gz")).suffix in _SUFFIXES_IN_FOLDERS]
    )
    if not found:
        raise ValueError(f"The folder {path} holds no files of draws. Name the files themselves.")
    return found


def common_format(files: list[TextFile]) -> str:
    """The one format of some files."""
    if any(is_index(file.path) for file in files):
        return "coda"
    formats = {_format_of(file): file for file in reversed(files)}
    if len(formats) > 1:
        listed = first_few(f"{file} is {format}" for format, file in formats.items())
        raise ValueError(f"The files are not chains of one run: {listed}. Name those of one run only.")
    return next(iter(formats))


def _format_of(file: TextFile) -> str:
    path = file.path
    if is_zarr(path):
        return "zarr"
    with open(path, "rb") as stream:
        signature = stream.read(8)
    if not signature:
        raise ValueError(f"{path} is empty.")
    if signature == HDF5_SIGNATURE:
        return "emcee" if is_emcee(path) else "netcdf"
    if signature[:4] in CLASSIC_SIGNATURES:
        return "netcdf"
    if path.suffix.lower() in _BINARY_SUFFIXES:
        raise ValueError(f"{path} is not a netCDF or HDF5 file, despite its name. If it is text, give format=.")
    if is_coda(path):
        return "coda"
    if is_weighted_chain(file):
        return "getdist"
    return "stan" if is_stan(file) or is_profile(file) else "log" if find_log_header(file) else "table"
