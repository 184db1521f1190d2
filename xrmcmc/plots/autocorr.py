"""The autocorrelation plot."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.diagnostics import autocorrelation
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import add_level, add_lines, number_ticks, title_panel
from xrmcmc.plots.selection.catalogue import UNWEIGHTED, Selection
from xrmcmc.plots.selection.elements import measure


def autocorr(selection: Selection, sheet: Sheet, max_lag: int | None = None) -> Figure:
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    results = measure(elements, partial(autocorrelation.autocorr, max_lag=max_lag, per_chain=True))
    last = max(lags[-1] for lags, _ in results.values())
    least = min(np.fmin.reduce(values, axis=None, initial=-0.1) for _, values in results.values())
    grid = Grid.wrapping(len(elements), gap=(0.3, 0.35), left=0.6)
    figure, panels = sheet.panels(grid, range(len(elements)), colouring.legend(), selection.caption(UNWEIGHTED))
    for element, axes, (lowest, first) in zip(elements, panels, sheet.on_edges(grid, len(elements))):
        lags, values = results[element]
        add_level(axes, 0)
        add_lines(axes, [np.column_stack([lags, row]) for row in values], colouring.chains(element), gid="autocorr")
        axes.set_xlim(0, max(last, 1))
        axes.set_ylim(least - 0.05, 1.05)
        frozen = [name for name, row in zip(element.chains.names, values) if np.isnan(row).all()]
        title_panel(axes, element.title, element.remark or (f"chain {frozen[0]} never moves" if frozen else ""))
        axes.xaxis.set_visible(lowest)
        axes.yaxis.set_visible(first)
        if lowest:
            number_ticks(axes.xaxis, 3, counts=True)
            label_x(axes, "lag")
        if first:
            number_ticks(axes.yaxis, 3)
            label_y(axes, "autocorrelation")
    return figure
