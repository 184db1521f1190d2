"""Declarations of parameters, and where their values lie in a chain's flat vector."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.errors import require_count
from xrmcmc.models.data import note_lengths
from xrmcmc.models.transforms import (
    ABOVE,
    BELOW,
    COORDINATE,
    LAST_STICK,
    MATRIX,
    NEXT,
    PARTIAL,
    STICK,
    VARIANCE,
    WHOLE,
    is_inside,
    to_declared,
)

LARGEST_INTEGER = 2.0**52  # Up to here a float holds every whole number and its halves.


class Parameter:
    """What the declarations share."""

    def __init__(
        self,
        *,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        shape: int | Sequence[int] | None = None,
        dims: str | Sequence[str] | None = None,
    ) -> None:
        self.lower = np.array(-np.inf if lower is None else lower, dtype=float)
        self.upper = np.array(np.inf if upper is None else upper, dtype=float)
        if not np.all(self.lower < self.upper):
            raise ValueError(f"lower must be less than upper, but they are {self.lower} and {self.upper}.")
        self.dims = None if dims is None else (dims,) if isinstance(dims, str) else tuple(dims)
        self.shape = None
        if shape is not None:
            lengths = shape if isinstance(shape, Sequence) else (shape,)
            self.shape = tuple(require_count("Each length in shape", length, least=0) for length in lengths)

    def __repr__(self) -> str:
        bounds = {"lower": self.lower, "upper": self.upper}
        shown = {name: bound.tolist() for name, bound in bounds.items() if np.isfinite(bound).any()}
        shown |= {name: value for name, value in (("shape", self.shape), ("dims", self.dims)) if value}
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in shown.items())})"

    def _coordinates(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The kind and bounds of each free coordinate, from bounds that have the parameter's shape."""
        return ABOVE * np.isfinite(lower) + BELOW * np.isfinite(upper), lower, upper

    def _slots(self, slots: np.ndarray) -> np.ndarray:
        """Of the places of the values, in the parameter's shape, those of the free coordinates."""
        return slots


class Real(Parameter):
    """Declare real numbers, between bounds if given.

    Parameters
    ----------
    lower, upper : float or array_like, optional
        Bounds, which arrays give per element. With neither `shape` nor `dims`, they also give the shape.
    shape : int or sequence of int, optional
        The lengths of its axes. Without `dims`, they are named ``<name>_dim_0`` and so on.
    dims : str or sequence of str, optional
        The names of its axes, whose labels and lengths come from the model's `coords`.

    Notes
    -----
    A bounded element is sampled as the log of its distance from the bound, or its logit between two.
    The sampler adds the Jacobian. An infinite bound is no bound, and `lower` must be less than `upper`.

    Examples
    --------
    >>> Real(lower=0, dims="school")
    Real(lower=0.0, dims=('school',))
    """


