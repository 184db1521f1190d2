"""One chain's state, the calls to the user's functions, and the loop over iterations."""

import math

from xrmcmc.models.structs import Floats, Ints, Struct, Words, call, entry, floats_at, inner
from xrmcmc.models.transforms import Block, constrain, unconstrain
from xrmcmc.sampling._native.random import uniform
from xrmcmc.sampling._native.vectors import copy

RUNNING, RAISED, INFINITE, OUTSIDE, IMPOSSIBLE, STOPPED = range(6)


class Chain(Struct):
    """Between steps, `trial` equals `values`. Once `status` is set, every density reads -inf."""

    random: Words
    size: int
    values: Floats
    lp: float  # On the declared scale. NaN until it is needed, after a step that does not compute it.
    changes: int
    iteration: int
    warmup: int

    # What the adaptors of the user's functions read and write.
    trial: Floats
    scratch: Floats
    gradient: Floats
    log_lik: Floats
    generator: Words
    result: float
    returned: int
    density_function: int
    likelihood_function: int

    status: int
    stop: int  # Set from outside, to end the loop at the next evaluation.
    failed_function: int
    failed_at: Floats
    nans: int
    evaluations: float
    divergent: float

    step_count: int
    steps: Ints  # Per step: the addresses of its kernel, block and struct.
    output_count: int
    outputs: Ints  # Per recorded variable: source address, size, target address.
    until: int
    thin: int
    first_recorded: int
    row: int

    SAVED = ("random", "values", "trial", "lp", "changes", "iteration", "nans", "evaluations", "divergent")


@inner
def fail(chain: Chain, status: int, function: int) -> None:
    if chain.status == RUNNING:
        chain.status = status
        chain.failed_function = function
        copy(chain.failed_at, chain.trial, chain.size)


@inner
def call_user(chain: Chain, function: int) -> bool:
    """Run an adaptor on the trial values, and tell whether it returned."""
    if chain.status != RUNNING:
        return False
    if chain.stop:
        chain.status = STOPPED
        return False
    chain.returned = 0  # Only an adaptor's last line sets it, so no exception can pass unseen.
    call(function, (chain,))
    if not chain.returned:
        fail(chain, RAISED, function)
    return chain.returned != 0


@inner
def evaluate(chain: Chain, function: int) -> float:
    """The log density at the trial values: finite or -inf."""
    chain.evaluations += 1
    if not call_user(chain, function):
        return -math.inf
    if chain.result < math.inf:
        return chain.result
    if chain.result == math.inf:
        fail(chain, INFINITE, function)
    else:
        chain.nans += 1
    return -math.inf


@inner
def refresh(chain: Chain) -> None:
    """Bring the current log density up to date."""
    if chain.lp != chain.lp:
        chain.lp = evaluate(chain, chain.density_function)
        if chain.lp == -math.inf:
            fail(chain, IMPOSSIBLE, chain.density_function)


@inner
def commit(chain: Chain, lp: float) -> None:
    """Move to the trial values."""
    copy(chain.values, chain.trial, chain.size)
    chain.lp = lp
    chain.changes += 1


@inner
def catch_up(chain: Chain, block: Block) -> None:
    """Recompute a block's position if another step has moved its parameters."""
    for i in range(block.size):
        if block.left[i] != chain.values[block.slot[i]]:
            unconstrain(block)
            return


@inner
def candidate_density(chain: Chain, block: Block) -> float:
    """The declared-scale log density at a block's candidate."""
    return evaluate(chain, chain.density_function) if constrain(block) > -math.inf else -math.inf


@inner
def commit_candidate(chain: Chain, block: Block, lp: float) -> None:
    """Move to the candidate that was constrained last."""
    commit(chain, lp)
    block.log_jacobian = block.candidate_jacobian
    for i in range(block.size):
        block.position[i] = block.candidate[i]
        block.left[i] = chain.values[block.slot[i]]


@inner
def accepts(chain: Chain, log_ratio: float) -> tuple[bool, float]:
    """The Metropolis decision, and the probability that it had. NaN is a refusal."""
    if log_ratio >= 0:
        return True, 1.0
    probability = math.exp(log_ratio) if log_ratio < 0 else 0.0
    return uniform(chain.random) < probability, probability


@inner
def _record(chain: Chain) -> None:
    refresh(chain)
    if chain.likelihood_function:
        call_user(chain, chain.likelihood_function)
    if chain.status == RUNNING:
        for i in range(chain.output_count):
            source, size, target = chain.outputs[3 * i], chain.outputs[3 * i + 1], chain.outputs[3 * i + 2]
            copy(floats_at(target + 8 * size * chain.row), floats_at(source), size)
        chain.row += 1


@entry
def advance(chain: Chain) -> float:
    """Sweep through the steps until iteration `until`, recording the last of every `thin`."""
    while chain.iteration < chain.until:
        for i in range(chain.step_count):
            call(chain.steps[3 * i], (chain, chain.steps[3 * i + 1], chain.steps[3 * i + 2]))
            copy(chain.trial, chain.values, chain.size)
        if (chain.iteration + 1 - chain.warmup) % chain.thin == 0:
            if chain.iteration >= chain.first_recorded:
                _record(chain)
            chain.evaluations = 0.0
            chain.divergent = 0.0
        if chain.status != RUNNING:
            break
        chain.iteration += 1
    return 0.0
