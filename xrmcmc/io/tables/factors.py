"""The factors in a table of variants: what stands among its keys, and follows from `variant`."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.io.tables.keys import find_keys
from xrmcmc.runs.conventions import CHAIN, KEYED_ATTRIBUTE, VARIANT, is_statistic
from xrmcmc.runs.variants.combine import with_factors


def take_factors(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[Hashable, list[Any]]]:
    """The table without its factors, and each one's levels in the order in which the variants appear.

    A factor is an index level or column before `chain`, as `to_dataframe` puts it, with one value for each variant.
    """
    if VARIANT not in frame.index.names and VARIANT not in frame.columns:
        return frame, {}
    levels = [name for name in frame.index.names if name is not None]
    headings = [*levels, *frame.columns]
    keys = find_keys(list(map(str, headings)))
    before = [p for p in range(keys.get(CHAIN, 0)) if p not in keys.values() and not is_statistic(headings[p])]
    if not before or keys[VARIANT] > keys[CHAIN]:
        return frame, {}

    def cells(position: int) -> pd.Index:
        if position < len(levels):
            return frame.index.get_level_values(levels[position])
        return pd.Index(frame.iloc[:, position - len(levels)])

    codes = cells(keys[VARIANT]).factorize(use_na_sentinel=False)[0]
    first, factors = np.unique(codes, return_index=True)[1], {}
    for position in before:
        own = cells(position).factorize()[0]
        if (own[first][codes] == own).all() and headings.count(headings[position]) == 1:
            factors[headings[position]] = cells(position)[first].tolist()
    rest = frame.drop(columns=[name for name in factors if name not in levels])
    return rest.droplevel([name for name in factors if name in levels]), factors


def give_factors(run: xr.Dataset, factors: Mapping[Hashable, list[Any]], attributes: Mapping[Any, Any]) -> xr.Dataset:
    """The run with what `take_factors` took from its table, whose attributes these are."""
    if not factors:
        return run
    if VARIANT not in run.sizes:  # A single variant, whose name is a scalar.
        labels = with_factors(xr.Dataset(coords={VARIANT: [0]}), VARIANT, factors)
        return run.assign_coords(labels.isel({VARIANT: 0}).drop_vars(VARIANT).coords)
    run = with_factors(run, VARIANT, factors)
    if KEYED_ATTRIBUTE in attributes:
        run.variables[VARIANT].attrs[KEYED_ATTRIBUTE] = "yes"
    return run
