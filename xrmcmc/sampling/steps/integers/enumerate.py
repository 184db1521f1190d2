"""The step that draws bounded integers exactly, and the rule for when it is the default."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.parameters import Placed, coordinates_of
from xrmcmc.models.target import Target
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling.steps.base import Setting, Step, name_of
from xrmcmc.sampling.steps.integers.owners import owners_of, summands_of

MOST_VALUES = 10_000  # Of one element.
MOST_DEFAULT_CALLS = 256  # What the default may spend on one parameter in an iteration,
FEW_VALUES = 10  # unless no element has more values than this.


class Enumerate(Step):
    """Draw bounded integers exactly, by computing the density at each of their values.

    It cannot stick between two distant values, as a random walk can, and has nothing to adapt.

    Parameters
    ----------
    names : str or sequence of str
        The `Integer` parameters to draw. Each element needs both bounds, and at most 10,000 values.
    terms : callable, optional
        For elements that are independent of each other given the other parameters. ``terms(...)`` returns an array
        in the parameter's shape, or a tuple of them for several names. Each entry is the sum of all parts of the log
        density, of the prior as well as the likelihood, that depend on that element. Arguments are matched by name.

    Notes
    -----
    Without `terms`, each element in turn costs one call of the density for each of its other values. With `terms`,
    all elements together cost one call of `terms` for each value, and one of the density. PyMC's and NumPyro's
    models, and those with ``autodiff="pytensor"``, get terms automatically where the elements are independent.

    The terms are compared with the density before the first move and at every move, and a difference is an error.
    A chain whose likelihood is tempered or partly left out does not use them.

    It is the default for a parameter whose elements have at most 10 values each, or 256 values in all, or 256 each
    if it gets terms automatically.

    Examples
    --------
    >>> def terms(occupied, psi, seen):
    ...     return np.where(occupied, np.log(psi * 0.5), np.where(seen, -np.inf, np.log1p(-psi)))
    >>> Enumerate("occupied", terms)
    Enumerate(['occupied'], terms=terms)
    """

    def __init__(self, names: str | Sequence[str], terms: Callable[..., Any] | None = None) -> None:
        super().__init__(names)
        self.terms = terms
        self._owners: np.ndarray | None = None  # Those of the target's summands, if they stand in for `terms`.

    def options(self) -> dict[str, Any]:
        if self.terms is not None:
            return {"terms": name_of(self.terms)}
        return {} if self._owners is None else {"terms": "automatic"}

    @property
    def is_declared(self) -> bool:
        return True

    @property
    def function(self) -> tuple[str, Callable[..., Any]] | None:
        return None if self.terms is None else ("terms", self.terms)

    def plan(self, target: Target) -> list[Step]:
        moved = [parameter for parameter in self.moved(target) if parameter.size]
        for parameter in moved:
            if not parameter.is_integer or _counts([parameter]).max() > MOST_VALUES:
                raise ValueError(
                    f"Enumerate needs an Integer with both bounds and at most {MOST_VALUES:,} values, but "
                    f"{parameter.name} is {parameter.declaration}. Bound it, or leave it to Metropolis or Slice."
                )
        return [self] if self.terms is not None else [self._alone(parameter, target) for parameter in moved]

    def _alone(self, parameter: Placed, target: Target) -> Step:
        step = copy.copy(self)
        step.names, step._owners = (parameter.name,), owners_of(target, parameter)
        return step

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        from xrmcmc.sampling._native import adaptors
        from xrmcmc.sampling.steps.integers import enumerate_kernel as kernel

        free, most = kernel.Coordinates(setting.parameters), int(_counts(setting.parameters).max())
        terms, written, owners = setting.update, np.empty(0), np.empty(0, np.int64)
        if self.terms is not None:  # Like a conditional's draw, each term is written in its element's place.
            owners = np.full(setting.target.size, -1)
            owners[free.table["slot"]] = np.arange(len(free.table))
        elif self._owners is not None:
            summands, owners, written = summands_of(setting.target), self._owners, np.zeros(self._owners.size)
            assert summands is not None
            is_graph = isinstance(summands, GraphFunction)
            adaptor = adaptors.for_density([summands]) if is_graph else adaptors.for_likelihood(summands, written.shape)
            terms = setting.bind(adaptor, written)
        return kernel.enumerate_values, kernel.EnumerateState(
            free=free,
            heights=(len(free.table) if owners.size else 1, most),
            weights=(most,),
            terms=terms,
            written=written,
            owners=owners,
            is_users=self.terms is not None,
        )

    def objection(self, state: Any, target: Target) -> str:
        if not state.objects:
            return ""
        move = "When all elements move at once"
        if state.element >= 0:
            slot = state.free.table["slot"][state.element]
            parameter = next(p for p in self.moved(target) if p.span.start <= slot < p.span.stop)
            index = [int(i) for i in np.unravel_index(slot - parameter.start, parameter.shape)]
            move = f"When {parameter.name}{index or ''} alone moves to {state.value:.0f}"
        return (
            f"The terms of {self} disagree with the model. {move}, they change by {state.by_terms:.6g}, but the log "
            f"density by {state.by_density:.6g}. An element's term must hold every part of the prior and the "
            "likelihood that depends on it, and depend on no other element that the step draws. If the elements "
            "depend on each other, leave out terms=."
        )


def _counts(parameters: Sequence[Placed]) -> np.ndarray:
    """How many values each element has."""
    table = coordinates_of(parameters)
    return table["upper"] - table["lower"] + 1


def is_worth_enumerating(target: Target, parameter: Placed) -> bool:
    """Whether a parameter is an integer with so few values that `Enumerate` is its default."""
    if not parameter.is_integer or (counts := _counts([parameter])).max() > MOST_DEFAULT_CALLS:
        return False
    return counts.max() <= FEW_VALUES or counts.sum() <= MOST_DEFAULT_CALLS or owners_of(target, parameter) is not None
