"""ArviZ's groups as one flat run."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, warn
from xrmcmc.io.arviz.names import (
    DATA_GROUPS,
    MARKS_ATTRIBUTE,
    MARKS_GROUP,
    POSTERIOR,
    SAMPLER_GROUPS,
    SOURCE_ATTRIBUTE,
    WARMUP,
    FlatNames,
    flat_names,
    has_arviz_groups,
    is_prior,
    place_in_arviz,
)
from xrmcmc.runs.conventions import CHAIN, DRAW, ENSEMBLE, MARKS, MARKS_COPY, WARMUP_REMOVED, group_of, in_group
from xrmcmc.runs.marks import mark_ensemble, mark_foreign, mark_warmup_removed

Variables = dict[Hashable, xr.Variable]


def is_arviz_tree(tree: object) -> bool:
    """Whether an object is a DataTree with ArviZ's groups."""
    if not isinstance(tree, xr.DataTree) or POSTERIOR not in tree.children:
        return False
    contents = {name: child.data_vars for name, child in tree.children.items()}
    return has_arviz_groups(contents, tree.children[POSTERIOR].attrs)


def from_arviz(data: Any) -> xr.Dataset:
    """Make a run from what ArviZ, PyMC or nutpie returns.

    Parameters
    ----------
    data
        A DataTree or an InferenceData with the group `posterior`.

    Returns
    -------
    xarray.Dataset
        Every group in one Dataset. Parameters and data keep their names, statistics end in `__`, and the
        log-likelihood is `log_lik`. A variable of any other group is `<group>__<name>__`, such as
        `posterior_predictive__y__`. Prior groups, and others whose draws are not the posterior's, lie along
        `<group>_chain` and `<group>_draw`. Warm-up has negative draw labels.

    Notes
    -----
    Arrays are shared with `data`, and stay lazy, unless there is warm-up to join; JAX arrays become NumPy's.
    If a whole chain or draw of the posterior is NaN, the run is not marked with `present__`, and `check` fails.
    Statistics or a log-likelihood that lack some of the posterior's draws are kept but not used, with a warning.

    Examples
    --------
    >>> posterior = xr.Dataset({"mu": (("chain", "draw"), np.zeros((4, 100)))})
    >>> prior = xr.Dataset({"mu": (("chain", "draw"), np.zeros((1, 30)))})
    >>> run = from_arviz(xr.DataTree.from_dict({"posterior": posterior, "prior": prior}))
    >>> run["mu"].dims, run["prior__mu__"].dims
    (('chain', 'draw'), ('prior_chain', 'prior_draw'))
    """
    if isinstance(data, xr.DataTree):
        groups = {node.relative_to(data): node.to_dataset() for node in data.subtree}
    elif callable(getattr(data, "groups", None)):
        groups = {name: data[name] for name in data.groups()}
    else:
        raise TypeError(f"Expected a DataTree or an InferenceData, not a {type(data).__name__}.")
    if POSTERIOR not in groups:
        others = first_few(name for name in groups if name != ".")
        raise ValueError(f"There is no group 'posterior', only {others or 'none'}. Sample first.")
    return flatten_groups(groups, flat_names({name: list(group) for name, group in groups.items()}), data.attrs)


def flatten_groups(groups: Mapping[str, xr.Dataset], flat: FlatNames, attrs: Mapping[Any, Any]) -> xr.Dataset:
    """Join into one run the variables that `flat` names. The group "." is the root of the tree."""
    posterior = groups[POSTERIOR]
    if DRAW not in posterior.dims:
        raise ValueError(f"The posterior has no dimension {DRAW!r}, only {first_few(posterior.dims) or 'none'}.")
    named = {
        group: {name: flat[group, name] for name in groups[group].data_vars if (group, name) in flat}
        for group in dict.fromkeys([*SAMPLER_GROUPS, *DATA_GROUPS, *groups])
        if group in groups
    }
    kept, early = _Gathered(posterior), _Gathered(groups.get(WARMUP + POSTERIOR, xr.Dataset()))
    for group, names in named.items():
        if names and not group.startswith(WARMUP) and (data := kept.on_its_draws(group, groups[group])) is not None:
            kept.add(group, data, names)
            named[group] = {}
    for group, names in named.items():
        twins = {name: ours for name, ours in names.items() if ours in kept.variables}
        kind = group.removeprefix(WARMUP)
        if twins and early.sizes.get(DRAW) and (data := early.on_its_draws(kind, groups[group])) is not None:
            early.add(kind, data, twins)
            names = {name: ours for name, ours in names.items() if name not in twins}
        if names and groups[group].sizes.get(DRAW) != 0:
            kept.add_with_own_draws(group, groups[group], list(names))
    if unused := [group for group in SAMPLER_GROUPS if named.get(group)]:
        warn(f"The chains or draws of {first_few(unused)} are not those of the posterior, so they are not used.")

    run = _prepend(early.dataset(), kept.dataset()) if early.variables else kept.dataset()
    run.attrs = {**attrs, **posterior.attrs}
    return _with_marks(run)


