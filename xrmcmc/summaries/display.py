"""Tables that keep full precision, and are shown and exported with as many digits as their errors support."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import IO, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from xrmcmc.diagnostics.check.modes import missed_shares
from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import first_few
from xrmcmc.runs.description import WALKERS
from xrmcmc.runs.labels import run_names, within
from xrmcmc.summaries.showing import markup
from xrmcmc.summaries.showing.digits import DIGITS, ERRORS, as_text
from xrmcmc.summaries.showing.intervals import in_one_cell

Target: TypeAlias = str | os.PathLike[str] | IO[str] | None
_RHAT_METHODS = {
    "classic": "R-hat is the classic one, of split chains.",
    "coda": "R-hat is coda's, of whole chains.",
    "coda_upper": "R-hat is the upper limit of coda's, of whole chains.",
}
_ABSENT_NAMED = 4
_OWN_DIGITS = {"float_format", "formatters", "decimal"}  # With these, the caller chooses how numbers look.


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text."""
    return as_text(table, table._origin if isinstance(table, Table) else None)


def shown(frame: pd.DataFrame, digits: Mapping[str, str], notes: Sequence[str] = ()) -> "Table":
    """A frame as a `Table`, with footnotes.

    `digits` gives a column a format such as ".2f", or names the column that holds its error.
    """
    table = Table(frame)
    table.attrs = {
        **frame.attrs,
        DIGITS: {**frame.attrs.get(DIGITS, {}), **digits},
        **({"notes": list(notes)} if notes else {}),
    }
    return table


def footnotes(table: pd.DataFrame) -> list[str]:
    """What a reader should know of a table, written from its attributes."""
    notes = [_RHAT_METHODS[method]] if (method := table.attrs.get("rhat_method")) and "rhat" in table else []
    if table.attrs.get("walkers") and "rhat" in table:
        notes.append(WALKERS)
    if missed := table.attrs.get("missed_mass"):
        shares = first_few(within(f"about {share:.0%}", run) for run, share in missed.items())
        notes.append(f"The estimates leave out a mode that the chains missed. Its share of the posterior is {shares}.")
    if table.attrs.get("weighted"):
        notes.append("The estimates are weighted.")
    if table.attrs.get("nested"):
        notes.append("Nested samples are not chains, so they have no MCSE, ESS or R-hat.")
    if periods := table.attrs.get("periods"):
        notes.append(f"Circular: {first_few(f'{name} (period {period:.4g})' for name, period in periods.items())}.")
    if absent := table.attrs.get("absent"):
        notes.append(f"Absent, being NaN in every draw: {first_few(absent['first'], absent['count'])}.")
    return [*notes, *table.attrs.get("notes", ())]


def table_of(measurement: Measurement, columns: Sequence[str]) -> "Table":
    """A measurement as a table, whose attributes hold what its footnotes say."""
    table: Table = measurement.load().announce().table(columns, Table)
    if measurement.runs.is_weighted:
        table.attrs["weighted"] = True
    if any(layout.is_nested for layout in measurement.runs.layouts):
        table.attrs["nested"] = True
    if ((shares := missed_shares(measurement.runs)) > 0).any():
        named = zip(run_names(measurement.runs), shares.tolist())
        table.attrs["missed_mass"] = {run: share for run, share in named if share > 0}
    if measurement.absent.any():
        runs, places = run_names(measurement.runs), np.argwhere(measurement.absent)
        first = [within(measurement.labels[element], runs[run]) for run, element in places[:_ABSENT_NAMED]]
        table.attrs["absent"] = {"count": len(places), "first": first}
    return table


