"""One self-contained HTML page about a run. This module gathers the content, and page.html lays it out."""

import base64
import hashlib
import os
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from xrmcmc.containers import Flat, join_results, over
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.findings import ADVICE, NOTE, PROBLEM
from xrmcmc.diagnostics.check.report import ELEMENTS, join_reports
from xrmcmc.io.atomic import replacing
from xrmcmc.plots.selection.catalogue import Catalogue, Key
from xrmcmc.plots.selection.elements import quietly
from xrmcmc.report.fit import MOST_VARIANTS, fit
from xrmcmc.report.pictures import pictures
from xrmcmc.report.provenance import provenance
from xrmcmc.report.table import MOST_PRINTED, MOST_ROWS, Table, notes_on
from xrmcmc.report.variants import variants
from xrmcmc.summaries.display import footnotes
from xrmcmc.summaries.table import summary
from xrmcmc.version import __version__


def write_report(
    runs: Flat, path: str | os.PathLike[str], *, title: str | None = None, replicated: Any = None, observed: Any = None
) -> Path:
    target = Path(path).expanduser()
    if target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise FileExistsError(f"{target} exists and is not a page, so it is left alone. Give a name such as run.html.")
    with replacing(target) as draft:
        page = _page(runs, "MCMC report" if title is None else str(title), replicated, observed)
        draft.write_bytes(page.encode(errors="replace"))
    return target


def _page(runs: Flat, title: str, replicated: Any, observed: Any) -> str:
    report = over(runs, check, join_reports)
    catalogue = Catalogue(runs, report.table)
    order = catalogue.worst_first(report.table)
    with_rows = {run for run, _ in order}  # A run whose elements are all absent has nothing to draw.
    drawable = [source for source in catalogue.sources if source.name in with_rows and source.covered]
    with quietly():  # The verdict says all that the summary would warn of.
        tables = over(runs, summary, dict)
    table = join_results(tables) if isinstance(runs, dict) else tables
    style, script = _read("page.css"), _read("page.js")
    return _template().render(
        title=title,
        date=datetime.now(UTC),
        report=report,
        findings=report.sections("the summary", (PROBLEM, ADVICE, ELEMENTS, NOTE)),
        summary=_summary(catalogue, table, report.table, order),
        most_printed=MOST_PRINTED,
        footnotes=notes_on(tables) if isinstance(runs, dict) else footnotes(table),
        fit=fit(catalogue, replicated, observed),
        fit_left_out=max(0, len(catalogue.sources) - MOST_VARIANTS),
        pictures=list(pictures(catalogue, drawable)),
        variants=variants(catalogue, report, drawable) if len(catalogue.sources) > 1 else None,
        how=provenance(catalogue.sources),
        version=__version__,
        style=style,
        script=script,
        # The Content-Security-Policy lets the browser run only the script with this hash.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # By default `tojson` sorts keys, which would reorder the summary's columns.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_read("page.html"))


def _summary(catalogue: Catalogue, numbers: pd.DataFrame, verdicts: pd.DataFrame, order: list[Key]) -> Table:
    """The summary between each element's status and its reason, the worst first."""

    def ordered(table: pd.DataFrame) -> pd.DataFrame:
        positions = {key: position for position, key in enumerate(catalogue.keys_of(table))}
        return table.iloc[[positions[key] for key in order]]

    table, verdicts = ordered(numbers), ordered(verdicts)
    table = table.assign(status=verdicts["status"].to_numpy(), reason=verdicts["reason"].to_numpy())
    return Table.of(table[["status", *numbers.columns, "reason"]], MOST_ROWS)
