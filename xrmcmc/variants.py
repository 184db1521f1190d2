"""Putting model variants side by side."""

import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import xarray as xr

from xrmcmc.accessor import Draws
from xrmcmc.comparison.compare import compare_runs
from xrmcmc.comparison.dic import HasDeviance
from xrmcmc.comparison.terms import Name
from xrmcmc.containers import Flat, flatten
from xrmcmc.io.archives import archives_at, gather_small
from xrmcmc.io.limits import in_turn
from xrmcmc.io.load import load
from xrmcmc.models.pymc.recognition import compiled_if_pymc
from xrmcmc.runs.conventions import VARIANT
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import run_dims
from xrmcmc.runs.variants.combine import combine_keyed, declare_padding, with_factors
from xrmcmc.runs.variants.each import each_run
from xrmcmc.runs.variants.keys import Key, keys_in, keys_of, require_distinct, stored_key
from xrmcmc.summaries.display import Table, shown
from xrmcmc.summaries.showing.digits import OF_CRITERIA

Variants = Mapping[Any, Any] | Sequence[Any] | str | os.PathLike[str] | xr.Dataset | xr.DataTree


def combine(
    runs: Variants,
    *,
    factors: str | Sequence[str] | None = None,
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
        A dict from keys to runs or paths. A folder, pattern or list of archives, each under the key that it
        remembers from its study, or else under its file's stem. A list of runs that are combined already, which
        keep their keys; in a dict, such runs are named `outer/inner`. A tree of variants. Or, with `along`, the
        result of your own `xr.concat`.
    factors
        What the parts of a dict's keys are, if those are tuples: `factors=["prior", "size"]`. Named tuples say so
        themselves. The factors become coordinates along `variant`, and take its place in the index of tables.
    along
        The dimension that counts the runs; `variant` by default. Giving it for a concat says that the chains
        and draws that are NaN in every variable are padding, and not a sampler's breakdown. `along="chain"`
        says so of one run whose chains differ in length.
    coords, **more_coords
        More factors, such as `prior=["wide", "narrow"]`: a list in order, or a dict by name.
    chunks
        Passed to `load`. With "auto", the archives stay on disk until their draws are needed.

    Returns
    -------
    xarray.Dataset
        The runs, with the marks that say which draws each has. If their draw labels are so unlike that keeping
        them would make the Dataset over half as large again, each run's draws are numbered from 0, and its own
        labels are in the coordinate `own_draw__`.

    Examples
    --------
    >>> import numpy as np
    >>> short, long = (xr.Dataset({"mu": (("chain", "draw"), np.ones((2, n)) * n)}) for n in (10, 30))
    >>> combine({"short": short, "long": long}, prior=["wide", "narrow"]).mcmc.mean()["mu"].values
    array([10., 30.])
    >>> study = combine({("wide", 10): long, ("wide", 30): long + 1}, factors=["prior", "size"])
    >>> study.mcmc.summary().index.tolist()
    [('wide', 10, 'mu'), ('wide', 30, 'mu')]
    """
    if factors is not None and not _is_dict(runs):
        raise ValueError("factors= names the parts of a dict's keys. To add a factor, give its levels: prior=[...].")
    labels = {**(coords or {}), **more_coords}
    if along is not None and isinstance(runs, xr.Dataset | xr.DataArray):
        return with_factors(declare_padding(flatten(runs), along), along, labels)  # type: ignore[arg-type]
    dim = VARIANT if along is None else along
    keyed = list(_keyed_runs(runs, keys_of(runs, factors) if _is_dict(runs) else None, chunks))
    together = combine_keyed((key for key, _ in keyed), (run for _, run in keyed), dim, gather_small)
    return with_factors(together, dim, labels)


def compare(
    runs: Variants, *, criterion: str = "loo", models: Mapping[Any, HasDeviance] | None = None, name: Name = None
) -> Table:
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
    Table
        A row for each variant, the best first: the criterion's own figures, the difference from the best with its
        paired standard error, whether that is `undecided`, the stacking `weight`, whether the run `converged` by
        `check`, how many observations are `unreliable`, and a `flag` that says any fault in words. Any factors come
        first. It is shown and exported with the digits that its errors support.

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
    keyed = _each_alone(runs)
    if models is not None:  # A study's models may still be under their tuples.
        spelled = {tuple(key.factors.values()): key.name for key, _ in keyed if key.is_spelled}
        models = {spelled.get(key, key): model for key, model in models.items()}
    table = compare_runs({key.name: run for key, run in keyed}, criterion, compiled_if_pymc(models), name)
    levels = {key.name: key.factors for key, _ in keyed}
    for place, factor in enumerate(dict.fromkeys(f for own in levels.values() for f in own if f not in table)):
        table.insert(place, factor, [levels[variant].get(factor) for variant in table.index])
    return shown(table, OF_CRITERIA)


def _is_dict(runs: Any) -> TypeGuard[Mapping[Any, Any]]:
    return isinstance(runs, Mapping) and not isinstance(runs, xr.Dataset | xr.DataTree)


def _each_alone(runs: Any) -> list[tuple[Key, xr.Dataset]]:
    keyed: list[tuple[Key, xr.Dataset]] = []
    for key, run in _keyed_runs(runs, list(map(Key, runs)) if _is_dict(runs) else None, None):
        if key is None:
            several = Runs(run)
            keyed += zip(keys_in(several), (single for _, single in each_run(several)))
        else:
            keyed.append((key, run))
    require_distinct([key for key, _ in keyed])
    return keyed


def _keyed_runs(runs: Any, keys: list[Key] | None, chunks: Any) -> Iterator[tuple[Key | None, xr.Dataset]]:
    """Each Dataset under its key, which is given for a dict. One with no key names its own runs."""
    if isinstance(runs, str | os.PathLike):
        runs = archives_at(runs) or runs
    is_list = isinstance(runs, list | tuple)
    sources = list(runs.values()) if keys is not None else runs if is_list else [runs]
    for position, source in enumerate(in_turn(sources)):
        run = _opened(source, chunks)
        key = keys[position] if keys is not None else _own_key(source, run, len(sources)) if is_list else None
        for child, each in run.items() if isinstance(run, dict) else [(None, run)]:
            yield key if child is None else Key(child) if key is None else key.joined(Key(child)), each


def _own_key(source: Any, run: Flat, among: int) -> Key | None:
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(run, dict) or run_dims(run):
        return Key(Path(source).stem) if is_path and among > 1 else None
    # A run that was selected from others and then saved goes by the name of its file.
    if (key := stored_key(run, by_label=not is_path)) is None and not is_path:
        raise ValueError("The runs need names. Pass a dict such as {'pooled': a, 'hierarchical': b}.")
    return key or Key(Path(source).stem)


def _opened(run: Any, chunks: Any) -> Flat:
    if isinstance(run, str | os.PathLike | list | tuple):
        run = load(run, chunks=chunks)
    return flatten(run.data if isinstance(run, Draws) else run)
