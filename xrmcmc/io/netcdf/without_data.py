"""What `save(data=False)` keeps."""

from collections.abc import Hashable

import xarray as xr

from xrmcmc.io.arviz.names import DATA_GROUPS, is_prior
from xrmcmc.io.arviz.read import is_arviz_tree
from xrmcmc.runs.conventions import DRAW, group_of, is_statistic


def without_data(run: xr.Dataset | xr.DataTree) -> xr.Dataset | xr.DataTree:
    """A run or tree without the model's data, and without the labels that only the data had."""
    if isinstance(run, xr.Dataset):
        return run[[name for name in run.data_vars if not _is_data(name, run.variables[name])]]
    if is_arviz_tree(run):
        return run.drop_nodes([group for group in run.children if group.endswith(DATA_GROUPS)])
    own = run.to_dataset()
    children = {name: without_data(child) for name, child in run.children.items()}
    return xr.DataTree.from_dict({"/": without_data(own) if own.data_vars else own, **children})


def _is_data(name: Hashable, variable: xr.Variable) -> bool:
    if DRAW in variable.dims:
        return False
    if (place := group_of(name)) is None:
        return not is_statistic(name)
    return not is_prior(place[0]) and f"{place[0]}_{DRAW}" not in variable.dims
