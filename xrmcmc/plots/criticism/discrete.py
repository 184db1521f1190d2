"""Predictive pictures for counts and for binary outcomes, whose densities would show little."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, StrMethodFormatter

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.plots.criticism.cases import MANY, Case, panel_for_each, replicates_label
from xrmcmc.plots.criticism.overlays import REPLICATED
from xrmcmc.plots.drawing.curves import is_whole
from xrmcmc.plots.drawing.sheet import Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import (
    GREY,
    PALETTE,
    add_lines,
    add_marks,
    line_entries,
    marker_entry,
    number_ticks,
    text_colour,
    title_panel,
)

_MOST_BARS = 50
_CURVES = 200  # How many replicates make the band of a reliability diagram.
_ENDS = (0.025, 0.975)


def are_counts(case: Case) -> bool:
    """Whether the observations and a few replicates are all whole numbers from 0."""
    values = np.append(case.few, case.data)
    return bool(case.few.size and np.isfinite(values).all() and values.min() >= 0 and is_whole(values))


def are_binary(case: Case) -> bool:
    """Whether the observations are 0 or 1, and the replicates are those or probabilities."""
    return bool(len(case.data) and np.isin(case.data, (0, 1)).all() and ((case.few >= 0) & (case.few <= 1)).all())


def rootograms(cases: list[Case], sheet: Sheet) -> Figure:
    if not all(map(are_counts, cases)):
        raise ValueError("A rootogram needs counts: whole numbers from 0. Use kind='ecdf'.")
    legend: dict[str, Any] = {replicates_label(cases): Patch(color=REPLICATED, alpha=0.5, linewidth=0)}
    legend |= marker_entry("observed", "o", text_colour(), 4) if any(len(case.data) for case in cases) else {}
    note = "Bars are mean frequencies with 95% intervals, on a square-root scale"
    figure, panels = panel_for_each(sheet, cases, 0.65, legend, note)
    for case, axes in zip(cases, panels):
        ends = np.append(np.quantile(case.few, [0.001, 0.999]).round(), case.data)
        first = ends.min() if ends.min() > 0.15 * ends.max() else 0
        width = math.ceil((ends.max() - first + 1) / _MOST_BARS)
        bars = int((ends.max() - first) // width) + 2  # The last takes everything higher.
        replicated = np.vstack([_frequencies(batch, first, width, bars) for batch in case.replicates(MANY)])
        is_open = replicated[:, -1].any()
        replicated = replicated if is_open else replicated[:, :-1]
        places = first + width * np.arange(replicated.shape[1]) + (width - 1) / 2
        mean, (low, high) = replicated.mean(axis=0), np.quantile(replicated, _ENDS, axis=0)
        corners = np.stack([places[:, None] + 0.42 * width * np.array([-1, -1, 1, 1]), mean[:, None] * [0, 1, 1, 0]], 2)
        axes.add_collection(
            PolyCollection(list(corners), facecolors=REPLICATED, alpha=0.5, linewidths=0, gid="replicated"),
            autolim=False,
        )
        add_lines(
            axes, np.stack([np.column_stack([places, end]) for end in (low, high)], 1), PALETTE[0], 1, gid="interval"
        )
        observed = _frequencies(case.data[None], first, width, bars)[0, : len(places)]
        if len(case.data):
            add_marks(axes, places, observed, "o", text_colour(), 3.5, gid="observed", zorder=4, clip_on=False)
        _root_scale(axes, 1.08 * max(high.max(), mean.max(), observed.max()))
        axes.set_xlim(places[0] - 0.7 * width, places[-1] + 0.7 * width)
        number_ticks(axes.xaxis, 8, whole=True)
        notes = [f"{width:,} to a bar"] * (width > 1) + ["the last bar takes all higher ones"] * bool(is_open)
        label_x(axes, f"count ({'; '.join(notes)})" if notes else "count")
        label_y(axes, "frequency")
        title_panel(axes, case.title)
    return figure


def _frequencies(rows: np.ndarray, first: float, width: int, bars: int) -> np.ndarray:
    """How many of each row's values fall in each bar. A NaN falls in none."""
    places = np.nan_to_num(np.clip((rows - first) / width, 0, bars - 1), nan=bars).astype(np.intp)
    places += (bars + 1) * np.arange(len(rows))[:, None]
    return np.bincount(places.ravel(), minlength=len(rows) * (bars + 1)).reshape(len(rows), -1)[:, :-1]


def _root_scale(axes: Axes, top: float) -> None:
    axes.set_yscale("function", functions=(lambda y: np.sign(y) * np.sqrt(abs(y)), lambda y: y * abs(y)))
    axes.set_ylim(0, top)
    ticks = [0]
    for tick in (step * 10**power for power in range(12) for step in (1, 2, 5)):
        if tick <= top and math.sqrt(tick) - math.sqrt(ticks[-1]) > 0.13 * math.sqrt(top):
            ticks.append(tick)
    axes.yaxis.set_major_locator(FixedLocator(ticks))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def reliability(cases: list[Case], sheet: Sheet) -> Figure:
    if not all(case.is_paired and are_binary(case) for case in cases):
        raise ValueError(
            "A reliability diagram needs observations of 0 or 1, and for each its replicates or its probabilities."
        )
    legend: dict[str, Any] = {replicates_label(cases): Patch(color=REPLICATED, alpha=0.4, linewidth=0)}
    legend |= line_entries(["observed"], [text_colour()])
    note = "Shares are fitted by isotonic regression. At each point, the band holds 95% of replicates"
    figure, panels = panel_for_each(sheet, cases, 0.6, legend, note)
    for case, axes in zip(cases, panels):
        means = Measurement(case.source.run, Estimator(lambda block: block.pooled.mean, weights="use"), [case.key])
        predicted = means.load().stacked[0, case.used, 0]
        if np.isnan(predicted).any():
            raise ValueError(f"Some replicates of {case.title} are NaN or infinite. Leave those observations out.")
        levels, groups = np.unique(predicted.round(3), return_inverse=True)
        rng = np.random.default_rng(0)  # Only probabilities need it: a replicate of 0 or 1 stays as it is.
        replicated = [_rising(rng.random(len(row)) < row, groups) for rows in case.replicates(_CURVES) for row in rows]
        low, high = np.quantile(replicated, _ENDS, axis=0)
        axes.fill_between(levels, low, high, color=REPLICATED, alpha=0.4, linewidth=1, gid="replicated")
        add_lines(axes, [[(0, 0), (1, 1)]], GREY, 0.8, linestyle="--")
        shares = _rising(case.data, groups)
        add_lines(axes, [np.column_stack([levels, shares])], text_colour(), 1.6, gid="observed")
        if len(levels) <= 10:
            add_marks(axes, levels, shares, "o", text_colour(), 3.5)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        number_ticks(axes.xaxis, 6)
        number_ticks(axes.yaxis)
        label_x(axes, "predicted probability")
        label_y(axes, "share of ones")
        title_panel(axes, case.title)
    return figure


def _rising(outcomes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The share of ones in each group, pooled with its neighbours until it never falls."""
    from scipy.optimize import isotonic_regression

    sizes = np.bincount(groups)
    return isotonic_regression(np.bincount(groups, outcomes) / sizes, weights=sizes).x
