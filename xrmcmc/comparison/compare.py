"""Ranking model variants by one criterion."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.comparison.dic import MEAN, HasDeviance, dic
from xrmcmc.comparison.pointwise import OBSERVATION, Pointwise, merely_counts, total_error
from xrmcmc.comparison.predictive import WAIC_LIMIT, loo, waic, with_reliability
from xrmcmc.comparison.terms import Name, chosen_terms, log_likelihood_names
from xrmcmc.diagnostics.check import check
from xrmcmc.errors import count, first_few, for_each_variant, require_choice, warn
from xrmcmc.numerics.estimators.psis import stacking_weights
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT, is_statistic
from xrmcmc.runs.layout import with_kept_draws
from xrmcmc.runs.variables import element_dims

_OUTCOME_NAMES = ("y", "obs", "observed", "y_obs")
_CROSS_VALIDATION = ("loo", "kfold")
_LEAST_DIFFERENCE = 4  # In elpd. Below it the models predict alike, and the standard error is itself unreliable.


@dataclass(frozen=True)
class _Score:
    """One run's criterion, with its term for each observation where there are any."""

    result: xr.Dataset
    terms: xr.DataArray | None
    unreliable: int
    tied: int = 0


def compare_runs(
    runs: Mapping[Any, xr.Dataset], criterion: str, models: Mapping[Any, HasDeviance] | None, name: Name = None
) -> pd.DataFrame:
    """A row per run, the best first."""
    require_choice("criterion", criterion, ("loo", "waic", "dic"))
    if len(runs) < 2:
        raise ValueError("compare() needs at least two runs, such as {'pooled': a, 'hierarchical': b}.")
    if models is not None and criterion != "dic":
        raise ValueError(f"models= goes with criterion='dic', not {criterion!r}.")
    scores = for_each_variant(lambda key: _score(runs[key], criterion, models, key, name), {key: key for key in runs})
    results = [each.result for each in scores.values()]
    methods = {each.result.attrs["method"]: key for key, each in scores.items()}
    if len(methods) > 1:
        listed = " and ".join(f"{method} in {key!r}" for method, key in methods.items())
        if criterion == "dic":
            raise ValueError(f"These DICs have different penalties: {listed}. Compute all with their model, or none.")
        warn(f"These results mix {listed}. Folds are fitted to fewer observations, which lowers their elpd a little.")
    terms = _paired_terms(runs, {key: each.terms for key, each in scores.items() if each.terms is not None})
    if len({pd.factorize(result["fold"].values.ravel())[0].tobytes() for result in results if "fold" in result}) > 1:
        warn("These results of kfold have different folds, which adds noise to their differences. Use the same folds.")
    index = pd.Index(list(runs), name=VARIANT, tupleize_cols=False)
    score, keys = ("dic", ["dic", "p_d", "d_bar", "d_at_mean"]) if criterion == "dic" else ("elpd", ["elpd", "se", "p"])
    table = pd.DataFrame({key: [float(result.get(key, np.nan)) for result in results] for key in keys}, index)
    order = np.argsort((table[score] if criterion == "dic" else -table[score]).to_numpy(), kind="stable")
    table[f"{score}_diff"] = table[score] - table[score].iloc[order[0]]
    table["se_diff"] = np.nan if terms is None else [total_error(row - terms[order[0]]) for row in terms]
    least = np.fmax(2 * table["se_diff"], _LEAST_DIFFERENCE * (2 if criterion == "dic" else 1))
    table["undecided"] = (table[f"{score}_diff"].abs() < least) & (np.arange(len(table)) != order[0])
    table["weight"] = np.nan if terms is None or criterion == "dic" else stacking_weights(terms)
    passed = [_has_converged(run) for run in runs.values()]
    table["converged"], table["unreliable"] = passed, [each.unreliable for each in scores.values()]
    table["flag"] = [_flag(criterion, ok, each) for ok, each in zip(passed, scores.values())]
    table = table.iloc[order]
    table.attrs = {"criterion": criterion, "method": ", ".join(methods)}
    return table


def _is_result(data: xr.Dataset) -> bool:
    return data.attrs.get("statistic") in ("elpd", "dic") and DRAW not in data.dims


def _has_converged(data: xr.Dataset) -> bool | None:
    """None for a result that does not say."""
    if not _is_result(data):
        return check(data).ok
    return bool(data["converged"].all()) if "converged" in data else None


def _flag(criterion: str, passed: bool | None, score: _Score) -> str:
    faults = [] if passed else ["not checked" if passed is None else "failed check"]
    if score.unreliable and criterion == "dic":
        faults.append("p_D is negative or undefined")
    elif score.unreliable:
        fault = "high Pareto k" if criterion == "loo" else "large penalty"
        faults.append(f"{fault} at {count(score.unreliable, 'observation')}")
    if score.tied:
        faults.append(f"tied weights at {count(score.tied, 'observation')}")
    return "; ".join(faults)


