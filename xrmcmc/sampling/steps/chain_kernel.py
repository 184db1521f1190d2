"""What all steps' kernels share: one chain's state, its calls to the user's functions, and the loop."""

import math
from collections.abc import Sequence

import numpy as np

from xrmcmc.models.parameters import Placed, coordinates_of
from xrmcmc.models.transforms import COORDINATE, constrain, pull_back, unconstrain
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.calls import Callback, Sweep, entry, run_callback, run_step
from xrmcmc.sampling._native.structs import Matrix, Struct, Vector, array_of

# A chain's status. When chains fail at once, the lowest is reported.
RUNNING = 0
RAISED = 1  # A user's function raised an exception.
INFINITE = 2  # The log density was +inf.
OUTSIDE = 3  # A conditional drew a value that its declaration forbids.
IMPOSSIBLE = 4  # One step moved to where another finds no density.
OBJECTED = 5  # A step found its function at odds with the density. Its `objection` says how.
STOPPED = 6  # It was asked to stop.


class Chain(Struct):
    """Steps write a proposal into `trial`, where the callbacks read it. Between steps, `trial` equals `values`.

    Once `status` is set, every density reads -inf, so each step runs out by rejecting.
    """

    rng: np.random.Generator
    values: Vector  # The declared values of all parameters.
    trial: Vector
    lp: float  # The log density at `values`, without Jacobians. After a Gibbs step, NaN until it is needed.
    changes: int  # How often `values` has changed.
    iteration: int
    warmup: int
    density: Callback
    is_weighted: int  # Whether `density` is not the model's own, because its likelihood is tempered or partly left out.

    status: int
    stop: int  # Set from outside, to end the loop at the next evaluation.
    failed_callback: int
    failed_at: Vector
    nans: int  # Proposals at which a function gave NaN.
    evaluations: int  # Since the last draw.
    divergent: int  # Since the last draw.

    SAVED = ("values", "trial", "lp", "changes", "iteration", "nans", "evaluations", "divergent")


class Coordinates(Struct):
    """The parameters that one step updates, on the free scale."""

    table: array_of(COORDINATE, 1)  # type: ignore[valid-type]
    position: Vector
    log_jacobian: float
    candidate: Vector
    candidate_jacobian: float
    last_values: Vector  # The declared values to which `position` belongs.

    SAVED = ("position", "log_jacobian", "last_values")

    def __init__(self, parameters: Sequence[Placed]) -> None:
        table = coordinates_of(parameters)
        super().__init__(table=table, position=table.shape, candidate=table.shape, last_values=table.shape)
        self.last_values[:] = np.nan


@inner_kernel
def fail(chain: Chain, status: int, callback: Callback) -> None:
    if chain.status == RUNNING:
        chain.status = status
        chain.failed_callback = callback.number
        copy(chain.failed_at, chain.trial)


@inner_kernel
def call_user(chain: Chain, callback: Callback) -> float:
    """A callback's result at the trial values, or -inf if the chain has failed or been stopped."""
    if chain.stop and chain.status == RUNNING:
        chain.status = STOPPED
    if chain.status == RUNNING:
        result, returned = run_callback(callback)
        if returned:
            return result
        fail(chain, RAISED, callback)
    return -math.inf


@inner_kernel
def evaluate(chain: Chain, callback: Callback) -> float:
    """The log density at the trial values: finite or -inf."""
    chain.evaluations += 1
    lp = call_user(chain, callback)
    if lp < math.inf:
        return lp
    if lp == math.inf:
        fail(chain, INFINITE, callback)
    else:
        chain.nans += 1
    return -math.inf


@inner_kernel
def refresh(chain: Chain) -> None:
    """Bring the current log density up to date."""
    if math.isnan(chain.lp):
        chain.lp = evaluate(chain, chain.density)
        if chain.lp == -math.inf:
            fail(chain, IMPOSSIBLE, chain.density)


@inner_kernel
def commit(chain: Chain, lp: float) -> None:
    """Move to the trial values."""
    copy(chain.values, chain.trial)
    chain.lp = lp
    chain.changes += 1


