"""Spacing the rungs of a ladder so that all neighbours swap equally often."""

import math
from typing import Any

import numpy as np

MOST_RUNGS = 200
_REFUSAL = 0.4  # The share of swaps that an automatic ladder lets fail. Near a half, round trips cost least.


def first_betas(rungs: int) -> np.ndarray:
    """Inverse temperatures from 1 to 0, before anything is known.

    >>> first_betas(4).round(3).tolist()
    [1.0, 0.25, 0.062, 0.0]
    """
    return np.append(np.geomspace(1, max(1e-6, 0.25 ** (rungs - 2)), rungs - 1), 0.0)


def _distance(refusal: Any) -> Any:
    """Between two rungs whose log-likelihoods are normal. Unlike the share of refusals, it adds up along a ladder."""
    from scipy.special import erfinv

    return erfinv(np.clip(refusal, 1e-3, 0.999))


def _distances(ladder: Any) -> np.ndarray:
    return _distance((ladder.refusals + 0.1) / (ladder.attempts + 0.2))


def rungs_needed(ladder: Any) -> int:
    """As many as the swaps so far call for."""
    return int(np.clip(1 + math.ceil(_distances(ladder).sum() / _distance(_REFUSAL)), 3, MOST_RUNGS))


def respaced(ladder: Any, rungs: int) -> np.ndarray:
    """Inverse temperatures at equal distances along the ladder."""
    # A normal posterior's rungs are evenly spaced in the log of beta plus the share of its precision that the base has.
    share = math.exp(-min(ladder.gaps / max(ladder.gap_count, 1), 600))
    along = np.append(0, np.cumsum(_distances(ladder)))
    heights = np.interp(np.linspace(0, along[-1], rungs), along, np.log1p(ladder.betas / share))
    return np.concatenate([[1.0], share * np.expm1(heights[1:-1]), [0.0]])
