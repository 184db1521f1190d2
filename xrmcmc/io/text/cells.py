"""The cells of a table's rows, numbers or text, as pandas reads them."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.io.text.file import as_number, unquote
from xrmcmc.io.text.rows import Block, Rows

# From 3.1 on pandas always rounds correctly. Before, it had to be asked.
_EXACT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


@dataclass
class Fields:
    """The fields of a row. Those that are not named must be empty, unless the row `may_grow`."""

    count: int
    read: Sequence[int]
    as_text: Collection[int] = ()
    blank: Collection[int] = ()
    may_grow: bool = False
    grown: list[int] = field(default_factory=list)  # Filled as the rows are read: those that were longer.


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    stop = " \t" if separator == " " else re.escape(separator)
    cell = rf'(?:[^{stop}"\[]++|"[^"]*+"|\[[^\[\]]*+\]|["\[])'
    return re.compile(f"({cell}++)" if separator == " " else f"({cell}*+){stop}")


def split_cells(text: str, separator: str, *, keep_empty_end: bool = False) -> list[str]:
    """The cells of a line, up to the last filled one. Quotes and brackets protect a separator.

    >>> split_cells('"",b[1,2], "a,b",,', ",")
    ['', 'b[1,2]', 'a,b']
    """
    if separator != " " and '"' not in text and (separator != "," or "[" not in text) and text.isascii():
        cells = [cell.strip() for cell in text.split(separator)]
    else:
        cells = [
            unquote(cell) for cell in _cell_pattern(separator).findall(text if separator == " " else text + separator)
        ]
    while cells and not cells[-1] and not keep_empty_end:
        cells.pop()
    return cells


def read_cells(rows: Rows, fields: Fields, out: np.ndarray, advance: Callable[[int], object]) -> dict[int, np.ndarray]:
    """Fill the columns of `out` with numbers. Return each column that met text, with None where a number stood."""
    texts: dict[int, np.ndarray] = {}

    def parse(block: Block, data: bytes) -> None:
        frame = _read_block(rows, fields, block, data)
        own = slice(block.first_row, block.first_row + len(block.starts))
        for column, position in enumerate(fields.read):
            if (cells := frame[position].to_numpy()[1:]).dtype.kind in "iuf":
                out[own, column] = cells
                continue
            codes, distinct = pd.factorize(cells)
            words = [unquote(str(word)) for word in distinct]
            numbers = [None if position in fields.as_text and word else as_number(word, rows.decimal) for word in words]
            out[own, column] = np.array([*numbers, None], float)[codes]  # An empty cell has the code -1.
            spelled = np.array([*(w if number is None else None for w, number in zip(words, numbers)), None], object)
            if np.array([*(number is None for number in numbers), False])[codes].any():
                if column not in texts:
                    texts.setdefault(column, np.full(rows.count, None, object))
                texts[column][own] = spelled[codes]

    # pandas has a cost for each column of each block.
    rows.in_larger_blocks(min(1 + fields.count // 100, 32)).for_each_block(parse, advance)
    return texts


def _read_block(rows: Rows, fields: Fields, block: Block, data: bytes) -> pd.DataFrame:
    """A block's rows below one of zeros, which tells pandas their width and adds a field to catch longer rows."""
    is_plain = block.starts[0] == 0 and (block.starts[1:] == block.ends[:-1] + 1).all() and b"\r" not in data
    spans = zip(block.starts.tolist(), block.ends.tolist()) if not is_plain else [(0, block.ends[-1])]
    text = b"\n".join([rows.separator.join("0" * (fields.count + 1)).encode(), *(data[a:b] for a, b in spans)])
    options: dict[str, Any] = {
        "sep": r"\s+" if rows.separator == " " else rows.separator,
        "decimal": rows.decimal,
        "dtype": dict.fromkeys(fields.as_text, object) or None,
        "na_values": [""] if fields.as_text else ["", "NA", "NaN", "nan"],
        **_EXACT,
    }

    def read(**more: Any) -> pd.DataFrame | None:
        try:
            frame = pd.read_csv(
                io.BytesIO(text), header=None, keep_default_na=False, skipinitialspace=True, low_memory=False,
                **options, **more,
            )  # fmt: skip
        except (pd.errors.ParserError, UnicodeError):
            return None
        return frame if len(frame) == len(block.starts) + 1 and b"\0" not in text else None

    if (frame := read()) is not None:
        # pandas fills a short row with NaN, so only a row that ends in NaN can be short.
        doubtful = frame[fields.count - 1].isna().to_numpy()
        for position in (*fields.blank, fields.count):
            doubtful = doubtful | frame[position].notna().to_numpy()
        _require_fields(rows, fields, block, data, np.flatnonzero(doubtful[1:]).tolist())
        return frame
    _require_fields(rows, fields, block, data, range(len(block.starts)))
    if (frame := read(usecols=range(fields.count))) is None:
        raise ValueError(f"{rows.place(block.first_row)} or a line below it has misplaced quotes. Mend that line.")
    return frame


def _require_fields(rows: Rows, fields: Fields, block: Block, data: bytes, doubtful: Collection[int]) -> None:
    """Look at rows one by one, to name the line and the fault."""
    for index in doubtful:
        row, line = block.first_row + index, data[block.starts[index] : block.ends[index]]
        try:
            text = line.decode()
        except UnicodeError:
            text = "\0"
        if "\0" in text:
            raise rows.file.not_text(rows.place(row))
        if text.count('"') % 2:
            raise ValueError(f"{rows.place(row)} opens a quotation and does not close it. Mend that line.")
        # In a row, as for pandas, brackets do not protect a separator.
        cells = split_cells(text.replace("[", "("), rows.separator, keep_empty_end=True)
        if any(cells[fields.count :]) and fields.may_grow:
            fields.grown.append(row)
        elif len(cells) < fields.count or any(cells[fields.count :]):
            raise rows.wrong_width(row, len(cells), fields.count)
        if filled := [position for position in fields.blank if cells[position]]:
            raise ValueError(f"{rows.place(row)}: Column {filled[0] + 1} has values but no name. Name it or remove it.")
