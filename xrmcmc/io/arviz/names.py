"""Which variable of a run stands for which variable of which ArviZ group."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import xarray as xr

from xrmcmc.runs.conventions import (
    DRAW,
    MARKS,
    group_of,
    in_group,
    is_log_likelihood,
    is_mark,
    is_statistic,
)
from xrmcmc.runs.statistics import arviz_name, statistic_names

POSTERIOR = "posterior"
WARMUP = "warmup_"  # A group's warm-up is in the group of this name followed by its own.
MARKS_GROUP = "xrmcmc_marks"  # Marks that vary by chain, draw or variant. Others are listed in an attribute.
MARKS_ATTRIBUTE = "xrmcmc_marks"
SOURCE_ATTRIBUTE = "arviz_source"  # "group/name", on a variable whose name in the run does not tell these.
SAMPLER_GROUPS = (POSTERIOR, "sample_stats", "log_likelihood", MARKS_GROUP)
DATA_GROUPS = ("observed_data", "constant_data")
_FURTHER_GROUPS = {"posterior_predictive", "prior_predictive", "sample_stats_prior", "log_prior", "predictions"}
_FURTHER_GROUPS |= {"predictions_constant_data", "unconstrained_posterior"}
_ARVIZ_ATTRIBUTES = {"arviz_version", "creation_library", "inference_library", MARKS_ATTRIBUTE}

Contents = Mapping[str, Collection[Hashable]]  # The data variables of each group.
FlatNames = dict[tuple[str, Hashable], Hashable]  # The name in a run of each (group, variable).


def has_arviz_groups(contents: Contents, posterior_attrs: Mapping[Any, Any]) -> bool:
    """Whether groups are ArviZ's, and not variants of which one is called `posterior`."""
    marked = {group for group, names in contents.items() if any(mark in names for mark in MARKS)}
    if POSTERIOR not in contents or len(marked) == len(contents):
        return False
    others = {group.removeprefix(WARMUP) for group in contents if group != POSTERIOR}
    if others & {*SAMPLER_GROUPS, *DATA_GROUPS, *_FURTHER_GROUPS}:
        return True
    return POSTERIOR not in marked and (others <= {"prior"} or not _ARVIZ_ATTRIBUTES.isdisjoint(posterior_attrs))


def is_prior(group: str) -> bool:
    """Whether a group's draws come from the prior, and so are never the posterior's, however many they are."""
    return group in ("prior", "prior_predictive", "sample_stats_prior", "unconstrained_prior")


def flat_names(contents: Contents) -> FlatNames:
    """The name in a run of every variable. A variable and its warm-up share one."""
    flat: FlatNames = {}
    # The sampler's own statistics have the first claim on a name such as `divergent__`.
    first = ("sample_stats", MARKS_GROUP, POSTERIOR, "log_likelihood", *DATA_GROUPS)
    taken: set[Hashable] = set()
    for group in (*first, *sorted((g for g in contents if g not in first), key=lambda g: g.startswith(WARMUP))):
        for name, ours in _preferred_names(group, contents.get(group, ())).items():
            if group.startswith(WARMUP) and (group.removeprefix(WARMUP), name) in flat:
                flat[group, name] = flat[group.removeprefix(WARMUP), name]
                continue
            while ours in taken:
                ours = f"{group}_{ours}" if is_statistic(ours) else f"{ours}_{group.removesuffix('_data')}"
            taken.add(ours)
            flat[group, name] = ours
    return flat


def _preferred_names(group: str, names: Collection[Hashable]) -> dict[Hashable, Hashable]:
    if group == "sample_stats":
        # ArviZ kept the log-likelihood here in 2018.
        ours = statistic_names(map(str, names)) | {"log_likelihood": "log_lik"}
        return {name: ours[str(name)] for name in names}
    if group == "log_likelihood":
        return {n: n if is_log_likelihood(n) else "log_lik" if len(names) == 1 else f"log_lik_{n}" for n in names}
    if group in (*SAMPLER_GROUPS, *DATA_GROUPS):
        return {name: name for name in names}
    return {name: in_group(group, name) for name in names}


def place_in_arviz(name: Hashable, variable: xr.Variable) -> tuple[str, Hashable]:
    """The group and name that a run's variable has in ArviZ."""
    if is_mark(name):
        return MARKS_GROUP, name
    if isinstance(source := variable.attrs.get(SOURCE_ATTRIBUTE), str):
        group, _, theirs = source.partition("/")
        return group, theirs
    if (place := group_of(name)) is not None:
        return place
    if is_statistic(name):
        return "sample_stats", arviz_name(str(name))
    if DRAW not in variable.dims:
        return "observed_data", name
    return "log_likelihood" if is_log_likelihood(name) else POSTERIOR, name
