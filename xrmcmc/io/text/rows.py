"""Where the rows of a text file are, among its comments and empty lines."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from xrmcmc.errors import first_few, warn
from xrmcmc.io.limits import require_memory
from xrmcmc.io.text.file import FILLER, TextFile
from xrmcmc.numerics.threads import for_each

BLOCK_BYTES = 2**20
_FILLER = FILLER.encode()
_IS_FILLER = np.isin(np.arange(256), list(_FILLER))
_SPREADSHEET_ERRORS = (b"#N/A", b"#NUM!", b"#DIV/0!", b"#VALUE!", b"#REF!", b"#NAME?")  # Cells, not comments.


class Block(NamedTuple):
    """Some whole lines of a file, and where each of its rows starts and ends among them."""

    offset: int
    size: int
    first_row: int
    starts: np.ndarray
    ends: np.ndarray
    opening: bytes  # To notice that the file has been written again.


@dataclass
class Rows:
    """The rows of one file. Knowing them first tells the memory that they need, and the line of any fault."""

    file: TextFile
    separator: str = ","  # A space stands for any run of spaces and tabs.
    decimal: str = "."
    blocks: list[Block] = field(default_factory=list)
    comments: list[tuple[int, bytes]] = field(default_factory=list)  # The rows above each, and how it begins.
    count: int = 0
    is_cut: bool = False

    def find(self, offset: int, *, ends_lines: bool) -> "Rows":
        """Locate the rows from a byte offset on. If the writer `ends_lines`, an unended one was cut, and is no row."""
        with self.file.open() as file:
            file.seek(offset)
            pending = b""
            while data := file.read(max(BLOCK_BYTES, len(pending))):
                data = pending + data
                size = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                self._add(data, offset, size)
                offset, pending = offset + size, data[size:]
                self.file.require_short(len(pending))
        self.is_cut = ends_lines and bool(pending.strip()) and not pending.startswith(b"#")
        if not self.is_cut:
            self._add(pending + b"\n", offset, len(pending) + 1)
        return self

    def _add(self, data: bytes, offset: int, size: int) -> None:
        text = np.frombuffer(data, np.uint8, size)
        ends = np.flatnonzero((text == 10) | (text == 13) if b"\r" in data else text == 10)
        starts = np.concatenate([[0], ends + 1])[:-1]
        is_row = starts < ends
        first = text[starts]
        for line in np.flatnonzero(is_row & _IS_FILLER[first] & _IS_FILLER[text[ends - 1]]).tolist():
            is_row[line] = bool(data[starts[line] : ends[line]].strip(_FILLER))
        comments = {
            line: opening
            for line in np.flatnonzero(first == ord("#")).tolist()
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
            require_memory(self.count * 8, f"Merely counting the rows of {self.file}", "Thin the run.")

    @property
    def size(self) -> int:
        """The bytes that `for_each_block` reads."""
        return sum(block.size for block in self.blocks)

    def rows_above(self, comment: bytes) -> int | None:
        """How many rows come before the first comment that holds this text, if any does."""
        return next((rows for rows, opening in self.comments if comment in opening), None)

    def place(self, row: int) -> str:
        """The file and line of a row, for a message."""
        block = next(block for block in reversed(self.blocks) if block.first_row <= row)
        return self.file.place(block.offset + int(block.starts[row - block.first_row]))

    def wrong_width(self, row: int, found: int, expected: int) -> ValueError:
        """The error for a row with too few or too many fields."""
        return ValueError(
            f"{self.place(row)} has {found:,} fields where {expected:,} are expected. Mend or remove that line."
        )

    def in_larger_blocks(self, count: int) -> "Rows":
        """The same rows, with each `count` blocks made one."""
        blocks = []
        for start in range(0, len(self.blocks), count):
            parts = self.blocks[start : start + count]
            first, last = parts[0], parts[-1]
            starts = np.concatenate([part.starts + np.int64(part.offset - first.offset) for part in parts])
            ends = np.concatenate([part.ends + np.int64(part.offset - first.offset) for part in parts])
            blocks.append(first._replace(size=last.offset + last.size - first.offset, starts=starts, ends=ends))
        return replace(self, blocks=blocks)

    def for_each_block(self, parse: Callable[[Block, bytes], None], advance: Callable[[int], object]) -> None:
        """Call a function of each block and its bytes, on several threads."""
        lock, blocks = threading.Lock(), iter(self.blocks)

        def parse_next(_: object) -> None:
            with lock:  # Reading in order lets gzip keep going forward.
                block = next(blocks)
                file.seek(block.offset)
                data = file.read(block.size)
                advance(block.size)
            if len(data) < block.ends[-1] or not data.startswith(block.opening):
                raise OSError(f"{self.file} has been rewritten since it was opened. Load it again.")
            parse(block, data + b"\n")

        with self.file.open() as file:
            for_each(parse_next, self.blocks)


def require_room(files: Collection[TextFile], row_bytes: int, columns: int) -> None:
    """Refuse files that are plainly too large, judging by one row, without reading them through."""
    rows = sum(file.path.stat().st_size for file in files) / (2 * max(row_bytes, 1))
    require_memory(rows * columns * 8, f"At the very least, {next(iter(files))}")


def warn_of_cut_rows(files: Collection[Rows]) -> None:
    """Say which files stop in the middle of a row."""
    if cut := [rows.file for rows in files if rows.is_cut]:
        warn(f"The last row of {first_few(cut)} has no line end and may be cut short, so it is left out.")
