"""What `check` measures of each element, in one pass over its draws."""

import numpy as np

from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.numerics.block import Block, Chains
from xrmcmc.numerics.estimators import ess, rhat, stalls
from xrmcmc.numerics.moments import ChainMoments

SHARED_DRIFT, DRIFT, SHIFT, WIDE, NARROW = range(5)
SKETCH = 64
_MOST_CLASSES = 10  # Whole numbers in a range this narrow may be labels, for which a long stay is no breakdown.
_SELDOM = 0.02  # So may whole numbers that change in under this share of draws.
FIELDS = (
    "constant",
    "rhat",
    "ess_bulk",
    "ess_tail",
    "chance",  # That well-mixed chains would disagree as much.
    "ess_within",  # Of one half-chain, whatever the others do.
    "capped",  # Whether ESS is at its cap.
    "rare",  # How many draws differ from the usual value, where few do.
    "switches",  # How often a label changes.
    "kind",  # How the chains disagree: one of the constants above.
    "culprit",  # The chain that stands out most.
    "stalled",  # How many chains freeze,
    "stalled_chain",  # which freezes longest,
    "stall",  # and for how many draws.
    "original",  # Two chains that are identical.
    "copy",
)
WIDTH = len(FIELDS) + SKETCH


def gather_evidence(thresholds: Thresholds, block: Block) -> np.ndarray:
    """The `FIELDS`, then a sketch of each slow element from which correlations can be read."""
    out = block.undefined(WIDTH)
    field = dict(zip(FIELDS, out.T))
    field["constant"][:] = block.pooled.constant
    if (chains := block.chains(split=True, least=rhat.LEAST_DRAWS)) is None:
        return out
    bulk, folded = rhat.rank_moments(chains)
    field["rhat"][:] = rhat.larger_of(bulk, folded)
    if block.chains(split=True, least=ess.LEAST_DRAWS) is None:
        return out

    sample = chains.sample
    time, time_within = ess.autocorrelation_times(chains, sample.scores)
    field["ess_bulk"][:] = sample.size / time if sample.weights is None else ess.bulk(chains)
    field["capped"][:] = time <= 1 / np.log10(sample.size)
    field["ess_within"][:] = chains.length / _unbiased(time_within, chains.length)
    # A discrete variable's upper tail may be constant; the other tail then speaks for both.
    field["ess_tail"][:] = np.fmin(*(ess.of_quantile(chains, probability) for probability in ess.TAILS))
    field["rare"][:] = _rare_events(block, chains, thresholds.min_events)
    field["switches"][:] = _switches(block, chains)

    if (field["rhat"] > min(thresholds.excellent_rhat, thresholds.max_rhat - 1e-12)).any():
        by_bulk = _chance(bulk, time_within, chains)
        by_spread = _chance(folded, ess.autocorrelation_times(chains, sample.folded_scores)[1], chains)
        field["chance"][:] = np.fmin(by_bulk, by_spread)
        field["kind"][:], culprit = _fault(bulk, folded, (by_spread < by_bulk) | (folded.rhat > bulk.rhat))
        field["culprit"][:] = block.positions[culprit * len(block.positions) // (chains.count // 2)]
    _find_stalls_and_copies(block, field)
    if (np.fmin(field["ess_bulk"], field["ess_tail"]) < thresholds.min_ess).any():
        out[:, len(FIELDS) :] = _sketch(chains)
    return out


def _rare_events(block: Block, chains: Chains, least: int) -> np.ndarray:
    """How many draws differ from the usual value, where under `least` do; else NaN."""
    ordered, size = chains.sample.ordered, chains.sample.size
    usual, reach = ordered[:, size // 2], min(least, size // 2)
    out = block.undefined()
    for row in np.flatnonzero((ordered[:, reach] == usual) & (ordered[:, size - 1 - reach] == usual)):
        if (events := np.count_nonzero(block.pooled.rows[row] != usual[row])) < least:
            out[row] = events
    return out


def _switches(block: Block, chains: Chains) -> np.ndarray:
    """How often each element that may be a label changes within its chains; NaN for the others."""
    out, ordered = block.undefined(), chains.sample.ordered
    ends = ordered[:, :: ordered.shape[1] - 1]
    rows = np.flatnonzero((ends == np.floor(ends)).all(axis=1))
    if len(rows):
        draws = chains.shaped(chains.sample.rows[rows])
        changes = np.count_nonzero(draws[..., 1:] != draws[..., :-1], axis=(1, 2))
        is_label = (ends[rows, 1] - ends[rows, 0] < _MOST_CLASSES) | (changes < _SELDOM * chains.sample.size)
        out[rows] = np.where(is_label & (draws == np.floor(draws)).all(axis=(1, 2)), changes, np.nan)
    return out


def _unbiased(time_within: np.ndarray, length: int) -> np.ndarray:
    """Centring each chain on its own mean lowers every summed lag by about tau / n; about 5 tau are summed."""
    return time_within * (1 + 5 * time_within / length)


def _chance(moments: ChainMoments, time_within: np.ndarray, chains: Chains) -> np.ndarray:
    """The chance that well-mixed chains with this autocorrelation have means so far apart.

    Two F tests share the chance: of all half-chains together, B / (W tau), and of the one whole chain that
    stands out most. The error in tau sets their second degrees of freedom.
    """
    from scipy.special import fdtrc

    n, whole = chains.length, chains.count // 2
    time = np.maximum(time_within, 1.0)
    expected = moments.within * _unbiased(time, n) / n
    # Many short chains pin B down, and what is left of tau's bias then matters more than its noise.
    freedom = np.maximum(2 / (8 * time / chains.sample.size + (4 * time / n) ** 2), 1)
    together = fdtrc(chains.count - 1, freedom, moments.variance_of_means / expected)
    if whole < 2:
        return together
    means = moments.means[:, : 2 * whole].reshape(-1, whole, 2).mean(axis=2)
    farthest = ((means - means.mean(axis=1, keepdims=True)) ** 2).max(axis=1)
    return 2 * np.minimum(together, whole * fdtrc(1, freedom, farthest / expected * 2 * whole / (whole - 1)))


def _fault(bulk: ChainMoments, folded: ChainMoments, spread_is_worse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the half-chains differ, and which whole chain stands out most."""
    means = np.where(spread_is_worse[:, None], folded.means, bulk.means)
    halves = means[:, : means.shape[1] // 2 * 2].reshape(len(means), -1, 2)
    gaps = halves - np.median(means, axis=1)[:, None, None]
    culprit = (gaps**2).sum(axis=2).argmax(axis=1)
    own = gaps[np.arange(len(means)), culprit]
    change = halves[:, :, 1] - halves[:, :, 0]
    shared_drift = change.mean(axis=1) ** 2 / 4 >= means.var(axis=1) / 2
    kind = np.where(spread_is_worse, np.where(own.sum(axis=1) > 0, WIDE, NARROW), SHIFT)
    own_drift = abs(own[:, 1] - own[:, 0]) > abs(own.sum(axis=1)) / 2
    return np.where(shared_drift, SHARED_DRIFT, np.where(own_drift, DRIFT, kind)), culprit


def _find_stalls_and_copies(block: Block, field: dict[str, np.ndarray]) -> None:
    found = np.empty((len(block), 3), np.intp)
    # Half-chains are joined again, so that splitting first changes nothing.
    halves = 2 if block.is_split and len(block.lengths) % 2 == 0 else 1
    stalls.find_stalls(block.pooled.rows, block.lengths.reshape(-1, halves).sum(axis=1), found)
    field["stalled"][:], field["stall"][:] = found[:, 0], found[:, 2]
    field["stalled_chain"][:] = block.positions[found[:, 1] * halves]
    whole = block.chains(split=False, least=1)
    assert whole is not None
    copies = stalls.find_copies(whole.shaped(whole.sample.rows))
    field["original"][:], field["copy"][:] = np.where(copies < 0, np.nan, block.positions[copies]).T


def _sketch(chains: Chains) -> np.ndarray:
    """A few moves within chains. Unlike the draws, moves do not correlate merely because both wander."""
    gap = max(1, min(chains.length // 2, chains.sample.size // SKETCH))
    chain, place = np.divmod(np.linspace(0, chains.count, SKETCH, endpoint=False), 1)
    start = (chain * chains.length + np.floor(place * (chains.length - gap))).astype(np.intp)
    return chains.sample.scores[:, start + gap] - chains.sample.scores[:, start]
