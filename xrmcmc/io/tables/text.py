"""Text files of numbers: their first lines, their rows, and errors that name the line."""

import gzip
import io
import re
import threading
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np

from xrmcmc.errors import first_few, warn
from xrmcmc.io.limits import LONGEST_LINE, require_memory
from xrmcmc.io.tables.numbers import SKIP, WORD_PAYLOAD, parse_lines, powers_of_ten
from xrmcmc.numerics.threads import for_each

_BLOCK = 2**20
_FILLER = b' \t,;|"'
_IS_FILLER = np.isin(np.arange(256), list(_FILLER))
_SPREADSHEET_ERRORS = (b"#N/A", b"#NUM!", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NAME?")
_DECIMAL = re.compile(r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "missing", "<na>", ".", "nan(ind)", "-nan(ind)")
_SPELLED = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, np.nan)}


class Line(NamedTuple):
    """A line without its line end, and the byte offsets at which it and the next one start."""

    text: str
    start: int
    stop: int


class Block(NamedTuple):
    """Some whole lines of a file, and where its rows lie among them."""

    offset: int
    size: int
    first_row: int
    starts: np.ndarray
    ends: np.ndarray
    opening: bytes  # To notice that the file has been written again.


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, through gzip if its name ends in `.gz`."""
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else open(path, "rb")


def read_lines(path: Path) -> Iterator[Line]:
    """The lines that hold more than separators. Comments may be in any encoding."""
    with io.TextIOWrapper(open_bytes(path), "utf-8", "surrogateescape", newline="") as file:
        stop = 0
        while line := file.readline(LONGEST_LINE):
            start, stop = stop, stop + len(line.encode("utf-8", "surrogateescape"))
            _require_short(path, len(line))
            text = line.removeprefix("\ufeff").rstrip("\r\n")
            if "\0" in text or not (text.startswith("#") or text.isascii() or _is_unicode(text)):
                raise ValueError(
                    f"{place(path, start)} is not UTF-8 text, and the file is not netCDF or HDF5. "
                    "Save it as CSV in UTF-8."
                )
            if text.strip(_FILLER.decode()):
                yield Line(text, start, stop)


def _is_unicode(text: str) -> bool:
    return re.search("[\udc80-\udcff]", text) is None


def _require_short(path: Path, length: int) -> None:
    if length >= LONGEST_LINE:
        raise ValueError(f"{path} has a line longer than the limit of {LONGEST_LINE >> 20} MiB.")


def place(path: Path, offset: int) -> str:
    """The file and line of a byte offset, for a message."""
    line, last = 1, b""
    with open_bytes(path) as file:
        while offset > 0 and (data := file.read(min(offset, _BLOCK))):
            line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
            offset, last = offset - len(data), data[-1:]
    return f"{path}, line {line}"


def unquote(cell: str) -> str:
    """A cell without the spaces and quotes around it, with accents in one spelling."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def as_number(word: str, point: str = ".") -> float | None:
    """The value of a cell, NaN if it says that it is missing, or None if it is text."""
    word = word.lower().replace("\N{MINUS SIGN}", "-")
    if word in _SPELLED:
        return _SPELLED[word]
    if point != "." and "." in word:
        return None
    word = word.replace(point, ".")
    return float(word) if _DECIMAL.fullmatch(word) else None


def require_room(paths: Collection[Path], row_bytes: int, columns: int) -> None:
    """Refuse files that are plainly too large, judging by one row, without reading them through."""
    rows = sum(path.stat().st_size for path in paths) / (2 * max(row_bytes, 1))
    require_memory(rows * columns * 8, f"At the very least, {next(iter(paths))}")


