"""Taking the runs of a Dataset one at a time."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from itertools import compress

import numpy as np
import xarray as xr

from xrmcmc.numerics.block import EMPTY, Block
from xrmcmc.numerics.scratch import Scratch
from xrmcmc.runs import conventions as names
from xrmcmc.runs.blocks import flat_pieces, gather_rows
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.notices import announce
from xrmcmc.runs.padding import Layout
from xrmcmc.runs.prepare import as_numbers, covered_names, element_dims, is_lazy, say_left_out
from xrmcmc.runs.results import labels_of, may_lack, run_names, variant_records
from xrmcmc.runs.survey import Survey


def each_run(run: xr.Dataset | Survey) -> list[tuple[str, xr.Dataset]]:
    """Each run's name ("" for a lone run) and its Dataset as it was alone, with any marked warm-up.

    Padding goes, except at the end of a short chain; so do the variables and labels that a variant lacks.
    What is dask-backed is not read, and keeps its NaN.
    """
    survey = run if isinstance(run, Survey) else Survey(run)
    runs = []
    for index, name, record in zip(np.ndindex(survey.shape), run_names(survey), variant_records(survey)):
        single = survey.run.isel(dict(zip(survey.dims, index)))
        if survey.is_settled and survey.seen is not None:
            chains, draws = survey.layout(index).indexers
            single = single.isel({CHAIN: chains, DRAW: draws})
        if survey.has_variants:
            single = _as_alone(single, record)
        runs.append((name, single))
    return runs


def _as_alone(run: xr.Dataset, record: dict) -> xr.Dataset:
    undefined = {label.partition("[")[0] for label in record.get("undefined", [])}
    lacking = [name for name in record.get("lacks", []) if name in run.data_vars]
    used: dict[Hashable, np.ndarray] = {}
    for name in run.data_vars:
        variable = run.variables[name]
        if variable.dtype.kind not in "fc" or is_lazy(variable) or name in lacking or name == names.PRESENT:
            continue
        has = ~np.isnan(variable.values) | (name in undefined)
        if has.size and not has.any():
            lacking.append(name)
            continue
        for dim in element_dims(variable):
            along = has.any(axis=tuple(axis for axis, other in enumerate(variable.dims) if other != dim))
            used[dim] = used.get(dim, False) | along
    run = run.drop_vars([*lacking, names.VARIANT_RECORD], errors="ignore")
    unread = {dim for name in run.data_vars if is_lazy(run.variables[name]) for dim in run.variables[name].dims}
    run = run.isel({dim: along for dim, along in used.items() if not along.all() and dim not in unread})
    if names.WARMUP_REMOVED in lacking:
        run = run.assign_coords({DRAW: run.variables[DRAW].values})
    return run.assign_attrs(record.get("attrs", {}))


@contextmanager
def matrices(survey: Survey, most: int) -> Iterator[list[tuple[Block, list[str]]]]:
    """Each run's covered elements as one block, with their labels. Afterwards, warns of the blocks' flags."""
    variables, left_out = as_numbers(survey.run, covered_names(survey.run))
    if alone := [name for name, variable in variables.items() if CHAIN not in variable.dims]:
        raise ValueError(f"{alone[0]!r} has no chains, so its draws pair with no others. Leave it out with select().")
    total = sum(math.prod(v.sizes[dim] for dim in element_dims(v, survey.dims)) for v in variables.values())
    if not 0 < total <= most:
        raise ValueError(
            f"This relates every pair of elements, from 1 to {most:,}; there are {total:,}. select() some."
        )
    arrays = [variable.data for variable in variables.values()]
    if not survey.is_settled or any(map(is_lazy, variables.values())):
        arrays = survey.settle(arrays)
    runs = survey.dims
    labels = labels_of(survey, variables)
    arranged = []
    for variable, data in zip(variables.values(), arrays):
        sizes = {
            **dict(zip(runs, survey.shape)),
            **{dim: variable.sizes[dim] for dim in element_dims(variable, runs)},
        }
        whole = xr.Variable(variable.dims, data, fastpath=True)
        arranged.append(whole.set_dims({**sizes, CHAIN: survey.frame.chains, DRAW: len(survey.frame.labels)}).values)

    blocks, present = [], []
    for index, lacks in zip(np.ndindex(survey.shape), may_lack(survey, labels)):
        block = _block([values[index] for values in arranged], survey.layout(index).kept, survey.is_split)
        has = ~(lacks & (block.flags & EMPTY != 0))
        if not has.all():
            flags = block.flags[has]
            block = Block(block.pooled.rows[has], block.positions, block.lengths, Scratch(), is_split=survey.is_split)
            block.flags = flags
        blocks.append((block, list(compress(labels, has))))
        present.append(has)
    yield blocks

    flags = np.zeros((len(blocks), len(labels)), np.uint8)
    flags[np.array(present)] = np.concatenate([block.flags for block, _ in blocks])
    say_left_out(left_out)
    announce(survey, flags, lambda: labels)


def _block(arrays: list[np.ndarray], layout: Layout, is_split: bool) -> Block:
    if not layout.size:
        raise ValueError("One of the runs has no draws of these variables after warm-up. Leave it out.")
    pieces = [
        piece
        for values in arrays
        for piece in flat_pieces(
            np.reshape(values, (-1, *values.shape[-2:])), layout, np.empty((values[..., 0, 0].size, 1))
        )
    ]
    return Block(gather_rows(pieces, Scratch()), layout.chains, layout.lengths, Scratch(), is_split=is_split)
