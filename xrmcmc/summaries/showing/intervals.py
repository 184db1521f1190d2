"""An estimate and its uncertainty in one cell, as papers give them."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from xrmcmc.errors import first_few, require_choice, require_count
from xrmcmc.summaries.showing.digits import DIGITS, OF_CRITERIA, numbers_in, to_precision

_ESTIMATES = ("mean", "estimate", "elpd_diff", "dic_diff", "elpd", "bias", "q50")
_QUANTILE = re.compile(r"q(\d+(?:\.\d+)?(?:e-\d+)?)")


def in_one_cell(table: pd.DataFrame, columns: Sequence[Hashable], decimals: int | None) -> pd.DataFrame:
    """The first column, then the others in brackets. What is not named is chosen as `Table.compact` says."""
    if len(columns) > 3:
        raise ValueError("compact() takes an estimate, then its error or the two ends of its interval.")
    numeric = [name for name in table.columns if numbers_in(table, name) is not None]
    for name in columns:
        require_choice("column", name, numeric)
    columns = list(columns) or [name for name in _ESTIMATES if name in numeric][:1]
    columns += _uncertainty(table, columns[0], numeric) if len(columns) == 1 else []
    if len(columns) < 2:
        raise ValueError(
            "Name an estimate and its error or interval, as in compact('mean', 'sd'). "
            f"Choose from {first_few(map(repr, numeric), shown=12)}."
        )
    rows = table[columns].to_numpy(float, na_value=np.nan)
    if decimals is not None:
        style = f"z.{require_count('decimals', decimals, least=0)}f"
        texts = [[format(value, style) if value == value else "NaN" for value in row] for row in rows.tolist()]
    else:
        spreads = rows[:, 1] if len(columns) == 2 else _spreads(table, abs(rows[:, 2] - rows[:, 1]))
        texts = [[to_precision(value, spread) for value in row] for row, spread in zip(rows.tolist(), spreads)]
    return pd.DataFrame({_bracketed(list(map(str, columns))): list(map(_bracketed, texts))}, table.index, dtype=object)


def _spreads(table: pd.DataFrame, widths: np.ndarray) -> np.ndarray:
    """A heavy tail can make the sd far larger than the interval, which must still show its digits."""
    spreads, widths = numbers_in(table, "sd"), np.where(widths > 0, widths, np.nan)
    return widths / 4 if spreads is None else np.fmin(spreads, widths)


def _uncertainty(table: pd.DataFrame, estimate: Hashable, numeric: list[Hashable]) -> list[Hashable]:
    if (error := {**OF_CRITERIA, **table.attrs.get(DIGITS, {})}.get(estimate)) in numeric:
        return [error]
    if "hdi_lower" in numeric and "hdi_upper" in numeric:
        return ["hdi_lower", "hdi_upper"]
    quantiles = {float(match[1]): name for name in numeric if (match := _QUANTILE.fullmatch(str(name)))}
    if quantiles and min(quantiles) < 50 < max(quantiles):
        return [quantiles[min(quantiles)], quantiles[max(quantiles)]]
    return ["sd"] if "sd" in numeric else ["mcse"] if "mcse" in numeric else []


def _bracketed(texts: list[str]) -> str:
    return f"{texts[0]} ({', '.join(texts[1:])})"
