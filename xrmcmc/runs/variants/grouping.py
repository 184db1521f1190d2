"""Making each group of a run a run of its own."""

import json
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.form import as_run
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import with_attributes
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.variants.combine import combine_keyed
from xrmcmc.runs.variants.keys import Key

_GROUP = "group"


def groupby(run: xr.Dataset, wanted: Sequence[Hashable]) -> xr.Dataset:
    """Make each group a run of its own, and have results labelled by group."""
    if not wanted:
        raise ValueError("Name what to group by, as in groupby('prior') or groupby(['prior', 'size']).")
    run = as_run(run)
    labels = [key for key, v in run.variables.items() if v.ndim == 1 and not names.is_statistic(key)]
    along: dict[Hashable, list[Hashable]] = {}
    for name in dict.fromkeys(wanted):
        if name in run.coords and not run.variables[name].ndim:
            run = run.expand_dims(name)
        else:
            require_choice("group", name, list(dict.fromkeys([*run.sizes, *labels])))
        if name == DRAW:
            raise ValueError("Single draws cannot be groups. Group by a coordinate along 'draw', or use running().")
        along.setdefault(name if name in run.sizes else run.variables[name].dims[0], []).append(name)
    for dim, own in along.items():
        run = _cut(run, dim, own) if dim in (CHAIN, DRAW) else _labelled(run, dim, own)
    return run


def _labelled(run: xr.Dataset, dim: Hashable, groups: list[Hashable]) -> xr.Dataset:
    run = run.set_coords([name for name in groups if name != dim])
    if len(groups) > 1:
        return with_attributes(run, dim, {names.GROUP_ATTRIBUTE: json.dumps(list(map(str, groups)))})
    if groups != [dim] and groups[0] not in run.xindexes:
        run = run.set_xindex(groups)
    return with_attributes(run, dim, {names.GROUP_ATTRIBUTE: str(groups[0])})


def _cut(run: xr.Dataset, dim: Hashable, groups: list[Hashable]) -> xr.Dataset:
    """Groups of chains or of draws, as runs along a new dimension."""
    factors = [_GROUP if name in (CHAIN, names.PARENT_CHAIN) else str(name) for name in groups]
    new = factors[0] if len(groups) == 1 else _GROUP
    if len(groups) > 1 and new in factors:
        raise ValueError(f"Group by {groups[factors.index(new)]!r} alone, or by coordinates with other names.")
    names.require_free([] if [new] == groups else [new], {*run.variables, *run.sizes})
    codes, levels = zip(*(pd.factorize(run[name].values, use_na_sentinel=False) for name in groups))
    members, combinations = pd.factorize(np.ravel_multi_index(codes, [len(own) for own in levels]))
    runs = Runs(run)
    run = marked_like(runs.data, runs)  # A part alone could not tell whether its empty draws are explained.
    keys, parts = [], []
    for group in range(len(combinations)):
        positions = np.flatnonzero(members == group)
        own = {factor: each.tolist()[code[positions[0]]] for factor, each, code in zip(factors, levels, codes)}
        keys.append(Key.of(own) if len(groups) > 1 else Key(own[new]))
        parts.append(_renumbered(run.isel({dim: positions}).drop_vars(factors, errors="ignore"), dim))
    return _labelled(combine_keyed(keys, parts, new), new, list(factors))


def _renumbered(part: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """Groups of chains that keep their labels would need padding as large as the run times the groups."""
    if dim != CHAIN or part.sizes[CHAIN] > 1:
        return part
    return part.assign_coords({CHAIN: (CHAIN, [0], part[CHAIN].attrs)})
