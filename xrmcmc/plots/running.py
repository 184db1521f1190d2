"""R-hat, ESS or the mean, against the number of draws used."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.diagnostics.running import running as running_statistic
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import add_bundle, add_level, limits_around, number_ticks, title_panel
from xrmcmc.plots.selection.catalogue import UNWEIGHTED, WEIGHTED, Selection
from xrmcmc.plots.selection.elements import LARGEST, joined_remark, measure

# For each statistic, its axis label and the threshold to draw.
_STATISTICS = {"rhat": ("R-hat", Thresholds.excellent_rhat), "ess": ("ESS", Thresholds.min_ess), "mean": ("mean", None)}


def running(selection: Selection, sheet: Sheet, stat: str = "rhat", **options: Any) -> Figure:
    results = measure(selection.elements, partial(running_statistic, stat=stat, **options), whole_chains=True)
    (name, level), groups = _STATISTICS[stat], selection.by_panel()
    colouring = Colouring.of_variants(selection.variants, selection.grouping)
    caption = selection.caption(UNWEIGHTED if stat == "rhat" else WEIGHTED)
    if level is not None:
        caption += (f"The dashed line is at {level:g}",)
    grid = Grid.wrapping(len(groups), gap=(0.7, 0.35), left=0.8)
    figure, panels = sheet.panels(grid, range(len(groups)), colouring.legend(), caption)
    last = max(lengths[-1] for lengths, _ in results.values())
    for (label, elements), axes, (lowest, first) in zip(groups, panels, sheet.on_edges(grid, len(groups))):
        lines = [np.column_stack(results[element]) for element in elements]
        heights = np.concatenate([line[:, 1] for line in lines])
        remark = joined_remark(elements) or ("infinite" if np.isinf(heights).any() else "")
        shown = heights[abs(heights) <= LARGEST]
        title_panel(axes, label, remark or ("" if len(shown) else "undefined"))
        add_bundle(axes, lines, [colouring[e.variant] for e in elements], 1.5, gid="running")
        if level is not None:
            add_level(axes, level)
            shown = np.append(shown, [level, 1.0 if stat == "rhat" else 0.0])
        axes.set_xlim(0, last)
        axes.set_ylim(limits_around(shown.min(initial=np.inf), shown.max(initial=-np.inf)))
        number_ticks(axes.yaxis, 3, counts=stat == "ess" and shown.max() < 1e6)
        axes.xaxis.set_visible(lowest)
        if lowest:
            number_ticks(axes.xaxis, 3, counts=True)
            label_x(axes, "draws per chain")
        if first:
            label_y(axes, name)
    return figure
