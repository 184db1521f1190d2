"""How a table is written: its separator, its decimal mark, and which line names its columns."""

import re
import statistics
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from xrmcmc.io.tables.columns import KEY_NAMES
from xrmcmc.io.tables.text import Line, as_number, place, read_lines, unquote

_SEPARATORS = "\t;,| "
_SAMPLE_LINES, _SAMPLE_BYTES, _SAMPLE_CELLS = 40, 2**20, 24
_KEY_WORDS = {alias for aliases in KEY_NAMES.values() for alias in aliases}
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass
class Dialect:
    """A table's columns, of which an empty name marks row names, and where its rows begin."""

    names: list[str]
    separator: str
    point: str
    offset: int
    sample: list[list[str]]
    row_bytes: int


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    stop = " \t" if separator == " " else re.escape(separator)
    cell = rf'(?:[^{stop}"\[]++|"[^"]*+"|\[[^\[\]]*+\]|["\[])'
    return re.compile(f"({cell}++)" if separator == " " else f"({cell}*+)(?:{stop}|$)")


def split_cells(text: str, separator: str) -> list[str]:
    """The cells of a line up to the last filled one. Quotes and brackets protect a separator.

    >>> split_cells('"",b[1,2], "a,b",,', ",")
    ['', 'b[1,2]', 'a,b']
    """
    cells = [unquote(cell) for cell in _cell_pattern(separator).findall(text)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _opening(line: Line, separator: str) -> list[str]:
    return split_cells(line.text[: 64 * _SAMPLE_CELLS], separator)[:_SAMPLE_CELLS]


def _numbers(cells: list[str]) -> int:
    return sum(as_number(cell.replace(",", ".")) is not None for cell in cells if cell)


def sniff(path: Path) -> Dialect:
    """Work out the dialect from the first lines."""
    lines: list[Line] = []
    comment = None
    for line in read_lines(path):
        if not line.text.startswith("#"):
            lines.append(line)
            if len(lines) >= _SAMPLE_LINES or (len(lines) > 7 and line.stop - lines[0].start > _SAMPLE_BYTES):
                break
        elif not lines:
            comment = line._replace(text=line.text.lstrip("# "))
    if not lines:
        raise ValueError(f"{path} has no column names and no draws.")
    late = lines[len(lines) // 2 :][:5]
    separator = max(_SEPARATORS, key=lambda candidate: _fit(late, candidate))
    usual = statistics.median_low(_numbers(_opening(line, separator)) for line in late)
    first_row = next((i for i, line in enumerate(lines) if _is_row(_opening(line, separator), usual)), None)
    if first_row is None:
        raise ValueError(f"{path} has no draws: none of its first lines is a row of numbers.")

    header = _header(lines[:first_row], separator) if first_row else comment
    names = split_cells(header.text, separator) if header else []
    rows = [line for line in lines if header is None or line.start > header.start]
    sample = [_opening(line, separator) for line in rows]
    width = len(split_cells(lines[first_row].text, separator))
    if header is None or (not first_row and len(names) != width):
        raise ValueError(f"{place(path, lines[0].start)} holds numbers, not column names. Add a header row.")
    if width == len(names) + 1 and _has_row_names(rows):
        names.insert(0, "")
    point = _decimal_mark(path, separator, sample, rows)
    return Dialect(names, separator, point, header.stop, sample, max(len(line.text) + 1 for line in rows))


def _fit(lines: list[Line], separator: str) -> tuple[bool, float]:
    """How well a separator cuts rows into numbers. Commas between digits may be decimal marks."""
    if not any(separator in line.text for line in lines):
        return False, float(separator == ",")
    rows = [_opening(line, separator) for line in lines]
    share = sum(map(_numbers, rows)) / max(sum(bool(cell) for row in rows for cell in row), 1)
    return share > 0 and max(map(len, rows)) > 1, share + (separator in "\t;") * (share > 0)


def _is_row(cells: list[str], usual: int) -> bool:
    return _numbers(cells) > usual / 2 and not any(cell.lower() in _KEY_WORDS for cell in cells[:3])


def _header(lines: list[Line], separator: str) -> Line:
    """Of the lines above the rows, the fullest, preferring one that names a chain or draw column."""

    def merit(line: Line) -> tuple[bool, int]:
        cells = [cell for cell in split_cells(line.text, separator) if cell]
        keyed = any(cell.lower() in _KEY_WORDS for cell in cells) and not _numbers(cells) == len(cells) - 1 > 0
        return keyed and len(cells) > 1, len(cells)

    merits = [merit(line) for line in lines]
    best = max(reversed(range(len(lines))), key=merits.__getitem__)
    # Of two neighbours that would do equally well, the lower may be units. It is then refused as a row.
    while best and merits[best - 1] == merits[best] > (False, 1) and lines[best - 1].stop == lines[best].start:
        best -= 1
    return lines[best]


def _has_row_names(rows: list[Line]) -> bool:
    """R's write.table gives its row names, quoted or counting from 1, no heading."""
    return all(line.text.startswith('"') for line in rows) or all(
        re.match(rf"\s*{number}\D", line.text) for number, line in enumerate(rows, 1)
    )


def _decimal_mark(path: Path, separator: str, sample: list[list[str]], rows: list[Line]) -> str:
    numeric = [(cell, line) for cells, line in zip(sample, rows) for cell in cells if "," in cell or "." in cell]
    commas = [(cell, line) for cell, line in numeric if "," in cell and as_number(cell, ",") is not None]
    if not commas or sum(as_number(cell) is not None for cell, _ in numeric) > len(commas):
        return "."
    if separator != ";" and all(_MAYBE_THOUSANDS.fullmatch(cell) for cell, _ in commas):
        cell, line = commas[0]
        raise ValueError(
            f"{place(path, line.start)}: the comma in {cell!r} may mark decimals or thousands. "
            "Save the table with decimal points and no thousands separators."
        )
    return ","
