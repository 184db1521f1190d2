"""Adaptive Metropolis on the free scale. `docs/methods.md` describes it as a whole.

It has three moves. A *jump* proposes from the fitted multivariate t, nearly independently of the position.
A *walk* is a Gaussian random walk with the fitted covariance. A *scan* walks in each coordinate in turn.
"""

import math

from xrmcmc.models.transforms import WHOLE
from xrmcmc.numerics.compiled import inner_kernel
from xrmcmc.numerics.vectors import copy, dot
from xrmcmc.sampling._native.calls import entry
from xrmcmc.sampling._native.structs import Struct, Vector
from xrmcmc.sampling.adaptation.metric import DEGREES, Metric, correlate
from xrmcmc.sampling.adaptation.reach import Reach, limits
from xrmcmc.sampling.adaptation.step_size import StepSizes, steer
from xrmcmc.sampling.adaptation.windows import Window, is_due, remember
from xrmcmc.sampling.steps.chain_kernel import (
    Chain,
    Coordinates,
    accepts,
    candidate_density,
    catch_up,
    commit_candidate,
    refresh,
)

# A jump's *renewal* is one minus the correlation that it leaves between the old position and the new.
GOOD_RENEWAL = 0.4  # A fit whose jumps renew this much needs no gradients to improve it.
RENEWALS = 3.25  # The sum of the renewals that one iteration aims for.
WARMUP_RENEWALS = 2.0  # The fit needs less independence than the draws do.
ENOUGH_RENEWALS = 2.5  # If jumps that cost as much as a scan renew less, every iteration scans too.


class MetropolisState(Struct):
    free: Coordinates
    sizes: StepSizes  # One per coordinate for scans, then the walk's and the jump's.
    metric: Metric
    window: Window
    reach: Reach
    fitted: int  # Whether the metric has been fitted yet.
    probe_every: int  # Every so many draws of the window get a gradient; none if 0.
    renewal: float  # The running mean over the jumps since the last fit.
    jumps_seen: float
    standard: Vector  # The position in the metric's standard coordinates.
    skew_jacobian: float  # The log Jacobian of the metric's skew there.
    proposed: Vector
    work: Vector
    proposals: int
    accepted: int
    statistics: Vector

    SAVED = ("free", "sizes", "metric", "window", "reach", "fitted", "probe_every", "renewal", "jumps_seen")


@inner_kernel
def _decide(chain: Chain, step: MetropolisState, hastings: float) -> tuple[bool, float]:
    """Accept or reject the candidate. Return which, and the probability of acceptance."""
    free = step.free
    lp = candidate_density(chain, free, chain.density)
    moved, probability = accepts(chain, lp + free.candidate_jacobian - chain.lp - free.log_jacobian + hastings)
    step.proposals += 1
    if moved:
        commit_candidate(chain, free, lp)
        step.accepted += 1
    return moved, probability


@inner_kernel
def _keep_within_reach(step: MetropolisState, first: int, end: int) -> float:
    """Shorten the move to the candidate, in some coordinates, as warm-up requires. Return the share that is left.

    Such a move is not reversible. But each one accepted widens the reach, so they soon cease.
    """
    position, candidate, share = step.free.position, step.free.candidate, 1.0
    for i in range(first, end):
        lower, upper = limits(step.reach, step.free, i)
        if candidate[i] < lower or candidate[i] > upper:
            share = min(
                share, ((lower if candidate[i] < lower else upper) - position[i]) / (candidate[i] - position[i])
            )
    for i in range(first, end if share < 1 else first):
        candidate[i] = position[i] + share * (candidate[i] - position[i])
    return share


@inner_kernel
def _scan(chain: Chain, step: MetropolisState) -> None:
    """A random walk in each coordinate in turn, which needs no knowledge of the posterior's shape."""
    table, position, candidate = step.free.table, step.free.position, step.free.candidate
    copy(candidate, position)
    for i in range(len(table)):
        move = step.sizes.value[i] * chain.rng.standard_normal()
        if table[i].kind == WHOLE:
            move = math.copysign(1 + abs(move) - abs(move) % 1.0, move)  # Away from zero, so it always moves.
        candidate[i] += move
        share = _keep_within_reach(step, i, i + 1) if chain.iteration < step.reach.until else 1.0
        if share < 1:
            step.sizes.value[i] = min(step.sizes.value[i], 2 * share * abs(move))
        before = chain.lp
        probability = _decide(chain, step, 0.0)[1]
        candidate[i] = position[i]
        # On a slope, half of the moves succeed whatever their size. Integers have no fit to carry them over it.
        is_climbing = table[i].kind == WHOLE and chain.iteration < step.reach.until and chain.lp > before + 1
        if is_climbing and not step.reach.lowest[i] <= position[i] <= step.reach.highest[i]:
            step.sizes.value[i], step.sizes.reversals[i] = 2 * abs(move), 0
        if chain.iteration < chain.warmup:
            steer(step.sizes, i, probability - 0.44)


