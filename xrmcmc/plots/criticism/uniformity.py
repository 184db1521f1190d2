"""Values that should be uniform, within simultaneous bands: PIT values, and the ranks of a simulation study."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.comparison.terms import Name
from xrmcmc.containers import Flat
from xrmcmc.criticism.calibration import outcomes
from xrmcmc.criticism.predictions import values_to_test
from xrmcmc.criticism.replicates import Replicates
from xrmcmc.errors import count, require_count
from xrmcmc.numerics.criticism import uniformity
from xrmcmc.plots.criticism.cases import Case, panel_for_each
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import GREY, PALETTE, add_level, add_lines, line_entries, number_ticks, title_panel
from xrmcmc.plots.selection.elements import for_each_named, quietly

_LEGEND = ("below the quantile", "in the central interval")
_BAND = "If all is well, both curves stay within the band 95% of the time"


def p_in_words(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _draw(axes: Axes, title: str, values: np.ndarray, fault: str = "") -> None:
    """The two ECDFs of `uniformity`, less the uniform one."""
    add_level(axes, 0)
    reach, p_value = 0.1, np.nan
    if number := len(values):
        points = uniformity.grid(number)
        band, curves = (
            np.pad(each / number - points, ((0, 0), (1, 1)))
            for each in (uniformity.band(number), uniformity.counts(values))
        )
        across = np.r_[0, points, 1]
        axes.fill_between(across, *band, color=GREY, alpha=0.22, linewidth=0, gid="band")
        add_lines(axes, [np.column_stack([across, curve]) for curve in curves], PALETTE[:2], 1.4, gid="ecdf")
        reach, p_value = 1.1 * max(abs(band).max(), abs(curves).max()), uniformity.p_value(values)
    axes.set(xlim=(0, 1), ylim=(-reach, reach))
    number_ticks(axes.xaxis, 5)
    number_ticks(axes.yaxis)
    verdict = "no values" if not number else p_in_words(p_value)
    title_panel(
        axes, title, f"{verdict}, {fault}" if fault else verdict, alarm=bool(fault) or not p_value >= uniformity.LEVEL
    )


def replicates_of(case: Case, *, left_out: bool) -> Replicates:
    run = case.run.run if left_out else case.source.run
    return Replicates(run, case.source.run[[case.key]], case.given, case.observed_name)


def pit(cases: list[Case], sheet: Sheet, *, left_out: bool, name: Name = None) -> Figure:
    if any(case.is_prior for case in cases):
        raise ValueError("Replicates from the prior share its errors, so their PIT is not uniform. Use kind='ecdf'.")

    def values_of(case: Case) -> tuple[np.ndarray, int]:
        return values_to_test(replicates_of(case, left_out=left_out), left_out=left_out, name=name)

    named = {case.source.name: case for case in cases}
    with quietly():
        results = for_each_named(values_of, named).values()
    notes = (
        (_BAND,) if left_out else (_BAND, "The data were also used in the fit, which hides faults that LOO-PIT shows")
    )
    figure, panels = panel_for_each(sheet, cases, 0.7, line_entries(_LEGEND), *notes)
    for case, (values, high), axes in zip(cases, results, panels):
        _draw(axes, f"{'LOO-PIT' if left_out else 'PIT'} of {case.title}", values, f"{high:,} with high k" * bool(high))
        label_x(axes, "predicted share")
        label_y(axes, "observed less predicted")
    return figure


def calibration(run: Flat, sheet: Sheet, truth: Any, most: int = 12, seed: Any = 0) -> Figure:
    most = require_count("max_elements", most)
    with quietly():
        _, found = outcomes(run, truth, 0.95, seed)
    caption: tuple[str, ...] = (_BAND,)
    if len(found) > most:
        caption = (
            f"The {count(most, 'least uniform element')} of {len(found):,}; {len(found) - most:,} left out",
            _BAND,
        )
        found = sorted(found, key=lambda outcome: np.nan_to_num(outcome.p_value, nan=-1))[:most]
    grid = Grid.wrapping(len(found), gap=(0.6, 0.55))
    figure, panels = sheet.panels(grid, range(len(found)), line_entries(_LEGEND), caption)
    for outcome, axes, (is_lowest, is_first) in zip(found, panels, sheet.on_edges(grid, len(found))):
        *group, label = outcome.key
        ranks = outcome.ranks[~np.isnan(outcome.ranks)]
        spoilt = len(outcome.ranks) - len(ranks)
        _draw(
            axes,
            f"{label} in {', '.join(map(str, group))}" if group else label,
            ranks,
            f"{spoilt:,} NaN" * bool(spoilt),
        )
        label_x(axes, "posterior probability" * is_lowest)
        label_y(axes, "excess of truths" * is_first)
    return figure
