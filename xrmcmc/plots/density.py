"""The plot of marginal densities."""

from matplotlib.figure import Figure

from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.densities import draw_marginal
from xrmcmc.plots.drawing.sheet import Grid, Sheet
from xrmcmc.plots.drawing.style import title_panel
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import joined_remark


def density(selection: Selection, sheet: Sheet, per_chain: bool = True) -> Figure:
    (colouring, per_chain), groups = Colouring.of_variants_or_chains(selection, per_chain), selection.by_label()
    grid = Grid.wrapping(len(groups), gap=(0.4, 0.58), left=0.3)
    figure, panels = sheet.panels(grid, range(len(groups)), colouring.legend(), selection.caption())
    for (label, elements), axes in zip(groups.items(), panels):
        draw_marginal(axes, elements, colouring, per_chain)
        title_panel(axes, label, joined_remark(elements))
    return figure
