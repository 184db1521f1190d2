"""Replicated data beside the observed."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from xrmcmc.containers import flatten
from xrmcmc.errors import count, require_choice, require_count
from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.densities import frame_densities
from xrmcmc.plots.drawing.sheet import Grid, Sheet
from xrmcmc.plots.drawing.style import PALETTE, add_lines, line_entries, text_colour, title_panel
from xrmcmc.plots.forest import forest
from xrmcmc.plots.selection.catalogue import Catalogue, Selection, caption_of
from xrmcmc.plots.selection.elements import LARGEST, Source, finite_sample
from xrmcmc.plots.selection.samples import Sample
from xrmcmc.runs.conventions import DRAW, LOG_WEIGHT, RESAMPLED_ATTRIBUTE
from xrmcmc.runs.variables import element_dims

_REPLICATES = 40  # How many replicated data sets get a density curve.


def predictive(
    catalogue: Catalogue, sheet: Sheet, replicated: Any, observed: Any, kind: str | None, most: int
) -> Figure:
    require_choice("kind of predictive plot", kind, (None, "density", "intervals"))
    most = require_count("max_elements", most)
    replicates_from, name = _find_replicates(catalogue, replicated)
    sources = [source for source in replicates_from.sources if name in source.variables]
    for source in sources:
        _require_weights(source, _run_behind(source, catalogue))
    data = {source: _observed(observed, catalogue, source, name) for source in sources}
    sizes = [math.prod(source.numbers(name).shape[2:]) for source in sources]
    paired = all(values is None or len(values) == size for values, size in zip(data.values(), sizes))
    if kind == "intervals" and not paired:
        raise ValueError(f"Intervals need an observed value for each element of {name!r}. Use kind='density'.")
    if kind == "intervals" or (kind is None and paired and 1 < max(sizes) <= most):
        return _intervals(replicates_from, sheet, name, data, most)
    return _densities(sheet, name, data)


def _find_replicates(catalogue: Catalogue, replicated: Any) -> tuple[Catalogue, Any]:
    """The catalogue that holds the replicated data, and their variable's name in it."""
    if not isinstance(replicated, str | xr.DataArray | xr.Dataset | xr.DataTree):
        raise ValueError(
            f"Give the name of the replicated variable, or what predict() returns, not {type(replicated).__name__}."
        )
    replicates_from = catalogue if isinstance(replicated, str) else Catalogue(flatten(replicated))
    known = list(dict.fromkeys(name for source in replicates_from.sources for name in source.variables))
    if not isinstance(replicated, str) and len(known) != 1:
        raise ValueError(f"The replicated data must be one numeric variable, not {len(known)}. Pick one.")
    name = replicated if isinstance(replicated, str) else known[0]
    require_choice("variable", name, known)
    return replicates_from, name


def _run_behind(replicates: Source, catalogue: Catalogue) -> Source:
    return next((own for own in catalogue.sources if own.name == replicates.name), catalogue.sources[0])


def _require_weights(replicates: Source, run: Source) -> None:
    """Refuse one replicate for each draw of a weighted run, if they have left the weights behind."""
    if not run.is_weighted or replicates.is_weighted or run.name != replicates.name:
        return
    own, others = (each.chains.present[:, each.chains.warmup :].shape for each in (replicates, run))
    if own == others and RESAMPLED_ATTRIBUTE not in replicates.run[DRAW].attrs:
        raise ValueError(
            f"The run has importance weights, but the replicates have no {LOG_WEIGHT!r}. Give the name of a variable "
            "of the run, or what predict() returns. To draw them unweighted, use their own .mcmc.plot.predictive."
        )


def _observed(observed: Any, catalogue: Catalogue, source: Source, name: Any) -> np.ndarray | None:
    """The observations in the order of the replicated elements; NaN where one is missing."""
    if observed is None:
        return None
    if isinstance(observed, str):
        run = _run_behind(source, catalogue).run
        require_choice("observed variable", observed, [key for key in run.variables if DRAW not in run[key].dims])
        observed = run[observed]
    variable = source.numbers(name)
    dims, shape = element_dims(variable), variable.shape[2:]
    if isinstance(observed, pd.Series) and len(dims) == 1 and set(observed.index) == set(source.run.get_index(dims[0])):
        observed = xr.DataArray(observed.to_numpy(), {dims[0]: observed.index.to_numpy()}, dims)
    if isinstance(observed, xr.DataArray) and set(observed.dims) == set(dims):
        for dim in set(dims) & set(observed.indexes) & set(source.run.indexes):
            labels = source.run.indexes[dim]
            if not labels.equals(observed.indexes[dim]):
                if not labels.isin(observed.indexes[dim]).all():
                    raise ValueError(f"The observed and the replicated data differ in their labels along {dim!r}.")
                observed = observed.sel({dim: labels})
        observed = observed.transpose(*dims)
    values = np.asarray(observed, dtype=float)
    if math.prod(shape) > 1 and values.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"The observed data are shaped {values.shape}, but each replicate of {name!r} is {shape}.")
    return np.where(abs(values) <= LARGEST, values, np.nan).ravel()


