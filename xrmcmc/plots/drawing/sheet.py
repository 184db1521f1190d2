"""A figure of panels, laid out by arithmetic. Matplotlib's layout engines would double the time to draw it."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xrmcmc.plots.drawing.lettering import lettering
from xrmcmc.plots.drawing.style import GREY, SMALL, shortened, width_of

Caption = tuple[str, ...]  # Sentences without their full stops, the most important first.

_LINE = 0.19  # Inches for a line of the legend or the caption.
_LEAST_WIDTH = 5.0  # Inches.
_MOST_PANELS = 400
_MOST_HEIGHT = 320  # Inches.
_HANDLE = 0.42  # Inches for the line or marker beside a name in the legend, with its spacing.


class ShownOnce(Figure):
    """A figure that appears once in a notebook.

    A notebook shows the value of a cell, and then every figure that pyplot has open. To avoid a second copy,
    this figure closes itself when it is shown as a value.
    """

    def _repr_mimebundle_(self, **options: Any) -> None:
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


def pyplot_figure(**options: Any) -> Figure:
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=ShownOnce, **options)


@dataclass(frozen=True)
class Grid:
    """The rows and columns of a figure, with sizes in inches.

    `panel` and `gap` are (width, height). `left` and `right` are margins, and `ratios` the columns' relative widths.
    """

    rows: int
    columns: int
    panel: tuple[float, float]
    gap: tuple[float, float] = (0.3, 0.55)
    left: float = 0.7
    right: float = 0.3
    ratios: tuple[float, ...] | None = None

    @staticmethod
    def wrapping(panels: int, across: int = 1, **sizes: Any) -> "Grid":
        """Up to four across, and larger where there are few. So many panels `across` belong in one row."""
        columns = panels if panels <= 3 else 2 if panels == 4 else 3 if panels in (5, 6, 9) else 4
        columns = across if 1 < across <= 5 and across < panels else columns
        panel = (4.4, 2.2) if panels == 1 else (2.8, 1.6) if columns == 2 else (2.1, 1.2)
        return Grid(math.ceil(panels / columns), columns, panel, **sizes)

    @staticmethod
    def of_runs(runs: int, left: float) -> "Grid":
        """A panel for each run, two across."""
        return Grid(-(-runs // 2), min(runs, 2), (4.2, 1.9), (left + 0.1, 0.75), left)


@dataclass(frozen=True)
class Sheet:
    """Where a picture goes: on the user's axes, or on a new figure."""

    axes: Any = None
    new_figure: Callable[..., Figure] = field(default=pyplot_figure)
    captioned: bool = True

    def given_axes(self) -> list[Axes]:
        given = list(np.ravel(np.asarray(self.axes, dtype=object)))
        if not all(isinstance(axes, Axes) for axes in given):
            raise ValueError(f"ax must be Matplotlib axes or an array of them, not {type(self.axes).__name__}.")
        return given

    def panels(
        self, grid: Grid, cells: Sequence[int], legend: dict[str, Any] | None = None, caption: Caption = ()
    ) -> tuple[Figure, list[Axes]]:
        """Axes for these cells of the grid, with the legend above them and the caption below."""
        legend, caption = legend or {}, caption if self.captioned else ()
        if self.axes is not None:
            return self._on_given(grid, cells, legend, caption)
        width = grid.left + grid.columns * (grid.panel[0] + grid.gap[0]) - grid.gap[0] + grid.right
        stretch, width = max(0.0, _LEAST_WIDTH - width) / grid.columns, max(width, _LEAST_WIDTH)
        labels = [shortened(label, 2.2) for label in legend]
        across = _legend_columns(labels, width - 0.3)
        lines = textwrap.wrap(" ".join(f"{sentence}." for sentence in caption), int(width * 15))
        top, bottom = 0.3 + _LINE * math.ceil(len(legend) / across) + 0.06 * bool(legend), 0.5 + _LINE * len(lines)
        height = top + grid.rows * (grid.panel[1] + grid.gap[1]) - grid.gap[1] + bottom
        if len(cells) > _MOST_PANELS or height > _MOST_HEIGHT:
            raise ValueError(
                f"One figure holds at most {_MOST_PANELS} panels and {_MOST_HEIGHT} inches, not {len(cells):,} and "
                f"{height:,.0f}. Lower max_elements, or name fewer elements."
            )
        figure = self.new_figure(figsize=(width, height), layout="none")
        places = figure.add_gridspec(
            grid.rows,
            grid.columns,
            left=grid.left / width,
            right=1 - grid.right / width,
            bottom=bottom / height,
            top=1 - top / height,
            wspace=grid.gap[0] / (grid.panel[0] + stretch),
            hspace=grid.gap[1] / grid.panel[1],
            width_ratios=grid.ratios,
        )
        panels = [_restyled(figure.add_subplot(places[cell])) for cell in cells]
        if legend:
            _add_legend(figure, legend, labels, loc="upper right", ncols=across, frameon=False)
        if lines:
            figure.text(0.15 / width, 0.08 / height, "\n".join(lines), va="bottom", **_CAPTION, **lettering(*lines))
        return figure, panels

    def _on_given(
        self, grid: Grid, cells: Sequence[int], legend: dict[str, Any], caption: Caption
    ) -> tuple[Figure, list]:
        given = self.given_axes()
        if len(given) < len(cells):
            raise ValueError(
                f"This picture has {len(cells)} panels, but ax holds {len(given)}. "
                "Pass more axes, name fewer elements, or lower max_elements."
            )
        panels = [given[cell] for cell in cells] if len(given) == grid.rows * grid.columns else given[: len(cells)]
        if legend:
            _add_legend(panels[0], legend, [shortened(label, 2.2) for label in legend], loc="upper right")
        if caption:
            # Under the user's axes there is room for the first sentence only.
            text = caption[0] if len(caption) > 1 else f"{caption[0]}."
            style = {"ha": "right", "va": "top", **_CAPTION, **lettering(text)}
            panels[-1].annotate(text, (1, 0), (0, -34), "axes fraction", "offset points", **style)
        figure: Any = panels[0].figure
        return figure.figure, panels  # The axes may be on a subfigure.

    def on_edges(self, grid: Grid, panels: int) -> list[tuple[bool, bool]]:
        """For each panel, whether it is lowest in its column, and whether it is first in its row.

        Where panels share a scale, only these label it. The user's axes may be anywhere, so all of them count.
        """
        if self.axes is not None:
            return [(True, True)] * panels
        return [(cell + grid.columns >= panels, cell % grid.columns == 0) for cell in range(panels)]


