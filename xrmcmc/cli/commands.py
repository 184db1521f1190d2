"""The `xrmcmc` command. It only forwards."""

import gc
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn

import click
import pandas as pd

from xrmcmc import variants
from xrmcmc.accessor import Draws
from xrmcmc.cli.first_use import compiling_ahead
from xrmcmc.cli.inputs import TABLE_OPTIONS, Reading, named_paths, periods, table_options
from xrmcmc.cli.output import FORMATS, MARKUP, as_csv, as_json, as_text, emit, one_line, write_csv
from xrmcmc.containers import flatten
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.errors import first_few, warn
from xrmcmc.io.archives import ARCHIVE_SUFFIXES
from xrmcmc.io.atomic import replacing
from xrmcmc.io.load import FORMATS as INPUT_FORMATS
from xrmcmc.runs.conventions import DRAW, is_statistic
from xrmcmc.summaries.display import footnotes, shown
from xrmcmc.version import __version__

PASSED, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_Command = Callable[..., Any]

_files = click.argument("files", nargs=-1, required=True)
_only = click.option(
    "-v", "--var", "variables", multiple=True, metavar="NAME", help="Only this variable or element; repeatable."
)
_without = click.option("-x", "--exclude", multiple=True, metavar="NAME", help="Not this one; repeatable.")
_style = click.option("-f", "--format", "style", type=click.Choice(FORMATS), default="text", help="How to print.")


def _variables(command: _Command) -> _Command:
    return _only(_without(command))


def _table_options(command: _Command) -> _Command:
    """Add the options that say what a table is. They are those of `load`."""
    options = [
        click.option("--sep", metavar="TEXT", help="A table's separator; or tab, or space."),
        click.option("--decimal", metavar="MARK", help="A table's decimal mark."),
        click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252."),
        click.option("--header", type=int, metavar="LINE", help="The line that names the columns, from 1."),
        click.option("--names", metavar="A,B,C", help="Names for the columns."),
        click.option("--chains", type=int, metavar="N", help="How many chains stand one below the other."),
    ]
    for role, holds in (("chain", "labels the chains"), ("draw", "labels the draws"), ("weight", "holds weights")):
        options.append(click.option(f"--{role}", metavar="COLUMN", help=f"The column that {holds}."))
        options.append(click.option(f"--no-{role}", is_flag=True, help=f"No column {holds}: {role}=False."))
    for option in reversed(options):
        command = option(command)
    return command


def _reads(warmup: str = "auto") -> Callable[[_Command], _Command]:
    """Add the options for reading, and pass them on as one `Reading`."""

    def decorate(command: _Command) -> _Command:
        @click.option(
            "-w",
            "--warmup",
            default=warmup,
            metavar="WHAT",
            help="auto: what is marked, or else the first half. marked: only what is marked. "
            "Or the first so many draws, such as 500 or 25%.",
        )
        @click.option("--input-format", metavar="NAME", help=f"If not recognised: {', '.join(INPUT_FORMATS)}.")
        @click.option("--lazy", is_flag=True, help="Work through the draws in pieces; needs dask.")
        @_table_options
        @wraps(command)
        def reading(warmup: str, input_format: str | None, lazy: bool, **rest: Any) -> Any:
            table = table_options({name: rest.pop(name) for name in TABLE_OPTIONS})
            chosen = rest.pop("variables", ()), rest.pop("exclude", ())
            return command(Reading(warmup, input_format, lazy, *chosen, table), **rest)

        return reading

    return decorate


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110})
@click.version_option(__version__, prog_name="xrmcmc")
def commands() -> None:
    """Summarise, check, report on, compare and convert MCMC output.

    FILES are the chains of one run, as paths, patterns or a folder; or else the folder of a study. The exit
    status is 0 on success, 1 when a run fails `check`, and 2 on bad input.
    """


def _print(table: pd.DataFrame, style: str, runs: list[str], text: str | None = None, **fields: Any) -> None:
    if style == "json":
        emit(as_json(table, **{"notes": footnotes(table), **fields}, runs=runs))
        return
    emit("\n".join(map(one_line, runs)), aside=style != "text")
    if style in MARKUP:
        emit(getattr(shown(table, {}), f"to_{style}")().rstrip("\n"))
        return
    emit(as_csv(table) if style == "csv" else f"\n{text or as_text(table)}")
    if notes := footnotes(table):
        emit("\n".join(map(one_line, notes)), aside=style == "csv")


