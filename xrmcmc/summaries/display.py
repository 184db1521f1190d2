"""Showing a table with as many digits as its Monte Carlo error supports."""

import math
import re
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import first_few
from xrmcmc.runs.description import WALKERS
from xrmcmc.runs.labels import run_names, within

_IN_UNITS = re.compile(r"mean|estimate|q[\d.e+-]+|hdi_lower|hdi_upper")
_CRITERIA = re.compile(r"(elpd|dic|se)(_diff)?|p|p_d|d_bar|d_at_mean|weight")  # Their differences matter, at any size.
_RHAT_METHODS = {
    "classic": "R-hat is the classic one, of split chains.",
    "coda": "R-hat is coda's, of whole chains.",
    "coda_upper": "R-hat is the upper limit of coda's, of whole chains.",
}
_ABSENT_NAMED = 4
_FIXED_RANGE = (-7, 15)  # Powers of ten between which plain notation reads best.


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text. An estimate's last digit is the second one of its MCSE, or else its sd's third."""
    unknown = np.full(len(table), np.nan)
    errors, spreads = (
        np.asarray(next((table[name] for name in names if name in table), unknown), dtype=float)
        for names in (("mcse_mean", "mcse"), ("sd",))
    )
    precisions = np.where(np.isfinite(errors) & (errors > 0), np.fmin(errors, spreads / 10), spreads / 10)
    columns = {}
    for name, column in table.items():
        values = column.tolist()
        if column.dtype.kind != "f":
            columns[name] = list(map(str, values))
        elif name == "sd" or _IN_UNITS.fullmatch(str(name)):
            columns[name] = list(map(_to_precision, values, precisions))
        elif str(name).startswith("mcse"):
            columns[name] = list(map(_to_precision, values, values))
        else:
            style = ".0f" if str(name).startswith("ess") else ".3f" if name == "rhat" else ".4g"
            style = ".2f" if _CRITERIA.fullmatch(str(name)) else style
            columns[name] = [format(value, style) if value == value else "NaN" for value in values]
    return pd.DataFrame(columns, table.index, dtype=object)


def _to_precision(value: float, precision: float) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(value)
    if not 0 < precision < math.inf:
        return f"{value:.12g}"
    last = math.floor(math.log10(precision)) - 1
    first = math.floor(math.log10(max(abs(value), precision)))
    if _FIXED_RANGE[0] <= last and first <= _FIXED_RANGE[1] and last <= 3:
        return f"{value:z.{max(0, -last)}f}"
    return f"{value:.{min(16, first - last)}e}"


def footnotes(table: pd.DataFrame) -> list[str]:
    """What a reader should know of a table, written from its attributes."""
    notes = [_RHAT_METHODS[method]] if (method := table.attrs.get("rhat_method")) and "rhat" in table else []
    if table.attrs.get("walkers") and "rhat" in table:
        notes.append(WALKERS)
    if table.attrs.get("weighted"):
        notes.append("The estimates are weighted.")
    if table.attrs.get("nested"):
        notes.append("Nested samples are not chains, so they have no MCSE, ESS or R-hat.")
    if absent := table.attrs.get("absent"):
        notes.append(f"Absent, being NaN in every draw: {first_few(absent['first'], absent['count'])}.")
    return notes


def table_of(measurement: Measurement, columns: Sequence[str]) -> "Table":
    """A measurement as a table, whose attributes hold what its footnotes say."""
    table: Table = measurement.load().announce().table(columns, Table)
    if measurement.runs.is_weighted:
        table.attrs["weighted"] = True
    if any(layout.is_nested for layout in measurement.runs.layouts):
        table.attrs["nested"] = True
    if measurement.absent.any():
        runs, places = run_names(measurement.runs), np.argwhere(measurement.absent)
        first = [within(measurement.labels[element], runs[run]) for run, element in places[:_ABSENT_NAMED]]
        table.attrs["absent"] = {"count": len(places), "first": first}
    return table


class Table(pd.DataFrame):
    """A DataFrame at full precision. While it has its sd or MCSE, it is shown with the digits that they support."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def round(self, *args: Any, **options: Any) -> pd.DataFrame:
        """An ordinary DataFrame, which shows the digits that were asked for."""
        return pd.DataFrame(self).round(*args, **options)

    def _knows_its_errors(self) -> bool:
        if not self.columns.is_unique or self.columns.nlevels > 1 or pd.get_option("display.float_format"):
            return False
        errors = [self[name].to_numpy() for name in ("sd", "mcse_mean", "mcse") if name in self]
        if {column.dtype.kind for column in errors} != {"f"}:
            return False
        # Errors with few decimals were rounded, and so were the estimates: more digits would be made up.
        with np.errstate(all="ignore"):
            known = np.concatenate([column[np.isfinite(column) & (column != 0)] for column in errors])
            return not len(known) or bool(((known.round(6) != known) | (known > 1e6)).any())

    def _shown(self) -> tuple[pd.DataFrame, list[str]]:
        most, few = pd.get_option("display.max_rows"), pd.get_option("display.min_rows")
        if not most or len(self) <= most:
            return formatted(self), footnotes(self)
        half = (few or most) // 2
        ends = formatted(self.iloc[np.r_[:half, len(self) - half : len(self)]])
        return ends, [f"The first and last {half} of {len(self):,} rows.", *footnotes(self)]

    def __repr__(self) -> str:
        if not self._knows_its_errors():
            return super().__repr__()
        rows, notes = self._shown()
        return "\n".join([rows.to_string(), *notes])

    def _repr_html_(self) -> str | None:
        if not self._knows_its_errors():
            return super()._repr_html_()  # type: ignore[misc]
        rows, notes = self._shown()
        below = "<br>".join(map(escape, notes))
        return f'<div class="tex2jax_ignore mathjax_ignore">{rows.to_html(border=0)}{below}</div>'
