"""Maximum likelihood estimates and their standard errors, to set beside the posterior."""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize

from xrmcmc.errors import first_few, require_choice, warn
from xrmcmc.models.functions import describe
from xrmcmc.models.parameters import coordinates_of, unpack
from xrmcmc.models.target import Target, Transformed, likelihood_of
from xrmcmc.models.transforms import to_declared, to_free
from xrmcmc.models.validation import attempt
from xrmcmc.runs.conventions import PARAMETER
from xrmcmc.runs.labels import element_labels
from xrmcmc.summaries.table import summary

MOST_COORDINATES = 500
Objective = Callable[[np.ndarray], float]


def maximum_likelihood(model: Target, run: xr.Dataset | None, init: Mapping[str, Any] | None) -> pd.DataFrame:
    """The table that `Model.maximum_likelihood` describes."""
    likelihood = likelihood_of(model)
    used = [parameter for name, parameter in model.parameters.items() if name in likelihood.names and parameter.size]
    if whole := [parameter.name for parameter in used if parameter.is_integer]:
        raise ValueError(f"The likelihood has no curvature in the Integer {whole[0]!r}. Pass it as data to fix it.")
    if not 0 < sum(parameter.size for parameter in used) <= MOST_COORDINATES:
        raise ValueError(f"maximum_likelihood needs a likelihood of 1 to {MOST_COORDINATES} parameter elements.")
    shown = [variable for variable in model.variables() if variable.name in model.parameters]
    labelled = xr.Dataset({v.name: (v.dims, np.empty(v.shape)) for v in shown}, model.coords)
    labels = [label for variable in shown for label in element_labels(labelled, variable.name)]
    owners = np.repeat([v.name for v in shown], [math.prod(v.shape) for v in shown])  # The parameter of each row.
    table = pd.DataFrame(np.nan, pd.Index(labels, name=PARAMETER), ["estimate", "se"])
    coordinates, zeros = coordinates_of(used), np.zeros(model.size)
    if isinstance(model, Transformed):
        start: np.ndarray | None = model.centre.copy()
    else:
        start = to_declared(coordinates, np.zeros(len(coordinates)), zeros)
    assert start is not None
    if run is not None:
        table[["posterior_mean", "posterior_sd"]] = _posterior(model, run, labels)
        means = table["posterior_mean"].to_numpy()
        start = model.position({v.name: means[owners == v.name].reshape(v.shape) for v in shown})
    for name, value in model.free_values(init or {}).items():
        require_choice("parameter in init:", name, model.parameters)
        start[model.parameters[name].span] = model.parameters[name].shaped(value).ravel()

    def elements(free: np.ndarray) -> np.ndarray | None:
        """The value in each row of the table."""
        if (flat := to_declared(coordinates, free, zeros)) is None:
            return None
        if not isinstance(model, Transformed):  # A derived quantity may take parameters that have no estimate.
            return flat
        values = model.expand(flat[None])
        return np.concatenate([values[variable.name].ravel() for variable in shown], dtype=float)

    def loss(free: np.ndarray) -> float:
        flat = to_declared(coordinates, free, zeros)
        value = np.nan if flat is None else -float(attempt(likelihood, flat).sum())
        return value if np.isfinite(value) else np.inf

    def along(move: np.ndarray) -> np.ndarray:
        """How the declared values change for a small move from the peak."""
        ahead, behind = elements(free + move), elements(free - move)
        return np.zeros(len(labels)) if ahead is None or behind is None else (ahead - behind) / 2

    with np.errstate(all="ignore"):
        free = to_free(coordinates, start)
        if loss(free) == np.inf:
            place = describe(unpack(model.parameters, start))
            raise ValueError(f"The log-likelihood is not finite at {place}. {model.doubts() or 'Give an init=.'}")
        free, axes, doubtful = _peak(loss, free)
        estimate = elements(free)
        # At a peak, the delta method gives exactly the information on the declared scale.
        spreads = [along(1e-4 * axis) / 1e-4 for axis in axes.T]
        se = np.sqrt(np.square(spreads).sum(axis=0)) if spreads else np.zeros(len(labels))
        for index in np.flatnonzero(doubtful).tolist():
            se[along(np.eye(1, free.size, index)[0] * 1e-4 * (1 + abs(free[index]))) != 0] = np.nan
            slot = coordinates["slot"][index]  # On a bound, a value no longer moves with its coordinate.
            owner = next(parameter for parameter in used if slot < parameter.span.stop)
            own = np.flatnonzero(owners == owner.name)
            se[own[slot - owner.start] if len(own) == owner.size else own] = np.nan
    rows = np.flatnonzero(np.isin(owners, [parameter.name for parameter in used]))
    assert estimate is not None
    table.iloc[rows, 0], table.iloc[rows, 1] = estimate[rows], se[rows]
    if unsure := [labels[row] for row in rows if np.isnan(se[row])]:
        warn(
            f"The likelihood has no peak inside the bounds in {first_few(unsure)}: it is flat, or rises to an "
            "edge. Their standard errors are NaN, and their estimates only where the search stopped."
        )
    return table


