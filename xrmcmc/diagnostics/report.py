"""The result of `check`, as text and as HTML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd

from xrmcmc.errors import first_few
from xrmcmc.runs.results import under_variants

_WORST_SHOWN = 8
_ITEMS_SHOWN = 12
_STATUSES = ("failed", "undetermined", "acceptable", "excellent", "constant")


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """Whether a run may be used, and what to do if not. It is true when the run passes.

    Attributes
    ----------
    ok
        Whether every element and the run as a whole passed.
    table
        `status`, `reason`, `rhat`, `ess_bulk` and `ess_tail` of each element, the worst first.
    draws_needed
        The kept draws per chain, in all, that should be enough; None where more draws will not help.
    problems, advice, notes
        Sentences: faults of the run as a whole, what to do, and what is merely worth knowing.
    variants
        Whether each variant passed, where there are variants.
    """

    ok: bool
    table: pd.DataFrame
    draws_needed: int | None
    problems: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    variants: dict[str, bool] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def headline(self) -> str:
        counts = self.table["status"].value_counts()
        tally = ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if status in counts)
        verdict = "Passed" if self.ok else "Failed"
        if self.variants and not self.ok:
            verdict += f" in {sum(not ok for ok in self.variants.values())} of {len(self.variants)} variants"
        return f"{verdict}. Elements: {tally or 'none'}."

    def sections(self) -> dict[str, list[str]]:
        """The report's lines under their headings, cut to a readable length."""
        faulty = self.table["reason"][self.table["status"].isin(_STATUSES[:2])]
        # Elements of one run that share a reason share a line.
        alike: dict[tuple[Any, ...], list[str]] = {}
        for label, reason in faulty.items():
            *run, element = label if isinstance(label, tuple) else (label,)
            if (*run, reason) in alike or len(alike) < _WORST_SHOWN:
                alike.setdefault((*run, reason), []).append(element)
        worst = [": ".join([*map(str, run), first_few(names), reason]) for (*run, reason), names in alike.items()]
        if rest := len(faulty) - sum(map(len, alike.values())):
            worst.append(f"and {rest:,} more; see .table")
        sections = {
            "Problems": _cut(self.problems),
            "Worst elements": worst,
            "What to do": _cut(self.advice),
            "Notes": _cut(self.notes),
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    def __repr__(self) -> str:
        lines = [self.headline]
        for heading, items in self.sections().items():
            lines += [f"{heading}:", *(f"  {item}" for item in items)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        colour = "#009e73" if self.ok else "#d55e00"
        sections = "".join(
            f"<p><b>{heading}</b></p><ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
            for heading, items in self.sections().items()
        )
        # The classes keep notebooks from typesetting a name that holds dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {colour};padding-left:1em">'
            f"<p><strong>{escape(self.headline)}</strong></p>{sections}</div>"
        )


def _cut(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _ITEMS_SHOWN else [*lines[:_ITEMS_SHOWN], f"and {len(lines) - _ITEMS_SHOWN:,} more"]


def join_reports(reports: Mapping[str, Report], table: pd.DataFrame | None = None) -> Report:
    """One report on several variants."""
    if table is None:
        table = under_variants({name: report.table for name, report in reports.items()})
        table = table.sort_values("status", key=lambda status: status.map(_STATUSES.index), kind="stable")
    needs = [report.draws_needed for report in reports.values()]
    problems, advice, notes = (
        [f"{name}: {line}" for name, report in reports.items() for line in getattr(report, part)]
        for part in ("problems", "advice", "notes")
    )
    passed = {}
    for name, report in reports.items():
        passed.update({f"{name}/{inner}": ok for inner, ok in report.variants.items()} or {name: report.ok})
    most = None if None in needs else max(need for need in needs if need is not None)
    return Report(all(passed.values()), table, most, problems, advice, notes, passed)
