"""The deviance information criterion."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import Pointwise, as_result
from xrmcmc.comparison.terms import Name, chosen_terms, log_likelihood_names, warn_of_latent_states
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement, require_equal_weights
from xrmcmc.errors import first_few, warn
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.labels import coordinates_along, within
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.variables import element_dims, with_draws
from xrmcmc.runs.variants.each import each_run

DEVIANCE = "deviance"
AT_MEAN, VARIANCE = "deviance_at_mean", "variance"
MEAN = Estimator(lambda block: block.pooled.mean)
_MOMENTS = Estimator(lambda block: np.column_stack([block.pooled.mean, block.pooled.sd]), 2)


class HasDeviance(Protocol):
    """What DIC needs of a model."""

    @property
    def parameter_names(self) -> tuple[str, ...]: ...

    def deviance(self, values: dict[str, np.ndarray]) -> float: ...

    def outside_support(self, values: dict[str, np.ndarray]) -> list[str]: ...


def dic(run: xr.Dataset, model: HasDeviance | Mapping[Any, HasDeviance] | None = None, name: Name = None) -> xr.Dataset:
    runs = with_kept_draws(run)
    require_equal_weights(runs)
    terms = chosen_terms(runs, name) if name is not None or log_likelihood_names(runs.data) else {}
    is_conditional = warn_of_latent_states(runs, list(terms))
    if model is None:
        d_bar, sd = _deviance_moments(runs, terms)
        return _result(runs, d_bar, sd**2 / 2, xr.full_like(d_bar, np.nan), VARIANCE)
    singles = each_run(runs)
    if isinstance(model, Mapping):
        models = {str(key): each for key, each in model.items()}
        if runs.data.coords.get(VARIANT, np.empty(1)).ndim == 0 and not runs.dims:
            singles = [(str(runs.data[VARIANT].item()), singles[0][1])]
        if missing := [key for key, _ in singles if key not in models]:
            raise ValueError(
                f"There is no model for {first_few(map(repr, missing))}, so the DICs would have different "
                "penalties: deviance at the mean for some, variance for others. Give every variant's model, or none."
            )
    elif len(singles) > 1:
        raise ValueError("Variants need a model each. Pass a dict from the variant's name to its model.")
    else:
        models = {singles[0][0]: model}
    notes: dict[str, list[str]] = {"outside": [], "negative": []}
    pairs = np.reshape(
        [_with_model(single, models[key], key, name, notes) for key, single in singles], (*runs.shape, 2)
    )
    if notes["outside"]:
        warn(
            f"The posterior mean is outside the support ({first_few(notes['outside'])}), so p_D and DIC are NaN."
            + ("" if is_conditional else " Use loo(), or dic() without the model.")
        )
    if notes["negative"]:
        warn(
            f"p_D is negative ({first_few(notes['negative'])}): the posterior mean fits badly, so DIC is unreliable."
            + ("" if is_conditional else " Use loo().")
        )
    d_bar, d_at_mean = (xr.Variable(runs.dims, pairs[..., column]) for column in range(2))
    return _result(runs, d_bar, d_bar - d_at_mean, d_at_mean, AT_MEAN)


def _result(runs: Runs, d_bar: xr.Variable, p_d: xr.Variable, d_at_mean: xr.Variable, penalty: str) -> xr.Dataset:
    figures = {"dic": d_bar + p_d, "p_d": p_d, "d_bar": d_bar, "d_at_mean": d_at_mean}
    return as_result(runs, figures, {"statistic": "dic", "method": penalty, "penalty": penalty})


def _deviance_moments(runs: Runs, terms: Mapping[Hashable, np.ndarray]) -> tuple[xr.Variable, xr.Variable]:
    """The mean and sd of each run's deviance, from its log-likelihood where it has one and else from `deviance`."""
    run, found = runs.data, []
    if not terms and DEVIANCE not in with_draws(run):
        raise ValueError("DIC needs 'log_lik', a BUGS 'deviance' variable, or the model: dic(model).")
    if terms:
        # This refuses any NaN but padding and absent observations, which the sums below may then skip.
        d_bar = -2 * Pointwise(runs, MEAN, terms).announce().per_run(np.sum, 0)
        total: Any = 0
        for name, used in terms.items():
            part = run.variables[name].sum(element_dims(run.variables[name], runs.dims), dtype=float)
            total = total + part.where(np.isfinite(part) & xr.Variable(runs.dims, used.reshape(runs.shape)), 0)
        found.append((d_bar, _moments(runs, -2 * total)[1].where(d_bar.notnull())))
    if DEVIANCE in with_draws(run) and (not terms or runs.dims):
        variable = run.variables[DEVIANCE]
        found.append(_moments(runs, variable.sum(element_dims(variable, runs.dims), skipna=False), announce=not terms))
    return found[0][0].fillna(found[-1][0]), found[0][1].fillna(found[-1][1])