def _intervals(replicates_from: Catalogue, sheet: Sheet, name: Any, data: dict[Source, Any], most: int) -> Figure:
    selection = replicates_from.read(replicates_from.find([name], lambda source: []))
    values = {
        (source.name, label): value
        for source, own in data.items()
        if own is not None
        for label, value in zip(source.labels(name), own)
    }
    observed = {e: values[e.variant, e.label] for e in selection.elements} if values else {}
    groups = selection.by_label()
    if len(groups) > most:
        tails = {
            label: min(_tail_probability(e.pooled, observed.get(e, np.nan)) for e in each)
            for label, each in groups.items()
        }
        shown = sorted(groups, key=tails.__getitem__)[:most]
        which = count(most, "most surprising observation") if observed else f"first {most:,}"
        omitted = f"The {which} of {len(groups):,}; {len(groups) - most:,} left out"
        selection = Selection([e for label in shown for e in groups[label]], selection.variants, omitted)
    return forest(selection, sheet, observed=observed)


def _tail_probability(sample: Sample, value: float) -> float:
    """The smaller of the shares of replicates on either side of the value, so that lower is more surprising.

    Outside the replicates' range that share is always 0, so the result is then minus the scaled distance from them.
    """
    draws = sample.values
    if not len(draws) or np.isnan(value):
        return 1.0
    share = min(float(np.average(side, weights=sample.weights)) for side in (draws <= value, draws >= value))
    return share or -abs(value - np.median(sample.thinned(len(draws)))) / (np.ptp(draws) or 1)


def _densities(sheet: Sheet, name: Any, data: dict[Source, Any]) -> Figure:
    has_observed = any(values is not None for values in data.values())
    legend = line_entries(["replicated", "observed"][: 1 + has_observed], [PALETTE[4], text_colour()])
    figure, panels = sheet.panels(Grid.of_runs(len(data), 0.3), range(len(data)), legend, caption_of(list(data)))
    for (source, values), axes in zip(data.items(), panels):
        is_scalar = math.prod(source.numbers(name).shape[2:]) == 1
        is_observed = slice(None) if values is None else ~np.isnan(values)
        if is_scalar:
            samples = [element.pooled for element in source.read(source.find(name))] or [Sample(np.empty(0))]
        else:
            samples = [finite_sample(row, None) for row in _some_replicates(source, name)[:, is_observed]]
        number = len(samples)
        samples += [] if values is None else [Sample(values[is_observed])]
        lines, top = curves.densities(samples)
        add_lines(
            axes,
            lines[:number],
            PALETTE[4],
            1.5 if is_scalar else 0.7,
            alpha=1 if is_scalar else 0.45,
            gid="replicated",
        )
        add_lines(axes, lines[number:], text_colour(), 1.6, gid="observed")
        frame_densities(axes, samples, lines, top)
        title_panel(axes, f"{name} in {source.name}" if source.name else str(name))
    return figure


def _some_replicates(source: Source, name: Any) -> np.ndarray:
    """A few kept draws, spread evenly or else chosen by weight, and shaped (replicate, element)."""
    variable, chains = source.numbers(name), source.chains_of(name)
    if chains.log_weights is None:
        chain, draw = np.nonzero(chains.present[:, chains.warmup :])
        chosen = np.unique(np.linspace(0, len(chain) - 1, _REPLICATES).astype(np.intp))
        chain, draw = chain[chosen], chains.warmup + draw[chosen]
    else:
        chain, draw = chains.chosen_by_weight(_REPLICATES, _REPLICATES)
    rows = np.stack([variable.data[cell] for cell in zip(chain.tolist(), draw.tolist())])
    return np.asarray(rows, dtype=float).reshape(len(chain), -1)
