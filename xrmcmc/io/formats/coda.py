"""CODA output from JAGS, OpenBUGS and WinBUGS: an index of line ranges, and a file per chain."""

import re
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from xrmcmc.io.joining import require_same_names
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.paths import natural_order
from xrmcmc.io.tables.names import column_order, group_columns, select_groups
from xrmcmc.io.tables.text import Rows, place, read_lines
from xrmcmc.io.tables.variables import cut_variables
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.marks import mark_present

_INDEX_NAME = re.compile(r"(.*)index\.txt", re.IGNORECASE)
_CHAIN_NAME = re.compile(r"(.*?)(?:chain)?[0-9]+\.txt", re.IGNORECASE)
_ENTRY = re.compile(r"(\S.*?)(?<!\s)\s+([0-9]{1,15})\s+([0-9]{1,15})")

Index = dict[str, tuple[int, int]]


def is_index(path: Path) -> bool:
    """Whether a file is named as CODA indexes are."""
    return path.suffix.lower() == ".ind" or bool(_INDEX_NAME.fullmatch(path.name))


def is_coda(path: Path) -> bool:
    """Whether a file is a CODA index, or a chain that has one beside it."""
    return is_index(path) or _index_of(path) is not None


def _index_of(chain: Path) -> Path | None:
    if chain.suffix.lower() == ".out":
        stems = (chain.stem, chain.stem.rstrip("0123456789"))
        names = [f"{stem}.ind" for stem in stems] + [f"{stem}.IND" for stem in stems]
    elif match := _CHAIN_NAME.fullmatch(chain.name):
        names = [f"{match[1]}index.txt", f"{match[1]}Index.txt"]
    else:
        return None
    return next((index for name in names if (index := chain.with_name(name)).is_file()), None)


def _pair(paths: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Each chain with its index. Indexes given alone stand for all their chains."""
    indexes = [path for path in paths if is_index(path)]
    chains = [path for path in paths if not is_index(path)]
    if not chains:
        for index in indexes:
            if not (own := [path for path in index.parent.iterdir() if _index_of(path) == index]):
                raise ValueError(f"{index} has no chain files beside it. List the index and the chains.")
            chains += natural_order(own)
    pairs = []
    for chain in chains:
        found = _index_of(chain) or (indexes[0] if len(indexes) == 1 else None)
        if found is None:
            raise ValueError(f"{chain} has no CODA index, such as CODAindex.txt, beside it. List it too.")
        pairs.append((chain, found))
    return pairs


def _read_index(path: Path) -> Index:
    index: Index = {}
    for line in read_lines(path):
        entry = _ENTRY.fullmatch(line.text.strip())
        if entry is None or not 1 <= int(entry[2]) <= int(entry[3]) or entry[1] in index:
            raise ValueError(f"{place(path, line.start)} should hold a new name, its first line and its last.")
        index[entry[1]] = int(entry[2]) - 1, int(entry[3])
    if not index:
        raise ValueError(f"{path} lists no variables. Monitor some before sampling.")
    return index


def read_coda(paths: Sequence[Path], variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read the chains. Draws are labelled by iteration, so thinning shows in the labels."""
    pairs = _pair(paths)
    indexes = {path: _read_index(path) for path in dict.fromkeys(index for _, index in pairs)}
    first = pairs[0][1]
    for path, index in indexes.items():
        require_same_names(indexes[first], index, (first, path))
    names = tuple(indexes[first])
    groups = select_groups(group_columns(names, "log"), variables)
    wanted = [names[column] for column in column_order(groups)]
    if not wanted:
        raise ValueError("variables= is empty. Name some, or leave it out.")

    files = [Rows.find(chain, 0, ends_lines=False) for chain, _ in pairs]
    draws = indexes[first][wanted[0]][1] - indexes[first][wanted[0]][0]
    for rows, (_, path) in zip(files, pairs):
        _require_fit(rows, path, indexes[path], wanted, draws)
    require_memory((len(files) * draws * len(wanted) + 2 * files[0].count) * 8, str(files[0].path))
    # Each element's draws are contiguous, as they are in the file.
    matrix = np.empty((len(wanted), len(files), draws))
    labels = None
    with progress(sum(rows.size for rows in files)) as advance:
        for chain, (rows, (_, path)) in enumerate(zip(files, pairs)):
            lines = np.empty((rows.count, 2), order="F")
            rows.separator = " "
            rows.read_into(lines, np.arange(2), 2, advance)
            for column, name in enumerate(wanted):
                start, stop = indexes[path][name]
                if labels is None:
                    labels = _iterations(rows, lines[start:stop, 0], start)
                if (differs := lines[start:stop, 0] != labels).any():
                    raise _other_iterations(rows.place(start + int(differs.argmax())), name, wanted[0])
                matrix[column, chain] = lines[start:stop, 1]
    run = xr.Dataset(
        cut_variables(np.moveaxis(matrix, 0, -1), groups, (CHAIN, DRAW)),
        {CHAIN: np.arange(1, len(files) + 1), DRAW: labels},
    )
    return mark_present(run)


def _require_fit(rows: Rows, path: Path, index: Index, wanted: list[str], draws: int) -> None:
    if rows.count != (promised := max(stop for _, stop in index.values())):
        raise ValueError(
            f"{rows.path} ends at line {rows.count:,}, but {path} describes {promised:,} lines. "
            "One of them is cut short, or they come from different runs."
        )
    for name in wanted:
        if index[name][1] - index[name][0] != draws:
            raise _other_iterations(str(path), name, wanted[0])


def _iterations(rows: Rows, numbers: np.ndarray, start: int) -> np.ndarray:
    sound = (np.abs(numbers) < 2**53) & (numbers == np.round(numbers))
    sound[1:] &= numbers[1:] > numbers[:-1]
    if not sound.all():
        raise ValueError(f"{rows.place(start + int(sound.argmin()))} is out of order. Is the index the right one?")
    return numbers.astype(np.int64)


def _other_iterations(where: str, name: str, first: str) -> ValueError:
    return ValueError(
        f"{where}: {name} was monitored at other iterations than {first} in the first chain. "
        "Load what was monitored together, using variables=."
    )
