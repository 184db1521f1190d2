"""The accessor's summaries, which describe the posterior."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from xrmcmc.accessor.base import Base, Data
from xrmcmc.engine import measurement
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.functions import Function
from xrmcmc.models.pymc.recognition import simulators_if_model
from xrmcmc.summaries import dependence, expectation, pooled, prediction, table, transitions
from xrmcmc.summaries.circular import Circular
from xrmcmc.summaries.display import Table


class Summaries(Base[Data]):
    def summary(
        self,
        *,
        quantiles: float | Sequence[float] = (0.025, 0.5, 0.975),
        hdi: float | None = None,
        rhat: str = "rank",
        ess: str | Sequence[str] = ("bulk", "tail"),
        mcse: str = "mean",
        per_chain: bool = False,
        circular: Circular = None,
    ) -> Table:
        """A table of each element's estimates, their Monte Carlo errors, ESS and R-hat.

        Parameters
        ----------
        quantiles
            The probabilities of the quantiles to show; may be empty.
        hdi
            The probability of a highest-density interval to add.
        rhat, ess, mcse
            The methods, as in `Draws.rhat`, `Draws.ess` and `Draws.mcse`. Each of `ess` gets a column.
        per_chain
            Whether each chain gets a row of its own.
        circular
            The variables that are angles in radians: a name, a list, or True for all. Or a dict from names to
            periods, such as 360 or 24. They get the circular mean and sd. For the other columns the circle is cut
            opposite the mean, so an interval may reach past the end of the draws' range.

        Returns
        -------
        Table
            A row for each element that is not absent, at full precision. It is shown with only the digits that
            the Monte Carlo error supports, and exported with them too.

        Examples
        --------
        >>> run.mcmc.summary(quantiles=0.5).columns.tolist()
        ['mean', 'sd', 'q50', 'mcse_mean', 'mcse_sd', 'ess_bulk', 'ess_tail', 'rhat']
        """
        options = {"quantiles": quantiles, "hdi": hdi, "rhat": rhat, "ess": ess, "mcse": mcse, "per_chain": per_chain}
        return self._apply(table.summary, circular=circular, **options)

    def mean(self, *, circular: Circular = None) -> Data:
        """The posterior mean, pooled over chains.

        Parameters
        ----------
        circular
            The variables that are angles or otherwise periodic, as in `summary`.

        Returns
        -------
        xarray object
            One number for each element.

        Examples
        --------
        >>> run.mcmc.mean()["mu"].round(1).item()
        3.0
        """
        return self._alike(pooled.mean, circular=circular)

    def sd(self, *, circular: Circular = None) -> Data:
        """The posterior standard deviation, pooled over chains.

        Parameters
        ----------
        circular
            The variables that are angles or otherwise periodic, as in `summary`.

        Returns
        -------
        xarray object
            One number for each element. The variance of S draws divides by S - 1, so a single draw gives NaN.

        Examples
        --------
        >>> run.mcmc.sd()["mu"].round(1).item()
        1.0
        """
        return self._alike(pooled.sd, circular=circular)

    def median(self, *, circular: Circular = None) -> Data:
        """The posterior median, pooled over chains.

        Parameters
        ----------
        circular
            The variables that are angles or otherwise periodic, as in `summary`.

        Returns
        -------
        xarray object
            One number for each element, interpolated as in `quantile`.

        Examples
        --------
        >>> run.mcmc.median()["mu"].round(1).item()
        3.0
        """
        return self._alike(pooled.median, circular=circular)

    def quantile(self, q: float | Sequence[float], *, circular: Circular = None) -> Data:
        """Posterior quantiles, pooled over chains and interpolated linearly, as NumPy does by default.

        Parameters
        ----------
        q
            One probability or several, strictly between 0 and 1.
        circular
            The variables that are angles or otherwise periodic, as in `summary`.

        Returns
        -------
        xarray object
            One number for each element, or several along `quantile`.

        Examples
        --------
        >>> run.mcmc.quantile([0.16, 0.84])["mu"].round(1).values
        array([2., 4.])
        """
        return self._alike(pooled.quantile, q=q, circular=circular)

    def interval(
        self, prob: float | Sequence[float] = 0.95, *, kind: str = "equal_tailed", circular: Circular = None
    ) -> Data:
        """Credible intervals, pooled over chains.

        Parameters
        ----------
        prob
            The probability that an interval holds, or several.
        kind
            "equal_tailed" leaves as much out on each side. "hdi" is the narrowest interval, and presumes one mode.
        circular
            The variables that are angles or otherwise periodic, as in `summary`.

        Returns
        -------
        xarray object
            The "lower" and "upper" ends along `bound`, and along `prob` if there are several.

        References
        ----------
        Chen and Shao (1999), Monte Carlo estimation of Bayesian credible and HPD intervals.
        doi:10.1080/10618600.1999.10474802

        Examples
        --------
        >>> run.mcmc.interval()["mu"].round().values
        array([1., 5.])
        """
        return self._alike(pooled.interval, prob=prob, kind=kind, circular=circular)

    def cov(self) -> pd.DataFrame:
        """The posterior covariance of every pair of elements, for up to 20,000 elements.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each element.

        Examples
        --------
        >>> float(run.mcmc.cov().loc["mu", "mu"].round(1))
        1.0
        """
        return self._apply(dependence.cov)

    def corr(self) -> pd.DataFrame:
        """The posterior correlation of every pair of elements, for up to 20,000 elements.

        Returns
        -------
        pandas.DataFrame
            A row and a column for each element; NaN for one that is constant.

        Examples
        --------
        >>> float(run.mcmc.derive(twice=2 * run["mu"]).corr().loc["mu", "twice"].round(6))
        1.0
        """
        return self._apply(dependence.corr)

    def expect(self, function: Function | None = None, /, **named: Function) -> Table:
        """The posterior mean of any function of the draws; of a condition, its probability.

        Parameters
        ----------
        function, **named
            Functions of one run's kept draws that give a value for every draw.

        Returns
        -------
        Table
            The `estimate`, its `mcse` and its `ess`, for each element of each function. They are NaN if the function
            depends on a draw that is NaN. A condition that always or never holds has no `mcse`.

        Examples
        --------
        >>> float(run.mcmc.expect(high=lambda d: d["mu"] > 4).loc["high", "estimate"].round(1))
        0.2
        """
        return self._apply(expectation.expect, function=function, named=named)

    def predict(
        self,
        function: Callable[..., Any] | Any,
        *,
        seed: Any = None,
        dims: str | Sequence[str] | None = None,
        name: str = "predicted",
        progress: bool = True,
    ) -> xr.DataArray:
        """Posterior predictive draws: simulate new data once for each kept draw.

        Parameters
        ----------
        function
            Takes a NumPy generator and then variables of the run by name, and returns a number or an array.
            Or a PyMC model or a `Model.from_numpyro`, whose observed variables are then drawn, with its present data.
        seed
            Anything that `numpy.random.default_rng` takes.
        dims
            The names of the dimensions of what the function returns, where its arguments do not show them.
        name
            The name of the result. Among a model's several observed variables, it chooses one.
        progress
            Whether a long call shows a bar in terminals and notebooks.

        Returns
        -------
        xarray.DataArray
            The simulations along `chain` and `draw`; NaN where an argument is. Any weights come along as a coordinate.
            For a model with several observed variables and no `name`, a Dataset of them all.

        Examples
        --------
        >>> run.mcmc.predict(lambda rng, mu: rng.normal(mu, 1), seed=2).mcmc.sd().round(1).item()
        1.4
        """
        options = {"seed": seed, "dims": dims, "name": name, "progress": progress}
        return self._apply(prediction.predict, function=simulators_if_model(function), **options)

    def transitions(self, name: Hashable) -> pd.DataFrame:
        """How a discrete element moves between its states, for up to 1,000 states.

        Parameters
        ----------
        name
            A scalar variable, or one element such as "z[3]".

        Returns
        -------
        pandas.DataFrame
            The probability of moving from each row's state to each column's, and the `stationary` distribution that
            follows. That is NaN, with a warning, if the chains settle in separate sets of states. Weighted draws
            are refused.

        Examples
        --------
        >>> run.mcmc.derive(high=run["mu"] > 3).transitions("high")["stationary"].round(1).tolist()
        [0.5, 0.5]
        """
        return self._apply(transitions.transitions, name=name)

    def measure(self, estimator: Estimator, *, along: Mapping[str, Sequence[Any]] | None = None) -> Data:
        """A statistic of your own, for every element of every run.

        Parameters
        ----------
        estimator
            An `Estimator`.
        along
            If it gives several numbers for each element: a dimension for them, with its labels. By default `column`.

        Returns
        -------
        xarray object
            Labelled like any other statistic.

        Examples
        --------
        >>> extremes = xrmcmc.Estimator(lambda block: block.pooled.bounds.T, width=2)
        >>> run.mcmc.measure(extremes, along={"end": ["least", "greatest"]})["theta"].dims
        ('theta_dim_0', 'end')
        """
        return self._alike(measurement.measure, estimator=estimator, along=along)
