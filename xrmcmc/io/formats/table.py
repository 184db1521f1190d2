"""Plain tables, wide or long, as R, SAS, NIMBLE, Turing and spreadsheets write them."""

import contextlib
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import warn
from xrmcmc.io.joining import require_same_names
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.tables.grid import RowError
from xrmcmc.io.tables.keys import PARAMETER, VALUE, find_keys
from xrmcmc.io.tables.options import TableOptions
from xrmcmc.io.tables.run import table_run
from xrmcmc.io.tables.variables import empty_matrix
from xrmcmc.io.text.cells import Fields, read_cells
from xrmcmc.io.text.dialect import Dialect, find_dialect
from xrmcmc.io.text.file import TextFile
from xrmcmc.io.text.numbers import read_numbers
from xrmcmc.io.text.rows import Rows, require_room, warn_of_cut_rows
from xrmcmc.runs.conventions import DRAW, VARIANT

_ELEMENT = re.compile(r"[0-9\]]\.?$")
_LOOKS_NUMERIC = re.compile(r"[-+(]?[$€£]?\s?-?[.,]?[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?[%)€-]?")

Heading = tuple[str, int]  # A column's name, and how many columns to its left have that name too.


def read_tables(files: Sequence[TextFile], variables: Collection[Hashable] | None, options: TableOptions) -> xr.Dataset:
    """Read tables as the chains of one run."""
    return read_in_dialects(files, [find_dialect(file, options) for file in files], variables, options, is_log=False)


def read_in_dialects(
    files: Sequence[TextFile],
    dialects: Sequence[Dialect],
    variables: Collection[Hashable] | None,
    options: TableOptions,
    *,
    is_log: bool,
) -> xr.Dataset:
    """Read tables whose headers are known. The writer of a log ends every line, and may add to its last vector."""
    fields = [_fields_by_heading(dialect) for dialect in dialects]
    for file, own in zip(files[1:], fields[1:]):
        require_same_names(map(_shown, fields[0]), map(_shown, own), (files[0], file))
    headings = [heading for heading in fields[0] if _may_be_wanted(heading[0], variables)]
    names = [name for name, _ in headings]
    keys = find_keys(names)
    require_room(files, dialects[0].row_bytes, len(names))
    found = [
        Rows(file, own.separator, own.decimal).find(own.offset, ends_lines=is_log) for file, own in zip(files, dialects)
    ]
    layouts = [
        Fields(
            count=len(dialect.names),
            read=[own[heading] for heading in headings],
            as_text=[own[headings[keys[role]]] for role in (PARAMETER, VARIANT) if role in keys],
            blank=[position for position, name in enumerate(dialect.names) if name == ""],
            may_grow=is_log and str(dialect.names[-1]).endswith("]"),
        )
        for dialect, own in zip(dialects, fields)
    ]
    frame = _read_frame(found, layouts, names)
    try:
        run = table_run(frame, options, variables, is_log=is_log, rows_per_file=[rows.count for rows in found])
    except RowError as error:
        raise ValueError(f"{_place(found, error.row % len(frame))}: {error}") from None
    except ValueError as error:
        line = f", line {dialects[0].header.number}" if dialects[0].header else ""
        raise ValueError(f"{files[0]}{line}: {error}") from None
    warn_of_cut_rows(found)
    for rows, layout in zip(found, layouts):
        if layout.grown:
            warn(
                f"{rows.place(min(layout.grown))} has more values than there are column names, as when a vector "
                "grows. Only the named columns are read. They are right if it is the last vector that grows."
            )
    return run


def _fields_by_heading(dialect: Dialect) -> dict[Heading, int]:
    seen: Counter[str] = Counter()
    fields = {}
    for position, name in enumerate(dialect.names):
        if name:
            fields[name, seen[name]] = position
            seen[name] += 1
    return fields


def _shown(heading: Heading) -> str:
    return f"{heading[0]} again" if heading[1] else heading[0]


def _may_be_wanted(name: str, variables: Collection[Hashable] | None) -> bool:
    """Only elements of arrays are skipped, since any other column may be a key or a statistic."""
    if variables is None or "__" in name or not (_ELEMENT.search(name) and ("[" in name or "." in name)):
        return True
    return any(str(variable) in name for variable in variables)


def _read_frame(files: list[Rows], layouts: list[Fields], names: list[str]) -> pd.DataFrame:
    """The rows of all the files, with the numbers in one block."""
    total = sum(rows.count for rows in files)
    require_memory(total * len(names) * 8, str(files[0].file))
    matrix = empty_matrix(total, len(names))
    texts: dict[int, np.ndarray] = {}
    stop = 0
    with progress(sum(rows.size for rows in files)) as advance:
        for rows, fields in zip(files, layouts):
            if not rows.count:
                raise ValueError(f"{rows.file} has no draws.")
            start, stop = stop, stop + rows.count
            if not (fields.as_text or fields.blank):
                # Rows of numbers alone load over twice as fast this way. pandas reads all others.
                with contextlib.suppress(ValueError):
                    read_numbers(rows, matrix[start:stop], np.array(fields.read, int), fields.count, advance)
                    continue
            for column, cells in read_cells(rows, fields, matrix[start:stop], advance).items():
                if column not in texts:
                    texts[column] = np.full(total, None, object)
                texts[column][start:stop] = cells

    frame = pd.DataFrame(matrix, columns=pd.Index(names, dtype=object), copy=False)
    roles = {position: role for role, position in find_keys(names).items()}
    for column, cells in sorted(texts.items()):
        if roles.get(column) not in (PARAMETER, VARIANT):
            has_numbers = roles.get(column) in (DRAW, VALUE) or not np.isnan(matrix[:, column]).all()
            _require_all_text(files, names[column], cells, has_numbers)
        elif roles[column] == PARAMETER and not pd.to_numeric(pd.Series(cells[:100]), errors="coerce").isna().any():
            cells = pd.to_numeric(cells, errors="coerce")  # A parameter that is called `name`, in a wide table.
        frame.isetitem(column, pd.Series(cells, dtype=cells.dtype))
    return frame


def _require_all_text(files: list[Rows], name: str, cells: np.ndarray, has_numbers: bool) -> None:
    """A column is all numbers or all text. Otherwise a slip of the pen would turn draws into labels."""
    codes, words = pd.factorize(cells)
    if not (has_numbers or all(_LOOKS_NUMERIC.fullmatch(word) or word.startswith("#") for word in words)):
        return
    row = int((codes >= 0).argmax())
    if cells[row].lstrip("\ufeff") == name:
        raise ValueError(
            f"{_place(files, row)} repeats the header, so the file holds more than one run or chain. "
            "Cut it there into files of their own."
        )
    raise ValueError(
        f"{_place(files, row)}: {cells[row][:40]!r} in column {name!r} is not a plain number. Mend that line, or "
        "save the table without number formatting. If the table is misread, give sep=, decimal= or header=."
    )


def _place(files: list[Rows], row: int) -> str:
    for rows in files:
        if row < rows.count:
            break
        row -= rows.count
    return rows.place(row)
