"""Passing a run through a user's function, which may drop or change the marks and statistics without meaning to."""

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY, LOG_WEIGHT, PRESENT, group_of, is_mark, is_statistic
from xrmcmc.runs.form import as_run
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.variables import run_dims


def with_evidence_of(source: xr.Dataset, result: xr.Dataset) -> xr.Dataset:
    """What a function made of a run, with the run's own marks, weights and sampler statistics."""
    source, result = (run if DRAW in run.sizes else as_run(run) for run in (source, result))
    evidence = [name for name in source.variables if is_statistic(name) and not group_of(name)]
    evidence = [name for name in evidence if name not in source.sizes and (name != LOG_DENSITY or name in result)]
    is_marked = _is_marked(result)
    # A result with good marks may come from one of our steps, which drop marks and weights only with reason.
    exempt = [name for name in evidence if is_marked and (is_mark(name) or name == LOG_WEIGHT)]
    lost = [name for name in evidence if name not in exempt and (name not in result.variables or name == PRESENT)]
    if not all(_has_same_labels(source, result, dim) for dim in (*run_dims(source), CHAIN, DRAW)):
        if lost := [name for name in lost if source.variables[name].dims != (CHAIN,) or not is_marked]:
            raise ValueError(
                f"The function has dropped or changed {first_few(map(repr, lost))}, which check() needs, and has "
                "other runs, chains or draws, so they cannot be put back. Choose those with sel() or isel() instead."
            )
        return result
    if PRESENT in source.variables and PRESENT in result.variables and not is_marked:
        restored = evidence  # Arithmetic on the whole Dataset has changed them all.
    else:
        restored = lost
        # A function that left the mark itself alone worked on single variables, and so meant what it changed.
        if not (is_marked and PRESENT in source and np.may_share_memory(source[PRESENT].data, result[PRESENT].data)):
            _require_unchanged(source, result, [name for name in evidence if not is_mark(name) and name != LOG_DENSITY])
    # A statistic of the model's elements has no place if the function has cut those.
    restored = [n for n in restored if all(result.sizes.get(d, s) == s for d, s in source.variables[n].sizes.items())]
    result = result.drop_vars(restored, errors="ignore").assign({name: source.variables[name] for name in restored})
    result = result.set_coords([name for name in restored if name in source.coords])
    runs = Runs(result.assign_attrs({**source.attrs, **result.attrs}) if restored else result)
    return marked_like(runs.data, runs)


def _is_marked(run: xr.Dataset) -> bool:
    if PRESENT not in run.variables or run.variables[PRESENT].dtype.kind != "f":
        return False
    values = run.variables[PRESENT].values
    return bool(((values == 1) | np.isnan(values)).all())


def _has_same_labels(source: xr.Dataset, result: xr.Dataset, dim: Hashable) -> bool:
    if dim not in source.sizes or dim not in result.sizes:
        return (dim in source.sizes) == (dim in result.sizes)
    return labels_along(source, dim).equals(labels_along(result, dim))


def _require_unchanged(source: xr.Dataset, result: xr.Dataset, names: list[Hashable]) -> None:
    """The result may be another run, whose statistics are right, or this one after a function such as `abs`."""
    for name in filter(result.variables.__contains__, names):
        before, after = source.variables[name], result.variables[name]
        if before.sizes == after.sizes and ((before != after) & after.notnull()).any():
            raise ValueError(
                f"The function has changed {name!r}, perhaps by arithmetic on the whole Dataset. Have it change only "
                "the parameters, as in lambda d: d.assign(mu=d.mu**2). For new weights, use reweight()."
            )
