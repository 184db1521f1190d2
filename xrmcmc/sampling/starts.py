"""Starting values: the user's, or random ones."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from xrmcmc.models.functions import describe
from xrmcmc.models.parameters import coordinates_of
from xrmcmc.models.target import Target, Transformed
from xrmcmc.models.transforms import WHOLE, to_declared, to_free
from xrmcmc.sampling.adaptation.climb import RADIUS
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.integers.starts import IntegerSearch

RADII = [RADIUS] * 40 + [0.5, 10.0, 0.05, 100.0, 1000.0] * 32  # How far from zero each try may lie.


def _random_free(table: np.ndarray, rng: np.random.Generator, radius: float) -> np.ndarray:
    """Integers are drawn from their whole range if it is under a million, and otherwise near zero."""
    free = rng.uniform(-radius, radius, len(table))
    if (whole := table["kind"] == WHOLE).any():
        lower, upper = table["lower"][whole], table["upper"][whole]
        middle = np.where(upper - lower < 1e6, (lower + upper) // 2, np.clip(0, lower, upper))
        reach = np.where(upper - lower < 1e6, np.inf, math.ceil(2 * radius))
        free[whole] = rng.uniform(np.maximum(lower, middle - reach), np.minimum(upper, middle + reach) + 1)
    return free


def _around(centre: np.ndarray, table: np.ndarray, rng: np.random.Generator, radius: float) -> np.ndarray:
    """The same around a target's own centre. The narrowest tries leave its integers where they are."""
    whole, moved = table["kind"] == WHOLE, table.copy()
    moved["lower"], moved["upper"] = table["lower"] - centre, table["upper"] - centre
    return centre + np.where(whole & (radius < 1), 0, _random_free(moved, rng, radius))


def _given(target: Target, sweep: Sequence[Step], init: Mapping[str, Any]) -> np.ndarray:
    """The user's starting values, flat, with NaN for the others."""
    flat = np.full(target.size, np.nan)
    for name, value in init.items():
        parameter = target.parameters[name]
        flat[parameter.span] = np.ravel(value)
        if not parameter.allows(flat):
            raise ValueError(f"The start {describe({name: value})} lies outside {parameter.declaration}.")
        is_transformed = any(name in step.names and not step.is_declared for step in sweep)
        if is_transformed and not np.isfinite(to_free(parameter.table, flat)).all():
            raise ValueError(
                f"The start {describe({name: value})} is on the edge of {parameter.declaration}. Move it inside."
            )
    return flat


def _objection(density: Density, flat: np.ndarray) -> str:
    """Why a chain cannot start here, or nothing."""
    target = density.target
    lp, gradient = density.with_gradient(flat) if target.gradient and not target.terms else (density(flat), None)
    if lp == math.inf:
        raise ValueError(f"The log density is +inf at the start {density.describe(flat)}. It must be finite, or -inf.")
    if not lp > -math.inf:
        return f"The log density is {lp}"
    if target.gradient and gradient is None:
        gradient = density.with_gradient(flat)[1]
    return "" if gradient is None or np.isfinite(gradient).all() else "The gradient is not finite"


def find_starts(
    density: Density,
    sweep: Sequence[Step],
    inits: Sequence[Mapping[str, Any]],
    rngs: Sequence[np.random.Generator],
) -> list[np.ndarray]:
    """One position per chain. What `init` leaves out is uniform on (-2, 2) on the free scale, then wider.

    Where random integers do not do, `IntegerSearch` looks for others.
    """
    target = density.target
    table, starts = coordinates_of(target.parameters.values()), []
    scatter = partial(_around, target.centre) if isinstance(target, Transformed) else _random_free
    for chain, (init, rng) in enumerate(zip(inits, rngs)):
        given = _given(target, sweep, init)
        is_open = np.isnan(given)
        flat, objection = given, "A parameter rounds to its bound"
        search = IntegerSearch(density, sweep, is_open, rng)
        tries = (to_declared(table, scatter(table, rng, r), given) for r in RADII) if is_open.any() else iter([given])
        for drawn in search.among(np.where(is_open, drawn, given) for drawn in tries if drawn is not None):
            flat = drawn
            if not (objection := _objection(density, flat)):
                starts.append(flat)
                break
        else:
            tried = f", and at {len(RADII) - 1} other random starts" if is_open.any() else ""
            found = f"{objection} at chain {chain}'s start {density.describe(flat)}{tried}."
            advice = "an init= where it is finite, and declare each parameter's bounds."
            if doubts := target.doubts():
                raise ValueError(f"{doubts} {found} If the model allows for NaN, give {advice}")
            raise ValueError(f"{found} Give {advice}")
    return starts
