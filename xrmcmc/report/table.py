"""The report's tables, as text in columns."""

from dataclasses import dataclass
from itertools import islice

import pandas as pd

from xrmcmc.summaries.display import footnotes, formatted

MOST_ROWS = 50_000
MOST_PRINTED = 2_000  # About 50 pages.
PLAIN_ROWS = 200  # These are in the HTML itself, for a reader without JavaScript.
_WRAPPED = {"run": 14, "name": 21, "text": 16}  # Characters at which words may wrap on paper.


@dataclass(frozen=True)
class Table:
    """Each column's cells and kind: "run" or "name" for what names a row, and "status", "number" or "text"."""

    columns: dict[str, list[str]]
    kinds: list[str]
    total: int  # Rows, with any that were left out.

    @staticmethod
    def of(frame: pd.DataFrame, most: int = MOST_ROWS) -> "Table":
        """The last level of the index names the rows."""
        shown = frame.iloc[:most]
        index = shown.index
        headings = [f"{name} (factor)" if name in frame else str(name) for name in index.names]
        names = {name: list(map(str, index.get_level_values(n).tolist())) for n, name in enumerate(headings)}
        cells = {str(name): column.tolist() for name, column in formatted(shown).items()}
        kinds = ["number" if dtype.kind in "iuf" else "text" for dtype in frame.dtypes]
        kinds = ["status" if name == "status" else kind for name, kind in zip(cells, kinds)]
        return Table(names | cells, [*["run"] * (len(names) - 1), "name", *kinds], len(frame))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def first_rows(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """For each, the name of its run, and the kind and the text of each cell."""
        rows = [list(zip(self.kinds, row)) for row in islice(zip(*self.columns.values()), PLAIN_ROWS)]
        return [(", ".join(text for kind, text in row if kind == "run"), row) for row in rows]

    @property
    def ems(self) -> int:
        """About how wide the table is when its words wrap, from which the style sheet finds a size that fits paper."""
        longest = (max(map(len, cells), default=0) for cells in self.columns.values())
        letters = (max(len(h), min(n, _WRAPPED.get(kind, n))) for h, n, kind in zip(self.columns, longest, self.kinds))
        return round(sum(0.62 * each + 0.7 for each in letters))


def notes_on(tables: dict[str, pd.DataFrame]) -> list[str]:
    """The notes on a tree's tables, which joining them would lose. One that is not true of all names its variants."""
    holders: dict[str, list[str]] = {}
    for name, table in tables.items():
        for note in footnotes(table):
            holders.setdefault(note, []).append(name)
    return [note if len(own) == len(tables) else f"{', '.join(own)}: {note}" for note, own in holders.items()]
