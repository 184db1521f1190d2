"""The result of `check`, as text and as HTML."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from html import escape
from typing import Any

import pandas as pd

from xrmcmc.diagnostics.check.findings import ADVICE, CAUSES, NOTE, PROBLEM, Finding
from xrmcmc.engine.results import under_variants
from xrmcmc.errors import first_few
from xrmcmc.runs.conventions import VARIANT

ELEMENTS = "elements"
HEADINGS = {PROBLEM: "Problems", ELEMENTS: "Worst elements", ADVICE: "What to do", NOTE: "Notes"}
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
        An absent element has no row.
    draws_needed
        The kept draws per chain, in all, that should be enough; None where more draws are not the remedy.
    findings
        Each `Finding` on the run as a whole. `problems`, `advice` and `notes` are their sentences.
    variants
        Whether each variant passed, where there are variants.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> draws = np.random.default_rng(1).normal(size=(4, 50))
    >>> report = xr.Dataset({"mu": (("chain", "draw"), draws)}).mcmc.check()
    >>> report.ok, [finding.kind for finding in report.findings]
    (False, ['draw_more'])
    """

    ok: bool
    table: pd.DataFrame
    draws_needed: int | None
    findings: list[Finding] = field(default_factory=list)
    variants: dict[str, bool] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def problems(self) -> list[str]:
        """Sentences on the faults of the run as a whole."""
        return self._sentences(PROBLEM)

    @property
    def advice(self) -> list[str]:
        """Sentences on what to do."""
        return self._sentences(ADVICE)

    @property
    def notes(self) -> list[str]:
        """Sentences on what is merely worth knowing."""
        return self._sentences(NOTE)

    def _sentences(self, role: str) -> list[str]:
        return [str(finding) for finding in self.findings if finding.role == role]

    @property
    def headline(self) -> str:
        """The verdict in one line, with any cause that lies outside the elements."""
        counts = self.table["status"].value_counts()
        tally = [f"{counts[status]:,} {status}" for status in _STATUSES if status in counts]
        if absent := sum(len(f.details["elements"]) for f in self.findings if f.kind in ("absent", "absent_elements")):
            tally.append(f"{absent:,} absent")
        verdict = "Passed" if self.ok else "Failed"
        if self.variants and not self.ok:
            verdict += f" in {sum(not ok for ok in self.variants.values())} of {len(self.variants)} variants"
        if causes := dict.fromkeys(CAUSES[finding.kind] for finding in self.findings if finding.role == PROBLEM):
            verdict += f": {', '.join(causes)}"
        elif self.ok and any(f.kind in ("statistics_in_group", "statistics_left_behind") for f in self.findings):
            verdict += ", without the sampler's statistics"
        return f"{verdict}. Elements: {', '.join(tally) or 'none'}."

    def sections(self, more: str = ".table", order: Iterable[str] = HEADINGS) -> dict[str, list[str]]:
        """The report's lines under their headings, cut to a readable length. `more` is where the other rows are."""
        lines = {part: self._worst(more) if part == ELEMENTS else _cut(self._sentences(part)) for part in order}
        return {HEADINGS[part]: own for part, own in lines.items() if own}

    def _worst(self, more: str) -> list[str]:
        """Elements of one run that share a reason share a line."""
        faulty = self.table["reason"][self.table["status"].isin(_STATUSES[:2])]
        alike: dict[tuple[Any, ...], list[str]] = {}
        for label, reason in faulty.items():
            *run, element = label if isinstance(label, tuple) else (label,)
            if (*run, reason) in alike or len(alike) < _WORST_SHOWN:
                alike.setdefault((*run, reason), []).append(element)
        worst = [": ".join([*self._run(run), first_few(names), reason]) for (*run, reason), names in alike.items()]
        if rest := len(faulty) - sum(map(len, alike.values())):
            worst.append(f"and {rest:,} more; see {more}")
        return worst

    def _run(self, labels: list[Any]) -> list[str]:
        """What to call the run with these labels in the table: its name, or else its factors."""
        levels = dict(zip(self.table.index.names, labels))
        if len(levels) < 2 and self.variants.keys() & map(str, labels):
            return list(map(str, labels))
        named = [str(label) if level == VARIANT else f"{level}={label}" for level, label in levels.items()]
        return [", ".join(named)] if named else []

    def text(self, more: str = ".table") -> str:
        """The headline and the `sections`."""
        lines = [self.headline]
        for heading, items in self.sections(more).items():
            lines += [f"{heading}:", *(f"  {item}" for item in items)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.text()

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


def most_needed(needs: list[int | None]) -> int | None:
    """The length that is enough for every run, if there is one."""
    return None if None in needs else max(need for need in needs if need is not None)


def join_reports(reports: Mapping[str, Report]) -> Report:
    """One report on the children of a tree."""
    table = under_variants({name: report.table for name, report in reports.items()})
    table = table.sort_values("status", key=lambda status: status.map(_STATUSES.index), kind="stable")
    findings, passed = [], {}
    for name, report in reports.items():
        findings += [replace(f, variant=f"{name}/{f.variant}" if f.variant else name) for f in report.findings]
        passed.update({f"{name}/{inner}": ok for inner, ok in report.variants.items()} or {name: report.ok})
    needed = most_needed([report.draws_needed for report in reports.values()])
    return Report(all(passed.values()), table, needed, findings, passed)
