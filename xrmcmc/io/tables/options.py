"""What a user may say about a table, so that it need not be worked out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xrmcmc.errors import require_choice, require_count

Column = str | Literal[False] | None  # A column's name; False for no such column; None to go by the usual names.
_SEPARATOR_NAMES = {r"\t": "\t", "tab": "\t", r"\s+": " ", "space": " "}


@dataclass(frozen=True)
class TableOptions:
    """The table options of `load`, which documents them."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None
    names: Sequence[str] | None = None
    chain: Column = None
    draw: Column = None
    weight: Column = None
    chains: int | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and not (len(separator) == 1 and separator.isascii() and separator not in '"\r\n'):
            raise ValueError(f"sep must be one character, or ' ' for any run of spaces, not {self.sep!r}.")
        require_choice("decimal mark", self.decimal, (".", ",", None))
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise ValueError(f"Unknown encoding {self.encoding!r}. Use a name such as 'cp1252'.") from None
        for name, count in (("header, a line number,", self.header), ("chains", self.chains)):
            if count is not None:
                require_count(name, count)
        if self.names is not None and (isinstance(self.names, str) or not all(map(_is_name, self.names))):
            raise ValueError(f"names must be a list with a name for each column, not {self.names!r:.80}.")
        for name, column in (("chain", self.chain), ("draw", self.draw), ("weight", self.weight)):
            if not (column is None or column is False or _is_name(column)):
                raise ValueError(f"{name} must be the name of a column, or False for none, not {column!r}.")

    @property
    def separator(self) -> str | None:
        """`sep` as one character."""
        return None if self.sep is None else _SEPARATOR_NAMES.get(self.sep, str(self.sep))

    def for_tables_only(self) -> list[str]:
        """The options that were given, other than the encoding, which any text file has."""
        return [name for name, value in vars(self).items() if value is not None and name != "encoding"]


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name)
