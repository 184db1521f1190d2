"""The pictures that show a posterior, where the others judge its chains or the model's fit."""

from collections.abc import Hashable, Sequence
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.plots import density, forest, pair, ribbon
from xrmcmc.plots.base import Base
from xrmcmc.plots.drawing.sheet import Sheet
from xrmcmc.plots.selection.estimates import Estimates, descending
from xrmcmc.plots.selection.grouping import grouping_of
from xrmcmc.plots.selection.priors import apart_from_prior, priors_of
from xrmcmc.plots.selection.values import references_of

Probabilities = float | Sequence[float] | None


class Posterior(Base):
    def density(
        self,
        *names: Hashable,
        per_chain: bool | None = None,
        estimate: str | None = None,
        prob: Probabilities = None,
        kind: str | None = None,
        reference: Any = None,
        prior: Any = False,
        labels: Any = None,
        by: Any = None,
        caption: bool = True,
        max_elements: int = 12,
        ax: Any = None,
    ) -> Figure:
        """Plot each element's marginal density, with an estimate, intervals, a reference value or the prior.

        Parameters
        ----------
        *names, reference, labels, by, caption, max_elements, ax
            See `Plots`.
        per_chain : bool, optional
            Whether a single run gets a curve for each chain, or one for all its draws. The default is one for each
            chain, unless something is to be marked. Several variants always get one curve each.
        estimate, prob, kind
            See `Plots`. Giving any of them draws a dot and bars below each curve. `prob` alone goes with the median,
            and `kind` alone with 95%.
        prior : bool, Dataset or DataTree, default False
            Draws from the prior, whose density is drawn dashed. True takes them from the run: from ArviZ's group
            `prior`, or from a variant that was sampled with `prior_only=True`. A run of its own goes with every
            variant; variants go with those of the same name.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element. `lp__` is left out unless it is named or there is nothing else. Above a lone
            curve stand the estimate with its widest interval, and the probability of exceeding the reference.

        Notes
        -----
        The curve is a Gaussian kernel estimate, reflected at the least and the greatest draw so that it respects
        bounds. The far ends of heavy tails are left out. Whole numbers with a range of up to 60 get a histogram, and
        a constant gets a spike. A prior has the posterior's vertical scale, and a vague one is cut at the sides.

        With importance weights, the range follows the weight, and the bandwidth comes from the effective number of
        draws, 1 / sum(w**2). A chain's curve has that chain's weights, scaled to sum to 1.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> figure = run.mcmc.plot.density("mu", prob=0.9, reference=2, ax=Figure().subplots())
        >>> figure.axes[0].texts[-1].get_text()
        '2.99 (1.36, 4.65)   P(> 2) = 0.84'
        """
        estimates = None
        if not (estimate is None and prob is None and kind is None):
            estimates = Estimates.of(
                0.95 if kind and prob is None else prob, kind or "equal_tailed", estimate or "median"
            )
        has_prior = prior is not False and prior is not None
        catalogue, priors = apart_from_prior(self._catalogue, prior) if has_prior else (self._catalogue, {})
        selection = catalogue.of_posterior(names, max_elements, by, labels)
        return density.density(
            selection,
            Sheet(ax, captioned=caption),
            not (estimates or has_prior or reference is not None) if per_chain is None else per_chain,
            estimates=estimates,
            references=references_of(catalogue.by_name, selection.elements, reference),
            priors=priors_of(selection, priors) if has_prior else None,
        )

    def pair(
        self,
        *names: Hashable,
        contours: bool | Probabilities = False,
        points: bool = False,
        reference: Any = None,
        labels: Any = None,
        by: Any = None,
        caption: bool = True,
        max_elements: int = 5,
        ax: Any = None,
    ) -> Figure:
        """Plot each element against each other one, as points or contours, with divergent transitions as crosses.

        Crosses that gather in one place show a part of the posterior that the sampler could not explore.

        Parameters
        ----------
        *names, reference, labels, by, caption, max_elements
            See `Plots`.
        contours : bool, float or sequence of float, default False
            In place of the points, outline the smallest regions that hold these probabilities. True is 68% and 95%.
        points : bool, default False
            Whether to keep the points under the contours.
        ax : Axes or array of Axes, optional
            A square array with a row and a column for each element.

        Returns
        -------
        matplotlib.figure.Figure
            Scatter plots or contours below the diagonal, and on it what `density` draws.

        Notes
        -----
        A panel shows about 4,000 evenly spaced draws, and up to 4,000 divergent ones besides. A single element gives
        its density alone. Weighted draws are chosen in proportion to their weights, and the axes cover the weight
        and the divergences.

        Contours come from a kernel estimate of all the draws, with their weights. Their probabilities are those of
        the plane: the one-sigma ellipse of a normal distribution holds 39%, not 68%. Draws that have no smooth
        density, being under 30, a few whole numbers, or all on one line, are shown as points.

        References
        ----------
        Gabry, Simpson, Vehtari, Betancourt and Gelman (2019). Visualization in Bayesian workflow. Journal of the
        Royal Statistical Society A 182(2), 389-402. https://doi.org/10.1111/rssa.12378

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> figure = run.mcmc.plot.pair("theta", contours=True, labels=["a", "b"], ax=Figure().subplots(2, 2))
        >>> figure.axes[2].get_xlabel(), figure.axes[2].get_ylabel()
        ('a', 'b')
        """
        wanted = (0.68, 0.95) if contours is True else contours
        levels = () if wanted is False or wanted is None else descending("contours", wanted)
        catalogue = self._catalogue
        selection = catalogue.of_posterior(names, max_elements, by, labels)
        references = references_of(catalogue.by_name, selection.elements, reference)
        sheet = Sheet(ax, captioned=caption)
        return pair.pair(selection, sheet, levels, points=points or not levels, references=references)

    def forest(
        self,
        *names: Hashable,
        prob: Probabilities = (0.5, 0.95),
        kind: str = "equal_tailed",
        estimate: str = "median",
        sort: bool | str = False,
        per_chain: bool = False,
        reference: Any = None,
        labels: Any = None,
        by: Any = None,
        caption: bool = True,
        max_elements: int | None = None,
        ax: Any = None,
    ) -> Figure:
        """Plot each element's estimate with its intervals: by default the median, with equal-tailed 50% and 95%.

        Parameters
        ----------
        *names, prob, kind, estimate, reference, labels, by, caption, ax
            See `Plots`.
        sort : bool or {"ascending", "descending"}, default False
            Order the rows by their estimates, averaged over variants. True puts the least at the top. Otherwise
            the elements keep their own order.
        per_chain : bool, default False
            Whether each chain gets intervals of its own.
        max_elements : int, optional
            See `Plots`. The default is 100, or 6 where variants are grouped.

        Returns
        -------
        matplotlib.figure.Figure
            One panel with a row for each element, in which variants lie side by side. The default elements are those
            of `density`. Grouped variants get a row for each group, and a panel for each element; `by="variant"`
            lays out any variants in that way.

        Notes
        -----
        An element with a NaN or infinite draw has no intervals, and its row says why. With or without importance
        weights, the numbers are those of `Draws.median`, `Draws.mean` and `Draws.interval`.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> axes, names = Figure().subplots(), {"theta[1]": "effect"}
        >>> figure = run.mcmc.plot.forest("mu", "theta[1]", prob=0.89, kind="hdi", sort=True, labels=names, ax=axes)
        >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
        ['effect', 'mu']
        """
        estimates, catalogue = Estimates.of(prob, kind, estimate), self._catalogue
        if max_elements is None:
            max_elements = 6 if grouping_of(catalogue.sources, by) else 100
        selection = catalogue.of_posterior(names, max_elements, by, labels, in_order=True)
        references = references_of(catalogue.by_name, selection.elements, reference)
        sheet = Sheet(ax, captioned=caption)
        return forest.forest(selection, sheet, per_chain, estimates=estimates, sort=sort, references=references)

    def ribbon(
        self,
        name: Any,
        *,
        x: Any = None,
        observed: Any = None,
        prob: Probabilities = (0.5, 0.95),
        kind: str = "equal_tailed",
        estimate: str = "median",
        panels: Any = None,
        prior: bool = False,
        by: Any = None,
        caption: bool = True,
        max_elements: int = 12,
        ax: Any = None,
    ) -> Figure:
        """Plot a variable's estimates as a line against a predictor, with its intervals as bands.

        Parameters
        ----------
        name : str or DataArray
            The name of a variable of the run, or what `Draws.predict` returns. On an ArviZ tree, the name of an
            observed variable finds both its predictive draws and its data.
        x : str or array_like, optional
            The predictor: the name of a dimension, a coordinate or data of the run, or its values. They may be numbers,
            dates or names, in any order. The default is the labels of the variable's only dimension.
        observed : str or array_like, optional
            Observations to draw as points, as in `predictive`. NaN marks a missing one.
        panels : str or array_like, optional
            A group for each value of `x`, such as its site, given like `x`. Each group gets a panel.
        prior : bool, default False
            Take the variable from an ArviZ tree's prior or prior predictive draws.
        prob, kind, estimate, by, caption, ax
            See `Plots`.
        max_elements : int, default 12
            The most panels to draw. A caption counts the rest.

        Returns
        -------
        matplotlib.figure.Figure
            A panel, or one for each label of the variable's other dimensions, all on one scale. Variants are overlaid.

        Notes
        -----
        The numbers are those of `Draws.median`, `Draws.mean` and `Draws.interval`, with any weights. Each interval
        holds at its own point, so a band need not hold the whole curve with that probability. An element with a
        NaN or infinite draw leaves a gap. A panel with more than four variants has their lines but no bands.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> dose = xr.DataArray([0.0, 1, 2, 4], dims="level", name="dose")
        >>> curve = run.mcmc.derive(response=lambda r: r.mu * dose)
        >>> figure = curve.plot.ribbon("response", x=dose, prob=0.9, ax=Figure().subplots())
        >>> figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()
        ('dose', 'response')
        """
        estimates, sheet = Estimates.of(prob, kind, estimate), Sheet(ax, captioned=caption)
        options = {"x": x, "observed": observed, "panels": panels, "prior": prior, "by": by, "most": max_elements}
        return ribbon.ribbon(self._catalogue, sheet, name, estimates, **options)