@inner_kernel
def _note_values(chain: Chain, free: Coordinates) -> None:
    table, values, last_values = free.table, chain.values, free.last_values
    for i in range(len(table)):
        last_values[i] = values[table[i].slot]


@inner_kernel
def catch_up(chain: Chain, free: Coordinates) -> None:
    """Recompute a step's position if another step has moved its parameters."""
    table = free.table
    for i in range(len(table)):
        if free.last_values[i] != chain.values[table[i].slot]:
            free.log_jacobian = unconstrain(table, chain.values, free.position)
            _note_values(chain, free)
            return


@inner_kernel
def try_candidate(chain: Chain, free: Coordinates) -> bool:
    """Make the candidate the trial values. False if rounding puts it on a bound."""
    free.candidate_jacobian = constrain(free.table, free.candidate, chain.trial)
    return free.candidate_jacobian > -math.inf


@inner_kernel
def candidate_density(chain: Chain, free: Coordinates, callback: Callback) -> float:
    """The log density at the candidate, without its Jacobian."""
    return evaluate(chain, callback) if try_candidate(chain, free) else -math.inf


@inner_kernel
def candidate_gradient(chain: Chain, free: Coordinates, callback: Callback, declared: Vector, out: Vector) -> float:
    """The same from a callback that writes its gradient to `declared`. `out` takes that on the free scale."""
    status, lp = chain.status, candidate_density(chain, free, callback)
    # A diverging trajectory flies so far that rounding can make a sound density +inf. That is one more divergence.
    if chain.status == INFINITE:
        chain.status = status
    if lp > -math.inf:
        pull_back(free.table, chain.trial, declared, out)
    return lp


@inner_kernel
def commit_candidate(chain: Chain, free: Coordinates, lp: float) -> None:
    """Move to the candidate that was tried last."""
    commit(chain, lp)
    free.log_jacobian = free.candidate_jacobian
    copy(free.position, free.candidate)
    _note_values(chain, free)


@inner_kernel
def accepts(chain: Chain, log_ratio: float) -> tuple[bool, float]:
    """The Metropolis decision, and the probability that it had. NaN is a refusal."""
    if log_ratio >= 0:
        return True, 1.0
    probability = math.exp(log_ratio) if log_ratio < 0 else 0.0
    return chain.rng.random() < probability, probability


class Loop(Struct):
    """What `advance` does, and the draws that it leaves in the first `count` of `rows`."""

    sweep: Sweep
    until: int
    thin: int
    first_recorded: int  # The iteration from which draws are recorded.
    likelihood: Callback
    log_lik: Vector  # Where `likelihood` writes. If it is empty, that is not called.
    statistics: Vector  # The chain's lp, evaluations and divergent, then what each step writes.
    rows: Matrix  # Each holds values, statistics and log_lik.
    count: int


@inner_kernel
def _record(chain: Chain, loop: Loop) -> None:
    refresh(chain)
    if len(loop.log_lik):
        call_user(chain, loop.likelihood)
    if chain.status == RUNNING:
        row, statistics, size = loop.rows[loop.count], loop.statistics, len(chain.values)
        statistics[0], statistics[1], statistics[2] = chain.lp, chain.evaluations, chain.divergent
        copy(row, chain.values)
        copy(row[size:], statistics)
        copy(row[size + len(statistics) :], loop.log_lik)
        loop.count += 1


@entry
def advance(chain: Chain, loop: Loop) -> float:
    """Run the steps in turn until iteration `until` or the rows are full, recording the last of every `thin`."""
    while chain.iteration < loop.until and loop.count < len(loop.rows):
        for index in range(loop.sweep.count):
            run_step(loop.sweep, index, chain)
            copy(chain.trial, chain.values)
        if (chain.iteration + 1 - chain.warmup) % loop.thin == 0:
            if chain.iteration >= loop.first_recorded:
                _record(chain, loop)
            chain.evaluations = chain.divergent = 0
        if chain.status != RUNNING:
            break
        chain.iteration += 1
    return 1.0
