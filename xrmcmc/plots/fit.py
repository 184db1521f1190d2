"""Pictures of the sampler's energy, of Pareto k, and of a comparison."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.comparison.pointwise import log_likelihood_names
from xrmcmc.comparison.predictive import loo
from xrmcmc.diagnostics.energy import bfmi
from xrmcmc.diagnostics.evidence import Thresholds
from xrmcmc.errors import for_each_variant, require_count
from xrmcmc.plots.catalogue import Catalogue
from xrmcmc.plots.elements import Source, quietly
from xrmcmc.plots.posterior import draw_densities, draw_intervals, labelled_rows
from xrmcmc.plots.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.style import (
    ALARM,
    GREY,
    PALETTE,
    PLAIN,
    SMALL,
    add_level,
    add_marks,
    fitted,
    inches,
    line_key,
    name_panel,
    number_ticks,
    padded,
    width_of,
)
from xrmcmc.runs.conventions import ENERGY


def run_grid(runs: int, left: float) -> Grid:
    """A panel for each run, two across."""
    return Grid(-(-runs // 2), min(runs, 2), (4.2, 1.9), (left + 0.1, 0.75), left)


def energy(catalogue: Catalogue, sheet: Sheet) -> Figure:
    sources = [source for source in catalogue.sources if ENERGY in source.variables]
    if not sources:
        raise ValueError(f"The energy plot needs {ENERGY!r}, which Hamiltonian samplers record; this run has none.")
    key = line_key(["energy, about its mean", "change in one step"])
    figure, panels = sheet.panels(run_grid(len(sources), 0.3), range(len(sources)), key)
    for source, axes in zip(sources, panels):
        elements = list(source.read(source.find(ENERGY)))
        rows = [row for element in elements for row in element.kept if len(row)] or [np.empty(0)]
        centred = np.concatenate([row - row.mean() if len(row) else row for row in rows])
        draw_densities(axes, [centred, np.concatenate([np.diff(row) for row in rows])], PALETTE[:2])
        with quietly():
            least = np.fmin.reduce(bfmi(source.run).values, axis=None)
        remark = next((element.remark for element in elements if element.remark), "")
        alarm = bool(remark) or not least >= Thresholds.min_bfmi
        name_panel(axes, source.name, remark or f"lowest E-BFMI {least:.2f}", alarm=alarm)
    return figure


def pareto_k(catalogue: Catalogue, sheet: Sheet, names: Sequence[Any] = (), most: int = 5) -> Figure:
    most = require_count("max_elements", most)
    sources = {source.name: source for source in catalogue.sources if log_likelihood_names(source.run)}
    sources = sources or {source.name: source for source in catalogue.sources}  # For loo's own error.
    with quietly():
        results = {"": _shapes(sources[""])} if "" in sources else for_each_variant(_shapes, sources)
    if names:
        wanted = catalogue.find(names, lambda source: [])
        results = {
            run: (k[[(run, label) in wanted for label in k.index]], limit) for run, (k, limit) in results.items()
        }
        results = {run: result for run, result in results.items() if len(result[0])}
        if not results:
            raise ValueError("Pareto k belongs to the log-likelihood. Name 'log_lik' or its elements, or nothing.")
    figure, panels = sheet.panels(run_grid(len(results), 0.7), range(len(results)))
    for (run, (shapes, limit)), axes in zip(results.items(), panels):
        _draw_shapes(axes, run, shapes, limit, most)
    return figure


def _shapes(source: Source) -> tuple[pd.Series, float]:
    result = loo(source.run, quiet=True).compute()
    labels = [label for name in log_likelihood_names(source.run) for label in source.labels(name)]
    return pd.Series(result["pareto_k"].values.ravel(), labels), float(result["k_limit"])


def _draw_shapes(axes: Axes, run: str, shapes: pd.Series, limit: float, most: int) -> None:
    k, labels = shapes.to_numpy(), shapes.index.tolist()
    if len({label.partition("[")[0] for label in labels}) == 1 and len(labels) > 1:
        labels = [label.partition("[")[2][:-1] for label in labels]
    finite = k[np.isfinite(k)]
    low, high = padded(finite.min(initial=0), finite.max(initial=1), 0.1)
    heights, positions, above = np.clip(k, low, high - 0.04 * (high - low)), np.arange(len(k)), k > limit
    add_level(axes, limit, ALARM)
    add_marks(axes, positions[~above], heights[~above], "o", PALETTE[0], 4 if len(k) < 200 else 2, gid="reliable")
    add_marks(axes, positions[above], heights[above], "^", ALARM, 5, gid="unreliable")
    left, right = padded(-0.5, len(k) - 0.5, 0.02)
    axes.set(xlim=(left, right), ylim=(low, high))

    room, taken = inches(axes), list[tuple[float, float]]()
    for position in positions[above][np.argsort(-k[above], kind="stable")][:most]:
        x, y = (position - left) / (right - left), (heights[position] - low) / (high - low)
        text = fitted(labels[position] + " (infinite)" * bool(np.isinf(k[position])), 0.22 * room)
        if all(abs(x - other_x) > 0.5 or abs(y - other_y) > 0.08 for other_x, other_y in taken):
            taken.append((x, y))
            side, shift = ("left", 0.015) if x < 0.7 else ("right", -0.015)
            axes.text(x + shift, y, text, transform=axes.transAxes, ha=side, va="center", fontsize=SMALL, **PLAIN)
    ticks = positions if len(k) <= 8 else positions[:: -(-len(k) // 5)]
    axes.set_xticks(ticks, [fitted(labels[tick], 0.85 * room / len(ticks)) for tick in ticks], **PLAIN)
    number_ticks(axes.yaxis)
    label_x(axes, "observation")
    label_y(axes, "Pareto k")
    undefined = f", {np.isnan(k).sum():,} undefined" if np.isnan(k).any() else ""
    name_panel(axes, run, f"{above.sum():,} of {len(k):,} above {limit:.2g}{undefined}", alarm=bool(above.any()))


def comparison(table: pd.DataFrame, sheet: Sheet) -> Figure:
    score = next((name for name in ("elpd", "dic") if f"{name}_diff" in getattr(table, "columns", ())), None)
    if score is None or "se_diff" not in table or not len(table):
        raise ValueError("plot_compare() needs the table from compare(), with 'se_diff' and 'elpd_diff' or 'dic_diff'.")
    weights = table.get("weight", pd.Series(np.nan, table.index))
    flags = table.get("flag", pd.Series("", table.index)).fillna("")
    notes = [
        fitted("; ".join([f"weight {weight:.2f}"] * (weight >= 0.005) + [flag] * bool(flag)), 3.6)
        for weight, flag in zip(weights.tolist(), flags.tolist())
    ]
    caption = "Bars reach one and two standard errors." if table["se_diff"].notna().any() else ""
    figure, axes = labelled_rows(sheet, list(map(str, table.index)), 0.3, {}, caption, 0.3 + max(map(width_of, notes)))
    values = table[[f"{score}_diff"]].to_numpy(float) + table[["se_diff"]].fillna(0).to_numpy(float) * np.arange(-2, 3)
    draw_intervals(axes, np.arange(len(table)), values, [ALARM if flag else PALETTE[0] for flag in flags])
    for row, (note, flag) in enumerate(zip(notes, flags)):
        style = {"transform": axes.get_yaxis_transform(), "fontsize": SMALL, "color": ALARM if flag else GREY, **PLAIN}
        if note:
            axes.text(1.02, row, note, va="center", **style)
    label_x(axes, "elpd less the best (higher is better)" if score == "elpd" else "DIC less the best (lower is better)")
    return figure
