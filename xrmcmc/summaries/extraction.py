"""The kept draws, pooled along one dimension."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine.weighting import resample
from xrmcmc.errors import require_count
from xrmcmc.runs.conventions import CHAIN, DRAW, MARKS_COPY, require_free
from xrmcmc.runs.description import gaps_of, how_to_mark_padding
from xrmcmc.runs.labels import labels_along, run_names, within
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.operations.trimming import with_warmup_known

SAMPLE = "sample"


def extract(run: xr.Dataset, n: int | None = None, *, seed: Any = None) -> xr.Dataset:
    runs = with_warmup_known(with_kept_draws(run))
    require_free([SAMPLE], {*runs.data.variables, *runs.data.sizes})
    if runs.marks.unexplained.any():
        gaps, remedy = gaps_of(runs, runs.marks.unexplained), how_to_mark_padding(next(iter(runs.dims), None))
        raise ValueError(f"Pooling would hide that some draws are NaN in every variable: {gaps}. {remedy}")
    if runs.is_weighted:
        runs, n = Runs(resample(runs.data, n, seed=seed)), None
    cells = _chosen(runs, None if n is None else require_count("n", n), seed)
    marked = marked_like(runs.data, runs)
    of_chains = [
        n for n, v in marked.data_vars.items() if CHAIN in v.dims and DRAW not in v.dims and not str(n).endswith("__")
    ]
    data = marked.drop_vars([*of_chains, CHAIN, DRAW], errors="ignore")
    labels = {dim: labels_along(runs.data, dim) for dim in (CHAIN, DRAW)}

    if all(np.array_equal(own, cells[0]) for own in cells):
        indexers = {dim: xr.Variable(SAMPLE, own) for dim, own in zip(labels, cells[0])}
        index = pd.MultiIndex.from_arrays([labels[dim][indexers[dim].values] for dim in labels], names=list(labels))
        result = data.isel(indexers).assign_coords(xr.Coordinates.from_pandas_multiindex(index, SAMPLE))
    else:
        result = _of_unlike_runs(runs, data, cells, labels)
    for dim in labels.keys() & marked.variables.keys():
        result.variables[dim].attrs = dict(marked.variables[dim].attrs)
    return result.transpose(*runs.dims, SAMPLE, ...)


def _chosen(runs: Runs, n: int | None, seed: Any) -> list[np.ndarray]:
    """For each run, the positions along `chain` and `draw` of its chosen draws, in their order."""
    cells = [np.array(layout.kept.cells) for layout in runs.layouts]
    if n is None:
        return cells
    # Each run chooses as it would alone.
    start, chosen = np.random.default_rng(seed).integers(2**63), []
    for own, name in zip(cells, run_names(runs)):
        if n > own.shape[1]:
            raise ValueError(
                f"{within(f'There are only {own.shape[1]:,} kept draws', name)}. Ask for no more than that."
            )
        chosen.append(own[:, np.sort(np.random.default_rng(start).choice(own.shape[1], n, replace=False))])
    return chosen


def _of_unlike_runs(runs: Runs, data: xr.Dataset, cells: list[np.ndarray], labels: dict[str, pd.Index]) -> xr.Dataset:
    """Each run has its own chain and draw at each place, and the shorter ones are padded."""
    places = np.full((2, len(runs), max(own.shape[1] for own in cells)), -1)
    for position, own in enumerate(cells):
        places[:, position, : own.shape[1]] = own
    indexers = {
        dim: xr.Variable((*runs.dims, SAMPLE), own.reshape(*runs.shape, -1)) for dim, own in zip(labels, places)
    }
    own_labels = {dim: indexers[dim].copy(data=np.asarray(labels[dim])[indexers[dim].values]) for dim in labels}
    result = data.isel(indexers).assign_coords(own_labels)
    if (places >= 0).all():
        return result
    has = indexers[DRAW] >= 0
    padded = {
        name: (v.astype(np.float32) if v.dtype == bool else v).where(has, *[0] * (name == MARKS_COPY))
        for name, v in result.variables.items()
        if SAMPLE in v.dims
    }
    return result.assign(padded)
