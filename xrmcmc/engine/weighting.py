"""Giving a run importance weights, and trading them for equally weighted draws."""

from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine import lazy
from xrmcmc.engine.functions import values_of
from xrmcmc.errors import first_few, require_count, warn
from xrmcmc.numerics.estimators import psis
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_WEIGHT, PARETO_K, RESAMPLED_ATTRIBUTE, is_mark
from xrmcmc.runs.description import gaps_of, how_to_mark_padding
from xrmcmc.runs.labels import coordinates_along, run_names, within
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.marks import Marks, with_attributes, write_marks
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.variables import arranged, element_dims


def reweight(run: xr.Dataset, log_ratio: Any) -> xr.Dataset:
    """Multiply the weights by a ratio of densities, and smooth the largest."""
    runs = with_kept_draws(run)
    values = _per_draw(runs, values_of(runs, log_ratio, "log_ratio") if callable(log_ratio) else log_ratio)
    shapes, limits = np.empty((2, len(runs)))
    for position, (own, layout, name) in enumerate(zip(values, runs.layouts, run_names(runs))):
        kept = layout.kept
        if layout.log_weights is not None:
            own[np.ix_(layout.chains, layout.draws)] += layout.log_weights
        raw = kept.pooled(own)
        if not (raw < np.inf).all() or not (raw > -np.inf).any():
            raise ValueError(
                f"{within('The log ratio', name)} is NaN or +inf at some kept draws, or -inf at all of them. "
                "Give every draw a finite value, or -inf to leave it out."
            )
        own[kept.cells], shapes[position] = psis.smoothed(raw, kept.lengths, is_split=runs.is_split)
        limits[position] = psis.k_limit(kept.size)
    if (high := np.flatnonzero(shapes > limits)).size:
        names = run_names(runs)
        listed = first_few(within(f"{shapes[position]:.2f}", names[position]) for position in high)
        warn(f"The weights are unreliable, as their Pareto k is too high: {listed}. Sample the new posterior itself.")
    weights = runs.along_runs(np.where(runs.present, values, np.nan))
    shapes = np.fmax(shapes, recorded_pareto_k(runs))
    data = runs.data.drop_vars(LOG_WEIGHT, errors="ignore")
    return marked_like(data.assign({LOG_WEIGHT: weights, PARETO_K: (runs.dims, shapes.reshape(runs.shape))}), runs)


def _per_draw(runs: Runs, log_ratio: Any) -> np.ndarray:
    """A copy shaped (run, chain, draw)."""
    cells = (*runs.dims, CHAIN, DRAW)
    if not isinstance(log_ratio, xr.DataArray) or DRAW not in log_ratio.dims or not set(log_ratio.dims) <= set(cells):
        found = getattr(log_ratio, "dims", type(log_ratio).__name__)
        raise ValueError(
            f"reweight() needs one log ratio for each draw, as a DataArray or a function of the run, not {found}. "
            "Sum it over any other dimension, as in lambda d: -d.log_lik.sum('observation')."
        )
    variable = log_ratio.reindex_like(runs.data, copy=False).variable
    (values,) = lazy.computed([arranged(variable, cells, runs.data.sizes)])
    return np.array(values, float).reshape(len(runs), runs.chains, -1)


def recorded_pareto_k(runs: Runs) -> np.ndarray:
    """Each run's k from before its weights were smoothed or spent, which they no longer show; else NaN."""
    return runs.per_run(PARETO_K)


def pareto_k(runs: Runs) -> np.ndarray:
    """The Pareto k of each run's weights, or of those that it had; NaN where they are bounded or equal."""
    shapes = recorded_pareto_k(runs)
    for position, layout in enumerate(runs.layouts):
        if (kept := layout.kept).log_weights is not None and not kept.is_nested:
            own = psis.smoothed(kept.pooled_log_weights, kept.lengths, is_split=runs.is_split)[1]
            shapes[position] = np.fmax(shapes[position], own)
    return shapes


def resample(run: xr.Dataset, n: int | None = None, *, seed: Any = None) -> xr.Dataset:
    """One chain of equally weighted draws for each run, by systematic resampling."""
    runs = with_kept_draws(run)
    if runs.marks.unexplained.any():
        gaps, remedy = gaps_of(runs, runs.marks.unexplained), how_to_mark_padding(next(iter(runs.dims), None))
        raise ValueError(f"Resampling would hide that some draws are NaN in every variable: {gaps}. {remedy}")
    n = max(layout.kept.size for layout in runs.layouts) if n is None else require_count("n", n)
    # Evenly spaced points keep the draws in order, so that ESS still sees repeats and autocorrelation.
    points = (np.arange(n) + np.random.default_rng(seed).random()) / n
    places = np.empty((len(runs), n), np.intp)
    for own, layout in zip(places, runs.layouts):
        kept = layout.kept
        cumulative = np.cumsum(np.ones(kept.size) if kept.weights is None else kept.weights)
        chains, draws = kept.cells
        own[:] = (chains * len(runs.labels) + draws)[np.searchsorted(cumulative, points * cumulative[-1], "right")]

    data, variables = runs.data, {}
    for name in data.data_vars:
        variable = data.variables[name]
        if DRAW in variable.dims and not is_mark(name) and name != LOG_WEIGHT:
            variables[name] = _picked(runs, variable, places)
        elif not {CHAIN, DRAW} & set(variable.dims):
            variables[name] = variable
    if not np.isnan(shapes := pareto_k(runs)).all():
        variables[PARETO_K] = xr.Variable(runs.dims, shapes.reshape(runs.shape))
    labels = coordinates_along(data, set(data.sizes) - {CHAIN, DRAW}, {CHAIN: np.arange(1), DRAW: np.arange(n)})
    removed = [
        [(own[layout.chains] | (layout.kept.lengths < layout.lengths)).all()]
        for own, layout in zip(runs.marks.warmup_removed, runs.layouts)
    ]
    ensemble = np.asarray(runs.marks.ensemble.any(axis=1, keepdims=True))
    pooled = with_attributes(xr.Dataset(variables, labels, data.attrs), DRAW, {RESAMPLED_ATTRIBUTE: "yes"})
    return write_marks(pooled, Marks(runs.dims, None, runs.marks.unexplained, np.array(removed), ensemble))


def _picked(runs: Runs, variable: xr.Variable, places: np.ndarray) -> xr.Variable:
    elements = element_dims(variable, runs.dims)
    values = arranged(variable, (*runs.dims, CHAIN, DRAW, *elements), runs.data.sizes)
    values = values.reshape(len(runs), -1, *values.shape[len(runs.dims) + 2 :])
    picked = np.stack([own[chosen] for own, chosen in zip(values, places)])
    return xr.Variable(
        (*runs.dims, CHAIN, DRAW, *elements), picked.reshape(*runs.shape, 1, *picked.shape[1:]), variable.attrs
    )
