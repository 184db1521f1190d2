"""A PyMC model as a target."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import graph_inputs

from xrmcmc.errors import first_few, require_choice, warn
from xrmcmc.io.arviz.names import SOURCE_ATTRIBUTE
from xrmcmc.models.data import Dims, is_reserved
from xrmcmc.models.functions import UserFunction, beside_graphs, describe
from xrmcmc.models.parameters import Real, place, shaped_values
from xrmcmc.models.pymc.expressions import Expressions, shared_in
from xrmcmc.models.pymc.labels import Labels
from xrmcmc.models.pymc.simulation import simulators
from xrmcmc.models.pytensor.compilation import without_c
from xrmcmc.models.target import Densities, Parts, Recorded, Transformed, log_lik_name, recorded_dtype
from xrmcmc.runs.conventions import in_group, is_log_likelihood
from xrmcmc.summaries.prediction import Simulator


class PyMCModel(Transformed):
    """A compiled PyMC model: see `Model.from_pymc`. `source` is the `pymc.Model`."""

    jit = True

    def __init__(self, source: Any, *, log_lik: bool) -> None:
        self.source, self._log_lik, self.prepared = source, log_lik, None
        self._expressions = expressions = Expressions(source)
        self._shared = shared_in([*source.named_vars.values(), *source.rvs_to_values.values()])
        self._made_from = self._state()
        self.parameters, self.centre, inputs = expressions.parameters, expressions.centre, expressions.inputs
        self.size = self.centre.size
        self.transformed = [name for name, value_name in expressions.value_names.items() if name != value_name]

        total = expressions.log_density()
        values, likelihood, prior = expressions.recorded()
        self._checksum = _checksum(graph_inputs([total, *values.values()]))
        total = rewrite_pregrad(total)
        is_whole = [parameter.is_integer for parameter in self.parameters.values()]
        self.gradient = None
        try:
            self.gradient = None if all(is_whole) else inputs.gradient(total)
        except (NotImplementedError, NullTypeGradError) as error:
            warn(f"PyTensor cannot differentiate the model, so NUTS cannot sample it: {error}")
        self.terms = [inputs.density(total)] if any(is_whole) or not self.gradient else []
        self.summands = expressions.summands() if any(is_whole) else None
        count = sum(math.prod(term.type.shape) for term in likelihood.values())
        self.likelihood = inputs.likelihood(list(likelihood.values()), (count,)) if likelihood else None

        self._observed = list(likelihood.values())

        labels = Labels(source)
        self.coords = labels.coords
        self._recorded: dict[str, tuple[Recorded, Any]] = {}
        for name, expression in values.items():
            if is_reserved(name) and (name in self.parameters or not is_log_likelihood(name)):
                raise ValueError(f"The name {name!r} is reserved in a run. Give that variable another.")
            self._record(name, expression, labels.dims(name, expression.type.shape))
        for name, term in likelihood.items() if log_lik else ():
            ours = log_lik_name(name, likelihood)
            if ours in values:
                raise ValueError(f"The run needs the name {ours!r}. Rename it, or use from_pymc(..., log_lik=False).")
            self._record(ours, term, labels.dims(name, term.type.shape), {SOURCE_ATTRIBUTE: f"log_likelihood/{name}"})
        for name, term in prior.items() if log_lik else ():
            self._record(in_group("log_prior", name), term, labels.dims(name, term.type.shape))
        self._data = labels.data(set(self._recorded))
        shown = [self._recorded[name][0] for name in self.parameters]
        self._shown = {v.name: place(v.name, Real(shape=v.shape, dims=v.dims), 0, {}) for v in shown}

    def _record(self, name: str, expression: Any, dims: Dims, attrs: Mapping[str, Any] | None = None) -> None:
        dtype = recorded_dtype(expression.dtype)
        self._recorded[name] = Recorded(name, dims, expression.type.shape, dtype, attrs), expression

    def __repr__(self) -> str:
        return f"<xrmcmc.Model from PyMC: {first_few(self.parameters, shown=12)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.source, self._log_lik)

    def _state(self) -> tuple[Any, ...]:
        """All that can change in a model. Its parts are compared by identity."""
        model = self.source
        parts = model.named_vars, model.rvs_to_transforms, model.rvs_to_initial_values, model.coords
        identities = [[_Identity(value) for value in part.values()] for part in parts]
        return identities, model.check_bounds, _checksum(self._shared)

    @property
    def is_current(self) -> bool:
        return self._state() == self._made_from

    def require_current(self) -> None:
        if not self.is_current:
            raise ValueError(
                "The PyMC model's data or variables have changed since it was compiled. "
                "Pass the pymc.Model itself, or call Model.from_pymc on it again."
            )

    def maximum_likelihood(
        self, run: xr.Dataset | None = None, *, init: Mapping[str, ArrayLike] | None = None
    ) -> pd.DataFrame:
        """Maximise the density of the observed variables, as `Model.maximum_likelihood`."""
        from xrmcmc.models.maximum_likelihood import maximum_likelihood

        self.require_current()
        self._likelihood()
        return maximum_likelihood(self, run, init)

    def simulators(self) -> dict[str, Simulator]:
        self.require_current()
        return simulators(self.source)

    def _likelihood(self) -> UserFunction:
        if self.likelihood is None:
            raise ValueError("The PyMC model has no observed variable, and so no likelihood. A Potential is not one.")
        return self.likelihood

    # The methods from here on are for the sampler. `Target` and `Transformed` describe them.

    def variables(self) -> list[Recorded]:
        return [variable for variable, _ in self._recorded.values()]

    def parts(self) -> Parts:
        potentials = [potential.name for potential in self.source.potentials]
        return Parts(
            self._prior, self._weighted, bool(self._observed or potentials), potentials, self._expressions.simulator
        )

    def _prior(self) -> Densities:
        with without_c():
            total = rewrite_pregrad(self._expressions.log_prior(potentials=False))
            return self._expressions.inputs.densities(total, self)

    def _weighted(self, shape: tuple[int, ...]) -> Densities:
        with without_c():
            inputs, likelihood = self._expressions.inputs.weighted(self._observed)
            # Rewriting works in place, and the terms also serve the code that records them.
            total = clone_replace(self._expressions.log_prior(potentials=True) + likelihood)
            return inputs.densities(rewrite_pregrad(total), self)

    @cached_property
    def _expansion(self) -> Any:
        return self._expressions.inputs.program(0.0, [[expression] for _, expression in self._recorded.values()])

    def expand_into(self, positions: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        given = [arrays[name].reshape(len(positions), -1) for name in self._recorded]
        floats = [array if array.dtype == float else np.empty(array.shape) for array in given]
        self._expansion(positions, *floats)
        for array, written in zip(given, floats):
            if array is not written:
                array[:] = written

    @cached_property
    def _transforms(self) -> tuple[Any, dict[str, list[str]]]:
        return self._expressions.transforms({name: shown.shape for name, shown in self._shown.items()})

    def position(self, values: Mapping[str, Any]) -> np.ndarray:
        given = shaped_values(self._shown, values)
        free = zip(given, self._transforms[0](*given.values()))
        # Rounding must not hide that a discrete variable was given a fraction.
        parts = [part if name in self.transformed else given[name] for name, part in free]
        return np.concatenate([np.ravel(part) for part in parts], dtype=float)

    def free_values(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        by_value_name = {self._expressions.value_names[name]: name for name in self.transformed}
        for name in values:
            require_choice("parameter in init:", name, [*self.parameters, *by_value_name])
        free = {by_value_name[key]: value for key, value in values.items() if key in by_value_name}
        if not (named := {name: value for name, value in values.items() if name in self.parameters}):
            return free
        centre = self.centre.copy()
        for name, value in free.items():
            centre[self.parameters[name].span] = self.parameters[name].shaped(value).ravel()
        whole = {name: value[0] for name, value in self.expand(centre[None]).items()} | named
        flat, outside = self.position(whole), self.outside_support(whole)
        fixed = list(named)
        for name in fixed:  # A value keeps its meaning only if the variables in its bounds stay where they are.
            fixed += [other for other in self._transforms[1][name] if other not in fixed]
        if broken := [name for name in fixed if name in outside]:
            raise ValueError(
                f"The start {describe({name: whole[name] for name in fixed})} puts {broken[0]} outside its support, "
                "or on its edge. Move it inside."
            )
        return free | {name: self.parameters[name].read(flat) for name in fixed}

    def recorded_data(self, updates: Iterable[UserFunction]) -> dict[str, xr.Variable]:
        return {name: variable.copy() for name, variable in self._data.items()}

    def bind(self, role: str, function: Callable[..., Any]) -> UserFunction:
        """A transformed variable is an argument under PyMC's name for its transformed value, such as `tau_log__`."""
        parameters = {self._expressions.value_names[name]: placed for name, placed in self.parameters.items()}
        return beside_graphs(UserFunction(role, function, parameters, self._values()))

    def data_checksum(self) -> int:
        return self._checksum

    def review(self, position: np.ndarray) -> None:
        self.expand(position[None])  # Compiles it before chains on several threads ask for it.

    def doubts(self, updates: Iterable[UserFunction] = ()) -> str:
        if places := self._values().missing(self._data):
            return f"The data hold NaN at {first_few(places)}. PyMC imputes only an array given to observed= directly."
        return ""


