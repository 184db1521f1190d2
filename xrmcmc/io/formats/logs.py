"""Logs from MrBayes, BEAST and RevBayes: tables whose first column counts the generations."""

import itertools
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import xarray as xr

from xrmcmc.io.formats.table import read_tables
from xrmcmc.io.tables.text import read_lines

_OPENINGS = ("Gen\t", "state\t", "Sample\t", "Iteration\tPosterior", "Iteration\tReplicate_ID")


def is_log(path: Path) -> bool:
    """Whether a text file opens as these programs' logs do."""
    lines = (line for line in read_lines(path) if not line.text.startswith(("#", "[")))
    return any(line.text.startswith(_OPENINGS) for line in itertools.islice(lines, 1))


def read_logs(paths: Sequence[Path], variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read logs as chains. Names are kept, dots and all, and an unfinished last row is left out."""
    return read_tables(paths, variables, log=True)
