"""Runs from DataFrames."""

import pandas as pd
import xarray as xr

from xrmcmc.io.tables.options import Column, TableOptions
from xrmcmc.io.tables.run import table_run


def from_dataframe(
    frame: pd.DataFrame, *, chain: Column = None, draw: Column = None, weight: Column = None, chains: int | None = None
) -> xr.Dataset:
    """Make a run from a table of draws, by the same rules as `load` applies to a file.

    Parameters
    ----------
    frame
        A column for each element, such as `b[1]`; or the columns `parameter` and `value`. Chain, draw and variant
        may be columns or index levels. Any other named level is a dimension of the columns that vary along it.
    chain, draw
        The names of these keys, if they are not the usual ones. False says that the table has no such key.
    weight
        The column that holds the rows' weights. False says that a column such as `weight` is a parameter.
    chains
        How many equally long chains stand one below the other, in a table with no chain column.

    Returns
    -------
    xarray.Dataset
        The run, or several along `variant`. Chains of unequal length are padded with NaN.

    Raises
    ------
    ValueError
        If two rows have the same keys, or if a column may be either a parameter or a counter, chain labels or
        weights. The message names the option that says which.

    Notes
    -----
    A row that is NaN in every column is not known to be padding, unless the column `present__` says so. Its run is
    left without that mark, and fails `check`. A column that is NaN throughout stays.

    Examples
    --------
    >>> frame = pd.DataFrame({"chain": [1, 1, 2, 2], "draw": [0, 1, 0, 1], "b[1]": 0.5, "b[2]": 1.5})
    >>> dict(from_dataframe(frame).sizes)
    {'chain': 2, 'draw': 2, 'b_dim_0': 2}
    """
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"Expected a DataFrame, not a {type(frame).__name__}.")
    if frame.columns.nlevels > 1:
        raise ValueError("The columns have several levels. Join them into names such as 'theta[1]'.")
    return table_run(frame, TableOptions(chain=chain, draw=draw, weight=weight, chains=chains))
