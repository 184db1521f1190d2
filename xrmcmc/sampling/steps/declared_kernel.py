"""Unadapted steps on the declared values: the textbook random walk, Metropolis-Hastings and Gibbs."""

import math

from xrmcmc.models.transforms import WHOLE, is_inside
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.sampling._native.calls import Callback, entry
from xrmcmc.sampling._native.structs import Struct, Vector
from xrmcmc.sampling.steps.chain_kernel import (
    OUTSIDE,
    RUNNING,
    Chain,
    Coordinates,
    accepts,
    call_user,
    commit,
    evaluate,
    fail,
    refresh,
)


class WalkState(Struct):
    free: Coordinates
    scale: Vector
    statistics: Vector


class UpdateState(Struct):
    free: Coordinates
    update: Callback  # The user's proposal or conditional.
    statistics: Vector


@inner_kernel
def _decide(chain: Chain, free: Coordinates, hastings: float) -> bool:
    """Accept or reject the trial values."""
    if not is_inside(free.table, chain.trial):
        return False
    lp = evaluate(chain, chain.density)
    moved = accepts(chain, lp - chain.lp + hastings)[0]
    if moved:
        commit(chain, lp)
    return moved


@entry
def random_walk(chain: Chain, step: WalkState) -> float:
    refresh(chain)
    table = step.free.table
    for i in range(len(table)):
        move = step.scale[i] * chain.rng.standard_normal()
        if table[i].kind == WHOLE:
            move = move + 0.5 - (move + 0.5) % 1.0  # The nearest whole number.
        chain.trial[table[i].slot] += move
    step.statistics[0] = _decide(chain, step.free, 0.0)
    return 1.0


@entry
def metropolis_hastings(chain: Chain, step: UpdateState) -> float:
    refresh(chain)
    hastings = call_user(chain, step.update)
    chain.nans += math.isnan(hastings)
    step.statistics[0] = _decide(chain, step.free, hastings)
    return 1.0


@entry
def gibbs(chain: Chain, step: UpdateState) -> float:
    call_user(chain, step.update)
    if not is_inside(step.free.table, chain.trial):
        fail(chain, OUTSIDE, step.update)
    if chain.status == RUNNING:
        commit(chain, math.nan)
    return 1.0
