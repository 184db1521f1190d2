"""One self-contained HTML page about a run."""

import base64
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.pointwise import log_likelihood_names
from xrmcmc.containers import Runs, over
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.report import Report, join_reports
from xrmcmc.io.atomic import replacing
from xrmcmc.plots import fit, mixing, posterior
from xrmcmc.plots.catalogue import Catalogue, Key, Selection, keys_of, worst_first
from xrmcmc.plots.elements import Source, quietly
from xrmcmc.plots.sheet import Sheet
from xrmcmc.runs.conventions import ENERGY, VARIANT
from xrmcmc.runs.description import describe
from xrmcmc.runs.labels import PARAMETER
from xrmcmc.summaries.display import formatted
from xrmcmc.summaries.table import summary
from xrmcmc.version import __version__

_MOST_ROWS = 50_000
_MOST_VARIANTS = 12
_LONGEST_VALUE = 1500
_NOT_FOR_READING = ("sampler_state",)
_DPI = 130
_SHEET = Sheet(new_figure=Figure)  # Without pyplot, a figure is freed like any other object.


def write_report(runs: Runs, path: str | os.PathLike[str], *, title: str | None = None) -> Path:
    target = Path(path).expanduser()
    if target.is_file() and target.suffix.lower() not in (".html", ".htm"):
        raise FileExistsError(f"{target} exists and is not a page, so it is left alone. Give a name such as run.html.")
    with replacing(target) as draft:
        draft.write_bytes(_page(runs, "MCMC report" if title is None else str(title)).encode(errors="replace"))
    return target


def _page(runs: Runs, title: str) -> str:
    report = over(runs, check, join_reports)
    order = worst_first(report.table)
    catalogue = Catalogue(runs, order)
    with quietly():  # The verdict says all that the summary would warn of.
        table = over(runs, summary)
    sections = {
        "Verdict": _verdict(report),
        "Summary": _summary(table, report.table, order),
        "Pictures": "".join(_pictures(catalogue)),
        "Variants": "".join(_variants(catalogue, report)) if len(catalogue.sources) > 1 else "",
        "How the run was made": "".join(map(_provenance, catalogue.sources)),
    }
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    shown = [(name.split()[0].lower(), name, body) for name, body in sections.items() if body]
    links = "".join(f'<a href="#{key}">{name}</a>' for key, name, _ in shown)
    body = "\n".join(f'<section id="{key}"><h2>{name}</h2>{body}</section>' for key, name, body in shown)
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(title)}</title><style>{style}</style></head>\n"
        f"<body><header><h1>{escape(title)}</h1><nav>{links}</nav></header>\n<main>{body}</main>\n"
        f"<footer>Made by xrmcmc {__version__}</footer><script>{script}</script></body></html>\n"
    )


def _verdict(report: Report) -> str:
    sections = report.sections()
    lists = "".join(
        f"<h3>{heading}</h3>{_list([item.replace('see .table', 'see the summary') for item in sections[heading]])}"
        for heading in sorted(sections, key=lambda heading: heading not in ("Problems", "What to do"))
    )
    return f'<div class="verdict {"pass" if report.ok else "fail"}"><p>{escape(report.headline)}</p>{lists}</div>'