@dataclass
class Rows:
    """The rows of one file, located by `find` and parsed by `read_into`."""

    path: Path
    blocks: list[Block]
    comments: list[tuple[int, bytes]]  # The rows above each comment, and how it begins.
    count: int
    separator: str = ","
    point: str = "."
    is_unended: bool = False

    @classmethod
    def find(cls, path: Path, offset: int, *, ends_lines: bool) -> "Rows":
        """Locate the rows from `offset` on. If the writer `ends_lines`, an unended one was cut short."""
        rows = cls(path, [], [], 0)
        with open_bytes(path) as file:
            file.seek(offset)
            pending = above = b""
            while data := file.read(max(_BLOCK, len(pending))):
                data = pending + data
                size = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                rows._add(data, offset, size)
                offset, pending, above = offset + size, data[size:], data if size else above
                _require_short(path, len(pending))
        rows.is_unended = bool(pending.strip()) and not pending.startswith(b"#")
        if not (ends_lines and rows.is_unended):
            if rows.is_unended and _looks_cut(pending, above.splitlines()[-41:-1]):
                raise ValueError(
                    f"{place(path, offset)} has no line end and its last number is unusually short, so the "
                    "file seems truncated. Remove that line, or end it if it is whole."
                )
            rows._add(pending + b"\n", offset, len(pending) + 1)
        return rows

    def _add(self, data: bytes, offset: int, size: int) -> None:
        text = np.frombuffer(data, np.uint8, size)
        ends = np.flatnonzero((text == 10) | (text == 13) if b"\r" in data else text == 10)
        starts = np.concatenate([[0], ends + 1])[:-1]
        is_row = starts < ends
        first = text[starts]
        commented = first == ord("#")
        for line in np.flatnonzero(is_row & _IS_FILLER[first] & _IS_FILLER[text[ends - 1]]).tolist():
            is_row[line] = bool(data[starts[line] : ends[line]].strip(_FILLER))
        comments = {
            line: opening
            for line in np.flatnonzero(commented).tolist()
            if not (opening := data[starts[line] : starts[line] + 32]).startswith(_SPREADSHEET_ERRORS)
        }
        if comments:
            is_row[list(comments)] = False
            above = self.count + np.cumsum(is_row)[list(comments)]
            self.comments.extend(zip(above.tolist(), comments.values()))
        if count := int(np.count_nonzero(is_row)):
            spans = starts[is_row].astype(np.int32), ends[is_row].astype(np.int32)
            self.blocks.append(Block(offset, size, self.count, *spans, data[: min(size - 1, 256)]))
            self.count += count
            require_memory(self.count * 8, f"Merely counting the rows of {self.path}", "Thin the run.")

    @property
    def size(self) -> int:
        """The bytes that `read_into` reads."""
        return sum(block.size for block in self.blocks)

    def rows_above(self, comment: bytes) -> int | None:
        """How many rows come before the first comment that holds this text, if any does."""
        return next((rows for rows, opening in self.comments if comment in opening), None)

    def place(self, row: int) -> str:
        """The file and line of a row, for a message."""
        block = next(block for block in reversed(self.blocks) if block.first_row <= row)
        return place(self.path, block.offset + int(block.starts[row - block.first_row]))

    def read_into(
        self,
        out: np.ndarray,
        fields: np.ndarray,
        width: int,
        advance: Callable[[int], object],
        *,
        verbatim: Collection[int] | None = None,
    ) -> dict[int, np.ndarray]:
        """Fill the columns of `out` from these `fields` of rows that have `width` of them.

        Text is an error unless `verbatim` is given: the fields to take as text whatever they hold. Then
        each column of `out` that met text is returned, as objects that are None where a number stood.
        """
        targets = np.full(width, SKIP)
        targets[fields] = np.arange(len(fields))
        is_verbatim = np.isin(np.arange(width), list(verbatim or ()))
        texts: dict[int, np.ndarray] = {}
        lock, blocks = threading.Lock(), iter(self.blocks)

        def parse_next(_: object) -> None:
            with lock:  # Reading in order lets gzip keep going forward.
                block = next(blocks)
                file.seek(block.offset)
                data = file.read(block.size)
                advance(block.size)
            if len(data) < block.ends[-1] or not data.startswith(block.opening):
                raise OSError(f"{self.path} has been rewritten since it was opened. Load it again.")
            values, words = self._parse(data + b"\n", block, targets, is_verbatim, len(fields))
            if words:
                forced = is_verbatim[fields] if verbatim is not None else None
                for column, rows, cells in self._settle(values, words, block, forced):
                    with lock:
                        if column not in texts:
                            texts[column] = np.full(self.count, None, object)
                    texts[column][rows] = cells
            out[block.first_row : block.first_row + len(values)] = values

        with open_bytes(self.path) as file:
            for_each(parse_next, self.blocks)
        return texts

    def _parse(
        self, data: bytes, block: Block, targets: np.ndarray, verbatim: np.ndarray, columns: int
    ) -> tuple[np.ndarray, list[str]]:
        # A row needs a byte for each field, so this also bounds the arrays when rows are far too short.
        count = min(len(block.starts), len(data) // len(targets) + 1)
        values = np.empty((count, columns))
        spans = np.empty((min(values.size, len(data)) + 1, 2), np.int32)
        done, found, listed = parse_lines(
            np.frombuffer(data, np.uint8),
            block.starts[:count].astype(np.int64),
            block.ends[:count].astype(np.int64),
            ord(self.separator),
            ord(self.point),
            targets,
            verbatim,
            values,
            values.view(np.int64),
            spans,
            *powers_of_ten(),
            np.full(2**14, -1, np.int32),
        )
        if done < len(block.starts):
            raise ValueError(
                f"{self.place(block.first_row + done)} has {found:,} fields where {len(targets):,} are "
                "expected. Mend or remove that line."
            )
        return values, [unquote(data[a:b].decode(errors="replace")) for a, b in spans[:listed].tolist()]

    def _settle(
        self, values: np.ndarray, words: list[str], block: Block, verbatim: np.ndarray | None
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Put in the numbers that the words spell, and yield each column's rows of text."""
        numbers = [as_number(word, self.point) if word or verbatim is not None else None for word in words]
        cells = np.flatnonzero(np.isnan(values))
        flat = values.reshape(-1)
        which = flat.view(np.int64)[cells] & WORD_PAYLOAD
        flat[cells] = np.array(numbers, float)[which]
        is_text = np.array([number is None for number in numbers])[which]
        if verbatim is not None and verbatim.any():
            is_text |= verbatim[cells % values.shape[1]]
        rows, columns = np.divmod(cells[is_text], values.shape[1])
        rows, spelled = rows + block.first_row, np.array(words, object)[which[is_text]]
        if verbatim is None and len(rows):
            raise ValueError(f"{self.place(rows[0])}: {spelled[0][:40]!r} is not a number. Mend that line.")
        order = np.argsort(columns, kind="stable")
        for part in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1) if len(order) else ():
            yield int(columns[part[0]]), rows[part], spelled[part]


def _looks_cut(last: bytes, above: list[bytes]) -> bool:
    """Spreadsheets leave the last line unended too, so only its length can tell a truncated one."""
    own, *others = (len(re.split(rb"[\s,;|]", line[-64:])[-1]) for line in [last, *filter(None, above)])
    return len(others) >= 10 and own < min(others) - (min(others) < max(others))


def warn_of_cut_rows(files: Collection[Rows]) -> None:
    """Say which files stop in the middle of a row."""
    if cut := [rows.path for rows in files if rows.is_unended]:
        warn(f"The last row of {first_few(cut)} has no line end and may be cut short, so it is left out.")
