"""Metropolis and Metropolis-Hastings steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.model import Model, shaped
from xrmcmc.models.parameters import Simplex
from xrmcmc.sampling.steps.base import Step, name_of, random_function

if TYPE_CHECKING:
    from xrmcmc.numerics.compiled import Kernel
    from xrmcmc.sampling.chain import Runner

_FEWEST_FOR_A_FIT = 30


class Metropolis(Step):
    """Propose and accept or reject. By default the proposals adapt, in warm-up only, and a draw takes several.

    `scale` gives the textbook random walk on the declared values: one joint Gaussian proposal per draw,
    rounded for integers, with this sd (a number, an array, or a dict by name).

    `proposal(rng, ...)` gives Metropolis-Hastings. It returns the candidate for each name, then
    log q(current | candidate) - log q(candidate | current), which is 0 for a symmetric proposal.

    >>> Metropolis("p", scale=0.05)
    Metropolis(['p'], scale=0.05)
    """

    statistics = ("accepted",)

    def __init__(
        self,
        names: str | Sequence[str],
        scale: ArrayLike | Mapping[str, ArrayLike] | None = None,
        proposal: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(names)
        if scale is not None and proposal is not None:
            raise ValueError("Give Metropolis a scale or a proposal, not both.")
        self.proposal = proposal
        self.scale: Any = None
        if isinstance(scale, Mapping):
            if set(scale) != set(self.names):
                raise ValueError(f"scale has {list(scale)}, but the step updates {list(self.names)}.")
            self.scale = {name: _positive(scale[name]) for name in self.names}
        elif scale is not None:
            self.scale = _positive(scale)

    def options(self) -> dict[str, Any]:
        if self.proposal is not None:
            return {"proposal": name_of(self.proposal)}
        return {} if self.scale is None else {"scale": self.scale}

    @property
    def is_declared(self) -> bool:
        return self.scale is not None or self.proposal is not None

    def function(self, model: Model) -> UserFunction | None:
        return None if self.proposal is None else random_function(model, "proposal", self.proposal)

    def plan(self, model: Model) -> list[Step]:
        targets = self.targets(model)
        if self.scale is not None:
            self._scales(model)
        if self.is_declared:
            return [self]
        groups = ([t.name for t in targets if t.is_integer == whole] for whole in (False, True))
        return [Metropolis(names) for names in groups if names]

    def _scales(self, model: Model) -> np.ndarray:
        scales = []
        for target in self.targets(model):
            if isinstance(target.declaration, Simplex):
                raise ValueError(f"A random walk would leave the simplex {target.name!r}. Leave out scale=.")
            scale = self.scale[target.name] if isinstance(self.scale, dict) else self.scale
            if np.shape(scale) not in ((), target.shape):
                raise ValueError(f"scale does not fit {target.name}'s shape {target.shape}. Give a dict by name.")
            scales.append(shaped(target, scale).ravel())
        return np.concatenate(scales)

    def build(self, runner: "Runner", size: int) -> tuple["Kernel", Any]:
        from xrmcmc.sampling.adaptation import fitting as adaptation
        from xrmcmc.sampling.steps.declared_kernel import Declared, textbook_metropolis
        from xrmcmc.sampling.steps.metropolis_kernel import Adapted, adapted_metropolis

        if self.proposal is not None:
            return textbook_metropolis, Declared(function=runner.bind_update(self))
        if self.scale is not None:
            return textbook_metropolis, Declared(scale=self._scales(runner.model))
        is_real = not self.targets(runner.model)[0].is_integer  # Integers only ever sweep.
        return adapted_metropolis, Adapted(
            scales=adaptation.new_scales(np.ones(size + 2)),
            metric=adaptation.new_metric(size, correlated=is_real and 1 < size <= adaptation.MOST_CORRELATED),
            history=adaptation.new_history(size, runner.chain.warmup if is_real else 0),
            white=size,
            proposed=size,
            noise=size,
        )

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        from xrmcmc.sampling.adaptation import fitting as adaptation

        if self.is_declared or not state.history.capacity:
            return
        size, history, scales = state.metric.size, state.history, state.scales
        enough = size + 8  # Fewer draws cannot show correlations, and sweeps do as well as a diagonal fit.
        if history.count >= max(enough, _FEWEST_FOR_A_FIT) or (history.count and not windows):
            shape = adaptation.fit_for_metropolis(
                history, state.metric, scales.value[:size] / 2.4, is_fitted=state.fitted
            )
            adaptation.adopt(state.metric, shape)
            scales.value[size:], scales.reversals[size:] = (2.38 / size**0.5, 1.0), 8
            state.fitted, state.renewal, state.jumps_seen = 1, 0.3, 0.0
        np.minimum(scales.reversals, 20, out=scales.reversals)
        length = windows[0] if windows else 0
        adaptation.open_window(history, length)
        rows = length // history.every if length else 0
        state.probe_every = max(1, rows // (enough + 12)) if rows >= enough else 0


def _positive(scale: ArrayLike) -> Any:
    array = np.asarray(scale, dtype=float)
    if not np.all((array > 0) & (array < np.inf)):
        raise ValueError(f"scale must be positive and finite, not {scale!r}.")
    return array.tolist()