def _moments(runs: Runs, deviance: xr.Variable, *, announce: bool = False) -> tuple[xr.Variable, xr.Variable]:
    pointwise = Pointwise(
        runs.holding(xr.Dataset({DEVIANCE: deviance}, coordinates_along(runs.data, runs.dims))),
        _MOMENTS,
        {DEVIANCE: np.ones(len(runs), np.bool_)},
    )
    if announce:
        pointwise.announce()
    return pointwise.per_run(np.sum, 0), pointwise.per_run(np.sum, 1)


def _with_model(
    run: xr.Dataset, model: HasDeviance, name: str, which: Name, notes: dict[str, list[str]]
) -> tuple[float, float]:
    """One run's mean deviance, and its deviance at the posterior mean."""
    names: list[Hashable] = list(model.parameter_names)
    if missing := [parameter for parameter in names if parameter not in run.data_vars]:
        raise ValueError(
            f"{within('The run', name)} has no draws of {first_few(missing)}. Pass the model that it came from."
        )
    measured = Measurement(run, MEAN, names).load()
    means = {str(key): value.values for key, value in measured.arrays({}).items()}
    if bad := [key for key, value in means.items() if np.isnan(value).any()]:
        raise ValueError(f"{within(first_few(bad), name)} has NaN or infinite draws, so there is no posterior mean.")

    runs = measured.runs
    run, layout = runs.data, runs.layouts[0].kept
    if which is not None or log_likelihood_names(run):
        terms = chosen_terms(runs, which)
        d_bar = float(-2 * Pointwise(runs, MEAN, terms).announce().per_run(np.sum, 0))
        first = run.isel({CHAIN: layout.chains[0], DRAW: layout.each_chain[0].draws[0]})
        _require_same_likelihood(first[[*names, *terms]].compute(), list(terms), model, name)
    else:
        draws = {str(key): layout.pooled(np.asarray(runs.arranged(run.variables[key]))) for key in names}
        d_bar = float(np.mean([model.deviance({k: v[..., i] for k, v in draws.items()}) for i in range(layout.size)]))

    outside = model.outside_support(means)
    d_at_mean = np.nan if outside else model.deviance(means)
    if not np.isfinite(d_at_mean):
        notes["outside"].append(within(first_few(outside) or "the likelihood is zero there", name))
        return d_bar, np.nan
    if d_bar < d_at_mean - 1e-9 * abs(d_bar):
        notes["negative"].append(within(f"{d_bar - d_at_mean:.3g}", name))
    return d_bar, d_at_mean


def _require_same_likelihood(draw: xr.Dataset, terms: list[Hashable], model: HasDeviance, name: str) -> None:
    stored = -2 * sum(float(draw[key].sum()) for key in terms)
    fresh = model.deviance({key: draw[key].values for key in model.parameter_names})
    if not np.isclose(stored, fresh, rtol=1e-4, atol=1e-3):
        raise ValueError(
            f"{within('The first draw', name)} has a deviance of {stored:.6g} by its log_lik, but {fresh:.6g} by this "
            "model. Pass the model and data that made the run, or drop log_lik to use the model alone."
        )
