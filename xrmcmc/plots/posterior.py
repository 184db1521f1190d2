"""Pictures of the posterior: densities, pairs and intervals."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from xrmcmc.plots import curves
from xrmcmc.plots.catalogue import Selection
from xrmcmc.plots.colouring import Colouring
from xrmcmc.plots.elements import LARGEST, Element, measure
from xrmcmc.plots.mixing import joined_remark
from xrmcmc.plots.sheet import Grid, Sheet, hide_y, label_x, label_y
from xrmcmc.plots.style import (
    ALARM,
    GREY,
    PLAIN,
    SMALL,
    add_lines,
    add_marks,
    fitted,
    inches,
    ink,
    mark_key,
    name_panel,
    number_ticks,
    padded,
    width_of,
)
from xrmcmc.runs.conventions import CHAIN
from xrmcmc.summaries.pooled import quantile

_POINTS = 4000
_FEW_GROUPS = 3  # More than this many fills would only muddy each other.
_QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
INTERVALS = "Medians with 50% and 95% intervals."


def draw_densities(axes: Axes, samples: Sequence[np.ndarray], shades: Sequence[Any]) -> list[np.ndarray]:
    lines, top = curves.densities(samples)
    if len(lines) <= _FEW_GROUPS:
        areas = [np.concatenate([line[:1] * [1, 0], line, line[-1:] * [1, 0]]) for line in lines]
        fills = PolyCollection(areas, facecolors=shades, linewidths=0, alpha=0.25 / len(lines) ** 0.75)
        axes.add_collection(fills, autolim=False)
    add_lines(axes, lines, shades, gid="density")
    frame_densities(axes, samples, lines, top)
    return lines


def frame_densities(axes: Axes, samples: Sequence[np.ndarray], lines: list[np.ndarray], top: float) -> None:
    across = np.concatenate([line[:, 0] for line in lines])
    low, high = across.min(initial=np.inf), across.max(initial=-np.inf)
    axes.set_xlim(padded(low, high, 0.03))
    axes.set_ylim(0, 1.05 * top)
    whole = high - low > 1 and all(curves.is_whole(sample[:100]) for sample in samples)
    number_ticks(axes.xaxis, int(inches(axes) * 1.5) + 1, whole=bool(whole))
    hide_y(axes)


def _colouring(selection: Selection, per_chain: bool) -> tuple[Colouring, bool]:
    """Colours tell variants apart if there are any, and else chains."""
    per_chain = per_chain and len(selection.variants) == 1
    return (Colouring.of_chains if per_chain else Colouring.of_variants)(selection), per_chain


def _draw_marginal(axes: Axes, elements: list[Element], colouring: Colouring, per_chain: bool) -> None:
    if per_chain:
        draw_densities(axes, elements[0].kept, colouring.chains(elements[0]))
    else:
        draw_densities(axes, [np.concatenate(e.kept) for e in elements], [colouring[e.variant] for e in elements])


def density(selection: Selection, sheet: Sheet, per_chain: bool = True) -> Figure:
    (colouring, per_chain), groups = _colouring(selection, per_chain), selection.by_label()
    grid = Grid.wrapping(len(groups), gap=(0.4, 0.58), left=0.3)
    figure, panels = sheet.panels(grid, range(len(groups)), colouring.key(), selection.caption)
    for (label, elements), axes in zip(groups.items(), panels):
        _draw_marginal(axes, elements, colouring, per_chain)
        name_panel(axes, label, joined_remark(elements))
    return figure


def pair(selection: Selection, sheet: Sheet) -> Figure:
    (colouring, per_chain), groups = _colouring(selection, True), list(selection.by_label().items())
    size, key = len(groups), colouring.key()
    if size > 1 and any(e.chains.divergent[:, e.chains.warmup :].any() for e in selection.elements):
        key |= mark_key("divergence", "x", ink(), 4)
    side = max(1.25, 4.2 / size)
    grid = Grid(size, size, (side, side if size > 1 else 2.2), (0.32, 0.28), left=0.85)
    places = [(row, column) for row in range(size) for column in range(row + 1)]
    figure, panels = sheet.panels(grid, [row * size + column for row, column in places], key, selection.caption)
    limits = [
        padded(np.fmin.reduce([e.bounds[0] for e in each]), np.fmax.reduce([e.bounds[1] for e in each]))
        for _, each in groups
    ]
    for (row, column), axes in zip(places, panels):
        if row == column:
            _draw_marginal(axes, groups[row][1], colouring, per_chain)
            remark = joined_remark(groups[row][1])
            name_panel(axes, "" if remark else groups[row][0], remark)
        else:
            _draw_points(axes, groups[column][1], groups[row][1], colouring, per_chain)
            axes.set_ylim(limits[row])
            axes.yaxis.set_visible(column == 0)
        axes.set_xlim(limits[column])
        axes.xaxis.set_visible(row == size - 1)
        if row == size - 1:
            number_ticks(axes.xaxis, max(3, int(side * 1.5)))
            label_x(axes, fitted(groups[column][0], side))
        if column == 0 and row:
            number_ticks(axes.yaxis, 3)
            label_y(axes, fitted(groups[row][0], side))
    return figure


def _draw_points(axes: Axes, across: list[Element], up: list[Element], colouring: Colouring, per_chain: bool) -> None:
    """An even sample of the draws, and the divergent ones whether or not they are in it."""
    pairs = [(x, y) for x in across for y in up if x.chains is y.chains]
    for x, y in pairs:
        kept = slice(x.chains.warmup, None)
        xs, ys, divergent = x.drawable[:, kept], y.drawable[:, kept], x.chains.divergent[:, kept]
        step = -(-xs.size * len(pairs) // _POINTS)
        groups = zip(xs, ys, colouring.chains(x)) if per_chain else [(xs, ys, colouring[x.variant])]
        for one, other, colour in groups:
            points = one[..., ::step].ravel(), other[..., ::step].ravel()
            add_marks(axes, *points, "s", colour, 1.5, alpha=0.4, markeredgewidth=0, gid="draws")
        if number := np.count_nonzero(divergent):
            some = slice(None, None, -(-number // _POINTS))
            style = {"markeredgewidth": 0.7, "zorder": 3, "gid": "divergence"}
            add_marks(axes, xs[divergent][some], ys[divergent][some], "x", ink(), 3, **style)


def forest(selection: Selection, sheet: Sheet, per_chain: bool = False, observed: dict | None = None) -> Figure:
    """`observed` maps elements to values to mark beside their intervals."""
    (colouring, by_chain), groups = _colouring(selection, per_chain), selection.by_label()
    results = measure(selection.elements, partial(_quantiles, per_chain=per_chain))
    rows = [[(e, line, n) for e in each for n, line in enumerate(results[e][1])] for each in groups.values()]
    most = max(map(len, rows))
    key = colouring.key() | (mark_key("observed", "D", ink(), 4) if observed else {})
    caption = f"{selection.caption} {INTERVALS}".strip()
    figure, axes = labelled_rows(sheet, list(groups), 0.13 + 0.09 * min(most, 12), key, caption)
    heights = np.concatenate(
        [row + (np.arange(len(own)) - (len(own) - 1) / 2) * 0.8 / most for row, own in enumerate(rows)]
    )
    entries = [entry for own in rows for entry in own]
    shades = [colouring[e.chains.names[n] if by_chain else e.variant] for e, _, n in entries]
    values = np.array([line for _, line, _ in entries])
    values[~(abs(values) <= LARGEST)] = np.nan
    marks = np.array([(observed or {}).get(element, np.nan) for element, _, _ in entries])
    draw_intervals(axes, heights, values, shades, marks)
    if observed:
        add_marks(axes, marks, heights, "D", ink(), 4, zorder=4, gid="observed")
    for row, own in enumerate(rows):
        if faulty := [element for element, line, _ in own if np.isnan(line).any()]:
            style = {"transform": axes.get_yaxis_transform(), "fontsize": SMALL, "color": ALARM, **PLAIN}
            axes.text(0.99, row, fitted(joined_remark(faulty), 3), ha="right", va="center", **style)
    return figure


def _quantiles(run: xr.Dataset, *, per_chain: bool) -> xr.Dataset:
    parts = [run.isel({CHAIN: [chain]}) for chain in range(run.sizes[CHAIN])] if per_chain else [run]
    values = np.stack([quantile(part, _QUANTILES)["x"].values for part in parts], axis=1)
    return xr.Dataset({"x": (("element", "line", "quantile"), values)})


def labelled_rows(
    sheet: Sheet, labels: list[str], pitch: float, key: dict[str, Any], caption: str, right: float = 0.3
) -> tuple[Figure, Axes]:
    """One panel with a named row for each label, the first at the top."""
    labels = [fitted(label, 2.6) for label in labels]
    left = 0.25 + max(map(width_of, labels))
    grid = Grid(1, 1, (4.4, max(0.6, pitch * len(labels))), left=left, right=right)
    figure, (axes,) = sheet.panels(grid, [0], key, caption)
    axes.set_yticks(range(len(labels)), labels, **PLAIN)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure, axes


def draw_intervals(axes: Axes, heights: np.ndarray, values: np.ndarray, shades: list, also: Any = ()) -> None:
    """Each row of `values` holds the outer and inner lower ends, the centre, and the upper ends."""
    ends = np.stack([values, np.broadcast_to(heights[:, None], values.shape)], axis=2)
    add_lines(axes, ends[:, [0, 4]], shades, 1.2, gid="outer")
    add_lines(axes, ends[:, [1, 3]], shades, 3.5, gid="inner")
    style = {"markerfacecolor": "white", "markeredgewidth": 0.8, "zorder": 3, "gid": "centre"}
    add_marks(axes, values[:, 2], heights, "o", "#333333", 4, **style)
    shown = np.append(values, also)
    low, high = padded(np.fmin.reduce(shown), np.fmax.reduce(shown))
    if low < 0 < high:
        add_lines(axes, [[(0, 0), (0, 1)]], GREY, 0.6, transform=axes.get_xaxis_transform(), zorder=1)
    axes.set_xlim(low, high)
    number_ticks(axes.xaxis, 6)
