"""Putting model variants side by side."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from xrmcmc.accessor import Draws
from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.dic import HasDeviance
from xrmcmc.containers import flatten
from xrmcmc.io.load import load
from xrmcmc.runs.combine import combine_runs, with_variant_coordinates
from xrmcmc.runs.runs import each_run

Variants = Mapping[Any, Any] | Sequence[str | os.PathLike[str]] | xr.Dataset | xr.DataTree


def combine(
    runs: Variants,
    *,
    coords: Mapping[str, Sequence[Any] | Mapping[Any, Any]] | None = None,
    chunks: Any = None,
    **more_coords: Sequence[Any] | Mapping[Any, Any],
) -> xr.Dataset:
    """Stack runs along `variant`, padding with NaN where they differ.

    Parameters
    ----------
    runs
        A dict from names to runs or paths; a list of paths, named by their stems; or a tree of variants.
    coords
        Labels to group by, such as `{"prior": ["wide", "narrow"]}`: a list or a dict by name.
        Keywords do the same.
    chunks
        Passed to `load`, to keep archives on disk.

    Examples
    --------
    >>> import numpy as np
    >>> short, long = (xr.Dataset({"mu": (("chain", "draw"), np.ones((2, n)) * n)}) for n in (10, 30))
    >>> combine({"short": short, "long": long}, prior=["wide", "narrow"]).mcmc.mean()["mu"].values
    array([10., 30.])
    """
    return with_variant_coordinates(combine_runs(_named_runs(runs, chunks)), {**(coords or {}), **more_coords})


def compare(runs: Variants, *, criterion: str = "loo", models: Mapping[Any, HasDeviance] | None = None) -> pd.DataFrame:
    """Rank variants by "loo", "waic" or "dic", the best first.

    The table has the criterion's own columns, the difference from the best with its paired standard
    error, the stacking `weight`, whether the run `converged` by `check`, how many observations are
    `unreliable`, and a `flag` that says either in words. `runs` is anything that `combine` takes or gives,
    or a dict of results of the criterion, which cannot be checked.
    For DIC, `models` maps every name to its `Model`; without it the penalty is the variance form.
    """
    return compare_runs(_named_runs(runs, None), criterion, models)


def _named_runs(runs: Any, chunks: Any) -> dict[Any, xr.Dataset]:
    if isinstance(runs, list | tuple) and all(isinstance(path, str | os.PathLike) for path in runs):
        if len({Path(path).stem for path in runs}) < len(runs):
            raise ValueError("Some of these files have the same name. Pass a dict from names to paths.")
        runs = {Path(path).stem: path for path in runs}
    if isinstance(runs, list | tuple):
        raise ValueError("The runs need names. Pass a dict such as {'pooled': a, 'hierarchical': b}.")
    if isinstance(runs, xr.Dataset | xr.DataTree) or not isinstance(runs, Mapping):
        whole = _opened(runs, chunks)
        return whole if isinstance(whole, dict) else dict(each_run(whole))
    named = {name: _opened(run, chunks) for name, run in runs.items()}
    for name, run in named.items():
        if isinstance(run, dict):
            raise ValueError(f"{name!r} is a tree of variants, not one run. Pass its children one by one.")
    return named  # type: ignore[return-value]


def _opened(run: Any, chunks: Any) -> xr.Dataset | dict[str, xr.Dataset]:
    if isinstance(run, str | os.PathLike | list | tuple):
        run = load(run, chunks=chunks)
    return flatten(run.data if isinstance(run, Draws) else run)
