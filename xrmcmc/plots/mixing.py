"""Pictures of how the chains move: traces, ranks, autocorrelations and running statistics."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from xrmcmc.diagnostics import autocorrelation
from xrmcmc.diagnostics.evidence import Thresholds
from xrmcmc.diagnostics.running import running as running_statistic
from xrmcmc.errors import require_count
from xrmcmc.plots import curves
from xrmcmc.plots.catalogue import Selection
from xrmcmc.plots.colouring import Colouring
from xrmcmc.plots.elements import LARGEST, Element, measure
from xrmcmc.plots.sheet import Grid, Sheet, hide_y, label_x, label_y
from xrmcmc.plots.style import (
    ALARM,
    GREY,
    PALETTE,
    PLAIN,
    add_level,
    add_lines,
    add_marks,
    fitted,
    ink,
    mark_key,
    name_panel,
    number_ticks,
    padded,
)

_SHADE: dict[str, Any] = {"facecolor": GREY, "alpha": 0.2, "linewidth": 0}
_RUNNING = {"rhat": ("R-hat", Thresholds.excellent_rhat), "ess": ("ESS", Thresholds.min_ess), "mean": ("mean", None)}


def trace(selection: Selection, sheet: Sheet) -> Figure:
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    key = colouring.key()
    if any(element.chains.warmup for element in elements):
        key["warm-up"] = Patch(**_SHADE)
    if any(element.chains.divergent.any() for element in elements):
        key |= mark_key("divergence", "|", ink())
    aligned = all(np.array_equal(element.chains.draws, elements[0].chains.draws) for element in elements)
    height = 1.9 if len(elements) == 1 else 1.2 if len(elements) <= 4 else 0.75
    # One axes for each element asks for the traces alone.
    columns = 1 if sheet.axes is not None and len(sheet.given()) < 2 * len(elements) else 2
    grid = Grid(len(elements), columns, (3.6, height), (0.12, 0.3 if aligned else 0.48), right=0.15, ratios=(6, 1))
    figure, panels = sheet.panels(grid, range(columns * len(elements)), key, selection.caption)
    for element, axes in zip(elements, panels[::columns]):
        _draw_trace(axes, element, colouring.chains(element))
        if sheet.axes is not None or element is elements[-1]:
            label_x(axes, "draw")
        elif aligned:
            axes.xaxis.set_visible(False)
    for element, axes, side in zip(elements, panels[::2], panels[1::2] if columns == 2 else ()):
        lines, top = curves.densities(element.kept)
        add_lines(side, [line[:, ::-1] for line in lines], colouring.chains(element), 1.0, gid="density")
        side.set(xlim=(0, 1.05 * top), ylim=axes.get_ylim())
        side.set_axis_off()
        if sheet.axes is None:
            side.sharey(axes)
    return figure


def _draw_trace(axes: Axes, element: Element, shades: list[Any]) -> None:
    chains, values = element.chains, element.drawable
    draws, positions = chains.draws, curves.extremes(values)
    lines = np.stack([draws[positions], np.take_along_axis(values, positions, axis=1)], axis=2)
    add_lines(axes, lines, shades, 0.6, alpha=0.75, gid="trace", joinstyle="bevel")
    low, high = element.bounds
    if chains.warmup:
        end = draws[min(chains.warmup, len(draws) - 1)]
        across = axes.get_xaxis_transform()
        axes.add_artist(Rectangle((draws[0], 0), end - draws[0], 1, transform=across, gid="warm-up", **_SHADE))
        # A start far away must not flatten the kept draws.
        reach = high - low or np.inf
        low = np.fmax(low - reach, np.fmin.reduce(values, axis=None))
        high = np.fmin(high + reach, np.fmax.reduce(values, axis=None))
    bottom, top = padded(low, high)
    if _add_rug(axes, draws, chains.divergent, 0.04, "|", ink(), "divergence"):
        bottom -= 0.08 * (top - bottom)
    if values is not element.values:
        _add_rug(axes, draws, np.isnan(values) & chains.present, 0.95, "x", ALARM, "non-finite")
    axes.set_xlim(padded(draws[0], draws[-1], 0.005))
    axes.set_ylim(bottom, top)
    number_ticks(axes.xaxis, 6, counts=draws.dtype.kind != "f")
    number_ticks(axes.yaxis, 3, whole=low < high and curves.is_whole(element.kept[0][:100]))
    axes.yaxis.set_visible(bool(low <= high))
    name_panel(axes, element.title, element.remark)


def _add_rug(axes: Axes, draws: np.ndarray, at: np.ndarray, height: float, marker: str, colour: Any, gid: str) -> bool:
    places = np.flatnonzero(at.any(axis=0))
    if len(places):
        places = places[np.unique(places * 2 * curves.COLUMNS // len(draws), return_index=True)[1]]
        heights = np.full(len(places), height)
        add_marks(axes, draws[places], heights, marker, colour, 5, transform=axes.get_xaxis_transform(), gid=gid)
    return bool(len(places))


def rank(selection: Selection, sheet: Sheet, bins: int = 20) -> Figure:
    bins = require_count("bins", bins, least=2)
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    crowded = len(colouring.names) > len(PALETTE)
    caption = (
        f"{selection.caption} Each panel has its {len(PALETTE)} most uneven chains." if crowded else selection.caption
    )
    grid = Grid.wrapping(len(elements), gap=(0.6 if crowded else 0.3, 0.35), left=0.6 if crowded else 0.3)
    figure, panels = sheet.panels(grid, range(len(elements)), {} if crowded else colouring.key(), caption.strip())
    edges = np.repeat(np.linspace(0, 1, bins + 1), 2)
    for element, axes, (lowest, _) in zip(elements, panels, sheet.outer(grid, len(elements))):
        name_panel(axes, element.title, element.remark)
        axes.set_xlim(0, 1)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        if lowest:
            label_x(axes, "rank among all draws")
        else:
            axes.xaxis.set_visible(False)
        if not element.bounds[0] < element.bounds[1]:
            hide_y(axes)
            continue
        shares = curves.rank_shares(element.kept, bins)
        shown = np.sort(np.argsort(-shares.var(axis=1), kind="stable")[: len(PALETTE)])
        pitch = 1.08 * max(1.6, shares[shown].max())
        floors = pitch * np.arange(len(shown))[::-1]
        heights = np.pad(np.repeat(shares[shown], 2, axis=1), ((0, 0), (1, 1))) + floors[:, None]
        bars = [np.column_stack([edges, row]) for row in heights]
        shades = [colouring.chains(element)[chain] for chain in shown]
        axes.add_collection(PolyCollection(bars, facecolors=shades, linewidths=0, gid="ranks"), autolim=False)
        add_lines(axes, [[(0, floor + 1), (1, floor + 1)] for floor in floors], ink(), 0.6, alpha=0.6)
        axes.set_ylim(0, pitch * len(shown))
        if crowded:
            axes.set_yticks(floors + pitch / 2, [fitted(element.chains.names[c], 0.45) for c in shown], **PLAIN)
        else:
            hide_y(axes)
    return figure


def autocorr(selection: Selection, sheet: Sheet, max_lag: int | None = None) -> Figure:
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    results = measure(elements, partial(autocorrelation.autocorr, max_lag=max_lag, per_chain=True))
    last = max(lags[-1] for lags, _ in results.values())
    least = min(np.fmin.reduce(values, axis=None, initial=-0.1) for _, values in results.values())
    grid = Grid.wrapping(len(elements), gap=(0.3, 0.35), left=0.6)
    figure, panels = sheet.panels(grid, range(len(elements)), colouring.key(), selection.caption)
    for element, axes, (lowest, first) in zip(elements, panels, sheet.outer(grid, len(elements))):
        lags, values = results[element]
        add_level(axes, 0)
        add_lines(axes, [np.column_stack([lags, row]) for row in values], colouring.chains(element), gid="autocorr")
        axes.set_xlim(0, max(last, 1))
        axes.set_ylim(least - 0.05, 1.05)
        frozen = [name for name, row in zip(element.chains.names, values) if np.isnan(row).all()]
        name_panel(axes, element.title, element.remark or (f"chain {frozen[0]} never moves" if frozen else ""))
        axes.xaxis.set_visible(lowest)
        axes.yaxis.set_visible(first)
        if lowest:
            number_ticks(axes.xaxis, 3, counts=True)
            label_x(axes, "lag")
        if first:
            number_ticks(axes.yaxis, 3)
            label_y(axes, "autocorrelation")
    return figure


def running(selection: Selection, sheet: Sheet, stat: str = "rhat", **options: Any) -> Figure:
    results = measure(selection.elements, partial(running_statistic, stat=stat, **options), whole_chains=True)
    (name, level), colouring, groups = _RUNNING[stat], Colouring.of_variants(selection), selection.by_label()
    caption = selection.caption if level is None else f"{selection.caption} The dashed line is at {level:g}.".strip()
    grid = Grid.wrapping(len(groups), gap=(0.7, 0.35), left=0.8)
    figure, panels = sheet.panels(grid, range(len(groups)), colouring.key(), caption)
    last = max(lengths[-1] for lengths, _ in results.values())
    for (label, elements), axes, (lowest, first) in zip(groups.items(), panels, sheet.outer(grid, len(groups))):
        lines = [np.column_stack(results[element]) for element in elements]
        heights = np.concatenate([line[:, 1] for line in lines])
        remark = joined_remark(elements) or ("infinite" if np.isinf(heights).any() else "")
        shown = heights[abs(heights) <= LARGEST]
        name_panel(axes, label, remark or ("" if len(shown) else "undefined"))
        add_lines(axes, lines, [colouring[element.variant] for element in elements], 1.5, gid="running")
        if level is not None:
            add_level(axes, level)
            shown = np.append(shown, [level, 1.0 if stat == "rhat" else 0.0])
        axes.set_xlim(0, last)
        axes.set_ylim(padded(shown.min(initial=np.inf), shown.max(initial=-np.inf)))
        number_ticks(axes.yaxis, 3, counts=stat == "ess" and shown.max() < 1e6)
        axes.xaxis.set_visible(lowest)
        if lowest:
            number_ticks(axes.xaxis, 3, counts=True)
            label_x(axes, "draws per chain")
        if first:
            label_y(axes, name)
    return figure


def joined_remark(elements: list[Element]) -> str:
    """The first remark on the variants of one element."""
    return next((f"{e.variant}: {e.remark}" if e.variant else e.remark for e in elements if e.remark), "")
