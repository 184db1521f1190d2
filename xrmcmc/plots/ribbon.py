"""The ribbon plot: an estimate with its bands, against a predictor."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from xrmcmc.engine.measurement import Measurement
from xrmcmc.errors import count, first_few, require_count
from xrmcmc.plots.criticism.cases import Case, cases_of
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import Grid, Sheet, label_x, label_y
from xrmcmc.plots.drawing.style import (
    SMALL,
    add_bundle,
    add_marks,
    limits_around,
    marker_entry,
    name_ticks,
    number_ticks,
    panel_width,
    shortened,
    text_colour,
    title_panel,
    width_of,
)
from xrmcmc.plots.selection.catalogue import Catalogue, caption_of
from xrmcmc.plots.selection.elements import gathered
from xrmcmc.plots.selection.estimates import Estimates
from xrmcmc.plots.selection.grouping import grouping_of
from xrmcmc.plots.selection.values import along_elements, as_drawable, per_element
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.variables import element_dims

_MOST_BANDED = 4  # With more variants in a panel than this, their bands would hide each other.


@dataclass(frozen=True)
class _Ribbon:
    """One variant's part of a panel."""

    variant: str
    panel: str
    x: np.ndarray
    numbers: np.ndarray  # A row of `Estimates` for each x.
    observed: np.ndarray


def ribbon(
    catalogue: Catalogue,
    sheet: Sheet,
    given: Any,
    estimates: Estimates,
    *,
    x: Any = None,
    observed: Any = None,
    panels: Any = None,
    prior: bool = False,
    by: Any = None,
    most: int = 12,
) -> Figure:
    most = require_count("max_elements", most)
    cases = {case.source.name: case for case in cases_of(catalogue, given, observed, prior=prior)[1]}
    grouping = grouping_of([case.source for case in cases.values()], by)
    cases = {variant: cases[variant] for variant in grouping.levels or cases}
    sources, first_case = [case.source for case in cases.values()], next(iter(cases.values()))
    name = first_case.key
    measurements = [Measurement(source.run, estimates.estimator(), [name]) for source in sources]
    measurements[0].load(*measurements[1:])
    ribbons = [each for pair in zip(cases.values(), measurements) for each in _ribbons(*pair, x, panels)]
    if not ribbons:
        raise ValueError(f"There is nothing to draw: {name!r} or its x is NaN everywhere.")
    groups = gathered(ribbons, lambda each: ", ".join(filter(None, (each.panel, grouping.panel(each.variant)))))
    titles = list(groups)[:most]
    ribbons = [each for title in titles for each in groups[title]]
    is_banded = max(len(groups[title]) for title in titles) <= _MOST_BANDED

    colouring = Colouring.of_variants((source.name for source in sources), grouping)
    has_points = any(case.observed is not None for case in cases.values())
    legend = colouring.legend() | (marker_entry("observed", "o", text_colour(), 3) if has_points else {})
    vital = list(caption_of(sources))
    if len(groups) > most:
        vital.append(f"The first {count(most, 'panel')} of {len(groups):,}; {len(groups) - most:,} left out")
    what = estimates.caption if is_banded and estimates.probabilities else f"Lines are {estimates.centre}s"
    caption = (*filter(None, [". ".join(vital)]), what)
    if estimates.probabilities:
        caption += ("Bands are pointwise" if is_banded else "So many variants get no bands",)
    grid = Grid.wrapping(len(titles), gap=(0.3, 0.35), left=0.85)
    figure, every_axes = sheet.panels(grid, range(len(titles)), legend, caption)

    scale = _Scale(np.concatenate([each.x for each in ribbons]))
    middle = len(estimates.probabilities)
    shown = [each.numbers.ravel() if is_banded else each.numbers[:, middle] for each in ribbons]
    heights = np.concatenate([*shown, *(each.observed for each in ribbons)])
    for title, axes, (lowest, first) in zip(titles, every_axes, sheet.on_edges(grid, len(titles))):
        _draw_panel(axes, groups[title], scale, colouring, is_banded)
        faults = sum(int(np.isnan(each.numbers[:, middle]).sum()) for each in groups[title])
        title_panel(axes, title, count(faults, "non-finite point") if faults else "")
        axes.set_ylim(limits_around(np.fmin.reduce(heights), np.fmax.reduce(heights)))
        axes.set_xlim(scale.limits)
        axes.xaxis.set_visible(lowest)
        axes.yaxis.set_visible(first)
        if lowest:
            scale.add_ticks(axes)
            label_x(axes, shortened(_name_of(x, first_case), panel_width(axes)))
        if first:
            number_ticks(axes.yaxis, int(2.5 * grid.panel[1]) + 1)
            label_y(axes, shortened(str(name), grid.panel[1] + 0.2))
    return figure


def _with_data(given: Any, case: Case) -> Any:
    """Predictions leave the model's data behind, so a name that they lack is looked up in the run."""
    is_in_run = isinstance(given, str) and given not in case.source.run.variables and given in case.run.run
    return case.run.run[given] if is_in_run else given


