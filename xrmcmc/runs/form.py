"""Bringing a Dataset into the form of a run, or saying why it is none."""

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, PARENT_CHAIN
from xrmcmc.runs.operations.unstacking import pooled_dim, unstacked
from xrmcmc.runs.variables import with_draws

_DRAW_ALIASES = ("draws", "iteration", "iter", "step", "sample", "samples", "time")
_CHAIN_ALIASES = ("chains", "walker", "walkers", ".chain")


def as_run(run: xr.Dataset) -> xr.Dataset:
    """The Dataset with a chain dimension, and with draw labels that rise."""
    return as_run_with_labels(run)[0]


def as_run_with_labels(run: xr.Dataset) -> tuple[xr.Dataset, np.ndarray]:
    """`as_run`, and its draw labels as numbers. The negative ones mark warm-up."""
    sizes = run.sizes
    if DRAW not in sizes:
        if (pooled := pooled_dim(run)) is None or not sizes[pooled]:
            raise ValueError(_no_draw_dimension(run))
        return as_run_with_labels(unstacked(run, pooled))
    if not sizes[DRAW] or not sizes.get(CHAIN, 1):
        raise ValueError("There are no draws: the chain or draw dimension is empty. Check the slice or the file.")
    if HALF in sizes or HALF in run.variables or PARENT_CHAIN in sizes or PARENT_CHAIN in run.variables:
        _require_our_split(run)
    if CHAIN not in sizes:
        run = _with_one_chain(run)
    if DRAW not in run.coords:
        return run.assign_coords({DRAW: np.arange(sizes[DRAW])}), np.arange(sizes[DRAW])
    labels = run.variables[DRAW].values
    if labels.dtype.kind not in "iufmM" or (labels[1:] > labels[:-1]).all():
        return run, _as_numbers(labels)
    order = np.argsort(labels, kind="stable")
    repeated = labels[order][1:][~(labels[order][1:] > labels[order][:-1])]
    if len(repeated):
        raise ValueError(
            f"The draw label {repeated[0]} is repeated or missing, so the order of the draws is unknown. If they are "
            'in order already, relabel them: ds.assign_coords(draw=range(ds.sizes["draw"])).'
        )
    return run.isel({DRAW: order}), _as_numbers(labels[order])


def _as_numbers(labels: np.ndarray) -> np.ndarray:
    return labels if labels.dtype.kind in "iuf" else np.arange(len(labels))


def _require_our_split(run: xr.Dataset) -> None:
    """The names that `split` writes stop chains from being split again, so they may mean nothing else."""
    parents = run.variables[PARENT_CHAIN] if PARENT_CHAIN in run.coords else None
    is_split = (
        parents is not None and PARENT_CHAIN not in run.sizes and (CHAIN in parents.dims or CHAIN not in run.dims)
    )
    if not is_split or HALF in run.variables or any({CHAIN, HALF} <= set(v.dims) for v in run.variables.values()):
        name = HALF if HALF in run.sizes or HALF in run.variables else PARENT_CHAIN
        raise ValueError(
            f"The name {name!r} is reserved for split chains. Rename it, as in .rename({ {name: f'my_{name}'}!r})."
        )


def _no_draw_dimension(run: xr.Dataset) -> str:
    dims = list(run.sizes)
    found = f"There is no 'draw' dimension; the dimensions are {first_few(map(repr, dims), shown=12) or 'none'}."
    if DRAW in run.coords and run.variables[DRAW].ndim == 1:
        return f"{found} 'draw' is stacked, and not with 'chain' alone: use .unstack(), or .to_dataframe().mcmc."
    others = [dim for dim in dims if dim != CHAIN and str(dim).lower() not in (CHAIN, *_CHAIN_ALIASES)]
    named = [dim for dim in others if str(dim).lower() in (DRAW, *_DRAW_ALIASES)]
    guess = {next(iter(named), max(others, key=run.sizes.__getitem__, default="iteration")): DRAW}
    guess.update({dim: CHAIN for dim in dims if dim != CHAIN and dim not in others})
    return f"{found} Name the one that counts iterations, for example .rename({guess!r})."


def _with_one_chain(run: xr.Dataset) -> xr.Dataset:
    if aliases := [dim for dim in run.sizes if str(dim).lower() in (CHAIN, *_CHAIN_ALIASES)]:
        raise ValueError(
            f"There is no 'chain' dimension, but there is {aliases[0]!r}. If that counts chains, "
            f"use .rename({ {aliases[0]: CHAIN}!r}); if not, .expand_dims('chain')."
        )
    label = run.variables[CHAIN].values if CHAIN in run.variables else np.array(0)
    if label.ndim:
        raise ValueError(
            "'chain' labels the draws but is not a dimension, so the chains would be read as one. "
            "Use .to_dataframe().mcmc, which separates them."
        )
    run = run.drop_vars(CHAIN, errors="ignore")
    expanded = {name: variable.set_dims((CHAIN, *variable.dims)) for name, variable in with_draws(run).items()}
    return run.assign(expanded).assign_coords({CHAIN: label.reshape(1)})
