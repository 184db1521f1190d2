"""Plain tables, wide or long, as R, SAS, NIMBLE, Turing and spreadsheets write them."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.io.joining import join_chains, require_same_names
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.tables.columns import (
    PARAMETER,
    SPARE_COUNTERS,
    VALUE,
    Columns,
    find_keys,
    long_run,
    wide_run,
    without_copy,
)
from xrmcmc.io.tables.dialect import Dialect, sniff
from xrmcmc.io.tables.grid import Keys, RowError, factorize, require_variant_labels
from xrmcmc.io.tables.names import Style, column_order, group_columns, select_groups
from xrmcmc.io.tables.text import Rows, as_number, place, require_room, warn_of_cut_rows
from xrmcmc.io.tables.variables import empty_matrix
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT

_ROW_NAMES = ("", "unnamed: 0", "...1")
_COUNTERS = ("gen", "generation", "state", "sample", "step")  # Also fair names for parameters.
_SAS = {"logpost": "lp__", "logprior": "log_prior__", "loglike": "loglike__"}
_SAS |= {"logreff": "log_random_effects__", "loghyperprior": "log_hyperprior__"}
_TURING = {
    "acceptance_rate": "accept_stat__",
    "hamiltonian_energy": "energy__",
    "is_accept": "accepted__",
    "n_steps": "n_leapfrog__",
    "numerical_error": "divergent__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    **{name: f"{name}__" for name in ("lp", "log_density", "logprior", "loglikelihood", "nom_step_size")},
    **{name: f"{name}__" for name in ("logjoint", "hamiltonian_energy_error", "max_hamiltonian_energy_error")},
}
_NIMBLE = re.compile(r"chain([0-9]{1,6})\.(.+)")
_LOOKS_NUMERIC = re.compile(r"[-+(]?[$€£]?\s?-?[.,]?[0-9][0-9.,'’\s]*(?:[eE][-+]?[0-9]+)?[%)€-]?")


@dataclass
class _Table:
    """The rows of all the files. Keys come first, in the order of `roles`, and then the draws."""

    files: list[Rows]
    names: list[str]
    matrix: np.ndarray
    texts: dict[int, np.ndarray]

    def place(self, row: int) -> str:
        for rows in self.files:
            if row < rows.count:
                break
            row -= rows.count
        return rows.place(row)

    def column(self, position: int) -> np.ndarray:
        return self.texts.get(position, self.matrix[:, position])


def read_tables(paths: Sequence[Path], variables: Collection[Hashable] | None, *, log: bool = False) -> xr.Dataset:
    """Read tables as the chains of one run."""
    dialects = [sniff(path) for path in paths]
    headers = [_headings(path, dialect) for path, dialect in zip(paths, dialects)]
    for path, header in zip(paths[1:], headers[1:]):
        require_same_names(headers[0], header, (paths[0], path))
    names = list(headers[0])
    roles = _roles(names, dialects[0], headers[0], log)
    rest = [name for i, name in enumerate(names) if i not in roles.values() and name not in SPARE_COUNTERS]
    renamed = _statistic_names(names) if not log else {}
    style: Style = "log" if log else "stan" if "lp__" in names else "table"
    side_by_side = CHAIN not in roles and bool(rest) and all(map(_NIMBLE.fullmatch, rest))
    if PARAMETER not in roles and not side_by_side:
        try:
            groups = group_columns(tuple(renamed.get(name, name) for name in rest), style)
            rest = [rest[column] for column in column_order(select_groups(groups, variables))]
        except ValueError as error:
            raise ValueError(f"{place(paths[0], dialects[0].offset - 2)}: {error}") from None

    read = [names[position] for position in roles.values()] + rest
    require_room(paths, dialects[0].row_bytes, len(read))
    files = [Rows.find(path, dialect.offset, ends_lines=log) for path, dialect in zip(paths, dialects)]
    verbatim = [names[roles[role]] for role in (PARAMETER, VARIANT) if role in roles]
    table = _parse(files, dialects, headers, read, verbatim)
    _require_numbers(table, dict(enumerate(roles)))
    try:
        shown = [renamed.get(name, name) for name in rest]
        run = _assemble(table, list(roles), shown, style, side_by_side, variables)
    except RowError as error:
        raise ValueError(f"{table.place(error.row)}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{paths[0]}: {error}") from None
    if log:
        warn_of_cut_rows(files)
    return run


def _headings(path: Path, dialect: Dialect) -> dict[str, int]:
    """The field of each named column."""
    fields: dict[str, int] = {}
    for field, name in enumerate(dialect.names):
        problem = None
        if not name and fields and any(row[field : field + 1] not in ([], [""]) for row in dialect.sample):
            problem = f"Column {field + 1} has values but no name"
        elif name in fields:
            problem = f"More than one column is named {name!r}"
        if problem:
            raise ValueError(f"{place(path, dialect.offset - 2)}: {problem}. Name it or remove it.")
        if name and (fields or name.lower() not in _ROW_NAMES):
            fields[name] = field
    if not fields:
        raise ValueError(f"{place(path, dialect.offset - 2)} names no columns. Add a header row.")
    return fields


def _roles(names: list[str], dialect: Dialect, fields: dict[str, int], log: bool) -> dict[str, int]:
    def sampled(position: int) -> list[float | None]:
        field = fields[names[position]]
        return [as_number(row[field], dialect.point) for row in dialect.sample if field < len(row)]

    roles = find_keys(names)
    if PARAMETER in roles and None not in sampled(roles[PARAMETER]):
        del roles[PARAMETER], roles[VALUE]
    if log:
        return {role: position for role, position in roles.items() if role == CHAIN and position} | {DRAW: 0}
    if DRAW not in roles and names[0].lower() in _COUNTERS:
        counts = np.array(sampled(0), float)
        if len(counts) > 2 and (np.diff(counts) > 0).all() and (counts == np.round(counts)).all():
            roles[DRAW] = 0
    return roles


def _statistic_names(names: list[str]) -> dict[str, str]:
    """Our names for the columns that SAS and Turing add to the parameters."""
    lowered = {name.lower().replace(" ", ""): name for name in names}
    if ("logpost" in lowered or {"logprior", "loglike"} <= set(lowered)) and "lp__" not in lowered:
        return {lowered[theirs]: ours for theirs, ours in _SAS.items() if theirs in lowered}
    if {"iteration", "chain"} <= set(names) and "lp__" not in lowered:
        density = {} if "lp" in names else {"logjoint": "lp__"}
        if "hamiltonian_energy" in names:
            return _TURING | density
        if "lp" in names or "logjoint" in names:
            return {name: ours for name, ours in _TURING.items() if name.startswith("l")} | density
    return {}


def _parse(
    files: list[Rows], dialects: list[Dialect], headers: list[dict[str, int]], names: list[str], verbatim: list[str]
) -> _Table:
    total = sum(rows.count for rows in files)
    require_memory(total * len(names) * 8, str(files[0].path))
    table = _Table(files, names, empty_matrix(total, len(names)), {})
    stop = 0
    with progress(sum(rows.size for rows in files)) as advance:
        for rows, dialect, header in zip(files, dialects, headers):
            if not rows.count:
                raise ValueError(f"{rows.path} has no draws.")
            start, stop = stop, stop + rows.count
            rows.separator, rows.point = dialect.separator, dialect.point
            fields = np.array([header[name] for name in names], int)
            texts = rows.read_into(
                table.matrix[start:stop], fields, len(dialect.names), advance, verbatim=[header[n] for n in verbatim]
            )
            for column, cells in texts.items():
                if column not in table.texts:
                    table.texts[column] = np.full(total, None, object)
                table.texts[column][start:stop] = cells
    return table


def _require_numbers(table: _Table, roles: dict[int, str]) -> None:
    """A column is all numbers or all text. Otherwise a slip of the pen would turn draws into labels."""
    for column, cells in table.texts.items():
        if roles.get(column) in (PARAMETER, VARIANT):
            cells[cells == ""] = None
            continue
        codes, words = pd.factorize(cells)
        numeric = roles.get(column) in (DRAW, VALUE) or not np.isnan(table.matrix[:, column]).all()
        if numeric or all(_LOOKS_NUMERIC.fullmatch(word) or word.startswith("#") for word in words):
            row = int((codes >= 0).argmax())
            raise ValueError(
                f"{table.place(row)}: {cells[row][:40]!r} in column {table.names[column]!r} is not a plain "
                "number. Mend that line, or save the table without number formatting."
            )


def _assemble(
    table: _Table,
    roles: list[str],
    names: list[str],
    style: Style,
    side_by_side: bool,
    variables: Collection[Hashable] | None,
) -> xr.Dataset:
    keys = Keys(len(table.matrix), {role: table.column(position) for position, role in enumerate(roles)})
    if DRAW in roles:
        keys.draw_name = table.names[roles.index(DRAW)]
    if len(table.files) > 1:
        _tell_chains_apart(keys, [rows.count for rows in table.files])

    if VARIANT in roles:
        require_variant_labels(keys)

    def columns(positions: np.ndarray, own_names: list[str]) -> Columns:
        def take(chosen: np.ndarray, dtype: np.dtype) -> np.ndarray:
            if dtype.hasobject:
                return np.column_stack([table.column(column) for column in positions[chosen]])
            return table.matrix[:, without_copy(positions[chosen])]

        kinds = np.dtype(float), np.dtype(object)
        return Columns(own_names, [kinds[column in table.texts] for column in positions.tolist()], take, style)

    positions = np.arange(len(names)) + len(roles)
    if PARAMETER in roles:
        parameters, values = keys.labels.pop(PARAMETER), keys.labels.pop(VALUE)
        return long_run(columns(positions, names), keys, parameters, values, variables)
    if not side_by_side:
        return wide_run(columns(positions, names), keys)
    # NIMBLE's list of chains, as write.csv lays it out: chain1.mu, chain2.mu.
    chains = np.array([int(name.partition(".")[0].removeprefix(CHAIN)) for name in names])
    runs = []
    for chain in np.unique(chains):
        own = [name.partition(".")[2] for name, owner in zip(names, chains) if owner == chain]
        run = wide_run(columns(positions[chains == chain], own), keys, variables)
        runs.append(run.assign_coords({CHAIN: [chain]}) if run.sizes[CHAIN] == 1 else run)
    return join_chains(runs, [table.files[0].path] * len(runs))


def _tell_chains_apart(keys: Keys, counts: list[int]) -> None:
    """Number the chains anew if the files do not label them, or use the same labels."""
    files = np.repeat(np.arange(len(counts)), counts)
    if CHAIN not in keys.labels:
        keys.labels[CHAIN] = files + 1
        return
    codes, labels = factorize(keys.labels[CHAIN], CHAIN, ordered=True)
    by_file, pairs = factorize(files * len(labels) + codes, CHAIN, ordered=True)
    if len(pairs) > len(labels) and VARIANT not in keys.labels:
        keys.labels[CHAIN] = by_file + 1
