"""R-hat in its several forms, and the variances behind it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import per_element
from xrmcmc.errors import require_choice, require_count, require_probability, warn
from xrmcmc.numerics.block import ONE_CHAIN, Block
from xrmcmc.numerics.estimators import rhat as core
from xrmcmc.runs.conventions import CHAIN, PARENT_CHAIN
from xrmcmc.runs.description import WALKERS
from xrmcmc.runs.form import as_run
from xrmcmc.runs.layout import Runs

METHODS = ("rank", "classic", "coda", "coda_upper")


def rhat_estimator(method: str, split: bool | None = None, confidence: float = 0.95) -> Callable[[Block], np.ndarray]:
    require_choice("R-hat method", method, METHODS)
    upper = partial(core.coda, confidence=require_probability("confidence", confidence))
    formula = dict(zip(METHODS, (core.rank, core.classic, core.coda, upper)))[method]

    def estimate(block: Block) -> np.ndarray:
        chains = block.chains(split=_splits(method, split), least=core.LEAST_DRAWS)
        if chains is not None and chains.count == 1:
            block.flags |= ONE_CHAIN
        return block.undefined() if chains is None else formula(chains)  # type: ignore[operator]

    return estimate


def _splits(method: str, split: bool | None) -> bool:
    return not method.startswith("coda") if split is None else bool(split)


def rhat(run: xr.Dataset, *, method: str = "rank", split: bool | None = None, confidence: float = 0.95) -> xr.Dataset:
    estimator = Estimator(rhat_estimator(method, split, confidence), weights="ignore")
    runs = Runs(run)
    if runs.marks.ensemble.any():
        warn(WALKERS)
    halved = _splits(method, split) or runs.is_split
    return per_element(runs, estimator, {"statistic": "rhat", "method": method, "split": str(halved).lower()})


def variances(run: xr.Dataset, *, split: bool = True) -> xr.Dataset:
    def estimate(block: Block) -> np.ndarray:
        if (chains := block.chains(split=split, least=core.LEAST_DRAWS)) is None:
            return block.undefined(3)
        moments, unit = chains.moments, chains.sample.unit[:, None]
        between = chains.length * moments.variance_of_means
        return np.column_stack([moments.within, between, moments.pooled]) * unit * unit

    attributes = {"statistic": "variances", "method": "classic"}
    return per_element(run, Estimator(estimate, 3, weights="ignore"), attributes, {"component": ["W", "B", "var+"]})


def rhat_nested(run: xr.Dataset, superchains: int | Hashable | Sequence[Hashable] | np.ndarray) -> xr.Dataset:
    run = as_run(run)
    count = require_count("superchains", superchains, least=2) if isinstance(superchains, int | np.integer) else None
    codes = None if count else _superchain_codes(run, superchains)

    def of(positions: np.ndarray) -> np.ndarray:
        own = codes[positions] if codes is not None else np.arange(len(positions)) * (count or 0) // len(positions)
        sizes = np.unique(own, return_counts=True)[1]
        if len(sizes) < (count or 2) or sizes.min() != sizes.max():
            raise ValueError(
                f"Nested R-hat needs two or more superchains of equal size, but these {len(positions)} chains "
                f"fall into groups of {sizes.tolist()}. Regroup them, or leave some chains out."
            )
        return own

    def estimate(block: Block) -> np.ndarray:
        groups = of(block.positions)
        chains = block.chains(split=False, least=2 if len(set(groups)) == len(groups) else 1)
        return block.undefined() if chains is None else core.nested(chains, groups)

    return per_element(run, Estimator(estimate, weights="ignore"), {"statistic": "rhat", "method": "nested"})


def _superchain_codes(run: xr.Dataset, superchains: object) -> np.ndarray:
    if isinstance(superchains, str):
        along_chain = [name for name, variable in run.variables.items() if variable.dims == (CHAIN,)]
        require_choice("coordinate along chain", superchains, along_chain)
        superchains = run[superchains]
    labels = np.asarray(superchains).ravel()
    if PARENT_CHAIN in run.coords and 2 * len(labels) == run.sizes[CHAIN]:
        labels = np.repeat(labels, 2)
    if len(labels) != run.sizes[CHAIN]:
        raise ValueError(f"superchains has {len(labels)} labels for {run.sizes[CHAIN]} chains. Give one per chain.")
    return pd.factorize(labels, use_na_sentinel=False)[0]
