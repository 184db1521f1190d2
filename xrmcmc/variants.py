"""Putting model variants side by side."""

import glob
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from xrmcmc.accessor import Draws
from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.dic import HasDeviance
from xrmcmc.comparison.terms import Name
from xrmcmc.containers import flatten
from xrmcmc.io.load import load
from xrmcmc.io.netcdf.segments import is_unfinished
from xrmcmc.io.paths import expand
from xrmcmc.models.pymc.recognition import compiled_if_pymc
from xrmcmc.runs.conventions import VARIANT
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variants.combine import combine_runs, declare_padding, with_factors
from xrmcmc.runs.variants.each import each_run

Variants = Mapping[Any, Any] | Sequence[str | os.PathLike[str]] | str | os.PathLike[str] | xr.Dataset | xr.DataTree
_ARCHIVE_SUFFIXES = (".nc", ".nc4", ".netcdf")


def combine(
    runs: Variants,
    *,
    along: Hashable | None = None,
    coords: Mapping[str, Sequence[Any] | Mapping[Any, Any]] | None = None,
    chunks: Any = None,
    **more_coords: Sequence[Any] | Mapping[Any, Any],
) -> xr.Dataset:
    """Put runs side by side in one Dataset, in which each gives the results that it gives alone.

    The runs may differ in chains, draws, thinning, warm-up and parameters. What a run lacks is padded with NaN.

    Parameters
    ----------
    runs
        A dict from names to runs or paths; a list of paths, or a pattern or folder of archives, named by
        their stems; a tree of variants; or, with `along`, the result of your own `xr.concat`.
    along
        The dimension that counts the runs; `variant` by default. Giving it for a concat says that the chains
        and draws that are NaN in every variable are padding, and not a sampler's breakdown. `along="chain"`
        says so of one run whose chains differ in length.
    coords, **more_coords
        Labels to group by, such as `prior=["wide", "narrow"]`: a list in order, or a dict by name.
    chunks
        Passed to `load`, to keep archives on disk.

    Returns
    -------
    xarray.Dataset
        The runs, with the marks that say which draws each has.

    Examples
    --------
    >>> import numpy as np
    >>> short, long = (xr.Dataset({"mu": (("chain", "draw"), np.ones((2, n)) * n)}) for n in (10, 30))
    >>> combine({"short": short, "long": long}, prior=["wide", "narrow"]).mcmc.mean()["mu"].values
    array([10., 30.])
    """
    factors = {**(coords or {}), **more_coords}
    if along is not None and isinstance(runs, xr.Dataset | xr.DataArray):
        return with_factors(declare_padding(flatten(runs), along), along, factors)  # type: ignore[arg-type]
    dim = VARIANT if along is None else along
    return with_factors(combine_runs(_named_runs(runs, chunks), dim), dim, factors)


def compare(
    runs: Variants, *, criterion: str = "loo", models: Mapping[Any, HasDeviance] | None = None, name: Name = None
) -> pd.DataFrame:
    """Rank model variants by how well they predict the same observations.

    Parameters
    ----------
    runs
        Anything that `combine` takes or gives. Or a dict of results of the criterion, which cannot be checked.
    criterion
        "loo", "waic" or "dic".
    models
        For DIC, a `Model` for every variant's name. Without them the penalty is half the variance of the deviance.
    name
        Which log-likelihood to use, as in `Draws.loo`.

    Returns
    -------
    pandas.DataFrame
        A row for each variant, the best first: the criterion's own figures, the difference from the best with its
        paired standard error, the stacking `weight`, whether the run `converged` by `check`, how many
        observations are `unreliable`, and a `flag` that says any fault in words.

    Raises
    ------
    ValueError
        If the variants were fitted to different observations.

    References
    ----------
    Yao, Vehtari, Simpson and Gelman (2018), Using stacking to average Bayesian predictive distributions.
    doi:10.1214/17-BA1091

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(1)
    >>> y = rng.normal(size=20)
    >>> def fit(centre):
    ...     mu = rng.normal(centre, 0.2, size=(4, 500, 1))
    ...     return xr.Dataset({"log_lik": (("chain", "draw", "observation"), -0.5 * (y - mu) ** 2)})
    >>> list(compare({"far": fit(1.0), "near": fit(0.0)}).index)
    ['near', 'far']
    """
    return compare_runs(_named_runs(runs, None), criterion, compiled_if_pymc(models), name)


def _archives_at(path: str | os.PathLike[str]) -> list[Path]:
    """The archives that a pattern or a folder holds, if there are several."""
    files = expand(path) if not os.path.isdir(path) else expand(Path(glob.escape(os.fspath(path))) / "*")
    archives = [file for file in files if file.suffix.lower() in _ARCHIVE_SUFFIXES]
    return archives if len(archives) > 1 and (len(archives) == len(files) or os.path.isdir(path)) else []


def _named_runs(runs: Any, chunks: Any) -> dict[Any, xr.Dataset]:
    if isinstance(runs, str | os.PathLike) and not is_unfinished(runs):
        runs = _archives_at(runs) or runs
    if isinstance(runs, list | tuple) and all(isinstance(path, str | os.PathLike) for path in runs):
        if len({Path(path).stem for path in runs}) < len(runs):
            raise ValueError("Some of these files have the same name. Pass a dict from names to paths.")
        runs = {Path(path).stem: path for path in runs}
    if isinstance(runs, list | tuple):
        raise ValueError("The runs need names. Pass a dict such as {'pooled': a, 'hierarchical': b}.")
    if isinstance(runs, xr.Dataset | xr.DataTree) or not isinstance(runs, Mapping):
        whole = _opened(runs, chunks)
        return whole if isinstance(whole, dict) else dict(each_run(Runs(whole)))
    named = {name: _opened(run, chunks) for name, run in runs.items()}
    for name, run in named.items():
        if isinstance(run, dict):
            raise ValueError(f"{name!r} is a tree of variants, not one run. Pass its children one by one.")
    return named  # type: ignore[return-value]


def _opened(run: Any, chunks: Any) -> xr.Dataset | dict[str, xr.Dataset]:
    if isinstance(run, str | os.PathLike | list | tuple):
        run = load(run, chunks=chunks)
    return flatten(run.data if isinstance(run, Draws) else run)