class _Identity:
    """Equal only for the same object. Holding the object keeps its `id` from being reused."""

    def __init__(self, held: Any) -> None:
        self.held = held

    def __eq__(self, other: Any) -> bool:
        return self.held is other.held


def _checksum(variables: Iterable[Any]) -> int:
    """Of the arrays among some constants or shared variables, in any order. Scalars may be PyMC's own."""
    sums = set()
    for variable in variables:
        is_constant = isinstance(variable, Constant)
        value: Any = variable.data if is_constant else getattr(variable, "get_value", lambda borrow: None)(borrow=True)
        value = np.concatenate([value.data, value.indices, value.indptr]) if hasattr(value, "indptr") else value
        if isinstance(value, np.ndarray | np.generic) and (value.size > 1 or not is_constant):
            label = f"{'' if is_constant else id(variable)}{value.shape}".encode()
            sums.add(zlib.crc32(np.ravel(value).view(np.uint8).data, zlib.crc32(label)))
    return zlib.crc32(repr(sorted(sums)).encode())


class _Compiled(dict[bool, PyMCModel]):
    """The targets that a model keeps. A pickle or a copy of the model starts without them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def target_of(model: Any, *, log_lik: bool) -> PyMCModel:
    """The model's target, compiled anew only if the model has changed."""
    kept = vars(model)["_xrmcmc"] = vars(model).get("_xrmcmc") or _Compiled()
    if log_lik not in kept or kept[log_lik].source is not model or not kept[log_lik].is_current:
        with without_c():
            kept[log_lik] = PyMCModel(model, log_lik=log_lik)
    return kept[log_lik]


def _unpickled(model: Any, log_lik: bool) -> PyMCModel:
    return target_of(model, log_lik=log_lik)
