"""The forest plot: a row of intervals for each element, or for each group of variants."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.errors import require_choice
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.intervals import draw_intervals, height_in_points, labelled_panels
from xrmcmc.plots.drawing.lettering import lettering
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.drawing.style import (
    ALARM,
    SMALL,
    add_marks,
    add_uprights,
    dashed_entry,
    marker_entry,
    panel_width,
    shortened,
    text_colour,
    title_panel,
)
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element, gathered, joined_remark
from xrmcmc.plots.selection.estimates import Estimates

Rows = dict[str, list[Element]]
_USUAL = Estimates()


def forest(
    selection: Selection,
    sheet: Sheet,
    per_chain: bool = False,
    observed: dict[Element, float] | None = None,
    *,
    estimates: Estimates = _USUAL,
    sort: bool | str = False,
    references: dict[Element, float] | None = None,
) -> Figure:
    """`observed` and `references` give values to mark beside some elements' intervals."""
    require_choice("sort=", sort, (False, None, True, "ascending", "descending"))
    colouring, by_chain = Colouring.of_variants_or_chains(selection, per_chain)
    results, grouping = estimates.of_elements(selection.elements, per_chain), selection.grouping
    panels: list[tuple[str, Rows]] = [("", selection.by_label())]
    order = list(panels[0][1])
    if grouping:
        panels = [
            (selection.name(label), gathered(own, lambda e: grouping.name(e.variant)))
            for label, own in panels[0][1].items()
        ]
        order = list(dict.fromkeys(map(grouping.name, selection.variants)))
    if sort:
        centres = {row: _typical([results[element] for element in own]) for row, own in panels[0][1].items()}
        sign = -1 if sort == "descending" else 1
        order = [order[n] for n in np.argsort([sign * centres.get(row, np.nan) for row in order], kind="stable")]

    marks, noun = (observed, "observed") if observed else (references or {}, "reference")
    # A reference that a whole panel shares is a line through it.
    as_lines = bool(references) and all(_is_shared(marks, rows) for _, rows in panels)
    legend = {} if grouping and not by_chain else colouring.legend()  # The rows name the groups.
    if marks:
        legend |= dashed_entry(noun, text_colour(), ":") if as_lines else marker_entry(noun, "D", text_colour(), 4)
    most = max(sum(len(results[element]) for element in own) for _, rows in panels for own in rows.values())
    height = min(0.13 + 0.09 * most, 0.55 if grouping else 1.21) if most > 1 or len(order) <= 40 else 0.16
    names = order if grouping else list(map(selection.name, order))
    caption = (*selection.caption(), estimates.caption)
    if grouping and len(order) < len(selection.variants):
        caption += ("Each line is one variant" + "'s chain" * per_chain,)
    figure, every_axes = labelled_panels(sheet, len(panels), names, height, legend, caption)

    for axes, (title, rows) in zip(every_axes, panels):
        # A row holds its intervals, each as (element, position of the chain, numbers).
        lines = [[(e, n, line) for e in rows.get(row, ()) for n, line in enumerate(results[e])] for row in order]
        step = 0.8 / most
        heights = np.concatenate(
            [row + (np.arange(len(own)) - (len(own) - 1) / 2) * step for row, own in enumerate(lines)]
        )
        entries = [entry for own in lines for entry in own]
        colours = [colouring[e.chains.names[n] if by_chain else e.variant] for e, n, _ in entries]
        places = np.array([marks.get(element, np.nan) for element, _, _ in entries])
        spacing = step * height_in_points(axes) / len(order)
        values = np.array([line for _, _, line in entries])
        draw_intervals(axes, heights, values, colours, places, spacing=spacing, zero=not references)
        if as_lines:
            add_uprights(axes, set(places[places == places]), text_colour(), 1.1, linestyles=":", zorder=1, gid=noun)
        elif marks:
            add_marks(axes, places, heights, "D", text_colour(), min(4, max(1.2, spacing)), zorder=4, gid=noun)
        title_panel(axes, title)
        for row, own in enumerate(lines):
            _explain_gaps(axes, row, [element for element, _, line in own if np.isnan(line).any()])
    return figure


def _typical(results: list[np.ndarray]) -> float:
    """The mean of a row's estimates."""
    centres = np.concatenate([each[:, each.shape[1] // 2] for each in results])
    return float(centres[centres == centres].mean()) if (centres == centres).any() else np.nan


def _is_shared(marks: dict[Element, float], rows: Rows) -> bool:
    return len({marks.get(element) for own in rows.values() for element in own}) == 1


def _explain_gaps(axes: Axes, row: int, faulty: list[Element]) -> None:
    if faulty:
        weighted = faulty[0].chains.log_weights is not None
        text = shortened(joined_remark(faulty) or "a chain has no weight" * weighted, min(3, panel_width(axes)))
        style: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "fontsize": SMALL, "color": ALARM}
        axes.text(0.99, row, text, ha="right", va="center", **style, **lettering(text))
