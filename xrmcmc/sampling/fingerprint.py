"""How a later call knows that it has the model of a stored run.

Runs keep their fingerprint, so a key must keep its meaning in every later release, and a new key must be optional.
"""

import math
import sys
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import CodeType
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.models.target import Transformed
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.steps.base import Step

OTHER_FUNCTIONS = "other functions, or other values in them"
COMPARED_DRAWS = 4  # Per chain.


def _code_text(code: CodeType) -> str:
    # A set's order varies between processes, so sets are left to the probes.
    constants = [_code_text(c) if isinstance(c, CodeType) else c for c in code.co_consts if type(c) is not frozenset]
    return repr((code.co_code, constants, code.co_names))


def _declared(density: Density, sweep: Sequence[Step]) -> dict[str, Any]:
    """The keys that need no call of a function."""
    target = density.target
    updates = [adaptor.functions[0] for step in sweep if (adaptor := density.update(step))]
    functions = [function for function in (*target.terms, target.gradient, *updates) if function]
    codes = [getattr(function.python, "__code__", None) for function in functions]
    declared: list[Any] = [(p.name, p.declaration, p.shape, p.dims) for p in target.parameters.values()]
    declared += [(name,) for name in getattr(target, "derived", ())]
    labels = {dim: labels.tolist() for dim, labels in target.coords.items()}
    return {
        "parameters": zlib.crc32(repr((declared, labels, target.records_log_lik)).encode()),
        "data": density.prepared.checksum,
        "steps": [repr(step) for step in sweep if step.names],  # Tempering names none, and is among the settings.
        "code": {sys.implementation.cache_tag: zlib.crc32(repr([c and _code_text(c) for c in codes]).encode())},
    }


def _update(density: Density, step: Step, position: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """Where a step's function moves from a position with a fixed seed, and all that it returns."""
    adaptor, new = density.update(step), position.copy()
    assert adaptor is not None
    hastings = adaptor(position, new, np.random.Generator(np.random.SFC64(0)))
    return new, [*(value for p in step.moved(density.target) for value in new[p.span].tolist()), hastings]


def _probed(density: Density, sweep: Sequence[Step], start: np.ndarray) -> dict[str, list[float]]:
    """What each function gives at a start, which globals and closures affect too."""
    probes = [density.repeatable(start)]
    if density.target.records_log_lik:
        probes.append(float(np.nansum(density.pointwise(start))))
    for step in sweep:
        if adaptor := density.update(step):
            first, second = (_update(density, step, start)[1] for _ in range(2))
            if first != second and not np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True):
                raise ValueError(
                    f"{adaptor.label} gave two results from one generator state. "
                    "Draw only from its first argument, as in rng.normal(), and leave the data unchanged."
                )
            probes.append(sum(first))
    # A start such as 0 can hide a constant, and without a density the stored draws cannot reveal it either.
    # So conditionals are also followed for two sweeps, to a position that is nothing special.
    position, conditionals = start, []
    with suppress(Exception):  # The chains will meet the same fault, and report it with their draws.
        for step in [step for step in sweep if not step.needs_density] * 2:
            position, drawn = _update(density, step, position)
            if not all(parameter.allows(position) for parameter in step.moved(density.target)):
                break
            conditionals.append(sum(drawn))
    density.require_data_unchanged()
    return {"probes": probes, "conditionals": conditionals}


def fingerprint_of(density: Density, sweep: Sequence[Step], start: np.ndarray) -> dict[str, Any]:
    """The model and steps, in a form that JSON can hold. Taking it checks every function at the start."""
    return {**_declared(density, sweep), "start": start.tolist(), **_probed(density, sweep, start)}


def model_difference(density: Density, sweep: Sequence[Step], stored: Mapping[str, Any]) -> str:
    """What a stored run was sampled with that this call lacks, the likeliest cause only. Empty if nothing."""
    ours = _declared(density, sweep)
    for key in ("parameters", "data"):
        if ours[key] != stored[key]:
            return f"other {key}"
    if ours["steps"] != stored["steps"]:
        return f"the steps {', '.join(stored['steps'])}"
    if any(stored["code"].get(python, code) != code for python, code in ours["code"].items()):
        return OTHER_FUNCTIONS
    for key, results in _probed(density, sweep, np.array(stored["start"], dtype=float)).items():
        earlier = stored.get(key, results)
        if len(earlier) != len(results) or not np.allclose(results, earlier, rtol=1e-11, atol=1e-11, equal_nan=True):
            return OTHER_FUNCTIONS
    return ""


def keeps_density(density: Density, position: np.ndarray, lp: float) -> bool:
    """Whether the log density at a position is still what was stored. One that is not finite tells nothing."""
    return not math.isfinite(lp) or math.isclose(density(position), lp, rel_tol=1e-12, abs_tol=1e-6)


def values_at(run: xr.Dataset, names: Sequence[str], chain: int, draw: int) -> dict[str, np.ndarray]:
    """One draw, read without loading the others."""
    return {name: run.variables[name].isel({CHAIN: chain, DRAW: draw}).values for name in names}


def explains_draws(density: Density, run: xr.Dataset) -> bool:
    """Whether the model gives the stored log density and likelihood at some draws of each chain, the last included."""
    target, count = density.target, run.sizes[DRAW]
    variables = target.variables()
    stored = [name for name in (LOG_DENSITY, "log_lik") if name in run.variables and DRAW in run.variables[name].dims]
    # Near a bound, a stored value does not give back its position exactly. A graph has no globals to hide a change.
    if not stored or not count or isinstance(target, Transformed):
        return True
    draws = np.unique(np.linspace(0, count - 1, COMPARED_DRAWS).astype(int)).tolist()
    for chain in range(run.sizes[CHAIN]):
        for draw in draws:
            values = values_at(run, [*(variable.name for variable in variables), *stored], chain, draw)
            position = target.position(values)
            if not keeps_density(density, position, float(values.get(LOG_DENSITY, np.nan))):
                return False
            derived = target.expand(position[None])
            if not all(np.allclose(derived[name][0], values[name], 1e-9, 1e-9, equal_nan=True) for name in derived):
                return False
            if "log_lik" in stored:
                terms, earlier = density.pointwise(position), values["log_lik"]
                if terms.shape != earlier.shape or not np.allclose(terms, earlier, 1e-9, 1e-9, equal_nan=True):
                    return False
    return True
