"""ArviZ's groups as one flat run, and back. ArviZ itself is not needed."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    ENSEMBLE,
    LOG_DENSITY,
    MARKS,
    WARMUP_REMOVED,
    is_log_likelihood,
    is_statistic,
)
from xrmcmc.runs.marks import mark_ensemble, mark_warmup_removed

_WARMUP = "warmup_"
_SAMPLED = ("posterior", "sample_stats", "log_likelihood")
_FIXED = ("observed_data", "constant_data")
_TO_ARVIZ = {
    "accept_stat__": "acceptance_rate",
    "divergent__": "diverging",
    "n_leapfrog__": "n_steps",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
}
_FROM_ARVIZ = {theirs: ours for ours, theirs in _TO_ARVIZ.items()}
# As nutpie and PyMC3 spell them.
_OTHER_NAMES = {
    "logp": "lp__",
    "depth": "treedepth__",
    "mean_tree_accept": "accept_stat__",
    "tree_size": "n_leapfrog__",
}
_SOURCE = "arviz_source"  # "group/name", on a variable whose flat name does not tell where it came from.
_MARKS = "xrmcmc_marks"


def has_arviz_groups(contents: Mapping[str, Collection[Hashable]]) -> bool:
    """Whether groups with these variables are ArviZ's, and not variants of which one is `posterior`."""
    return "posterior" in contents and not {LOG_DENSITY, *MARKS} & set(contents["posterior"])


def is_arviz_tree(tree: object) -> bool:
    """Whether an object is a DataTree with ArviZ's groups."""
    if not isinstance(tree, xr.DataTree):
        return False
    return has_arviz_groups({name: child.data_vars for name, child in tree.children.items()})


def from_arviz(data: Any) -> xr.Dataset:
    """A run from the DataTree or InferenceData that ArviZ, PyMC or nutpie returns.

    It holds the posterior, warm-up, statistics, log-likelihood, and observed and constant data; prior and
    predictive groups are left out. Arrays are shared, and stay lazy, unless there is warm-up to join.
    """
    if isinstance(data, xr.DataTree):
        groups = {name: child.to_dataset() for name, child in data.children.items()}
    elif callable(getattr(data, "groups", None)):
        groups = {name: data[name] for name in data.groups()}
    else:
        raise TypeError(f"Expected a DataTree or an InferenceData, not a {type(data).__name__}.")
    if "posterior" not in groups:
        raise ValueError(f"There is no group 'posterior', only {first_few(groups) or 'none'}. Sample first.")
    return flatten_groups(groups, flat_names({name: list(group) for name, group in groups.items()}), data.attrs)


def flat_names(contents: Mapping[str, Collection[Hashable]]) -> dict[tuple[str, Hashable], Hashable]:
    """The name in a run of each (group, variable) that a run keeps."""
    flat: dict[tuple[str, Hashable], Hashable] = {}
    taken: set[Hashable] = set()
    for group in (*_SAMPLED, *_FIXED):
        for name in contents.get(group, ()):
            ours = _flat_name(group, name, contents[group])
            while ours in taken:
                ours = f"{group}_{ours}" if is_statistic(ours) else f"{ours}_{group.removesuffix('_data')}"
            taken.add(ours)
            flat[group, name] = ours
            if name in contents.get(_WARMUP + group, ()):
                flat[_WARMUP + group, name] = ours
    return flat


def _flat_name(group: str, name: Hashable, siblings: Collection[Hashable]) -> Hashable:
    if group == "log_likelihood":
        return name if is_log_likelihood(name) else "log_lik" if len(siblings) == 1 else f"log_lik_{name}"
    if group != "sample_stats":
        return name
    if name == "log_likelihood":  # Where ArviZ kept it in 2018.
        return "log_lik"
    return (_FROM_ARVIZ | _OTHER_NAMES).get(str(name), f"{str(name).removesuffix('__')}__")


