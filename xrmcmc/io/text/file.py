"""A text file's lines, and the words that stand for numbers."""

import gzip
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np

from xrmcmc.io.limits import LONGEST_LINE, require_memory

FILLER = ' \t,;|"'  # A line of nothing else is an empty row.
_DECIMAL = re.compile(r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)")
_OLD_WINDOWS = re.compile(r"(-?)1[.,]#(inf|ind|qnan|snan)0*(?:e\+0+)?")
_MISSING = ("", "na", "n/a", "#n/a", "null", "none", "missing", "<na>", ".", "nan(ind)", "-nan(ind)")
_SPELLED = {"true": 1.0, "false": 0.0, **dict.fromkeys(_MISSING, np.nan)}


class Line(NamedTuple):
    """A line without its line end, its number from 1, and the byte offsets at which it and the next one start."""

    text: str
    number: int
    start: int
    stop: int


@dataclass(frozen=True)
class TextFile:
    """A file that is read as UTF-8 bytes, through gzip if its name ends in `.gz`."""

    path: Path
    encoding: str | None = None

    def __str__(self) -> str:
        return str(self.path)

    def open(self) -> IO[bytes]:
        return io.BytesIO(self._recoded) if self.encoding else self._open_stored()

    def _open_stored(self) -> IO[bytes]:
        return cast(IO[bytes], gzip.open(self.path)) if self.path.suffix.lower() == ".gz" else open(self.path, "rb")

    @cached_property
    def _recoded(self) -> bytes:
        require_memory(3 * self.path.stat().st_size, f"Decoding {self}", "Save it in UTF-8.")
        with self._open_stored() as file:
            try:
                return file.read().decode(str(self.encoding)).encode()
            except UnicodeError:
                raise self.not_text(str(self)) from None

    def not_text(self, where: str) -> ValueError:
        """The error for bytes that the encoding does not allow."""
        return ValueError(
            f"{where} is not {self.encoding or 'UTF-8'} text. If it is text in another encoding, name that with "
            "encoding=, such as 'cp1252' or 'utf-16'."
        )

    def lines(self) -> Iterator[Line]:
        """The lines that hold more than separators. Comments may be in any encoding."""
        with io.TextIOWrapper(self.open(), "utf-8", "surrogateescape", newline="") as file:
            number = stop = 0
            while line := file.readline(LONGEST_LINE):
                number, start, stop = number + 1, stop, stop + len(line.encode("utf-8", "surrogateescape"))
                self.require_short(len(line))
                text = line.removeprefix("\ufeff").rstrip("\r\n")
                if "\0" in text or not (text.isascii() or text.startswith("#") or is_unicode(text)):
                    raise self.not_text(f"{self}, line {number}")
                if text.strip(FILLER):
                    yield Line(text, number, start, stop)

    def require_short(self, length: int) -> None:
        if length >= LONGEST_LINE:
            raise ValueError(f"{self} has a line longer than the limit of {LONGEST_LINE >> 20} MiB.")

    def place(self, offset: int) -> str:
        """The file and line of a byte offset, for a message."""
        line, last = 1, b""
        with self.open() as file:
            while offset > 0 and (data := file.read(min(offset, 2**20))):
                line += data.count(b"\n") + data.count(b"\r") - (last + data).count(b"\r\n")
                offset, last = offset - len(data), data[-1:]
        return f"{self}, line {line}"


def is_unicode(text: str) -> bool:
    """Whether a line of `TextFile.lines` was valid UTF-8."""
    return re.search("[\udc80-\udcff]", text) is None


def unquote(cell: str) -> str:
    """A cell without the spaces and quotes around it, with accents in one spelling."""
    cell = unicodedata.normalize("NFC", cell.strip().replace("\N{NO-BREAK SPACE}", " "))
    return cell[1:-1].replace('""', '"').strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def as_number(word: str, decimal: str = ".") -> float | None:
    """The value of a cell, NaN if it says that it is missing, or None if it is text.

    >>> [as_number(word) for word in ("1e3", "TRUE", "NA", "-1.#INF", "12%")]
    [1000.0, 1.0, nan, -inf, None]
    """
    word = word.lower().replace("\N{MINUS SIGN}", "-")
    if word in _SPELLED:
        return _SPELLED[word]
    if match := _OLD_WINDOWS.fullmatch(word):
        return float(f"{match[1]}inf") if match[2] == "inf" else np.nan
    if decimal != "." and "." in word:
        return None
    word = word.replace(decimal, ".")
    return float(word) if _DECIMAL.fullmatch(word) else None
