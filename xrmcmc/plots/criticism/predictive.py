"""Replicated data beside the observed."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.comparison.terms import Name
from xrmcmc.errors import count, require_choice, require_count
from xrmcmc.plots.criticism import discrete, overlays, uniformity
from xrmcmc.plots.criticism.cases import Case, cases_of
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.forest import forest
from xrmcmc.plots.selection.catalogue import Catalogue, Selection
from xrmcmc.plots.selection.samples import Sample

_KINDS = ("density", "ecdf", "intervals", "pit", "loo_pit", "rootogram", "reliability")
_MOST_COUNT = 100  # Counts that are usually higher than this get an ECDF.


def predictive(
    catalogue: Catalogue,
    sheet: Sheet,
    replicated: Any = None,
    observed: Any = None,
    kind: str | None = None,
    most: int = 30,
    *,
    stat: Any = None,
    prior: bool = False,
    name: Name = None,
) -> Figure:
    require_choice("kind of predictive plot", kind, (None, *_KINDS))
    most = require_count("max_elements", most)
    if stat is not None and kind is not None:
        raise ValueError("stat= draws a picture of its own. Leave out kind=.")
    holder, cases = cases_of(catalogue, replicated, observed, prior=prior)
    if stat is not None:
        return overlays.statistics(cases, sheet, stat)
    kind = kind or _fitting_kind(cases, most)
    if kind in ("intervals", "pit", "loo_pit", "rootogram") and not all(case.is_paired for case in cases):
        raise ValueError(f"kind={kind!r} needs an observed value for each element of {cases[0].key!r}. Use 'density'.")
    if kind == "intervals":
        return _intervals(holder, sheet, cases, most)
    if kind in ("pit", "loo_pit"):
        return uniformity.pit(cases, sheet, left_out=kind == "loo_pit", name=name)
    draw = {
        "density": overlays.densities,
        "ecdf": overlays.ecdfs,
        "rootogram": discrete.rootograms,
        "reliability": discrete.reliability,
    }
    return draw[kind](cases, sheet)


def _fitting_kind(cases: list[Case], most: int) -> str:
    if not all(case.is_paired for case in cases) or (size := max(case.size for case in cases)) == 1:
        return "density"
    if all(map(discrete.are_binary, cases)):
        # The prior gives all observations much the same probability.
        return "rootogram" if cases[0].is_prior and all(map(discrete.are_counts, cases)) else "reliability"
    if size <= most:
        return "intervals"
    if all(map(discrete.are_counts, cases)):
        return (
            "rootogram"
            if all(np.quantile(np.append(case.few, case.data), 0.99) <= _MOST_COUNT for case in cases)
            else "ecdf"
        )
    return "density"


def _intervals(holder: Catalogue, sheet: Sheet, cases: list[Case], most: int) -> Figure:
    shown_runs = {case.source.name for case in cases}
    places = holder.find([cases[0].key], lambda source: [])
    selection = holder.read({key: place for key, place in places.items() if key[0] in shown_runs})
    values = {
        (case.source.name, label): value
        for case in cases
        if case.observed is not None
        for label, value in zip(case.source.labels(case.key), case.observed)
    }
    observed = {e: values.get((e.variant, e.label), np.nan) for e in selection.elements} if values else {}
    groups = selection.by_label()
    if len(groups) > most:
        tails = {
            label: min(_tail_probability(e.pooled, observed.get(e, np.nan)) for e in each)
            for label, each in groups.items()
        }
        shown = sorted(groups, key=tails.__getitem__)[:most]
        which = count(most, "most surprising observation") if observed else f"first {most:,}"
        omitted = f"The {which} of {len(groups):,}; {len(groups) - most:,} left out"
        selection = Selection([e for label in shown for e in groups[label]], selection.variants, omitted)
    return forest(selection, sheet, observed=observed)


def _tail_probability(sample: Sample, value: float) -> float:
    """The smaller of the shares of replicates on either side of the value, so that lower is more surprising.

    Outside the replicates' range that share is always 0, so the result is then minus the scaled distance from them.
    """
    draws = sample.values
    if not len(draws) or np.isnan(value):
        return 1.0
    share = min(float(np.average(side, weights=sample.weights)) for side in (draws <= value, draws >= value))
    return share or -abs(value - np.median(sample.thinned(len(draws)))) / (np.ptp(draws) or 1)
