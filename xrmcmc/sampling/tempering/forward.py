"""Independent draws from the prior of a model whose library can simulate it. A hierarchy's prior is a funnel."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from xrmcmc.models.functions import UserFunction, beside_graphs
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling._native import adaptors
from xrmcmc.sampling.steps.base import Setting, Step
from xrmcmc.sampling.steps.declared_kernel import Coordinates, UpdateState, metropolis_hastings

_TRIALS, _FEWEST_ALLOWED = 40, 10


class FromPrior(Step):
    """Takes every simulated draw that the prior allows. So one that breaks an ordering, say, is refused."""

    statistics: ClassVar[Mapping[str, type]] = {"accepted": float}

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        update = setting.bind(forward_adaptor(setting.target), setting.bind.trial)
        state = UpdateState(free=Coordinates(setting.parameters), update=update, statistics=setting.statistics)
        return metropolis_hastings, state


def forward_adaptor(prior: Any) -> adaptors.Adaptor | None:
    """That of a proposal from the prior, or None if the prior cannot be simulated."""
    made = prior.prepared.partials
    if "forward" not in made:
        made["forward"], simulator = None, prior.whole.parts().simulator
        if simulator:
            with suppress(Exception):  # A distribution may have no way to draw, and each library has its own error.
                made["forward"] = _adaptor(prior.whole, simulator())
    return made["forward"]


def _adaptor(target: Any, simulate: Any) -> adaptors.Adaptor | None:
    trials = [simulate(np.random.default_rng(seed)) for seed in range(_TRIALS)]
    allowed = [values for values in trials if np.isfinite(target.position(values)).all()]
    # A transform that projects its values would turn them into draws of something else.
    if len(allowed) < _FEWEST_ALLOWED or any(target.outside_support(values) for values in allowed):
        return None
    parameters = list(target.parameters.values())

    def from_prior(rng: np.random.Generator) -> tuple[Any, ...]:
        position = target.position(simulate(rng))
        return *(position[p.span].reshape(p.shape) for p in parameters), math.inf  # No ratio can outweigh that.

    return adaptors.for_update(beside_graphs(UserFunction("proposal", from_prior, target.parameters, {})), parameters)
