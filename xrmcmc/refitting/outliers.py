"""Leave-one-out cross-validation, with a refit for each observation whose Pareto k is too high."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.comparison.dic import MEAN
from xrmcmc.comparison.pointwise import Pointwise, total_error
from xrmcmc.comparison.predictive import loo, warn_of_weights, with_reliability
from xrmcmc.comparison.terms import Name, chosen_terms
from xrmcmc.diagnostics.check import check
from xrmcmc.errors import first_few, for_each_variant, holding_warnings, require_count
from xrmcmc.models.target import Target, in_order_of
from xrmcmc.refitting.paths import Path, complete
from xrmcmc.refitting.refits import Observations, pooled_terms, refittable, term_names
from xrmcmc.runs.conventions import LOG_PRIOR, VARIANT, group_of
from xrmcmc.runs.layout import Layout, Runs, with_kept_draws
from xrmcmc.runs.variants.each import each_run
from xrmcmc.sampling.settings import SETTINGS, Settings

_POINTWISE = ("elpd_i", "mcse_i", "ess_i", "refitted")
_TOTALS = ("elpd", "se", "p", "converged")
_INHERITED = ("chains", "warmup", "draws", "thin", "seed", "target_ess", "max_draws", "temperatures", "find_modes")


def loo_with_refits(run: xr.Dataset, models: Any, name: Name, options: Mapping[str, Any], **batch: Any) -> xr.Dataset:
    """`models` is the run's model, or a mapping of them by variant. `options` are for `sample`."""
    runs = with_kept_draws(run)
    result = loo(runs.data, name, quiet=True).compute()
    result["refitted"] = xr.zeros_like(result["elpd_i"], dtype=bool)
    result["converged"] = xr.zeros_like(result["elpd"], dtype=bool)
    singles = each_run(runs)

    def mend(position: int) -> None:
        label, single = singles[position]
        own = _refitted(single, _model_of(models, single, label, len(runs)), name, options, batch)
        index = dict(zip(runs.dims, np.unravel_index(position, runs.shape)))
        like = result["elpd_i"].isel(index, drop=True)
        for key in _POINTWISE:
            labelled = own[key].reindex_like(like, fill_value=False if key == "refitted" else np.nan)
            result.variables[key][index] = labelled.variable
        for key in _TOTALS:
            result.variables[key][index] = own[key].item()

    if runs.dims:
        for_each_variant(mend, {label: position for position, (label, _) in enumerate(singles)})
    else:
        mend(0)
    return with_reliability(result)


def _model_of(models: Any, run: xr.Dataset, label: str, count: int) -> Any:
    if not isinstance(models, Mapping):
        if count > 1:
            raise ValueError("Variants need a model each. Pass a dict from the variant's name to its model.")
        return models
    key = run[VARIANT].item() if VARIANT in run.coords else label
    if key not in models:
        raise ValueError(f"refit has no model for {key!r}, only for {first_few(map(repr, models))}.")
    return models[key]


def _refitted(
    run: xr.Dataset, model: Any, name: Name, given: Mapping[str, Any], batch: Mapping[str, Any]
) -> xr.Dataset:
    """The result for one run."""
    target = refittable(model, given)
    run = in_order_of(target, run)
    with holding_warnings():  # They have been given.
        result, runs = loo(run, name, quiet=True).compute(), with_kept_draws(run)
        pointwise = Pointwise(runs, MEAN, chosen_terms(runs, name))
    covered, labels = list(pointwise.measurement.variables), pointwise.measurement.labels
    observations, starts = Observations(target, runs.data, covered), _last_draws(runs, target)
    _require_same_model(runs, target, covered, observations.places, starts[0])

    elpd, errors, sizes, shapes = (result[key].values.flatten() for key in (*_POINTWISE[:3], "pareto_k"))
    warn_of_weights(np.zeros(1, bool), (np.isnan(shapes) & ~np.isnan(elpd))[None], pointwise.where)
    high = shapes > result["k_limit"].item()
    converged = check(run).ok
    if high.any():
        chosen, is_unique = np.flatnonzero(high), len(set(labels)) == len(labels)
        paths = {
            labels[i] if is_unique else f"observation {i}": Path(i, terms, runs.layouts[0].kept)
            for i, terms in zip(chosen.tolist(), pooled_terms(runs, covered, chosen))
        }
        converged &= complete(paths, observations, _options(run, target, starts, given), batch)
        elpd[high], errors[high], sizes[high] = np.transpose([path.figures() for path in paths.values()])
    like, total = result["elpd_i"], np.nansum(elpd)
    mended = {key: like.copy(data=new.reshape(like.shape)) for key, new in zip(_POINTWISE, (elpd, errors, sizes, high))}
    p = result["p"] + result["elpd"] - total
    return result.assign(mended).assign(elpd=total, se=total_error(elpd[~np.isnan(elpd)]), p=p, converged=converged)


