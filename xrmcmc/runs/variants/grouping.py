"""Making each group of a run a run of its own."""

from collections.abc import Hashable

import pandas as pd
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.form import as_run
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import with_attributes
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.variants.combine import combine_runs


def groupby(run: xr.Dataset, name: Hashable) -> xr.Dataset:
    """Make each group a run of its own, and have results labelled by group."""
    run = as_run(run)
    labels = [key for key, v in run.variables.items() if v.ndim == 1 and not names.is_statistic(key)]
    if name in run.coords and not run.variables[name].ndim:
        run = run.expand_dims(name)
    else:
        require_choice("group", name, list(dict.fromkeys([*run.sizes, *labels])))
    if name == DRAW:
        raise ValueError("Single draws cannot be groups. Group by a coordinate along 'draw', or use running().")
    dim = name if name in run.sizes else run.variables[name].dims[0]
    if dim in (CHAIN, DRAW):
        codes, groups = pd.factorize(run[name].values, use_na_sentinel=False)
        new = "group" if name in (CHAIN, names.PARENT_CHAIN) else str(name)
        names.require_free([new] if new != name else [], {*run.variables, *run.sizes})
        runs = Runs(run)
        run = marked_like(runs.data, runs)  # A part alone could not tell whether its empty draws are explained.
        parts = {group: run.isel({dim: codes == code}) for code, group in enumerate(groups.tolist())}
        parts = {group: _renumbered(part.drop_vars(new, errors="ignore"), dim) for group, part in parts.items()}
        run, dim, name = combine_runs(parts, new), new, new
    elif name != dim and name not in run.xindexes:
        run = run.set_coords(name).set_xindex([name])
    return with_attributes(run, dim, {names.GROUP_ATTRIBUTE: str(name)})


def _renumbered(part: xr.Dataset, dim: Hashable) -> xr.Dataset:
    """Groups of chains that keep their labels would need padding as large as the run times the groups."""
    if dim != CHAIN or part.sizes[CHAIN] > 1:
        return part
    return part.assign_coords({CHAIN: (CHAIN, [0], part[CHAIN].attrs)})