def flatten_groups(
    groups: Mapping[str, xr.Dataset], flat: Mapping[tuple[str, Hashable], Hashable], attrs: Mapping[Any, Any]
) -> xr.Dataset:
    """Join the variables that `flat` names into one run."""
    posterior = groups["posterior"]
    run = _gather(groups, flat, "", (*_SAMPLED, *_FIXED))
    if DRAW not in run.dims:
        raise ValueError(f"The posterior has no dimension {DRAW!r}, only {first_few(run.dims) or 'none'}.")
    if _WARMUP + "posterior" in groups and groups[_WARMUP + "posterior"].sizes.get(DRAW):
        run = _prepend(_gather(groups, flat, _WARMUP, _SAMPLED), run)
    run.attrs = {**attrs, **posterior.attrs}
    # ArviZ takes an emcee run whole, with its burn-in.
    usual = ENSEMBLE if run.attrs.get("inference_library") == "emcee" else WARMUP_REMOVED
    marks = str(run.attrs.pop(_MARKS, usual)).split()
    if WARMUP_REMOVED in marks:
        run = mark_warmup_removed(run)
    return mark_ensemble(run) if ENSEMBLE in marks else run


def _gather(
    groups: Mapping[str, xr.Dataset],
    flat: Mapping[tuple[str, Hashable], Hashable],
    prefix: str,
    kinds: tuple[str, ...],
) -> xr.Dataset:
    posterior = groups[prefix + "posterior"]
    coords, sizes = dict(posterior.coords), dict(posterior.sizes)
    variables, strays = {}, []
    for kind in kinds:
        if (group := groups.get(prefix + kind)) is None:
            continue
        names = [name for name in group.data_vars if (prefix + kind, name) in flat]
        for dim in list(group.dims) if kind != "posterior" else ():
            labels = group.get_index(dim)
            ours = coords[dim].to_index() if dim in coords and dim in group.coords else None
            if dim not in sizes or (len(labels) == sizes[dim] if ours is None else labels.equals(ours)):
                continue
            if dim not in (CHAIN, DRAW):
                group = group.rename({dim: f"{dim}_{kind}"})
            elif ours is not None and labels.is_unique and ours.isin(labels).all():
                group = group.sel({dim: ours})  # Only the posterior was thinned.
            else:
                strays.append(prefix + kind)
                break
        else:
            for name in names:
                ours_name = flat[prefix + kind, name]
                variables[ours_name] = variable = group.variables[name].copy(deep=False)
                if kind != "sample_stats" and (kind, name) != _home(ours_name, variable):
                    variable.attrs = {**variable.attrs, _SOURCE: f"{kind}/{name}"}
            coords, sizes = dict(group.coords) | coords, dict(group.sizes) | sizes
    if strays:
        warn(f"Left out {first_few(strays)}, whose chains or draws are not those of the posterior.")
    for name in variables.keys() & coords.keys():  # Such as constant data named after a dimension.
        variables[f"{name}_data"] = variables.pop(name)
    return xr.Dataset(variables, {name: coord.variable for name, coord in coords.items()})


def _prepend(warmup: xr.Dataset, run: xr.Dataset) -> xr.Dataset:
    """Put warm-up under negative labels. What was not recorded in warm-up is NaN there."""
    count = warmup.sizes[DRAW]
    if CHAIN in run.coords and CHAIN in warmup.coords and not run[CHAIN].equals(warmup[CHAIN]):
        warmup = warmup.reindex({CHAIN: run[CHAIN]})
    variables = {}
    for name, variable in run.variables.items():
        early = warmup.variables.get(name)
        if DRAW in variable.dims and name != DRAW:
            if early is not None and dict(early.sizes) == {**variable.sizes, DRAW: count}:
                variable = xr.Variable.concat([early.transpose(*variable.dims), variable], DRAW)
            else:
                variable = variable.pad({DRAW: (count, 0)})
            variable.attrs = dict(run.variables[name].attrs)
            if variable.chunks is not None:
                variable = variable.chunk({DRAW: -1})
        variables[name] = variable
    variables[DRAW] = xr.Variable(DRAW, np.concatenate([np.arange(-count, 0), run[DRAW].values]), run[DRAW].attrs)
    return xr.Dataset(variables).set_coords(list(run.coords))


def _home(name: Hashable, variable: xr.Variable) -> tuple[str, Hashable]:
    """The group and name that a run's variable has in ArviZ."""
    if isinstance(source := variable.attrs.get(_SOURCE), str):
        group, _, theirs = source.partition("/")
        return group, theirs
    if is_statistic(name):
        return "sample_stats", _TO_ARVIZ.get(str(name), str(name).removesuffix("__"))
    if DRAW not in variable.dims:
        return "observed_data", name
    return "log_likelihood" if is_log_likelihood(name) else "posterior", name
