"""The deviance information criterion."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

import numpy as np
import xarray as xr

from xrmcmc.comparison.pointwise import Pointwise, log_likelihood_names
from xrmcmc.errors import first_few, warn
from xrmcmc.runs.blocks import Estimator
from xrmcmc.runs.conventions import CHAIN, DRAW, is_log_likelihood
from xrmcmc.runs.crossing import Measurement, survey_of
from xrmcmc.runs.notices import within
from xrmcmc.runs.prepare import element_dims, with_draws
from xrmcmc.runs.results import result_coordinates
from xrmcmc.runs.runs import each_run
from xrmcmc.runs.survey import Survey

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


def dic(run: xr.Dataset, model: HasDeviance | Mapping[Any, HasDeviance] | None = None) -> xr.Dataset:
    survey = survey_of(run)
    if model is None:
        d_bar, sd = _deviance_moments(survey)
        return _result(survey, d_bar, sd**2 / 2, xr.full_like(d_bar, np.nan), VARIANCE)
    runs = each_run(survey)
    if isinstance(model, Mapping):
        models = {str(name): each for name, each in model.items()}
        if survey.run.coords.get("variant", np.empty(1)).ndim == 0 and not survey.dims:
            runs = [(str(survey.run["variant"].item()), runs[0][1])]
        if missing := [name for name, _ in runs if name not in models]:
            raise ValueError(
                f"There is no model for {first_few(map(repr, missing))}, so the DICs would have different "
                "penalties: deviance at the mean for some, variance for others. Give every variant's model, or none."
            )
    elif len(runs) > 1:
        raise ValueError("Variants need a model each. Pass a dict from the variant's name to its model.")
    else:
        models = {runs[0][0]: model}
    notes: dict[str, list[str]] = {"outside": [], "negative": []}
    pairs = np.reshape([_with_model(single, models[name], name, notes) for name, single in runs], (*survey.shape, 2))
    if notes["outside"]:
        warn(
            f"The posterior mean is outside the support ({first_few(notes['outside'])}), so p_D and DIC are NaN. "
            "Use loo(), or dic() without the model."
        )
    if notes["negative"]:
        warn(
            f"p_D is negative ({first_few(notes['negative'])}): the posterior mean fits badly, "
            "so DIC is unreliable. Use loo()."
        )
    d_bar, d_at_mean = (xr.Variable(survey.dims, pairs[..., column]) for column in range(2))
    return _result(survey, d_bar, d_bar - d_at_mean, d_at_mean, AT_MEAN)


def _result(survey: Survey, d_bar: xr.Variable, p_d: xr.Variable, d_at_mean: xr.Variable, penalty: str) -> xr.Dataset:
    variables = {"dic": d_bar + p_d, "p_d": p_d, "d_bar": d_bar, "d_at_mean": d_at_mean}
    attributes = {"statistic": "dic", "method": penalty, "penalty": penalty}
    return xr.Dataset(variables, result_coordinates(survey.run, survey.dims), attributes)


def _has_deviance(run: xr.Dataset) -> bool:
    return bool(log_likelihood_names(run)) or DEVIANCE in with_draws(run)


def _deviance_moments(survey: Survey) -> tuple[xr.Variable, xr.Variable]:
    """The mean and sd of each run's deviance, from `log_lik` where it has that and else from `deviance`."""
    run = survey.run
    if not _has_deviance(run):
        raise ValueError("DIC needs 'log_lik', a BUGS 'deviance' variable, or the model: dic(model).")
    found = []
    if names := log_likelihood_names(run):
        d_bar = -2 * Pointwise(survey, MEAN, names).per_run(np.sum, 0)
        parts = [run.variables[name] for name in names]
        sums = [v.sum(element_dims(v, survey.dims), skipna=survey.has_variants, dtype=float) for v in parts]
        # NaN is padding, or an observation that a variant lacks: any other is refused, by name, just above.
        total: Any = sum(part.where(np.isfinite(part), 0) for part in sums)
        sd = _moments(survey, -2 * total.where(survey.presence().notnull()))[1]
        found.append((d_bar, sd.where(d_bar.notnull())))
    if DEVIANCE in with_draws(run) and (not names or survey.dims):
        variable = run.variables[DEVIANCE]
        found.append(_moments(survey, variable.sum(element_dims(variable, survey.dims), skipna=False)))
    return found[0][0].fillna(found[-1][0]), found[0][1].fillna(found[-1][1])


def _moments(survey: Survey, deviance: xr.Variable) -> tuple[xr.Variable, xr.Variable]:
    pointwise = Pointwise(survey.with_variables({DEVIANCE: deviance}), _MOMENTS, [DEVIANCE])
    return pointwise.per_run(np.sum, 0), pointwise.per_run(np.sum, 1)


def _with_model(run: xr.Dataset, model: HasDeviance, name: str, notes: dict[str, list[str]]) -> tuple[float, float]:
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

    survey = measured.survey
    layout = survey.layout(()).kept
    places = [(chain, draw) for chain, length in zip(layout.chains, layout.lengths) for draw in layout.draws[:length]]
    if log_likelihood_names(run):
        d_bar = float(-2 * Pointwise(survey, MEAN).per_run(np.sum, 0))
        _require_same_likelihood(run.isel(dict(zip((CHAIN, DRAW), places[0]))).compute(), model, name)
    else:
        draws = {str(key): run[key].transpose(CHAIN, DRAW, ...).values for key in names}
        d_bar = float(np.mean([model.deviance({key: v[place] for key, v in draws.items()}) for place in places]))

    outside = model.outside_support(means)
    d_at_mean = np.nan if outside else model.deviance(means)
    if not np.isfinite(d_at_mean):
        notes["outside"].append(within(first_few(outside) or "the likelihood is zero there", name))
        return d_bar, np.nan
    if d_bar < d_at_mean - 1e-9 * abs(d_bar):
        notes["negative"].append(within(f"{d_bar - d_at_mean:.3g}", name))
    return d_bar, d_at_mean


def _require_same_likelihood(draw: xr.Dataset, model: HasDeviance, name: str) -> None:
    stored = -2 * sum(float(draw[key].sum()) for key in draw.data_vars if is_log_likelihood(key))
    fresh = model.deviance({key: draw[key].values for key in model.parameter_names})
    if not np.isclose(stored, fresh, rtol=1e-4, atol=1e-3):
        raise ValueError(
            f"{within('The first draw', name)} has a deviance of {stored:.6g} by its log_lik, but {fresh:.6g} by this "
            "model. Pass the model and data that made the run, or drop log_lik to use the model alone."
        )
