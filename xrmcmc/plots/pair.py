"""The pair plot: scatter plots of each element against each other one."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.densities import draw_marginal
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import (
    add_marks,
    limits_around,
    marker_entry,
    number_ticks,
    shortened,
    text_colour,
    title_panel,
)
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element, joined_remark

_MOST_POINTS = 4000  # About how many draws a scatter plot shows.
_LEAST_POINTS = 200  # Of a weighted run, so that a few heavy draws do not hide all the others.


def pair(selection: Selection, sheet: Sheet) -> Figure:
    (colouring, per_chain), groups = (
        Colouring.of_variants_or_chains(selection, True),
        list(selection.by_label().items()),
    )
    size, legend = len(groups), colouring.legend()
    if size > 1 and any(e.chains.divergent[:, e.chains.warmup :].any() for e in selection.elements):
        legend |= marker_entry("divergence", "x", text_colour(), 4)
    side = max(1.25, 4.2 / size)
    grid = Grid(size, size, (side, side if size > 1 else 2.2), (0.32, 0.28), left=0.85)
    places = [(row, column) for row in range(size) for column in range(row + 1)]
    figure, panels = sheet.panels(grid, [row * size + column for row, column in places], legend, selection.caption())
    ends = [np.concatenate([_in_view(element) for element in each]) for _, each in groups]
    limits = [limits_around(np.fmin.reduce(each), np.fmax.reduce(each)) for each in ends]
    for (row, column), axes in zip(places, panels):
        if row == column:
            draw_marginal(axes, groups[row][1], colouring, per_chain)
            remark = joined_remark(groups[row][1])
            title_panel(axes, "" if remark else groups[row][0], remark)
        else:
            _draw_points(axes, groups[column][1], groups[row][1], colouring, per_chain)
            axes.set_ylim(limits[row])
            axes.yaxis.set_visible(column == 0)
        axes.set_xlim(limits[column])
        axes.xaxis.set_visible(row == size - 1)
        if row == size - 1:
            number_ticks(axes.xaxis, max(3, int(side * 1.5)))
            label_x(axes, shortened(groups[column][0], side))
        if column == 0 and row:
            number_ticks(axes.yaxis, 3)
            label_y(axes, shortened(groups[row][0], side))
    return figure


def _in_view(element: Element) -> np.ndarray:
    """Values that an axis must take in. A divergence is a fault of the chain, however little its draw weighs."""
    if element.chains.log_weights is None:
        return np.array(element.bounds)
    kept = slice(element.chains.warmup, None)
    return np.append(element.pooled.bounds, element.drawable[:, kept][element.chains.divergent[:, kept]])


def _some_draws(element: Element, runs: int) -> list[np.ndarray]:
    """From each chain, its part of the points that so many runs share: evenly spaced, or else chosen by weight."""
    if element.chains.log_weights is None:
        rows = element.drawable[:, element.chains.warmup :]
        return list(rows[:, :: -(-rows.size * runs // _MOST_POINTS)])
    chains, draws = element.chains.chosen_by_weight(-(-_MOST_POINTS // runs), _LEAST_POINTS)
    return [row[draws[chains == chain]] for chain, row in enumerate(element.drawable)]


def _draw_points(axes: Axes, across: list[Element], up: list[Element], colouring: Colouring, per_chain: bool) -> None:
    """A sample of the draws, and the divergent ones whether or not they are in it."""
    pairs = [(x, y) for x in across for y in up if x.chains is y.chains]
    for x, y in pairs:
        kept = slice(x.chains.warmup, None)
        xs, ys, divergent = x.drawable[:, kept], y.drawable[:, kept], x.chains.divergent[:, kept]
        rows = _some_draws(x, len(pairs)), _some_draws(y, len(pairs))
        groups = zip(*rows, colouring.chains(x)) if per_chain else [(*map(np.concatenate, rows), colouring[x.variant])]
        for one, other, colour in groups:
            add_marks(axes, one, other, "s", colour, 1.5, alpha=0.4, markeredgewidth=0, gid="draws")
        if number := np.count_nonzero(divergent):
            some = slice(None, None, -(-number // _MOST_POINTS))
            style = {"markeredgewidth": 0.7, "zorder": 3, "gid": "divergence"}
            add_marks(axes, xs[divergent][some], ys[divergent][some], "x", text_colour(), 3, **style)
