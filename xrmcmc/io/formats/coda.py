"""CODA output from JAGS, OpenBUGS and WinBUGS: an index of line ranges, and a file per chain."""

import os
import re
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.io.joining import require_same_names
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.paths import natural_order
from xrmcmc.io.tables.names import column_order, group_columns, select_groups
from xrmcmc.io.tables.variables import cut_variables
from xrmcmc.io.text.file import TextFile
from xrmcmc.io.text.numbers import read_numbers
from xrmcmc.io.text.rows import Rows
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.marks import mark_present

_INDEX_NAME = re.compile(r"(.*)index0?\.txt", re.IGNORECASE)
_CHAIN_NAME = re.compile(r"(.*?)(?:chain)?([0-9]+)\.txt", re.IGNORECASE)
_TABLE_NAME = re.compile(r".*table[0-9]+\.txt", re.IGNORECASE)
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
        names = [f"{chain.stem}.ind", f"{chain.stem.rstrip('0123456789')}.ind"]
    elif match := _CHAIN_NAME.fullmatch(chain.name):
        names = [f"{match[1]}index0.txt"] * (match[2] == "0") + [f"{match[1]}index.txt"]
    else:
        return None
    beside = os.listdir(chain.parent)
    spelled = {name.lower(): name for name in beside} | {name.lower(): name for name in names if name in beside}
    return next((chain.with_name(spelled[name.lower()]) for name in names if name.lower() in spelled), None)


def _is_pooled(index: Path) -> bool:
    """JAGS writes what it computes from all chains together, such as pD, as a chain 0 with an index of its own."""
    return index.name.lower().endswith("index0.txt")


def _pair(paths: Sequence[Path]) -> list[tuple[Path, Path]]:
    """Each chain with its index. Indexes given alone stand for all their chains."""
    indexes = [path for path in paths if is_index(path)]
    chains = [path for path in paths if not is_index(path) and not _TABLE_NAME.fullmatch(path.name)]
    if not chains:
        for index in indexes:
            found = [path for path in index.parent.iterdir() if (own := _index_of(path)) and own.samefile(index)]
            if not found:
                raise ValueError(f"{index} has no chain files beside it. List the index and the chains.")
            chains += natural_order(found)
    pairs = []
    for chain in chains:
        own = _index_of(chain) or (indexes[0] if len(indexes) == 1 else None)
        if own is None:
            raise ValueError(f"{chain} has no CODA index, such as CODAindex.txt, beside it. List it too.")
        pairs.append((chain, own))
    if not pairs:
        raise ValueError(f"{paths[0]} holds JAGS's means, not draws. Load the folder or the index.")
    return pairs


def _read_index(path: TextFile) -> Index:
    index: Index = {}
    for line in path.lines():
        entry = _ENTRY.fullmatch(line.text.strip())
        if entry is None or not 1 <= int(entry[2]) <= int(entry[3]) or entry[1] in index:
            raise ValueError(f"{path}, line {line.number} should hold a new name, its first line and its last.")
        index[entry[1]] = int(entry[2]) - 1, int(entry[3])
    if not index:
        raise ValueError(f"{path} lists no variables. Monitor some before sampling.")
    return index


def read_coda(files: Sequence[TextFile], variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read the chains. Draws are labelled by iteration, so thinning shows in the labels."""
    pairs, encoding = _pair([file.path for file in files]), files[0].encoding
    pooled = [pair for pair in pairs if _is_pooled(pair[1])]
    run = _read_chains([pair for pair in pairs if pair not in pooled] or pooled, variables, encoding)
    for pair in pooled if len(pooled) < len(pairs) else ():
        shared = _read_chains([pair], None, encoding).isel({CHAIN: 0}, drop=True)
        if shared[DRAW].equals(run[DRAW]):  # Being the same for every chain, these are statistics.
            run = run.assign({f"{name}__": shared[name].expand_dims({CHAIN: run[CHAIN].values}) for name in shared})
        else:
            warn(f"Left out {first_few(shared)}, monitored at other iterations than the chains. Load {pair[0]} alone.")
    return mark_present(run)


def _read_chains(
    pairs: list[tuple[Path, Path]], variables: Collection[Hashable] | None, encoding: str | None
) -> xr.Dataset:
    indexes = {path: _read_index(TextFile(path, encoding)) for path in dict.fromkeys(index for _, index in pairs)}
    first = pairs[0][1]
    for path, index in indexes.items():
        require_same_names(indexes[first], index, (first, path))
    names = tuple(indexes[first])
    groups = select_groups(group_columns(names, "log"), variables)
    wanted = [names[column] for column in column_order(groups)]
    if not wanted:
        raise ValueError("variables= is empty. Name some, or leave it out.")

    files = [Rows(TextFile(chain, encoding), " ").find(0, ends_lines=False) for chain, _ in pairs]
    draws = indexes[first][wanted[0]][1] - indexes[first][wanted[0]][0]
    for rows, (_, path) in zip(files, pairs):
        _require_fit(rows, path, indexes[path], wanted, draws)
    require_memory((len(files) * draws * len(wanted) + 2 * files[0].count) * 8, str(files[0].file))
    # Each element's draws are contiguous, as they are in the file.
    matrix = np.empty((len(wanted), len(files), draws))
    labels = None
    with progress(sum(rows.size for rows in files)) as advance:
        for chain, (rows, (_, path)) in enumerate(zip(files, pairs)):
            lines = np.empty((rows.count, 2), order="F")
            read_numbers(rows, lines, np.arange(2), 2, advance)
            for column, name in enumerate(wanted):
                start, stop = indexes[path][name]
                if labels is None:
                    labels = _iterations(rows, lines[start:stop, 0], start)
                if (differs := lines[start:stop, 0] != labels).any():
                    raise _other_iterations(rows.place(start + int(differs.argmax())), name, wanted[0])
                matrix[column, chain] = lines[start:stop, 1]
    return xr.Dataset(
        cut_variables(np.moveaxis(matrix, 0, -1), groups, (CHAIN, DRAW)),
        {CHAIN: np.arange(1, len(files) + 1), DRAW: labels},
    )


def _require_fit(rows: Rows, path: Path, index: Index, wanted: list[str], draws: int) -> None:
    if rows.count != (promised := max(stop for _, stop in index.values())):
        raise ValueError(
            f"{rows.file} ends at line {rows.count:,}, but {path} describes {promised:,} lines. "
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
