"""The plot of the table from `compare`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from xrmcmc.plots.drawing.intervals import draw_intervals, labelled_rows
from xrmcmc.plots.drawing.lettering import lettering
from xrmcmc.plots.drawing.sheet import Sheet, label_x
from xrmcmc.plots.drawing.style import ALARM, GREY, PALETTE, SMALL, shortened, width_of


def comparison(table: pd.DataFrame, sheet: Sheet) -> Figure:
    score = next((name for name in ("elpd", "dic") if f"{name}_diff" in getattr(table, "columns", ())), None)
    if score is None or "se_diff" not in table or not len(table):
        raise ValueError("plot_compare() needs the table from compare(), with 'se_diff' and 'elpd_diff' or 'dic_diff'.")
    weights = table.get("weight", pd.Series(np.nan, table.index))
    flags = table.get("flag", pd.Series("", table.index)).fillna("")
    undecided = table.get("undecided", pd.Series(False, table.index))
    notes = [
        shortened(
            "; ".join([f"weight {weight:.2f}"] * (weight >= 0.005) + ["undecided"] * bool(close) + [flag] * bool(flag)),
            3.6,
        )
        for weight, close, flag in zip(weights.tolist(), undecided.tolist(), flags.tolist())
    ]
    caption = ("Bars reach one and two standard errors",) if table["se_diff"].notna().any() else ()
    figure, axes = labelled_rows(sheet, list(map(str, table.index)), 0.3, {}, caption, 0.3 + max(map(width_of, notes)))
    values = table[[f"{score}_diff"]].to_numpy(float) + table[["se_diff"]].fillna(0).to_numpy(float) * np.arange(-2, 3)
    draw_intervals(axes, np.arange(len(table)), values, [ALARM if flag else PALETTE[0] for flag in flags])
    for row, (note, flag) in enumerate(zip(notes, flags)):
        style = {
            "transform": axes.get_yaxis_transform(),
            "fontsize": SMALL,
            "color": ALARM if flag else GREY,
            **lettering(note),
        }
        if note:
            axes.text(1.02, row, note, va="center", **style)
    label_x(axes, "elpd less the best (higher is better)" if score == "elpd" else "DIC less the best (lower is better)")
    return figure
