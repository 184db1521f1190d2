"""The rank plot: for each chain, a histogram of its draws' ranks among all draws."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from xrmcmc.errors import require_count
from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import Grid, Sheet, hide_y, label_x
from xrmcmc.plots.drawing.style import PALETTE, add_lines, name_ticks, shortened, text_colour, title_panel
from xrmcmc.plots.selection.catalogue import UNWEIGHTED, Selection


def rank(selection: Selection, sheet: Sheet, bins: int = 20) -> Figure:
    bins = require_count("bins", bins, least=2)
    elements, colouring = selection.elements, Colouring.of_chains(selection)
    many_chains = len(colouring.names) > len(PALETTE)
    caption = selection.caption(UNWEIGHTED)
    if many_chains:
        caption += (f"Each panel has its {len(PALETTE)} most uneven chains",)
    grid = Grid.wrapping(len(elements), gap=(0.6 if many_chains else 0.3, 0.35), left=0.6 if many_chains else 0.3)
    figure, panels = sheet.panels(grid, range(len(elements)), {} if many_chains else colouring.legend(), caption)
    edges = np.repeat(np.linspace(0, 1, bins + 1), 2)
    for element, axes, (lowest, _) in zip(elements, panels, sheet.on_edges(grid, len(elements))):
        title_panel(axes, element.title, element.remark)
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
        # The histograms are stacked, the first chain's on top. A bar of height 1 is what uniform ranks would give.
        row_height = 1.08 * max(1.6, shares[shown].max())
        baselines = row_height * np.arange(len(shown))[::-1]
        heights = np.pad(np.repeat(shares[shown], 2, axis=1), ((0, 0), (1, 1))) + baselines[:, None]
        bars = [np.column_stack([edges, row]) for row in heights]
        colours = [colouring.chains(element)[chain] for chain in shown]
        axes.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0, gid="ranks"), autolim=False)
        add_lines(axes, [[(0, base + 1), (1, base + 1)] for base in baselines], text_colour(), 0.6, alpha=0.6)
        axes.set_ylim(0, row_height * len(shown))
        if many_chains:
            name_ticks(
                axes.yaxis, baselines + row_height / 2, [shortened(element.chains.names[c], 0.45) for c in shown]
            )
        else:
            hide_y(axes)
    return figure
