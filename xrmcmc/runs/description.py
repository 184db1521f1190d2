"""Saying in words what a run holds, without reading its draws."""

import math
from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import count, first_few
from xrmcmc.runs.conventions import DRAW, DROPPED_ATTRIBUTE, is_mark
from xrmcmc.runs.labels import chain_names, run_names, within
from xrmcmc.runs.layout import Layout, Runs
from xrmcmc.runs.variables import covered_names, element_dims, with_draws

WALKERS = "The chains are walkers of one ensemble. Walkers are not independent, so R-hat and ESS flatter them."
_RUNS_SHOWN = 8


def describe(run: xr.Dataset) -> list[str]:
    """A line on the size of each run, and one or two on the variables."""
    runs = Runs(run)
    run = runs.data
    lines = [(f"{name}: " if name else "") + _size(runs, i) for i, name in enumerate(run_names(runs)[:_RUNS_SHOWN])]
    if len(runs) > _RUNS_SHOWN:
        lines.append(f"and {count(len(runs) - _RUNS_SHOWN, 'more run')}")
    covered = covered_names(run)
    shapes = {name: [run.sizes[dim] for dim in element_dims(run.variables[name], runs.dims)] for name in covered}
    listed = first_few((f"{name}{shape or ''}" for name, shape in shapes.items()), len(shapes), shown=10)
    lines.append(f"variables: {listed} ({count(sum(map(math.prod, shapes.values())), 'element')})")
    if skipped := [name for name in with_draws(run) if name not in shapes and not is_mark(name)]:
        lines.append(f"skipped unless selected: {first_few(skipped, shown=10)}")
    return lines


def draws_per_chain(layout: Layout) -> str:
    """Such as "1,000 draws" or "400 to 1,000 draws"."""
    return ("" if layout.shortest == layout.longest else f"{layout.shortest:,} to ") + count(layout.longest, "draw")


def _size(runs: Runs, position: int) -> str:
    layout = runs.layouts[position]
    text = f"{count(len(layout.chains), 'split chain' if runs.is_split else 'chain')} x {draws_per_chain(layout.kept)}"
    if layout.warmup:
        return f"{text} kept, after {layout.warmup:,} marked as warm-up"
    if not runs.marks.warmup_removed[position, layout.chains].all():
        return f"{text}, no warm-up dropped"
    dropped = None if runs.dims else runs.data.variables[DRAW].attrs.get(DROPPED_ATTRIBUTE)
    return f"{text} kept, {int(dropped):,} dropped as warm-up" if dropped else f"{text} kept, warm-up removed"


def gaps(runs: Runs, position: int) -> str:
    """Which chains of a run are short or empty."""
    kept, names = runs.layouts[position].kept, chain_names(runs.data)
    short = [
        f"chain {names[chain]} has {length:,} of {kept.longest:,} draws"
        for chain, length in zip(kept.chains, kept.lengths)
        if length < kept.longest
    ]
    if runs.marks.unexplained[position]:
        short += [f"chain {names[chain]} is all NaN" for chain in np.setdiff1d(np.arange(runs.chains), kept.chains)]
    return (
        first_few(dict.fromkeys(short))
        or f"every chain lacks {count(int((runs.labels >= 0).sum()) - kept.longest, 'draw')}"
    )


def gaps_of(runs: Runs, chosen: np.ndarray | list[bool]) -> str:
    """The `gaps` of the first few of the chosen runs."""
    names, positions = run_names(runs), np.flatnonzero(chosen).tolist()
    return first_few((within(gaps(runs, position), names[position]) for position in positions), len(positions))


def unequal_chains(runs: Runs) -> str:
    """The sentence for chains of unequal length."""
    unequal = gaps_of(runs, [layout.kept.shortest < layout.kept.longest for layout in runs.layouts])
    return f"The chains are of unequal length, so diagnostics use their common length: {unequal}."


def how_to_mark_padding(along: Hashable | None) -> str:
    """The sentence that says how to declare NaN to be padding, given the dimension of the runs if it is known."""
    if along is not None:
        return f"If the NaN only pads shorter runs, say so: xrmcmc.combine(data, along={along!r})."
    return (
        "If the NaN only pads runs that were joined along a dimension such as 'model', say so: "
        "xrmcmc.combine(data, along='model'). For chains of unequal length, use along='chain'."
    )
