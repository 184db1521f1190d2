"""The `.mcmc` accessor. It only forwards."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

import pandas as pd
import xarray as xr

from xrmcmc import containers
from xrmcmc.comparison import dic, predictive
from xrmcmc.comparison.terms import Name
from xrmcmc.containers import apply, apply_alike, flatten
from xrmcmc.diagnostics import autocorrelation, energy, ess, multivariate, rhat, running, single_chain
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.report import Report, join_reports
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.engine import functions, measurement, weighting
from xrmcmc.engine.estimator import Estimator
from xrmcmc.runs.operations import split
from xrmcmc.runs.operations import trimming as steps
from xrmcmc.summaries import dependence, expectation, frames, pooled, prediction, table, transitions

if TYPE_CHECKING:
    from xrmcmc.plots import Plots

Data = TypeVar("Data", xr.Dataset, xr.DataArray, xr.DataTree)


class Draws(Generic[Data]):
    """Steps, diagnostics and summaries for draws along `chain` and `draw`.

    `Draws(ds)` is `ds.mcmc`. Steps return `Draws`. Statistics return the kind of xarray object that went
    in, without its chain and draw dimensions, and stay lazy on dask; an ArviZ tree or a DataFrame gives a
    Dataset. An element with a NaN or an infinity has NaN statistics, and a constant one has NaN
    diagnostics. Marked warm-up is never used. The formulas are in docs/methods.md.

    >>> import numpy as np
    >>> noise = np.random.default_rng(1).normal(size=(4, 1000))
    >>> run = xr.Dataset({"mu": (("chain", "draw"), noise)})
    >>> run.mcmc.warmup().split()
    <xrmcmc.Draws>
    8 split chains x 250 draws kept, 500 dropped as warm-up
    variables: mu (1 element)
    >>> round(float(run.mcmc.warmup().split().rhat()["mu"]), 2)
    1.0
    """

    @overload
    def __init__(self, data: Data) -> None: ...
    @overload
    def __init__(self: Draws[xr.Dataset], data: pd.DataFrame) -> None: ...
    def __init__(self, data: Any) -> None:
        self._source: Any = data._source if isinstance(data, Draws) else data

    @property
    def data(self) -> Data:
        """The xarray object."""
        return flatten(self._source) if isinstance(self._source, pd.DataFrame) else self._source  # type: ignore[return-value]

    def __repr__(self) -> str:
        return "\n".join(["<xrmcmc.Draws>", *containers.described(self._source)])

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, containers.described(self._source)))
        return f'<div class="tex2jax_ignore mathjax_ignore"><strong>xrmcmc.Draws</strong><br>{lines}</div>'

    def _alike(self, function: Callable[..., xr.Dataset], **options: Any) -> Data:
        return apply_alike(self._source, partial(function, **options))

    def _apply(self, function: Callable[..., Any], /, **options: Any) -> Any:
        return apply(self._source, partial(function, **options))

    # Steps

    def warmup(self, n: int | None = None, *, fraction: float | None = None) -> Draws[Data]:
        """Drop marked warm-up; do nothing where it is already removed; otherwise drop each run's first half.

        With `n` or `fraction`, drop exactly that much from the start, whatever is marked. Marked draws that
        this keeps are relabelled, so `warmup(0)` lets statistics see the warm-up.
        """
        return Draws(self._alike(steps.warmup, draws=n, fraction=fraction))

    def split(self) -> Draws[Data]:
        """Make m chains into 2m. An odd length loses its middle draw, and nothing splits twice."""
        return Draws(self._alike(split.split))

    def thin(self, k: int | None = None, *, max_draws: int | None = None) -> Draws[Data]:
        """Keep every k-th draw, or use the smallest k that leaves each run at most `max_draws` in all."""
        return Draws(self._alike(steps.thin, every=k, max_draws=max_draws))

    def select(self, *names: Hashable | list[Hashable], regex: str | None = None) -> Draws[Data]:
        """Cover only the variables named, and those in whose name `regex` is found.

        A pattern reaches sampler statistics only if it holds `__`.
        """
        wanted = [each for name in names for each in (name if isinstance(name, list) else [name])]
        return Draws(containers.select(self._source, wanted, regex))

    def derive(self, **estimands: Callable[[xr.Dataset], Any] | Any) -> Draws[Any]:
        """Add variables, as `Dataset.assign` does. Each function sees one run at a time."""
        return Draws(self._apply(functions.derive, estimands=estimands))

    def groupby(self, name: Hashable) -> Draws[Data]:
        """Treat each group as a run of its own, and label results by group. Chains are never pooled across runs."""
        return Draws(containers.groupby(self._source, name))

    def reweight(self, log_ratio: Any) -> Draws[Data]:
        """Reweight."""
        return Draws(self._alike(weighting.reweight, log_ratio=log_ratio))

    def resample(self, n: int | None = None, *, seed: Any = None) -> Draws[Data]:
        """Resample."""
        return Draws(self._alike(weighting.resample, n=n, seed=seed))

    # One number per element

    def rhat(self, *, method: str = "rank", split: bool | None = None, confidence: float = 0.95) -> Data:
        """The potential scale reduction factor, sqrt(var+ / W); under 1.01 is good.

        `method` is "rank" (Vehtari et al. 2021: the larger of the values for ranks and for folded ranks),
        "classic" (on the draws themselves), "coda", or "coda_upper" (its limit at `confidence`). Chains are
        split unless `split=False` or the method is coda's. Chains frozen at different values give infinity;
        one unsplit chain gives NaN.
        """
        return self._alike(rhat.rhat, method=method, split=split, confidence=confidence)

    def ess(self, *, method: str = "bulk", prob: float | None = None, split: bool | None = None, **cutoff: Any) -> Data:
        """The effective sample size, S / tau; NaN with under 12 draws a chain.

        "bulk", "tail", "mean", "sd" and "quantile" (with `prob`) follow Vehtari et al. 2021, and are capped at
        S log10 S. They and "bda3" split the chains unless `split=False`. "multichain" (SAS's formula, with
        `threshold` and `max_lag` as in `autocorr_time`), "spectral" (coda's) and "batch" take chains whole.
        """
        return self._alike(ess.ess, method=method, prob=prob, split=split, **cutoff)

    def mcse(self, stat: str = "mean", *, prob: float | None = None, method: str | None = None, **options: Any) -> Data:
        """The Monte Carlo standard error of the "mean", "sd", "median" or "quantile" (with `prob`).

        For the mean it is sd / sqrt(ESS), and `method` chooses the ESS. Other options are those of `ess`.
        """
        return self._alike(ess.mcse, stat=stat, prob=prob, method=method, **options)

    def autocorr(self, *, max_lag: int | None = None, per_chain: bool = False) -> Data:
        """Autocorrelations along `lag`, up to 50 by default; each chain's, or their mean."""
        return self._alike(autocorrelation.autocorr, max_lag=max_lag, per_chain=per_chain)

    def autocorr_time(self, *, per_chain: bool = False, threshold: float = 0.01, max_lag: int | None = None) -> Data:
        """1 + 2 times the sum of the autocorrelations before the first under `threshold`; each chain's, or their mean.

        The sum ends, with a warning, at `max_lag`: by default 500 or a quarter of the chain.
        """
        return self._alike(autocorrelation.autocorr_time, per_chain=per_chain, threshold=threshold, max_lag=max_lag)

    def variances(self, *, split: bool = True) -> Data:
        """The within-chain "W", the between-chain "B" and their mixture "var+", along `component`."""
        return self._alike(rhat.variances, split=split)

    def rhat_nested(self, superchains: int | Hashable | Sequence[Hashable]) -> Data:
        """R-hat between equal groups of short chains (Margossian et al. 2024).

        `superchains` is a label for each chain, the name of a coordinate that holds those, or a number of
        groups of consecutive chains.
        """
        return self._alike(rhat.rhat_nested, superchains=superchains)

    def rhat_multivariate(self, *, split: bool = False) -> xr.DataArray:
        """A bound on the R-hat of every linear combination of the elements (Brooks and Gelman 1998); one per run."""
        return self._apply(multivariate.rhat_multivariate, split=split)

    def ess_multivariate(self) -> xr.DataArray:
        """The joint ESS from batch means (Vats, Flegal and Jones 2019); one per run."""
        return self._apply(multivariate.ess_multivariate)

    def bfmi(self) -> xr.DataArray:
        """Each chain's E-BFMI, from `energy__`; under 0.3 is poor."""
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
        """The "rhat", "ess" or "mean" of each chain's first `draws`: at the lengths `at`, or at even `points`."""
        return self._alike(running.running, stat=stat, method=method, at=at, points=points, **options)

    def mean(self) -> Data:
        """The posterior mean, pooled over chains."""
        return self._alike(pooled.mean)

    def sd(self) -> Data:
        """The posterior standard deviation, pooled over chains, dividing by S - 1."""
        return self._alike(pooled.sd)

    def median(self) -> Data:
        """The posterior median, pooled over chains."""
        return self._alike(pooled.median)

    def quantile(self, q: float | Sequence[float]) -> Data:
        """Linearly interpolated quantiles, pooled over chains; several lie along `quantile`."""
        return self._alike(pooled.quantile, q=q)

    def interval(self, prob: float | Sequence[float] = 0.95, *, kind: str = "equal_tailed") -> Data:
        """Credible intervals along `bound`, and along `prob` if there are several.

        `kind` is "equal_tailed", or "hdi": the narrowest interval, which presumes one mode.
        """
        return self._alike(pooled.interval, prob=prob, kind=kind)

    def dic(
        self, model: dic.HasDeviance | Mapping[Any, dic.HasDeviance] | None = None, *, name: Name = None
    ) -> xr.Dataset:
        """The deviance information criterion: `dic`, `p_d`, `d_bar` and `d_at_mean`; lower is better.

        With the model (for variants, a dict of them) p_D is the mean deviance less the deviance at the mean.
        Without, it is half the variance of the deviance. The attribute `penalty` says which.
        """
        return containers.with_models(containers.as_log_likelihood(self._source), partial(dic.dic, name=name), model)

    def waic(self, name: Name = None) -> xr.Dataset:
        """WAIC on the log scale, higher being better: `elpd`, `se`, `p`, and per observation `elpd_i` and `p_i`."""
        return apply(containers.as_log_likelihood(self._source), partial(predictive.waic, name=name))

    def loo(self, name: Name = None) -> xr.Dataset:
        """Leave-one-out by Pareto smoothing (Vehtari et al. 2017): `elpd`, `se`, `p`, `elpd_i` and `pareto_k`.

        An observation whose k exceeds `k_limit` is unreliable, and gets a warning.
        """
        return apply(containers.as_log_likelihood(self._source), partial(predictive.loo, name=name))

    def predict(
        self,
        function: Callable[..., Any],
        *,
        seed: Any = None,
        dims: str | Sequence[str] | None = None,
        name: str = "predicted",
    ) -> xr.DataArray:
        """Posterior predictive draws: `function(rng, ...)` is called once per kept draw, with variables by name.

        `dims` names the dimensions of what it returns, where its arguments do not show them.
        """
        return self._apply(prediction.predict, function=function, seed=seed, dims=dims, name=name)

    def measure(self, estimator: Estimator, *, along: Mapping[str, Sequence[Any]] | None = None) -> Data:
        """A statistic of your own."""
        return self._alike(measurement.measure, estimator=estimator, along=along)

    # Tables

    def summary(
        self,
        *,
        quantiles: float | Sequence[float] = (0.025, 0.5, 0.975),
        hdi: float | None = None,
        rhat: str = "rank",
        ess: str | Sequence[str] = ("bulk", "tail"),
        mcse: str = "mean",
        per_chain: bool = False,
    ) -> pd.DataFrame:
        """A row per element: mean, sd, quantiles, MCSE of the mean and sd, ESS and R-hat.

        `hdi=0.9` adds that highest-density interval. `rhat`, `ess` and `mcse` choose the methods, and
        `per_chain` gives each chain its own row. Only the display rounds.
        """
        return self._apply(
            table.summary, quantiles=quantiles, hdi=hdi, rhat=rhat, ess=ess, mcse=mcse, per_chain=per_chain
        )

    def geweke(self, *, first: float = 0.1, last: float = 0.5, level: float = 0.05) -> pd.DataFrame:
        """Whether the means of each chain's `first` and `last` parts agree (Geweke 1992)."""
        return self._apply(single_chain.geweke, first=first, last=last, level=level)

    def heidelberger_welch(self, *, level: float = 0.05, accuracy: float = 0.1) -> pd.DataFrame:
        """Whether each chain is stationary after discarding up to 40%, and its mean is known to a relative `accuracy`.

        `all_passed` says whether every chain passed both parts (Heidelberger and Welch 1983).
        """
        return self._apply(single_chain.heidelberger_welch, level=level, accuracy=accuracy)

    def raftery_lewis(
        self,
        *,
        quantile: float = 0.025,
        accuracy: float = 0.005,
        probability: float = 0.95,
        tolerance: float = 0.001,
    ) -> pd.DataFrame:
        """The draws that each chain needs to place a quantile within `accuracy` (Raftery and Lewis 1992).

        A chain passes if it is at least `total` long. One shorter than `minimum` gets only that.
        """
        options = {
            "quantile": quantile,
            "accuracy": accuracy,
            "probability": probability,
            "tolerance": tolerance,
        }
        return self._apply(single_chain.raftery_lewis, **options)

    def cov(self) -> pd.DataFrame:
        """The posterior covariance of every pair of elements, pooled over chains."""
        return self._apply(dependence.cov)

    def corr(self) -> pd.DataFrame:
        """The posterior correlation of every pair of elements, pooled over chains."""
        return self._apply(dependence.corr)

    def expect(self, function: functions.Function | None = None, /, **named: functions.Function) -> pd.DataFrame:
        """The `estimate`, `mcse` and `ess` of the mean of a function of the run; of a condition, its probability."""
        return self._apply(expectation.expect, function=function, named=named)

    def transitions(self, name: Hashable) -> pd.DataFrame:
        """A discrete element's transition probabilities, from row to column, and its `stationary` distribution."""
        return self._apply(transitions.transitions, name=name)

    def to_dataframe(self, *, form: str = "wide") -> pd.DataFrame:
        """The draws without padding: "wide", a column per element; or "long", with `parameter` and `value`."""
        return self._apply(frames.to_dataframe, form=form)

    # Verdicts, pictures and files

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
        absent: str = Thresholds.absent,
    ) -> Report:
        """Whether the run may be used, why not, and what to do.

        An element fails on an R-hat of `max_rhat` or more; on one above `excellent_rhat` that chance would
        give in under `false_alarm_rate` of healthy runs with this many elements; on bulk or tail ESS under
        `min_ess`; and on a frozen or repeated chain. The run also fails on divergences, on low E-BFMI, and
        on what could not be judged, such as an event seen under `min_events` times.
        """
        limits = {name: value for name, value in locals().items() if name != "self"}
        return apply(self._source, partial(check, **limits), join_reports)

    @property
    def plot(self) -> Plots:
        """The pictures, such as `plot.trace()`."""
        from xrmcmc.plots import Plots

        return Plots(flatten(self._source))

    def report(self, path: str | os.PathLike[str], *, title: str | None = None) -> Path:
        """Write one self-contained page: the verdict, the summary, pictures, and how the run was made."""
        from xrmcmc.report.page import write_report

        return write_report(flatten(self._source), path, title=title)

    def save(self, path: str | os.PathLike[str], *, layout: str = "flat", compress: bool = False) -> None:
        """Write a netCDF4 archive, "flat" or in ArviZ's groups. The file ends up wholly old or wholly new.

        A tree keeps all its groups.
        """
        from xrmcmc.io.netcdf.write import save

        save(containers.as_saved(self._source), path, layout=layout, compress=compress)

    def to_datatree(self) -> xr.DataTree:
        """The run in ArviZ's groups."""
        from xrmcmc.io.arviz.write import to_datatree

        return self._apply(to_datatree)


xr.register_dataset_accessor("mcmc")(Draws)
xr.register_dataarray_accessor("mcmc")(Draws)
xr.register_datatree_accessor("mcmc")(Draws)
pd.api.extensions.register_dataframe_accessor("mcmc")(Draws)
