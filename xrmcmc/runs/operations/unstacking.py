"""Draws that are pooled along one dimension, as `extract` and `Dataset.stack` leave them, back in their chains."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.runs.cells import empty_cells
from xrmcmc.runs.conventions import CHAIN, DRAW, PARENT_CHAIN, PRESENT
from xrmcmc.runs.marks import presence_values, scope_of
from xrmcmc.runs.variables import is_numeric, run_dims

_NONE = -1


def pooled_dim(run: xr.Dataset) -> Hashable | None:
    """The dimension along which `chain` and `draw` label pooled draws, if nothing else is stacked with them."""
    if not all(name in run.coords and name not in run.sizes for name in (CHAIN, DRAW)):
        return None
    dims = run.variables[DRAW].dims
    if not dims or set(dims) != set(run.variables[CHAIN].dims):
        return None
    if len(dims) > 1:  # Each run has labels of its own, and only the runs' dimensions have an index.
        dims = tuple(dim for dim in dims if dim not in run.xindexes)
    index = run.indexes.get(dims[0]) if len(dims) == 1 else None
    return None if len(dims) != 1 or (index is not None and index.nlevels > 2) else dims[0]


def unstacked(run: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """The draws along `chain` and `draw`. Those that the pool lacks are padding, like rows that a table lacks."""
    others = [each for each in run.variables[DRAW].dims if each != dim]
    (chains, chain_labels), (draws, draw_labels) = (
        _coded(run.variables[n].transpose(*others, dim)) for n in (CHAIN, DRAW)
    )
    sources = np.full((*chains.shape[:-1], len(chain_labels), len(draw_labels)), _NONE)
    *outer, places = listed = np.nonzero((chains != _NONE) & (draws != _NONE))
    sources[(*outer, chains[listed], draws[listed])] = places
    if np.count_nonzero(sources != _NONE) < len(places):
        raise ValueError(
            f"Some draws appear more than once along {dim!r}, as after resampling, so they form no chains. "
            f"To treat them as one: .drop_vars([{dim!r}, 'chain', 'draw'], errors='ignore').rename({dim}='draw')."
        )
    indexer = xr.Variable((*others, CHAIN, DRAW), sources)
    has = None if (sources != _NONE).all() else indexer != _NONE

    variables = {}
    for name, variable in run.variables.items():
        if dim in variable.dims and name not in (dim, CHAIN, DRAW):
            variable = variable.to_base_variable().isel({dim: indexer})
            if has is not None:
                variable = (variable.astype(np.float32) if variable.dtype == bool else variable).where(has)
            variables[name] = variable
    if PARENT_CHAIN in variables and is_numeric(parents := variables[PARENT_CHAIN]):
        variables[PARENT_CHAIN] = parents.max([each for each in parents.dims if each != CHAIN]).astype(int)
    labels = {
        name: (name, own, run.variables[name].attrs) for name, own in ((CHAIN, chain_labels), (DRAW, draw_labels))
    }
    result = run.drop_dims([dim]).assign_coords(labels).assign(variables)
    result = result.set_coords([name for name in variables if name in run.coords])
    if has is not None and _may_be_marked(result, has):
        result[PRESENT] = has.dims, presence_values(has.values)
    return result


def _coded(labels: xr.Variable) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(np.asarray(labels.values).ravel(), sort=True)
    is_whole = distinct.dtype.kind == "f" and not (distinct % 1).any()  # Padding makes floats of them.
    return codes.reshape(labels.shape), distinct.astype(np.int64) if is_whole else distinct


def _may_be_marked(run: xr.Dataset, has: xr.Variable) -> bool:
    """Not if a mark would vouch for what we do not know: empty draws, lost weights, or pieces of several runs."""
    scope = scope_of(run)
    if run_dims(run) or PRESENT in run.variables or scope.get("weighted"):
        return False
    if scope and not set(map(str, run.sizes)) <= {CHAIN, DRAW, *scope["names"]}:
        return False
    return not empty_cells(run.data_vars.variables, has).any()
