"""All of a run's elements in one block, for statistics that relate each to every other."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np

from xrmcmc.engine import lazy, notices
from xrmcmc.engine.batching import block_of, flat_pieces, gather_rows
from xrmcmc.engine.results import labels_of
from xrmcmc.numerics.block import EMPTY, Block
from xrmcmc.numerics.scratch import Scratch
from xrmcmc.runs.conventions import CHAIN
from xrmcmc.runs.layout import Layout, Runs
from xrmcmc.runs.variables import as_numbers, covered_names, element_shape


@contextmanager
def matrices(runs: Runs, most: int, *, weighted: bool) -> Iterator[list[tuple[Block, list[str]]]]:
    """Each run's elements, less the absent ones, with their labels. Afterwards, warns of the blocks' flags."""
    variables, left_out = as_numbers(runs.data, covered_names(runs.data))
    if alone := [name for name, variable in variables.items() if CHAIN not in variable.dims]:
        raise ValueError(f"{alone[0]!r} has no chains, so its draws pair with no others. Leave it out with select().")
    total = sum(math.prod(element_shape(variable, runs.dims)) for variable in variables.values())
    if not 0 < total <= most:
        raise ValueError(
            f"This relates every pair of elements, from 1 to {most:,}; there are {total:,}. select() some."
        )
    arrays, labels = lazy.computed(list(map(runs.arranged, variables.values()))), labels_of(runs, variables)

    blocks, present = [], []
    for index, layout in zip(np.ndindex(runs.shape), runs.layouts):
        block = _block([values[index] for values in arrays], layout.kept, runs.is_split, weighted)
        has = block.flags & EMPTY == 0
        block = block if has.all() else block.only(has)
        blocks.append((block, list(compress(labels, has))))
        present.append(has)
    yield blocks

    flags = np.zeros((len(blocks), len(labels)), np.uint8)
    flags[np.array(present)] = np.concatenate([block.flags for block, _ in blocks])
    notices.announce_runs(runs, left_out)
    notices.announce_flags(runs, flags, lambda: labels)


def _block(arrays: list[np.ndarray], layout: Layout, is_split: bool, weighted: bool) -> Block:
    if not layout.size:
        raise ValueError("One of the runs has no draws of these variables after warm-up. Leave it out.")
    flat = [np.reshape(values, (-1, *values.shape[-2:])) for values in arrays]
    pieces = [piece for values in flat for piece in flat_pieces(values, layout, np.empty((len(values), 1)))]
    return block_of(gather_rows(pieces, Scratch()), layout, Scratch(), is_split=is_split, weighted=weighted)