def _last_draws(runs: Runs, target: Target) -> list[dict[str, np.ndarray]]:
    """Each chain's."""
    if missing := [name for name in target.parameters if name not in runs.data]:
        raise ValueError(
            f"The run has no draws of {first_few(missing)}. Refit the whole run, with the model that made it."
        )
    return [{name: _at(runs, name, *cell) for name in target.parameters} for cell in _last_cells(runs.layouts[0].kept)]


def _last_cells(layout: Layout) -> list[tuple[int, int]]:
    return [(chain, own.draws[-1]) for chain, own in zip(layout.chains, layout.each_chain) if own.size]


def _at(runs: Runs, name: Hashable, chain: int, draw: int) -> np.ndarray:
    return np.asarray(runs.arranged(runs.data.variables[name])[..., chain, draw])


def _require_same_model(
    runs: Runs, target: Target, covered: list[Hashable], places: np.ndarray, values: Mapping[str, np.ndarray]
) -> None:
    """Compare the likelihood at the first chain's last draw, and the prior too if the run has recorded it."""
    from xrmcmc.sampling.density import Density  # It imports Numba.

    cell, density = _last_cells(runs.layouts[0].kept)[0], Density(target)
    position = target.position(values)
    expanded = target.expand(position[None])
    ours = {name: value[0] for name, value in expanded.items() if group_of(name)}
    if target.records_log_lik:
        terms = density.pointwise(position).ravel()
        ours[LOG_PRIOR] = density(position) - terms.sum()
    else:
        terms = np.concatenate([expanded[name].ravel() for name in term_names(target)])
    pairs = [(_at(runs, name, *cell), value) for name, value in ours.items() if name in runs.data]
    stored = np.concatenate([_at(runs, name, *cell).ravel() for name in covered])
    pairs.append((stored, terms if target.records_log_lik else terms[places]))
    if not all(a.shape == np.shape(b) and np.allclose(a, b, rtol=1e-5, atol=1e-5) for a, b in pairs):
        raise ValueError(
            "This model does not give the run's log-likelihood and log prior. Pass the model and the data that made "
            "the run, and leave the run's observations as they were."
        )


def _options(run: xr.Dataset, target: Target, starts: list[Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A refit is sampled as the run was, from where that ended, unless the user says otherwise."""
    options: dict[str, Any] = {}
    if SETTINGS in run.attrs:
        settings, fingerprint = Settings.from_text(run.attrs[SETTINGS])
        options = {key: getattr(settings, key) for key in _INHERITED}
        options["steps"] = target.prepared.sweeps.get(tuple(fingerprint["steps"]))
        if "steps" not in given and fingerprint.get("conditionals"):
            raise ValueError(
                "The run has Gibbs steps, whose conditionals hold only with every observation. If the model's density "
                "has every term, those that only the conditionals needed too, pass steps=[] to refit by that."
            )
    options |= given
    chains = require_count("chains", options.get("chains", 4))
    return {"init": [starts[chain % len(starts)] for chain in range(chains)], **options, "chains": chains}
