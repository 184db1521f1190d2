"""How a table is written: its separator, its decimal mark, and the names of its fields."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from xrmcmc.io.tables.keys import KEY_NAMES
from xrmcmc.io.tables.options import TableOptions
from xrmcmc.io.text.cells import split_cells
from xrmcmc.io.text.file import Line, TextFile, as_number, is_unicode

LONGEST_PREAMBLE = 1000  # Lines, comments and empty ones aside.
_SEPARATORS = "\t;,| "
_SAMPLE_ROWS, _SAMPLE_BYTES, _SAMPLE_CELLS = 40, 2**20, 24
_KEY_WORDS = {alias for aliases in KEY_NAMES.values() for alias in aliases}
_ROW_NAME_HEADINGS = ("", "unnamed: 0", "...1")
_STARTS_WITH_NUMBER = re.compile(r'\s*"?[-+.]?[0-9]')
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")


@dataclass
class Dialect:
    """What the first lines of a table show."""

    names: list[str | None]  # One for each field: None for row names, and "" for a field that is always empty.
    separator: str
    decimal: str
    header: Line | None
    row_bytes: int

    @property
    def offset(self) -> int:
        """The byte at which the rows begin."""
        return self.header.stop if self.header else 0


def find_dialect(file: TextFile, options: TableOptions) -> Dialect:
    """Work out from the first lines whatever the options do not say."""
    header, comment, lines = _first_lines(file, options.header)
    if not lines:
        raise ValueError(f"{file} has no draws." if header else f"{file} has no column names and no draws.")
    late = lines[max(len(lines) // 2, len(lines) - 7) :]
    separator = options.separator or max(_SEPARATORS, key=lambda candidate: _fit(late, candidate))
    if header is None:
        header = _find_header(file, lines, late, separator, comment)
    if header is None and options.names is None:
        raise ValueError(
            f"{file}, line {lines[0].number} holds numbers, not column names. Give the names with names=, "
            "or the number of the line that has them with header=."
        )
    if header is not None and not is_unicode(header.text):
        raise file.not_text(f"{file}, line {header.number}")
    rows = [line for line in lines if header is None or line.number > header.number][:_SAMPLE_ROWS]
    names = _field_names(header, rows, separator) if options.names is None else None
    return Dialect(
        names or _given_names(file, options.names or (), header, rows, separator),
        separator,
        options.decimal or _decimal_mark(file, separator, rows),
        header,
        max(len(line.text) + 1 for line in rows),
    )


def _first_lines(file: TextFile, header_number: int | None) -> tuple[Line | None, Line | None, list[Line]]:
    """The header if its number is given, the last comment at the top, and lines enough to reach some rows."""
    header = comment = None
    lines: list[Line] = []
    numbered = 0
    for line in file.lines():
        if header_number is not None and line.number <= header_number:
            header = _uncommented(line) if line.number == header_number else None
        elif not line.text.startswith("#"):
            lines.append(line)
            numbered = numbered + 1 if _STARTS_WITH_NUMBER.match(line.text) else 0
            is_long = len(lines) > 7 and line.stop - lines[0].start > _SAMPLE_BYTES
            if numbered >= _SAMPLE_ROWS or len(lines) >= LONGEST_PREAMBLE + 7 or is_long:
                break
        elif not lines:
            comment = _uncommented(line)
    if header_number is not None and header is None:
        raise ValueError(f"{file}, line {header_number} is empty or past the end. header= counts every line, from 1.")
    return header, comment, lines


def _uncommented(line: Line) -> Line:
    return line._replace(text=line.text.lstrip("# ")) if line.text.startswith("#") else line


def _first_cells(line: Line, separator: str) -> list[str]:
    return split_cells(line.text[: 32 * _SAMPLE_CELLS], separator)[:_SAMPLE_CELLS]


def _count_numbers(cells: list[str]) -> int:
    return sum(as_number(cell.replace(",", ".")) is not None for cell in cells if cell)


def _fit(lines: list[Line], separator: str) -> tuple[bool, float]:
    """How well a separator cuts rows into numbers. Tabs and semicolons beat commas, which may be decimal marks."""
    if not any(separator in line.text for line in lines):
        return False, float(separator == ",")
    rows = [_first_cells(line, separator) for line in lines]
    share = sum(map(_count_numbers, rows)) / max(sum(bool(cell) for row in rows for cell in row), 1)
    return share > 0 and max(map(len, rows)) > 1, share + (separator in "\t;") * (share > 0)


def _find_header(
    file: TextFile, lines: list[Line], late: list[Line], separator: str, comment: Line | None
) -> Line | None:
    """The fullest line above the rows, or else a comment with a name for each field, as NumPy writes one."""
    usual = statistics.median_low(_count_numbers(_first_cells(line, separator)) for line in late)

    def is_row(line: Line) -> bool:
        cells = _first_cells(line, separator)
        return _count_numbers(cells) > usual / 2 and not any(cell.lower() in _KEY_WORDS for cell in cells[:3])

    def merit(line: Line) -> tuple[bool, int]:
        # The first cell counts even if it is empty, as it is above row names.
        cells = [cell for position, cell in enumerate(split_cells(line.text, separator)) if cell or not position]
        names_a_key = any(cell.lower() in _KEY_WORDS for cell in cells)
        return names_a_key and len(cells) > 1 and _count_numbers(cells) != len(cells) - 1, len(cells)

    first_row = next((position for position, line in enumerate(lines) if is_row(line)), None)
    if first_row is None:
        raise ValueError(
            f"{file} has no draws: none of its first lines is a row of numbers. If they begin further down, "
            "give the number of the line with the column names as header=."
        )
    if first_row == 0:
        width = len(split_cells(lines[0].text, separator))
        return comment if comment and len(split_cells(comment.text, separator)) == width else None
    if first_row == 1:
        return lines[0]
    merits = [merit(line) for line in lines[:first_row]]
    best = max(reversed(range(first_row)), key=merits.__getitem__)
    # Of two neighbours that would do equally well, the lower may hold units. It is then refused as a row.
    while best and merits[best - 1] == merits[best] > (False, 1) and lines[best - 1].number + 1 == lines[best].number:
        best -= 1
    return lines[best]


def _field_names(header: Line | None, rows: list[Line], separator: str) -> list[str | None]:
    """Match the headings to the fields of the rows, which may be more."""
    assert header is not None
    headings = split_cells(header.text, separator, keep_empty_end=True)
    names: list[str | None] = [*headings]
    while names and not names[-1]:
        names.pop()
    first = split_cells(rows[0].text, separator)
    if len(first) == len(headings) + 1 and _have_row_names(rows):
        return [None, *names]
    if len(first) > len(names) and "" not in names and sum(map(bool, first)) == len(names):
        filled = iter(names)  # The rows have empty fields where the header has none.
        return [next(filled) if cell else "" for cell in first]
    names += [""] * (min(len(first), len(headings)) - len(names))
    for position, name in enumerate(names):
        if str(name).lower() not in _ROW_NAME_HEADINGS:
            break
        names[position] = None
    return names


def _given_names(
    file: TextFile, names: Sequence[str], header: Line | None, rows: list[Line], separator: str
) -> list[str | None]:
    """The names of `names=`, in place of any headings."""
    fields = _field_names(header, rows, separator) if header else ["?"] * len(split_cells(rows[0].text, separator))
    if len(names) != (count := sum(map(bool, fields))) or not count:
        raise ValueError(f"{file}, line {rows[0].number} has {count:,} columns, but names= has {len(names):,} names.")
    given = iter(names)
    return [name and next(given) for name in fields]


def _have_row_names(rows: list[Line]) -> bool:
    """R's write.table gives its row names, quoted or counting from 1, no heading."""
    return all(line.text.startswith('"') for line in rows) or all(
        re.match(rf"\s*{number}\D", line.text) for number, line in enumerate(rows, 1)
    )


def _decimal_mark(file: TextFile, separator: str, rows: list[Line]) -> str:
    if not any("," in line.text and (separator != "," or '"' in line.text) for line in rows):
        return "."
    marked = [(cell, line) for line in rows for cell in _first_cells(line, separator) if "," in cell or "." in cell]
    commas = [(cell, line) for cell, line in marked if "," in cell and as_number(cell, ",") is not None]
    if not commas or sum(as_number(cell) is not None for cell, _ in marked) > len(commas):
        return "."
    if separator != ";" and all(_MAYBE_THOUSANDS.fullmatch(cell) for cell, _ in commas):
        cell, line = commas[0]
        raise ValueError(
            f"{file}, line {line.number}: the comma in {cell!r} may mark decimals or thousands. "
            "Give decimal=',' for decimals, or save the table without thousands separators."
        )
    return ","
