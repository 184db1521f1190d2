"""A table as a run. Files and DataFrames both come through here."""

import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.io.tables.columns import Columns, numpy_dtype
from xrmcmc.io.tables.factors import give_factors, take_factors
from xrmcmc.io.tables.finish import BOOKKEEPING, finish
from xrmcmc.io.tables.grid import Keys
from xrmcmc.io.tables.keys import PARAMETER, VALUE, WALKER, label_chains, settle_unknown_keys, take_keys, warn_of_gaps
from xrmcmc.io.tables.names import Style, group_columns
from xrmcmc.io.tables.options import TableOptions
from xrmcmc.io.tables.reshape import from_long, from_wide
from xrmcmc.io.tables.weights import name_weights
from xrmcmc.runs.conventions import CHAIN, DIVERGENT, LOG_DENSITY, RUNS_ATTRIBUTE, is_statistic
from xrmcmc.runs.statistics import statistic_columns

# How R and pandas name a chain's columns: samples.chain1.mu, chain:1.mu and mu_chain1; and without the word, X1.mu.
_CHAIN_IN_NAME = re.compile(r"(?:(.*)[._ ])?chain[.:_ ]?([0-9]{1,6})(?:[._ ](.+))?", re.IGNORECASE)
_NUMBER_BEFORE_NAME = re.compile(r"()X?([0-9]{1,6})\.([^0-9].*)")


def table_run(
    frame: pd.DataFrame,
    options: TableOptions,
    variables: Collection[Hashable] | None = None,
    *,
    is_log: bool = False,
    rows_per_file: Sequence[int] = (),
) -> xr.Dataset:
    """The run in a wide or long table. In a log the dots of a name are no indices, and no column holds weights."""
    if not len(frame):
        raise ValueError("The table has no draws.")
    attributes, (frame, factors) = frame.attrs, take_factors(frame)
    keys, columns = take_keys(Columns.of(frame), options)
    rows_per_file = list(rows_per_file or [len(frame)])
    is_long = PARAMETER in keys.labels
    parameters = pd.Categorical(keys.labels[PARAMETER]) if is_long else None
    listed = [] if parameters is None else [str(name) for name in parameters.categories]
    is_ours = not set(BOOKKEEPING).isdisjoint([*columns.names, *listed])  # Then every name means what it says.
    is_stan = LOG_DENSITY in (*columns.names, *listed)
    style: Style = "log" if is_log else "stan" if is_stan and not is_ours else "table"

    if not (is_long or is_ours or CHAIN in keys.labels) and options.chain is None and options.chains is None:
        keys, columns, rows_per_file = _stack_chains(keys, columns, rows_per_file)
    renamed = {} if is_ours else statistic_columns([*keys.headings.values(), *columns.names, *listed])
    renamed = {
        name: ours for name, ours in renamed.items() if (ours == DIVERGENT or not is_log) and name != options.weight
    }
    columns = dataclasses.replace(columns, names=_distinct([renamed.get(name, name) for name in columns.names]))
    columns = name_weights(columns, options.weight, may_ask=not (is_ours or is_stan or is_log))
    if not (is_long or is_ours):
        scalars = [
            int(group.columns[0])
            for name, group in group_columns(tuple(columns.names), style).items()
            if not (group.labels or is_statistic(name))
        ]
        columns = settle_unknown_keys(columns, scalars, keys, options)
    label_chains(keys, rows_per_file, options.chains)

    if is_long:
        values = _long_values(keys)
        placed, grid = from_long(columns, keys, keys.labels.pop(PARAMETER), values, renamed, style, variables)
    else:
        placed, grid = from_wide(columns, keys, style, variables)
        if not is_ours:
            warn_of_gaps(keys)
    is_ensemble = keys.headings.get(CHAIN, "").lower() == WALKER
    run = finish(placed, grid, is_ensemble=is_ensemble, runs=attributes.get(RUNS_ATTRIBUTE, ()))
    return give_factors(run, factors, attributes)


def _long_values(keys: Keys) -> np.ndarray:
    try:
        numbers = pd.to_numeric(keys.labels.pop(VALUE))
    except (ValueError, TypeError) as error:
        raise ValueError(f"The column {keys.headings[VALUE]!r} must hold numbers: {error}.") from None
    return np.asarray(numbers, numpy_dtype(numbers.dtype))


def _distinct(names: list[str]) -> list[str]:
    """Keep columns of one name apart, as `rate` and `rate_2`.

    >>> _distinct(["rate", "rate", "height"])
    ['rate', 'rate_2', 'height']
    """
    taken = Counter(names)
    if len(taken) == len(names):
        return names
    # Were they all repeated, they could be chains side by side. A second statistic would go unread.
    if min(taken.values()) > 1 or any(is_statistic(name) and count > 1 for name, count in taken.items()):
        repeated = first_few(repr(name) for name, count in taken.items() if count > 1)
        raise ValueError(
            f"More than one column is named {repeated}. Rename them: as chain1.mu and chain2.mu, if they are chains."
        )
    distinct: dict[str, None] = {}
    for name in names:
        own, number = name, 1
        while own in distinct or (own != name and own in taken):
            own = f"{name}_{(number := number + 1)}"
        distinct[own] = None
    return list(distinct)


def _stack_chains(keys: Keys, columns: Columns, rows_per_file: list[int]) -> tuple[Keys, Columns, list[int]]:
    """Put chains that stand side by side one below the other."""
    has_word = "chain" in "".join(columns.names).lower()
    for pattern in (_CHAIN_IN_NAME, _NUMBER_BEFORE_NAME) if has_word else (_NUMBER_BEFORE_NAME,):
        matches = [pattern.fullmatch(name) if len(name) < 1000 else None for name in columns.names]
        chains: dict[int, dict[str, int]] = {}
        for position, match in zip(columns.positions.tolist(), matches):
            if match:
                chains.setdefault(int(match[2]), {})[match[3] or match[1] or "x"] = position
        names = list(next(iter(chains.values()), ()))
        are_alike = all(set(own) == set(names) for own in chains.values())
        is_complete = are_alike and len(chains) * len(names) == len(matches)
        if is_complete and (len(chains) > 1 or (chains and pattern is _CHAIN_IN_NAME and "." in columns.names[0])):
            parts = [
                columns.frame.iloc[:, [own[name] for name in names]].set_axis(names, axis=1) for own in chains.values()
            ]
            labels = {role: np.tile(own, len(chains)) for role, own in keys.labels.items()}
            labels[CHAIN] = np.repeat(list(chains), keys.rows)
            if len(rows_per_file) > 1:  # Each file has chains of its own.
                files = np.tile(np.repeat(np.arange(len(rows_per_file)), rows_per_file), len(chains))
                labels[CHAIN] = files * len(chains) + np.repeat(np.arange(len(chains)), keys.rows) + 1
            stacked = dataclasses.replace(keys, rows=keys.rows * len(chains), labels=labels)
            return stacked, Columns.of(pd.concat(parts, ignore_index=True)), [stacked.rows]
        if len(chains) > 1 and (are_alike or pattern is _CHAIN_IN_NAME):
            example = next(match[0] for match in matches if match)
            raise ValueError(
                f"Columns such as {example!r} name a chain, but not every column is there once for each chain. "
                "Remove the others, or give chain=False to read them all as parameters of one chain."
            )
    return keys, columns, rows_per_file
