"""One iteration of parallel tempering: the hot rungs move, and then neighbours swap (Syed et al. 2022).

The rung at the inverse temperature beta has the density base ** (1 - beta) * whole ** beta. The base is the prior,
or else a wide normal distribution. Rung 0 is the chain itself, which its own steps move.
"""

import math

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.calls import Callback, Sweep, entry, run_callback, run_step
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector
from xrmcmc.sampling.steps.chain_kernel import RUNNING, Chain, call_user, commit

PASSES = 3  # Over the pairs in each iteration, the even and the odd by turns. They evaluate nothing.


class Heat(Struct):
    """What the callbacks of the rung in hand share."""

    beta: float
    has_prior: int
    centre: Vector  # Of the normal base.
    scale: Vector
    wants_both: int  # Whether the prior's rung is to evaluate the whole density too.
    is_fatal: int  # Whether a function has raised an exception that is not forgiven.
    base: float  # The log densities at the values evaluated last.
    whole: float


class Blend(Callback):
    """A rung's log density. If `slopes` is not empty, `whole` writes there, and it ends up with the blend's."""

    heat: Heat
    trial: Vector
    whole: Callback
    prior: Callback
    slopes: Vector
    base_slopes: Vector


@inner_kernel
def _forgiving(callback: Callback) -> float:
    """Hot rungs go where nobody meant a function to be called. Its failures there count as a density of zero."""
    result, returned = run_callback(callback)
    return result if returned and result < math.inf else -math.inf


@inner_kernel
def _blended(heat: Heat, base: float, whole: float) -> float:
    if heat.beta == 0 and (heat.has_prior or whole > -math.inf):
        return base
    return -math.inf if whole == -math.inf else (1 - heat.beta) * base + heat.beta * whole


@entry
def blend(callback: Blend) -> float:
    heat, slopes, base_slopes, trial = callback.heat, callback.slopes, callback.base_slopes, callback.trial
    base = 0.0
    if heat.has_prior:
        base = _forgiving(callback.prior)
    else:
        for i in range(len(trial)):
            standard = (trial[i] - heat.centre[i]) / heat.scale[i]
            base -= standard * standard / 2
            base_slopes[i] = -standard / heat.scale[i]
    is_needed = heat.beta > 0 or heat.wants_both != 0 or heat.has_prior == 0
    heat.base, heat.whole = base, _forgiving(callback.whole) if is_needed and base > -math.inf else -math.inf
    for i in range(len(slopes)):
        slopes[i] = base_slopes[i] + (heat.beta * (slopes[i] - base_slopes[i]) if heat.beta > 0 else 0.0)
    callback.returned = not heat.is_fatal
    return _blended(heat, base, heat.whole)


BASE, WHOLE, IS_FRESH, POSITION = range(4)  # A state. It is fresh from when it is hottest until it is coldest.


class Ladder(Struct):
    hot: Chain  # It takes up each hot rung's state in turn.
    heat: Heat
    sweeps: Sweep  # The steps of each hot rung, one rung after another.
    betas: Vector
    states: Matrix
    round_trips: int
    statistics: Vector  # The round trips, the betas, the pairs' swap rates, and perhaps the rungs' log-likelihoods.

    # Sums since the rungs were last spaced.
    attempts: Vector
    refusals: Vector
    gaps: float  # Of the log of the gap in log-likelihood between the ladder's ends.
    gap_count: int

    SAVED = ("hot", "betas", "states", "round_trips", "attempts", "refusals", "gaps", "gap_count")

    steps = ()  # type: tuple[Struct, ...]  # Not a field: the states of `sweeps`.

    def saved(self, *, in_warmup: bool) -> list[np.ndarray]:
        views = super().saved(in_warmup=in_warmup)
        return views + [view for state in self.steps for view in state.saved(in_warmup=in_warmup)]


