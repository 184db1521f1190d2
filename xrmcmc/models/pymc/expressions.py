"""What a PyMC model computes, as expressions in our parameters, with its data as constants."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.exceptions import NotConstantValueError
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import constant_fold
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.replace import clone_replace, graph_replace
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor.random.type import RandomType

from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.parameters import Placed, Real, place
from xrmcmc.models.pymc.support import integer_like
from xrmcmc.models.pytensor.graphs import Inputs, interpreted
from xrmcmc.models.pytensor.mixtures import with_mixtures_written_out
from xrmcmc.models.pytensor.summands import split_sum, summands_among, with_shapes


def shared_in(expressions: Sequence[Any]) -> list[Any]:
    """The data that can be changed in place, by `pm.set_data` or otherwise."""
    found = graph_inputs(list(expressions))
    return [each for each in found if isinstance(each, SharedVariable) and not isinstance(each.type, RandomType)]


def with_own_generators(expressions: list[Any]) -> tuple[list[Any], list[Any]]:
    """The expressions with newly seeded generators, and those. The model's own are left as they are."""
    theirs = [each for each in graph_inputs(expressions) if isinstance(each.type, RandomType)]
    ours = [pytensor.shared(np.random.default_rng(seed)) for seed in range(len(theirs))]
    return graph_replace(expressions, dict(zip(theirs, ours)), strict=False), ours


def plain_tensor(expression: Any) -> Any:
    """Variables from `pymc.dims` have a type of their own."""
    return pt.as_tensor(expression, allow_xtensor_conversion=True)


def _like(variable: Any, tensor: Any) -> Any:
    """A tensor that can stand for a variable of the model."""
    tensor = tensor.astype(variable.dtype)
    if not hasattr(variable.type, "dims"):
        return tensor
    from pytensor.xtensor import as_xtensor

    return as_xtensor(tensor, dims=variable.type.dims)


class Expressions:
    """A parameter has the name of its random variable, and the shape of that variable's transformed value."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._free = {variable.name: variable for variable in model.free_RVs}
        if not self._free:
            raise ValueError("The PyMC model has no free random variables, so there is nothing to sample.")
        self._values = {name: model.rvs_to_values[variable] for name, variable in self._free.items()}
        self.value_names = {name: value.name for name, value in self._values.items()}
        self._start = self._initial_point()
        self.centre = np.concatenate([np.ravel(value) for value in self._start.values()], dtype=float)
        self.parameters: dict[str, Placed] = {}
        offset = 0
        for name, value in self._start.items():
            is_discrete = value.dtype.kind in "biu"
            kind = integer_like(self._free[name], value.shape, self._fixed) if is_discrete else Real(shape=value.shape)
            self.parameters[name] = place(name, kind, offset, {})
            offset += value.size
        if not offset:
            raise ValueError("Every free variable of the PyMC model has length 0, so there is nothing to sample.")
        checks = "local_check_parameter_to_ninf_switch" if model.check_bounds else "local_remove_check_parameter"
        self.inputs = Inputs(self.parameters, [checks])

    def _initial_point(self) -> dict[str, np.ndarray]:
        """PyMC's own start: each `initval`, or else a typical value of the prior."""
        model = self._model
        start = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies=model.rvs_to_initial_values,
            return_transformed=True,
        )
        start = with_own_generators([plain_tensor(each) for each in start])[0]  # It may be a draw, but must not vary.
        return dict(zip(self._free, map(np.asarray, interpreted([], start)())))

    def _fixed(self, expression: Any) -> np.ndarray | None:
        try:  # A length is fixed even if the array's values are not.
            return constant_fold(self._frozen([expression], {}))[0]
        except NotConstantValueError:
            return None

    def _frozen(self, expressions: Sequence[Any], symbols: Mapping[Any, Any]) -> list[Any]:
        """With data as constants, shapes are known, and whatever depends on data alone is computed once."""
        constants = {each: each.type.constant_type(*_typed(each)) for each in shared_in(expressions)}
        return graph_replace([plain_tensor(each) for each in expressions], {**constants, **symbols}, strict=False)

    def _ours(self, expressions: Sequence[Any]) -> list[Any]:
        symbols = {value: _like(value, self.inputs.symbols[name]) for name, value in self._values.items()}
        ours = with_mixtures_written_out(self._frozen(expressions, symbols))
        if any(isinstance(each.type, RandomType) for each in graph_inputs(ours)):
            raise ValueError(
                "The PyMC model's density or a Deterministic is random, as with pm.Simulator, pm.Minibatch or a "
                ".dist() used as a value. Sampling needs the same result for the same parameters."
            )
        return ours

    def log_density(self) -> Any:
        """With the Jacobians."""
        return self._ours([self._model.logp()])[0]

    def log_prior(self, *, potentials: bool) -> Any:
        """The density of the free variables, with the Jacobians."""
        return self._ours([self._model.logp([*self._model.free_RVs, *(self._model.potentials if potentials else ())])])[
            0
        ]

    def summands(self) -> GraphFunction | None:
        """The summands of the log density that depend on a discrete variable."""
        parts = [part for term in self._ours(self._model.logp(sum=False)) for part in split_sum(term)]
        return summands_among(self.inputs, parts, self._start.values())

    def simulator(self) -> Callable[[np.random.Generator], dict[str, np.ndarray]]:
        """A function that draws the free variables. Those that depend on an observed one see its data."""
        model = self._model
        data = {variable: model.rvs_to_values[variable] for variable in model.observed_RVs}
        draws, generators = with_own_generators(
            self._frozen(clone_replace(model.free_RVs, data, rebuild_strict=False), {})
        )
        function = interpreted([], draws)

        def simulate(rng: np.random.Generator) -> dict[str, np.ndarray]:
            for generator, seed in zip(generators, rng.integers(2**63, size=len(generators))):
                generator.set_value(np.random.default_rng(seed), borrow=True)
            return dict(zip(self._free, function()))

        return simulate

    def recorded(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The free variables and deterministics, the observed variables' log densities, and the free ones'."""
        model = self._model
        named = [*model.free_RVs, *model.deterministics]
        groups = named, model.observed_RVs, model.free_RVs
        terms = model.logp([*model.observed_RVs, *model.free_RVs], jacobian=False, sum=False)
        ours = self._ours([*model.replace_rvs_by_values(named), *terms])
        shaped = iter(with_shapes(self.inputs, ours, self._start.values()))
        values, likelihood, prior = ({variable.name: next(shaped) for variable in group} for group in groups)
        return values, likelihood, prior

    def transforms(self, shapes: Mapping[str, tuple[int, ...]]) -> tuple[Any, dict[str, list[str]]]:
        """A function from all variables' values to the parameters, and the variables that each of these needs."""
        given = Inputs({name: place(name, Real(shape=shape), 0, {}) for name, shape in shapes.items()})
        forward = []
        for variable in self._free.values():
            transform = self._model.rvs_to_transforms[variable]
            forward.append(variable if transform is None else transform.forward(variable, *variable.owner.inputs))
        symbols = {variable: _like(variable, given.symbols[name]) for name, variable in self._free.items()}
        forward = self._frozen(clone_replace(forward, symbols, rebuild_strict=False), {})
        needs = {name: given.taken_by([each]) for name, each in zip(self._free, forward)}
        return interpreted(list(given.symbols.values()), forward), needs


def _typed(shared: Any) -> tuple[Any, Any]:
    """The type and a copy of a shared variable's value, with its shape."""
    value = shared.get_value()
    return shared.type.clone(shape=value.shape) if hasattr(shared.type, "shape") else shared.type, value
