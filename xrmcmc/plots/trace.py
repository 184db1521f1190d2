"""The trace plot: each chain's draws in order, beside their density."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x
from xrmcmc.plots.drawing.style import (
    ALARM,
    GREY,
    add_lines,
    add_marks,
    limits_around,
    marker_entry,
    number_ticks,
    text_colour,
    title_panel,
)
from xrmcmc.plots.selection.catalogue import NOT_CHAINS, UNWEIGHTED, Selection
from xrmcmc.plots.selection.elements import Element

_WARMUP_STYLE: dict[str, Any] = {"facecolor": GREY, "alpha": 0.2, "linewidth": 0}


def trace(selection: Selection, sheet: Sheet) -> Figure:
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    legend = colouring.legend()
    if any(element.chains.warmup for element in elements):
        legend["warm-up"] = Patch(**_WARMUP_STYLE)
    if any(element.chains.divergent.any() for element in elements):
        legend |= marker_entry("divergence", "|", text_colour())
    same_draws = all(np.array_equal(element.chains.draws, elements[0].chains.draws) for element in elements)
    height = 1.9 if len(elements) == 1 else 1.2 if len(elements) <= 4 else 0.75
    # One axes for each element asks for the traces alone.
    columns = 1 if sheet.axes is not None and len(sheet.given_axes()) < 2 * len(elements) else 2
    grid = Grid(len(elements), columns, (3.6, height), (0.12, 0.3 if same_draws else 0.48), right=0.15, ratios=(6, 1))
    if any(element.chains.is_nested for element in elements):
        selection = replace(selection, nested=NOT_CHAINS)
    caption = selection.caption("Densities, but not paths, are weighted" if columns == 2 else UNWEIGHTED)
    figure, panels = sheet.panels(grid, range(columns * len(elements)), legend, caption)
    for element, axes in zip(elements, panels[::columns]):
        _draw_trace(axes, element, colouring.chains(element))
        if sheet.axes is not None or element is elements[-1]:
            label_x(axes, "draw")
        elif same_draws:
            axes.xaxis.set_visible(False)
    for element, axes, side in zip(elements, panels[::2], panels[1::2] if columns == 2 else ()):
        lines, top = curves.densities(element.per_chain)
        add_lines(side, [line[:, ::-1] for line in lines], colouring.chains(element), 1.0, gid="density")
        side.set(xlim=(0, 1.05 * top), ylim=axes.get_ylim())
        side.set_axis_off()
        if sheet.axes is None:
            side.sharey(axes)
    return figure


def _paths(draws: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    positions = curves.extremes(values)
    return list(np.stack([draws[positions], np.take_along_axis(values, positions, axis=1)], axis=2))


def _draw_trace(axes: Axes, element: Element, colours: list[Any]) -> None:
    chains, values = element.chains, element.drawable
    draws = chains.draws
    if chains.present.all():
        lines = _paths(draws, values)
    else:  # Padding between a chain's draws would break its line into dots, which are not drawn.
        lines = [_paths(draws[own], row[own][None])[0] for row, own in zip(values, chains.present)]
    add_lines(axes, lines, colours, 0.6, alpha=0.75, gid="trace", joinstyle="bevel")
    # Nested samples start all over the prior, on whose scale the posterior would be a flat line.
    low, high = element.pooled.bounds if chains.is_nested else element.bounds
    if chains.warmup:
        end = draws[min(chains.warmup, len(draws) - 1)]
        across = axes.get_xaxis_transform()
        axes.add_artist(Rectangle((draws[0], 0), end - draws[0], 1, transform=across, gid="warm-up", **_WARMUP_STYLE))
        # Warm-up may start far away. Extend the axis by at most the kept draws' range, so that they stay legible.
        reach = high - low or np.inf
        low = np.fmax(low - reach, np.fmin.reduce(values, axis=None))
        high = np.fmin(high + reach, np.fmax.reduce(values, axis=None))
    bottom, top = limits_around(low, high)
    if _add_rug(axes, draws, chains.divergent, 0.04, "|", text_colour(), "divergence"):
        bottom -= 0.08 * (top - bottom)
    if values is not element.values:
        _add_rug(axes, draws, np.isnan(values) & chains.present, 0.95, "x", ALARM, "non-finite")
    axes.set_xlim(limits_around(draws[0], draws[-1], 0.005))
    axes.set_ylim(bottom, top)
    number_ticks(axes.xaxis, 6, counts=draws.dtype.kind != "f")
    number_ticks(axes.yaxis, 3, whole=low < high and curves.is_whole(element.kept[0][:100]))
    axes.yaxis.set_visible(bool(low <= high))
    title_panel(axes, element.title, element.remark)


def _add_rug(axes: Axes, draws: np.ndarray, at: np.ndarray, height: float, marker: str, colour: Any, gid: str) -> bool:
    """Mark the draws where `at` holds in any chain, at most two to a pixel, and say whether there were any.

    `height` is a fraction of the panel's height.
    """
    places = np.flatnonzero(at.any(axis=0))
    if len(places):
        places = places[np.unique(places * 2 * curves.COLUMNS // len(draws), return_index=True)[1]]
        heights = np.full(len(places), height)
        add_marks(axes, draws[places], heights, marker, colour, 5, transform=axes.get_xaxis_transform(), gid=gid)
    return bool(len(places))
