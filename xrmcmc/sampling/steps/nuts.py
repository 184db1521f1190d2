"""The no-U-turn sampler."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xrmcmc.errors import require_choice, require_count, require_probability
from xrmcmc.models.model import Model
from xrmcmc.sampling.steps.base import Step

if TYPE_CHECKING:
    from xrmcmc.numerics.compiled import Kernel
    from xrmcmc.sampling.chain import Runner

_DEFAULTS = {"target_accept": 0.9, "max_depth": 10, "metric": "auto"}


class NUTS(Step):
    """Multinomial NUTS, for a model with a gradient. Step size and metric adapt in warm-up only.

    `metric` is "diagonal", "dense", or "auto", which adds the strong correlations to a diagonal metric.
    Raise `target_accept` for smaller steps and fewer divergences.

    >>> NUTS(["mu", "tau"], target_accept=0.95)
    NUTS(['mu', 'tau'], target_accept=0.95)
    """

    statistics = ("energy", "accept_stat", "stepsize", "treedepth", "n_leapfrog")

    def __init__(
        self,
        names: str | Sequence[str],
        *,
        target_accept: float = 0.9,
        max_depth: int = 10,
        metric: str = "auto",
    ) -> None:
        super().__init__(names)
        require_choice("metric", metric, ("auto", "diagonal", "dense"))
        self.target_accept = require_probability("target_accept", target_accept)
        self.max_depth, self.metric = require_count("max_depth", max_depth), metric
        if self.max_depth > 30:
            raise ValueError(f"max_depth={max_depth} allows 2**{max_depth} gradients per draw. Use 30 at most.")

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name, value in _DEFAULTS.items() if getattr(self, name) != value}

    def plan(self, model: Model) -> list[Step]:
        if model.gradient is None:
            raise ValueError('NUTS needs a gradient: give the Model value_and_gradient= or autodiff="jax".')
        if whole := [target.name for target in self.targets(model) if target.is_integer]:
            raise ValueError(f"NUTS cannot move the Integer {whole[0]!r}. Leave it to Metropolis or Slice.")
        return [self]

    def build(self, runner: "Runner", size: int) -> tuple["Kernel", Any]:
        from xrmcmc.sampling._native import adaptors
        from xrmcmc.sampling.adaptation import fitting as adaptation
        from xrmcmc.sampling.steps.nuts_kernel import Hamiltonian, nuts

        correlated = self.metric == "dense" or (self.metric == "auto" and 1 < size <= adaptation.MOST_CORRELATED)
        return nuts, Hamiltonian(
            function=runner.bind(adaptors.for_gradient(runner.model)),
            scales=adaptation.new_scales(np.array([0.5])),
            metric=adaptation.new_metric(size, correlated=correlated),
            history=adaptation.new_history(size, runner.chain.warmup),
            target_accept=self.target_accept,
            seen_changes=-1,
            current=4 * size,
            ends=8 * size,
            chosen=2 * size,
            spans=3 * size * (self.max_depth + 3),
            velocity=size,
        )

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        from xrmcmc.sampling.adaptation import fitting as adaptation

        if state.history.count:
            adaptation.adopt(state.metric, adaptation.fit_for_nuts(state.history, state.metric, self.metric))
        adaptation.open_window(state.history, windows[0] if windows else 0)
        state.scales.reversals[0] = 4
        state.needs_search = 1
        # Long trajectories under an early metric cost much and teach little more than short ones.
        state.max_depth = self.max_depth if len(windows) < 2 else min(self.max_depth, 5)
