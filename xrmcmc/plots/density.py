"""The plot of marginal densities, with any estimates, reference values and priors."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.densities import draw_marginal
from xrmcmc.plots.drawing.intervals import add_intervals, height_in_points
from xrmcmc.plots.drawing.sheet import Grid, Sheet
from xrmcmc.plots.drawing.style import (
    GREY,
    SMALL,
    add_bundle,
    add_lines,
    dashed_entry,
    limits_around,
    line_entries,
    panel_width,
    text_colour,
    title_panel,
    width_of,
)
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element, joined_remark
from xrmcmc.plots.selection.estimates import Estimates
from xrmcmc.summaries.display import formatted

_PRIOR_REACH = 1  # How many of the posterior's ranges the axis goes on each side, after a prior that covers it.
_BAR_SPACING, _LINE_HEIGHT = 6.5, 11  # Points.


def density(
    selection: Selection,
    sheet: Sheet,
    per_chain: bool = True,
    *,
    estimates: Estimates | None = None,
    references: dict[Element, float] | None = None,
    priors: dict[Element, Element] | None = None,
) -> Figure:
    (colouring, per_chain), groups = Colouring.of_variants_or_chains(selection, per_chain), selection.by_panel()
    results = estimates.of_elements(selection.elements, per_chain) if estimates else {}
    references, priors = references or {}, priors or {}
    legend, caption = colouring.legend(), selection.caption()
    if priors:
        legend = (legend or line_entries(["posterior"])) | dashed_entry("prior", GREY)
    if references:
        legend |= dashed_entry("reference", text_colour(), ":")
    if estimates:
        caption += (estimates.caption,)
    grid = Grid.wrapping(len(groups), gap=(0.4, 0.58), left=0.3, across=len(groups) // len(selection.by_label()))
    figure, panels = sheet.panels(grid, range(len(groups)), legend, caption)
    limits: dict[str, list[float]] = {}
    for (title, elements), axes in zip(groups, panels):
        lines, colours = draw_marginal(axes, elements, colouring, per_chain), colouring.curves(elements, per_chain)
        marks = list({references[element] for element in elements if element in references})
        rows = np.concatenate([results[element] for element in elements]) if results else np.empty((0, 1))
        _widen(axes, [*marks, *rows.ravel()])
        remark = joined_remark(elements)
        if own := {
            priors[element]: colouring[element.variant] if not per_chain else GREY
            for element in elements
            if element in priors
        }:
            _draw_priors(axes, list(own), list(own.values()) if len(own) > 1 else [GREY])
            remark = remark or next((f"prior: {prior.remark}" for prior in own if prior.remark), "")
        elif priors:
            remark = remark or "no prior draws"
        notes = []
        if len(lines) == 1 and not np.isnan(rows).any() and not joined_remark(elements):
            notes = [_in_words(rows[0], elements[0])] if results else []
            notes += [_share_above(elements[0], mark) for mark in marks]
        top = _write_above(axes, notes)
        add_lines(
            axes, [[(mark, 0), (mark, top)] for mark in marks], text_colour(), 1.1, linestyles=":", gid="reference"
        )
        if results:
            _draw_estimates(axes, lines, rows, colours)
        title_panel(axes, title, remark)
        limits.setdefault(elements[0].label, []).extend(axes.get_xlim())
    # One element's panels get one scale, or a posterior that narrows with a factor would look the same in each.
    for (_, elements), axes in zip(groups, panels):
        axes.set_xlim(min(limits[elements[0].label]), max(limits[elements[0].label]))
    return figure


def _widen(axes: Axes, values: list[float]) -> None:
    low, high = axes.get_xlim()
    if outside := [value for value in values if value < low or value > high]:
        axes.set_xlim(limits_around(min(low, *outside), max(high, *outside), 0.03))


def _draw_priors(axes: Axes, priors: list[Element], colours: list) -> None:
    """Dashed curves on the posterior's scale. A vague prior is cut, or the posterior would be a spike."""
    low, high = axes.get_xlim()
    samples, reach = [prior.pooled for prior in priors], _PRIOR_REACH * (high - low)
    for sample in samples:
        if len(sample.values):
            ordered = sample.thinned(curves.SUBSAMPLE)
            first, last = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
            near = np.clip([first, last], low - reach, high + reach)
            # Where the two conflict, the prior's nearer half stays in view however far off it is.
            middle = [] if first < (low + high) / 2 < last else np.quantile(ordered, [0.25, 0.75]).tolist()
            _widen(axes, [*near, *middle])
    lines, top = curves.densities(samples, axes.get_xlim())
    add_bundle(axes, lines, colours, 1.1, linestyles="--", gid="prior")
    usual = axes.get_ylim()[1]
    axes.set_ylim(0, min(max(usual, 1.05 * top), 4 * usual))


