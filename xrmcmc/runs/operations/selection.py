"""Choosing the variables and elements that statistics cover."""

import re
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.labels import element_labels, labels_along
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.marks import write_marks
from xrmcmc.runs.variables import covered_names, element_dims, with_draws

# Each chosen variable with the positions of its chosen elements, in C order; None for all of them.
Choice = dict[Hashable, list[int] | None]


def owners(labels: Iterable[str], variables: Container[Hashable]) -> list[tuple[Hashable, str]]:
    """Each variable that one of these labels may be an element of, with that label."""
    starts = [(label[: bracket.start()], label) for label in labels for bracket in re.finditer(r"\[", label)]
    return [(name, label) for name, label in starts if name in variables]


class Choices:
    """What can be selected in a run. `spellings` gives the labels that a file's name for an element may stand for."""

    def __init__(self, run: xr.Dataset, spellings: Callable[[str], Iterable[str]]) -> None:
        self.runs, self._spellings = Runs(run), spellings
        self.variables = {name: v for name, v in with_draws(self.runs.data).items() if not names.is_mark(name)}
        self._positions: dict[Hashable, dict[str, int]] = {}

    def labels(self, name: Hashable) -> dict[str, int]:
        if name not in self._positions:
            labels = element_labels(self.runs.data, name, element_dims(self.variables[name], self.runs.dims))
            self._positions[name] = {label: position for position, label in enumerate(labels)}
        return self._positions[name]

    def owners(self, wanted: Hashable) -> list[tuple[Hashable, str]]:
        return owners(self._spellings(wanted) if isinstance(wanted, str) else (), self.variables)

    def find(self, wanted: Hashable) -> tuple[Hashable, int | None] | None:
        """The variable of this name; or an element's variable and position; or None."""
        if wanted in self.variables:
            return wanted, None
        return next(((n, self.labels(n)[label]) for n, label in self.owners(wanted) if label in self.labels(n)), None)

    def choice(self, wanted: Iterable[Hashable]) -> Choice:
        """Those of the wanted that this run has."""
        chosen: Choice = {}
        for name, position in filter(None, map(self.find, wanted)):
            if position is None:
                chosen[name] = None
            elif (own := chosen.setdefault(name, [])) is not None:
                own.append(position)
        return chosen


def select(run: xr.Dataset, variables: Sequence[Hashable]) -> xr.Dataset:
    """A run whose statistics cover only these variables."""
    return _with_only(Runs(run), dict.fromkeys(variables))


def select_in_each(
    each: Mapping[str, Choices], wanted: Sequence[Hashable], regex: str | None, exclude: Sequence[Hashable]
) -> dict[str, xr.Dataset]:
    """The selection from each run that has any of it. A name need only be in some run."""
    variables = list(dict.fromkeys(name for choices in each.values() for name in choices.variables))
    if not (wanted or exclude) and regex is None:
        offered = first_few(variables, shown=12)
        raise ValueError(f"Name the variables to select, or give regex= or exclude=. Choose from {offered}.")
    for name in (*wanted, *exclude):
        if not any(choices.find(name) for choices in each.values()):
            _refuse(name, each.values(), variables)
    wanted, selected = [*wanted, *([] if regex is None else _matching(variables, regex))], {}
    for key, choices in each.items():
        chosen = choices.choice(wanted or covered_names(choices.runs.data))
        for name, positions in (left_out := choices.choice(exclude)).items():
            if name in chosen:
                own = range(len(choices.labels(name))) if chosen[name] is None else chosen[name]
                chosen[name] = [] if positions is None else np.array(own)[~np.isin(own, positions)].tolist()  # type: ignore[arg-type]
        if chosen := {name: positions for name, positions in chosen.items() if positions != []}:
            # Leaving out a parameter is no reason to lose the log-likelihood.
            spared = [n for n in choices.variables if not wanted and names.is_log_likelihood(n) and n not in left_out]
            selected[key] = _with_only(choices.runs, chosen, spared)
    if not selected:
        raise ValueError("exclude= leaves nothing to select.")
    return selected


def _refuse(wanted: Hashable, each: Iterable[Choices], variables: list[Hashable]) -> None:
    for choices in each:
        for name, _ in choices.owners(wanted):
            require_choice("element", wanted, choices.labels(name))
    require_choice("variable", wanted, variables)


def _matching(variables: Sequence[Hashable], regex: str) -> list[Hashable]:
    try:
        found = [name for name in variables if re.search(regex, str(name)) and _is_meant(name, str(regex))]
    except re.error as error:
        raise ValueError(f"regex={regex!r} is not a regular expression: {error}.") from None
    if not found:
        raise ValueError(f"No variable matches {regex!r}. Choose from {first_few(variables, shown=12)}.")
    return found


def _is_meant(name: Hashable, pattern: str) -> bool:
    """What is skipped unless selected is reached only by a pattern that spells it out."""
    return names.is_summarised(name) or ("__" if names.is_statistic(name) else "lik") in pattern


def _with_only(runs: Runs, chosen: Choice, spared: Sequence[Hashable] = ()) -> xr.Dataset:
    """Keep the chosen variables, and what is never summarised unasked: data, marks and sampler statistics."""
    run, drawn = runs.data, with_draws(runs.data)
    riders = [
        name
        for name in run.data_vars
        if name not in chosen
        and (name not in drawn or name in spared or (names.is_statistic(name) and name != names.LOG_DENSITY))
    ]
    result = run[[*chosen, *riders]].copy()
    for name, positions in chosen.items():
        if positions is not None:
            result = _with_elements(result, name, list(dict.fromkeys(positions)), runs)[[*chosen, *riders]]
    for name in (*chosen, *riders):
        if not names.is_summarised(name) and name in drawn:
            others = {key: value for key, value in drawn[name].attrs.items() if key != names.SELECTED_ATTRIBUTE}
            result.variables[name].attrs = others | ({names.SELECTED_ATTRIBUTE: "yes"} if name in chosen else {})
    return marked_like(result, runs)


def _with_elements(run: xr.Dataset, name: Hashable, positions: list[int], runs: Runs) -> xr.Dataset:
    """Some elements lie along a dimension of their own, since other variables may share the old ones."""
    if names.is_statistic(name) and not names.group_of(name):
        raise ValueError(f"check() needs all of {name!r}, so select it whole.")
    variable, new = run.variables[name], f"{name}_element"
    dims = element_dims(variable, runs.dims)
    names.require_free([] if dims == (new,) else [new], {*run.variables, *run.sizes})
    places = np.unravel_index(positions, [variable.sizes[dim] for dim in dims])
    if len(dims) == 1 and (own := labels_along(run, dims[0])).nlevels == 1:
        labels = np.asarray(own[places[0]])
    else:
        every = element_labels(run, name, dims)
        labels = np.array([every[position][len(str(name)) + 1 : -1] for position in positions])
    if len(dims) == 1:  # dask is far quicker with a plain list.
        cut = variable.isel({dims[0]: places[0]})
        cut = xr.Variable([new if dim == dims[0] else dim for dim in cut.dims], cut.data, cut.attrs)
    else:
        cut = variable.isel({dim: xr.Variable(new, own) for dim, own in zip(dims, places)})
    return run.drop_vars([name, new], errors="ignore").assign({name: cut}).assign_coords({new: labels})


def marked_like(result: xr.Dataset, runs: Runs) -> xr.Dataset:
    """Other variables of the same runs, with the runs' marks written out, as they may no longer show them."""
    if runs.marks.gained is not None or not {*runs.dims, names.CHAIN} <= set(result.sizes):
        return result
    return write_marks(result, runs.marks)
