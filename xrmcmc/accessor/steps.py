"""The accessor's steps, which turn draws into other draws."""

from collections.abc import Callable, Hashable
from typing import Any, Self

import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.engine import functions, weighting
from xrmcmc.runs.operations import split, trimming


class Steps(Base[Data]):
    def warmup(self, n: int | None = None, *, fraction: float | None = None) -> Self:
        """Drop each chain's warm-up.

        By default that is what is marked as warm-up; nothing, where it is marked as removed already; and
        otherwise the first half of each chain's own draws.

        Parameters
        ----------
        n
            Drop exactly this many draws from the start of each chain, whatever is marked. Marked draws that
            stay are relabelled, so `warmup(0)` lets statistics see the warm-up.
        fraction
            Drop this share of each chain instead.

        Returns
        -------
        Draws
            The kept draws, marked so that a second `warmup()` drops nothing.

        Raises
        ------
        ValueError
            If a chain would be left with no draws, or the chains are split already.

        References
        ----------
        Gelman et al. (2013), Bayesian Data Analysis, section 11.4. doi:10.1201/b16018

        Examples
        --------
        >>> run.mcmc.warmup().data.sizes["draw"], run.mcmc.warmup(200).warmup().data.sizes["draw"]
        (500, 800)
        """
        return type(self)(self._alike(trimming.warmup, draws=n, fraction=fraction))

    def split(self) -> Self:
        """Cut each chain in half, so that m chains become 2m.

        An odd length loses its middle draw, and chains of unequal length are first cut to the shortest, with a
        warning. Nothing is split twice, so `split().rhat()` equals `rhat()`.

        Returns
        -------
        Draws
            The halves. The coordinate `parent_chain` says where each came from.

        Examples
        --------
        >>> run.mcmc.split().data["mu"].shape
        (8, 500)
        """
        return type(self)(self._alike(split.split))

    def thin(self, k: int | None = None, *, max_draws: int | None = None) -> Self:
        """Keep every k-th draw of each chain, counting from its first kept one.

        Parameters
        ----------
        k
            The step.
        max_draws
            Instead of `k`: use the smallest step that leaves each run at most this many draws, over all its chains.

        Returns
        -------
        Draws
            The draws that remain, with their labels.

        Examples
        --------
        >>> run.mcmc.thin(max_draws=400).data["mu"].shape
        (4, 100)
        """
        return type(self)(self._alike(trimming.thin, every=k, max_draws=max_draws))

    def select(self, *names: Hashable | list[Hashable], regex: str | None = None) -> Self:
        """Have statistics cover only some variables.

        Parameters
        ----------
        *names
            Variables, which may be sampler statistics or the log-likelihood.
        regex
            Also the variables in whose name this pattern is found. It reaches sampler statistics only if it
            holds `__`, and log-likelihoods only if it holds `lik`.

        Returns
        -------
        Draws
            Those variables. The data, weights, marks and sampler statistics stay, so `check` still sees divergences.

        Examples
        --------
        >>> list(run.mcmc.select(regex="^th").summary().index)
        ['theta[0]', 'theta[1]']
        """
        wanted = [each for name in names for each in (name if isinstance(name, list) else [name])]
        return type(self)(containers.select(self._source, wanted, regex))

    def derive(self, /, **estimands: Callable[[xr.Dataset], Any] | Any) -> Self:
        """Add variables that are computed from the draws.

        Parameters
        ----------
        **estimands
            For each new name, a function of the run, or an array. A function sees one run at a time, and the
            variables added before it. Marked warm-up does not enter the values of the kept draws.

        Returns
        -------
        Draws
            The run with the new variables. Where one depends on a draw that is NaN, it is NaN, even if it is a
            comparison or a sum. `Dataset.assign` is the way to skip NaN.

        Examples
        --------
        >>> run.mcmc.derive(gap=lambda d: d["theta"][..., 0] - d["theta"][..., 1]).sd()["gap"].round(1).item()
        1.4
        """
        return type(self)(self._apply(functions.derive, estimands=estimands))

    def groupby(self, name: Hashable | list[Hashable]) -> Self:
        """Treat each group as a run of its own, and label results by group. Chains are never pooled across runs.

        Parameters
        ----------
        name
            A dimension, or a coordinate along one, such as a factor; or a list of these. They lead the index of
            tables. Groups by `chain` itself, or by several coordinates along it, lie along a new dimension `group`.

        Returns
        -------
        Draws
            The same draws as several runs.

        Examples
        --------
        >>> starts = run.assign_coords(start=("chain", ["low", "low", "high", "high"]))
        >>> starts.mcmc.groupby("start").rhat()["mu"].dims
        ('start',)
        """
        return type(self)(containers.groupby(self._source, name if isinstance(name, list) else [name]))

    def reweight(self, log_ratio: xr.DataArray | Callable[[xr.Dataset], xr.DataArray]) -> Self:
        """Turn to a nearby posterior without sampling again, by Pareto-smoothed importance sampling.

        Parameters
        ----------
        log_ratio
            For each draw, the log of the new density over the old, up to a constant; -inf leaves a draw out.
            A DataArray, or a function of the run that gives one. It multiplies any weights that the run has.

        Returns
        -------
        Draws
            The run with `log_weight__`, which later statistics honour, and `pareto_k__`. If k is too high, a
            few draws carry all the weight: there is a warning, and `check` fails.

        References
        ----------
        Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling.
        doi:10.48550/arXiv.1507.02646

        Examples
        --------
        One more observation of `mu`, 4 with sd 1, moves its mean from 3 to 3.5.

        >>> run.mcmc.reweight(lambda d: -0.5 * (4 - d["mu"]) ** 2).mean()["mu"].round(1).item()
        3.5
        """
        return type(self)(self._alike(weighting.reweight, log_ratio=log_ratio))

    def resample(self, n: int | None = None, *, seed: Any = None) -> Self:
        """Trade importance weights for repeats, by systematic resampling. Drop any warm-up first.

        Parameters
        ----------
        n
            How many draws each run gets; by default as many as the largest has.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        Draws
            Equally weighted draws, as one chain. They keep their order, so ESS still allows for the repeats, and
            `check` still fails if the weights were unreliable. Estimates are noisier than the weighted ones.

        References
        ----------
        Kitagawa (1996), Monte Carlo filter and smoother for non-Gaussian nonlinear state space models.
        doi:10.1080/10618600.1996.10474692

        Examples
        --------
        >>> run.mcmc.reweight(0.3 * run["mu"]).resample(500, seed=1).data["mu"].shape
        (1, 500)
        """
        return type(self)(self._alike(weighting.resample, n=n, seed=seed))
