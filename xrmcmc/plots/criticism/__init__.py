"""The pictures that judge a model's fit, where the others judge its chains or show its posterior."""

from collections.abc import Hashable
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.comparison.terms import Name
from xrmcmc.plots.base import Base
from xrmcmc.plots.criticism import pareto_k, predictive, sensitivity, uniformity
from xrmcmc.plots.criticism.cases import with_prior_as_run
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.selection.catalogue import Catalogue


class Criticism(Base):
    def predictive(
        self,
        replicated: Any = None,
        observed: Any = None,
        *,
        kind: str | None = None,
        stat: Any = None,
        prior: bool = False,
        name: Name = None,
        max_elements: int = 30,
        ax: Any = None,
    ) -> Figure:
        """Plot data replicated from the posterior, or from the prior, beside the observed data.

        If the model fits, the observations look like one more replicate.

        Parameters
        ----------
        replicated : str, DataArray, Dataset or DataTree
            What `Draws.predict` returns, or the name of a variable of the run. On an ArviZ tree, or a run loaded from
            one, the name of the observed variable finds both its predictive draws and its data, and may be left out
            if there is only one.
        observed : str or array_like, optional
            The observations, or the name of a variable without draws. A DataArray is matched by its labels. NaN marks
            a missing observation. The default is the variable that has the replicates' name, if there is one.
        kind : str, optional
            - "density", "ecdf": a curve for each of 40 replicates.
            - "intervals": a row for each observation, as in `forest`.
            - "rootogram": how often each count occurs.
            - "reliability": for outcomes of 0 or 1, the share of ones at each predicted probability. The replicates
              may be the probabilities.
            - "loo_pit": how many observations lie below each quantile, and in each central interval, of what the
              other observations predict for them. It has the p-value of `Draws.loo_pit`, and a simultaneous band.
            - "pit": the same without leaving out. It needs no log-likelihood, but misses more.

            The default is "reliability" for binary outcomes, or else "intervals" for 2 to `max_elements` observations,
            "rootogram" for small counts, "ecdf" for large ones, and otherwise "density".
        stat : str, float, callable or a list of them, optional
            Draw the distribution of a test statistic over 1,000 replicates, and mark that of the observations. It is
            "mean", "sd", "median", "min", "max", "zeros" for their share, the probability of a quantile, or a function
            of a flat array, from which missing observations are left out.
        prior : bool, default False
            Take the named replicates from the tree's prior predictive draws. Replicates from a run of
            `sample(model, prior_only=True)` need no option.
        name : str, optional
            For "loo_pit", the log-likelihood, as in `Draws.loo_pit`.
        max_elements : int, default 30
            The most intervals to draw. Of more, the observations farthest into the tails of their replicates are
            drawn.
        ax
            See `Plots`.

        Returns
        -------
        matplotlib.figure.Figure
            One panel of intervals, or else a panel for each variant and statistic.

        Notes
        -----
        If each replicate is a single number, their one density is set against all the observations. Otherwise a
        ValueError is raised unless the observations have the shape of a replicate, or are that array flattened.

        A named variable has the run's importance weights, and a result of `Draws.predict` carries its own. Intervals
        are then weighted, and replicates are chosen by weight. An array with a replicate for each draw of a weighted
        run, but without the weights, raises a ValueError. So does "loo_pit" with any weights.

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
        runs = with_prior_as_run(self._runs)
        catalogue, prior = (self._catalogue, prior) if runs is self._runs else (Catalogue(runs), True)
        options = {"stat": stat, "prior": prior, "name": name}
        return predictive.predictive(catalogue, Sheet(ax), replicated, observed, kind, max_elements, **options)

    def sensitivity(
        self, *names: Hashable, prior: Name = None, likelihood: Name = None, max_elements: int = 6, ax: Any = None
    ) -> Figure:
        """Plot each element's posterior with the prior, and with the likelihood, raised to the powers 0.8 and 1.25.

        If the curves at the left lie apart, the prior matters. If a stronger prior and a stronger likelihood move the
        posterior in opposite directions, they conflict.

        Parameters
        ----------
        *names : str
            Variables or elements. The default is what `Draws.sensitivity` covers.
        prior, likelihood
            The parts to scale, as in `Draws.sensitivity`, whose errors apply too.
        max_elements : int, default 6
            The most elements to draw. Of more, those most sensitive to the prior are drawn.
        ax : array of Axes, optional
            Two axes for each element.

        Returns
        -------
        matplotlib.figure.Figure
            A row for each element of each variant, with the figures of `Draws.sensitivity` above it. A curve is dotted
            if the Pareto k of its importance weights is too high.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> fit = run.assign(log_prior=-run["mu"] ** 2 / 4, log_lik=-((run["mu"] - 6) ** 2) / 4)
        >>> figure = fit.mcmc.plot.sensitivity("mu", ax=Figure().subplots(1, 2))
        >>> figure.axes[0].get_title("left")
        'mu'
        """
        return sensitivity.sensitivity(self._catalogue, Sheet(ax), names, max_elements, prior, likelihood)

    def calibration(self, truth: Any, *, seed: Any = 0, max_elements: int = 12, ax: Any = None) -> Figure:
        """Plot how often the truth lies below each posterior quantile, and in each central interval, over the variants.

        Each curve is that share less what it should be. The first leaves the band upward if the posteriors are too
        high. The second leaves it downward if they are too narrow.

        Parameters
        ----------
        truth, seed
            As in `Draws.calibration`, whose p-value is written above each panel.
        max_elements : int, default 12
            The most panels to draw. Of more, those with the least p-values are drawn.
        ax
            See `Plots`.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element, and after `groupby` for each group.

        References
        ----------
        Säilynoja, Bürkner and Vehtari (2022). Graphical test for discrete uniformity and its applications in
        goodness-of-fit evaluation and multiple sample comparison. https://doi.org/10.1007/s11222-022-10090-6

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> draws = np.random.default_rng(1).normal(size=(50, 2, 100))
        >>> study = xr.Dataset({"mu": (("variant", "chain", "draw"), draws)})
        >>> figure = study.mcmc.plot.calibration({"mu": 2.0}, ax=Figure().subplots())
        >>> figure.axes[0].get_title("right")
        'p < 0.001'
        """
        return uniformity.calibration(self._runs, Sheet(ax), truth, max_elements, seed)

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
