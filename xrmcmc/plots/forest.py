"""The forest plot: a row of intervals for each element."""

from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import per_element
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.intervals import draw_intervals, labelled_rows
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.drawing.style import ALARM, LITERAL, SMALL, add_marks, marker_entry, shortened, text_colour
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import LARGEST, joined_remark, measure

_QUANTILES = np.array([0.025, 0.25, 0.5, 0.75, 0.975])


def forest(selection: Selection, sheet: Sheet, per_chain: bool = False, observed: dict | None = None) -> Figure:
    """`observed` maps elements to values to mark beside their intervals."""
    (colouring, by_chain), groups = Colouring.of_variants_or_chains(selection, per_chain), selection.by_label()
    results = measure(selection.elements, partial(_quantiles, per_chain=per_chain))
    # A row for each label holds its intervals, each as (element, five quantiles, position of the chain).
    rows = [
        [(e, line, n) for e in each for n, line in enumerate(np.atleast_2d(results[e][1]))] for each in groups.values()
    ]
    most = max(map(len, rows))
    legend = colouring.legend() | (marker_entry("observed", "D", text_colour(), 4) if observed else {})
    caption = (*selection.caption(), "Medians with 50% and 95% intervals")
    figure, axes = labelled_rows(sheet, list(groups), 0.13 + 0.09 * min(most, 12), legend, caption)
    heights = np.concatenate(
        [row + (np.arange(len(own)) - (len(own) - 1) / 2) * 0.8 / most for row, own in enumerate(rows)]
    )
    entries = [entry for own in rows for entry in own]
    colours = [colouring[e.chains.names[n] if by_chain else e.variant] for e, _, n in entries]
    values = np.array([line for _, line, _ in entries])
    values[~(abs(values) <= LARGEST)] = np.nan
    marks = np.array([(observed or {}).get(element, np.nan) for element, _, _ in entries])
    draw_intervals(axes, heights, values, colours, marks)
    if observed:
        add_marks(axes, marks, heights, "D", text_colour(), 4, zorder=4, gid="observed")
    for row, own in enumerate(rows):
        if faulty := [element for element, line, _ in own if np.isnan(line).any()]:
            weighted = faulty[0].chains.log_weights is not None
            style = {"transform": axes.get_yaxis_transform(), "fontsize": SMALL, "color": ALARM, **LITERAL}
            axes.text(
                0.99,
                row,
                shortened(joined_remark(faulty) or "a chain has no weight" * weighted, 3),
                ha="right",
                va="center",
                **style,
            )
    return figure


def _quantiles(run: xr.Dataset, *, per_chain: bool) -> xr.Dataset:
    estimator = Estimator(lambda block: block.pooled.quantiles(_QUANTILES), len(_QUANTILES), per_chain, weights="use")
    return per_element(run, estimator, {}, {"quantile": _QUANTILES})
