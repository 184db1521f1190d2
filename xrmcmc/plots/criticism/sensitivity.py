"""Each element's posterior under a weaker and a stronger prior, and likewise for the likelihood."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.comparison.terms import Name
from xrmcmc.criticism import sensitivity as scaling
from xrmcmc.errors import count, require_count
from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.densities import frame_densities
from xrmcmc.plots.drawing.sheet import Caption, Grid, Sheet
from xrmcmc.plots.drawing.style import PALETTE, add_lines, line_entries, text_colour, title_panel
from xrmcmc.plots.selection.catalogue import Catalogue, Key
from xrmcmc.plots.selection.elements import Source, finite_sample, for_each_named, quietly
from xrmcmc.runs.layout import Runs

_POWERS = (0.8, 1.25)


def sensitivity(
    catalogue: Catalogue,
    sheet: Sheet,
    names: Sequence[Any] = (),
    most: int = 6,
    prior: Name = None,
    likelihood: Name = None,
) -> Figure:
    most = require_count("max_elements", most)
    places = catalogue.find(
        names, lambda source: [name for name in scaling.scaled_names(source.run) if name in source.variables]
    )
    sources = {source.name: source for source in catalogue.sources if any(run == source.name for run, _ in places)}
    if prior is None and likelihood is None:  # Without any, the first one's error says what is missing.
        sources = {
            name: source for name, source in sources.items() if scaling.can_be_scaled(source.recorded)
        } or sources
    values: dict[Key, np.ndarray] = {}

    def measure(source: Source) -> tuple[Runs, list[list[tuple[np.ndarray, bool]]]]:
        runs = Runs(source.run)
        densities = scaling.log_densities(runs, prior, likelihood)
        variables = list(dict.fromkeys(name for (run, _), (name, _) in places.items() if run == source.name))
        measurement, found = scaling.measured(runs, densities, variables)
        for label, row, is_absent in zip(measurement.labels, found[0], measurement.absent[0]):
            if (source.name, label) in places and not is_absent:
                values[source.name, label] = row
        kept = runs.layouts[0].kept
        return runs, [
            [scaling.scaled_weights(part[0], kept, power, is_split=runs.is_split) for power in _POWERS]
            for part in np.nan_to_num(densities)
        ]

    with quietly():
        weights = for_each_named(measure, sources)
    keys = [key for key in places if key in values]
    caption: Caption = ()
    if len(keys) > most:
        caption = (f"The {count(most, 'element')} of {len(keys):,} most sensitive to the prior",)
        keys = sorted(keys, key=lambda key: -np.nan_to_num(values[key][0]))[:most]
    elements = catalogue.read({key: places[key] for key in keys}).elements
    colours = [PALETTE[0], PALETTE[1], text_colour()]
    legend = line_entries([f"weaker: power {_POWERS[0]}", f"stronger: power {_POWERS[1]}", "as sampled"], colours)
    caption += ("The prior is scaled at the left, and the likelihood at the right. A dotted curve is unreliable",)
    figure, panels = sheet.panels(
        Grid(len(elements), 2, (3.0, 1.1), left=0.3), range(2 * len(elements)), legend, caption
    )
    for row, element in enumerate(elements):
        runs, scaled = weights[element.variant]
        draws, found = runs.layouts[0].kept.pooled(element.values), values[element.variant, element.label]
        diagnosis = str(scaling.diagnoses(found, scaling.THRESHOLD))
        for part, (name, axes) in enumerate(zip(scaling.PARTS, panels[2 * row :])):
            # All three are weighted, so that they are smoothed and trimmed alike.
            samples = [finite_sample(draws, own) for own in (*(own for own, _ in scaled[part]), np.zeros(len(draws)))]
            lines, top = curves.densities(samples)
            styles = ["-" if is_reliable else ":" for _, is_reliable in scaled[part]]
            add_lines(axes, lines, colours, 1.2, linestyles=[*styles, "-"], gid=name)
            frame_densities(axes, samples, lines, top)
            remark = element.remark or f"{name} {found[part]:.2f}"
            if part:
                title_panel(axes, "", f"{remark}: {diagnosis}" if diagnosis else remark, alarm=bool(diagnosis))
            else:
                title_panel(axes, element.title, remark, alarm=bool(diagnosis or element.remark))
    return figure