@commands.command()
@_files
@_variables
@_style
@click.option("-q", "--quantile", type=float, multiple=True, default=(0.025, 0.5, 0.975), help="Repeatable.")
@click.option("--hdi", type=float, help="Add the highest-density interval of this probability.")
@click.option("--per-chain", is_flag=True, help="A row for each chain.")
@click.option("--circular", multiple=True, metavar="NAME[=PERIOD]", help="An angle, in radians by default; repeatable.")
@click.option("--compact", is_flag=True, help="Only each mean with its interval, as in 0.74 (0.48, 1.01).")
@_reads()
def summary(
    reading: Reading,
    files: Sequence[str],
    style: str,
    quantile: Sequence[float],
    circular: Sequence[str],
    compact: bool,
    **options: Any,
) -> None:
    """Print estimates, their errors, ESS and R-hat."""
    data, runs = reading.read(files)
    table = Draws(data).summary(quantiles=quantile, circular=periods(circular), **options)
    _print(table.compact() if compact else table, style, runs)


@commands.command()
@_files
@_variables
@_style
@click.option("--max-rhat", default=Thresholds.max_rhat, help="Fail at this R-hat or above.")
@click.option("--min-ess", default=float(Thresholds.min_ess), help="Fail under this bulk or tail ESS.")
@click.option("--max-divergences", default=Thresholds.max_divergences, help="Fail on more divergences.")
@click.option("--min-bfmi", default=Thresholds.min_bfmi, help="Fail under this E-BFMI.")
@click.option("--max-missed-mass", default=Thresholds.max_missed_mass, help="Fail if the chains missed a larger share.")
@click.option(
    "--absent", type=click.Choice(("note", "fail")), default="note", help="For an element that is NaN in every draw."
)
@_reads()
def check(reading: Reading, files: Sequence[str], style: str, **limits: Any) -> int:
    """Say whether the run may be used; exit with 1 if not."""
    data, runs = reading.read(files)
    verdict = Draws(data).check(**limits)
    fields = ("ok", "headline", "draws_needed", "problems", "advice", "notes", "variants")
    findings = [{"kind": f.kind, "role": f.role, "variant": f.variant, "details": f.details} for f in verdict.findings]
    text = verdict.text("--format csv")
    _print(verdict.table, style, runs, text, **{name: getattr(verdict, name) for name in fields}, findings=findings)
    if style not in ("text", "json"):  # The rows may all pass in a run that fails.
        emit("\n".join(map(one_line, [verdict.headline, *verdict.problems])), aside=True)
    return PASSED if verdict.ok else FAILED


@commands.command()
@_files
@_variables
@click.option("-o", "--output", default="report.html", metavar="PATH", help="The page to write.")
@click.option("--title", help="The heading of the page.")
@_reads()
def report(reading: Reading, files: Sequence[str], output: str, title: str | None) -> None:
    """Write one self-contained HTML page about the run."""
    data, runs = reading.read(files, keep_marked=True)
    if "source_files" not in data.attrs:  # An archive comes back as it was saved, without its own name.
        data.attrs["source_files"] = ", ".join(Path(file).name for file in files)
    path = Draws(data).report(output, title=title)
    emit("\n".join(map(one_line, [*runs, f"Wrote {path}"])))


@commands.command()
@click.argument("runs", nargs=-1, required=True)
@_style
@click.option("--criterion", type=click.Choice(("loo", "waic", "dic")), default="loo", help="What to rank by.")
@click.option("--name", "terms", multiple=True, help="The log-likelihood to use, if there are several; repeatable.")
@_reads()
def compare(reading: Reading, runs: Sequence[str], style: str, criterion: str, terms: Sequence[str]) -> None:
    """Rank model variants, the best first.

    Each of RUNS is one run: a path or a quoted pattern, or NAME=PATH to name it. One archive of variants
    will also do.
    """
    paths = named_paths(runs)
    read = {name: reading.read([path], name) for name, path in paths.items()}
    named = {name: data for name, (data, _) in read.items()}
    accounts = [line for _, lines in read.values() for line in lines]
    if len(accounts) < 2:
        raise ValueError("compare needs two or more runs, one to an argument, or an archive of variants.")
    if len(stems := [re.sub(r"[_.-]?\d+\.csv$", "", path) for path in paths.values()]) > len(set(stems)):
        warn("Each file counts as a run. If some are chains of one, quote a pattern for them, as in 'fit_*.csv'.")
    table = variants.compare(
        named if len(named) > 1 else named.popitem()[1], criterion=criterion, name=list(terms) or None
    )
    _print(table, style, accounts, criterion=criterion)


