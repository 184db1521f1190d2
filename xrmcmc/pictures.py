"""Pictures that belong to no one run. Matplotlib loads only when one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_compare(table: pd.DataFrame, *, ax: Any = None) -> Figure:
    """Draw the table from `compare`: each variant's distance from the best, with one and two paired standard errors."""
    from xrmcmc.plots.fit import comparison
    from xrmcmc.plots.sheet import Sheet

    return comparison(table, Sheet(ax))
