"""A model: declared parameters, data, and the functions that give its density."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.errors import first_few, require_choice
from xrmcmc.models.broadcasts import warn_of_broadcasts
from xrmcmc.models.data import LOG_LIK, Data, Dims, dims_of, is_recordable, is_reserved, labels_of, note_lengths
from xrmcmc.models.derived import Derived
from xrmcmc.models.functions import UserFunction, beside_graphs, is_identifier
from xrmcmc.models.jax import differentiate, traced
from xrmcmc.models.parameters import Matrix, Parameter, Placed, place, shaped_values, unpack
from xrmcmc.models.parts.declared import parts_of
from xrmcmc.models.pymc.recognition import compiled_if_pymc, is_pymc_model
from xrmcmc.models.target import Parts, Recorded, Target, likelihood_of

Function = Callable[..., Any]


class Model(Target):
    """Named parameters and their log density.

    Each function's arguments are matched by name to `params`, `data` and `derived`. Functions see declared
    values and add no Jacobian.

    Parameters
    ----------
    params : mapping of str to Real, Integer, Simplex, Ordered, Correlation or Covariance
        The parameters, in order. One may have length 0.
    log_prior, log_likelihood : callable, optional
        Their sum is the log density; no prior means a flat one. The likelihood may return one term per
        observation, and is not called where the prior is ``-inf``.
    log_density : callable, optional
        The whole log density, in place of `log_prior`. A `log_likelihood` beside it is only recorded.
    value_and_gradient : callable, optional
        Returns the whole log density and a tuple of its gradients, one per parameter in order.
    autodiff : {"pytensor", "jax"}, optional
        Derive the gradient. "pytensor" traces plain NumPy and ``scipy.special``, and compiles the result so that
        chains run on threads. "jax" takes functions written with ``jax.numpy``.
    data : mapping, optional
        Numeric lists, Series and DataArrays become read-only arrays; anything else is passed as it is.
        A run records the numeric arrays that a function takes. For other data, make a new model.
    derived : mapping of str to callable, optional
        Quantities that a run records at every draw, and that any function can take as arguments. Each is a function
        of parameters, data and the quantities before it, and returns a number or an array of a fixed shape.
    coords : mapping of str to array_like, optional
        The labels of each dimension.
    dims : mapping of str to str or sequence of str, optional
        The dimensions of data, of derived quantities and of ``"log_lik"``. A DataArray has its own. ``log_lik`` takes
        those of the likelihood's data of its shape, if they all have the same, and a derived quantity those of its
        arguments of its shape. Nothing is labelled by its length alone.
    jit : bool, default False
        Compile every function with Numba, so that chains run on threads. The model keeps the compiled code.
    log_lik : bool, default True
        Whether runs record the likelihood's terms.

    Notes
    -----
    A model with no density at all can be sampled by `Gibbs` steps alone. The names ``chain``, ``draw``,
    ``variant``, ``parent_chain``, ``half_chain``, ``log_lik`` and ``log_lik_*``, and those that end in
    two underscores, are reserved.

    Examples
    --------
    >>> from xrmcmc import Real
    >>> def log_likelihood(mu, y):
    ...     return -0.5 * (y - mu) ** 2
    >>> Model({"mu": Real()}, log_likelihood=log_likelihood, data={"y": [1, 3]}, dims={"y": "site"})
    <xrmcmc.Model mu: Real()>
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
        derived: Mapping[str, Function] | None = None,
        coords: Mapping[str, ArrayLike] | None = None,
        dims: Mapping[str, str | Sequence[str]] | None = None,
        jit: bool = False,
        log_lik: bool = True,
    ) -> None:
        data = dict(data.items()) if data is not None else {}
        self.jit, self._data = bool(jit), Data(data)
        derived = {} if derived is None else derived
        _require_declarations(params, derived)
        self.coords: Mapping[str, np.ndarray] = _with_matrix_labels(labels_of(coords or {}, data), params)
        self._dims = dims_of(dims or {}, data, derived)
        self._lengths = {dim: len(labels) for dim, labels in self.coords.items()}
        for name in self._dims.keys() & data.keys():
            note_lengths(self._lengths, name, self._dims[name], np.shape(self._data[name]))
        self.parameters: Mapping[str, Placed] = _place_all(params, self._lengths)
        self.size = sum(parameter.size for parameter in self.parameters.values())
        if not self.size:
            raise ValueError("Every parameter has length 0, so there is nothing to sample.")
        self._require_free_names(derived)
        self.derived = Derived(derived, self.parameters, self._data, jit=self.jit, by_jax=autodiff == "jax")
        self.prepared: Any = None
        self._tracing: Any = None

        if log_density is not None and log_prior is not None:
            raise ValueError("Give log_density, or log_prior and log_likelihood, but not both.")
        require_choice("autodiff", autodiff, (None, "pytensor", "jax"))
        if autodiff and (jit or value_and_gradient is not None):
            raise ValueError(
                f'autodiff="{autodiff}" compiles and differentiates: leave out jit and value_and_gradient.'
            )
        prior, self.likelihood, density, self.gradient = (
            None if function is None else self.bind(role, function)
            for role, function in (
                ("log_prior", log_prior),
                ("log_likelihood", log_likelihood),
                ("log_density", log_density),
                ("value_and_gradient", value_and_gradient),
            )
        )
        self._functions = {f.role: f for f in (self.likelihood, prior, density, self.gradient) if f}  # As given.
        self.records_log_lik = bool(log_lik) and self.likelihood is not None
        terms = [density] if density else [prior, self.likelihood] if prior or not self.gradient else []
        self.terms: Sequence[UserFunction] = [term for term in terms if term]
        if autodiff == "pytensor":
            self._adopt(_tracing(self.terms, self.likelihood, self.parameters))
        elif autodiff:
            self.gradient = differentiate(self.terms, self.parameters)
            self.terms, self.likelihood = [], self.likelihood and traced(self.likelihood, self.parameters)

    @staticmethod
    def from_pymc(model: Any, *, log_lik: bool = True) -> Any:
        """Compile a PyMC model. `sample` does this itself when it is given one.

        Parameters
        ----------
        model : pymc.Model
            It keeps the result, so a second call compiles nothing unless its variables or data have changed.
        log_lik : bool, default True
            Whether runs record the pointwise log-likelihood and log prior.

        Returns
        -------
        PyMCModel
            It can stand wherever a `Model` does, and has the same `deviance`, `outside_support` and
            `maximum_likelihood`. After ``pm.set_data`` it refuses to be used: call `from_pymc` again.

        Examples
        --------
        >>> import pymc as pm
        >>> with pm.Model() as coin:
        ...     heads = pm.Binomial("heads", 10, pm.Beta("p", 1, 1), observed=8)
        >>> Model.from_pymc(coin).maximum_likelihood().loc["p"].round(3).to_dict()
        {'estimate': 0.8, 'se': 0.126}
        """
        if not is_pymc_model(model):
            raise TypeError(f"from_pymc takes a pymc.Model, not {type(model).__name__}.")
        return compiled_if_pymc(model, log_lik=bool(log_lik))

    @staticmethod
    def from_numpyro(function: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Compile a NumPyro model with its arguments. Keep the result, so that a second run compiles nothing.

        Parameters
        ----------
        function : callable
            The model.
        *args, **kwargs
            Its arguments, as for NumPyro's ``MCMC.run``. Arrays are copied.

        Returns
        -------
        NumPyroModel
            For `sample` and `extend`. A run has its latent and deterministic sites, with plates as dimensions,
            its data, and the pointwise log-likelihood and log prior.

        Examples
        --------
        >>> import numpyro
        >>> import numpyro.distributions as dist
        >>> def coin(heads):
        ...     numpyro.sample("heads", dist.Binomial(10, numpyro.sample("p", dist.Beta(1, 1))), obs=heads)
        >>> Model.from_numpyro(coin, heads=8)
        <xrmcmc.Model from NumPyro: p>
        """
        if find_spec("numpyro") is None:
            raise ImportError('from_numpyro needs NumPyro: pip install "xrmcmc[numpyro]".')
        from xrmcmc.models.numpyro import NumPyroModel

        return NumPyroModel(function, args, kwargs)

    def __repr__(self) -> str:
        declared = ", ".join(f"{name}: {placed.declaration}" for name, placed in self.parameters.items())
        return f"<xrmcmc.Model {declared}{'; jit' if self.jit else ''}>"

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("terms", "gradient", "likelihood") if self._tracing else ()
        return {**self.__dict__, **dict.fromkeys(compiled), "prepared": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"_tracing": None, **state})
        if self._tracing:
            self._adopt(self._tracing)

    def _adopt(self, tracing: Any) -> None:
        self._tracing, self.jit = tracing, True
        self.terms, self.gradient, self.likelihood = tracing.terms, tracing.gradient, tracing.likelihood

    @property
    def summands(self) -> UserFunction | None:
        """The summands of the log density that depend on an integer, which only tracing can tell apart."""
        return self._tracing and self._tracing.summands

    @property
    def data(self) -> Data:
        """The data as the functions receive them, in a read-only mapping."""
        return self._data

    @data.setter
    def data(self, _: Any) -> None:
        self._data.refuse_change()

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The parameters, in their declared order."""
        return tuple(self.parameters)

    def deviance(self, values: Mapping[str, ArrayLike]) -> float:
        """Minus twice the log-likelihood.

        Parameters
        ----------
        values : mapping of str to array_like
            A value for every parameter. An `Integer` may have a fractional one, such as its posterior mean.

        Returns
        -------
        float
            Bounds are not checked: outside them it is whatever the likelihood gives, often NaN.

        Examples
        --------
        >>> from xrmcmc import Real
        >>> model = Model({"mu": Real()}, log_likelihood=lambda mu, y: -0.5 * (y - mu) ** 2, data={"y": [1, 3]})
        >>> model.deviance({"mu": 2.0})
        2.0
        """
        likelihood, flat, given = likelihood_of(self), self.position(values), {}
        for name, parameter in self.parameters.items():
            value = flat[parameter.span].reshape(parameter.shape)
            given[name] = (value.astype(np.int64) if parameter.is_integer and not np.any(value % 1) else value)[()]
        # Only the plain function takes a fraction for an Integer.
        return -2 * float(np.sum((self._functions["log_likelihood"] if self._tracing else likelihood)(given)))

    def outside_support(self, values: Mapping[str, ArrayLike]) -> list[str]:
        """Find the values that break their declarations.

        Parameters
        ----------
        values : mapping of str to array_like
            A value for every parameter.

        Returns
        -------
        list of str
            The parameters that are out of bounds, not finite, not whole, unordered or off their simplex.
            A value on a bound is inside.

        Examples
        --------
        >>> from xrmcmc import Integer, Real
        >>> Model({"p": Real(lower=0, upper=1), "n": Integer()}).outside_support({"p": 1.0, "n": 2.5})
        ['n']
        """
        flat = self.position(values)
        return [name for name, parameter in self.parameters.items() if not parameter.allows(flat)]

    def maximum_likelihood(
        self, run: xr.Dataset | None = None, *, init: Mapping[str, ArrayLike] | None = None
    ) -> pd.DataFrame:
        """Maximise the likelihood, with standard errors from the observed information.

        Parameters
        ----------
        run : xarray.Dataset, optional
            A run of this model. The search then starts at its posterior means.
        init : mapping of str to array_like, optional
            Where to start, for some or all parameters.

        Returns
        -------
        pandas.DataFrame
            Each element's `estimate` and `se`; with a run, also `posterior_mean` and `posterior_sd`.
            Where the likelihood is flat or peaks on a bound, `se` is NaN, with a warning. A parameter that
            the likelihood does not take has NaN for both. It may take up to 500 elements, and no `Integer`.

        References
        ----------
        Efron and Hinkley (1978). Assessing the accuracy of the maximum likelihood estimator: observed versus
        expected Fisher information. Biometrika 65(3). doi:10.1093/biomet/65.3.457

        Examples
        --------
        >>> from xrmcmc import Real
        >>> coin = Model({"p": Real(lower=0, upper=1)}, log_likelihood=lambda p: 8 * np.log(p) + 2 * np.log(1 - p))
        >>> coin.maximum_likelihood().loc["p"].round(3).to_dict()
        {'estimate': 0.8, 'se': 0.126}
        """
        from xrmcmc.models.maximum_likelihood import maximum_likelihood

        return maximum_likelihood(self, run, init)

    # The methods from here to `doubts` are for the sampler. `Target` describes them.

    def variables(self) -> list[Recorded]:
        found = {
            n: Recorded(n, p.dims, p.shape, np.int64 if p.is_integer else float) for n, p in self.parameters.items()
        }
        lengths = dict(self._lengths)
        for name, example in self.derived.examples().items():
            arguments = self.derived[name].names
            alike: list[Dims | None] = [
                found[each].dims for each in arguments if each in found and found[each].shape == example.shape
            ]
            alike += self._dims_of_data([each for each in arguments if each in self._data], example.shape)
            dims = self._dims.get(name, _agreed(alike) or self._unlabelled(example.shape, name + "_dim_{}"))
            note_lengths(lengths, name, dims, example.shape)
            found[name] = Recorded(name, dims, example.shape, example.dtype.type)
        return list(found.values())

    def expand(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        values = {name: positions[:, p.span].reshape(len(positions), *p.shape) for name, p in self.parameters.items()}
        return values | self.derived.at(positions)

    def position(self, values: Mapping[str, Any]) -> np.ndarray:
        return np.concatenate([value.ravel() for value in shaped_values(self.parameters, values).values()])

    def log_lik_dims(self, shape: tuple[int, ...]) -> Dims:
        if LOG_LIK in self._dims:
            note_lengths(dict(self._lengths), LOG_LIK, self._dims[LOG_LIK], shape)
            return self._dims[LOG_LIK]
        alike = self._dims_of_data(self._functions["log_likelihood"].constants, shape)
        return _agreed(alike) or self._unlabelled(shape, "observation" if len(shape) == 1 else "log_lik_dim_{}")

    def recorded_data(self, updates: Iterable[UserFunction]) -> dict[str, xr.Variable]:
        taken, recorded = self._taken(updates), {}
        for name, value in self._data.items():
            is_free = name in taken and name.isidentifier() and not (name in self._lengths or is_reserved(name))
            if is_free and is_recordable(value):
                dims = self._dims.get(name) or self._unlabelled(value.shape, name + "_dim_{}")
                recorded[name] = xr.Variable(dims, value.copy(), fastpath=True)
        return recorded

    def given_data(self) -> dict[str, Any]:
        return {n: xr.DataArray(v, dims=self._dims[n]) if n in self._dims else v for n, v in self._data.items()}

    def bind(self, role: str, function: Function) -> UserFunction:
        if self._tracing:
            return beside_graphs(self.derived.bind(role, function, jit=False))
        return self.derived.bind(role, function, jit=self.jit)

    def parts(self) -> Parts | None:
        return parts_of(self, self._functions, self._tracing)

    def data_checksum(self) -> int:
        return self._data.checksum()

    def review(self, position: np.ndarray) -> None:
        values = unpack(self.parameters, position)
        self.derived.examples(position)
        any(warn_of_broadcasts(function, values) for function in self._functions.values())
        if self._tracing:
            self._tracing.verify(position, log_lik=self.records_log_lik)

    def doubts(self, updates: Iterable[UserFunction] = ()) -> str:
        if places := self._data.missing(self._taken(updates)):
            return f"The data hold NaN at {first_few(places)}. Leave out those observations, or fill them in."
        return ""

    def _taken(self, updates: Iterable[UserFunction]) -> set[str]:
        functions = (*self._functions.values(), *self.derived.values(), *updates)
        return {name for function in functions for name in function.names}

    def _dims_of_data(self, names: Iterable[str], shape: tuple[int, ...]) -> list[Dims | None]:
        """The dimensions of those among some data that have this shape."""
        return [self._dims.get(name) for name in names if getattr(self._data.get(name), "shape", None) == shape]

    def _unlabelled(self, shape: tuple[int, ...], pattern: str) -> Dims:
        """Default names for an array's axes, changed where the model has given them another meaning."""
        dims = []
        for axis, length in enumerate(shape):
            dim = pattern.format(axis)
            while self._lengths.get(dim, length) != length or dim in self.parameters or dim in self._data:
                dim += "_1"
            dims.append(dim)
        return tuple(dims)

    def _require_free_names(self, derived: Mapping[str, Function]) -> None:
        dims = [*self._lengths, *(dim for name in (LOG_LIK, *derived) for dim in self._dims.get(name, ()))]
        for name in [*self.parameters, *derived, *dims]:
            if is_reserved(name):
                raise ValueError(f"The name {name!r} is reserved in a run. Choose another.")
            if name in self.parameters and (name in self._data or name in dims):
                raise ValueError(f"{name!r} is both a parameter and a datum or dimension. Rename one.")
            if name in derived and (name in self.parameters or name in self._data or name in dims):
                raise ValueError(f"{name!r} is both derived and a parameter, datum or dimension. Rename one.")


def _agreed(alike: Iterable[Dims | None]) -> Dims | None:
    """The dimensions of some arrays, if they all have the same."""
    return distinct.pop() if len(distinct := set(alike)) == 1 else None


def _tracing(*arguments: Any) -> Any:
    try:
        from xrmcmc.models.tracing.functions import Tracing
    except ImportError as error:
        raise ImportError(
            'autodiff="pytensor" needs PyTensor 3.4 and Python 3.12, or later: pip install "xrmcmc[pytensor]".'
        ) from error
    return Tracing(*arguments)


def _require_declarations(params: Any, derived: Any) -> None:
    if not isinstance(params, Mapping) or not params:
        raise TypeError('params must map names to declarations, such as {"mu": xrmcmc.Real()}.')
    if not isinstance(derived, Mapping):
        raise TypeError('derived must map names to functions, such as {"variance": lambda sigma: sigma**2}.')
    for name, declaration in params.items():
        if not isinstance(declaration, Parameter):
            raise TypeError(f"Declare {name!r} with Real(), Integer(), Simplex() or the like, not {declaration!r}.")
    for name in (*params, *derived):
        if not is_identifier(name):
            raise ValueError(f"{name!r} cannot be the name of a function's argument. Rename it.")


def _with_matrix_labels(labels: dict[str, np.ndarray], params: Mapping[str, Parameter]) -> dict[str, np.ndarray]:
    """The rows and columns of a matrix parameter share the labels that either has."""
    for declaration in params.values():
        pair = declaration.dims[-2:] if isinstance(declaration, Matrix) and declaration.dims else ()
        if known := [labels[dim] for dim in pair if dim in labels]:
            labels = {**labels, **{dim: known[0] for dim in pair if dim not in labels}}
    return labels


def _place_all(params: Mapping[str, Parameter], lengths: dict[str, int]) -> dict[str, Placed]:
    """Lay the parameters out one after another, and add their dimensions to `lengths`."""
    placed, start = {}, 0
    for name, declaration in params.items():
        placed[name] = place(name, declaration, start, lengths)
        lengths.update(zip(placed[name].dims, placed[name].shape))
        start += placed[name].size
    return placed
