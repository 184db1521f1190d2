"""How a discrete variable moves between its states."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine import lazy
from xrmcmc.engine.measurement import require_equal_weights
from xrmcmc.engine.notices import announce_runs
from xrmcmc.engine.results import join_tables
from xrmcmc.errors import first_few, require_choice, warn
from xrmcmc.runs.labels import element_labels, run_names, within
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import element_dims, with_draws

MOST_STATES = 1000
STATIONARY = "stationary"


def transitions(run: xr.Dataset, name: Hashable) -> pd.DataFrame:
    runs = with_kept_draws(run)
    require_equal_weights(runs)
    variable = _element(runs, name)
    (values,), layouts = (
        lazy.computed([runs.arranged(variable)]),
        np.broadcast_to(runs.layouts_of(variable), runs.shape),
    )
    announce_runs(runs)
    tables: list[pd.DataFrame | None] = []
    for index, run_name in zip(np.ndindex(runs.shape), run_names(runs)):
        layout = layouts.item(index).kept
        chains = np.split(layout.pooled(values[index]), np.cumsum(layout.lengths)[:-1])
        absent = all(pd.isna(chain).all() for chain in chains)
        tables.append(None if absent else _table(chains, within(str(name), run_name)))
    table = join_tables(runs, tables)
    return table[[*sorted(table.columns.drop(STATIONARY)), STATIONARY]]


def _element(runs: Runs, name: Hashable) -> xr.Variable:
    variables = with_draws(runs.data)
    owner = name if name in variables else str(name).partition("[")[0]
    require_choice("variable", owner, variables)
    variable = variables[owner]
    dims = element_dims(variable, runs.dims)
    labels = element_labels(runs.data, owner, dims)
    if str(name) not in labels:
        raise ValueError(f"transitions() takes one element, not {name!r}. Choose from {first_few(labels, shown=8)}.")
    place = np.unravel_index(labels.index(str(name)), [variable.sizes[dim] for dim in dims])
    return variable.isel(dict(zip(dims, place)))


def _table(chains: list[np.ndarray], label: str) -> pd.DataFrame:
    draws = np.concatenate(chains)
    codes, states = pd.factorize(draws, sort=True)
    if (codes < 0).any() or (draws.dtype.kind == "f" and np.isinf(states).any()):
        raise ValueError(f"{label} has NaN or infinite draws, which are not states. Find where they come from.")
    if len(states) > MOST_STATES or (draws.dtype.kind == "f" and len(states) > len(draws) / 2 and (states % 1).any()):
        raise ValueError(f"{label} takes {len(states):,} values, so it is not discrete. derive() a few states from it.")
    if draws.dtype.kind == "f" and not (states % 1).any() and abs(states).max() < 2**53:
        states = states.astype(np.int64)  # Padding makes floats of integers.
    within_chain = np.ones(len(draws) + 1, np.bool_)
    within_chain[np.cumsum([len(chain) for chain in chains])] = False
    moves = (codes[:-1] * len(states) + codes[1:])[within_chain[1:-1]]
    counts = np.bincount(moves, minlength=len(states) ** 2).reshape(len(states), -1)
    with np.errstate(invalid="ignore"):
        table = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True), pd.Index(states, name="from"), states.tolist())
    table[STATIONARY] = _stationary(counts, label)
    return table.rename_axis(columns="to")


def _stationary(counts: np.ndarray, label: str) -> np.ndarray:
    """The distribution on the one set of states that the chains enter and never leave."""
    from scipy.sparse.csgraph import connected_components

    # A state met only as a chain ends says nothing of where it leads.
    counts = counts.copy()
    while (dead_ends := (counts.sum(axis=1) == 0) & (counts.sum(axis=0) > 0)).any():
        counts[:, dead_ends] = 0
    _, classes = connected_components(counts, connection="strong")
    sources, targets = (classes[states] for states in np.nonzero(counts))
    closed = np.setdiff1d(sources, sources[sources != targets])
    if len(closed) != 1:
        warn(f"The chains of {label} do not settle in one set of states, so the stationary distribution is NaN.")
        return np.full(len(counts), np.nan)
    inside = classes == closed[0]
    matrix = counts[np.ix_(inside, inside)] / counts[inside].sum(axis=1, keepdims=True)
    distribution = np.zeros(len(counts))
    distribution[inside] = np.linalg.solve((np.eye(len(matrix)) - matrix + 1).T, np.ones(len(matrix)))
    return distribution
