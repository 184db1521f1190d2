"""Colours, text and ticks. Nothing here touches Matplotlib's settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis, YAxis
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, ScalarFormatter, StrMethodFormatter

from xrmcmc.plots.drawing.lettering import Formula, lettering

# Okabe and Ito's colours and two of Tol's, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#332288", "#999933", "#882255")
ALARM = "#d55e00"
GREY = "#888888"
SMALL, NORMAL = 8, 9  # Font sizes in points.
_NARROW, _WIDE = set(" !'(),-./:;I[]fijlrt|"), set("%@MWmw…")


def distinct_colours(number: int) -> list[Any]:
    if number <= len(PALETTE):
        return list(PALETTE[:number])
    return [tuple(colour) for colour in colormaps["viridis"](np.linspace(0, 0.9, number))]


def text_colour() -> Any:
    return rcParams["text.color"]


def width_of(text: str, size: float = SMALL) -> float:
    """About how many inches the text takes. Measuring it properly costs as much as drawing it."""
    if isinstance(text, Formula):
        return text.ems * size / 72
    # Letters after "⹿" in Unicode are mostly East Asian, and full width.
    ems = (
        0.42 if letter in _NARROW else 1 if letter in _WIDE or letter > "⹿" else 0.78 if letter.isupper() else 0.66
        for letter in text
    )
    return sum(ems) * size / 72


def shortened(text: str, inches: float, size: float = SMALL) -> str:
    """The text on one line, with its middle left out if it is too wide.

    >>> shortened("intercept[Lower Saxony]", 1)
    'interce…axony]'
    """
    if isinstance(text, Formula):
        return text
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    keep, short = min(len(text), int(inches * 200 / size)), text
    while keep > 2 and width_of(short, size) > inches:
        keep -= 1
        short = f"{text[: keep - keep // 2]}…{text[-(keep // 2) :]}"
    return short


def panel_width(axes: Axes) -> float:
    return axes.bbox.width / axes.figure.dpi


def title_panel(axes: Axes, title: str, remark: str = "", *, alarm: bool = True) -> None:
    """A title at the left and a remark at the right, in the warning colour if `alarm`.

    Passing `y` spares Matplotlib a slow search for a height at which the title clears the ticks.
    """
    room = panel_width(axes)
    if remark:
        remark = shortened(remark, max(0.6 * room, room - width_of(title, NORMAL) - 0.1 * bool(title)))
        colour = ALARM if alarm else GREY
        axes.set_title(remark, loc="right", y=1, pad=4, fontsize=SMALL, color=colour, **lettering(remark))
        room -= width_of(remark) + 0.1
    if title:
        axes.set_title(shortened(title, room, NORMAL), loc="left", y=1, pad=4, fontsize=NORMAL, **lettering(title))


def name_ticks(axis: Axis, places: Any, names: Sequence[str]) -> None:
    """Ticks that bear the user's text."""
    axis.set_ticks(places, names)
    for tick, name in zip(axis.get_major_ticks(), names):
        tick.label1.update(lettering(name))


class _InView(MaxNLocator):
    """Ticks within the limits only. Matplotlib would also build one beyond each end, and then hide it."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, slack = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * abs(vmax - vmin)
        return ticks[(ticks >= min(vmin, vmax) - slack) & (ticks <= max(vmin, vmax) + slack)]


def number_ticks(axis: Axis, most: int = 4, *, whole: bool = False, counts: bool = False) -> None:
    """A few round ticks, since each costs more to draw than a whole curve.

    `whole` keeps them to whole numbers. So does `counts`, which also separates thousands.
    """
    axis.set_major_locator(_InView(most, steps=[1, 2, 5, 10], integer=whole or counts))
    if counts:
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        return
    formatter = ScalarFormatter()
    formatter.set_powerlimits((-3, 5))
    axis.set_major_formatter(formatter)
    # A scale such as 1e-9 goes above the tick labels, clear of the title.
    axis.get_offset_text().set(fontsize=SMALL - 1, horizontalalignment="right")
    if isinstance(axis, YAxis):
        axis.get_offset_text().set_x(-0.06 / panel_width(axis.axes))
        axis.OFFSETTEXTPAD = 5


def limits_around(low: float, high: float, margin: float = 0.05) -> tuple[float, float]:
    """Limits around a range, even one that is empty or a single point."""
    if not low <= high:
        return 0.0, 1.0
    size = max(abs(low), abs(high))
    room = max(margin * (high - low), 1e-12 * size, 1e-280) if low < high else 0.05 * size or 0.5
    return low - room, high + room


def add_lines(axes: Axes, lines: Any, colour: Any, width: float = 1.2, **options: Any) -> None:
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=width, **options), autolim=False)


def add_bundle(axes: Axes, lines: Sequence[Any], colours: Sequence[Any], width: float = 1.2, **options: Any) -> None:
    """A line for each chain or variant. Many are thinner, and are shuffled so that the last colour hides no other."""
    order = list(range(len(lines)))
    if len(lines) > 2 * len(PALETTE):
        order = np.random.default_rng(0).permutation(order).tolist()
        width *= max(0.3, (len(PALETTE) / len(lines)) ** 0.5)
    add_lines(axes, [lines[n] for n in order], [colours[n] for n in order], width, **options)


def add_marks(axes: Axes, x: Any, y: Any, marker: Any, colour: Any, size: float, **options: Any) -> None:
    axes.add_artist(Line2D(x, y, linestyle="none", marker=marker, color=colour, markersize=size, **options))


def add_level(axes: Axes, level: float, colour: Any = GREY) -> None:
    """A dashed line across the panel."""
    style: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8, "gid": "level", "zorder": 1}
    axes.add_artist(Line2D([0, 1], [level, level], color=colour, transform=axes.get_yaxis_transform(), **style))


def add_uprights(axes: Axes, places: Any, colour: Any, width: float = 0.8, **options: Any) -> None:
    """Lines from the bottom of the panel to its top."""
    lines = [[(place, 0), (place, 1)] for place in places]
    add_lines(axes, lines, colour, width, transform=axes.get_xaxis_transform(), **options)


def dashed_entry(name: str, colour: Any, style: Any = "--") -> dict[str, Line2D]:
    return {name: Line2D([], [], color=colour, linewidth=1.1, linestyle=style)}


def line_entries(names: Sequence[str], colours: Sequence[Any] | None = None) -> dict[str, Line2D]:
    colours = distinct_colours(len(names)) if colours is None else colours
    return {name: Line2D([], [], color=colour, linewidth=2.5) for name, colour in zip(names, colours)}


def marker_entry(name: str, marker: str, colour: Any, size: float = 6) -> dict[str, Line2D]:
    return {name: Line2D([], [], linestyle="none", marker=marker, color=colour, markersize=size)}
