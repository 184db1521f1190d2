"""Posterior covariance and correlation, pooled over chains."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.engine.matrices import matrices
from xrmcmc.engine.results import join_tables
from xrmcmc.numerics.block import NOT_FINITE, Sample
from xrmcmc.numerics.estimators import multivariate
from xrmcmc.runs.conventions import PARAMETER
from xrmcmc.runs.layout import with_kept_draws

MOST_ELEMENTS = 20_000


def cov(run: xr.Dataset) -> pd.DataFrame:
    return _pairwise(run, multivariate.covariance)


def corr(run: xr.Dataset) -> pd.DataFrame:
    return _pairwise(run, multivariate.correlation)


def _pairwise(run: xr.Dataset, formula: Callable[[Sample], np.ndarray]) -> pd.DataFrame:
    runs, tables = with_kept_draws(run), []
    with matrices(runs, MOST_ELEMENTS, weighted=True) as blocks, np.errstate(all="ignore"):
        for block, labels in blocks:
            values, bad = formula(block.pooled), block.flags & NOT_FINITE != 0
            values[bad] = values[:, bad] = np.nan
            index = pd.Index(labels, name=PARAMETER)
            tables.append(pd.DataFrame(values, index, index, copy=False))
    return join_tables(runs, tables)
