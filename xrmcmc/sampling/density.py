"""A target as the sampler calls it: its adaptors, which are kept with it, and the checks of its functions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xrmcmc.models.functions import GraphFunction, describe
from xrmcmc.models.parameters import Placed, unpack
from xrmcmc.models.target import Target, Transformed, likelihood_of
from xrmcmc.models.transforms import to_declared, to_free
from xrmcmc.models.validation import attempt
from xrmcmc.sampling._native import adaptors
from xrmcmc.sampling._native.adaptors import Adaptor
from xrmcmc.sampling._native.assumptions import require_assumptions
from xrmcmc.sampling.steps.base import Step


class Prepared:
    """What a target keeps from one call of `sample` to the next, so that the second compiles and checks nothing."""

    def __init__(self, target: Target) -> None:
        parameters = list(target.parameters.values())
        self.gradient = adaptors.for_gradient(target.gradient, parameters) if target.gradient else None
        self.density = self.gradient if self.gradient and not target.terms else adaptors.for_density(target.terms)
        self.likelihoods: dict[tuple[int, ...], Adaptor] = {}  # By shape.
        self.updates: dict[tuple[str, int, tuple[str, ...]], Adaptor] = {}  # By role, function and parameters.
        self.sweeps: dict[tuple[str, ...], Sequence[Step]] = {}  # By description, for `extend`.
        self.checksum = target.data_checksum()
        self.is_gradient_checked = isinstance(target.gradient, GraphFunction)  # Nobody wrote it by hand.
        self.is_weighted = False  # Whether the density lacks some of the model's likelihood.
        self.partials: dict[Any, Any] = {}  # What `tempering.partial` has made of the target.


class Density:
    """Evaluates a target from Python, by the same lines that its chains run."""

    def __init__(self, target: Target) -> None:
        require_assumptions()
        self.target = target
        target.prepared = target.prepared or Prepared(target)
        self.prepared: Prepared = target.prepared
        self.require_data_unchanged()

    def __call__(self, position: np.ndarray) -> float:
        """The log density, without Jacobians."""
        return self.prepared.density(position, np.zeros(position.size))

    def with_gradient(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density and its gradient, which is 0 for integers."""
        assert self.prepared.gradient is not None
        gradient = np.zeros(position.size)
        return self.prepared.gradient(position, gradient), gradient

    def pointwise(self, position: np.ndarray) -> np.ndarray:
        return attempt(likelihood_of(self.target), position)

    def describe(self, position: np.ndarray) -> str:
        if isinstance(self.target, Transformed):
            values = self.target.expand(position[None])
            return describe({name: values[name][0] for name in self.target.parameters})
        return describe(unpack(self.target.parameters, position))

    def likelihood(self, shape: tuple[int, ...]) -> Adaptor:
        if shape not in self.prepared.likelihoods:
            self.prepared.likelihoods[shape] = adaptors.for_likelihood(likelihood_of(self.target), shape)
        return self.prepared.likelihoods[shape]

    def update(self, step: Step) -> Adaptor | None:
        """The adaptor of a step's conditional or proposal."""
        if step.function is None:
            return None
        role, function = step.function
        key = role, id(function), step.names  # The entry keeps the function alive, so its id is never reused.
        if key not in self.prepared.updates:
            self.prepared.updates[key] = adaptors.for_update(self.target.bind(role, function), step.moved(self.target))
        return self.prepared.updates[key]

    def require_data_unchanged(self) -> None:
        """Compiled code has a few ways to write even to a read-only array."""
        if self.target.jit and self.target.data_checksum() != self.prepared.checksum:
            raise ValueError("A function changed the model's data in place. Make it work on a copy, in a new Model.")

    def repeatable(self, position: np.ndarray) -> float:
        """The log density, which must be the same twice, and the same as comes with the gradient."""
        first, second = self(position), self(position)
        if math.isfinite(first) and not math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-9):
            raise ValueError(
                f"The log density was {first} and then {second} at the same {self.describe(position)}. "
                "It must not be random, nor change its data in place."
            )
        if self.target.gradient and self.target.terms and math.isfinite(first):
            other = self.with_gradient(position)[0]
            if not math.isclose(first, other, rel_tol=1e-9, abs_tol=1e-7):
                roles = " + ".join(term.role for term in self.target.terms)
                raise ValueError(
                    f"value_and_gradient gives a log density of {other}, but {roles} gives {first}, "
                    f"at {self.describe(position)}. They must agree, constants included."
                )
        return first

    def require_right_gradient(self, start: np.ndarray) -> None:
        """Compare the gradient with finite differences near a start, once per target."""
        if self.target.gradient is None or self.prepared.is_gradient_checked:
            return
        rng = np.random.default_rng(0)
        for parameter in self.target.parameters.values():
            if parameter.is_integer:
                continue
            free, size = to_free(parameter.table, start), len(parameter.table)
            # Move off the start, where symmetry may hide an error and a kink may feign one.
            free = free + rng.uniform(0.01, 0.1, size) * np.clip(np.abs(free), 1e-3, 1)
            directions = [np.eye(1, size, i)[0] for i in rng.permutation(size)[:20]]
            for direction in directions + [rng.normal(size=size)] * (size > 20):
                self._compare_slopes(parameter, start, free, direction)
        self.prepared.is_gradient_checked = True

    def _compare_slopes(self, parameter: Placed, start: np.ndarray, free: np.ndarray, direction: np.ndarray) -> None:
        here = to_declared(parameter.table, free, start)
        if here is None:
            return
        lp, gradient = self.with_gradient(here)
        mismatch = None
        for step in (1e-5, 1e-7, 1e-3, 1e-9, 1e-11):  # No one step suits every scale, so any may agree.
            ahead, behind = (to_declared(parameter.table, free + sign * step * direction, start) for sign in (1, -1))
            if ahead is None or behind is None:
                continue
            rise = self.with_gradient(ahead)[0] - self.with_gradient(behind)[0]
            with np.errstate(all="ignore"):
                claimed = float(gradient @ (ahead - behind))
            error, rounding = abs(rise - claimed), 1e-13 * (1 + abs(lp))
            if not math.isfinite(error):
                continue
            if error <= 1e-3 * abs(claimed) + (0 if mismatch else rounding):
                return
            if mismatch is None:
                element = int(np.argmax(np.abs(ahead - behind)))
                moved = (ahead - behind)[element]
                mismatch = element - parameter.start, claimed / moved, rise / moved
        if mismatch:
            index = [int(i) for i in np.unravel_index(mismatch[0], parameter.shape)]
            raise ValueError(
                f"The gradient in {parameter.name}{index or ''} is wrong: value_and_gradient gives a slope of "
                f"{mismatch[1]:.6g} where finite differences give {mismatch[2]:.6g}, at {self.describe(here)}. "
                "Differentiate in the declared values, with no Jacobian, in the order of the parameters."
            )
