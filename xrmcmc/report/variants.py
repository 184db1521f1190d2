"""What the report says of several variants: which passed, and which predicts best."""

from itertools import islice
from typing import Any

import pandas as pd

from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.terms import log_likelihood_names
from xrmcmc.diagnostics.check.report import Report
from xrmcmc.errors import first_few
from xrmcmc.plots.criticism.comparison import comparison
from xrmcmc.plots.forest import forest
from xrmcmc.plots.selection.catalogue import Catalogue
from xrmcmc.plots.selection.elements import Source
from xrmcmc.plots.selection.grouping import grouping_of
from xrmcmc.report.pictures import SHEET, Picture, worst
from xrmcmc.report.table import Table
from xrmcmc.summaries.display import formatted

_MOST_NAMED = 12  # In the verdict. The section on variants names them all.
_MOST_RANKED = 40


def variants(catalogue: Catalogue, report: Report, drawable: list[Source]) -> dict[str, Any]:
    outcomes = {
        word: [str(name) for name, ok in report.variants.items() if ok == wanted]
        for word, wanted in (("passed", True), ("failed", False))
    }
    ranking, why_not = _ranking(catalogue)
    content: dict[str, Any] = {
        "sentences": [_who_passed(**outcomes), *([] if ranking is None else who_predicts_best(ranking))],
        "outcomes": outcomes,
        "why_no_ranking": why_not,
        "ranking": None,
        "pictures": [],
    }
    if ranking is not None:
        content["ranking"] = Table.of(ranking)
        hint = "One within two standard errors may be chance."
        content["pictures"].append(Picture.of(comparison(ranking, SHEET), "Differences", hint))
    if drawable:
        most = 6 if grouping_of(catalogue.sources, None) else max(2, min(20, 240 // len(drawable)))
        figure = forest(worst(catalogue, most, overlaid=True, density=False, in_order=True), SHEET)
        content["pictures"].append(Picture.of(figure, "Intervals", "The same elements under each variant."))
    return content


def _named(names: Any, most: int = _MOST_NAMED) -> str:
    """The names of variants may hold commas, so each goes between quotation marks."""
    *first, last = quoted = [f"“{name}”" for name in names]
    return first_few(quoted, shown=most) if len(quoted) > most or not first else f"{', '.join(first)} and {last}"


def _who_passed(passed: list[str], failed: list[str]) -> str:
    if not passed:
        return "No variant passed."
    if len(passed) > _MOST_NAMED:
        rest = f"The other {len(passed):,} variants passed."
        return f"{_named(failed)} failed. {rest}" if failed else f"All {len(passed):,} variants passed."
    return f"{_named(passed)} passed" + (f"; {_named(failed)} failed." if failed else ".")


def _ranking(catalogue: Catalogue) -> tuple[pd.DataFrame | None, str]:
    """The variants compared by `loo`, or else a sentence on why they are not."""
    scored = (source for source in catalogue.sources if log_likelihood_names(source.recorded))
    runs = {source.name: source.as_given for source in islice(scored, _MOST_RANKED + 1)}
    if len(runs) < 2:
        return None, "It needs the pointwise log-likelihood of two or more variants."
    if len(runs) > _MOST_RANKED:
        return None, f"A report ranks at most {_MOST_RANKED} variants. Select those that share their data."
    try:
        return compare_runs(runs, "loo", None), ""
    except ValueError as error:
        return None, str(error)


def who_predicts_best(ranking: pd.DataFrame) -> list[str]:
    """Sentences on the table from `compare`."""
    if ranking[["elpd_diff", "se_diff"]].iloc[1:].isna().any(axis=None):
        return ["Leave-one-out cross-validation cannot say which predicts best, as some of its numbers are undefined."]
    best, others = _named(ranking.index[:1]), ranking.iloc[1:]
    close, behind = others[others["undecided"]], others[~others["undecided"]]
    nearest = (close if len(close) else behind).iloc[0]
    shown = formatted(ranking).loc[nearest.name]
    gap = f"{shown['elpd_diff'].removeprefix('-')} in elpd, with a standard error of {shown['se_diff']}"
    if len(close):
        rival = "" if len(close) == 1 else f" {_named([nearest.name])}"
        sentences = [
            f"The data cannot tell whether {best} predicts better than {_named(close.index, 4)}: "
            f"it leads{rival} by only {gap}."
        ]
        sentences += [f"It does predict better than {_named(behind.index, 4)}."] if len(behind) else []
    else:
        sentences = [f"{best} predicts best, and the data can tell: it leads {_named([nearest.name])} by {gap}."]
    if len(flags := ranking["flag"][ranking["flag"] != ""]):
        doubts = first_few(f"{_named([name])} ({flag})" for name, flag in flags.items())
        sentences.append(f"This comparison may be unreliable, because of {doubts}.")
    return sentences
