"""The key columns of a table, which say to which run, chain, draw and parameter a row belongs."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.errors import require_choice, warn
from xrmcmc.io.tables.columns import Columns
from xrmcmc.io.tables.grid import Keys, factorize
from xrmcmc.io.tables.options import TableOptions
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT, require_free

PARAMETER, VALUE, WALKER = "parameter", "value", "walker"
# The names of each kind of key, in any letter case, the surest first.
KEY_NAMES = {
    VARIANT: ("variant",),
    CHAIN: ("chain", ".chain", "chain__", "chain_id", "chain id", "replicate_id", WALKER),
    DRAW: ("draw", ".iteration", "iteration", "iter__", "iter", ".draw", "draw__"),
    PARAMETER: ("parameter", "variable", ".variable", "param", "name"),
    VALUE: ("value", ".value"),
}
SPARE_COUNTERS = (".draw", "draw__")  # They count through all chains, beside a column that counts within each.
_COUNTERS = ("gen", "generation", "state", "sample", "step")  # Fair names for parameters too, so they must also count.
_ENOUGH_ROWS = 12  # Fewer draws may rise steadily by chance.


def find_keys(names: Sequence[str]) -> dict[str, int]:
    """The positions of the columns that are named as keys are.

    >>> find_keys(["mu", ".chain", ".iteration", ".draw"])
    {'chain': 1, 'draw': 2}
    """
    known = {alias for aliases in KEY_NAMES.values() for alias in aliases}
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        if (alias := name.lower()) in known and (alias not in found or name == alias != names[found[alias]]):
            found[alias] = position
    keys = {}
    for role, aliases in KEY_NAMES.items():
        if positions := [found[alias] for alias in aliases if alias in found]:
            keys[role] = positions[0]
    if PARAMETER not in keys or VALUE not in keys:
        keys = {role: position for role, position in keys.items() if role not in (PARAMETER, VALUE)}
    return keys


def take_keys(columns: Columns, options: TableOptions) -> tuple[Keys, Columns]:
    """The keys among a frame's index levels and columns, and the other columns."""
    index = columns.frame.index
    levels = [name for name in index.names if name is not None]
    names = [*map(str, levels), *columns.names]

    def labels(position: int) -> pd.Index:
        if position < len(levels):
            return index.get_level_values(levels[position])
        return pd.Index(columns.frame.iloc[:, position - len(levels)])

    roles = _roles(names, labels, options)
    keys = Keys(len(index), {role: labels(position) for role, position in roles.items()})
    keys.headings = {role: names[position] for role, position in roles.items()}
    if roles.get(VARIANT, -1) >= len(levels):
        _require_variant_labels(keys)
    taken = {*keys.headings.values(), *SPARE_COUNTERS}
    for name in taken.intersection(columns.names):
        if columns.names.count(name) > 1:
            raise ValueError(f"More than one column is named {name!r}. Rename or remove the others.")
    for position, level in enumerate(levels):
        # A level that only repeats a key or numbers the rows is no dimension.
        if names[position] not in taken and not (own := labels(position)).is_unique:
            require_free([level], (PARAMETER, VALUE))
            keys.labels[level] = own
    rest = columns.subset([i for i, name in enumerate(columns.names) if name not in taken])
    for role in (CHAIN, DRAW):
        if role in rest.names:
            raise ValueError(f"The column {role!r} is not the {role} key, but has its name. Rename or remove it.")
    return keys, rest


def _roles(names: list[str], labels: Callable[[int], pd.Index], options: TableOptions) -> dict[str, int]:
    roles = find_keys(names)
    if PARAMETER in roles and not _holds_names(labels(roles[PARAMETER])):
        del roles[PARAMETER], roles[VALUE]
    if CHAIN in roles and names[roles[CHAIN]].lower() == WALKER:
        walkers = labels(roles[CHAIN])
        if walkers.dtype.kind == "f" and not _is_whole(np.asarray(walkers, float)):
            del roles[CHAIN]
    first = next((position for position in range(len(names)) if position not in roles.values()), None)
    if DRAW not in roles and first is not None and names[first].lower() in _COUNTERS:
        chains = labels(roles[CHAIN]) if CHAIN in roles else None
        roles |= {DRAW: first} if _counts_draws(labels(first), chains) else {}
    for role, given in ((CHAIN, options.chain), (DRAW, options.draw)):
        if given is False:
            roles.pop(role, None)
        elif given is not None:
            require_choice(f"{role} column", given, names)
            roles = {r: p for r, p in roles.items() if names[p] != given} | {role: names.index(given)}
    return roles


def _counts_draws(labels: pd.Index, chains: pd.Index | None) -> bool:
    """Whether a column rises by whole numbers, from the start of each chain or file."""
    if len(labels) < 3 or labels.dtype.kind not in "iuf" or not _is_whole(steps := np.asarray(labels, float)):
        return False
    if chains is not None:
        steps = steps[np.argsort(pd.factorize(chains)[0], kind="stable")]
    rises = np.diff(steps) > 0
    return bool(rises[:2].all() and (rises.all() or rises.mean() > 0.9))


def _holds_names(labels: pd.Index) -> bool:
    return labels.dtype.kind not in "biuf" and bool(np.isnan(pd.to_numeric(labels[:100], errors="coerce")).any())


def _is_whole(numbers: np.ndarray) -> bool:
    return bool(np.isfinite(numbers).all() and (numbers == np.round(numbers)).all())


