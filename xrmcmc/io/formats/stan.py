"""CSV files from CmdStan and RStan, one chain each."""

import dataclasses
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import PurePath, PureWindowsPath
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.io.formats.stan_header import Header, is_profile, read_header, require_same_run
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.netcdf.chunks import CHUNK_BYTES, Chunks, apply_chunks
from xrmcmc.io.paths import PathLike
from xrmcmc.io.selection import chosen
from xrmcmc.io.tables.names import Group, column_order, group_columns
from xrmcmc.io.tables.variables import Variables, cut_variables, empty_matrix
from xrmcmc.io.text.file import TextFile
from xrmcmc.io.text.numbers import read_numbers
from xrmcmc.io.text.rows import Rows, require_room, warn_of_cut_rows
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT, WARMUP_REMOVED
from xrmcmc.runs.marks import mark_present, mark_warmup_removed, presence_values


@dataclass
class _Chain:
    """The rows of one file, the fields to read from them, and the draw label of the first."""

    rows: Rows
    fields: np.ndarray
    width: int
    first_label: int
    is_short: bool


def files_of_fit(fit: Any) -> list[PathLike]:
    """The CSV files of a cmdstanpy fit. Generated quantities bring those of the fit that they came from."""
    source = getattr(fit, "runset", fit)  # Before version 2 of cmdstanpy.
    files = list(getattr(source, "csv_files", None) or filter(None, [getattr(source, "csv_file", None)]))
    if not files:
        raise TypeError(f"Of cmdstanpy's objects, load takes the result of sample, not a {type(fit).__name__}.")
    return [*files_of_fit(fit.previous_fit), *files] if hasattr(fit, "previous_fit") else files


def read_stan(files: Sequence[TextFile], variables: Collection[Hashable] | None, chunks: Chunks) -> xr.Dataset:
    """Read the files as chains. Saved warm-up goes under negative draw labels."""
    headers, generated = _headers_of_draws(files)
    groups, more = _groups(headers), _groups(generated) if generated else {}
    wanted = set(chosen(groups | more, variables))
    groups = {name: group for name, group in groups.items() if name in wanted and name not in more}
    more = {name: group for name, group in more.items() if name in wanted}
    chains = _locate_all(headers, groups, chunks)
    labels = np.arange(min(c.first_label for c in chains), max(c.first_label + c.rows.count for c in chains))
    present = np.array([(labels >= c.first_label) & (labels < c.first_label + c.rows.count) for c in chains])
    read = _read_variables(chains, groups, labels, chunks)
    if more:
        quantities = [_aligned(*pair) for pair in zip(_locate_all(generated, more, chunks), chains)]
        read |= _read_variables(quantities, more, labels, chunks)

    ids = [header.count("id", "chain_id") for header in headers]
    coords = {CHAIN: ids if None not in ids and len(set(ids)) == len(ids) else np.arange(1, len(ids) + 1)}
    warn_of_cut_rows([chain.rows for chain in chains])
    if short := [chain.rows.file for chain in chains if chain.is_short and not chain.rows.is_cut]:
        warn(f"{first_few(short)}: fewer draws than the header promises. The run is unfinished or was cut.")
    # Generated quantities alone do not say how many of their rows were warm-up.
    if not any(header.is_generated or (header.warmup == 0 and header.has_sampler) for header in headers):
        read[WARMUP_REMOVED] = xr.Variable((), np.int8(1))
    read[PRESENT] = xr.Variable((CHAIN, DRAW), presence_values(present))
    run = xr.Dataset(read, {**coords, DRAW: labels}, _attributes(headers))
    return apply_chunks(mark_present(mark_warmup_removed(run) if WARMUP_REMOVED in read else run), chunks)


def _headers_of_draws(files: Sequence[TextFile]) -> tuple[list[Header], list[Header]]:
    """The chains, and any generated quantities of each. Profiles and diagnostic files are passed over."""
    headers = [read_header(file) for file in files if not is_profile(file)]
    if not headers:
        raise ValueError(f"{files[0]} holds the timings of Stan's profile blocks, not draws. Load its output files.")
    if all(header.is_diagnostic for header in headers):
        raise ValueError(
            f"{headers[0].file} is Stan's diagnostic file, whose values are on the unconstrained scale. "
            "Load its output files."
        )
    fits = [header for header in headers if not (header.is_diagnostic or header.is_generated)]
    generated = [header for header in headers if header.is_generated]
    if not (fits and generated):
        return fits or generated, []
    if len(generated) != len(fits):
        raise ValueError(
            f"{first_few(header.file for header in generated)}: generated quantities for {len(generated)} chains, "
            f"beside {len(fits)} chains of draws. Name the files that belong together."
        )
    by_source = {PurePath(header.settings.get("fitted_params", "")).name: header for header in generated}
    if by_source.keys() == {header.file.path.name for header in fits} and len(by_source) == len(fits):
        generated = [by_source[header.file.path.name] for header in fits]
    return fits, generated


def _groups(headers: list[Header]) -> dict[str, Group]:
    for header in headers[1:]:
        require_same_run(headers[0], header)
    try:
        return group_columns(headers[0].names, "stan")
    except ValueError as error:
        raise ValueError(f"{headers[0].file}, line {headers[0].line.number}: {error}") from None


def _locate_all(headers: list[Header], groups: dict[str, Group], chunks: Chunks) -> list[_Chain]:
    order = column_order(groups)
    if chunks is None:
        require_room([header.file for header in headers], headers[0].row_bytes, len(order))
    return [_locate(header, headers[0].names, order) for header in headers]


