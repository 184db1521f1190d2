"""A statistic as the engine knows it: a function of a block of draws."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xrmcmc.errors import require_choice


@dataclass(frozen=True)
class Estimator:
    """A statistic of your own, for `Draws.measure`. Variants, padding, threads and dask come with it.

    Parameters
    ----------
    function
        Takes a block, which holds the kept draws of some elements of one run, and returns a number, or a row
        of them, for each element. It may be called on several threads at once. The block offers:

        - `block.pooled.rows`: the draws, shaped (element, draw), chain after chain. Do not change them.
        - `block.pooled.ordered`, `.bounds`, `.mean`, `.sd` and `.quantiles(probabilities)`: computed once.
        - `block.lengths`: how many draws each chain has.

        An element with a NaN or an infinity reaches the function as zeros, and its result becomes NaN.
    width
        How many numbers the function gives for each element.
    per_chain
        Whether each chain is a block of its own, and so gets its own result.
    weights
        What to do with a run that has importance weights. "refuse" raises an error. With "use", the block's mean,
        sd and quantiles are weighted, and `block.pooled.weights` has each draw's share; it is None in other runs.
        "ignore" suits a statistic that judges the chains, and not the posterior.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> spread = Estimator(lambda block: np.ptp(block.pooled.rows, axis=1))
    >>> float(xr.DataArray([[1.0, 4.0], [2.0, 8.0]], dims=("chain", "draw")).mcmc.measure(spread))
    7.0
    """

    function: Callable[..., np.ndarray]
    width: int = 1
    per_chain: bool = False
    weights: str = "refuse"

    def __post_init__(self) -> None:
        require_choice("weights=", self.weights, ("refuse", "use", "ignore"))

    def tail(self, chains: int) -> tuple[int, ...]:
        """The sizes of the last axes of the engine's numbers, whose final column holds the element's flags."""
        return (chains, self.width + 1) if self.per_chain else (self.width + 1,)
