"""A model: declared parameters, data, and the functions that give its density."""

import keyword
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.errors import require_choice
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.jax import differentiate, traced
from xrmcmc.models.parameters import Parameter, Placed, place
from xrmcmc.runs.conventions import CHAIN, DRAW, is_log_likelihood, is_statistic

Function = Callable[..., Any]


class Model:
    """Named parameters and their log density. Functions' arguments are matched by name to params and data.

    Give `log_prior` and `log_likelihood`, or the whole `log_density`. The likelihood may return one term
    per observation, which the run records as `log_lik` unless `log_lik=False`; beside `log_density` or
    `value_and_gradient` alone it is only recorded. Functions see declared values and add no Jacobian.

    `value_and_gradient` returns the whole log density and a tuple of gradients in the order of the
    parameters; `autodiff="jax"` derives it. `jit=True` compiles every function with Numba.

    >>> from xrmcmc import Real
    >>> model = Model({"mu": Real()}, log_likelihood=lambda mu, y: -0.5 * (y - mu) ** 2, data={"y": [1, 3]})
    >>> model.deviance({"mu": 2.0})
    2.0
    """

    def __init__(
        self,
        params: Mapping[str, Parameter],
        *,
        log_prior: Function | None = None,
        log_likelihood: Function | None = None,
        log_density: Function | None = None,
        value_and_gradient: Function | None = None,
        autodiff: str | None = None,
        data: Mapping[str, Any] | None = None,
        coords: Mapping[str, ArrayLike] | None = None,
        jit: bool = False,
        log_lik: bool = True,
    ) -> None:
        data = dict(data.items()) if data is not None else {}
        self.jit = bool(jit)
        self.coords = _coordinates(coords or {}, data)
        self.data_dims = {name: value.dims for name, value in data.items() if isinstance(value, xr.DataArray)}
        self.data = {name: _frozen(value) for name, value in data.items()}
        self.parameters = _place_all(params, self.coords, self.data)
        self.size = sum(parameter.size for parameter in self.parameters.values())
        self.cache: dict[Any, Any] = {}  # Compiled code and finished checks, so that a second call has none.

        if log_density is not None and log_prior is not None:
            raise ValueError("Give log_density, or log_prior and log_likelihood, but not both.")
        require_choice("autodiff", autodiff, (None, "jax"))
        if autodiff and (jit or value_and_gradient is not None):
            raise ValueError('autodiff="jax" compiles and differentiates: leave out jit and value_and_gradient.')
        prior, self.likelihood, density, self.gradient = (
            None if function is None else UserFunction(role, function, self.parameters, self.data)
            for role, function in (
                ("log_prior", log_prior),
                ("log_likelihood", log_likelihood),
                ("log_density", log_density),
                ("value_and_gradient", value_and_gradient),
            )
        )
        self.records_log_lik = bool(log_lik) and self.likelihood is not None
        # The functions whose sum is the density. With none, the value of `gradient` is.
        self.terms = [term for term in ([density] if density else [prior, self.likelihood]) if term]
        if self.gradient and not (prior or density):
            self.terms = []
        if autodiff:
            self.gradient = differentiate(self.terms, self.parameters)
            self.terms, self.likelihood = [], self.likelihood and traced(self.likelihood, self.parameters)

    def __repr__(self) -> str:
        declared = ", ".join(f"{name}: {placed.declaration}" for name, placed in self.parameters.items())
        return f"<xrmcmc.Model {declared}{'; jit' if self.jit else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "cache": {}}

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters, in their declared order."""
        return tuple(self.parameters)

    @property
    def has_density(self) -> bool:
        """False for a model that only Gibbs steps can sample."""
        return bool(self.terms or self.gradient)

    def unpack(self, flat: np.ndarray) -> dict[str, Any]:
        """A flat vector of declared values, by name."""
        return {name: parameter.read(flat) for name, parameter in self.parameters.items()}

    def deviance(self, values: Mapping[str, ArrayLike]) -> float:
        """-2 times the log-likelihood at declared values. An Integer may have a fractional one."""
        if self.likelihood is None:
            raise ValueError("The model has no log_likelihood. Give it one: Model(..., log_likelihood=...).")
        given = {}
        for name, value in self._shaped(values).items():
            is_whole = self.parameters[name].is_integer and not np.any(value % 1)
            given[name] = (value.astype(np.int64) if is_whole else value)[()]
        return -2 * float(np.sum(self.likelihood(given)))

    def outside_support(self, values: Mapping[str, ArrayLike]) -> list[str]:
        """The parameters whose value is out of bounds, not whole, unordered or off its simplex."""
        shaped = self._shaped(values)
        return [name for name, value in shaped.items() if not self.parameters[name].declaration.allows(value)]

    def maximum_likelihood(
        self, run: xr.Dataset | None = None, *, init: Mapping[str, ArrayLike] | None = None
    ) -> pd.DataFrame:
        """A table of each element's `estimate` and its standard error `se`, from the observed information.

        With a run, the search starts at the posterior means, and the table has `posterior_mean` and
        `posterior_sd` too. Where the likelihood has no peak inside the bounds, `se` is NaN, with a warning.
        """
        from xrmcmc.models.maximum_likelihood import maximum_likelihood

        return maximum_likelihood(self, run, init)

    def _shaped(self, values: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
        if missing := [name for name in self.parameters if name not in values]:
            raise ValueError(f"There is no value for the parameter {missing[0]!r}.")
        return {name: shaped(parameter, values[name]) for name, parameter in self.parameters.items()}


def shaped(parameter: Placed, value: ArrayLike) -> np.ndarray:
    """A value as floats in the parameter's shape. One number stands for every element."""
    if isinstance(value, xr.DataArray) and set(value.dims) == set(parameter.dims):
        value = value.transpose(*parameter.dims)
    array = np.asarray(value, dtype=float)
    if array.shape not in ((), parameter.shape):
        raise ValueError(f"{parameter.name} has shape {parameter.shape}, but its value has shape {array.shape}.")
    return np.full(parameter.shape, array)


