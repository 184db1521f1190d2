"""The pictures that judge a model's fit, where the others judge its chains or show its posterior."""

from collections.abc import Hashable
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.plots.base import Base
from xrmcmc.plots.criticism import pareto_k, predictive
from xrmcmc.plots.drawing.sheet import Sheet


class Criticism(Base):
    def predictive(
        self, replicated: Any, observed: Any = None, *, kind: str | None = None, max_elements: int = 30, ax: Any = None
    ) -> Figure:
        """Plot data replicated from the posterior beside the observed data.

        If the model fits, the observations look like one more replicate.

        Parameters
        ----------
        replicated : str, DataArray, Dataset or DataTree
            The name of a variable of the run, or what `Draws.predict` returns.
        observed : str or array_like, optional
            The observations, or the name of a variable without draws. A DataArray is matched by its labels. NaN marks
            a missing observation.
        kind : {"intervals", "density"}, optional
            "intervals" draws a row for each observation, as `forest` does. "density" draws a curve for each of 40
            replicates. The default is "intervals" for 2 to `max_elements` observations, and otherwise "density".
        max_elements : int, default 30
            The most intervals to draw. Of more, the observations farthest into the tails of their replicates are
            drawn.
        ax
            See `Plots`.

        Returns
        -------
        matplotlib.figure.Figure
            One panel of intervals, or a panel of densities for each variant.

        Notes
        -----
        If each replicate is a single number, their one density is set against all the observations. Otherwise a
        ValueError is raised unless the observations have the shape of a replicate, or are that array flattened.

        A named variable has the run's importance weights, and a result of `Draws.predict` carries its own. Intervals
        are then weighted, and replicates are chosen by weight. An array with a replicate for each draw of a weighted
        run, but without the weights, raises a ValueError.

        References
        ----------
        Gabry, Simpson, Vehtari, Betancourt and Gelman (2019). Visualization in Bayesian workflow. Journal of the
        Royal Statistical Society A 182(2), 389-402. https://doi.org/10.1111/rssa.12378

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> noise = np.random.default_rng(1).normal(size=(4, 500, 2))
        >>> run = xr.Dataset({"y_rep": (("chain", "draw", "school"), noise)}, {"school": ["A", "B"]})
        >>> axes = Figure().subplots()
        >>> figure = run.mcmc.plot.predictive("y_rep", [0.1, 3.0], kind="intervals", max_elements=1, ax=axes)
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['y_rep[B]']
        """
        return predictive.predictive(self._catalogue, Sheet(ax), replicated, observed, kind, max_elements)

    def pareto_k(self, *names: Hashable, max_elements: int = 5, ax: Any = None) -> Figure:
        """Plot each observation's Pareto k from `Draws.loo`.

        Above the dashed line, an observation sways the posterior too much for its leave-one-out estimate to be
        trusted.

        Parameters
        ----------
        *names : str
            Log-likelihood variables or their elements. The default is every observation.
        max_elements : int, default 5
            The most observations above the line to name, highest first.
        ax
            See `Plots`.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each variant that has a pointwise log-likelihood.

        Notes
        -----
        An infinite k is drawn at the top of the panel, and observations without a k are counted above it: "tied" if
        their largest weights are, and "absent" if they are NaN in every draw. As in `Draws.loo`, a ValueError is
        raised if there is no pointwise log-likelihood, or if the run has importance weights.

        References
        ----------
        Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using leave-one-out cross-validation and
        WAIC. Statistics and Computing 27(5), 1413-1432. https://doi.org/10.1007/s11222-016-9696-4

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> noise = np.random.default_rng(1).normal(size=(4, 500, 2))
        >>> run = xr.Dataset({"log_lik": (("chain", "draw", "school"), -0.01 * noise**2)}, {"school": ["A", "B"]})
        >>> figure = run.mcmc.plot.pareto_k(ax=Figure().subplots())
        >>> figure.axes[0].get_title("right")
        '0 of 2 above 0.7'
        """
        return pareto_k.pareto_k(self._catalogue, Sheet(ax), names, max_elements)