_CAPTION: dict[str, Any] = {"fontsize": SMALL, "color": GREY, "gid": "caption"}


def _legend_columns(labels: list[str], room: float) -> int:
    widths = [width_of(label) + _HANDLE for label in labels]
    return max(1, len(labels) if sum(widths) <= room else int(room / max(widths)))


def _add_legend(parent: Any, legend: dict[str, Any], labels: list[str], **options: Any) -> None:
    # The names go in afterwards, since a legend skips any that begin with an underscore.
    spacing = {"handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 1.4}
    drawn = parent.legend(list(legend.values()), ["-"] * len(legend), fontsize=SMALL, **spacing, **options)
    for text, label in zip(drawn.get_texts(), labels):
        text.set(text=label, **lettering(label))


def _restyled(axes: Axes) -> Axes:
    axes.spines["top"].set_visible(False)
    axes.spines["right"].set_visible(False)
    axes.tick_params(labelsize=SMALL, length=2.5, pad=2)
    return axes


def label_x(axes: Axes, text: str) -> None:
    axes.set_xlabel(text, fontsize=SMALL, labelpad=2, **lettering(text))


def label_y(axes: Axes, text: str) -> None:
    axes.set_ylabel(text, fontsize=SMALL, labelpad=2, **lettering(text))


def hide_y(axes: Axes) -> None:
    axes.yaxis.set_visible(False)
    axes.spines[["left", "top", "right"]].set_visible(False)
