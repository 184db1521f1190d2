"""Chains of Cobaya, GetDist, CosmoMC and MontePython: rows of a weight, minus the log posterior, and the parameters.

Cobaya names the columns in a comment. The others name the parameters in a file beside the chains.
"""

import re
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.io.joining import require_same_names
from xrmcmc.io.limits import progress, require_memory
from xrmcmc.io.paths import natural_order
from xrmcmc.io.selection import chosen
from xrmcmc.io.tables.grid import RowError
from xrmcmc.io.tables.weights import WEIGHT, apply_weights, require_weights
from xrmcmc.io.text.file import TextFile
from xrmcmc.io.text.numbers import read_numbers
from xrmcmc.io.text.rows import Rows, require_room, warn_of_cut_rows
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY, LOG_WEIGHT, NESTED, PRESENT, VARIANT, is_statistic
from xrmcmc.runs.marks import mark_present, mark_warmup_removed, presence_values

_NO_ROOT = "(no root)"  # Given only a folder, Cobaya writes 1.txt and updated.yaml.
_CHAIN_NAME = re.compile(r"(.*?)(?:(?:^|[._])([0-9]{1,9}))?\.txt(?:\.gz)?", re.IGNORECASE)
_MONTEPYTHON_ROOT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}_[0-9]+_")
_COBAYA_HEADER = re.compile(r"#?\s*weight\s+minuslogpost\s", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"(chi2|minuslogprior)(_.*)?")
# data.parameters['name'] = [mean, lower, upper, step, scale, 'role']
_MONTEPYTHON_PARAMETER = re.compile(r"""\s*data\.parameters\[['"](.+?)['"]\]\s*=\s*\[(.*?)\]""")


def is_weighted_chain(file: TextFile) -> bool:
    """Whether a text file has Cobaya's header, or the names of its columns in a file beside it."""
    if not _CHAIN_NAME.fullmatch(file.path.name):
        return False
    return _names_file(file.path) is not None or _cobaya_header(file) is not None


def chains_in_folder(folder: Path, encoding: str | None) -> list[Path]:
    """The chains of the one run in a folder, if it holds any."""
    paths = [path for path in folder.iterdir() if path.is_file() and _CHAIN_NAME.fullmatch(path.name)]
    paths = [path for path in paths if path.stat().st_size and _is_chain_or_unreadable(path, encoding)]
    roots = sorted({_root(path) for path in paths})
    if roots and all(_MONTEPYTHON_ROOT.fullmatch(root.name) for root in roots):
        return _without_restarted(natural_order(paths))
    if len(roots) > 1:
        listed = first_few(root.name for root in roots)
        raise ValueError(f"The folder {folder} holds several runs: {listed}. Name one, as in {str(roots[0])!r}.")
    return chains_of_root(roots[0]) if roots else []


def _is_chain_or_unreadable(path: Path, encoding: str | None) -> bool:
    try:
        return is_weighted_chain(TextFile(path, encoding))
    except ValueError:  # A note in another encoding is no chain, but a numbered file may be one.
        return _number(path) is not None and _companion(_root(path), "updated.yaml").is_file()


def chains_of_root(root: Path) -> list[Path]:
    """The files root.1.txt or root_1.txt and so on, or else root.txt."""
    if not root.parent.is_dir():
        return []
    paths = [path for path in root.parent.iterdir() if _CHAIN_NAME.fullmatch(path.name) and _root(path) == root]
    return natural_order([path for path in paths if _number(path) is not None] or paths)


def _root(chain: Path) -> Path:
    """A chain's path without its number, unless the number is part of the name that its parameters go by."""
    match = _CHAIN_NAME.fullmatch(chain.name)
    whole = chain.with_name(re.sub(r"(?i)\.txt(\.gz)?$", "", chain.name) or _NO_ROOT)
    return (
        whole if match is None or _companion(whole, "paramnames").is_file() else chain.with_name(match[1] or _NO_ROOT)
    )


def _number(chain: Path) -> int | None:
    match = _CHAIN_NAME.fullmatch(chain.name)
    return int(match[2]) if match and match[2] else None


def _companion(root: Path, ending: str) -> Path:
    return root.with_name(ending if root.name == _NO_ROOT else f"{root.name}.{ending}")