def _aligned(quantities: _Chain, fit: _Chain) -> _Chain:
    """Generated quantities have a row for each row of their fit, or for each after its warm-up."""
    if quantities.rows.count not in (fit.rows.count, fit.rows.count + fit.first_label):
        raise ValueError(
            f"{quantities.rows.file} has {quantities.rows.count:,} rows and {fit.rows.file} has {fit.rows.count:,}, "
            "so its quantities were not generated from those draws. Load them apart."
        )
    return dataclasses.replace(quantities, first_label=fit.first_label + fit.rows.count - quantities.rows.count)


def _read_variables(chains: list[_Chain], groups: dict[str, Group], labels: np.ndarray, chunks: Chunks) -> Variables:
    if not groups:
        return {}
    if chunks is None:
        require_memory(len(chains) * len(labels) * len(chains[0].fields) * 8, str(chains[0].rows.file))
        with progress(sum(chain.rows.size for chain in chains)) as advance:
            matrix = _read_columns(chains, labels[0], len(labels), slice(None), advance)
    else:
        for chain in chains:  # Workers may have another working directory.
            chain.rows.file = dataclasses.replace(chain.rows.file, path=chain.rows.file.path.absolute())
        matrix = _lazy_columns(chains, labels[0], len(labels))
    return cut_variables(matrix, groups, (CHAIN, DRAW))


def _locate(header: Header, names: tuple[str, ...], order: np.ndarray) -> _Chain:
    rows = Rows(header.file, header.separator, header.decimal).find(header.line.stop, ends_lines=True)
    if not rows.count:
        raise ValueError(f"{header.file} has no draws. Stan stopped before it wrote any.")
    if header.names != names:
        position = {name: field for field, name in enumerate(header.names)}
        order = np.array([position[names[field]] for field in order])
    kept = header.count("num_samples")
    if kept is None and (total := header.count("iter")) is not None:
        kept = total - (header.warmup or 0)
    thin = header.count("thin") or 1
    kept = None if kept is None else -(-kept // thin)
    warmup = _warmup_rows(header, rows, -(-(header.warmup or 0) // thin), kept)
    return _Chain(rows, order, len(header.names), -warmup, rows.count < warmup + (kept or 0))


def _warmup_rows(header: Header, rows: Rows, promised: int, kept: int | None) -> int:
    """How many rows are warm-up. The header can be wrong, so the end of adaptation and the row count come first."""
    adapted = rows.rows_above(b"Adaptation terminated")
    if adapted:
        return adapted
    if kept is not None and rows.count == promised + kept:
        return promised
    saved = header.settings.get("save_warmup", "0") == "1"
    finished = rows.count == kept and rows.rows_above(b"Elapsed Time") is not None
    fixed = "num_warmup" in header.settings and not header.has_sampler  # CmdStan then skips warm-up.
    if not saved or finished or fixed or adapted == 0:
        return 0
    return min(promised, rows.count)


def _read_columns(
    chains: list[_Chain],
    first_label: int,
    draws: int,
    columns: slice,
    advance: Callable[[int], object] = int,
) -> np.ndarray:
    width = len(chains[0].fields[columns])
    matrix = empty_matrix(len(chains) * draws, width).reshape(len(chains), draws, width)
    for out, chain in zip(matrix, chains):
        start = chain.first_label - first_label
        stop = start + chain.rows.count
        out[:start], out[stop:] = np.nan, np.nan
        read_numbers(chain.rows, out[start:stop], chain.fields[columns], chain.width, advance)
    return matrix


def _lazy_columns(chains: list[_Chain], first_label: int, draws: int) -> Any:
    """Each chunk is one pass over the files that parses its own columns only."""
    import dask
    import dask.array

    shared = dask.delayed(chains, traverse=False)
    width, step = len(chains[0].fields), max(CHUNK_BYTES // (8 * len(chains) * draws), 1)
    parts = [
        dask.array.from_delayed(
            dask.delayed(_read_columns)(shared, first_label, draws, slice(start, start + step)),
            (len(chains), draws, min(step, width - start)),
            float,
        )
        for start in range(0, width, step)
    ]
    return dask.array.concatenate(parts, axis=-1)


def _attributes(headers: list[Header]) -> dict[str, object]:
    """The settings that someone would need to repeat the run. Files go by their names, without their folders."""
    header, settings = headers[0], headers[0].settings
    seeds = [each.settings.get("seed", "") for each in headers]
    attributes = {
        "sampler": "Stan",
        "stan_version": ".".join(
            filter(None, (settings.get(f"stan_version_{n}") for n in ("major", "minor", "patch")))
        ),
        "model": settings.get("model"),
        "data_file": PureWindowsPath(settings.get("data file", "")).name,
        "created_at": settings.get("start_datetime"),
        "seed": seeds[0] if len(set(seeds)) == 1 else ", ".join(seeds),
        "algorithm": settings.get("engine") or settings.get("sampler_t") or settings.get("algorithm"),
        "metric": settings.get("metric"),
        "adapt_delta": settings.get("delta") or settings.get("adapt_delta"),
        "init": PureWindowsPath(settings.get("init", "")).name,
        "num_warmup": header.warmup,
        "num_samples": header.count("num_samples"),
        "iter": header.count("iter"),
        "thin": header.count("thin") or None,
        "max_treedepth": header.count("max_depth", "max_treedepth") or None,
    }
    return {
        key: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for key, value in attributes.items()
        if value not in (None, "")
    }
