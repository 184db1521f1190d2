"""Unadapted steps on the declared scale: the textbook random walk, Metropolis-Hastings and Gibbs."""

import math

from xrmcmc.models.parameters import WHOLE
from xrmcmc.models.structs import Floats, Struct, entry
from xrmcmc.models.transforms import Block, is_inside
from xrmcmc.sampling._native.random import normal
from xrmcmc.sampling.steps.chain_kernel import (
    OUTSIDE,
    Chain,
    accepts,
    call_user,
    commit,
    evaluate,
    fail,
    refresh,
)


class Declared(Struct):
    function: int  # The user's proposal or conditional, or 0 for a random walk.
    scale: Floats
    accepted: float


@entry
def textbook_metropolis(chain: Chain, block: Block, step: Declared) -> float:
    refresh(chain)
    step.accepted = hastings = 0.0
    if step.function:
        if not call_user(chain, step.function):
            return 0.0
        hastings = chain.result
        if hastings != hastings:
            chain.nans += 1
    else:
        for i in range(block.size):
            move = step.scale[i] * normal(chain.random)
            if block.kind[i] == WHOLE:
                move = move + 0.5 - (move + 0.5) % 1.0
            chain.trial[block.slot[i]] += move
    if is_inside(block):
        lp = evaluate(chain, chain.density_function)
        if accepts(chain, lp - chain.lp + hastings)[0]:
            commit(chain, lp)
            step.accepted = 1.0
    return 0.0


@entry
def gibbs(chain: Chain, block: Block, step: Declared) -> float:
    if call_user(chain, step.function):
        if is_inside(block):
            commit(chain, math.nan)
        else:
            fail(chain, OUTSIDE, step.function)
    return 0.0