def _without_restarted(paths: list[Path]) -> list[Path]:
    """MontePython restarts a chain by copying it into a new file, so the old file would count twice."""

    def begins_with(path: Path, earlier: Path) -> bool:
        size = earlier.stat().st_size
        with open(path, "rb") as file, open(earlier, "rb") as copied:
            if path.stat().st_size <= size or file.read(min(size, 4096)) != copied.read(4096):
                return False
            file.seek(start := max(size - 4096, 0))
            copied.seek(start)
            return file.read(size - start) == copied.read()

    return [
        path for path in paths if not any(_root(other) != _root(path) and begins_with(other, path) for other in paths)
    ]


def _names_file(chain: Path) -> Path | None:
    root = _root(chain)
    candidates = [_companion(root, "paramnames")]
    if _MONTEPYTHON_ROOT.fullmatch(root.name):
        candidates += [*sorted(chain.parent.glob("*.paramnames")), chain.with_name("log.param")]
    return next((path for path in candidates if path.is_file()), None)


def _cobaya_header(file: TextFile) -> tuple[list[str], int] | None:
    """The names after the first two, and the offset of the rows."""
    for line in file.lines():
        if _COBAYA_HEADER.match(line.text):
            return line.text.lstrip("#").split()[2:], line.stop
        if line.number > 20:
            break
    return None


def _columns(file: TextFile) -> tuple[list[str], int]:
    """Our name for every column, and the offset of the rows."""
    if (header := _cobaya_header(file)) is not None:
        names, offset = header
        derived = set(names)
    elif (path := _names_file(file.path)) is not None:
        lines = [line.text for line in TextFile(path, file.encoding).lines() if not line.text.lstrip().startswith("#")]
        starred = _montepython_names(lines) if path.name == "log.param" else [line.split()[0] for line in lines]
        names, offset = [name.rstrip("*") for name in starred], 0
        derived = {name.rstrip("*") for name in starred if name.endswith("*")}
    else:
        raise ValueError(
            f"{file} has neither Cobaya's header nor a file {_companion(_root(file.path), 'paramnames').name} beside "
            "it. Add that file, or read it as a table with names= and weight=."
        )
    # In the name of a statistic, two underscores would set a group apart.
    names = [f"{n.replace('__', '_')}__" if n in derived and _BOOKKEEPING.fullmatch(n) else n for n in names]
    if bad := [name for name in names if names.count(name) > 1 or name in (CHAIN, DRAW, VARIANT)]:
        raise ValueError(f"{file}: the name {bad[0]!r} is repeated or reserved. Rename that parameter.")
    return [WEIGHT, LOG_DENSITY, *names], offset


def _montepython_names(lines: list[str]) -> list[str]:
    """The parameters that vary, and then the derived ones. The file is Python, but is never run."""
    roles = {}
    for match in filter(None, map(_MONTEPYTHON_PARAMETER.match, lines)):
        step, _, role = [part.strip(" \t'\"") for part in [*match[2].split(","), *[""] * 6][3:6]]
        roles[match[1]] = role if role.startswith("derived") else "fixed" if not step.strip("0.") else "varying"
    return [name for kind in ("varying", "derived", "derived_lkl") for name, role in roles.items() if role == kind]