def _list(items: list[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"


def _summary(table: pd.DataFrame, verdicts: pd.DataFrame, order: list[Key]) -> str:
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
    data = json.dumps({"columns": columns, "numeric": list(texts)}, separators=(",", ":")).replace("<", "\\u003c")
    cut = f"<p>These are the worst {len(shown):,} of {len(order):,} elements.</p>" if len(shown) < len(order) else ""
    return (
        f'{cut}<div class="controls"><input id="filter" type="search" placeholder="Filter by name, status or reason" '
        'aria-label="Filter"><span id="count" role="status"></span>'
        '<button id="previous">Previous</button><button id="next">Next</button></div>'
        '<div class="scroll"><table id="elements"><thead></thead><tbody></tbody></table></div>'
        f'<noscript>This table needs JavaScript.</noscript><script id="data" type="application/json">{data}</script>'
    )


def _rows(table: pd.DataFrame, keys: list[Key]) -> pd.DataFrame:
    positions = {key: position for position, key in enumerate(keys_of(table))}
    return table.iloc[[positions[key] for key in keys]]


def _picture(figure: Figure, heading: str, hint: str) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=_DPI)
    source = base64.b64encode(picture.getvalue()).decode()
    return (
        f'<figure><figcaption><h3>{heading}</h3>{hint}</figcaption><img alt="{heading}" '
        f'width="{round(100 * figure.get_figwidth())}" src="data:image/png;base64,{source}"></figure>'
    )


def _worst(catalogue: Catalogue, most: int, **options: bool) -> Selection:
    """Without the caption's advice, which a reader of the page cannot follow."""
    chosen = catalogue.choose((), most, **options)
    return Selection(chosen.elements, chosen.variants, chosen.caption.partition(" Name ")[0])


def _pictures(catalogue: Catalogue) -> Iterator[str]:
    if not any(source.find(name) for source in catalogue.sources for name in source.covered):
        return
    worst = _worst(catalogue, 8)
    drawings: list[tuple[Callable[[Selection, Sheet], Figure], str, str]] = [
        (mixing.trace, "Traces", "Healthy chains overlap, and neither drift nor stick."),
        (mixing.rank, "Ranks", "Healthy chains have level histograms."),
        (mixing.autocorr, "Autocorrelations", "The sooner they fall to zero, the more each draw is worth."),
    ]
    for draw, heading, hint in drawings:
        yield _picture(draw(worst, _SHEET), heading, hint)
    if any(source.chains.divergent[:, source.chains.warmup :].any() for source in catalogue.sources):
        figure = posterior.pair(_worst(catalogue, 4, overlaid=True, density=False), _SHEET)
        yield _picture(figure, "Divergences", "Where they cluster, the sampler could not follow the posterior.")
    if 0 < sum(ENERGY in source.variables for source in catalogue.sources) <= _MOST_VARIANTS:
        yield _picture(fit.energy(catalogue, _SHEET), "Energy", "The two curves should be about equally wide.")


def _variants(catalogue: Catalogue, report: Report) -> Iterator[str]:
    yield _list([f"{name}: {'passed' if ok else 'failed'}" for name, ok in report.variants.items()])
    runs = {source.name: source.run for source in catalogue.sources if log_likelihood_names(source.run)}
    if len(runs) < 2:
        yield "<p>There is no ranking, which needs the pointwise log-likelihood of two or more variants.</p>"
    else:
        try:
            table = compare_runs(runs, "loo", None)
        except ValueError as error:
            yield f"<p>There is no ranking. {escape(str(error))}</p>"
        else:
            yield f'<h3>Leave-one-out ranking</h3><div class="scroll">{_table(formatted(table).reset_index())}</div>'
            yield _picture(
                fit.comparison(table, _SHEET), "Differences", "One within two standard errors may be chance."
            )
    figure = posterior.forest(_worst(catalogue, 20, overlaid=True, density=False), _SHEET)
    yield _picture(figure, "Intervals", "The same elements under each variant.")


def _table(texts: pd.DataFrame) -> str:
    head = "".join(f"<th>{escape(str(name))}</th>" for name in texts)
    rows = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in texts.itertuples(index=False))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"


def _provenance(source: Source) -> str:
    facts = "".join(
        f"<dt>{escape(str(key))}</dt><dd>{escape(_brief(value))}</dd>"
        for key, value in source.run.attrs.items()
        if key not in _NOT_FOR_READING
    )
    heading = f"<h3>{escape(source.name)}</h3>" if source.name else ""
    details = f"<dl>{facts}</dl>" if facts else "<p>The run records no sampler or settings.</p>"
    return f"{heading}{_list(describe(source.run)) if source.variables else ''}{details}"


def _brief(value: Any) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}… ({len(text):,} characters)"
