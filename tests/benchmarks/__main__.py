"""Time everything beside its fastest peer. The page docs/performance.md shows some of the rows.

Whole posteriors beside nutpie need data and options of their own: `python -m tests.benchmarks.posteriors --help`.
"""

import re
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import click

from tests.benchmarks.harness import Seconds, best_cost, peak_megabytes

AREAS = {
    "headline": ("shapes", "headline", "The tuned shapes"),
    "untuned": ("shapes", "untuned", "Other inputs"),
    "interfaces": ("shapes", "interfaces", "Interfaces"),
    "statistics": ("statistics", "rows", "Every statistic"),
    "criticism": ("criticism", "rows", "Model criticism"),
    "steps": ("steps", "rows", "Steps, weights and exports"),
    "scaling": ("scaling", "rows", "Scaling"),
    "start": ("start", "rows", "Start-up"),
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
    """The cells of a row, as `HEADER` names them."""
    ours = best_cost(row.ours)
    megabytes = getattr(row.ours, "megabytes", None) or (0 if isinstance(ours, Seconds) else peak_megabytes(row.ours))
    peers = {name: best_cost(call) for name, call in row.peers.items()}
    if max(ours, *peers.values(), 0) < 1:  # The machine's speed drifts, so quick jobs take turns once more.
        ours = min(ours, best_cost(row.ours))
        peers = {name: min(peers[name], best_cost(call)) for name, call in row.peers.items()}
    cells = [row.call, row.input, shown(ours), f"{megabytes:.0f}" if megabytes >= 1 else ""]
    if not peers:
        return [*cells, "", "", "", ""]
    name = min(peers, key=peers.get)
    ratio = peers[name] / ours
    text = f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 2.05 else f"{ratio:.2f}x"
    floor = "" if row.floor is None else f"{row.floor:.3g}" + " MISSED" * (ratio < row.floor)
    return [*cells, name, shown(peers[name]), text, floor]


def line(cells):
    return f"| {' | '.join(cells)} |"


def update_page(call, size, ours, _megabytes, peer, theirs, ratio, _floor):
    """Rewrite the page's row for this call and input, if it has one."""
    start, new = line([call, size]), line([call, size, ours, peer, theirs, ratio])
    lines = PAGE.read_text(encoding="utf-8").splitlines()
    PAGE.write_text("".join(f"{new if old.startswith(start) else old}\n" for old in lines), encoding="utf-8")


@click.command()
@click.argument("areas", nargs=-1, type=click.Choice(list(AREAS)))
@click.option("--match", default="", help="Time only the rows whose call and input match this pattern.")
@click.option("--write", is_flag=True, help="Update the rows that docs/performance.md shows.")
def main(areas, match, write):
    warnings.simplefilter("ignore")
    for area in areas or AREAS:
        module, function, title = AREAS[area]
        click.echo(f"\n### {title}\n\n{HEADER}")
        with tempfile.TemporaryDirectory() as folder:
            for row in getattr(import_module(f"tests.benchmarks.{module}"), function)(Path(folder)):
                if re.search(match, f"{row.call} {row.input}"):
                    click.echo(line(cells := measure(row)))
                    if write:
                        update_page(*cells)


main()