class Table(pd.DataFrame):
    """A DataFrame at full precision, which is shown and exported with the digits that its errors support.

    `summary`, `expect` and `compare` return one.

    Parameters
    ----------
    data, index, columns, dtype, copy
        As for any DataFrame.

    Examples
    --------
    >>> print(run.mcmc.select("mu").summary()[["mean", "mcse_mean", "ess_bulk"]].reset_index())
      parameter   mean mcse_mean ess_bulk
    0        mu  2.990     0.016     4039
    """

    _metadata = ["_origin"]  # noqa: RUF012
    _origin: "Table | None" = None  # The whole table that this was cut from, which has the errors.

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def __finalize__(self, other: Any, method: str | None = None, **options: Any) -> Self:
        super().__finalize__(other, method, **options)  # type: ignore[misc]
        if isinstance(other, Table) and other is not self:
            self._origin = other if other._origin is None else other._origin
        return self

    def compact(self, *columns: Hashable, decimals: int | None = None) -> "Table":
        """Each estimate with its interval or error in one cell of text, such as "0.74 (0.48, 1.01)".

        Parameters
        ----------
        *columns
            The estimate, then the two ends of an interval or else one error. The estimate is by default the mean,
            or a comparison's difference. With it go the HDI if the table has one, or else the outermost quantiles,
            or else its sd or error.
        decimals
            How many decimals to give. By default each row ends at the second digit of its sd or error.

        Returns
        -------
        Table
            One column, whose name says what it holds. `unstack` turns a factor into columns.

        Examples
        --------
        >>> run.mcmc.select("mu").summary().compact().to_dict()
        {'mean (q2.5, q97.5)': {'mu': '3.0 (1.1, 5.0)'}}
        """
        table = Table(in_one_cell(self, columns, decimals))
        table.attrs = dict(self.attrs)
        return table

    def to_latex(self, buf: Target = None, *, notes: bool = True, **options: Any) -> Any:  # type: ignore[override]
        r"""The table in LaTeX, for the package booktabs, with names escaped and footnotes below.

        Parameters
        ----------
        buf
            A path or an open file to write to.
        notes
            Whether to add the footnotes.
        **options
            Those of pandas, such as `columns`, `caption` and `label`. `escape=False` leaves names as they are, so
            that they can hold mathematics. With `float_format`, `formatters` or `decimal`, pandas chooses the digits.

        Returns
        -------
        str or None
            The text, unless it was written.

        Examples
        --------
        >>> print(run.mcmc.summary().to_latex(columns=["mean", "ess_bulk"]).splitlines()[5])
        mu & 2.990 & 4039 \\
        """
        if _OWN_DIGITS & options.keys():
            return pd.DataFrame(self).to_latex(buf, **{"escape": True, **options})
        return self._export(markup.to_latex, buf, notes, options)

    def to_markdown(self, buf: Target = None, *, notes: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """The table in Markdown, with names escaped and footnotes below.

        Parameters
        ----------
        buf, notes
            As in `to_latex`.
        **options
            `columns`, `index` and `escape`. With any other, such as `floatfmt`, pandas writes the table.

        Returns
        -------
        str or None
            The text, unless it was written.

        Examples
        --------
        >>> print(run.mcmc.select("mu").summary().to_markdown(columns=["mean", "ess_bulk"]))
        | parameter |  mean | ess_bulk |
        | :-------- | ----: | -------: |
        | mu        | 2.990 |     4039 |
        """
        if options.keys() - {"columns", "index", "escape"}:
            return pd.DataFrame(self).to_markdown(buf=buf, **options)
        return self._export(markup.to_markdown, buf, notes, options)

    def to_html(self, buf: Target = None, *, notes: bool = True, **options: Any) -> Any:  # type: ignore[override]
        """The table in HTML, with names escaped and footnotes below.

        Parameters
        ----------
        buf, notes, **options
            As in `to_latex`.

        Returns
        -------
        str or None
            The text, unless it was written.

        Examples
        --------
        >>> "<td>2.990</td>" in run.mcmc.summary().to_html()
        True
        """
        if _OWN_DIGITS & options.keys():
            return pd.DataFrame(self).to_html(buf, **options)
        return self._export(markup.to_html, buf, notes, options)

    def _export(self, write: Callable[..., str], buf: Target, notes: bool, options: dict[str, Any]) -> str | None:
        texts, columns = formatted(self), options.pop("columns", None)
        encoding, missing = options.pop("encoding", None) or "utf-8", options.pop("na_rep", "NaN")
        texts = (texts if columns is None else texts[list(columns)]).map(lambda t: missing if t == "NaN" else t)
        text = write(texts, footnotes(self if columns is None else self[list(columns)]) if notes else [], **options)
        if buf is None:
            return text
        if isinstance(buf, str | os.PathLike):
            Path(buf).expanduser().write_text(text, encoding)
        else:
            buf.write(text)
        return None

    def round(self, *args: Any, **options: Any) -> pd.DataFrame:
        """An ordinary DataFrame, which shows the digits that were asked for."""
        return pd.DataFrame(self).round(*args, **options)

    def _knows_its_errors(self) -> bool:
        if not self.columns.is_unique or self.columns.nlevels > 1 or pd.get_option("display.float_format"):
            return False
        if any(name in self for name in self.attrs.get(DIGITS, ())):
            return True
        errors = [self[name].to_numpy() for name in ERRORS if name in self]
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
