"""A table's numbers as text, with as many digits as their errors support."""

import math
import re
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

DIGITS = "digits"  # The attribute that gives a column a format, or the name of the column that holds its error.
OF_CRITERIA = {
    **dict.fromkeys(["elpd", "se"], "se"),
    **dict.fromkeys(["elpd_diff", "dic_diff", "se_diff"], "se_diff"),
    **dict.fromkeys(["dic", "p", "p_d", "d_bar", "d_at_mean"], ".1f"),
    "weight": ".2f",
}
ERRORS = ("sd", "mcse_mean", "mcse")
_IN_UNITS = re.compile(r"mean|sd|estimate|q[\d.e+-]+|hdi_lower|hdi_upper")
_FIXED_RANGE = (-7, 15)  # Powers of ten between which plain notation reads best.


def as_text(table: pd.DataFrame, origin: pd.DataFrame | None = None) -> pd.DataFrame:
    """The table as text. An estimate's last digit is the second one of its MCSE, or else its sd's third.

    A table that was cut from `origin` may have lost its errors, or its columns' names. Such numbers are shown as they
    are there.
    """
    rules, precisions = {**OF_CRITERIA, **table.attrs.get(DIGITS, {})}, _precisions(table)
    columns = []
    for name, column in table.items():
        if column.dtype.kind != "f":
            columns.append(
                ["NaN" if isinstance(value, float) and math.isnan(value) else str(value) for value in column.tolist()]
            )
            continue
        values = column.to_numpy(float, na_value=np.nan)
        texts = _by_rule(table, name, values, rules, precisions)
        if texts is None:
            known = {} if origin is None else _as_shown_in(origin, values)
            plain = _to_every_digit if _IN_UNITS.fullmatch(str(name)) else _to_four_digits
            texts = [known.get(value) or plain(value) for value in values.tolist()]
        columns.append(texts)
    return pd.DataFrame(dict(enumerate(columns)), table.index, dtype=object).set_axis(table.columns, axis=1)


def numbers_in(table: pd.DataFrame, *names: Hashable) -> np.ndarray | None:
    """The first of these columns that the table has, as floats."""
    for name in names:
        if name in table and isinstance(column := table[name], pd.Series) and column.dtype.kind in "iuf":
            return column.to_numpy(float, na_value=np.nan)
    return None


def _precisions(table: pd.DataFrame) -> np.ndarray | None:
    errors, spreads = numbers_in(table, "mcse_mean", "mcse"), numbers_in(table, "sd")
    if errors is None or spreads is None:
        return errors if spreads is None else spreads / 10
    return np.where(np.isfinite(errors) & (errors > 0), np.fmin(errors, spreads / 10), spreads / 10)


def _by_rule(
    table: pd.DataFrame, name: Hashable, values: np.ndarray, rules: Mapping[str, str], precisions: np.ndarray | None
) -> list[str] | None:
    """None for a column that has no rule, or whose errors are missing."""
    text = str(name)
    rule = rules.get(text) or (".0f" if text.startswith("ess") else ".3f" if text == "rhat" else None)
    if rule is not None and rule.startswith("."):
        return [format(value, f"z{rule}") if value == value else "NaN" for value in values.tolist()]
    if rule is not None:
        if (errors := numbers_in(table, rule)) is None:
            return None
        pairs = zip(values.tolist(), errors.tolist())
        return [to_precision(value, error) if error > 0 else _to_four_digits(value) for value, error in pairs]
    errors = values if text.startswith("mcse") else precisions if _IN_UNITS.fullmatch(text) else None
    return None if errors is None else list(map(to_precision, values.tolist(), errors.tolist()))


def _as_shown_in(origin: pd.DataFrame, values: np.ndarray) -> dict[float, str]:
    """The text of each of these numbers that a table holds; the longest, if it holds one twice."""
    floats = [position for position, dtype in enumerate(origin.dtypes) if dtype.kind == "f"]
    numbers = origin.iloc[:, floats].to_numpy(float, na_value=np.nan)
    found = np.isin(numbers, values)
    rows = found.any(axis=1)
    texts = as_text(origin.iloc[rows]).iloc[:, floats].to_numpy()[found[rows]]
    return dict(sorted(zip(numbers[found].tolist(), texts), key=lambda pair: len(pair[1])))


def to_precision(value: float, precision: float) -> str:
    """A number to the second digit of another.

    >>> to_precision(0.7412, 0.135), to_precision(1234567.0, 45678.0)
    ('0.74', '1234567')
    """
    if not math.isfinite(value) or not 0 < precision < math.inf:
        return _to_every_digit(value)
    last = math.floor(math.log10(precision)) - 1
    first = math.floor(math.log10(max(abs(value), precision)))
    if _FIXED_RANGE[0] <= last and first <= _FIXED_RANGE[1] and last <= 3:
        return f"{value:z.{max(0, -last)}f}"
    return f"{value:.{min(16, first - last)}e}"


def _to_every_digit(value: float) -> str:
    return "NaN" if math.isnan(value) else f"{value:.12g}"


def _to_four_digits(value: float) -> str:
    return "NaN" if math.isnan(value) else format(value, ".0f" if 9999 < abs(value) < 1e15 else "z.4g")