@commands.command()
@_files
@_variables
@click.option("-o", "--output", required=True, metavar="PATH", help="The file to write, ending in .nc or .csv.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--layout", type=click.Choice(("flat", "arviz")), default="flat", help="Of a netCDF file.")
@click.option("--compress", is_flag=True, help="Compress a netCDF file.")
@click.option("--no-data", is_flag=True, help="Leave the model's data out of a netCDF file.")
@_reads("marked")
def convert(
    reading: Reading, files: Sequence[str], output: str, force: bool, layout: str, compress: bool, no_data: bool
) -> None:
    """Write the run as a netCDF archive or a CSV table. By default every draw is kept, warm-up too."""
    target = Path(output).expanduser()
    is_table = target.suffix.lower() == ".csv"
    if not is_table and target.suffix.lower() not in ARCHIVE_SUFFIXES:
        raise ValueError(f"The name {output!r} does not say what to write. End it in .nc or .csv.")
    if is_table and (compress or layout != "flat"):
        raise ValueError("--layout and --compress are for netCDF. Leave them out, or end the name in .nc.")
    _require_free(target, force)
    data, runs = reading.read(files)
    with replacing(target) as draft:
        if is_table:
            _write_table(data, draft)
        else:
            Draws(data).save(draft, layout=layout, compress=compress, data=not no_data)
        _require_free(target, force)  # It may have appeared in the meantime.
    emit("\n".join(map(one_line, [*runs, f"Wrote {target}"])))


def _require_free(target: Path, force: bool) -> None:
    if os.path.lexists(target) and not force:
        raise FileExistsError(f"{target} exists already. Choose another name, or pass --force to replace it.")


def _write_table(data: Any, path: Path) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        write_csv(Draws(data).to_dataframe(), file)
    runs = flatten(data)
    every = runs.values() if isinstance(runs, dict) else [runs]
    if lost := {
        n: None for run in every for n, v in run.data_vars.items() if DRAW not in v.dims and not is_statistic(n)
    }:
        warn(f"A table holds only draws, so it lacks {first_few(lost)}. Write a .nc file to keep everything.")


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command and exit. No fault may exit with 1, which a pipeline would take for a verdict."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: emit(f"xrmcmc: warning: {one_line(message)}", aside=True)
        try:
            with compiling_ahead():
                status = commands.main(arguments, "xrmcmc", standalone_mode=False)
            sys.exit(status or PASSED)
        except click.Abort as error:
            if not isinstance(error.__cause__, EOFError):
                sys.exit(INTERRUPTED)
            emit(f"xrmcmc: error: {one_line(_explained(error.__cause__))}", aside=True)
        except click.exceptions.NoArgsIsHelpError as error:
            emit(error.format_message(), aside=True)
        except Exception as error:
            emit(f"xrmcmc: error: {one_line(_explained(error))}", aside=True)
    sys.exit(BAD_INPUT)


def program() -> NoReturn:
    """`main` as a process of its own. Most of its objects are modules, in which the garbage collector finds nothing."""
    gc.freeze()
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()  # Spares a last search at exit. Every file is closed by now.


def _explained(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        return f"{error.format_message()} See --help."
    if isinstance(error, MemoryError):
        return f"{str(error) or 'Out of memory.'} With this command, try --lazy."
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, ValueError) and any(f" {option}=" in str(error) for option in TABLE_OPTIONS):
        return f"{error} With this command, write option='x' as --option x, and option=False as --no-option."
    return str(error) if isinstance(error, ValueError | OSError | ImportError) else f"{type(error).__name__}: {error}"
