"""The accessor's criteria, which say how well a model predicts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.comparison import dic, marginal_likelihood, predictive
from xrmcmc.comparison.dic import HasDeviance
from xrmcmc.comparison.terms import Name
from xrmcmc.models.pymc.recognition import compiled_if_pymc
from xrmcmc.refitting.outliers import loo_with_refits


class Criteria(Base[Data]):
    def loo(
        self, name: Name = None, *, refit: Any = None, workers: Any = None, progress: bool = True, **options: Any
    ) -> xr.Dataset:
        """How well the model predicts each observation when that is left out, by Pareto-smoothed importance sampling.

        Parameters
        ----------
        name
            The pointwise log-likelihood: a variable such as "log_lik_y", its observed variable "y", or a list of
            them. By default it is those that `select` named, or else `log_lik`, or else the only `log_lik_*`. Several
            are used together unasked only if they came from one ArviZ group.
        refit
            The model that made the run, or a dict of them by variant. It is sampled again without each observation
            whose Pareto k is too high. The result says which were `refitted`, and whether all the runs `converged`.
        workers, progress, **options
            As in `sample`, for the refits. By default they have the run's own settings, and start at its last draws.

        Returns
        -------
        xarray.Dataset
            The expected log predictive density `elpd` (higher is better), its `se`, the effective number of
            parameters `p`, and for each observation `elpd_i` and `pareto_k`. The attribute `covers` names the
            variables used. A k above `k_limit` is unreliable, and gets a warning. k is NaN where the largest weights
            are tied, and -inf where all are equal.

            `mcse` is the Monte Carlo error of `elpd`, and NaN if any k is too high. Each observation has its own,
            `mcse_i`, and the effective size of its weights, `ess_i`. The table of k counts the observations:
            `k_good` up to the limit, `k_high` from there to 1, `k_very_high` beyond, and `k_tied` without a k.

        Raises
        ------
        ValueError
            If the log-likelihood is summed over the observations or is not finite, or the draws are weighted.

        References
        ----------
        Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-out cross-validation
        and WAIC. doi:10.1007/s11222-016-9696-4

        Examples
        --------
        >>> y = xr.DataArray([2.0, 3.5, 4.0], dims="observation")
        >>> run.mcmc.derive(log_lik=lambda d: -((y - d["mu"]) ** 2) / 18).loo()["elpd"].round(1).item()
        -0.3
        """
        source = containers.as_log_likelihood(self._source)
        if refit is not None:
            refitted = partial(loo_with_refits, name=name, options=options, workers=workers, progress=progress)
            return containers.with_models(source, refitted, refit)
        if options or workers is not None:
            raise TypeError(f"loo takes {next(iter(options), 'workers')}= only for refits, together with refit=model.")
        return containers.apply(source, partial(predictive.loo, name=name))

    def waic(self, name: Name = None) -> xr.Dataset:
        """The widely applicable information criterion, on the log scale. `loo` is the more robust.

        Parameters
        ----------
        name
            The pointwise log-likelihood, as in `loo`, whose errors apply too.

        Returns
        -------
        xarray.Dataset
            `elpd` (higher is better), its `se`, the penalty `p`, and for each observation `elpd_i` and `p_i`.
            A `p_i` above 0.4 is unreliable, and gets a warning.

        References
        ----------
        Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-out cross-validation
        and WAIC. doi:10.1007/s11222-016-9696-4

        Examples
        --------
        >>> y = xr.DataArray([2.0, 3.5, 4.0], dims="observation")
        >>> run.mcmc.derive(log_lik=lambda d: -((y - d["mu"]) ** 2) / 8).waic()["elpd"].round(1).item()
        -0.8
        """
        return containers.apply(containers.as_log_likelihood(self._source), partial(predictive.waic, name=name))

    def dic(self, model: HasDeviance | Mapping[Any, HasDeviance] | None = None, *, name: Name = None) -> xr.Dataset:
        """The deviance information criterion: the mean deviance plus a penalty p_D. Lower is better.

        Parameters
        ----------
        model
            The `Model` that made the run, or a dict of them by variant. With it, p_D is the mean deviance less
            the deviance at the posterior mean. Without it, p_D is half the variance of the deviance. The two are
            not comparable.
        name
            The log-likelihood, as in `loo`; it may be a total. A BUGS `deviance` variable serves if there is none.

        Returns
        -------
        xarray.Dataset
            `dic`, `p_d`, the mean deviance `d_bar` and `d_at_mean`. The attribute `penalty` says which p_D it is.
            If the mean is outside the support they are NaN, and if p_D is negative unreliable, with a warning.
            Weighted draws are refused.

        References
        ----------
        Spiegelhalter, Best, Carlin and van der Linde (2002), Bayesian measures of model complexity and fit.
        doi:10.1111/1467-9868.00353

        Examples
        --------
        >>> run.assign(deviance=(run["mu"] - 3) ** 2).mcmc.dic()["p_d"].round().item()
        1.0
        """
        model = compiled_if_pymc(model)
        return containers.with_models(containers.as_log_likelihood(self._source), partial(dic.dic, name=name), model)

    def evidence(self) -> xr.Dataset:
        """The log evidence, or marginal likelihood, of a run from `sample(model, temperatures=...)`.

        The prior must be proper, and given apart from the likelihood. Its constants do not matter, and those of the
        likelihood do. The difference between two models' figures is the log of their Bayes factor.

        Returns
        -------
        xarray.Dataset
            `log_evidence` and its Monte Carlo standard error `mcse`. They are NaN for a variant that has none.

        Raises
        ------
        ValueError
            If no run's ladder leads to a proper prior, or the draws are weighted.

        Warns
        -----
        MCMCWarning
            If neighbouring rungs hardly overlap, or the chains disagree on the evidence or on the prior.

        References
        ----------
        Meng and Wong (1996), Simulating ratios of normalizing constants via a simple identity: a theoretical
        exploration. Statistica Sinica 6(4).

        Examples
        --------
        With a uniform prior, each number of heads in ten tosses has the probability 1/11.

        >>> from xrmcmc import Model, Real, sample
        >>> coin = Model({"p": Real(lower=0, upper=1)}, log_likelihood=lambda p: np.log(45 * p**8 * (1 - p) ** 2))
        >>> found = sample(coin, temperatures="auto", seed=1).mcmc.evidence()
        >>> round(float(np.exp(-found["log_evidence"])))
        11
        """
        return containers.apply(self._source, marginal_likelihood.evidence)