def _ribbons(case: Case, measurement: Measurement, x: Any, panels: Any) -> Iterator[_Ribbon]:
    source, name, x, panels = case.source, case.key, _with_data(x, case), _with_data(panels, case)
    dims = element_dims(source.numbers(name))
    if x is None and len(dims) != 1:
        raise ValueError(
            f"{name!r} lies along {first_few(map(repr, dims))}. Say which is the predictor, as in x={dims[0]!r}."
            if dims
            else f"{name!r} is a single number, and a ribbon needs one for each value of a predictor. Use density()."
        )
    x = along_elements(source, name, dims[0] if x is None else x, "x")
    if not x.ndim:
        raise ValueError(f"x= is a single value. Give one for each element of {name!r}.")
    along = [dim for dim in dims if dim in x.dims][-1]
    places = per_element(source, name, x)
    observed = np.full(len(places), np.nan) if case.observed is None else case.observed
    # The other dimensions, and the groups in `panels`, each split the elements into panels.
    splits = {dim: xr.Variable(dim, labels_along(source.run, dim).to_flat_index()) for dim in dims if dim != along}
    if panels is not None:
        own = getattr(panels, "name", panels if isinstance(panels, str) else None)
        splits[own or "group"] = along_elements(source, name, panels, "panels")
    texts = [[f"{key}={label}" for label in per_element(source, name, v).tolist()] for key, v in splits.items()]
    titles = list(map(", ".join, zip(*texts))) or [""] * len(places)
    places = as_drawable(places, "x") if places.dtype.kind in "biuf" else places
    numbers = as_drawable(measurement.stacked[0, :, :-1], "name")
    usable = np.flatnonzero(~(measurement.absent[0] | pd.isna(places)))
    for title, chosen in gathered(usable.tolist(), titles.__getitem__).items():
        yield _Ribbon(source.name, title, places[chosen], numbers[chosen], observed[chosen])


class _Scale:
    """Places along the axis for numbers, dates, or names in their order of appearance."""

    def __init__(self, values: np.ndarray) -> None:
        kind = pd.api.types.infer_dtype(values)
        self._is_time = kind in ("datetime64", "datetime", "date")
        self._is_number = kind in ("floating", "integer", "mixed-integer-float")
        self._names = pd.Index(values).unique()
        places = self.places(values)
        self._is_whole = bool((places == np.rint(places)).all())
        self.limits = limits_around(places.min(), places.max(), 0.02)

    def places(self, values: np.ndarray) -> np.ndarray:
        if self._is_time:
            return np.asarray(dates.date2num(values))
        return np.asarray(values if self._is_number else self._names.get_indexer(values), dtype=float)

    def add_ticks(self, axes: Axes) -> None:
        room = panel_width(axes)
        if self._is_number:
            number_ticks(axes.xaxis, int(room * 1.5) + 1, whole=self._is_whole)
        elif self._is_time:
            locator = dates.AutoDateLocator(minticks=2, maxticks=max(5, int(room * 1.8)))
            axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
            axes.xaxis.get_offset_text().set_fontsize(SMALL)
        else:
            names = [shortened(name, 0.6) for name in self._names.astype(str)]
            stride = int(len(names) * (max(map(width_of, names)) + 0.05) / room) + 1
            name_ticks(axes.xaxis, range(0, len(names), stride), names[::stride])


def _draw_panel(axes: Axes, ribbons: list[_Ribbon], scale: _Scale, colouring: Colouring, is_banded: bool) -> None:
    lines, bands, points = [], [], []
    for each in ribbons:
        order = np.argsort(x := scale.places(each.x), kind="stable")
        x, numbers, middle = x[order], each.numbers[order], each.numbers.shape[1] // 2
        lines.append(np.column_stack([x, numbers[:, middle]]))
        points.append(np.column_stack([x, each.observed[order]]))
        # A band stops where an element has no numbers, and starts again after it.
        edges = np.flatnonzero(np.diff(np.r_[False, ~np.isnan(numbers).any(axis=1), False])).reshape(-1, 2)
        for depth in range(middle * is_banded):
            for part in (slice(*ends) for ends in edges):
                outline = np.r_[x[part], x[part][::-1]], np.r_[numbers[part, depth], numbers[part, -1 - depth][::-1]]
                bands.append((np.column_stack(outline), colouring[each.variant]))
    if bands:
        areas, colours = map(list, zip(*bands))  # Matplotlib reads a tuple of two as a colour and its alpha.
        alpha = 0.28 / len(ribbons) ** 0.5
        axes.add_collection(PolyCollection(areas, facecolors=colours, linewidths=0, alpha=alpha, gid="bands"), False)
    add_bundle(axes, lines, [colouring[each.variant] for each in ribbons], 1.5, gid="estimate")
    seen = np.unique((every := np.concatenate(points))[~np.isnan(every[:, 1])], axis=0)
    if len(seen):
        size = 3 if len(seen) < 300 else 1.5
        add_marks(axes, seen[:, 0], seen[:, 1], "o", text_colour(), size, markeredgewidth=0, zorder=3, gid="observed")


def _name_of(x: Any, case: Case) -> str:
    if x is None:
        return str(element_dims(case.source.numbers(case.key))[0])
    return x if isinstance(x, str) else str(getattr(x, "name", None) or "x")
