"""Horizontal intervals in labelled rows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.plots.drawing.sheet import Caption, Grid, Sheet
from xrmcmc.plots.drawing.style import (
    GREY,
    add_lines,
    add_marks,
    add_uprights,
    limits_around,
    name_ticks,
    number_ticks,
    panel_width,
    shortened,
    width_of,
)

_FULL_SPACING = 5.0  # Points between two intervals, below which they are drawn thinner.


def labelled_rows(
    sheet: Sheet, labels: list[str], row_height: float, legend: dict[str, Any], caption: Caption, right: float = 0.3
) -> tuple[Figure, Axes]:
    """One panel with a named row for each label, the first at the top."""
    figure, (axes,) = labelled_panels(sheet, 1, labels, row_height, legend, caption, right)
    return figure, axes


def labelled_panels(
    sheet: Sheet,
    number: int,
    labels: list[str],
    row_height: float,
    legend: dict[str, Any],
    caption: Caption,
    right: float = 0.3,
) -> tuple[Figure, list[Axes]]:
    """Panels side by side that share their named rows."""
    labels = [shortened(label, 2.6) for label in labels]
    left, columns = 0.25 + max(map(width_of, labels)), 2 if number == 4 else min(number, 3)
    size = ((4.4, 2.6, 1.9)[columns - 1], max(0.6, row_height * len(labels)))
    grid = Grid(-(-number // columns), columns, size, (0.35, 0.6), left, right)
    figure, panels = sheet.panels(grid, range(number), legend, caption)
    for axes, (_, first) in zip(panels, sheet.on_edges(grid, number)):
        if first:
            name_ticks(axes.yaxis, range(len(labels)), labels)
        axes.yaxis.set_visible(first)
        axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure, panels


def add_intervals(axes: Axes, heights: np.ndarray, values: np.ndarray, colours: list, spacing: float = np.inf) -> None:
    """Intervals that thicken inwards, and a dot, at each height. `spacing` is how many points apart they are.

    Each row of `values` holds the lower ends from the outside in, the centre, and the upper ends.
    """
    ends = np.stack([values, np.broadcast_to(heights[:, None], values.shape)], axis=2)
    number, scale = values.shape[1] // 2, min(1.0, max(0.2, spacing / _FULL_SPACING))
    for depth, width in enumerate(np.linspace(1.2, 3.5, number) if number > 1 else [1.6] * number):
        add_lines(axes, ends[:, [depth, -1 - depth]], colours, scale * width, gid="inner" if depth else "outer")
    style = {"markerfacecolor": "white", "markeredgewidth": 0.8 * scale, "zorder": 3, "gid": "centre"}
    if number:
        add_marks(axes, values[:, number], heights, "o", "#333333", 4 * scale, **style)
    else:  # There is no bar to give a dot its colour.
        axes.scatter(values[:, 0], heights, (4.5 * scale) ** 2, colours, linewidths=0, zorder=3, gid="centre")


def draw_intervals(
    axes: Axes,
    heights: np.ndarray,
    values: np.ndarray,
    colours: list,
    also_in_view: Any = (),
    *,
    spacing: float = np.inf,
    zero: bool = True,
) -> None:
    """`add_intervals`, on an axis that takes in them and the numbers `also_in_view`, with a line at any `zero`."""
    add_intervals(axes, heights, values, colours, spacing)
    shown = np.append(values, also_in_view)
    low, high = limits_around(np.fmin.reduce(shown), np.fmax.reduce(shown))
    if zero and low < 0 < high:
        add_uprights(axes, [0], GREY, 0.6, zorder=1)
    axes.set_xlim(low, high)
    number_ticks(axes.xaxis, min(6, int(panel_width(axes) * 1.5) + 1))


def height_in_points(axes: Axes) -> float:
    return 72 * axes.bbox.height / axes.figure.dpi
