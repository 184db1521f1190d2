"""Finding the parameters in which a prior has no finite integral."""

import math
from contextlib import suppress

import numpy as np

from xrmcmc.errors import first_few
from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.jax import JaxFunction
from xrmcmc.models.parameters import LARGEST_INTEGER, Placed
from xrmcmc.models.target import Transformed
from xrmcmc.models.transforms import FREE, constrain, to_free
from xrmcmc.sampling.density import Density

_MOST_ELEMENTS = 12  # Of one parameter.
_FAR = (1e30, 1e60)
_FAR_LOGARITHMS = (100.0, 200.0)


def require_proper(prior: Density, start: np.ndarray) -> None:
    if names := improper_in(prior, start):
        raise ValueError(
            f"The prior is improper in {first_few(names)}, so there are no prior draws. "
            "Give each parameter a proper prior, or bounds on both sides."
        )


def improper_in(prior: Density, start: np.ndarray) -> list[str]:
    """The parameters along which the prior's mass does not thin out, with the others held at a start.

    A prior that is improper only along a combination of parameters is not found. Its chains never settle.
    """
    return [name for name, parameter in prior.target.parameters.items() if _is_improper(prior, parameter, start)]


def _is_improper(prior: Density, parameter: Placed, start: np.ndarray) -> bool:
    table, target = parameter.table, prior.target
    is_hidden = isinstance(target, Transformed) and parameter.name in target.transformed
    rows = np.unique(np.linspace(0, len(table) - 1, min(len(table), _MOST_ELEMENTS)).astype(int))
    for row, sign in ((row, sign) for row in rows for sign in (1, -1)):
        distances = _FAR if table["kind"][row] == FREE and not is_hidden else _FAR_LOGARITHMS
        if parameter.is_integer:
            is_open = sign * table["upper" if sign > 0 else "lower"][row] >= LARGEST_INTEGER / 2
            if not (is_open and _may_take_any_integer(prior, parameter)):
                continue
            distances = (1e9, 1e12)
        near, far = (_mass(prior, parameter, start, row, sign * distance) for distance in distances)
        if math.isfinite(near) and far >= near - 1e-6:
            return True
    return False


def _may_take_any_integer(prior: Density, parameter: Placed) -> bool:
    """A plain function might loop over so large a number."""
    function = prior.prepared.density.functions[0]
    return isinstance(function, GraphFunction | JaxFunction) or parameter.name not in function.names


def _mass(prior: Density, parameter: Placed, start: np.ndarray, row: int, place: float) -> float:
    """The log mass in proportion to the distance, with one free coordinate moved far out."""
    free, position = to_free(parameter.table, start), start.copy()
    free[row] = place
    if (jacobian := constrain(parameter.table, free, position)) > -math.inf:
        with suppress(Exception):  # Nobody wrote the function for such values.
            # Far along a logarithm, a gamma with a small shape falls more slowly than the distance grows.
            return prior(position) + jacobian + (math.log(abs(place)) if abs(place) > _FAR_LOGARITHMS[1] else 0)
    return -math.inf
