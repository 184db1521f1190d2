"""Pictures that belong to no one run. Matplotlib loads only when one is drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_compare(table: pd.DataFrame, *, ax: Any = None) -> Figure:
    """Plot each variant's difference from the best, with bars of one and two standard errors.

    The errors are those of the paired differences. A variant is marked "undecided" if the data cannot tell it from
    the best, as `compare` explains.

    Parameters
    ----------
    table : pandas.DataFrame
        What `compare` returns. A ValueError is raised unless it has `se_diff`, and `elpd_diff` or `dic_diff`.
    ax : Axes, optional
        Where to draw. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.figure.Figure
        One panel with a row for each variant, and its weight and flags at the right.

    Notes
    -----
    A variant without a standard error has no bars. A flagged variant is drawn in the warning colour. Weights
    below 0.005 are not written.

    References
    ----------
    Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out cross-validation and
    WAIC. Statistics and Computing 27(5), 1413-1432. https://doi.org/10.1007/s11222-016-9696-4

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> table = pd.DataFrame({"elpd_diff": [0.0, -4.2], "se_diff": [0.0, 1.5]}, ["quadratic", "linear"])
    >>> figure = plot_compare(table, ax=Figure().subplots())
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['quadratic', 'linear']
    """
    from xrmcmc.plots.criticism.comparison import comparison
    from xrmcmc.plots.drawing.sheet import Sheet

    return comparison(table, Sheet(ax))
