"""Adapted Metropolis moves on the free scale."""

import math

from xrmcmc.models.parameters import WHOLE
from xrmcmc.models.structs import Floats, Struct, entry, inner
from xrmcmc.models.transforms import Block
from xrmcmc.sampling._native.random import chi_square, fill_normal, normal
from xrmcmc.sampling._native.vectors import copy, dot
from xrmcmc.sampling.adaptation.tuning import History, Metric, Scales, is_due, remember, steer, stretch
from xrmcmc.sampling.steps.chain_kernel import (
    Chain,
    accepts,
    candidate_density,
    catch_up,
    commit_candidate,
    refresh,
)

DEGREES = 5.0  # Of the t distribution that jumps leave invariant.
GOOD_FIT = 0.4  # A jump that renews this much leaves no need for gradients.
RENEWALS = 3.25  # How often an iteration should renew the position.
WARMUP_RENEWALS = 2.0  # The fit needs less independence than the draws do.
ENOUGH_RENEWALS = 2.5  # A fit that cannot give this many at the cost of a sweep needs the sweep too.


class Adapted(Struct):
    scales: Scales  # One per coordinate, then the walk's and the jump's.
    metric: Metric
    history: History
    fitted: int
    probe_every: int
    renewal: float  # The share of the position that a jump renews, on average.
    jumps_seen: float
    white: Floats  # The position in the metric's standard coordinates.
    bend: float  # The log Jacobian of the metric's skew there.
    proposed: Floats
    noise: Floats
    moves: float
    accepted: float

    SAVED = ("fitted", "probe_every", "renewal", "jumps_seen")


@inner
def _decide(chain: Chain, block: Block, step: Adapted, correction: float) -> tuple[bool, float]:
    lp = candidate_density(chain, block)
    log_ratio = lp + block.candidate_jacobian - chain.lp - block.log_jacobian + correction
    moved, probability = accepts(chain, log_ratio)
    step.moves += 1
    if moved:
        commit_candidate(chain, block, lp)
        step.accepted += 1
    return moved, probability


@inner
def _sweep(chain: Chain, block: Block, step: Adapted) -> None:
    """A random walk in each coordinate in turn, which needs no knowledge of the posterior's shape."""
    copy(block.candidate, block.position, block.size)
    for i in range(block.size):
        move = step.scales.value[i] * normal(chain.random)
        if block.kind[i] == WHOLE:
            move = math.copysign(1 + abs(move) - abs(move) % 1.0, move)
        block.candidate[i] += move
        probability = _decide(chain, block, step, 0.0)[1]
        block.candidate[i] = block.position[i]
        if chain.iteration < chain.warmup:
            steer(step.scales, i, probability - 0.44)


@inner
def _leap(chain: Chain, block: Block, step: Adapted, is_walk: bool) -> float:
    """One joint move, and its probability of acceptance.

    A walk is the usual Gaussian random walk. A jump is a Crank-Nicolson move that is reversible for
    the fitted t distribution: an almost independent draw at scale 1, a local one at small scales.
    """
    size, metric, white, proposed, noise = block.size, step.metric, step.white, step.proposed, step.noise
    fill_normal(chain.random, noise, size)
    keep, spread, before = 1.0, step.scales.value[size], DEGREES + dot(white, white, size)
    if not is_walk:
        scale = step.scales.value[size + 1]
        keep = math.sqrt(1 - scale * scale)
        spread = scale * math.sqrt(before / chi_square(chain.random, DEGREES + size))
    for i in range(size):
        proposed[i] = keep * white[i] + spread * noise[i]
    stretch(metric, proposed, noise, False)
    bend = 0.0
    for i in range(size):
        w, skew = noise[i], metric.skew[i]
        if skew != 0:
            root = math.sqrt(1 + w * w)
            bend += math.log(1 + skew * w / root)
            w += skew * (root - 1)
        block.candidate[i] = metric.centre[i] + metric.scale[i] * w
    correction = bend - step.bend
    if not is_walk:
        correction += (DEGREES + size) / 2 * math.log((DEGREES + dot(proposed, proposed, size)) / before)
    moved, probability = _decide(chain, block, step, correction)
    if moved:
        copy(white, proposed, size)
        step.bend = bend
    return probability


@inner
def _whiten(block: Block, step: Adapted) -> None:
    metric, step.bend = step.metric, 0.0
    for i in range(block.size):
        w, skew = (block.position[i] - metric.centre[i]) / metric.scale[i], metric.skew[i]
        if skew != 0:
            w = (w + skew - skew * math.sqrt(w * (w + 2 * skew) + 1)) / (1 - skew * skew)
            step.bend += math.log(1 + skew * w / math.sqrt(1 + w * w))
        step.noise[i] = w
    stretch(metric, step.noise, step.white, True)


@inner
def _leaps(chain: Chain, block: Block, step: Adapted, jumps: int) -> None:
    size, scales = block.size, step.scales
    _whiten(block, step)
    walks = 1 + jumps // 5
    for move in range(walks + jumps):
        probability = _leap(chain, block, step, move < walks)
        if chain.iteration >= chain.warmup:
            continue
        if move < walks:
            steer(scales, size, probability - 0.234 - 0.2 / size)
        else:
            scale = scales.value[size + 1]
            step.jumps_seen += 1
            renewed = probability * (1 - math.sqrt(1 - scale * scale))
            step.renewal += (renewed - step.renewal) * 2 / (step.jumps_seen + 4)
            steer(scales, size + 1, probability - 0.2)
            if scales.value[size + 1] > 1:
                scales.value[size + 1] = 1.0


@inner
def _note(chain: Chain, block: Block, step: Adapted) -> None:
    """Add the position to the history, now and then with a gradient by finite differences."""
    here = chain.lp + block.log_jacobian
    gradient = remember(step.history, block.position, here, block.size)
    gradient[0] = math.nan
    if step.renewal < GOOD_FIT and step.probe_every > 0 and step.history.count % step.probe_every == 0:
        copy(block.candidate, block.position, block.size)
        for i in range(block.size):
            block.candidate[i] += 1e-4 * step.scales.value[i]
            there = candidate_density(chain, block) + block.candidate_jacobian
            gradient[i] = (there - here) / (block.candidate[i] - block.position[i])
            block.candidate[i] = block.position[i]


@entry
def adapted_metropolis(chain: Chain, block: Block, step: Adapted) -> float:
    """As many jumps as renew the position, and a sweep as well where the fit is too poor for that.

    Even a good fit gets a sweep now and then, which frees a chain from a corner that the fit misses.
    """
    refresh(chain)
    catch_up(chain, block)
    step.moves = step.accepted = 0.0
    most = block.size + 8
    suffices = step.fitted != 0 and step.renewal * most > ENOUGH_RENEWALS
    if step.fitted:
        renewals = WARMUP_RENEWALS if chain.iteration < chain.warmup else RENEWALS
        _leaps(chain, block, step, int(renewals / step.renewal + 0.7) if suffices else most >> 1)
    if not suffices or chain.iteration % block.size == 0:
        _sweep(chain, block, step)
    step.accepted /= step.moves
    if is_due(step.history, chain.iteration):
        _note(chain, block, step)
    return 0.0