def _score(run: xr.Dataset, criterion: str, models: Mapping[Any, HasDeviance] | None, key: Any, name: Name) -> _Score:
    terms = None
    if _is_result(run):
        if (own := "dic" if run.attrs["statistic"] == "dic" else run.attrs["method"]) not in (
            _CROSS_VALIDATION if criterion == "loo" else (criterion,)
        ):
            raise ValueError(f"This is a result of {own}(), not of {criterion}(). Compare by one criterion=.")
        result = run
    elif criterion != "dic":
        result = (loo if criterion == "loo" else waic)(run, name, quiet=True)
    elif models is not None and models.get(key) is None:
        raise ValueError(
            "It has no model, so its DIC would have a different penalty (the variance form) from the others "
            "(deviance at the mean). Give every variant's model, or none."
        )
    else:
        result = dic(run, None if models is None else models[key], name)
        if name is not None or log_likelihood_names(run):
            runs = with_kept_draws(run)
            terms = -2 * Pointwise(runs, MEAN, chosen_terms(runs, name)).per_observation(0).compute()
    result = result.compute()
    if (total := result["dic" if criterion == "dic" else "elpd"]).ndim:
        raise ValueError(f"It holds several runs, along {total.dims[0]!r}. Pass each as a variant of its own.")
    if criterion == "dic":
        return _Score(result, terms, int(not result["p_d"] >= -1e-9 * abs(result["d_bar"])))
    terms = result["elpd_i"]
    if criterion == "waic":
        return _Score(result, terms, int((result["p_i"] > WAIC_LIMIT).sum()))
    if "pareto_k" not in result:
        return _Score(result, terms, 0)
    counts = with_reliability(result)
    return _Score(result, terms, int(counts["k_high"] + counts["k_very_high"]), int(counts["k_tied"]))


def _paired_terms(runs: Mapping[Any, xr.Dataset], each: Mapping[Any, xr.DataArray]) -> np.ndarray | None:
    """The runs' pointwise terms as (run, observation), once it is clear that the observations are the same."""
    names, rows = list(each), []
    for name, terms in each.items():
        pair = f"{names[0]!r} and {name!r} were fitted to different observations"
        rows.append(_aligned(each[names[0]], terms, pair).values.ravel())
        if not np.array_equal(np.isnan(rows[0]), np.isnan(rows[-1])):
            counts = [np.count_nonzero(~np.isnan(row)) for row in (rows[0], rows[-1])]
            raise ValueError(f"{pair}: {counts[0]} and {counts[1]}, not all shared. Compare fits to the same data.")
        if name != names[0] and not (_is_result(runs[names[0]]) or _is_result(runs[name])):
            _require_same_data(runs[names[0]], runs[name], pair)
    return np.array(rows)[:, ~np.isnan(rows[0])] if len(names) == len(runs) else None


def _aligned(reference: xr.DataArray, terms: xr.DataArray, pair: str) -> xr.DataArray:
    if terms.size != reference.size:
        raise ValueError(f"{pair}: {reference.size} against {terms.size}. Compare fits to the same data.")
    if set(terms.dims) == set(reference.dims):
        terms = terms.transpose(*reference.dims)
    if terms.shape != reference.shape and min(terms.ndim, reference.ndim) > 1:
        raise ValueError(f"{pair}: shaped {reference.shape} against {terms.shape}. Compare fits to the same data.")
    for first_dim, dim in zip(reference.dims, terms.dims if terms.shape == reference.shape else ()):
        first, own = reference.get_index(first_dim), terms.get_index(dim)
        if own.is_unique and first.is_unique and set(own) == set(first):
            terms = terms.isel({dim: own.get_indexer(first)})
        elif not (own.equals(first) or merely_counts(first) or merely_counts(own)):
            unshared = first_few(set(first) ^ set(own) or {"their order"})
            hint = (
                "Name the log-likelihoods alike."
                if OBSERVATION in (first_dim, dim)
                else "Compare fits to the same data."
            )
            raise ValueError(f"{pair}: along {dim!r} they differ in {unshared}. {hint}")
    return terms


def _require_same_data(first: xr.Dataset, second: xr.Dataset, pair: str) -> None:
    """Look at the data that ride along. A predictor may differ between variants, but not the outcome."""
    dims = {element_dims(first.variables[name]) for name in log_likelihood_names(first)}
    same: dict[Hashable, bool] = {}
    for name, data in first.data_vars.items():
        rides = not {CHAIN, DRAW} & set(data.dims) and not is_statistic(name) and name in second.data_vars
        is_outcome = name in _OUTCOME_NAMES or f"log_lik_{name}" in first
        if rides and (is_outcome or (data.ndim and data.dims in dims)) and data.shape == second[name].shape:
            ours, theirs = data.variable, second[name]
            if set(theirs.indexes) == set(data.indexes) and all(
                set(theirs.indexes[d]) == set(i) and i.is_unique for d, i in data.indexes.items()
            ):
                theirs = theirs.reindex_like(data)
            same[name] = (
                pd.Series(ours.values.ravel()).astype(object).equals(pd.Series(theirs.values.ravel()).astype(object))
            )
            if is_outcome and not same[name]:
                raise ValueError(f"{pair}: their {name!r} differ. Compare fits to the same data, on the same scale.")
    if same and not any(same.values()):
        raise ValueError(f"{pair}: their {first_few(map(repr, same))} differ. Compare fits to the same data.")
    if not all(same.values()) and not any(name in same for name in _OUTCOME_NAMES):
        differing = first_few(repr(name) for name, equal in same.items() if not equal)
        warn(f"{pair} if {differing}, which differ, are outcomes and not predictors.")
