"""What every step provides, and what it is given to build one chain's state."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from xrmcmc.errors import require_choice
from xrmcmc.models.parameters import Placed
from xrmcmc.models.target import Target
from xrmcmc.numerics.compiled import Kernel


class Setting(NamedTuple):
    """What one chain gives a step to build its state from."""

    parameters: list[Placed]  # Those that the step moves.
    warmup: int
    statistics: np.ndarray  # Where the kernel writes the step's `statistics`, in their order.
    update: Any  # The callback of the step's `function`, if it has one.
    gradient: Any  # If the step `needs_gradient`, the callback that gives the density and writes to `slopes`.
    slopes: np.ndarray
    target: Any = None
    bind: Any = None  # From an adaptor and the vector that it is to write to, this chain's callback.


class Step:
    """An update of some parameters. It holds settings only; each chain builds its own state from it.

    The state is a `Struct`, whose `SAVED` fields are what a checkpoint keeps.
    """

    statistics: ClassVar[Mapping[str, type]] = {}  # What the run records of each draw, with its type.
    needs_density: ClassVar[bool] = True
    needs_gradient: ClassVar[bool] = False
    can_diverge: ClassVar[bool] = False

    def __init__(self, names: str | Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)
        if not self.names or len(set(self.names)) != len(self.names):
            raise ValueError(f"{type(self).__name__} takes a name or a list of distinct names, not {names!r}.")

    def __repr__(self) -> str:
        options = [f"{name}={value}" for name, value in self.options().items()]
        return f"{type(self).__name__}({', '.join([repr(list(self.names)), *options])})"

    def options(self) -> dict[str, Any]:
        """The settings that differ from the defaults; a function's name stands for it."""
        return {}

    def attributes(self) -> dict[str, Any]:
        """What the step adds to the run's attributes."""
        return {}

    @property
    def is_declared(self) -> bool:
        """Whether it works on declared values rather than the free scale, and so may start on a bound."""
        return False

    @property
    def function(self) -> tuple[str, Callable[..., Any]] | None:
        """The user's conditional or proposal, after its role."""
        return None

    def moved(self, target: Target) -> list[Placed]:
        """The parameters that it updates."""
        for name in self.names:
            require_choice(f"parameter in {type(self).__name__}:", name, target.parameters)
        return [target.parameters[name] for name in self.names]

    def plan(self, target: Target) -> list["Step"]:
        """The steps that do this one's work on the target, or an error if it cannot."""
        return [self]

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        """The kernel, and one chain's state for it. Kernels are imported only here, since they import Numba."""
        raise NotImplementedError

    def improve_start(self, chain: Any, state: Any, centre: np.ndarray) -> None:
        """Before warm-up, find the step's parameters a better start than their random one near the free `centre`."""

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        """Learn from the warm-up window just closed, if any, and prepare for those of these lengths."""

    def objection(self, state: Any, target: Target) -> str:
        """Why its kernel stopped the chain with the status `OBJECTED`, or nothing if it did not."""
        return ""


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
