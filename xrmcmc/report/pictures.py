"""The report's pictures of chains and posteriors, as images for the page."""

import base64
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.plots.autocorr import autocorr
from xrmcmc.plots.density import density
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.energy import energy
from xrmcmc.plots.pair import pair
from xrmcmc.plots.rank import rank
from xrmcmc.plots.selection.catalogue import Catalogue, Selection
from xrmcmc.plots.selection.elements import Source
from xrmcmc.plots.trace import trace

SHEET = Sheet(new_figure=Figure)  # Without pyplot, a figure is freed like any other object.
_DPI = 130


@dataclass(frozen=True)
class Picture:
    heading: str
    hint: str
    png: str  # In base 64.
    width: int  # In CSS pixels.

    @staticmethod
    def of(figure: Figure, heading: str, hint: str) -> "Picture":
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=_DPI)
        return Picture(heading, hint, base64.b64encode(png.getvalue()).decode(), round(100 * figure.get_figwidth()))


def worst(catalogue: Catalogue, most: int, **options: Any) -> Selection:
    """The elements that mix worst, without the advice to name others, which a reader of the page cannot follow."""
    return replace(catalogue.choose((), most, **options), advice="")


def pictures(catalogue: Catalogue, drawable: list[Source]) -> Iterator[Picture]:
    if not all(source.is_nested for source in drawable):
        yield from _of_chains(catalogue, drawable)
    if any(source.is_weighted or source.is_nested for source in drawable):
        figure = density(worst(catalogue, 8, overlaid=True, density=False), SHEET, per_chain=False)
        yield Picture.of(figure, "Densities", "The posterior that the summary describes.")


def _of_chains(catalogue: Catalogue, drawable: list[Source]) -> Iterator[Picture]:
    selection = worst(catalogue, 8, of_chains=True)
    drawings: list[tuple[Callable[[Selection, Sheet], Figure], str, str]] = [
        (trace, "Traces", "Healthy chains overlap, and neither drift nor stick."),
        (rank, "Ranks", "Healthy chains have level histograms."),
        (autocorr, "Autocorrelations", "The sooner they fall to zero, the more each draw is worth."),
    ]
    for draw, heading, hint in drawings:
        yield Picture.of(draw(selection, SHEET), heading, hint)
    if any(source.chains.divergent[:, source.chains.warmup :].any() for source in drawable):
        figure = pair(worst(catalogue, 4, overlaid=True, density=False, of_chains=True), SHEET)
        yield Picture.of(figure, "Divergences", "Where they cluster, the sampler could not follow the posterior.")
    if any(source.has_energy for source in catalogue.sources):
        yield Picture.of(energy(catalogue, SHEET, 6), "Energy", "The two curves should be about equally wide.")
