"""Draws from the user's full conditionals."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.model import Model
from xrmcmc.sampling.steps.base import Step, name_of, random_function

if TYPE_CHECKING:
    from xrmcmc.numerics.compiled import Kernel
    from xrmcmc.sampling.chain import Runner


class Gibbs(Step):
    """Draw parameters from their full conditional, `conditional(rng, ...)`.

    Its other arguments are matched by name. It returns the new value, or a tuple of them for several
    names. Take all randomness from `rng`, a NumPy Generator, so that the seed repeats the run.

    >>> def draw_x(rng, y):
    ...     return rng.normal(0.5 * y, 0.75**0.5)
    >>> Gibbs("x", draw_x)
    Gibbs(['x'], conditional=draw_x)
    """

    needs_density = False

    def __init__(self, names: str | Sequence[str], conditional: Callable[..., Any]) -> None:
        super().__init__(names)
        self.conditional = conditional

    def options(self) -> dict[str, Any]:
        return {"conditional": name_of(self.conditional)}

    @property
    def is_declared(self) -> bool:
        return True

    def function(self, model: Model) -> UserFunction:
        return random_function(model, "conditional", self.conditional)

    def build(self, runner: "Runner", size: int) -> tuple["Kernel", Any]:
        from xrmcmc.sampling.steps.declared_kernel import Declared, gibbs

        return gibbs, Declared(function=runner.bind_update(self))