def _posterior(model: Target, run: xr.Dataset, labels: list[str]) -> np.ndarray:
    table = summary(run.drop_vars([n for n, v in run.data_vars.items() if v.ndim and n not in model.parameters]))
    if missing := [label for label in labels if label not in table.index]:
        raise ValueError(f"The run has no draws of {first_few(missing)}. Pass a run of this model.")
    return table.loc[labels, ["mean", "sd"]].to_numpy()


def _peak(loss: Objective, free: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The minimum, axes whose outer product is its covariance, and which coordinates have no minimum.

    Searching and differencing along the last round's axes makes the result independent of units.
    """
    axes = np.diag(_widths(loss, free))
    for _ in range(2):
        free = _descend(loss, free, axes)
        axes = np.diag(_widths(loss, free))
    lowest = loss(free)
    doubtful = np.array([min(loss(free + axis), loss(free - axis)) - lowest < 1e-3 for axis in axes])
    widths, axes = np.diag(axes), axes[:, ~doubtful]
    if doubtful.all():
        return free, axes, doubtful
    for _ in range(3):
        curvatures, turn = np.linalg.eigh(_hessian(loss, free, axes))
        axes = axes @ turn / np.sqrt(np.maximum(curvatures, 1e-4))
        is_sound = np.array([_is_unit_bowl(loss, free, axis) for axis in axes.T])
        free = _descend(loss, free, axes[:, curvatures > 1e-7])
        if is_sound.all() and np.allclose(curvatures, 1, atol=0.01):
            break
    for axis in axes.T[~is_sound]:
        doubtful |= np.abs(axis / widths) > 1e-3 * np.abs(axis / widths).max()
    return free, axes[:, is_sound], doubtful


def _descend(loss: Objective, free: np.ndarray, axes: np.ndarray) -> np.ndarray:
    if not axes.size:
        return free
    found = minimize(lambda w: loss(free + axes @ w), np.zeros(axes.shape[1]), jac="3-point", tol=1e-7)
    return free + axes @ found.x if found.fun <= loss(free) else free


def _widths(loss: Objective, free: np.ndarray) -> np.ndarray:
    """Along each coordinate, about how far it is to where the curvature costs half a unit."""
    lowest, widths = loss(free), np.ones(free.size)
    for index in range(free.size):
        move = np.eye(1, free.size, index)[0]
        for direction in (0.5, 2.0):
            for _ in range(60):
                bend = abs(loss(free + widths[index] * move) + loss(free - widths[index] * move) - 2 * lowest)
                if (bend <= 1) if direction < 1 else (bend > 0.25):
                    break
                widths[index] *= direction
        widths[index] /= 2
    return widths


def _hessian(loss: Objective, free: np.ndarray, axes: np.ndarray, step: float = 1e-2) -> np.ndarray:
    lowest = loss(free)

    def bend(move: np.ndarray) -> float:
        return (loss(free + step * move) + loss(free - step * move) - 2 * lowest) / step**2

    hessian = np.diag([bend(axis) for axis in axes.T])
    for i, j in combinations(range(len(hessian)), 2):
        hessian[i, j] = hessian[j, i] = (bend(axes[:, i] + axes[:, j]) - hessian[i, i] - hessian[j, j]) / 2
    return np.where(np.isfinite(hessian), hessian, 0.0)


def _is_unit_bowl(loss: Objective, free: np.ndarray, axis: np.ndarray) -> bool:
    """Whether the loss rises as a unit quadratic at two scales, which a curved ridge does not."""
    lowest = loss(free)
    return all(0.5 < (loss(free + t * axis) + loss(free - t * axis) - 2 * lowest) / t**2 < 2 for t in (0.01, 0.1))