def _in_words(row: np.ndarray, element: Element) -> str:
    """The estimate and its widest interval, to the second digit of the posterior's spread."""
    spread = np.ptp(np.quantile(element.pooled.thinned(curves.SUBSAMPLE), [0.16, 0.84])) / 2 or np.ptp(element.bounds)
    low, centre, high = formatted(pd.DataFrame({"mean": row[[0, len(row) // 2, -1]], "mcse": spread}))["mean"]
    return (f"{centre} ({low}, {high})" if len(row) > 1 else centre).replace("-", "−")


def _share_above(element: Element, value: float) -> str:
    chains = element.chains
    above = element.values[:, chains.warmup :] > value
    weights = (
        chains.present[:, chains.warmup :]
        if chains.log_weights is None
        else np.exp(chains.log_weights - chains.log_weights.max())
    )
    share = float(np.average(above, weights=weights))
    # Draws cannot show that something is certain.
    text = "< 0.01" if share < 0.01 else "> 0.99" if share > 0.99 else f"= {share:.2f}"
    return f"P(> {value:.6g}) {text}".replace("-", "−")


def _write_above(axes: Axes, notes: list[str]) -> float:
    """Make room above the curves for these notes, and return the height at which that room begins."""
    top, height = axes.get_ylim()[1], height_in_points(axes)
    if notes:
        lines = ["   ".join(notes)] if width_of("   ".join(notes)) < panel_width(axes) else notes
        size = SMALL * min(1, (panel_width(axes) + 0.2) / max(map(width_of, lines)))
        axes.set_ylim(0, top / max(0.5, 1 - 1.15 * len(lines) * _LINE_HEIGHT / height))
        axes.text(0, 0.99, "\n".join(lines), transform=axes.transAxes, va="top", fontsize=size, gid="numbers")
    return top


def _draw_estimates(axes: Axes, lines: list[np.ndarray], rows: np.ndarray, colours: list) -> None:
    """Bars in a strip below the curves. A lone curve is also shaded over its widest interval."""
    top, height = axes.get_ylim()[1], height_in_points(axes)
    strip = min(0.35, (len(rows) + 1) * _BAR_SPACING / height)
    bottom = -top * strip / (1 - strip)
    heights = np.linspace(0, bottom, len(rows) + 2)[1:-1]
    add_intervals(axes, heights, rows, colours, strip * height / (len(rows) + 1))
    axes.set_ylim(bottom, top)
    if len(rows) == 1 and len(lines[0]) > 2 and not np.isnan(rows).any():
        (x, y), low, centre, high = lines[0].T, *rows[0, [0, rows.shape[1] // 2, -1]]
        inside = lines[0][(x > low) & (x < high)]
        area = [(low, 0), (low, np.interp(low, x, y)), *inside, (high, np.interp(high, x, y)), (high, 0)]
        axes.add_collection(PolyCollection([area], facecolors=colours, linewidths=0, alpha=0.25), autolim=False)
        add_lines(axes, [[(centre, 0), (centre, np.interp(centre, x, y))]], colours, 0.9, gid="estimate")
