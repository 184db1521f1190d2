"""The accessor's checks of a model, where the diagnostics check its chains."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.comparison.terms import Name
from xrmcmc.criticism import calibration, explained, predictions, sensitivity
from xrmcmc.criticism.replicates import for_child
from xrmcmc.errors import for_each_variant


class Criticism(Base[Data]):
    def _with_replicates(self, function: Callable[..., Any], replicated: Any, observed: Any, **options: Any) -> Any:
        runs = containers.flatten(self._source)
        if isinstance(replicated, xr.DataArray | xr.Dataset | xr.DataTree):
            replicated = containers.flatten(replicated)
        call = partial(function, observed=observed, **options)
        if not isinstance(runs, dict):
            return call(runs, replicated)
        children = {name: name for name in runs}
        return containers.join_results(for_each_variant(lambda n: call(runs[n], for_child(replicated, n)), children))

    def loo_pit(
        self, replicated: Any = None, observed: Any = None, *, name: Name = None, seed: Any = 0
    ) -> xr.DataArray:
        """Where each observation lies in the distribution that the model predicts for it from all the others.

        The value, the leave-one-out probability integral transform, is the chance of a lower replicate. If the model
        fits, the values are about uniform between 0 and 1. `plot.predictive(kind="loo_pit")` shows how they are not.

        Parameters
        ----------
        replicated
            Data simulated from each draw of this run: what `predict` returns, or the name of a variable. On an ArviZ
            tree, or a run loaded from one, the name of the observed variable finds its posterior predictive draws,
            its data and its log-likelihood, and may be left out if there is only one.
        observed
            The observations, or the name of a variable without draws. A DataArray or Series is matched by its labels.
            NaN marks a missing observation. The default is the variable that has the replicates' name.
        name
            The pointwise log-likelihood, as in `loo`. The default is the one named after the observations, if any is.
        seed
            Where replicates equal the observation, as counts do, the value is drawn evenly from within that tie.

        Returns
        -------
        xarray.DataArray
            A value for each observation; NaN where it is missing. The coordinate `p_value` tests all of a run's values
            for uniformity, and is not recomputed when you select some. `pareto_k` is as in `loo`, with its warnings.

        Raises
        ------
        ValueError
            If the replicates, observations and log-likelihood do not pair, or the draws are weighted.

        References
        ----------
        Gabry, Simpson, Vehtari, Betancourt and Gelman (2019), Visualization in Bayesian workflow.
        doi:10.1111/rssa.12378

        Examples
        --------
        >>> y = xr.DataArray([-2.0, 3.0, 8.0], dims="case")
        >>> fit = run.assign(y=y, log_lik=-((y - run["mu"]) ** 2) / 32)
        >>> replicated = fit.mcmc.predict(lambda rng, mu: rng.normal(mu, 4, 3), dims="case", seed=2)
        >>> fit.mcmc.loo_pit(replicated, "y").round(1).values
        array([0.1, 0.5, 0.9])
        """
        return self._with_replicates(predictions.loo_pit, replicated, observed, name=name, seed=seed)

    def loo_predict(
        self,
        replicated: Any = None,
        observed: Any = None,
        *,
        quantiles: float | Sequence[float] = (0.025, 0.5, 0.975),
        name: Name = None,
    ) -> xr.Dataset:
        """What the model predicts for each observation from all the others, without refitting it.

        Parameters
        ----------
        replicated, observed, name
            As in `loo_pit`, whose errors apply too. `replicated` may be any quantity with a value for each draw and
            observation, such as the fitted mean. `observed` may be left out.
        quantiles
            The probabilities of the quantiles. Without any, the draws need no sorting, which saves half the time.

        Returns
        -------
        xarray.Dataset
            For each observation, the `mean`, `sd` and quantiles such as `q2.5` under the weights of `loo`, and their
            `pareto_k`. If there are observations, `residual` is each less its `mean`.

        References
        ----------
        Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-out cross-validation
        and WAIC. doi:10.1007/s11222-016-9696-4

        Examples
        --------
        >>> y = xr.DataArray([-1.0, 3.0, 7.0], dims="case")
        >>> fit = run.assign(y=y, fitted=run["mu"] + 0 * y, log_lik=-((y - run["mu"]) ** 2) / 32)
        >>> fit.mcmc.loo_predict("fitted", "y")["mean"].round(1).values
        array([3.3, 3. , 2.7])
        """
        return self._with_replicates(predictions.loo_predict, replicated, observed, quantiles=quantiles, name=name)

    def r2(
        self,
        replicated: Any = None,
        observed: Any = None,
        *,
        kind: str = "loo",
        variance: Any = None,
        prob: float = 0.95,
        name: Name = None,
    ) -> xr.Dataset:
        """R-squared: the share of the observations' variance that the model explains.

        Parameters
        ----------
        replicated, observed, name
            As in `loo_pit`. `replicated` may also hold the fitted means, and for "bayes" it must: the noise of
            replicates would count as explained.
        kind
            "loo" is 1 less the variance of the errors of `loo_predict` over that of the observations. Overfitting
            lowers it, and it can be negative. "bayes" is, in each draw, the variance of the fitted means over that
            plus the residual variance. It needs no log-likelihood, honours weights, and is never lazy.
        variance
            For "bayes", the model's own variance of an observation, in place of that of the residuals: a DataArray,
            a name, or a function of the run such as `lambda d: d.sigma**2` or `lambda d: d.p * (1 - d.p)`.
        prob
            The probability of the interval.

        Returns
        -------
        xarray.Dataset
            `r2`, its `sd`, and the ends `lower` and `upper` of an interval. For "bayes" they summarise the draws. For
            "loo" they say how the figure would vary with other observations. Missing observations are left out.

        References
        ----------
        Gelman, Goodrich, Gabry and Vehtari (2019), R-squared for Bayesian regression models.
        doi:10.1080/00031305.2018.1549100

        Examples
        --------
        >>> x = xr.DataArray([-1.0, 0.0, 1.0], dims="case")
        >>> fit = run.assign(fitted=(3 + run["mu"] / 100) * x)
        >>> fit.mcmc.r2("fitted", kind="bayes", variance=1.0)["r2"].round(1).item()
        0.9
        """
        options = {"kind": kind, "variance": variance, "prob": prob, "name": name}
        return self._with_replicates(explained.r2, replicated, observed, **options)

    def sensitivity(
        self, *names: Hashable | list[Hashable], prior: Name = None, likelihood: Name = None, threshold: float = 0.05
    ) -> pd.DataFrame:
        """How far each element's posterior moves when the prior or the likelihood is made stronger or weaker.

        Each is raised to the powers 0.99 and 1.01 by importance sampling, so nothing is sampled again.

        Parameters
        ----------
        *names
            The variables to cover, or a list of them. The default is what `summary` covers, less the log densities.
        prior
            The part of the log prior to scale: the name of a parameter that has its own, as in runs of PyMC and NumPyro
            models; a variable with "prior" in its name; or a list. In a hierarchical model, name the top level only.
            The default is all of the group `log_prior`, or else `log_prior__`, `log_prior` or `lprior`.
        likelihood
            The log-likelihood, as `name` in `loo`. It may be a total.
        threshold
            The sensitivity from which a posterior counts as moved.

        Returns
        -------
        pandas.DataFrame
            For each element, the sensitivity to the `prior` and to the `likelihood`, and a `diagnosis`. That is
            "prior-data conflict" if both reach the threshold, "weak likelihood" if only the prior does, and otherwise
            empty. Either is a hint to look at the prior, and no proof of a fault. A constant element has NaN.

        Raises
        ------
        ValueError
            If the log prior or the log-likelihood is missing or not finite, or the draws are weighted.

        References
        ----------
        Kallioinen, Paananen, Bürkner and Vehtari (2024), Detecting and diagnosing prior and likelihood sensitivity
        with power-scaling. doi:10.1007/s11222-023-10366-5

        Examples
        --------
        The prior puts `mu` near 0, and the data put it near 6.

        >>> fit = run.assign(log_prior=-run["mu"] ** 2 / 4, log_lik=-((run["mu"] - 6) ** 2) / 4)
        >>> fit.mcmc.sensitivity("mu")["diagnosis"].tolist()
        ['prior-data conflict']
        """
        options = {"prior": prior, "likelihood": likelihood, "threshold": threshold}
        return self._apply(sensitivity.sensitivity, names=names, **options)

    def calibration(self, truth: Any, *, prob: float = 0.95, seed: Any = 0) -> pd.DataFrame:
        """Judge a simulation study, in which each variant was fitted to data made from known values.

        Parameters
        ----------
        truth
            The true values by variable: a dict, a Dataset, or a DataFrame with a row for each variant. A value is a
            number or array that holds for all variants, an array whose first axis counts them, a DataArray, which is
            matched by its labels, or the name of a variable without draws. A dict of such dicts, by variant, also
            serves. A variant is left out where its truth is NaN, or it lacks the element.
        prob
            The probability of the central intervals whose coverage is counted.
        seed
            For spreading each whole rank evenly up to the next.

        Returns
        -------
        pandas.DataFrame
            A row for each element, and after `groupby` for each group: the `bias` of the posterior mean with its
            standard error `bias_se`, its `rmse`, the `coverage`, a `p_value`, and the number of `runs`. The p-value
            tests whether the rank of the truth is uniform, among draws thinned to their ESS. It should be if each truth
            was drawn from the prior, but need not be for a fixed truth. Convergence is not judged: call `check` too.

        References
        ----------
        Talts, Betancourt, Simpson, Vehtari and Gelman (2018), Validating Bayesian inference algorithms with
        simulation-based calibration. arXiv:1804.06788

        Examples
        --------
        These posteriors are a third as wide as they should be.

        >>> rng = np.random.default_rng(1)
        >>> truth = rng.normal(size=100)
        >>> draws = rng.normal(truth)[:, None, None] + rng.normal(0, 1 / 3, (100, 2, 200))
        >>> table = xr.Dataset({"mu": (("variant", "chain", "draw"), draws)}).mcmc.calibration({"mu": truth})
        >>> bool(table.loc["mu", "coverage"] < 0.6 and table.loc["mu", "p_value"] < 1e-6)
        True
        """
        return calibration.calibration(containers.flatten(self._source), truth, prob=prob, seed=seed)
