"""The transforms of the kernels, for use from Python."""

from collections.abc import Iterable

import numpy as np

from xrmcmc.models.parameters import Placed
from xrmcmc.models.structs import invoke
from xrmcmc.models.transforms import Block, constrain, unconstrain


def new_block(parameters: Iterable[Placed], values: int = 0) -> Block:
    """The free coordinates of some parameters, with room for that many declared values."""
    parts = [parameter.coordinates for parameter in parameters]
    joined = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    size = len(joined["kind"])
    return Block(size=size, values=values, position=size, candidate=size, left=np.full(size, np.nan), **joined)


def to_declared(block: Block, free: np.ndarray) -> np.ndarray | None:
    """The flat declared values, or None if rounding puts them on a bound."""
    block.candidate[:] = free
    return block.values.copy() if invoke(constrain, block) > -np.inf else None


def to_free(block: Block, flat: np.ndarray) -> np.ndarray:
    """The free coordinates, which are infinite for a value on a bound."""
    block.values[:] = flat
    invoke(unconstrain, block)
    return block.position.copy()
