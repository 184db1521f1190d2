"""Density curves on a panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from xrmcmc.plots.drawing import curves
from xrmcmc.plots.drawing.colouring import Colouring
from xrmcmc.plots.drawing.sheet import hide_y
from xrmcmc.plots.drawing.style import add_bundle, limits_around, number_ticks, panel_width
from xrmcmc.plots.selection.elements import Element
from xrmcmc.plots.selection.samples import Sample

_MOST_FILLED = 3  # With more curves than this, shading under each would hide the others.


def draw_densities(axes: Axes, samples: Sequence[Sample], colours: Sequence[Any]) -> list[np.ndarray]:
    """A density curve for each sample, shaded underneath if there are few."""
    lines, top = curves.densities(samples)
    if len(lines) <= _MOST_FILLED:
        areas = [np.concatenate([line[:1] * [1, 0], line, line[-1:] * [1, 0]]) for line in lines]
        fills = PolyCollection(areas, facecolors=list(colours), linewidths=0, alpha=0.25 / len(lines) ** 0.75)
        axes.add_collection(fills, autolim=False)
    add_bundle(axes, lines, colours, gid="density")
    frame_densities(axes, samples, lines, top)
    return lines


def frame_densities(axes: Axes, samples: Sequence[Sample], lines: list[np.ndarray], top: float) -> None:
    """Set the limits and ticks of a panel that holds these samples' density curves."""
    across = np.concatenate([line[:, 0] for line in lines])
    low, high = across.min(initial=np.inf), across.max(initial=-np.inf)
    axes.set_xlim(limits_around(low, high, 0.03))
    axes.set_ylim(0, 1.05 * top)
    whole = high - low > 1 and all(curves.is_whole(sample.values[:100]) for sample in samples)
    number_ticks(axes.xaxis, int(panel_width(axes) * 1.5) + 1, whole=bool(whole))
    hide_y(axes)


def draw_marginal(axes: Axes, elements: list[Element], colouring: Colouring, per_chain: bool) -> list[np.ndarray]:
    """One element's density in each chain, or else in each variant."""
    samples = elements[0].per_chain if per_chain else [element.pooled for element in elements]
    return draw_densities(axes, samples, colouring.curves(elements, per_chain))
