"""The pictures behind `run.mcmc.plot`. Importing this loads Matplotlib."""

from collections.abc import Hashable
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.plots import autocorr, energy, rank, running, trace
from xrmcmc.plots.criticism import Criticism
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.posterior import Posterior

__all__ = ["Plots"]


class Plots(Posterior, Criticism):
    """Pictures of a run or of its variants, reached as `run.mcmc.plot`.

    Each method returns its Matplotlib figure. The methods share the parameters below. The pictures of the posterior,
    which are `density`, `pair`, `forest` and `ribbon`, also share those under Other Parameters.

    Parameters
    ----------
    *names : str
        Variables or elements, such as `"theta"` or `"theta[Choate]"`. The default is what `summary` covers.
    max_elements : int
        The most elements to draw. Of more, those that `check` ranks worst are drawn, and a caption counts the
        rest.
    ax : Axes or array of Axes, optional
        Where to draw, with one axes for each panel. The default is a new pyplot figure.

    Other Parameters
    ----------------
    prob : float or sequence of float
        The probability in each interval. None draws no interval.
    kind : {"equal_tailed", "hdi"}
        The kind of interval, as in `Draws.interval`.
    estimate : {"median", "mean"}
        The point estimate.
    reference : float, dict or Dataset, optional
        Values to mark, such as zero or the truth of a simulation: one for all elements, or by the name of a variable
        or an element. A variable's value may be an array, or a DataArray that also lies along `variant`.
    labels : dict, list, callable or str, optional
        What to write for the elements: a dict by the name of a variable or an element, a list with a label for each
        element drawn, a function of an element's name, or the name of a coordinate. Between dollar signs, a label
        of your own may hold Matplotlib's mathematics.
    by : str or list of str, optional
        Factors that group the variants. The first gives the colour, and the others the panel or the row. Each variant
        is still drawn on its own. The default is what `groupby` was given or, for more than 12 variants, the first
        factor with at most 12 levels. False groups nothing.
    caption : bool
        False leaves out the lines below the picture, for a paper that has a caption of its own.

    Notes
    -----
    Only `trace` shows warm-up. If an element is constant, or has NaN or infinite draws, its panel says so and
    shows what it can; the other panels are unaffected.

    Pictures of the posterior honour importance weights in `log_weight__`. Those that judge the chains ignore them:
    the paths of `trace`, `rank`, `autocorr`, `energy` and the running R-hat. The caption says which. Nested samples
    are not chains, so `rank`, `autocorr` and the running R-hat and ESS leave them out, and raise a ValueError if
    nothing else is left.

    A ValueError is raised for an unknown name, for too few axes, or if a new figure would have over 400 panels.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> from matplotlib.figure import Figure
    >>> run = xr.Dataset({"mu": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
    >>> figure = run.mcmc.plot.trace("mu", ax=Figure().subplots())
    >>> figure.axes[0].get_title("left")
    'mu'
    """

    def __repr__(self) -> str:
        return f"<xrmcmc plots: {', '.join(name for name in dir(self) if not name.startswith('_'))}>"

    def trace(self, *names: Hashable, max_elements: int = 12, ax: Any = None) -> Figure:
        """Plot each chain's draws in order, beside their density.

        Chains that mix well overlap, and neither drift nor stick. Any warm-up that the run holds is shaded, and
        divergent transitions are ticks along the bottom.

        Parameters
        ----------
        *names, max_elements
            See `Plots`.
        ax : Axes or array of Axes, optional
            Two axes for each element, or one for each to leave out the densities.

        Returns
        -------
        matplotlib.figure.Figure
            A row for each element of each variant.

        Notes
        -----
        A long chain is reduced to its least and greatest draw in each of about 600 stretches, so that spikes stay.
        NaN and infinite draws are crosses along the top. Importance weights apply to the densities alone.

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> noise = np.random.default_rng(1).normal(size=(4, 500, 2))
        >>> run = xr.Dataset({"theta": (("chain", "draw", "school"), noise)}, {"school": ["A", "B"]})
        >>> figure = run.mcmc.plot.trace("theta", ax=Figure().subplots(2))
        >>> [axes.get_title("left") for axes in figure.axes]
        ['theta[A]', 'theta[B]']
        """
        return trace.trace(self._catalogue.choose(names, max_elements), Sheet(ax))

    def rank(self, *names: Hashable, bins: int = 20, max_elements: int = 12, ax: Any = None) -> Figure:
        """Plot, for each chain, a histogram of its draws' ranks among the draws of all chains.

        The histograms are level if the chains agree. A slope shows a chain with another location, and a U or a hump
        one with another scale.

        Parameters
        ----------
        *names, max_elements, ax
            See `Plots`.
        bins : int, default 20
            The number of bars in a histogram, at least 2.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element of each variant.

        Notes
        -----
        Tied draws are spread evenly over the ranks that they span. Of more than 8 chains, the 8 most uneven are
        drawn. A constant element has an empty panel, and the histogram of a single chain is always level.

        References
        ----------
        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding, and localization: an
        improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16(2), 667-718.
        https://doi.org/10.1214/20-BA1221

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> run = xr.Dataset({"mu": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
        >>> figure = run.mcmc.plot.rank("mu", bins=10, ax=Figure().subplots())
        >>> figure.axes[0].get_xlabel()
        'rank among all draws'
        """
        return rank.rank(self._catalogue.choose(names, max_elements, of_chains=True), Sheet(ax), bins)

    def autocorr(self, *names: Hashable, max_lag: int | None = None, max_elements: int = 12, ax: Any = None) -> Figure:
        """Plot each chain's autocorrelation against the lag.

        The sooner it falls to zero, the more each draw is worth.

        Parameters
        ----------
        *names, max_elements, ax
            See `Plots`.
        max_lag : int, optional
            The last lag, which must be less than the number of draws in a chain. The default is 50, or as many as
            shorter chains allow.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element of each variant.

        Notes
        -----
        A chain that never moves has no autocorrelation, and so no line.

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> run = xr.Dataset({"mu": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
        >>> figure = run.mcmc.plot.autocorr("mu", max_lag=10, ax=Figure().subplots())
        >>> float(figure.axes[0].get_xlim()[1])
        10.0
        """
        return autocorr.autocorr(self._catalogue.choose(names, max_elements, of_chains=True), Sheet(ax), max_lag)

    def running(
        self,
        *names: Hashable,
        stat: str = "rhat",
        by: Any = None,
        max_elements: int = 12,
        ax: Any = None,
        **options: Any,
    ) -> Figure:
        """Plot R-hat, the effective sample size or the mean against the number of draws used.

        In a healthy run R-hat falls towards 1, the ESS grows in proportion to the draws, and the mean settles.

        Parameters
        ----------
        *names, by, max_elements, ax
            See `Plots`.
        stat : {"rhat", "ess", "mean"}, default "rhat"
            The statistic. For R-hat and ESS, a dashed line marks the default threshold of `check`.
        **options
            Passed to `Draws.running`, such as `method` or `points`.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element, with a line for each variant.

        Notes
        -----
        Split chains are joined again first. Where the statistic is undefined or infinite, the line has a gap. The
        mean and the ESS allow for importance weights, as in `Draws.running`.

        References
        ----------
        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding, and localization: an
        improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16(2), 667-718.
        https://doi.org/10.1214/20-BA1221

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> run = xr.Dataset({"mu": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
        >>> figure = run.mcmc.plot.running("mu", stat="ess", ax=Figure().subplots())
        >>> figure.axes[0].get_ylabel()
        'ESS'
        """
        selection = self._catalogue.choose(names, max_elements, overlaid=True, of_chains=stat != "mean", by=by)
        return running.running(selection, Sheet(ax), stat, **options)

    def energy(self, *, max_elements: int = 12, ax: Any = None) -> Figure:
        """Plot the density of a Hamiltonian sampler's energy, and of its change from one draw to the next.

        The two should be about equally wide. Much narrower changes mean that the sampler reaches the tails slowly.
        Each chain's energies are centred on their mean, and the lowest E-BFMI of any chain (see `Draws.bfmi`) is
        written above the panel.

        Parameters
        ----------
        max_elements : int, default 12
            The most variants to draw. Of more, those with the lowest E-BFMI are drawn.
        ax
            See `Plots`.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each variant that records `energy__`.

        Notes
        -----
        A ValueError is raised if none records it.

        References
        ----------
        Betancourt (2017). A conceptual introduction to Hamiltonian Monte Carlo.
        https://doi.org/10.48550/arXiv.1701.02434

        Examples
        --------
        >>> import numpy as np, xarray as xr
        >>> from matplotlib.figure import Figure
        >>> run = xr.Dataset({"energy__": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
        >>> figure = run.mcmc.plot.energy(ax=Figure().subplots())
        >>> [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
        ['energy, about its mean', 'change in one step']
        """
        return energy.energy(self._catalogue, Sheet(ax), max_elements)
