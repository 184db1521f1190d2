"""What every group of the accessor's methods stands on: the data, and ways to call a function of one Dataset."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any, Generic, TypeVar

import pandas as pd
import xarray as xr

from xrmcmc import containers

Data = TypeVar("Data", xr.Dataset, xr.DataArray, xr.DataTree)


class Base(Generic[Data]):
    def __init__(self, data: Data | pd.DataFrame) -> None:
        self._source: Any = data._source if isinstance(data, Base) else data

    @property
    def data(self) -> Data:
        """The xarray object that holds the draws; a Dataset if they came as a DataFrame.

        Examples
        --------
        >>> run.mcmc.thin(10).data.sizes["draw"]
        100
        """
        return containers.flatten(self._source) if isinstance(self._source, pd.DataFrame) else self._source  # type: ignore[return-value]

    def __repr__(self) -> str:
        return "\n".join(["<xrmcmc.Draws>", *containers.described(self._source)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, containers.described(self._source)))
        return f'<div class="tex2jax_ignore mathjax_ignore"><strong>xrmcmc.Draws</strong><br>{lines}</div>'

    def _alike(self, function: Callable[..., xr.Dataset], /, **options: Any) -> Data:
        """The function's result, in the kind of container that the draws came in."""
        return containers.apply_alike(self._source, partial(function, **options))

    def _apply(self, function: Callable[..., Any], /, **options: Any) -> Any:
        return containers.apply(self._source, partial(function, **options))
