"""The distribution of replicated data, or of a statistic of them, under that of the observed."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.errors import count, require_choice, require_probability
from xrmcmc.plots.criticism.cases import MANY, Case, panel_for_each, replicates_label
from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.densities import frame_densities
from xrmcmc.plots.drawing.sheet import Grid, Sheet, hide_y, label_y
from xrmcmc.plots.drawing.style import (
    PALETTE,
    add_lines,
    limits_around,
    line_entries,
    number_ticks,
    panel_width,
    text_colour,
    title_panel,
)
from xrmcmc.plots.selection.catalogue import caption_of
from xrmcmc.plots.selection.elements import LARGEST, finite_sample
from xrmcmc.plots.selection.samples import Sample
from xrmcmc.runs.labels import within
from xrmcmc.summaries.pooled import quantile_name

REPLICATED = PALETTE[4]
_BINS = 30
_MOST_STEPS = 500  # In an ECDF.
_STATISTICS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "sd": partial(np.std, ddof=1),
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "zeros": lambda rows, axis: np.mean(rows == 0, axis=axis),
}


def _legend(cases: list[Case]) -> dict[str, Any]:
    has_observed = any(case.observed is not None for case in cases)
    return line_entries([replicates_label(cases), "observed"][: 1 + has_observed], [REPLICATED, text_colour()])


def _samples(case: Case) -> tuple[list[Sample], list[Sample]]:
    """The replicated samples, and the observed one if there is any. The draws of a single number are one sample."""
    if case.size == 1:
        replicated = [each.pooled for each in case.source.read(case.source.find(case.key))] or [Sample(np.empty(0))]
    else:
        replicated = [finite_sample(row, None) for row in case.few]
    return replicated, [] if case.observed is None else [Sample(case.data)]


def _draw_lines(axes: Any, lines: list[np.ndarray], number: int) -> None:
    """So many replicated lines, and then the observed."""
    width, alpha = (1.5, 1) if number == 1 else (0.7, 0.45)
    add_lines(axes, lines[:number], REPLICATED, width, alpha=alpha, gid="replicated")
    add_lines(axes, lines[number:], text_colour(), 1.6, gid="observed")


def densities(cases: list[Case], sheet: Sheet) -> Figure:
    figure, panels = panel_for_each(sheet, cases, 0.3, _legend(cases))
    for case, axes in zip(cases, panels):
        replicated, observed = _samples(case)
        lines, top = curves.densities(replicated + observed)
        _draw_lines(axes, lines, len(replicated))
        frame_densities(axes, replicated + observed, lines, top)
        title_panel(axes, case.title)
    return figure


def ecdfs(cases: list[Case], sheet: Sheet) -> Figure:
    figure, panels = panel_for_each(sheet, cases, 0.6, _legend(cases))
    for case, axes in zip(cases, panels):
        replicated, observed = _samples(case)
        steps = [_steps(sample) for sample in replicated + observed]
        # A few wild replicates must not set the scale.
        ends = np.array([own[[0, -1], 0] for own in steps[: len(replicated)] if len(own)] or [np.full(2, np.nan)])
        seen = [
            *np.quantile(ends[:, 0], [0.1]),
            *np.quantile(ends[:, 1], [0.9]),
            *(observed[0].bounds if observed else ()),
        ]
        low, high = limits_around(np.fmin.reduce(seen), np.fmax.reduce(seen), 0.03)
        lines = [
            np.vstack([(min(low, own[0, 0]), 0), own, (max(high, own[-1, 0]), 1)]) if len(own) else own for own in steps
        ]
        _draw_lines(axes, lines, len(replicated))
        axes.set(xlim=(low, high), ylim=(-0.02, 1.02))
        number_ticks(axes.xaxis, 7)
        number_ticks(axes.yaxis)
        label_y(axes, "share at or below")
        title_panel(axes, case.title)
    return figure


def _steps(sample: Sample) -> np.ndarray:
    """The corners of an ECDF, with the least and the greatest value among them."""
    if not len(sample.values):
        return np.empty((0, 2))
    ordered = np.sort(sample.values)
    shares = np.arange(1, len(ordered) + 1) / len(ordered) if sample.weights is None else np.cumsum(sample.weights)
    chosen = np.unique(np.linspace(0, len(ordered) - 1, _MOST_STEPS).astype(np.intp))
    return np.column_stack([np.repeat(ordered[chosen], 2), np.repeat(np.append(0, shares[chosen]), 2)[1:-1]])


def _statistic(stat: Any) -> tuple[str, Callable[[np.ndarray], np.ndarray]]:
    """A statistic's name, and its function of rows shaped (replicate, observation)."""
    if isinstance(stat, numbers.Real):
        share = require_probability("A number as stat=", stat)
        return quantile_name(share), partial(np.quantile, q=share, axis=1)
    if not callable(stat):
        require_choice("statistic", stat, _STATISTICS)
        return "share of zeros" if stat == "zeros" else stat, partial(_STATISTICS[stat], axis=1)

    def of_each(rows: np.ndarray) -> np.ndarray:
        results = [np.asarray(stat(row.copy()), dtype=float) for row in rows]
        if any(result.size != 1 for result in results):
            raise ValueError("stat= must return one number for a data set.")
        return np.ravel(results)

    name = getattr(stat, "__name__", "<")
    return "statistic" if name.startswith("<") else name, of_each


