"""What every group of the accessor's methods stands on: the data, and ways to call a function of one Dataset."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any, Generic, TypeVar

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

    if not TYPE_CHECKING:  # Type checkers would take every name for an attribute.

        def __getattr__(self, name: str) -> Any:
            if hasattr(type(self), name):  # A property has raised an AttributeError, which must not be hidden.
                return object.__getattribute__(self, name)
            hint = ""
            if not name.startswith("_"):
                if hasattr(xr.Dataset, name) or hasattr(type(self._source), name):
                    hint = f" It is xarray's: use .data.{name}, and then .mcmc to go on."
                elif name in getattr(self._source, "variables", ()):
                    hint = f" For the array use .data[{name!r}]; to go on with its draws, [{name!r}]."
            raise AttributeError(f"Draws has no attribute {name!r}.{hint}", name=name, obj=self)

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
