"""Metropolis and Metropolis-Hastings steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from xrmcmc.models.parameters import Matrix, Placed, Simplex
from xrmcmc.models.target import Target
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling.steps.base import Setting, Step, name_of

_FEWEST_FOR_A_FIT = 30


class Metropolis(Step):
    """Propose a move, and accept or reject it.

    By default the proposals adapt, in warm-up only, and a draw takes several of them.

    Parameters
    ----------
    names : str or sequence of str
        The parameters to update.
    scale : float, array_like or mapping by name, optional
        Gives the textbook random walk on the declared values: one joint Gaussian proposal per draw with this
        standard deviation, rounded for integers. A `Simplex` or a matrix cannot be moved in this way.
    proposal : callable, optional
        Gives Metropolis-Hastings. ``proposal(rng, ...)`` returns the candidate for each name, then
        log q(current | candidate) - log q(candidate | current), which is 0 for a symmetric proposal.

    Notes
    -----
    A candidate that breaks its declaration, or whose density is NaN, is rejected. The adaptive default fits
    a skewed multivariate t to the warm-up and proposes from it by Crank-Nicolson moves, mixed with random
    walks. It moves integers one at a time. The manual's page on methods gives the details.

    References
    ----------
    Hastings (1970). Monte Carlo sampling methods using Markov chains and their applications. Biometrika
    57(1). doi:10.1093/biomet/57.1.97

    Cotter, Roberts, Stuart and White (2013). MCMC methods for functions: modifying old algorithms to make
    them faster. Statistical Science 28(3). doi:10.1214/13-STS421

    Examples
    --------
    >>> Metropolis("p", scale=0.05)
    Metropolis(['p'], scale=0.05)
    """

    statistics: ClassVar[Mapping[str, type]] = {"accepted": float}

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

    @property
    def function(self) -> tuple[str, Callable[..., Any]] | None:
        return None if self.proposal is None else ("proposal", self.proposal)

    def plan(self, target: Target) -> list[Step]:
        moved = self.moved(target)
        if self.scale is not None:
            self._scales(moved)
        if self.is_declared:
            return [self]
        groups = ([p.name for p in moved if p.is_integer == whole and p.size] for whole in (False, True))
        return [Metropolis(names) for names in groups if names]

    def _scales(self, moved: Sequence[Placed]) -> np.ndarray:
        scales = []
        for parameter in moved:
            name, shape = parameter.name, parameter.shape
            if isinstance(parameter.declaration, Simplex | Matrix):
                kind = type(parameter.declaration).__name__.lower()
                raise ValueError(f"A random walk would leave the {kind} {name!r}. Leave out scale=.")
            scale = self.scale[name] if isinstance(self.scale, dict) else self.scale
            if np.shape(scale) not in ((), shape):
                raise ValueError(f"scale does not fit {name}'s shape {shape}. Give a dict by name.")
            scales.append(parameter.shaped(scale).ravel())
        return np.concatenate(scales)

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        from xrmcmc.sampling.adaptation.metric import MOST_CORRELATED
        from xrmcmc.sampling.steps import declared_kernel as declared
        from xrmcmc.sampling.steps import metropolis_kernel as adaptive

        free, statistics = adaptive.Coordinates(setting.parameters), setting.statistics
        if self.proposal is not None:
            state = declared.UpdateState(free=free, update=setting.update, statistics=statistics)
            return declared.metropolis_hastings, state
        if self.scale is not None:
            scale = self._scales(setting.parameters)
            return declared.random_walk, declared.WalkState(free=free, scale=scale, statistics=statistics)
        size, is_real = len(free.table), not setting.parameters[0].is_integer  # Integers get scans alone, and no fit.
        return adaptive.adaptive_metropolis, adaptive.MetropolisState(
            free=free,
            sizes=adaptive.StepSizes(size + 2, 1.0),
            metric=adaptive.Metric(size, correlated=is_real and 1 < size <= MOST_CORRELATED),
            window=adaptive.Window(size, setting.warmup if is_real else 0),
            reach=adaptive.Reach(size, setting.warmup),
            standard=(size,),
            proposed=(size,),
            work=(size,),
            statistics=statistics,
        )

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        from xrmcmc.sampling.adaptation.fitting import adopt, fit_for_metropolis

        if self.is_declared or not state.window.capacity:
            return
        size, window, sizes = len(state.standard), state.window, state.sizes
        enough = size + 8  # Fewer draws cannot show correlations, and scans do as well as a diagonal fit.
        if window.count >= max(enough, _FEWEST_FOR_A_FIT) or (window.count and not windows):
            # A scan's best step is about 2.4 sds, which gives the sd of a coordinate that has not moved.
            adopt(
                state.metric, fit_for_metropolis(window, state.metric, sizes.value[:size] / 2.4, is_fitted=state.fitted)
            )
            sizes.value[size:], sizes.reversals[size:] = (2.38 / size**0.5, 1.0), 8
            state.fitted, state.renewal, state.jumps_seen = 1, 0.3, 0.0
        np.minimum(sizes.reversals, 20, out=sizes.reversals)  # Raises the gains again for the next window.
        length = windows[0] if windows else 0
        window.open(length)
        rows = length // window.every if length else 0
        state.probe_every = max(1, rows // (enough + 12)) if rows >= enough else 0


def _positive(scale: ArrayLike) -> Any:
    array = np.asarray(scale, dtype=float)
    if not np.all((array > 0) & (array < np.inf)):
        raise ValueError(f"scale must be positive and finite, not {scale!r}.")
    return array.tolist()