@inner_kernel
def _move(ladder: Ladder, rung: int) -> None:
    """Run a rung's steps, if it is a hot one, and evaluate both densities where it ends."""
    hot, heat, state = ladder.hot, ladder.heat, ladder.states[rung]
    heat.beta = ladder.betas[rung]
    copy(hot.trial, state[POSITION:])
    commit(hot, _blended(heat, state[BASE], state[WHOLE]))
    count = ladder.sweeps.count // (len(ladder.betas) - 1)
    for index in range(max(rung - 1, 0) * count, rung * count):
        run_step(ladder.sweeps, index, hot)
        copy(hot.trial, hot.values)
    heat.wants_both = 1
    hot.evaluations += 1
    call_user(hot, hot.density)
    heat.wants_both = 0
    state[BASE], state[WHOLE] = heat.base, heat.whole
    copy(state[POSITION:], hot.values)


@inner_kernel
def _log_likelihood(ladder: Ladder, rung: int) -> float:
    state = ladder.states[rung]
    return state[WHOLE] - state[BASE] if state[WHOLE] > -math.inf else -math.inf


@inner_kernel
def _swap_probability(ladder: Ladder, pair: int) -> float:
    colder, hotter = _log_likelihood(ladder, pair), _log_likelihood(ladder, pair + 1)
    if colder == -math.inf or hotter == -math.inf:
        return 0.0
    return math.exp(min(0.0, (ladder.betas[pair] - ladder.betas[pair + 1]) * (hotter - colder)))


@inner_kernel
def _note(ladder: Ladder, is_warmup: bool) -> None:
    """Write the statistics, and add to the sums from which the rungs are spaced."""
    rungs, statistics = len(ladder.betas), ladder.statistics
    copy(statistics[1:], ladder.betas)
    for pair in range(rungs - 1):
        statistics[1 + rungs + pair] = probability = _swap_probability(ladder, pair)
        # No spacing helps a state whose likelihood is zero.
        if is_warmup and _log_likelihood(ladder, pair + 1) > -math.inf:
            ladder.attempts[pair] += 1
            ladder.refusals[pair] += 1 - probability
    for rung in range(len(statistics) - 2 * rungs):
        statistics[2 * rungs + rung] = _log_likelihood(ladder, rung)
    gap = abs(_log_likelihood(ladder, 0) - _log_likelihood(ladder, rungs - 1))
    if is_warmup and gap < math.inf:
        ladder.gaps += math.log(1 + gap)
        ladder.gap_count += 1


@inner_kernel
def _swap(chain: Chain, ladder: Ladder) -> bool:
    """Offer swaps to alternate pairs, so that a state keeps its direction until one is refused.

    Return whether the chain's own state was swapped.
    """
    states, is_swapped = ladder.states, False
    states[len(states) - 1, IS_FRESH] = 1
    for turn in range(chain.iteration * PASSES, (chain.iteration + 1) * PASSES):
        for pair in range(turn % 2, len(states) - 1, 2):
            if chain.rng.random() < _swap_probability(ladder, pair):
                is_swapped |= pair == 0
                for i in range(states.shape[1]):
                    states[pair, i], states[pair + 1, i] = states[pair + 1, i], states[pair, i]
    ladder.round_trips += states[0, IS_FRESH] != 0
    states[0, IS_FRESH] = 0
    return is_swapped


@entry
def temper(chain: Chain, ladder: Ladder) -> float:
    hot, states = ladder.hot, ladder.states
    hot.iteration, hot.evaluations = chain.iteration, 0
    copy(states[0, POSITION:], chain.values)
    for rung in range(len(states)):
        if chain.iteration == 0:  # Each rung starts where the chain does.
            copy(states[rung], states[0])
        hot.stop = chain.stop
        _move(ladder, rung)
    chain.evaluations += hot.evaluations
    if hot.status != RUNNING:
        chain.status, chain.failed_callback = hot.status, hot.failed_callback
        copy(chain.failed_at, hot.failed_at)
        return 1.0
    _note(ladder, chain.iteration < chain.warmup)
    if _swap(chain, ladder):
        copy(chain.trial, states[0, POSITION:])
        commit(chain, states[0, WHOLE])
    ladder.statistics[0] = ladder.round_trips
    return 1.0
