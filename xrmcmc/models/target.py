"""What the sampler needs of a model. `Model` is one kind of target; the driver knows no other."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.models.data import LOG_LIK, Data
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import Placed, Real, place, unpack
from xrmcmc.summaries.prediction import Simulator

WEIGHTS = "weights__"  # See `with_weights`.


class Recorded(NamedTuple):
    """A variable of a run, as it is at one draw."""

    name: str
    dims: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    dtype: Any = float
    attrs: Mapping[str, Any] | None = None


class Densities(NamedTuple):
    """One log density, in the two forms that `Target` describes."""

    terms: Sequence[UserFunction]
    gradient: UserFunction | None


class Parts(NamedTuple):
    """How a target makes the densities that lack all or some of its likelihood."""

    prior: Callable[[], Densities]
    # For a pointwise likelihood of some shape. The functions take a position that `with_weights` has lengthened.
    weighted: Callable[[tuple[int, ...]], Densities]
    has_data: bool  # Whether the density is more than the prior.
    others: Sequence[str] = ()  # The names of what is neither prior nor observed, such as PyMC's potentials.
    # Makes a function that draws every parameter's value from the prior, if the model's library can.
    simulator: Callable[[], Callable[[np.random.Generator], Mapping[str, Any]]] | None = None


def with_weights(parameters: Mapping[str, Placed], shape: tuple[int, ...]) -> dict[str, Placed]:
    """The parameters, followed by a weight for each term of the likelihood. One of weight 0 may be anything, even NaN.

    As the weights are an input of the compiled code, it serves for any choice of observations.
    """
    return {**parameters, WEIGHTS: place(WEIGHTS, Real(shape=shape), sum(p.size for p in parameters.values()), {})}


def recorded_dtype(dtype: Any) -> Any:
    """The type in which a run holds values of another library's."""
    return {"b": bool, "i": np.int64, "u": np.int64}.get(np.dtype(dtype).kind, float)


def log_lik_name(name: str, observed: Collection[str]) -> str:
    """What a run calls the log-likelihood of one of a model's observed variables."""
    return LOG_LIK if len(observed) == 1 else f"{LOG_LIK}_{name}"


@runtime_checkable
class Target(Protocol):
    """A log density over a *position*: one flat vector of `size` floats.

    `parameters` cuts the position into the parts that steps are given by name, and holds each part's bounds.
    A target that does its own transforms declares them all unbounded, and undoes that in `expand`.
    """

    parameters: Mapping[str, Placed]
    size: int
    coords: Mapping[str, np.ndarray]  # The labels of those dimensions that have any.
    jit: bool  # Whether every function is compiled, so that chains can run on threads.

    terms: Sequence[UserFunction]  # Their sum is the log density. Their roles tell the prior from the likelihood.
    gradient: UserFunction | None  # The log density and its gradient. Without `terms`, the only way to the density.
    likelihood: UserFunction | None  # Pointwise.
    records_log_lik: bool

    prepared: Any  # Starts as None. The sampler keeps its compiled code here, so that it lives as long as the target.

    def variables(self) -> Sequence[Recorded]:
        """What a run records of a position."""

    def expand(self, positions: np.ndarray) -> Mapping[str, np.ndarray]:
        """The values of the `variables` for positions in rows, each with a leading axis for the rows."""

    def position(self, values: Mapping[str, Any]) -> np.ndarray:
        """The position that has these values of the `variables`."""

    def log_lik_dims(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        """The dimensions of a pointwise likelihood of that shape."""

    def recorded_data(self, updates: Iterable[UserFunction]) -> Mapping[str, xr.Variable]:
        """The data that a run carries, when its steps call these functions."""

    def bind(self, role: str, function: Callable[..., Any]) -> UserFunction:
        """A step's conditional or proposal, with its arguments matched to parameters and data."""

    def data_checksum(self) -> int:
        """A number that changes with the data."""

    def review(self, position: np.ndarray) -> None:
        """Warn of likely mistakes that show at a position."""

    def doubts(self, updates: Iterable[UserFunction] = ()) -> str:
        """A sentence on what may keep the density, or these functions, from being finite anywhere. Or nothing."""

    def determining(self) -> list[str]:
        """Those `variables` that `position` needs: the parameters, where a run records them."""
        names = [variable.name for variable in self.variables()]
        return list(self.parameters) if self.parameters.keys() <= set(names) else names

    def parts(self) -> Parts | None:
        """None unless the prior and the likelihood are known apart."""
        return None

    def given_data(self) -> Mapping[str, Any]:
        """Data that a run may not record. Those with dimensions are DataArrays."""
        return {}

    def free_values(self, values: Mapping[str, Any]) -> Mapping[str, Any]:
        """The parts of a position that give some parameters these values."""
        return values

    def require_current(self) -> None:
        """Refuse to go on if the model from which this was made has changed."""
        return


class Transformed(Target):
    """A target that does its own transforms, and whose `variables` are more than its parameters.

    Its position is on the free scale, and its density includes the Jacobians.
    """

    centre: np.ndarray  # The position around which chains start.
    transformed: Collection[str]  # The parameters whose part of the position is not their value.
    _shown: dict[str, Placed]  # The parameters, in the shapes of their values.
    _data: dict[str, xr.Variable]
    records_log_lik = False  # It is among the `variables`, with which it shares most of its arithmetic.

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The free random variables."""
        return tuple(self.parameters)

    def deviance(self, values: Mapping[str, ArrayLike]) -> float:
        """Minus twice the log density of the observed variables, as `Model.deviance`."""
        self.require_current()
        return -2 * float(np.sum(self._likelihood()(unpack(self.parameters, self.position(values)))))

    def outside_support(self, values: Mapping[str, ArrayLike]) -> list[str]:
        """The variables whose values no position gives, as `Model.outside_support`."""
        flat = self.position(values)
        back = self.expand(flat[None])
        return [
            name
            for name, shown in self._shown.items()
            if not self.parameters[name].allows(flat)
            or not np.allclose(back[name][0], shown.shaped(values[name]), rtol=1e-6, atol=1e-8)
        ]

    def expand(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        arrays = {v.name: np.empty((len(positions), *v.shape), v.dtype) for v in self.variables()}
        self.expand_into(positions, arrays)
        return arrays

    def log_lik_dims(self, shape: tuple[int, ...]) -> tuple[str, ...]:
        return ("observation",)

    def _values(self) -> Data:
        return Data({name: variable.values for name, variable in self._data.items()})

    @abstractmethod
    def _likelihood(self) -> UserFunction:
        """The pointwise likelihood, or an error in the words of the model's library."""

    @abstractmethod
    def simulators(self) -> Mapping[str, Simulator]:
        """One for each observed variable. One seed makes them a joint draw."""

    @abstractmethod
    def expand_into(self, positions: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        """As `expand`, but into contiguous arrays, which spares large variables a copy."""


def has_density(target: Target) -> bool:
    """False for a target that only Gibbs steps can sample."""
    return bool(target.terms or target.gradient)


def likelihood_of(target: Target) -> UserFunction:
    """The pointwise likelihood, or an error that asks for one."""
    if target.likelihood is None:
        raise ValueError("The model has no log_likelihood. Give it one: Model(..., log_likelihood=...).")
    return target.likelihood


def in_order_of(target: Target, run: xr.Dataset) -> xr.Dataset:
    """A run with its labels in the target's order, which combining variants may have changed."""
    for dim, own in target.coords.items():
        if dim in run.indexes and set(run.indexes[dim]) == set(own) and list(run.indexes[dim]) != list(own):
            run = run.sel({dim: own})
    return run
