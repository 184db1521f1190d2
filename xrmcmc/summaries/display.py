"""Showing a table with as many digits as its Monte Carlo error supports."""

import math
import re

import numpy as np
import pandas as pd

_IN_UNITS = re.compile(r"mean|estimate|q[\d.e+-]+|hdi_lower|hdi_upper")
_CRITERIA = re.compile(r"(elpd|dic|se)(_diff)?|p|p_d|d_bar|d_at_mean|weight")  # Their differences matter, at any size.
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


class Table(pd.DataFrame):
    """A DataFrame at full precision. While it has its sd or MCSE, it is shown with the digits that they support."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def _knows_its_errors(self) -> bool:
        if not self.columns.is_unique or self.columns.nlevels > 1 or pd.get_option("display.float_format"):
            return False
        kinds = {self[name].dtype.kind for name in ("sd", "mcse_mean", "mcse") if name in self}
        return kinds == {"f"}

    def _shown(self) -> tuple[pd.DataFrame, str]:
        most, few = pd.get_option("display.max_rows"), pd.get_option("display.min_rows")
        if not most or len(self) <= most:
            return formatted(self), ""
        half = (few or most) // 2
        ends = formatted(self.iloc[np.r_[:half, len(self) - half : len(self)]])
        return ends, f"The first and last {half} of {len(self):,} rows."

    def __repr__(self) -> str:
        if not self._knows_its_errors():
            return super().__repr__()
        rows, note = self._shown()
        return f"{rows.to_string()}\n{note}".rstrip("\n")

    def _repr_html_(self) -> str | None:
        if not self._knows_its_errors():
            return super()._repr_html_()  # type: ignore[misc]
        rows, note = self._shown()
        return f'<div class="tex2jax_ignore mathjax_ignore">{rows.to_html(border=0)}{note}</div>'