def read_weighted_chains(files: Sequence[TextFile], variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read the files as chains. Whole weights become repeated draws, and any others `log_weight__`."""
    headers = [_columns(file) for file in files]
    for file, (names, _) in zip(files[1:], headers[1:]):
        require_same_names(headers[0][0], names, (files[0], file))
    wanted = chosen(headers[0][0], variables)
    require_room(files, 16 * len(headers[0][0]), len(wanted))
    chains = [Rows(file, " ").find(offset, ends_lines=True) for file, (_, offset) in zip(files, headers)]
    counts = np.array([rows.count for rows in chains])
    if not counts.all():
        raise ValueError(f"{files[int(counts.argmin())]} has no draws. Leave it out.")
    require_memory(len(wanted) * len(chains) * counts.max() * 8, str(files[0]), "Load some of it with variables=.")
    matrix = np.empty((len(wanted), len(chains), counts.max()))
    with progress(sum(rows.size for rows in chains)) as advance:
        for chain, (rows, (names, _)) in enumerate(zip(chains, headers)):
            fields = np.array([names.index(name) for name in wanted])
            read_numbers(rows, matrix[:, chain, : rows.count].T, fields, len(names), advance)
            matrix[:, chain, rows.count :] = np.nan
            try:
                require_weights(matrix[0, chain, : rows.count])
            except RowError as error:
                raise ValueError(f"{rows.place(error.row)}: {error}") from None
    warn_of_cut_rows(chains)
    matrix[1] *= -1

    numbers = [_number(file.path) for file in files]
    run = xr.Dataset(
        {
            name: ((CHAIN, DRAW), values)
            for name, values in sorted(zip(wanted, matrix), key=lambda c: is_statistic(c[0]))
        },
        {
            CHAIN: numbers if None not in numbers and len(set(numbers)) == len(files) else np.arange(len(files)) + 1,
            DRAW: np.arange(counts.max()),
        },
    )
    run[PRESENT] = (CHAIN, DRAW), presence_values(np.arange(counts.max()) < counts[:, None])
    return _weighted(run, [_root(file.path) for file in files])


def _weighted(run: xr.Dataset, roots: list[Path]) -> xr.Dataset:
    """Apply the weights, and what the files beside the chains say about them."""
    properties = _properties(roots[0])
    for root in set(roots) - {roots[0]}:
        if differing := sorted(dict(properties.items() ^ _properties(root).items())):
            raise ValueError(f"{roots[0]} and {root} differ in {differing[0]!r}, so they are not one run.")
    is_nested = "nested" in properties
    temperature = _cobaya_temperature(run) if "minuslogprior__" in run and "chi2__" in run and not is_nested else None
    temperature = temperature or float(properties.get("temperature", 1))
    run = apply_weights(run, may_repeat=not is_nested)
    if temperature != 1:  # The rows were drawn from the posterior to the power 1 / temperature.
        run[LOG_WEIGHT] = run.get(LOG_WEIGHT, 0) + (temperature - 1) * run[LOG_DENSITY]
        run[LOG_DENSITY] = temperature * run[LOG_DENSITY]
    if properties.get("nested") == "own output":  # Its second column is -2 times the log-likelihood.
        run = run.assign(loglike__=run[LOG_DENSITY] / 2).drop_vars(LOG_DENSITY)
    if is_nested:
        run[NESTED] = np.int8(1)
    return mark_present(mark_warmup_removed(run) if is_nested or "burn_removed" in properties else run)


def _properties(root: Path) -> dict[str, str]:
    """Those of `nested`, `burn_removed` and `temperature` that hold for a run."""
    ini = {
        key.lower(): value.lower() for key, value in _matches(_companion(root, "properties.ini"), r"(\w+) *= *(\S+)")
    }
    properties = {"burn_removed": "yes"} if ini.get("burn_removed", "f").startswith("t") else {}
    if float(ini.get("temperature", 1)) != 1:
        properties["temperature"] = ini["temperature"]
    # Reweighted Cobaya chains are called root.post.suffix, and only the first root's file names the sampler.
    settings = _companion(root.with_name(root.name.partition(".post.")[0] or _NO_ROOT), "updated.yaml")
    if _companion(root, "stats").is_file() or root.with_name(f"{root.name}stats.dat").is_file():
        properties["nested"] = "own output"  # Of PolyChord or MultiNest.
    elif ini.get("sampler") == "nested" or _matches(settings, r"(sampler:\s+polychord:| +sampler_type: *nested)"):
        properties["nested"] = "converted"
    return properties


def _matches(path: Path, pattern: str) -> list[tuple[str, ...]]:
    return re.findall(f"^{pattern}", path.read_text("utf-8", "replace"), re.MULTILINE) if path.is_file() else []


def _cobaya_temperature(run: xr.Dataset) -> float | None:
    """Cobaya tempers the posterior column but not the prior and likelihood, so their ratio is the temperature."""
    first = run[["minuslogprior__", "chi2__", LOG_DENSITY]].isel({CHAIN: 0, DRAW: slice(100)}).dropna(DRAW)
    cold, tempered = (first["minuslogprior__"] + first["chi2__"] / 2).values, -first[LOG_DENSITY].values
    if not tempered.any():
        return None
    largest = np.abs(tempered).argmax()
    ratio = float(f"{cold[largest] / tempered[largest]:.5g}")
    is_constant = np.allclose(cold, ratio * tempered, rtol=0, atol=1e-4 * abs(cold[largest]))
    return ratio if is_constant and ratio > 0 and abs(ratio - 1) > 1e-3 else None
