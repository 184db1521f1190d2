"""One self-contained HTML page about a run. This module gathers the content, and page.html lays it out."""

import base64
import hashlib
import io
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.terms import log_likelihood_names
from xrmcmc.containers import Flat, join_results, over
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.findings import ADVICE, NOTE, PROBLEM
from xrmcmc.diagnostics.check.report import ELEMENTS, Report, join_reports
from xrmcmc.io.atomic import replacing
from xrmcmc.plots.autocorr import autocorr
from xrmcmc.plots.criticism.comparison import comparison
from xrmcmc.plots.density import density
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.energy import energy
from xrmcmc.plots.forest import forest
from xrmcmc.plots.pair import pair
from xrmcmc.plots.rank import rank
from xrmcmc.plots.selection.catalogue import Catalogue, Key, Selection, keys_of, worst_first
from xrmcmc.plots.selection.elements import Source, quietly
from xrmcmc.plots.trace import trace
from xrmcmc.runs.conventions import ENERGY, PARAMETER, VARIANT
from xrmcmc.runs.description import describe
from xrmcmc.summaries.display import footnotes, formatted
from xrmcmc.summaries.table import summary
from xrmcmc.version import __version__

_MOST_ROWS = 50_000
_MOST_VARIANTS = 12  # With more, the energy plot is left out.
_LONGEST_VALUE = 1500  # Characters of an attribute.
_HIDDEN_ATTRIBUTES = ("sampler_state",)
_DPI = 130
_SHEET = Sheet(new_figure=Figure)  # Without pyplot, a figure is freed like any other object.


@dataclass(frozen=True)
class _Picture:
    heading: str
    hint: str
    png: str  # In base 64.
    width: int  # In CSS pixels.


def write_report(runs: Flat, path: str | os.PathLike[str], *, title: str | None = None) -> Path:
    target = Path(path).expanduser()
    if target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise FileExistsError(f"{target} exists and is not a page, so it is left alone. Give a name such as run.html.")
    with replacing(target) as draft:
        draft.write_bytes(_page(runs, "MCMC report" if title is None else str(title)).encode(errors="replace"))
    return target


