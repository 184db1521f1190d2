"""`kfold`."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.comparison.bridge import errors_of_means
from xrmcmc.comparison.dic import MEAN
from xrmcmc.comparison.pointwise import Pointwise, total_error
from xrmcmc.comparison.terms import chosen_terms
from xrmcmc.errors import first_few, holding_warnings, require_count, warn
from xrmcmc.models.target import Target
from xrmcmc.refitting.refits import Observations, refittable
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.layout import Layout, Runs
from xrmcmc.sampling.sample import sample

_LARGE_ERROR = 0.2  # In one observation's elpd. About 25 effective draws then carry its density.


def kfold(
    model: Any,
    folds: int | str | ArrayLike = 10,
    *,
    name: Hashable | Sequence[Hashable] | None = None,
    workers: Any = None,
    progress: bool = True,
    **options: Any,
) -> xr.Dataset:
    """Cross-validate a model: sample it without each fold of the observations, and score it on that fold.

    Parameters
    ----------
    model : Model or pymc.Model
        Its likelihood must have a term for each observation, apart from its prior.
    folds : int, array_like or str, default 10
        A number of folds, a label for each observation, or the name of the model's data that hold such labels.
        A DataArray of labels may lack some of the observations' dimensions. A number deals the observations out
        in a shuffled order that is always the same, whatever the seed, so that models are compared on the same folds.
    name : str or list of str, optional
        Which of several observed variables to leave out and score. By default it is all of them.
    workers : int or dask.distributed.Client, optional
        Sample the folds in so many processes, or on a cluster.
    progress : bool, default True
        Show a bar in terminals and notebooks.
    **options
        Further arguments of `sample`, such as `seed`, `draws` or `steps`. `Gibbs` steps are refused.

    Returns
    -------
    xarray.Dataset
        `elpd` (higher is better), its `se` and its Monte Carlo error `mcse`; for each observation `elpd_i`, `mcse_i`
        and its `fold`; and whether every fold's run `converged`. `compare` takes it as it takes a result of `loo`.

    Warns
    -----
    MCMCWarning
        If a fold's run does not pass `check`, or a few draws carry an observation's predictive density.

    References
    ----------
    Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-out cross-validation
    and WAIC. doi:10.1007/s11222-016-9696-4

    Examples
    --------
    >>> from xrmcmc import Model, Real
    >>> y = [0.5, 1.5, 1.0, 2.0]
    >>> model = Model({"mu": Real()}, log_likelihood=lambda mu, y: -0.5 * (y - mu) ** 2, data={"y": y})
    >>> kfold(model, ["a", "a", "b", "b"], seed=1)["elpd"].round(1).item()
    -1.5
    """
    target = refittable(model, options)
    with holding_warnings():  # A run of two draws, for its labels.
        runs = Runs(sample(target, options.get("steps"), chains=1, warmup=0, draws=2, seed=0, init=_first(options)))
    terms = chosen_terms(runs, name)
    pointwise = Pointwise(runs, MEAN, terms)
    like, covered = pointwise.per_observation(0), list(pointwise.measurement.variables)
    if like.size < 2:
        raise ValueError("The log-likelihood is one number. Have it return a term for each observation, unsummed.")
    labels = _labels(_named(folds, target, runs.data) if isinstance(folds, str) else folds, like)
    codes, distinct = pd.factorize(labels.ravel())
    if codes.min() < 0 or len(distinct) < 2:
        raise ValueError("folds needs at least two different labels, and none that is missing.")
    order = np.argsort(codes, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(codes))[:-1])
    left_out = {f"fold {label}": own for label, own in zip(distinct.tolist(), members)}
    if len(left_out) < len(distinct):
        raise ValueError("Some labels in folds are written alike, as 1 and '1' are. Give them all one type.")

    observations = Observations(target, runs.data, covered)
    refits = observations.refit(left_out, _score, options, workers=workers, progress=progress, unit="folds")
    elpd, errors = np.empty((2, like.size))
    elpd[order], errors[order] = (np.concatenate([r.figures[i] for r in refits.values()]) for i in range(2))
    if (rough := np.flatnonzero(errors > _LARGE_ERROR)).size:
        warn(
            f"A few draws carry the predictive density of {first_few(pointwise.measurement.labels[i] for i in rough)}, "
            "so elpd_i is probably too low there. Draw more, or for single observations use loo(refit=model)."
        )
    figures = {
        "elpd": elpd.sum(),
        "se": total_error(elpd),
        "mcse": np.sqrt(sum(refit.figures[2] ** 2 for refit in refits.values())),
        "converged": all(refit.converged for refit in refits.values()),
        **{
            k: like.copy(data=v.reshape(like.shape))
            for k, v in (("elpd_i", elpd), ("mcse_i", errors), ("fold", labels))
        },
    }
    return xr.Dataset(figures, attrs={"statistic": "elpd", "method": "kfold", "covers": ", ".join(map(str, covered))})


def _first(options: dict[str, Any]) -> Any:
    """The first chain's start."""
    init = options.get("init")
    return init[:1] if isinstance(init, list | tuple) else init


def _named(name: str, target: Target, run: xr.Dataset) -> Any:
    """The labels in the model's data or coordinate of that name."""
    recorded = {key: run[key] for key, v in run.variables.items() if v.ndim and not {CHAIN, DRAW} & {*v.dims}}
    known = {key: value for key, value in target.given_data().items() if not np.isscalar(value)} | recorded
    if name not in known:
        raise ValueError(f"The model has no data {name!r}, only {first_few(known, shown=8)}. Give the labels.")
    return known[name]


def _labels(folds: Any, like: xr.DataArray) -> np.ndarray:
    """The fold of each observation, in the shape of their terms."""
    if not np.ndim(folds):
        if (count := require_count("folds", folds, least=2)) > like.size:
            raise ValueError(f"There are only {like.size:,} observations for {count:,} folds.")
        # Unlike a Generator's, this stream stays the same in every release of NumPy.
        return np.random.RandomState(0).permutation(like.size).reshape(like.shape) % count
    if isinstance(folds, xr.DataArray) and set(folds.dims) <= set(like.dims):
        shared = [dim for dim in folds.indexes if not folds.indexes[dim].equals(like.indexes.get(dim))]
        return folds.reindex({dim: like[dim] for dim in shared}).variable.set_dims(like.sizes).values.copy()
    if np.shape(folds) != like.shape:
        raise ValueError(f"folds needs a label for each observation, in the shape {like.shape}, not {np.shape(folds)}.")
    return np.asarray(folds)


@np.errstate(all="ignore")
def _score(terms: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray, float]:
    """Each observation's log predictive density, its error, and the error of their sum."""
    from scipy.special import logsumexp

    elpd = logsumexp(terms, axis=1) - np.log(layout.size)
    shares = np.exp(terms - elpd[:, None])
    errors = errors_of_means(np.vstack([shares, shares.sum(axis=0)]), layout)
    return elpd, errors[:-1], errors[-1]