def statistics(cases: list[Case], sheet: Sheet, stat: Any) -> Figure:
    wanted = [_statistic(each) for each in (stat if isinstance(stat, list | tuple) and stat else [stat])]
    if any(case.size == 1 or not case.used.any() for case in cases):
        raise ValueError(
            "A test statistic needs replicates of the whole data set, with an element for each observation."
        )
    number, caption = len(cases) * len(wanted), caption_of([case.source for case in cases])
    if any(case.observed is not None for case in cases):
        caption += ("p is the share of replicates above the observed, with ties counting half",)
    grid = (
        Grid.wrapping(number, left=0.3)
        if len(cases) == 1 or len(wanted) == 1
        else Grid(len(cases), len(wanted), (2.6, 1.4), left=0.3)
    )
    figure, panels = sheet.panels(grid, range(number), _legend(cases), caption)
    for row, case in enumerate(cases):
        with np.errstate(all="ignore"):
            found = np.hstack([[function(batch) for _, function in wanted] for batch in case.replicates(MANY)])
            seen = [np.nan if case.observed is None else float(function(case.data[None])[0]) for _, function in wanted]
        for (name, _), values, value, axes in zip(wanted, found, seen, panels[row * len(wanted) :]):
            _draw_statistic(axes, within(name, case.source.name), values, value, case.is_prior)
    return figure


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Bins for all but far outliers. Statistics of counts lie on a lattice, of which each bin gets as many points."""
    low, high = np.quantile(values, [0.005, 0.995], method="nearest")
    reach = (high - low) / 2 or np.inf
    distinct = np.unique(values[(low - reach <= values) & (values <= high + reach)])
    low, high = distinct[[0, -1]]
    gaps = np.diff(distinct)
    gaps = gaps[gaps > 1e-9 * max(abs(low), abs(high))]  # The rest is rounding.
    step = gaps.min() if len(gaps) else (high - low) + (abs(low) / 100 or 1)
    width = step * max(1, np.ceil((high - low) / step / _BINS))
    return low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)


def _draw_statistic(axes: Any, title: str, values: np.ndarray, observed: float, is_prior: bool) -> None:
    known, remarks, alarm = values[~np.isnan(values)], [], False
    if len(shown := known[abs(known) <= LARGEST]):
        heights, edges = np.histogram(shown, _bin_edges(shown))
        axes.stairs(heights, edges, fill=True, color=REPLICATED, alpha=0.6, gid="replicated")
        axes.set(xlim=limits_around(edges[0], edges[-1], 0.03), ylim=(0, 1.05 * heights.max()))
    number_ticks(axes.xaxis, int(panel_width(axes) * 1.5) + 1)
    hide_y(axes)
    if abs(observed) <= LARGEST and len(known):
        add_lines(
            axes,
            [[(observed, 0), (observed, 1)]],
            text_colour(),
            1.6,
            transform=axes.get_xaxis_transform(),
            gid="observed",
        )
        low, high = axes.get_xlim()
        if not low < observed < high:
            axes.set_xlim(limits_around(min(low, observed), max(high, observed), 0.03))
        above = np.mean((known > observed) + (known == observed) / 2)
        remarks = ["p < 0.01" if above < 0.01 else "p > 0.99" if above > 0.99 else f"p = {above:.2f}"]
        alarm = bool(abs(above - 0.5) > 0.475)
    if len(known) < len(values):
        remarks.append(count(len(values) - len(known), "NaN"))
    title_panel(axes, title, ", ".join(remarks), alarm=alarm and not is_prior)