def _frozen(value: Any) -> Any:
    """Arrays as read-only copies, so that neither a function nor the caller can change them later."""
    if isinstance(value, list):
        try:
            array = np.array(value)
        except ValueError:  # Rows of unequal length.
            return value
        value = array if array.dtype.kind in "biufc" else value
    if type(value) in (np.ndarray, np.memmap) or isinstance(value, pd.Series | pd.Index | xr.DataArray):
        value = np.array(value, order="C")
        value.flags.writeable = False
        return value if value.ndim else value[()]
    return value


def _coordinates(coords: Mapping[str, ArrayLike], data: Mapping[str, Any]) -> dict[str, np.ndarray]:
    labels: dict[str, np.ndarray] = {}
    carried = [
        (str(dim), value[dim] if dim in value.coords or dim not in coords else np.resize(coords[str(dim)], size))
        for value in data.values()
        if isinstance(value, xr.DataArray)
        for dim, size in value.sizes.items()
    ]
    for dim, given in [*coords.items(), *carried]:
        array = np.array(given)
        if array.ndim != 1 or (dim not in labels and not pd.Index(array).is_unique):
            raise ValueError(f"coords[{dim!r}] must be a list of distinct labels.")
        if not np.array_equal(labels.setdefault(dim, array), array):
            raise ValueError(f"The labels of {dim!r} differ in number or order within coords and data.")
    return labels


def _place_all(
    params: Mapping[str, Parameter], coords: Mapping[str, np.ndarray], data: Mapping[str, Any]
) -> dict[str, Placed]:
    if not isinstance(params, Mapping) or not params:
        raise TypeError('params must map names to declarations, such as {"mu": xrmcmc.Real()}.')
    lengths = {dim: len(labels) for dim, labels in coords.items()}
    placed, start = {}, 0
    for name, declaration in params.items():
        if not isinstance(declaration, Parameter):
            raise TypeError(f"Declare {name!r} with Real(), Integer(), Simplex() or Ordered(), not {declaration!r}.")
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot be the name of a function's argument. Rename the parameter.")
        placed[name] = place(name, declaration, start, lengths)
        lengths.update(zip(placed[name].dims, placed[name].shape))
        start += placed[name].size
    for name in [*placed, *lengths]:
        if name in (CHAIN, DRAW) or is_statistic(name) or is_log_likelihood(name):
            raise ValueError(f"The name {name!r} is reserved in a run. Choose another.")
        if name in placed and (name in data or name in lengths):
            raise ValueError(f"{name!r} is both a parameter and a datum or dimension. Rename one.")
    return placed