class Integer(Parameter):
    """Declare whole numbers.

    Parameters
    ----------
    lower, upper : int or array_like, optional
        The least and greatest values, both included. They must differ: pass a fixed value as data.
    shape : int or sequence of int, optional
        The lengths of its axes. Without `dims`, they are named ``<name>_dim_0`` and so on.
    dims : str or sequence of str, optional
        The names of its axes, whose labels and lengths come from the model's `coords`.

    Notes
    -----
    Functions receive an ``int``, or an array of ``int64``. Values stay within 2**52 of zero.
    Those with few values are drawn by `Enumerate` by default. Any other step but `NUTS` can move them too.

    Examples
    --------
    >>> Integer(lower=0, upper=1, shape=3)
    Integer(lower=0.0, upper=1.0, shape=(3,))
    """

    def _coordinates(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lower, upper = np.maximum(lower, -LARGEST_INTEGER), np.minimum(upper, LARGEST_INTEGER)
        if np.any(lower % 1) or np.any(upper % 1):
            raise ValueError(f"The bounds of {self} must be whole numbers.")
        return np.full(lower.shape, WHOLE), lower, upper


class Simplex(Parameter):
    """Declare positive numbers that sum to 1 along the last axis.

    Parameters
    ----------
    shape : int or sequence of int, optional
        The lengths of its axes. Without `dims`, they are named ``<name>_dim_0`` and so on.
    dims : str or sequence of str, optional
        The names of its axes, whose labels and lengths come from the model's `coords`.

    Notes
    -----
    The last axis needs a length of 2 or more. The shares are sampled by stick-breaking, and the sampler
    adds the Jacobian, so a constant density is the uniform Dirichlet distribution.

    Examples
    --------
    >>> Simplex(shape=3)
    Simplex(shape=(3,))
    """

    def __init__(self, *, shape: int | Sequence[int] | None = None, dims: str | Sequence[str] | None = None) -> None:
        super().__init__(shape=shape, dims=dims)

    def _coordinates(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _require_vector(self, lower.shape, least=2)
        later = np.zeros_like(lower[..., 1:]) + np.arange(lower.shape[-1] - 1, 0, -1)
        return np.where(later == 1, LAST_STICK, STICK), np.zeros_like(later), later

    def _slots(self, slots: np.ndarray) -> np.ndarray:
        return slots[..., :-1]


class Ordered(Parameter):
    """Declare real numbers that increase along the last axis.

    Parameters
    ----------
    lower : float, optional
        A bound below the first element.
    shape : int or sequence of int, optional
        The lengths of its axes. Without `dims`, they are named ``<name>_dim_0`` and so on.
    dims : str or sequence of str, optional
        The names of its axes, whose labels and lengths come from the model's `coords`.

    Notes
    -----
    The gaps are sampled as their logs, and the sampler adds the Jacobian. An axis of length 1 is a `Real`.

    Examples
    --------
    >>> Ordered(shape=2)
    Ordered(shape=(2,))
    """

    def __init__(
        self,
        *,
        lower: float | None = None,
        shape: int | Sequence[int] | None = None,
        dims: str | Sequence[str] | None = None,
    ) -> None:
        super().__init__(lower=None if lower is None else float(lower), shape=shape, dims=dims)

    def _coordinates(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        _require_vector(self, lower.shape, least=0)
        kind = super()._coordinates(lower, upper)[0]
        kind[..., 1:] = NEXT
        return kind, lower, upper


class Matrix(Parameter):
    """What `Correlation` and `Covariance` share."""

    _has_variances: ClassVar[bool]

    def __init__(self, *, dims: Sequence[str] | None = None, shape: int | Sequence[int] | None = None) -> None:
        super().__init__(shape=shape if shape is None or isinstance(shape, Sequence) else (shape, shape), dims=dims)
        if self.dims is not None and not 2 <= len(self.dims) == len(set(self.dims)):
            raise ValueError(f'A matrix needs two names in dims, such as ("effect", "effect2"), not {dims!r}.')

    def _coordinates(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if lower.ndim < 2 or lower.shape[-1] != lower.shape[-2]:
            raise ValueError(f"{self} must be square in its last two axes, not {lower.shape}: give shape= or dims=.")
        if (size := lower.shape[-1]) == 1 and not self._has_variances:
            raise ValueError("A correlation matrix of size 1 has nothing to sample. Pass np.eye(1) as data.")
        variances, kind = size * self._has_variances, np.full(self._slots(lower).shape, PARTIAL)
        kind[..., :variances], kind[..., :1] = VARIANCE, MATRIX
        return kind, np.full(kind.shape, variances), np.full(kind.shape, size)

    def _slots(self, slots: np.ndarray) -> np.ndarray:
        diagonal = np.arange(slots.shape[-1] * self._has_variances)
        rows, columns = (np.concatenate([diagonal, below]) for below in np.tril_indices(slots.shape[-1], -1))
        return slots[..., rows, columns]


class Correlation(Matrix):
    """Declare a correlation matrix: symmetric and positive definite, with ones on its diagonal.

    Parameters
    ----------
    dims : pair of str, optional
        The names of its rows and columns. If the model's `coords` have only one of them, the other takes the
        same labels. Further names in front give several matrices.
    shape : int or sequence of int, optional
        Its size, which is 2 or more, or the lengths of all its axes.

    Notes
    -----
    It is sampled by its partial correlations, and the sampler adds the Jacobian. So a constant density is uniform
    over correlation matrices, which is LKJ(1), and ``(eta - 1) * np.linalg.slogdet(matrix)[1]`` is LKJ(eta).
    Functions receive the whole matrix, whose smallest eigenvalue is above 1e-12. A gradient has its shape too, with
    a slope for an entry and another for its mirror image.

    References
    ----------
    Lewandowski, Kurowicka and Joe (2009). Generating random correlation matrices based on vines and extended onion
    method. Journal of Multivariate Analysis 100(9). doi:10.1016/j.jmva.2009.04.008

    Examples
    --------
    >>> Correlation(dims=("effect", "effect2"))
    Correlation(dims=('effect', 'effect2'))
    """

    _has_variances = False


class Covariance(Matrix):
    """Declare a covariance or precision matrix: symmetric and positive definite.

    Parameters
    ----------
    dims : pair of str, optional
        The names of its rows and columns, as for `Correlation`.
    shape : int or sequence of int, optional
        Its size, or the lengths of all its axes.

    Notes
    -----
    It is sampled as the logs of its variances and a `Correlation`, and the sampler adds the Jacobian. So write
    the density of the entries on and below the diagonal, as the formulas of the Wishart and its inverse give it.
    A flat prior is improper.

    Examples
    --------
    >>> Covariance(shape=3)
    Covariance(shape=(3, 3))
    """

    _has_variances = True


def _require_vector(declaration: Parameter, shape: tuple[int, ...], *, least: int) -> None:
    if not shape or shape[-1] < least:
        raise ValueError(f"{declaration} needs a last axis of length {least} or more: give shape= or dims=.")


@dataclass(frozen=True, eq=False)
class Placed:
    """A declaration with its name, resolved shape and place in the flat vector."""

    name: str
    declaration: Parameter
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    start: int
    table: np.ndarray  # Its free coordinates, as `transforms` describes them.

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def is_integer(self) -> bool:
        return isinstance(self.declaration, Integer)

    def read(self, flat: np.ndarray) -> Any:
        """A copy of the value, as the user's functions receive it."""
        value = flat[self.span].astype(np.int64 if self.is_integer else float).reshape(self.shape)
        return value if self.shape else value.item() if self.is_integer else value[()]

    def allows(self, flat: np.ndarray) -> bool:
        """Whether its value in a flat vector obeys the declaration. One on a bound does."""
        return is_inside(self.table, flat)

    def shaped(self, value: ArrayLike) -> np.ndarray:
        """A value as floats in the parameter's shape. One number stands for every element."""
        if isinstance(value, xr.DataArray) and set(value.dims) == set(self.dims):
            value = value.transpose(*self.dims)
        array = np.asarray(value, dtype=float)
        if not array.size and not self.size:  # An empty list cannot tell the lengths of its inner axes.
            return np.empty(self.shape)
        if array.shape not in ((), self.shape):
            raise ValueError(f"{self.name} has shape {self.shape}, but its value has shape {array.shape}.")
        return np.full(self.shape, array)


def coordinates_of(parameters: Iterable[Placed]) -> np.ndarray:
    """The table of the free coordinates of several parameters."""
    # Joining records as bytes spares NumPy a slow comparison of their fields.
    tables = [parameter.table.view(np.uint8) for parameter in parameters]
    return np.concatenate([np.empty(0, np.uint8), *tables]).view(COORDINATE)


def unpack(parameters: Mapping[str, Placed], flat: np.ndarray) -> dict[str, Any]:
    """A flat vector of declared values, by name."""
    return {name: parameter.read(flat) for name, parameter in parameters.items()}


def example_position(parameters: Mapping[str, Placed]) -> np.ndarray:
    """Allowed values that are nothing special, so that no matrix made of them is singular by symmetry."""
    table = coordinates_of(parameters.values())
    free = np.random.default_rng(0).uniform(-0.5, 0.5, len(table))
    free = np.where(table["kind"] == WHOLE, np.clip(0, table["lower"], table["upper"]), free)
    zeros = np.zeros(sum(parameter.size for parameter in parameters.values()))
    flat = to_declared(table, free, zeros)
    return zeros if flat is None else flat


def shaped_values(parameters: Mapping[str, Placed], values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The value of every parameter, in its shape."""
    if missing := [name for name in parameters if name not in values]:
        raise ValueError(f"There is no value for the parameter {missing[0]!r}.")
    return {name: parameter.shaped(values[name]) for name, parameter in parameters.items()}


def place(name: str, declaration: Parameter, start: int, lengths: Mapping[str, int]) -> Placed:
    """Resolve a declaration's shape from its own, its bounds' or its dimensions' lengths."""
    shape, dims = declaration.shape, declaration.dims
    if shape is None and dims is None:
        shape = np.broadcast_shapes(declaration.lower.shape, declaration.upper.shape)
    if dims is None:
        dims = tuple(f"{name}_dim_{axis}" for axis in range(len(shape or ())))
    if shape is None:
        if missing := [dim for dim in dims if dim not in lengths]:
            raise ValueError(f"The length of {name}'s dimension {missing[0]!r} is unknown: give coords= or shape=.")
        shape = tuple(lengths[dim] for dim in dims)
    if len(set(dims)) != len(dims) or len(dims) != len(shape):
        raise ValueError(f"{name} has shape {shape} and dims {dims}: each axis needs a length and its own name.")
    note_lengths(dict(lengths), name, dims, shape)
    try:
        lower, upper = (np.broadcast_to(bound, shape) for bound in (declaration.lower, declaration.upper))
    except ValueError:
        raise ValueError(f"The bounds of {name} do not fit its shape {shape}.") from None
    kind, lower, upper = (np.asarray(part) for part in declaration._coordinates(lower, upper))
    slot = declaration._slots(start + np.arange(math.prod(shape)).reshape(shape))
    table = np.empty(kind.size, COORDINATE)
    table["kind"], table["slot"], table["lower"], table["upper"] = map(np.ravel, (kind, slot, lower, upper))
    return Placed(name, declaration, shape, dims, start, table)
