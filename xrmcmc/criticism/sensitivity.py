"""How far the posterior moves when the prior, or the likelihood, is raised to a power."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.comparison.dic import DEVIANCE
from xrmcmc.comparison.terms import Name, chosen_terms, log_likelihood_names
from xrmcmc.engine import across
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement, require_equal_weights
from xrmcmc.errors import first_few, require_choice, require_probability, warn
from xrmcmc.numerics.criticism import estimators
from xrmcmc.numerics.estimators import psis
from xrmcmc.runs.conventions import CHAIN, LOG_DENSITY, PRIOR_ONLY, group_of
from xrmcmc.runs.labels import run_names, within
from xrmcmc.runs.layout import Layout, Runs, with_kept_draws
from xrmcmc.runs.variables import covered_names, with_draws
from xrmcmc.summaries.display import shown

PARTS = ("prior", "likelihood")
CONFLICT, WEAK_LIKELIHOOD = "prior-data conflict", "weak likelihood"
THRESHOLD = 0.05
_POWERS = np.array([0.99, 1.01])
_GROUP = "log_prior"
# What tables, and Stan programs that follow brms, call the whole log prior.
_TOTALS: tuple[Hashable, ...] = ("log_prior__", "log_prior", "lprior")
_EVEN = 5  # Weights of which none is this many times their mean are reliable, whatever the shape of their tail.

Terms = Mapping[Hashable, np.ndarray]


def log_prior_names(run: xr.Dataset) -> list[Hashable]:
    """The variables that add up to the log prior."""
    drawn = with_draws(run)
    parts = [name for name in drawn if (place := group_of(name)) is not None and place[0] == _GROUP]
    return parts or [name for name in _TOTALS if name in drawn][:1]


def can_be_scaled(run: xr.Dataset) -> bool:
    """Whether a run has both a log prior and a log-likelihood."""
    return bool(log_prior_names(run) and log_likelihood_names(run))


def _prior_terms(runs: Runs, prior: Name) -> Terms:
    drawn, found = with_draws(runs.data), log_prior_names(runs.data)
    if prior is not None:
        wanted = prior if isinstance(prior, list | tuple) else [prior]
        # A parameter's name stands for its log prior, and never for its own draws.
        known: dict[Hashable, Hashable] = {place[1]: name for name in found if (place := group_of(name)) is not None}
        known |= {name: name for name in drawn if "prior" in str(name).lower()}
        for name in wanted or [prior]:
            require_choice("log prior", name, known)
        found = list(dict.fromkeys(known[name] for name in wanted))
    if not found:
        raise ValueError(
            "The run has no log prior. Sample a Model that has log_prior and log_likelihood, call PyMC's "
            "compute_log_prior, record 'lprior' in Stan, or add it with derive(log_prior=...)."
        )
    return dict.fromkeys(found, np.ones(len(runs), np.bool_))


def _total(runs: Runs, terms: Terms, what: str) -> np.ndarray:
    """The sum of the variables in each draw, shaped (run, chain, draw); NaN in a run that has none of them."""
    total, has = np.zeros((len(runs), runs.chains, len(runs.labels))), np.zeros(len(runs), np.bool_)
    kept = np.broadcast_to(runs.present & (runs.labels >= 0), total.shape)
    for name, in_run in terms.items():
        part, used = across.total(runs, runs.data.variables[name])
        total[in_run] += part[in_run]
        has |= in_run & used.reshape(len(runs), -1).any(axis=1)
    if (bad := (kept & ~np.isfinite(total)).any(axis=(1, 2))).any():
        raise ValueError(
            f"{within(f'The {what} is NaN or infinite at some draws', run_names(runs)[int(bad.argmax())])}. "
            f"Check {first_few(map(repr, terms))}."
        )
    total[~has] = np.nan
    return total


def log_densities(runs: Runs, prior: Name, likelihood: Name) -> np.ndarray:
    """The log prior and the log-likelihood of each draw, shaped (part, run, chain, draw)."""
    require_equal_weights(runs)
    priors = _prior_terms(runs, prior)
    if (runs.per_run(PRIOR_ONLY) == 1).all():
        raise ValueError("These are draws from the prior, so there is no likelihood to scale. Use the posterior's run.")
    if likelihood is None and not log_likelihood_names(runs.data):
        raise ValueError(
            "The run has no log-likelihood. Record it as 'log_lik', or give its name as likelihood=; a total will do. "
            "select() leaves it behind, so name the variables in this call instead."
        )
    return np.array([_total(runs, priors, "log prior"), _total(runs, chosen_terms(runs, likelihood), "log-likelihood")])


def scaled_weights(log_density: np.ndarray, kept: Layout, power: float, *, is_split: bool) -> tuple[np.ndarray, bool]:
    """Log weights, in the order of `Layout.pooled`, that raise a density to a power; and whether they are reliable."""
    pooled = kept.pooled(log_density)
    log_weights, shape = psis.smoothed((power - 1) * (pooled - pooled.max()), kept.lengths, is_split=is_split)
    log_weights -= log_weights.max()
    return log_weights, not shape > psis.k_limit(kept.size) or np.exp(log_weights).mean() * _EVEN > 1


def _excess_weights(runs: Runs, densities: np.ndarray) -> np.ndarray:
    """Each weight less an equal share, shaped (run, draw, part and power); NaN where a run lacks that part."""
    excess = np.full((len(runs), max(layout.kept.size for layout in runs.layouts), len(PARTS), len(_POWERS)), np.nan)
    lacking, unreliable = [], []
    for position, (layout, name) in enumerate(zip(runs.layouts, run_names(runs))):
        for part, density in enumerate(densities[:, position] if layout.kept.size else ()):
            if np.isnan(layout.kept.pooled(density)[0]):
                lacking.append(within(f"the {PARTS[part]}", name))
                continue
            for column, power in enumerate(_POWERS):
                log_weights, is_reliable = scaled_weights(density, layout.kept, power, is_split=runs.is_split)
                weights = np.expm1(log_weights)
                excess[position, : len(weights), part, column] = (weights - weights.mean()) / (weights + 1).sum()
                unreliable += [] if is_reliable else [within(f"the {PARTS[part]}", name)]
    if lacking:
        warn(f"No log density is recorded for {first_few(lacking)}, so the sensitivity to that is NaN.")
    if unreliable:
        warn(
            f"The sensitivity to {first_few(dict.fromkeys(unreliable))} is unreliable: even a power of 1.01 gives "
            "weights whose Pareto k is too high. Scale only a part, with prior= or likelihood=."
        )
    return excess.reshape(*excess.shape[:2], -1)


def scaled_names(run: xr.Dataset) -> list[Hashable]:
    """The variables that `summary` covers, less the log densities."""
    return [name for name in covered_names(run) if name not in (LOG_DENSITY, DEVIANCE, *_TOTALS)]


def measured(runs: Runs, densities: np.ndarray, names: Sequence[Hashable]) -> tuple[Measurement, np.ndarray]:
    """The sensitivity of the named variables, shaped (run, element, part)."""
    if alone := [name for name in names if CHAIN not in runs.data.variables[name].dims]:
        raise ValueError(f"{alone[0]!r} has no chains, so its draws pair with no log density. Name the others.")
    if not names:
        raise ValueError("The run has log densities, but no parameters.")
    excess = _excess_weights(runs, densities)
    estimator = Estimator(partial(estimators.distances, excess=excess), excess.shape[-1])
    positions = xr.Variable(runs.dims, np.arange(len(runs)).reshape(runs.shape))
    measurement = Measurement(runs, estimator, names, {name: [positions] for name in names}).load().announce()
    distances = measurement.stacked[..., :-1].reshape(len(runs), -1, len(PARTS), len(_POWERS))
    return measurement, (distances / abs(np.log2(_POWERS))).mean(axis=-1)


def diagnoses(values: np.ndarray, threshold: float) -> np.ndarray:
    """What the sensitivities, shaped (..., part), suggest; empty where the prior does not matter."""
    prior, likelihood = values[..., 0], values[..., 1]
    return np.select(
        [~(prior >= threshold), likelihood >= threshold, likelihood < threshold], ["", CONFLICT, WEAK_LIKELIHOOD], ""
    )


def sensitivity(
    run: xr.Dataset,
    names: Sequence[Any] = (),
    *,
    prior: Name = None,
    likelihood: Name = None,
    threshold: float = THRESHOLD,
) -> pd.DataFrame:
    threshold, runs = require_probability("threshold", threshold), with_kept_draws(run)
    names = [name for given in names for name in (given if isinstance(given, list) else [given])]
    for name in names:
        require_choice("variable", name, with_draws(runs.data))
    densities = log_densities(runs, prior, likelihood)
    measurement, values = measured(runs, densities, names or scaled_names(runs.data))
    values = values[measurement.rows]
    columns = {**dict(zip(PARTS, values.T)), "diagnosis": diagnoses(values, threshold)}
    return shown(pd.DataFrame(columns, measurement.index(columns)), dict.fromkeys(PARTS, ".3f"))