def _page(runs: Flat, title: str) -> str:
    report = over(runs, check, join_reports)
    order = worst_first(report.table)
    catalogue = Catalogue(runs, order)
    with_rows = {run for run, _ in order}  # A run whose elements are all absent has nothing to draw.
    drawable = [source for source in catalogue.sources if source.name in with_rows and source.covered]
    with quietly():  # The verdict says all that the summary would warn of.
        tables = over(runs, summary, dict)
    table = join_results(tables) if isinstance(runs, dict) else tables
    style, script = _read("page.css"), _read("page.js")
    return _template().render(
        title=title,
        verdict=_verdict(report),
        summary=_summary(table, report.table, order),
        footnotes=_footnotes(tables) if isinstance(runs, dict) else footnotes(table),
        pictures=list(_pictures(catalogue, drawable)),
        variants=_variants(catalogue, report, drawable) if len(catalogue.sources) > 1 else None,
        runs=[_provenance(source) for source in catalogue.sources],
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


def _verdict(report: Report) -> dict[str, Any]:
    lists = report.sections("the summary", (PROBLEM, ADVICE, ELEMENTS, NOTE))
    return {"ok": report.ok, "headline": report.headline, "lists": lists}


def _summary(table: pd.DataFrame, verdicts: pd.DataFrame, order: list[Key]) -> dict[str, Any]:
    """The rows go in as data, and the script shows a screenful at a time."""
    shown = order[:_MOST_ROWS]
    numbers, verdicts = (_rows(frame, shown) for frame in (table, verdicts))
    texts = formatted(numbers)
    columns = {
        **({VARIANT: [run for run, _ in shown]} if table.index.nlevels > 1 else {}),
        PARAMETER: [label for _, label in shown],
        "status": verdicts["status"].tolist(),
        **{name: column.tolist() for name, column in texts.items()},
        "reason": verdicts["reason"].tolist(),
    }
    return {"data": {"columns": columns, "numeric": list(texts)}, "shown": len(shown), "total": len(order)}


def _footnotes(tables: dict[str, pd.DataFrame]) -> list[str]:
    """The notes on a tree's tables, which joining them would lose. One that is not true of all names its variants."""
    holders: dict[str, list[str]] = {}
    for name, table in tables.items():
        for note in footnotes(table):
            holders.setdefault(note, []).append(name)
    return [note if len(own) == len(tables) else f"{', '.join(own)}: {note}" for note, own in holders.items()]


def _rows(table: pd.DataFrame, keys: list[Key]) -> pd.DataFrame:
    positions = {key: position for position, key in enumerate(keys_of(table))}
    return table.iloc[[positions[key] for key in keys]]


def _picture(figure: Figure, heading: str, hint: str) -> _Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    return _Picture(heading, hint, base64.b64encode(png.getvalue()).decode(), round(100 * figure.get_figwidth()))


def _worst(catalogue: Catalogue, most: int, **options: bool) -> Selection:
    """The elements that mix worst, without the advice to name others, which a reader of the page cannot follow."""
    return replace(catalogue.choose((), most, **options), advice="")


def _pictures(catalogue: Catalogue, drawable: list[Source]) -> Iterator[_Picture]:
    if not all(source.is_nested for source in drawable):
        yield from _pictures_of_chains(catalogue, drawable)
    if any(source.is_weighted or source.is_nested for source in drawable):
        figure = density(_worst(catalogue, 8, overlaid=True, density=False), _SHEET, per_chain=False)
        yield _picture(figure, "Densities", "The posterior that the summary describes.")


def _pictures_of_chains(catalogue: Catalogue, drawable: list[Source]) -> Iterator[_Picture]:
    worst = _worst(catalogue, 8, of_chains=True)
    drawings: list[tuple[Callable[[Selection, Sheet], Figure], str, str]] = [
        (trace, "Traces", "Healthy chains overlap, and neither drift nor stick."),
        (rank, "Ranks", "Healthy chains have level histograms."),
        (autocorr, "Autocorrelations", "The sooner they fall to zero, the more each draw is worth."),
    ]
    for draw, heading, hint in drawings:
        yield _picture(draw(worst, _SHEET), heading, hint)
    if any(source.chains.divergent[:, source.chains.warmup :].any() for source in drawable):
        figure = pair(_worst(catalogue, 4, overlaid=True, density=False, of_chains=True), _SHEET)
        yield _picture(figure, "Divergences", "Where they cluster, the sampler could not follow the posterior.")
    if 0 < sum(ENERGY in source.variables for source in catalogue.sources) <= _MOST_VARIANTS:
        yield _picture(energy(catalogue, _SHEET), "Energy", "The two curves should be about equally wide.")


def _variants(catalogue: Catalogue, report: Report, drawable: list[Source]) -> dict[str, Any]:
    ranking = _ranking(catalogue)
    intervals = None
    if drawable:
        figure = forest(_worst(catalogue, 20, overlaid=True, density=False), _SHEET)
        intervals = _picture(figure, "Intervals", "The same elements under each variant.")
    return {
        "passed": {str(name): ok for name, ok in report.variants.items()},
        "ranking": ranking,
        "intervals": intervals,
    }


def _ranking(catalogue: Catalogue) -> dict[str, Any] | None:
    """The variants compared by `loo`, or the error that prevents it. None unless two have a log-likelihood."""
    runs = {source.name: source.as_given for source in catalogue.sources if log_likelihood_names(source.run)}
    if len(runs) < 2:
        return None
    try:
        table = compare_runs(runs, "loo", None)
    except ValueError as error:
        return {"error": str(error)}
    texts = formatted(table).reset_index()
    return {
        "columns": [str(name) for name in texts],
        "rows": [[str(cell) for cell in row] for row in texts.itertuples(index=False)],
        "picture": _picture(comparison(table, _SHEET), "Differences", "One within two standard errors may be chance."),
    }


def _provenance(source: Source) -> dict[str, Any]:
    attributes = [(str(key), _brief(value)) for key, value in source.run.attrs.items() if key not in _HIDDEN_ATTRIBUTES]
    return {
        "name": source.name,
        "description": describe(source.run) if source.variables else [],
        "attributes": attributes,
    }


def _brief(value: Any) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"
