"""The no-U-turn sampler."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from xrmcmc.errors import require_choice, require_count, require_probability
from xrmcmc.models.target import Target
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling.steps.base import Setting, Step

_LONGEST_STEP = 1.1  # In standard coordinates, three such steps pass half an orbit. Longer ones would overshoot.
_FEWEST_FOR_WIDTHS = 15  # Draws, before a metric is trusted to give the posterior's widths.
_FEWEST_TRAJECTORIES = 60  # In a window that is thinned.
_DEFAULTS = {"target_accept": 0.9, "max_depth": 10, "metric": "auto"}


class NUTS(Step):
    """The no-U-turn sampler, with multinomial selection, for a model with a gradient.

    Parameters
    ----------
    names : str or sequence of str
        The parameters to update together. None may be an `Integer`.
    target_accept : float, default 0.9
        The mean acceptance to which the step size is tuned. Raise it for smaller steps and fewer divergences.
        The draws' acceptance is often higher, since steps are shortened where that costs little.
    max_depth : int, default 10
        A draw takes fewer than ``2**max_depth`` gradients. The run records it as ``attrs["max_treedepth"]``.
    metric : {"auto", "diagonal", "dense"}, default "auto"
        "auto" adds the strong correlations to a diagonal metric, for up to 400 elements.

    Notes
    -----
    Warm-up begins with a short climb from the random start, unless `init` names one of the parameters. The
    step size and metric adapt in warm-up only. A trajectory whose energy errs by 1000 or more, or that meets a
    density of zero or a NaN, ends there and is recorded in ``divergent__``.

    References
    ----------
    Hoffman and Gelman (2014). The No-U-Turn Sampler: adaptively setting path lengths in Hamiltonian Monte
    Carlo. Journal of Machine Learning Research 15. doi:10.48550/arXiv.1111.4246

    Betancourt (2017). A conceptual introduction to Hamiltonian Monte Carlo. doi:10.48550/arXiv.1701.02434

    Examples
    --------
    >>> NUTS(["mu", "tau"], target_accept=0.95)
    NUTS(['mu', 'tau'], target_accept=0.95)
    """

    statistics: ClassVar[Mapping[str, type]] = {
        "energy": float,
        "accept_stat": float,
        "stepsize": float,
        "treedepth": int,
        "n_leapfrog": int,
    }
    needs_gradient = True
    can_diverge = True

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

    def attributes(self) -> dict[str, Any]:
        return {"max_treedepth": self.max_depth}

    def plan(self, target: Target) -> list[Step]:
        if target.gradient is None:
            raise ValueError("NUTS needs a gradient: give the Model value_and_gradient= or autodiff=.")
        if whole := [parameter.name for parameter in self.moved(target) if parameter.is_integer]:
            raise ValueError(f"NUTS cannot move the Integer {whole[0]!r}. Leave it to Metropolis or Slice.")
        return [self]

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        from xrmcmc.sampling.adaptation.metric import MOST_CORRELATED
        from xrmcmc.sampling.steps import nuts_kernel as kernel

        free = kernel.Coordinates(setting.parameters)
        size = len(free.table)
        correlated = self.metric == "dense" or (self.metric == "auto" and 1 < size <= MOST_CORRELATED)
        return kernel.nuts, kernel.NUTSState(
            free=free,
            density=setting.gradient,
            gradient=setting.slopes,
            sizes=kernel.StepSizes(1, 0.5),
            metric=kernel.Metric(size, correlated=correlated),
            window=kernel.Window(size, setting.warmup),
            target_accept=self.target_accept,
            last_stride=2 if setting.warmup >= 10 * _FEWEST_TRAJECTORIES else 1,
            longest_step=math.inf,
            seen_changes=-1,
            current=(4, size),
            ends=(2, 4, size),
            chosen=(2, size),
            spans=(kernel.WAITING_SPANS + self.max_depth, 3, size),
            work=(size,),
            statistics=setting.statistics,
        )

    def improve_start(self, chain: Any, state: Any, centre: np.ndarray) -> None:
        from xrmcmc.sampling._native.calls import invoke
        from xrmcmc.sampling.adaptation.climb import Climb, Metric, Start, climb

        own = centre[state.free.table["slot"]]
        way = Climb(state.free, Metric(own.size, correlated=False), state.density, state.gradient, has_gradient=True)
        invoke(climb, chain, Start(climb=way, centre=own, scale=state.metric.scale))

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        from xrmcmc.sampling.adaptation.fitting import adopt, fit_for_nuts, has_settled

        window, length, is_settled = state.window, windows[0] if windows else 0, False
        if window.count:
            # A settled metric without correlations has had draws enough to find any, and looking again takes time.
            is_plain = state.stride > 1 and not state.metric.rank and window.count > 12 * state.metric.scale.size
            shape = fit_for_nuts(window, state.metric, "diagonal" if is_plain and not windows else self.metric)
            is_settled = bool(windows) and has_settled(window, state.metric, shape)
            adopt(state.metric, shape)
            if window.count >= _FEWEST_FOR_WIDTHS:
                state.longest_step = _LONGEST_STEP
        if windows:
            state.stride = max(1, length // max(_FEWEST_TRAJECTORIES, window.count // 2)) if is_settled else 1
        else:  # Only the step size is left to tune.
            state.stride = state.last_stride
        window.open(length, stride=state.stride, keep=is_settled)
        state.sizes.reversals[0] = 4  # Raises the gain again, so that the step size can follow the new metric.
        state.needs_search = 1
        # The longest trajectories cost much under an early metric. A lower limit strands chains on curved ridges.
        state.max_depth = self.max_depth if len(windows) < 2 else min(self.max_depth, 8)
