"""The energy plot of a Hamiltonian sampler."""

import numpy as np
from matplotlib.figure import Figure

from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.diagnostics.energy import bfmi
from xrmcmc.errors import count, require_count
from xrmcmc.plots.drawing.densities import draw_densities
from xrmcmc.plots.drawing.sheet import Grid, Sheet
from xrmcmc.plots.drawing.style import PALETTE, line_entries, title_panel
from xrmcmc.plots.selection.catalogue import UNWEIGHTED, Catalogue, caption_of
from xrmcmc.plots.selection.elements import quietly
from xrmcmc.plots.selection.samples import Sample
from xrmcmc.runs.conventions import ENERGY


def energy(catalogue: Catalogue, sheet: Sheet, most: int = 12) -> Figure:
    sources = [source for source in catalogue.sources if source.has_energy]
    if not sources:
        raise ValueError(f"The energy plot needs {ENERGY!r}, which Hamiltonian samplers record; this run has none.")
    with quietly():
        lowest = {source: np.fmin.reduce(bfmi(source.run).values, axis=None) for source in sources}
    omitted = []
    if len(sources) > require_count("max_elements", most):
        omitted = [f"The {count(most, 'variant')} of {len(sources):,} with the lowest E-BFMI"]
        sources = sorted(sources, key=lambda source: np.nan_to_num(lowest[source]))[:most]
    legend = line_entries(["energy, about its mean", "change in one step"])
    caption = (*omitted, *caption_of(sources, UNWEIGHTED))
    figure, panels = sheet.panels(Grid.of_runs(len(sources), 0.3), range(len(sources)), legend, caption)
    for source, axes in zip(sources, panels):
        elements = list(source.read(source.find(ENERGY)))
        rows = [row for element in elements for row in element.kept if len(row)] or [np.empty(0)]
        centred = np.concatenate([row - row.mean() if len(row) else row for row in rows])
        draw_densities(axes, [Sample(centred), Sample(np.concatenate([np.diff(row) for row in rows]))], PALETTE[:2])
        least = lowest[source]
        remark = next((element.remark for element in elements if element.remark), "")
        alarm = bool(remark) or not least >= Thresholds.min_bfmi
        title_panel(axes, source.name, remark or f"lowest E-BFMI {least:.2f}", alarm=alarm)
    return figure
