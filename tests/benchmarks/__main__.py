"""Time everything beside its fastest peer, and print the tables of docs/performance.md.

Whole posteriors beside nutpie need data and options of their own: `python -m tests.benchmarks.posteriors --help`.
"""

import re
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import click

from tests.benchmarks.harness import best_cost, peak_megabytes

AREAS = {
    "headline": ("shapes", "headline", "The tuned shapes"),
    "untuned": ("shapes", "untuned", "Other inputs"),
    "interfaces": ("shapes", "interfaces", "Interfaces"),
    "statistics": ("statistics", "rows", "Every statistic"),
    "scaling": ("scaling", "rows", "Scaling and start-up"),
    "archive": ("scaling", "archive", "A run on disk"),
    "files": ("files", "rows", "Files"),
    "sampling": ("sampling", "rows", "Samplers"),
    "pictures": ("pictures", "rows", "Pictures and the command line"),
    "figures": ("figures", "rows", "Figures for a paper"),
}
PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
HEADER = (
    "| Call | Input | Ours | Peak MB | Fastest peer | Its time | Ratio | Floor |\n|---|---|--:|--:|---|--:|--:|--:|"
)


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def measure(row):
    ours = best_cost(row.ours)
    megabytes = getattr(row.ours, "megabytes", None) or peak_megabytes(row.ours)
    peers = {name: best_cost(call) for name, call in row.peers.items()}
    cells = [row.call, row.input, shown(ours), f"{megabytes:.0f}" if megabytes >= 1 else "<1"]
    if not peers:
        return f"| {' | '.join(cells)} | | | | |"
    name = min(peers, key=peers.get)
    ratio = peers[name] / ours
    text = (
        f"{ratio:.0f}x"
        if ratio >= 20
        else f"{ratio:.1f}x"
        if ratio >= 2.05
        else f"{ratio:.2g}x"
        if ratio < 0.1
        else f"{ratio:.2f}x"
    )
    missed = row.floor is not None and ratio < row.floor
    cells += [name, shown(peers[name]), f"**{text}**" if missed else text, f"{row.floor:.2g}" if row.floor else ""]
    return f"| {' | '.join(cells)} |"


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(list(AREAS)))
@click.option("--match", default="", help="Time only the rows whose call and input match this pattern.")
@click.option("--write", is_flag=True, help="Replace these areas' tables in docs/performance.md.")
def main(areas, match, write):
    if write and match:
        raise click.UsageError("--write replaces whole tables, so it cannot go with --match.")
    warnings.simplefilter("ignore")
    for area in areas or AREAS:
        module, function, title = AREAS[area]
        lines = [HEADER]
        click.echo(f"\n### {title}\n\n{HEADER}")
        with tempfile.TemporaryDirectory() as folder:
            for row in getattr(import_module(f"tests.benchmarks.{module}"), function)(Path(folder)):
                if re.search(match, f"{row.call} {row.input}"):
                    lines.append(measure(row))
                    click.echo(lines[-1])
        if write:
            table = f"### {title}\n\n" + "\n".join(lines) + "\n"
            page = re.sub(rf"### {title}\n\n(\|.*\n)*", lambda _, table=table: table, PAGE.read_text(encoding="utf-8"))
            PAGE.write_text(page, encoding="utf-8")


main()
