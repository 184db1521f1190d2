"""What the command writes: tables as text, CSV or JSON, and single lines about anything else."""

import csv
import io
import json
import math
import os
import re
import sys
from typing import IO, Any

import pandas as pd

from xrmcmc.summaries.display import formatted

MARKUP = ("latex", "markdown", "html")
FORMATS = ("text", "csv", "json", *MARKUP)
_FORMULA = re.compile(r"\s*[=+@-]|\t")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_CELLS_AT_ONCE = 1 << 20


def as_text(table: pd.DataFrame) -> str:
    """Every row, with the digits that the Monte Carlo error supports.

    >>> print(as_text(pd.DataFrame({"mean": [1.23456], "mcse_mean": [0.0123]}, pd.Index(["mu"], name="parameter"))))
    parameter   mean  mcse_mean
    mu         1.235      0.012
    """
    numeric = [False] * table.index.nlevels + [dtype.kind in "iuf" for dtype in table.dtypes]
    columns = []
    for (name, cells), is_number in zip(formatted(table).reset_index().items(), numeric):
        texts = [str(name), *(cells.tolist() if is_number else map(one_line, cells.tolist()))]
        width = max(map(len, texts))
        columns.append([text.rjust(width) if is_number else text.ljust(width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns))


def inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> [inert(value) for value in ("=1+1", "-mu", "-1.5", -1.5)]
    ["'=1+1", "'-mu", '-1.5', -1.5]
    """
    if not isinstance(value, str):
        return value
    text = value.replace("\r", "\n")  # The csv module may leave a carriage return unquoted, to begin a new row.
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_csv(table: pd.DataFrame, file: IO[str]) -> None:
    """Numbers keep every digit."""
    header = [inert(str(name)) for name in (*table.index.names, *table.columns)]
    levels = [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    columns = [*levels, *(column.array for _, column in table.items())]
    writer, step = csv.writer(file, lineterminator="\n"), max(1, _CELLS_AT_ONCE // len(header))
    writer.writerow(header)
    for start in range(0, len(table), step):
        parts = [column[start : start + step] for column in columns]
        writer.writerows(zip(*(p.tolist() if p.dtype.kind in "biuf" else map(inert, p.tolist()) for p in parts)))


def as_csv(table: pd.DataFrame) -> str:
    write_csv(table, text := io.StringIO())
    return text.getvalue().removesuffix("\n")


def as_json(table: pd.DataFrame, **fields: Any) -> str:
    """The fields, then the rows under `table`. JSON has no NaN, which becomes null, or infinity, which becomes text."""
    columns = {str(name): list(map(_for_json, column.tolist())) for name, column in table.reset_index().items()}
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return json.dumps({**fields, "table": rows}, allow_nan=False, default=str)


def _for_json(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def one_line(message: object) -> str:
    text = str(message)
    return text if text.isprintable() else " ".join("".join(c if c.isprintable() else " " for c in text).split())


def emit(text: str, *, aside: bool = False) -> None:
    """Print to stdout, or `aside` to stderr. A reader that has gone, such as `head`, is no error."""
    stream = sys.stderr if aside else sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again as it exits.
