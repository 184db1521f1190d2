"""The plot of each observation's Pareto k from leave-one-out cross-validation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.comparison.predictive import loo
from xrmcmc.comparison.terms import chosen_terms, log_likelihood_names
from xrmcmc.errors import require_count
from xrmcmc.plots.drawing.lettering import lettering
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import (
    ALARM,
    GREY,
    PALETTE,
    SMALL,
    add_level,
    add_lines,
    add_marks,
    limits_around,
    name_ticks,
    number_ticks,
    panel_width,
    shortened,
    title_panel,
    width_of,
)
from xrmcmc.plots.selection.catalogue import Catalogue
from xrmcmc.plots.selection.elements import Source, for_each_named, quietly
from xrmcmc.runs.layout import Runs


def pareto_k(catalogue: Catalogue, sheet: Sheet, names: Sequence[Any] = (), most: int = 5) -> Figure:
    most = require_count("max_elements", most)
    sources = {source.name: source for source in catalogue.sources if log_likelihood_names(source.recorded)}
    sources = sources or {source.name: source for source in catalogue.sources}  # For loo's own error.
    with quietly():
        results = for_each_named(_k_and_limit, sources)
    if names:
        wanted = catalogue.find(names, lambda source: [])
        results = {
            run: (k[[(run, label) in wanted for label in k.index]], limit) for run, (k, limit) in results.items()
        }
        results = {run: result for run, result in results.items() if len(result[0])}
        if not results:
            raise ValueError("Pareto k belongs to the log-likelihood. Name 'log_lik' or its elements, or nothing.")
    figure, panels = sheet.panels(Grid.of_runs(len(results), 0.7), range(len(results)))
    for (run, (estimates, limit)), axes in zip(results.items(), panels):
        _draw_panel(axes, run, estimates, limit, most)
    return figure


def _k_and_limit(source: Source) -> tuple[pd.DataFrame, float]:
    """A row for each observation, by label, and the Pareto k above which one is unreliable."""
    # Whether several likelihoods are parts or copies matters to their sum, but not to an observation's k.
    several = log_likelihood_names(source.recorded)
    name = several if len(several) > 1 and "log_lik" not in several else None
    result = loo(source.run, name, quiet=True).compute()
    terms = chosen_terms(Runs(source.run), name)
    variables, labels = zip(*((name, label) for name in terms for label in source.labels(name)))
    k, elpd = (result[figure].values.ravel() for figure in ("pareto_k", "elpd_i"))
    table = pd.DataFrame({"k": k, "variable": variables, "absent": np.isnan(elpd)}, list(labels))
    return table, float(result["k_limit"])


def _draw_panel(axes: Axes, run: str, estimates: pd.DataFrame, limit: float, most: int) -> None:
    k, labels = estimates["k"].to_numpy(), estimates.index.tolist()
    # Of a single variable, the index alone names an observation.
    if estimates["variable"].nunique() == 1 and len(labels) > 1:
        labels = [label.removeprefix(f"{name}[")[:-1] for label, name in zip(labels, estimates["variable"])]
    else:
        labels = [label.removeprefix("log_lik_") for label in labels]
    finite = k[np.isfinite(k)]
    low, high = limits_around(finite.min(initial=0), finite.max(initial=1), 0.1)
    heights, positions, above = np.clip(k, low, high - 0.04 * (high - low)), np.arange(len(k)), k > limit
    add_level(axes, limit, ALARM)
    add_marks(axes, positions[~above], heights[~above], "o", PALETTE[0], 4 if len(k) < 200 else 2, gid="reliable")
    add_marks(axes, positions[above], heights[above], "^", ALARM, 5, gid="unreliable")
    left, right = limits_around(-0.5, len(k) - 0.5, 0.02)
    axes.set(xlim=(left, right), ylim=(low, high))

    # Name the highest points, but skip a name that would overlap one already written.
    room, taken = panel_width(axes), list[tuple[float, float]]()
    for position in positions[above][np.argsort(-k[above], kind="stable")][:most]:
        x, y = (position - left) / (right - left), (heights[position] - low) / (high - low)
        text = shortened(labels[position] + " (infinite)" * bool(np.isinf(k[position])), 0.22 * room)
        if all(abs(x - other_x) > 0.5 or abs(y - other_y) > 0.08 for other_x, other_y in taken):
            taken.append((x, y))
            side, shift = ("left", 0.015) if x < 0.7 else ("right", -0.015)
            style = {"transform": axes.transAxes, "fontsize": SMALL, **lettering(text)}
            axes.text(x + shift, y, text, ha=side, va="center", **style)
    if estimates["variable"].nunique() > 1:
        _name_likelihoods(axes, estimates["variable"].to_numpy())
    else:
        ticks = positions if len(k) <= 8 else positions[:: -(-len(k) // 5)]
        name_ticks(axes.xaxis, ticks, [shortened(labels[tick], 0.85 * room / len(ticks)) for tick in ticks])
        label_x(axes, "observation")
    number_ticks(axes.yaxis)
    label_y(axes, "Pareto k")
    absent = int(estimates["absent"].sum())
    without_k = {"tied": int(np.isnan(k).sum()) - absent, "absent": absent}
    undefined = "".join(f", {number:,} {why}" for why, number in without_k.items() if number)
    title_panel(axes, run, f"{above.sum():,} of {len(k):,} above {limit:.2g}{undefined}", alarm=bool(above.any()))


def _name_likelihoods(axes: Axes, variables: np.ndarray) -> None:
    """A rule between the likelihoods, and their names below. A name that would collide goes a line lower."""
    edges = np.flatnonzero(np.r_[True, variables[1:] != variables[:-1], True])
    add_lines(axes, [[(x, 0), (x, 1)] for x in edges[1:-1] - 0.5], GREY, 0.6, transform=axes.get_xaxis_transform())
    inches, names = panel_width(axes) / np.ptp(axes.get_xlim()), dict[float, str]()
    for start, stop in sorted(pairwise(edges), key=lambda ends: ends[0] - ends[1]):
        middle = (start + stop - 1) / 2
        room = 2 * min(middle, len(variables) - middle) * inches + 0.4  # A name may reach into the margin.
        name = shortened(str(variables[start]).removeprefix("log_lik_"), min(room, 1.4))
        for line in range(3):
            others = [(x, other) for x, other in names.items() if other.count("\n") == line]
            if all(2 * abs(middle - x) * inches > width_of(f"{name} {other.strip()}") for x, other in others):
                names[middle] = "\n" * line + name
                break
    name_ticks(axes.xaxis, sorted(names), [names[x] for x in sorted(names)])