def _require_variant_labels(keys: Keys) -> None:
    """Refuse a column `variant` whose numbers are a parameter's draws, and not the names of runs."""
    codes, labels = factorize(keys.labels[VARIANT], VARIANT, ordered=False)
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    if numbers.isna().any() or len(labels) == 1:
        return
    others = pd.DataFrame({dim: np.asarray(own) for dim, own in keys.labels.items() if dim not in (VARIANT, VALUE)})
    if DRAW in others and others.duplicated().any():  # Only `variant` tells these rows apart.
        return
    is_interleaved = np.count_nonzero(np.diff(codes)) >= len(labels)
    if is_interleaved or (numbers % 1 != 0).any() or np.bincount(codes).max() == 1:
        raise ValueError(
            "The column 'variant' holds numbers that look like draws, but that name is kept for the names of runs. "
            "Rename it if it is a parameter, or else name the runs with text."
        )


def settle_unknown_keys(columns: Columns, scalars: Sequence[int], keys: Keys, options: TableOptions) -> Columns:
    """Ask about any of the `scalars` that behaves like a key, which must not be summarised unasked.

    A counter beside the draw key leaves nothing to ask, so it becomes a statistic.
    """
    names = list(columns.names)
    needs_chain = CHAIN not in keys.labels and options.chain is None and options.chains is None
    for column in scalars if keys.rows >= _ENOUGH_ROWS else ():
        pattern, name = _pattern(columns.frame.iloc[:, columns.positions[column]]), names[column]
        if pattern == "counts" and DRAW in keys.labels:
            warn(f"The column {name!r} only counts the rows, so it is kept as {name + '__'!r} and not summarised.")
            names[column] += "__"
        elif pattern in ("counts", "restarts") and DRAW not in keys.labels and options.draw is None:
            raise ValueError(
                f"The column {name!r} counts upwards, as no parameter would. Give draw={name!r} if it numbers the "
                f"draws, chain={name!r} if it numbers the chains, or draw=False if it is a parameter."
            )
        elif pattern in ("blocks", "restarts") and needs_chain:
            raise ValueError(
                f"The column {name!r} takes its values in turn, as the labels of chains do. Give chain={name!r} "
                f"if it is those, draw={name!r} if it numbers the draws, or chain=False if it is a parameter."
            )
    return dataclasses.replace(columns, names=names)


def _pattern(cells: pd.Series) -> str | None:
    """Whether a column "counts" (1, 2, 3, 4), "restarts" (1, 2, 1, 2) or comes in "blocks" (1, 1, 2, 2)."""
    is_text = isinstance(cells.iloc[0], str)
    if not is_text and (cells.dtype.kind not in "iuf" or not _is_whole(cells.array[:_ENOUGH_ROWS].to_numpy(float))):
        return None
    values: Any = pd.factorize(cells)[0] if is_text else cells.to_numpy(float)
    steps = np.diff(values)
    if not (_is_whole(values) and (steps > 0).any()):
        return None
    if (steps > 0).all():
        return None if is_text else "counts"
    if (steps >= 0).all():
        return "blocks"
    return "restarts" if (values[1:][steps <= 0] == values[0]).all() and steps.all() else None


def label_chains(keys: Keys, rows_per_file: Sequence[int], chains: int | None) -> None:
    """Give each file, and each of the `chains` that are stacked in it, a label of its own."""
    if chains is not None:
        if others := [role for role in keys.labels if role != DRAW]:
            name = keys.headings.get(others[0], others[0])
            raise ValueError(f"chains= cuts a wide table of one run with no chain column, but this one has {name!r}.")
        if uneven := [rows for rows in rows_per_file if rows % chains]:
            raise ValueError(f"{uneven[0]:,} rows cannot be cut into {chains} equal chains. Add a chain column.")
        rows_per_file = [rows // chains for rows in rows_per_file for _ in range(chains)]
    if len(rows_per_file) == 1:
        return
    files = np.repeat(np.arange(len(rows_per_file)), rows_per_file)
    if CHAIN not in keys.labels:
        keys.labels[CHAIN] = files + 1
        return
    codes, labels = factorize(keys.labels[CHAIN], CHAIN, ordered=True)
    by_file, pairs = factorize(files * len(labels) + codes, CHAIN, ordered=True)
    if len(pairs) > len(labels) and VARIANT not in keys.labels:  # The files use the same labels.
        keys.labels[CHAIN] = by_file + 1


def warn_of_gaps(keys: Keys) -> None:
    """Say where draw labels that otherwise rise evenly make a jump, as after a restart or a lost piece."""
    if set(keys.labels) - {CHAIN} != {DRAW} or keys.labels[DRAW].dtype.kind not in "iuf" or keys.rows < _ENOUGH_ROWS:
        return
    draws = np.asarray(keys.labels[DRAW], float)
    chains = factorize(keys.labels[CHAIN], CHAIN, ordered=True)[0] if CHAIN in keys.labels else np.zeros(keys.rows, int)
    steps, is_within = np.diff(draws), chains[1:] == chains[:-1]
    if (chains[1:] < chains[:-1]).any() or (is_within & (steps < 0)).any():
        order = np.lexsort((draws, chains))
        draws, chains = draws[order], chains[order]
        steps, is_within = np.diff(draws), chains[1:] == chains[:-1]
    usual = np.median(steps[is_within][:1001]) if is_within.any() else np.inf
    if (jumps := np.flatnonzero(is_within & (steps > 1.5 * usual))).size and np.mean(steps[is_within] == usual) > 0.8:
        first = jumps[steps[jumps].argmax()]
        warn(
            f"The draws jump from {draws[first]:.15g} to {draws[first + 1]:.15g}, where they usually rise by "
            f"{usual:.15g}. Rows may be missing, and those on either side are treated as neighbours."
        )
