"""Draws from the user's full conditionals."""

from collections.abc import Callable, Sequence
from typing import Any

from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling.steps.base import Setting, Step, name_of


class Gibbs(Step):
    """Draw parameters from their full conditional distribution.

    Parameters
    ----------
    names : str or sequence of str
        The parameters to draw.
    conditional : callable
        ``conditional(rng, ...)`` returns the new value, or a tuple of them for several names. Its other
        arguments are matched by name. Take all randomness from `rng`, a NumPy Generator, so that the seed
        repeats the run.

    Notes
    -----
    A model that has only Gibbs steps needs no density. A draw outside the parameter's declaration is an
    error, as is one where the model's density is zero.

    References
    ----------
    Gelfand and Smith (1990). Sampling-based approaches to calculating marginal densities. Journal of the
    American Statistical Association 85(410). doi:10.1080/01621459.1990.10476213

    Examples
    --------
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

    @property
    def function(self) -> tuple[str, Callable[..., Any]]:
        return "conditional", self.conditional

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        from xrmcmc.sampling.steps.declared_kernel import Coordinates, UpdateState, gibbs

        free = Coordinates(setting.parameters)
        return gibbs, UpdateState(free=free, update=setting.update, statistics=setting.statistics)
