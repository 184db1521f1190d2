"""Starting values: the user's, or random ones, and the checks of the model that need a position."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrmcmc.errors import require_choice
from xrmcmc.models import validation as trials
from xrmcmc.models.free_scale import new_block, to_declared, to_free
from xrmcmc.models.functions import describe
from xrmcmc.models.model import Model, shaped
from xrmcmc.models.parameters import WHOLE, Placed
from xrmcmc.models.transforms import Block
from xrmcmc.sampling.steps.base import Step

RADII = [2.0] * 40 + [0.5, 10.0, 0.05, 100.0, 1000.0] * 32


def _random_free(block: Block, rng: np.random.Generator, radius: float) -> np.ndarray:
    free = rng.uniform(-radius, radius, block.size)
    if (whole := block.kind == WHOLE).any():
        lower, upper = block.lower[whole], block.upper[whole]
        middle = np.where(upper - lower < 1e6, (lower + upper) // 2, np.clip(0, lower, upper))
        reach = np.where(upper - lower < 1e6, np.inf, math.ceil(2 * radius))
        free[whole] = rng.uniform(np.maximum(lower, middle - reach), np.minimum(upper, middle + reach) + 1)
    return free


def _given(model: Model, sweep: Sequence[Step], init: Mapping[str, Any]) -> np.ndarray:
    """The user's starting values, flat, with NaN for the others."""
    flat = np.full(model.size, np.nan)
    for name, value in init.items():
        require_choice("parameter in init:", name, model.parameters)
        parameter = model.parameters[name]
        array = shaped(parameter, value)
        if not parameter.declaration.allows(array):
            raise ValueError(f"The start {describe({name: array})} lies outside {parameter.declaration}.")
        flat[parameter.span] = array.ravel()
        is_transformed = any(name in step.names and not step.is_declared for step in sweep)
        if is_transformed and not np.isfinite(to_free(new_block([parameter], model.size), flat)).all():
            raise ValueError(
                f"The start {describe({name: array})} is on the edge of {parameter.declaration}. Move it inside."
            )
    return flat


def _objection(model: Model, flat: np.ndarray) -> str:
    values = model.unpack(flat)
    lp = trials.log_density(model, values)
    if lp == math.inf:
        raise ValueError(f"The log density is +inf at the start {describe(values)}. It must be finite, or -inf.")
    if not lp > -math.inf:
        return f"The log density is {lp}"
    if model.gradient and not np.isfinite(trials.value_and_gradient(model, values)[1]).all():
        return "The gradient is not finite"
    return ""


def find_starts(
    model: Model,
    sweep: Sequence[Step],
    inits: Sequence[Mapping[str, Any]],
    rngs: Sequence[np.random.Generator],
) -> list[np.ndarray]:
    """One flat start per chain. What `init` leaves out is uniform on (-2, 2) on the free scale, then wider."""
    block = new_block(model.parameters.values(), model.size)
    starts = []
    for chain, (init, rng) in enumerate(zip(inits, rngs)):
        given = _given(model, sweep, init)
        is_open = np.isnan(given)
        flat, objection = given, "A parameter rounds to its bound"
        for radius in RADII if is_open.any() else RADII[:1]:
            drawn = to_declared(block, _random_free(block, rng, radius)) if is_open.any() else given
            if drawn is not None:
                flat = np.where(is_open, drawn, given)
                if not (objection := _objection(model, flat)):
                    starts.append(flat)
                    break
        else:
            tried = f", and at {len(RADII) - 1} other random starts" if is_open.any() else ""
            raise ValueError(
                f"{objection} at chain {chain}'s start {describe(model.unpack(flat))}{tried}. "
                "Give an init= where it is finite, and declare each parameter's bounds."
            )
    return starts


def require_repeatable(model: Model, values: trials.Values) -> float:
    """The log density, which must be the same twice and by either route."""
    first, second = (trials.log_density(model, values) for _ in range(2))
    if not math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-9):
        raise ValueError(
            f"The log density was {first} and then {second} at the same {describe(values)}. "
            "It must not be random, nor change its data in place."
        )
    if model.gradient and model.terms:
        other = trials.value_and_gradient(model, values)[0]
        if not math.isclose(first, other, rel_tol=1e-9, abs_tol=1e-7):
            raise ValueError(
                f"value_and_gradient gives a log density of {other}, but {' + '.join(t.role for t in model.terms)} "
                f"gives {first}, at {describe(values)}. They must agree, constants included."
            )
    return first


def require_right_gradient(model: Model, start: np.ndarray) -> None:
    """Compare the gradient with finite differences near a start, once per model."""
    if model.gradient is None or "gradient checked" in model.cache:
        return
    rng = np.random.default_rng(0)
    for parameter in model.parameters.values():
        if parameter.is_integer:
            continue
        block = new_block([parameter], model.size)
        free = to_free(block, start)
        # Move off the start, where symmetry may hide an error and a kink may feign one.
        free = free + rng.uniform(0.01, 0.1, block.size) * np.clip(np.abs(free), 1e-3, 1)
        directions = [np.eye(1, block.size, i)[0] for i in rng.permutation(block.size)[:20]]
        for direction in directions + [rng.normal(size=block.size)] * (block.size > 20):
            _compare_slopes(model, parameter, block, free, direction)
    model.cache["gradient checked"] = True


def _compare_slopes(model: Model, parameter: Placed, block: Block, free: np.ndarray, direction: np.ndarray) -> None:
    here = to_declared(block, free)
    if here is None:
        return
    lp, gradient = trials.value_and_gradient(model, model.unpack(here))
    mismatch = None
    for step in (1e-5, 1e-7, 1e-3, 1e-9, 1e-11):  # No one step suits every scale, so any may agree.
        ahead, behind = (to_declared(block, free + sign * step * direction) for sign in (1, -1))
        if ahead is None or behind is None:
            continue
        high, low = (trials.value_and_gradient(model, model.unpack(flat))[0] for flat in (ahead, behind))
        with np.errstate(all="ignore"):
            claimed = float(gradient @ (ahead - behind))
        error, rounding = abs(high - low - claimed), 1e-13 * (1 + abs(lp))
        if not math.isfinite(error):
            continue
        if error <= 1e-3 * abs(claimed) + (0 if mismatch else rounding):
            return
        if mismatch is None:
            element = int(np.argmax(np.abs(ahead - behind)))
            moved = (ahead - behind)[element]
            mismatch = element - parameter.start, claimed / moved, (high - low) / moved
    if mismatch:
        index = [int(i) for i in np.unravel_index(mismatch[0], parameter.shape)]
        raise ValueError(
            f"The gradient in {parameter.name}{index or ''} is wrong: value_and_gradient gives a slope of "
            f"{mismatch[1]:.6g} where finite differences give {mismatch[2]:.6g}, at {describe(model.unpack(here))}. "
            "Differentiate in the declared values, with no Jacobian, in the order of the parameters."
        )