class _Gathered:
    """The variables and coordinates of some groups, renamed where they would clash."""

    def __init__(self, posterior: xr.Dataset) -> None:
        self.posterior = posterior
        self.variables: Variables = {}
        self.coords: Variables = {name: posterior.variables[name] for name in posterior.coords}
        self.sizes = dict(posterior.sizes)

    def on_its_draws(self, group: str, data: xr.Dataset) -> xr.Dataset | None:
        """The group at the posterior's chains and draws, or None if it has draws of its own."""
        if is_prior(group):
            return None
        for dim in (CHAIN, DRAW):
            if dim not in data.dims or (dim in self.posterior.dims and self._agrees(data, dim)):
                continue
            if group not in SAMPLER_GROUPS or dim not in self.posterior.indexes or dim not in data.indexes:
                return None
            ours, theirs = self.posterior.indexes[dim], data.indexes[dim]
            if not (theirs.is_unique and ours.isin(theirs).all()):
                return None
            data = data.sel({dim: ours})  # Only the posterior was thinned.
        return data

    def _agrees(self, data: xr.Dataset, name: Hashable) -> bool:
        """Whether a dimension or coordinate of a group can be the one of that name in the run."""
        if name in data.coords and name in self.coords:
            return data.variables[name].equals(self.coords[name])
        return name not in self.sizes or data.sizes.get(name) == self.sizes[name]

    def add(self, group: str, data: xr.Dataset, names: Mapping[Hashable, Hashable]) -> None:
        own = [name for name in dict.fromkeys([*data.dims, *data.coords]) if name not in (CHAIN, DRAW)]
        clashing = {name for name in own if not self._agrees(data, name)}
        clashing |= {n for n in data.coords if n in self.coords and not clashing.isdisjoint(data.variables[n].dims)}
        if clashing:
            data = data.rename({name: f"{name}_{group}" for name in clashing})
        for name, ours in names.items():
            self.variables[ours] = variable = _in_numpy(data.variables[name])
            if _needs_source(group, name, ours, variable):
                variable.attrs = {**variable.attrs, SOURCE_ATTRIBUTE: f"{group}/{name}"}
        self.coords = {name: data.variables[name] for name in data.coords} | self.coords
        self.sizes = dict(data.sizes) | self.sizes

    def add_with_own_draws(self, group: str, data: xr.Dataset, names: list[Hashable]) -> None:
        data = data.rename({dim: f"{group}_{dim}" for dim in (CHAIN, DRAW) if dim in data.dims or dim in data.coords})
        self.add(group, data, {name: in_group(group, name) for name in names})

    def dataset(self) -> xr.Dataset:
        # Constant data may be named after a dimension.
        variables = {f"{name}_data" if name in self.coords else name: v for name, v in self.variables.items()}
        return xr.Dataset(variables, self.coords)


def _in_numpy(variable: xr.Variable) -> xr.Variable:
    """A shallow copy, whose values are NumPy's unless they are dask's or pandas'."""
    is_jax = variable.chunks is None and type(variable.data).__module__.startswith("jax")
    return variable.copy(deep=False, data=variable.to_numpy() if is_jax else None)


def _needs_source(group: str, name: Hashable, ours: Hashable, variable: xr.Variable) -> bool:
    if group == "log_likelihood" and str(ours).startswith("log_lik_"):
        return True  # It shows that these are parts of one likelihood.
    if ours in MARKS or group == MARKS_GROUP or (group == "sample_stats" and group_of(ours) is None):
        return False
    return (group, name) != place_in_arviz(ours, variable)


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
                variable = (variable.astype(float) if variable.dtype == bool else variable).pad({DRAW: (count, 0)})
            variable.attrs = dict(run.variables[name].attrs)
            if variable.chunks is not None:
                variable = variable.chunk({DRAW: -1})
        variables[name] = variable
    variables[DRAW] = xr.Variable(DRAW, np.concatenate([np.arange(-count, 0), run[DRAW].values]), run[DRAW].attrs)
    return xr.Dataset(variables).set_coords(list(run.coords))


def _with_marks(run: xr.Dataset) -> xr.Dataset:
    for name in (*MARKS, MARKS_COPY):
        if name in run.variables:
            run.variables[name].load()
    if MARKS_COPY in run.data_vars:
        run = run.set_coords(MARKS_COPY)
    # ArviZ takes an emcee run whole, with its burn-in.
    usual = ENSEMBLE if run.attrs.get("inference_library") == "emcee" else WARMUP_REMOVED
    marks = str(run.attrs.pop(MARKS_ATTRIBUTE, usual)).split()
    if WARMUP_REMOVED in marks:
        run = mark_warmup_removed(run)
    return mark_foreign(mark_ensemble(run) if ENSEMBLE in marks else run)
