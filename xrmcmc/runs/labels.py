"""Labels of elements, chains and runs."""

from collections.abc import Hashable
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.runs.conventions import CHAIN, PARENT_CHAIN
from xrmcmc.runs.prepare import PART, element_dims

PARAMETER = "parameter"


def labels_along(run: xr.Dataset, dim: Hashable) -> pd.Index:
    """A dimension's labels; positions where it has none."""
    if dim in run.variables:
        return run.variables[dim].to_index()
    return pd.RangeIndex(run.sizes[dim], name=dim) if dim in run.sizes else pd.Index(["real", "imag"], name=PART)


def element_labels(run: xr.Dataset, name: Hashable, dims: tuple[Hashable, ...] | None = None) -> list[str]:
    """Labels such as `theta[Choate]`, in C order of the variable's dimensions other than chain and draw."""
    dims = element_dims(run.variables[name]) if dims is None else dims
    if not dims:
        return [str(name)]
    texts = [_texts(labels_along(run, dim)) for dim in dims]
    inner = texts[0] if len(dims) == 1 else map(",".join, product(*texts))
    start = f"{name}["
    return [f"{start}{text}]" for text in inner]


def _texts(labels: pd.Index) -> list[str]:
    if isinstance(labels, pd.MultiIndex):
        return [",".join(map(str, label)) for label in labels]
    if isinstance(labels, pd.DatetimeIndex) or labels.dtype == np.float32:
        return list(labels.astype(str))
    return list(map(str, labels.tolist()))


def chain_names(run: xr.Dataset) -> list[str]:
    """What to call each chain in a message: a half-chain goes by its parent's label."""
    parents = run.variables.get(PARENT_CHAIN)
    if parents is not None and parents.dims == (CHAIN,):
        return list(map(str, parents.values.tolist()))
    return _texts(labels_along(run, CHAIN))
