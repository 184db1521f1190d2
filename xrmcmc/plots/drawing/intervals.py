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
    limits_around,
    name_ticks,
    number_ticks,
    shortened,
    width_of,
)


def labelled_rows(
    sheet: Sheet, labels: list[str], row_height: float, legend: dict[str, Any], caption: Caption, right: float = 0.3
) -> tuple[Figure, Axes]:
    """One panel with a named row for each label, the first at the top."""
    labels = [shortened(label, 2.6) for label in labels]
    left = 0.25 + max(map(width_of, labels))
    grid = Grid(1, 1, (4.4, max(0.6, row_height * len(labels))), left=left, right=right)
    figure, (axes,) = sheet.panels(grid, [0], legend, caption)
    name_ticks(axes.yaxis, range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure, axes


def draw_intervals(axes: Axes, heights: np.ndarray, values: np.ndarray, colours: list, also_in_view: Any = ()) -> None:
    """A thin outer interval, a thick inner one and a dot, at each height.

    Each row of `values` holds five ascending numbers: outer and inner lower ends, centre, inner and outer upper ends.
    The axis is widened to take in the numbers `also_in_view`.
    """
    ends = np.stack([values, np.broadcast_to(heights[:, None], values.shape)], axis=2)
    add_lines(axes, ends[:, [0, 4]], colours, 1.2, gid="outer")
    add_lines(axes, ends[:, [1, 3]], colours, 3.5, gid="inner")
    style = {"markerfacecolor": "white", "markeredgewidth": 0.8, "zorder": 3, "gid": "centre"}
    add_marks(axes, values[:, 2], heights, "o", "#333333", 4, **style)
    shown = np.append(values, also_in_view)
    low, high = limits_around(np.fmin.reduce(shown), np.fmax.reduce(shown))
    if low < 0 < high:
        add_lines(axes, [[(0, 0), (0, 1)]], GREY, 0.6, transform=axes.get_xaxis_transform(), zorder=1)
    axes.set_xlim(low, high)
    number_ticks(axes.xaxis, 6)
