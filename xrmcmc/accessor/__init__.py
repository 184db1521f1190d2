"""The `.mcmc` accessor. It documents the public calls and forwards them, and does no arithmetic."""

import pandas as pd
import xarray as xr

from xrmcmc.accessor.base import Data
from xrmcmc.accessor.criteria import Criteria
from xrmcmc.accessor.criticism import Criticism
from xrmcmc.accessor.diagnostics import Diagnostics
from xrmcmc.accessor.output import Output
from xrmcmc.accessor.steps import Steps
from xrmcmc.accessor.summaries import Summaries


class Draws(Steps[Data], Diagnostics[Data], Summaries[Data], Criteria[Data], Criticism[Data], Output[Data]):
    """Steps, diagnostics and summaries for draws along `chain` and `draw`. `Draws(data)` is `data.mcmc`.

    Steps, such as `warmup` and `select`, return `Draws`, so one can follow another. Statistics return the kind of
    xarray object that went in, without its chain and draw dimensions, and stay lazy on dask. An ArviZ tree or a
    DataFrame gives a Dataset.

    A *run* is the output of one fit. A *variant* is one of several runs that are held together, as by `combine`.
    An *element* is one scalar of a variable, such as "theta[2]". *Kept* draws are those after warm-up.

    Parameters
    ----------
    data
        A Dataset, DataArray, DataTree or DataFrame of draws. It is never changed.

    Notes
    -----
    These hold for every statistic:

    - Draws that the run marks as warm-up are never used, and variants are never pooled.
    - An element that is NaN in every draw is absent: it is NaN in arrays, and has no row in tables.
    - Any other NaN or infinity makes that element's statistics NaN, with a warning.
    - A constant element has NaN for R-hat, ESS and MCSE.
    - Importance weights in `log_weight__` are honoured, or the call refuses.

    Examples
    --------
    The examples of the methods use this run.

    >>> import numpy as np, xarray as xr, xrmcmc
    >>> rng = np.random.default_rng(1)
    >>> run = xrmcmc.from_arrays({"mu": rng.normal(3, 1, (4, 1000)), "theta": rng.normal(0, 1, (4, 1000, 2))})
    >>> run.mcmc.warmup().split()
    <xrmcmc.Draws>
    8 split chains x 250 draws kept, 500 dropped as warm-up
    variables: mu, theta[2] (3 elements)
    >>> round(run.mcmc.warmup().split().rhat()["mu"].item(), 2)
    1.0
    """


xr.register_dataset_accessor("mcmc")(Draws)
xr.register_dataarray_accessor("mcmc")(Draws)
xr.register_datatree_accessor("mcmc")(Draws)
pd.api.extensions.register_dataframe_accessor("mcmc")(Draws)
