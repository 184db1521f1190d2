"""What the user gives for each element: its label, a reference value, or a predictor."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.criticism.matching import aligned_along
from xrmcmc.errors import first_few, require_choice
from xrmcmc.plots.drawing.lettering import followed_by, written
from xrmcmc.plots.selection.elements import LARGEST, Element, Source, gathered
from xrmcmc.runs.conventions import DRAW, VARIANT, is_statistic
from xrmcmc.runs.labels import labels_along
from xrmcmc.runs.variables import element_dims


def along_elements(source: Source, name: Hashable, given: Any, what: str) -> xr.Variable:
    """Values along some of a variable's dimensions, in the order of its labels.

    `given` names data of the run, or is a number or an array. `what` is the option's name, for errors.
    """
    run, variable = source.run, source.numbers(name)
    sizes = {dim: variable.sizes[dim] for dim in element_dims(variable)}
    if isinstance(given, str):
        data = [key for key, v in run.variables.items() if DRAW not in v.dims and not is_statistic(key)]
        require_choice(f"name in {what}=", given, dict.fromkeys([*sizes, *data]))
        given = xr.DataArray(labels_along(run, given), dims=given) if given in sizes else run[given]
    if not isinstance(given, xr.DataArray):
        given = _labelled(given, sizes, run, f"{what}= is shaped {np.shape(given)}, but {name!r} is")
    for dim in given.dims:
        if dim in sizes:
            given = aligned_along(given, dim, run, dim, f"{what}= and {name!r}") if dim in run.sizes else given
        elif dim in given.indexes and (dim == VARIANT or (dim in run.coords and not run[dim].ndim)):
            label = run[dim].item() if dim in run.coords else source.name
            require_choice(f"{dim} for {what}=", label, given.indexes[dim])
            given = given.sel({dim: label})
        else:
            raise ValueError(f"{what}= lies along {dim!r}, but {name!r} lies along {first_few(sizes) or 'nothing'}.")
    return given.variable


def _labelled(given: Any, sizes: Mapping[Hashable, int], run: xr.Dataset, mismatch: str) -> xr.DataArray:
    values = np.asarray(given)
    if not values.ndim:
        return xr.DataArray(values)
    dims = list(sizes)
    if values.shape != tuple(sizes.values()):
        dims = [dim for dim, size in sizes.items() if values.shape == (size,)]
        if len(dims) != 1:
            raise ValueError(f"{mismatch} {dict(sizes)}. Give a DataArray, which names its dimensions.")
    has_labels = isinstance(given, pd.Series) and set(given.index) == set(labels_along(run, dims[0]))
    return xr.DataArray(values, {dims[0]: given.index.to_numpy()} if has_labels else None, dims)


def per_element(source: Source, name: Hashable, values: xr.Variable) -> np.ndarray:
    """A result of `along_elements`, repeated to give one value for each element."""
    variable = source.numbers(name)
    return values.set_dims({dim: variable.sizes[dim] for dim in element_dims(variable)}).values.ravel()


def as_drawable(values: Any, what: str) -> np.ndarray:
    """Numbers, with NaN for any that no axis can show."""
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{what}= must hold numbers, not {first_few(map(repr, np.ravel(values).tolist()))}.") from None
    return np.where(abs(numbers) <= LARGEST, numbers, np.nan)


def references_of(by_name: Mapping[str, Source], elements: Sequence[Element], reference: Any) -> dict[Element, float]:
    """The reference value of each element that has one."""
    if reference is None:
        return {}

    @cache
    def of_variable(variant: str, name: Hashable) -> np.ndarray:
        given = reference[name] if isinstance(reference, Mapping) else reference
        values = along_elements(by_name[variant], name, given, "reference")
        return as_drawable(per_element(by_name[variant], name, values), "reference")

    found = {}
    for element in elements:
        if not isinstance(reference, Mapping) or (element.variable in reference and not _is_named(element, reference)):
            found[element] = float(of_variable(element.variant, element.variable)[element.position])
        elif element.label in reference:
            found[element] = as_drawable(reference[element.label], "reference").item()
    _require_some(found, "reference", reference, elements)
    return {element: value for element, value in found.items() if not np.isnan(value)}


def _is_named(element: Element, given: Mapping[Any, Any]) -> bool:
    """Whether there is an entry for this element, which comes before any for its whole variable."""
    return element.label != str(element.variable) and element.label in given


def _require_some(found: Mapping[Any, Any], what: str, given: Any, elements: Sequence[Element]) -> None:
    if not found:
        drawn = first_few(dict.fromkeys(element.label for element in elements), shown=8)
        raise ValueError(f"{what}= names {first_few(given) or 'nothing'}, but the picture shows {drawn}.")


def names_of(by_name: Mapping[str, Source], elements: Sequence[Element], labels: Any) -> dict[str, str]:
    """What to write for each element that `labels=` renames."""
    if labels is None:
        return {}
    first = {element.label: element for element in reversed(elements)}
    order = list(dict.fromkeys(element.label for element in elements))
    if isinstance(labels, str):
        return _from_data(by_name, list(first.values()), labels)
    if isinstance(labels, Mapping | pd.Series):
        labels = dict(labels)
        found = {
            label: followed_by(written(str(labels[e.variable])), label.removeprefix(str(e.variable)))
            for label, e in first.items()
            if e.variable in labels
        }
        found |= {label: written(str(labels[label])) for label in order if label in labels}
        _require_some(found, "labels", labels, elements)
        return found
    texts = list(map(labels, order)) if callable(labels) else np.ravel(labels).tolist()
    if len(texts) != len(order):
        raise ValueError(f"labels= has {len(texts):,} labels for {len(order):,} elements. Give one each, or a dict.")
    return {label: written(str(text)) for label, text in zip(order, texts)}


def _from_data(by_name: Mapping[str, Source], elements: Sequence[Element], name: str) -> dict[str, str]:
    """Labels from a coordinate, for the variables that lie along it. They are data, and so hold no formulas."""
    found: dict[str, str] = {}
    choices = (
        key for each in by_name.values() for key, v in each.run.variables.items() if v.ndim and DRAW not in v.dims
    )
    require_choice("coordinate in labels=", name, dict.fromkeys(choices))
    for (variant, variable), own in gathered(elements, lambda element: (element.variant, element.variable)).items():
        source = by_name[variant]
        dims = source.run.variables[name].dims if name in source.run.variables else ()
        if dims and set(dims) == set(element_dims(source.numbers(variable))):
            texts = per_element(source, variable, source.run.variables[name])
            found |= {e.label: str(texts[e.position]) for e in own}
    _require_some(found, "labels", [name], elements)
    return found
