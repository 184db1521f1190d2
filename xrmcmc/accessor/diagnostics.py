"""The accessor's diagnostics, which judge the chains."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.diagnostics import autocorrelation, energy, ess, multivariate, rhat, running, single_chain
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.report import Report, join_reports
from xrmcmc.diagnostics.check.thresholds import Thresholds


class Diagnostics(Base[Data]):
    def check(
        self,
        *,
        excellent_rhat: float = Thresholds.excellent_rhat,
        max_rhat: float = Thresholds.max_rhat,
        min_ess: float = Thresholds.min_ess,
        false_alarm_rate: float = Thresholds.false_alarm_rate,
        min_events: int = Thresholds.min_events,
        max_divergences: int = Thresholds.max_divergences,
        min_bfmi: float = Thresholds.min_bfmi,
        max_missed_mass: float = Thresholds.max_missed_mass,
        absent: str = Thresholds.absent,
    ) -> Report:
        """Say whether the run may be used, why not, and what to do.

        Beyond these limits, a run fails on NaN or infinite draws, a frozen or repeated chain, empty draws that
        are not marked as padding, unreliable weights, and chains too short to judge. A pass does not prove
        convergence: chains that all miss the same mode agree too.

        Parameters
        ----------
        excellent_rhat, false_alarm_rate
            An element fails on an R-hat above `excellent_rhat` if chance would give such a one in under
            `false_alarm_rate` of healthy runs with this many elements.
        max_rhat
            An element fails on this R-hat or more, whatever the chance.
        min_ess
            An element fails if its bulk or tail ESS is lower.
        min_events
            An element cannot be judged if fewer draws than this differ from its usual value.
        max_divergences
            The run fails on more divergent transitions.
        min_bfmi
            The run fails if any chain's E-BFMI is lower.
        max_missed_mass
            The run fails if `sample` found a greater share of the posterior in modes that the chains missed.
        absent
            What to do about elements that are NaN in every draw: "note" counts and names them, and fails only
            if nothing else is left; "fail" fails the run.

        Returns
        -------
        Report
            True if every variant passes.

        References
        ----------
        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Rank-normalization, folding, and localization.
        doi:10.1214/20-BA1221

        Examples
        --------
        >>> run.mcmc.check()
        Passed. Elements: 3 excellent.
        >>> run.isel(draw=slice(50)).mcmc.check().ok
        False
        """
        limits = {name: value for name, value in locals().items() if name != "self"}
        return containers.apply(self._source, partial(check, **limits), join_reports)

    def rhat(self, *, method: str = "rank", split: bool | None = None, confidence: float = 0.95) -> Data:
        """The potential scale reduction factor, which is near 1 if the chains agree. Under 1.01 is good.

        It is sqrt(var+ / W), where W is the variance within chains, and var+ adds that between them.

        Parameters
        ----------
        method
            "rank" is the larger of the values for the ranks of the draws and for the ranks of their distances from
            the median, so it sees chains that differ in width too. "classic" uses the draws themselves. "coda"
            corrects that for degrees of freedom, and "coda_upper" is its upper confidence limit.
        split
            Whether to halve the chains first. By default they are, except for coda's methods.
        confidence
            The level of "coda_upper".

        Returns
        -------
        xarray object
            One number for each element; importance weights play no part. Chains frozen at different values give
            infinity. A constant element, one unsplit chain, or under 4 draws a chain give NaN.

        References
        ----------
        Gelman and Rubin (1992), Inference from iterative simulation using multiple sequences.
        doi:10.1214/ss/1177011136

        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Rank-normalization, folding, and localization.
        doi:10.1214/20-BA1221

        Examples
        --------
        >>> run.mcmc.rhat()["theta"].round(2).values
        array([1., 1.])
        """
        return self._alike(rhat.rhat, method=method, split=split, confidence=confidence)

    def ess(self, *, method: str = "bulk", prob: float | None = None, split: bool | None = None, **cutoff: Any) -> Data:
        """The effective sample size: the number of draws S over the autocorrelation time.

        Parameters
        ----------
        method
            "bulk" is for the centre of the posterior, "tail" the lower of those for its 5% and 95% quantiles, and
            "mean", "sd" and "quantile" for those estimates; all are capped at S log10 S. The others are for the
            mean: "bda3" by the variogram, "multichain" by SAS's formula, "spectral" as in coda, and "batch" by
            batch means.
        prob
            The probability of the "quantile".
        split
            Whether to halve the chains first. By default they are, except for the last three methods.
        **cutoff
            For "multichain": `threshold` and `max_lag`, as in `autocorr_time`.

        Returns
        -------
        xarray object
            One number for each element, allowing for any importance weights. A constant element or tail, or
            under 12 draws a chain, give NaN.

        References
        ----------
        Geyer (1992), Practical Markov chain Monte Carlo. doi:10.1214/ss/1177011137

        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Rank-normalization, folding, and localization.
        doi:10.1214/20-BA1221

        Examples
        --------
        >>> run.mcmc.ess()["mu"].round(-3).item()
        4000.0
        """
        return self._alike(ess.ess, method=method, prob=prob, split=split, **cutoff)

    def mcse(self, stat: str = "mean", *, prob: float | None = None, method: str | None = None, **options: Any) -> Data:
        """The Monte Carlo standard error: how much an estimate would vary between runs of this length.

        Parameters
        ----------
        stat
            "mean", "sd", "median" or "quantile".
        prob
            The probability of the "quantile".
        method
            For the mean, whose error is sd / sqrt(ESS): which of the methods of `ess` to use.
        **options
            Those of `ess`.

        Returns
        -------
        xarray object
            One number for each element, in its units; NaN wherever the ESS is. Ties can make a quantile's 0.

        References
        ----------
        Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Rank-normalization, folding, and localization.
        doi:10.1214/20-BA1221

        Examples
        --------
        >>> run.mcmc.mcse()["mu"].round(2).item()
        0.02
        """
        return self._alike(ess.mcse, stat=stat, prob=prob, method=method, **options)

    def autocorr(self, *, max_lag: int | None = None, per_chain: bool = False) -> Data:
        """The correlation between draws that lie some lags apart.

        Parameters
        ----------
        max_lag
            The last lag; by default 50, or the last that the chains allow.
        per_chain
            Whether to give each chain's, and not their mean.

        Returns
        -------
        xarray object
            Correlations along `lag`, from 0. Each lag's products are averaged over their own number, as in SAS.
            A constant chain gives NaN.

        Examples
        --------
        >>> abs(run.mcmc.autocorr(max_lag=2)["mu"]).round(1).values
        array([1., 0., 0.])
        """
        return self._alike(autocorrelation.autocorr, max_lag=max_lag, per_chain=per_chain)

    def autocorr_time(self, *, per_chain: bool = False, threshold: float = 0.01, max_lag: int | None = None) -> Data:
        """How many draws are worth one independent draw: 1 + 2 times the sum of the autocorrelations.

        Parameters
        ----------
        per_chain
            Whether to give each chain's, and not their mean.
        threshold
            The sum stops before the first autocorrelation smaller than this.
        max_lag
            Or else it stops here, with a warning: by default at 500, or a quarter of the chain.

        Returns
        -------
        xarray object
            One number for each element; NaN if it is constant, or has under 12 draws a chain.

        Examples
        --------
        >>> run.mcmc.autocorr_time()["mu"].round().item()
        1.0
        """
        return self._alike(autocorrelation.autocorr_time, per_chain=per_chain, threshold=threshold, max_lag=max_lag)

    def variances(self, *, split: bool = True) -> Data:
        """The variances behind the classic R-hat.

        Parameters
        ----------
        split
            Whether to halve the chains first.

        Returns
        -------
        xarray object
            Along `component`: "W" within chains, "B" between them, and their mixture "var+". With one unsplit
            chain the last two are NaN.

        References
        ----------
        Gelman et al. (2013), Bayesian Data Analysis, section 11.4. doi:10.1201/b16018

        Examples
        --------
        >>> run.mcmc.variances()["mu"].sel(component="W").round(1).item()
        1.0
        """
        return self._alike(rhat.variances, split=split)

    def rhat_nested(self, superchains: int | Hashable | Sequence[Hashable]) -> Data:
        """R-hat between groups of chains, for runs of many short chains that start together in groups.

        Parameters
        ----------
        superchains
            A label for each chain, the name of a coordinate that holds those, or a number of groups of
            consecutive chains. There must be two or more groups, of equal size.

        Returns
        -------
        xarray object
            One number for each element; NaN if it is constant. One draw a chain is enough.

        References
        ----------
        Margossian, Hoffman, Sountsov, Riou-Durand, Vehtari and Gelman (2024), Nested R-hat. doi:10.1214/24-BA1453

        Examples
        --------
        >>> run.mcmc.rhat_nested(2)["mu"].round(2).item()
        1.0
        """
        return self._alike(rhat.rhat_nested, superchains=superchains)

    def rhat_multivariate(self, *, split: bool = False) -> xr.DataArray:
        """A bound on the R-hat of every linear combination of the elements, for up to 10,000 elements.

        Parameters
        ----------
        split
            Whether to halve the chains first.

        Returns
        -------
        xarray.DataArray
            One number for each run. Directions that do not vary, as in a simplex, are left out with a warning.
            One chain, or too few draws for so many elements, give NaN.

        References
        ----------
        Brooks and Gelman (1998), General methods for monitoring convergence of iterative simulations.
        doi:10.1080/10618600.1998.10474787

        Examples
        --------
        >>> run.mcmc.rhat_multivariate().round(2).item()
        1.0
        """
        return self._apply(multivariate.rhat_multivariate, split=split)

    def ess_multivariate(self) -> xr.DataArray:
        """The effective sample size of all elements together, from batch means, for up to 10,000 elements.

        Returns
        -------
        xarray.DataArray
            One number for each run; NaN unless there are more batches than elements. Weighted draws are refused.

        References
        ----------
        Vats, Flegal and Jones (2019), Multivariate output analysis for Markov chain Monte Carlo.
        doi:10.1093/biomet/asz002

        Examples
        --------
        >>> run.mcmc.ess_multivariate().item() > 3000
        True
        """
        return self._apply(multivariate.ess_multivariate)

    def bfmi(self) -> xr.DataArray:
        """How well a Hamiltonian sampler moves between energies: its E-BFMI, from `energy__`. Under 0.3 is poor.

        Returns
        -------
        xarray.DataArray
            One number for each chain; NaN if its energy is constant.

        References
        ----------
        Betancourt (2016), Diagnosing suboptimal cotangent disintegrations in Hamiltonian Monte Carlo.
        doi:10.48550/arXiv.1604.00695

        Examples
        --------
        >>> run.assign(energy__=run["mu"]).mcmc.bfmi().round().values
        array([2., 2., 2., 2.])
        """
        return self._apply(energy.bfmi)

    def running(
        self,
        stat: str = "rhat",
        *,
        method: str | None = None,
        at: Sequence[int] | None = None,
        points: int = 20,
        **options: Any,
    ) -> Data:
        """A statistic of the run as it stood at several lengths.

        Parameters
        ----------
        stat
            "rhat", "ess" or "mean".
        method, **options
            Those of `rhat` or `ess`.
        at
            The lengths, in kept draws per chain.
        points
            Without `at`: how many evenly spaced lengths to take.

        Returns
        -------
        xarray object
            The statistic along `draws`; NaN at lengths that are too short for it, or that a variant never reached.

        Examples
        --------
        >>> run.mcmc.running("ess", at=[250, 1000])["mu"].round(-3).values
        array([1000., 4000.])
        """
        return self._alike(running.running, stat=stat, method=method, at=at, points=points, **options)

    def geweke(self, *, first: float = 0.1, last: float = 0.5, level: float = 0.05) -> pd.DataFrame:
        """Test whether each chain has the same mean at its start as at its end.

        Parameters
        ----------
        first, last
            The shares of the chain to compare, which may not overlap.
        level
            A chain fails at this p-value or below, so a healthy one does that often.

        Returns
        -------
        pandas.DataFrame
            For each element and chain: `z`, `p_value`, `passed`, and `all_passed` over the element's chains.
            A constant chain, or one of under 12 draws, has NaN and does not pass.

        References
        ----------
        Geweke (1992), Evaluating the accuracy of sampling-based approaches to the calculation of posterior moments.
        doi:10.21034/sr.148

        Examples
        --------
        >>> run.mcmc.select("mu").geweke().shape
        (4, 4)
        """
        return self._apply(single_chain.geweke, first=first, last=last, level=level)

    def heidelberger_welch(self, *, level: float = 0.05, accuracy: float = 0.1) -> pd.DataFrame:
        """Test whether each chain is stationary after discarding up to 40%, and its mean is known well enough.

        Parameters
        ----------
        level
            The level of the test of stationarity.
        accuracy
            The greatest half-width of the mean's 95% interval, as a share of the mean. Means near 0 fail.

        Returns
        -------
        pandas.DataFrame
            For each element and chain: `stationary`, the draws `discarded`, `p_value`, `mean`, `halfwidth`,
            `halfwidth_passed`, and `all_passed` over both parts and all chains. A chain that is never stationary
            has NaN for its mean. Weighted draws are refused.

        References
        ----------
        Heidelberger and Welch (1983), Simulation run length control in the presence of an initial transient.
        doi:10.1287/opre.31.6.1109

        Examples
        --------
        >>> run.mcmc.select("mu").heidelberger_welch(level=0.01)["halfwidth_passed"].tolist()
        [True, True, True, True]
        """
        return self._apply(single_chain.heidelberger_welch, level=level, accuracy=accuracy)

    def raftery_lewis(
        self, *, quantile: float = 0.025, accuracy: float = 0.005, probability: float = 0.95, tolerance: float = 0.001
    ) -> pd.DataFrame:
        """How many draws each chain needs, on its own, to place a quantile.

        Parameters
        ----------
        quantile
            Its probability.
        accuracy, probability
            The share of the posterior below the estimate must be right within `accuracy`, with this `probability`.
        tolerance
            How near to its stationary distribution the chain must be at the end of burn-in.

        Returns
        -------
        pandas.DataFrame
            For each element and chain: `burn_in`, `total`, the `minimum` that independent draws would need, their
            ratio `dependence`, `passed` if the chain has `total` draws, and `all_passed`. A chain shorter than
            `minimum` gets only that. Weighted draws are refused.

        References
        ----------
        Raftery and Lewis (1992), One long run with diagnostics. doi:10.1214/ss/1177011143

        Examples
        --------
        >>> run.mcmc.select("mu").raftery_lewis(accuracy=0.01)["minimum"].tolist()
        [937, 937, 937, 937]
        """
        options = {"quantile": quantile, "accuracy": accuracy, "probability": probability, "tolerance": tolerance}
        return self._apply(single_chain.raftery_lewis, **options)