@inner_kernel
def _joint_move(chain: Chain, step: MetropolisState, is_walk: bool) -> float:
    """One walk or jump, and its probability of acceptance.

    A jump is a Crank-Nicolson move that is reversible for the fitted t distribution: an almost
    independent draw at a step size of 1, and a local one at small sizes.
    """
    metric, standard, proposed, work, rng = step.metric, step.standard, step.proposed, step.work, chain.rng
    size = len(standard)
    keep, spread, before = 1.0, step.sizes.value[size], DEGREES + dot(standard, standard)
    if not is_walk:
        jump = step.sizes.value[size + 1]
        keep = math.sqrt(1 - jump * jump)
        spread = jump * math.sqrt(before / rng.chisquare(DEGREES + size))
    for i in range(size):
        proposed[i] = keep * standard[i] + spread * rng.standard_normal()
    correlate(metric, proposed, work, False)
    skew_jacobian, candidate, centre, scale, skews = 0.0, step.free.candidate, metric.centre, metric.scale, metric.skew
    for i in range(size):
        w, skew = work[i], skews[i]
        if skew != 0:
            root = math.sqrt(1 + w * w)
            skew_jacobian += math.log(1 + skew * w / root)
            w += skew * (root - 1)
        candidate[i] = centre[i] + scale[i] * w
    hastings = skew_jacobian - step.skew_jacobian
    if not is_walk:
        hastings += (DEGREES + size) / 2 * math.log((DEGREES + dot(proposed, proposed)) / before)
    is_shortened = chain.iteration < step.reach.until and _keep_within_reach(step, 0, size) < 1
    moved, probability = _decide(chain, step, 0.0 if is_shortened else hastings)
    if moved and is_shortened:
        _standardise(step)
    elif moved:
        copy(standard, proposed)
        step.skew_jacobian = skew_jacobian
    return probability


@inner_kernel
def _standardise(step: MetropolisState) -> None:
    """Find the position in the metric's standard coordinates."""
    metric, position, work, step.skew_jacobian = step.metric, step.free.position, step.work, 0.0
    for i in range(len(position)):
        w, skew = (position[i] - metric.centre[i]) / metric.scale[i], metric.skew[i]
        if skew != 0:
            w = (w + skew - skew * math.sqrt(w * (w + 2 * skew) + 1)) / (1 - skew * skew)
            step.skew_jacobian += math.log(1 + skew * w / math.sqrt(1 + w * w))
        work[i] = w
    correlate(metric, work, step.standard, True)


@inner_kernel
def _joint_moves(chain: Chain, step: MetropolisState, jumps: int) -> None:
    size, sizes = len(step.standard), step.sizes
    _standardise(step)
    walks = 1 + jumps // 5
    for move in range(walks + jumps):
        probability = _joint_move(chain, step, move < walks)
        if chain.iteration >= chain.warmup:
            continue
        if move < walks:
            steer(sizes, size, probability - 0.234 - 0.2 / size)
        else:
            jump = sizes.value[size + 1]
            step.jumps_seen += 1
            renewed = probability * (1 - math.sqrt(1 - jump * jump))
            step.renewal += (renewed - step.renewal) * 2 / (step.jumps_seen + 4)
            steer(sizes, size + 1, probability - 0.2)
            sizes.value[size + 1] = min(sizes.value[size + 1], 1.0)


@inner_kernel
def _add_to_window(chain: Chain, step: MetropolisState) -> None:
    """Remember the position. While the fit is poor, some positions get a gradient by finite differences."""
    free = step.free
    position, candidate, here = free.position, free.candidate, chain.lp + free.log_jacobian
    gradient = step.window.gradients[remember(step.window, position, here)]
    gradient[0] = math.nan
    if step.renewal < GOOD_RENEWAL and step.probe_every > 0 and step.window.count % step.probe_every == 0:
        copy(candidate, position)
        for i in range(len(position)):
            candidate[i] += 1e-4 * step.sizes.value[i]
            there = candidate_density(chain, free, chain.density) + free.candidate_jacobian
            gradient[i] = (there - here) / (candidate[i] - position[i])
            candidate[i] = position[i]


@entry
def adaptive_metropolis(chain: Chain, step: MetropolisState) -> float:
    """As many jumps as renew the position, and a scan as well where the fit is too poor for that.

    Even a good fit gets a scan now and then, which frees a chain from a corner that the fit misses.
    """
    refresh(chain)
    catch_up(chain, step.free)
    step.proposals = step.accepted = 0
    size = len(step.standard)
    most = size + 8  # Jumps that cost about as much as a scan.
    suffices = step.fitted != 0 and step.renewal * most > ENOUGH_RENEWALS
    if step.fitted:
        renewals = WARMUP_RENEWALS if chain.iteration < chain.warmup else RENEWALS
        _joint_moves(chain, step, int(renewals / step.renewal + 0.7) if suffices else most // 2)
    if not suffices or chain.iteration % size == 0:
        _scan(chain, step)
    step.statistics[0] = step.accepted / step.proposals
    if is_due(step.window, chain.iteration):
        _add_to_window(chain, step)
    return 1.0
