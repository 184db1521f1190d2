"""The range of a discrete variable, so that no step proposes a value that would index past an array's end."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm

from xrmcmc.models.parameters import Integer

_COUNTS = (pm.Poisson, pm.NegativeBinomial, pm.DiscreteWeibull)
# From a distribution's parameters to its least and greatest values.
_RANGES: dict[Any, Callable[..., tuple[Any, Any]]] = {
    pm.Bernoulli: lambda p: (0, 1),
    pm.Categorical: lambda p: (0, p.shape[-1] - 1),
    pm.DiscreteUniform: lambda lower, upper: (lower, upper),
    pm.Binomial: lambda n, p: (0, n),
    pm.BetaBinomial: lambda n, alpha, beta: (0, n),
    pm.HyperGeometric: lambda good, bad, n: (0, n),
    pm.Geometric: lambda p: (1, None),
    **dict.fromkeys(_COUNTS, lambda *_: (0, None)),
}


def integer_like(variable: Any, shape: tuple[int, ...], fixed: Callable[[Any], np.ndarray | None]) -> Integer:
    """The declaration of a discrete variable. `fixed` gives an expression's value, unless parameters change it."""
    op = variable.owner.op
    if getattr(op, "ndim_supp", 0):
        raise ValueError(
            f"The elements of the discrete {variable.name!r} are tied together, so they cannot move one at a time. "
            "Write it as a sequence of scalar variables, or sum it out."
        )
    rule = next((rule for kind, rule in _RANGES.items() if isinstance(op, kind)), None)
    ends = rule(*op.dist_params(variable.owner)) if rule else (None, None)
    found = [end if end is None or isinstance(end, int) else fixed(end) for end in ends]
    lower, upper = (np.broadcast_to(no if end is None else end, shape) for end, no in zip(found, (-np.inf, np.inf)))
    # A declaration needs two values. Where there is one, the density refuses the other.
    return Integer(lower=lower, upper=np.maximum(upper, lower + 1), shape=shape)
