"""The pair plot: each element against each other one, as points or as contours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path

from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.contours import Outline, outlines
from xrmcmc.plots.drawing.densities import draw_marginal
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import (
    add_bundle,
    add_lines,
    add_marks,
    add_uprights,
    dashed_entry,
    limits_around,
    marker_entry,
    number_ticks,
    shortened,
    text_colour,
    title_panel,
)
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element, gathered, joined_remark
from xrmcmc.plots.selection.estimates import percentages

_MOST_POINTS = 4000  # About how many draws a scatter plot shows.
_LEAST_POINTS = 200  # Of a weighted run, so that a few heavy draws do not hide all the others.
_MOST_FILLED = 3  # With more variants than this, shading their regions would hide the others.

Pair = tuple[Element, Element]  # Of one run: the element across and the one up.


def pair(
    selection: Selection,
    sheet: Sheet,
    contours: tuple[float, ...] = (),
    *,
    points: bool = True,
    references: dict[Element, float] | None = None,
) -> Figure:
    """`contours` are probabilities, the greatest first."""
    colouring, per_chain = Colouring.of_variants_or_chains(selection, not contours, slice(None))
    labels, groups = zip(*selection.by_label().items())
    size, legend, caption = len(groups), colouring.legend(), selection.caption()
    places = [(row, column) for row in range(size) for column in range(row + 1)]
    pairs = {(row, column): _pairs(groups[column], groups[row]) for row, column in places if row != column}
    regions = {each: _regions(each, contours) for own in pairs.values() for each in own} if contours else {}
    marks = [list({references[e] for e in each if e in references}) if references else [] for each in groups]
    if size > 1 and any(e.chains.divergent[:, e.chains.warmup :].any() for e in selection.elements):
        legend |= marker_entry("divergence", "x", text_colour(), 4)
    if references:
        legend |= dashed_entry("reference", text_colour(), ":")
    if any(regions.values()):
        caption += (f"Contours enclose {percentages(contours)} of the probability",)
    if None in regions.values():
        caption += ("Draws that have no smooth density are shown as points",)
    side = max(1.25, 4.2 / size)
    grid = Grid(size, size, (side, side if size > 1 else 2.2), (0.32, 0.28), left=0.85)
    figure, panels = sheet.panels(grid, [row * size + column for row, column in places], legend, caption)

    ends: list[list[Any]] = [
        [*own, *(_in_view(element, points) for element in each)] for own, each in zip(marks, groups)
    ]
    for (row, column), own in pairs.items():
        for loop in (loop for each in own for outline in regions.get(each) or () for loop in outline):
            ends[column].append(loop[:, 0])
            ends[row].append(loop[:, 1])
    limits = [limits_around(np.fmin.reduce(each), np.fmax.reduce(each)) for each in (np.hstack(own) for own in ends)]
    for (row, column), axes in zip(places, panels):
        style: dict[str, Any] = {"linestyles": ":", "zorder": 4, "gid": "reference"}
        if marks[column]:
            add_uprights(axes, marks[column], text_colour(), **style)
        if row == column:
            draw_marginal(axes, groups[row], colouring, per_chain)
            remark = joined_remark(groups[row])
            title_panel(axes, "" if remark else selection.name(labels[row]), remark)
        else:
            own = pairs[row, column]
            _draw_points(axes, [each for each in own if points or not regions[each]], colouring, per_chain)
            _draw_regions(axes, [(regions[each], colouring[each[0].variant]) for each in own if regions.get(each)])
            _draw_divergences(axes, own)
            if levels := [[(0, mark), (1, mark)] for mark in marks[row]]:
                add_lines(axes, levels, text_colour(), 0.8, transform=axes.get_yaxis_transform(), **style)
            axes.set_ylim(limits[row])
            axes.yaxis.set_visible(column == 0)
        axes.set_xlim(limits[column])
        axes.xaxis.set_visible(row == size - 1)
        if row == size - 1:
            number_ticks(axes.xaxis, max(3, int(side * 1.5)))
            label_x(axes, shortened(selection.name(labels[column]), side))
        if column == 0 and row:
            number_ticks(axes.yaxis, 3)
            label_y(axes, shortened(selection.name(labels[row]), side))
    return figure


def _pairs(across: list[Element], up: list[Element]) -> list[Pair]:
    partners = {element.chains: element for element in up}
    return [(element, partners[element.chains]) for element in across if element.chains in partners]


def _regions(pair: Pair, probabilities: tuple[float, ...]) -> Any:
    chains = pair[0].chains
    x, y = (element.drawable[:, chains.warmup :].ravel() for element in pair)
    return outlines(x, y, None if chains.log_weights is None else chains.log_weights.ravel(), probabilities)


def _in_view(element: Element, every_draw: bool) -> np.ndarray:
    """Values that an axis must take in. A divergence is a fault of the chain, however little its draw weighs."""
    if every_draw and element.chains.log_weights is None:
        return np.array(element.bounds)
    kept, bounds = slice(element.chains.warmup, None), element.pooled.bounds
    if not every_draw and len(element.pooled.values):
        least, low, high, most = np.quantile(element.pooled.thinned(curves.SUBSAMPLE), [0.001, 0.025, 0.975, 0.999])
        bounds = max(least, 2 * low - high), min(most, 2 * high - low)  # Heavy tails would leave a contour no room.
    return np.append(bounds, element.drawable[:, kept][element.chains.divergent[:, kept]])


def _some_draws(element: Element, runs: int) -> list[np.ndarray]:
    """From each chain, its part of the points that so many runs share: evenly spaced, or else chosen by weight."""
    if element.chains.log_weights is None:
        rows = element.drawable[:, element.chains.warmup :]
        return list(rows[:, :: -(-rows.size * runs // _MOST_POINTS)])
    chains, draws = element.chains.chosen_by_weight(-(-_MOST_POINTS // runs), _LEAST_POINTS)
    return [row[draws[chains == chain]] for chain, row in enumerate(element.drawable)]


def _draw_points(axes: Axes, pairs: list[Pair], colouring: Colouring, per_chain: bool) -> None:
    clouds: list[tuple[np.ndarray, np.ndarray, Any]] = []
    for x, y in pairs:
        colours = colouring.chains(x) if per_chain else [colouring[x.variant]] * len(x.values)
        clouds += zip(_some_draws(x, len(pairs)), _some_draws(y, len(pairs)), colours)
    for colour, own in gathered(clouds, lambda cloud: cloud[2]).items():
        xs, ys = (np.concatenate([cloud[axis] for cloud in own]) for axis in (0, 1))
        add_marks(axes, xs, ys, "s", colour, 1.5, alpha=0.4, markeredgewidth=0, zorder=1, gid="draws")


def _draw_divergences(axes: Axes, pairs: list[Pair]) -> None:
    """The divergent draws, whether or not they are among the points."""
    found = [np.empty((2, 0))]
    for x, y in pairs:
        kept = slice(x.chains.warmup, None)
        found.append(np.array([e.drawable[:, kept][x.chains.divergent[:, kept]] for e in (x, y)]))
    xs, ys = np.hstack(found)
    if len(xs):
        some = slice(None, None, -(-len(xs) // _MOST_POINTS))
        add_marks(axes, xs[some], ys[some], "x", text_colour(), 3, markeredgewidth=0.7, zorder=3, gid="divergence")


def _draw_regions(axes: Axes, regions: list[tuple[list[Outline], Any]]) -> None:
    every = [(outline, colour) for own, colour in regions for outline in own if outline]
    if every and len(regions) <= _MOST_FILLED:
        # An outline's loops make one path, so that a hole in a region stays empty.
        paths = [Path.make_compound_path(*(Path(loop, closed=True) for loop in outline)) for outline, _ in every]
        fills = PathCollection(paths, facecolors=[colour for _, colour in every], linewidths=0, alpha=0.25)
        axes.add_collection(fills, autolim=False)
    if loops := [(loop, colour) for outline, colour in every for loop in outline]:
        lines, colours = map(list, zip(*loops))
        add_bundle(axes, lines, colours, 1.0, gid="contours")
