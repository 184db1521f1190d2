"""Turning whatever holds draws into flat runs, and results back into the same kind of container."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, TypeAlias

import pandas as pd
import xarray as xr

from xrmcmc.engine.results import under_variants
from xrmcmc.errors import for_each_variant, require_choice
from xrmcmc.io.arviz.read import from_arviz, is_arviz_tree
from xrmcmc.io.formats.dataframe import from_dataframe
from xrmcmc.io.tables.names import spellings
from xrmcmc.runs.conventions import DRAW, LOG_WEIGHT, PARETO_K, STATISTICS_ATTRIBUTE, VARIANT
from xrmcmc.runs.description import describe
from xrmcmc.runs.operations import indexing, selection
from xrmcmc.runs.operations.piping import with_evidence_of
from xrmcmc.runs.variants import grouping
from xrmcmc.runs.variants.keys import without_factors

Container: TypeAlias = xr.Dataset | xr.DataArray | xr.DataTree | pd.DataFrame
Flat = xr.Dataset | dict[str, xr.Dataset]
_UNNAMED = "x"


def flatten(data: Any) -> Flat:
    """One flat Dataset or, for a tree of variants, one per child."""
    if isinstance(data, xr.Dataset):
        return data
    if isinstance(data, xr.DataArray):
        return data.to_dataset(name=_name_of(data))
    if isinstance(data, pd.DataFrame):
        return from_dataframe(data)
    if not isinstance(data, xr.DataTree):
        raise TypeError(
            f"Draws need a Dataset, DataArray, DataTree or DataFrame, not {type(data).__name__}. "
            "See from_arrays, from_arviz, from_emcee and load."
        )
    if is_arviz_tree(data):
        return from_arviz(data)
    if not data.children:
        has_siblings = data.parent is not None and is_arviz_tree(data.parent) and "sample_stats" in data.parent.children
        return data.to_dataset().assign_attrs({STATISTICS_ATTRIBUTE: "sample_stats"} if has_siblings else {})
    runs = {}
    for name, child in data.children.items():
        run = flatten(child)
        run = run if isinstance(run, dict) else without_factors(run)  # The children's tables must have one form.
        runs.update({f"{name}/{inner}": each for inner, each in run.items()} if isinstance(run, dict) else {name: run})
    return runs


def _name_of(array: xr.DataArray) -> Any:
    name = _UNNAMED if array.name is None else array.name
    return f"{name}_" if name in array.coords or name in array.dims else name


def apply(data: Container, function: Callable[[xr.Dataset], Any], join: Callable[[dict], Any] | None = None) -> Any:
    """Call a function of one flat Dataset. A tree's results are joined: by default, into a tree or a table."""
    return over(flatten(data), function, join)


def over(runs: Flat, function: Callable[[xr.Dataset], Any], join: Callable[[dict], Any] | None = None) -> Any:
    if isinstance(runs, dict):
        return (join or join_results)(for_each_variant(function, runs))
    return function(runs)


def apply_alike(data: Container, function: Callable[[xr.Dataset], xr.Dataset]) -> Any:
    """Like `apply`, but a DataArray gives a DataArray."""
    return _alike(data, apply(data, function))


def _alike(data: Container, result: Any) -> Any:
    if not isinstance(data, xr.DataArray):
        return result
    # An array keeps its weights only as a coordinate.
    return result.set_coords([name for name in (LOG_WEIGHT, PARETO_K) if name in result and name != data.name])[
        _name_of(data)
    ].rename(data.name)


def join_results(results: Mapping[str, Any]) -> Any:
    first = next(iter(results.values()))
    if isinstance(first, pd.DataFrame):
        return type(first)(under_variants(results))
    return xr.DataTree.from_dict(
        {name: result.to_dataset() if isinstance(result, xr.DataArray) else result for name, result in results.items()}
    )


def select(data: Container, names: list[Hashable], regex: str | None, exclude: list[Hashable]) -> Any:
    """In a tree, a name need only be in some variant, and variants with none of the names drop out."""
    runs, choices = flatten(data), partial(selection.Choices, spellings=spellings)
    if isinstance(runs, dict):
        return join_results(selection.select_in_each(for_each_variant(choices, runs), names, regex, exclude))
    return _alike(data, selection.select_in_each({"": choices(runs)}, names, regex, exclude)[""])


def index(data: Container, indexers: Mapping[Any, Any], *, by_label: bool, **options: Any) -> Any:
    """In a tree, `variant` chooses among the children, and any other name need only be in some of them."""
    runs = flatten(data)
    if not isinstance(runs, dict):
        return _alike(data, indexing.indexed(runs, indexers, by_label=by_label, **options))
    children = xr.DataArray(list(runs), {VARIANT: list(runs)})
    if VARIANT in indexers:
        children = (children.sel if by_label else children.isel)({VARIANT: indexers[VARIANT]})
    runs = {name: runs[name] for name in children.values.ravel().tolist()}
    known = dict.fromkeys(name for run in runs.values() for name in indexing.indexable(run, by_label))
    for name in indexers:
        require_choice("dimension", name, [VARIANT, *known])

    def own(run: xr.Dataset) -> xr.Dataset:
        has = indexing.indexable(run, by_label)
        applying = {name: wanted for name, wanted in indexers.items() if name in has and name != VARIANT}
        return indexing.indexed(run, applying, by_label=by_label, **options)

    results = for_each_variant(own, runs)
    return join_results(results) if children.ndim else results[children.item()]


def pipe(data: Container, function: Callable[[Any], Any]) -> tuple[Any, bool]:
    """A function's result for the run, or for each of a tree's, and whether that holds draws."""
    if isinstance(data, xr.DataArray):
        result = function(data)
        return result, _holds_draws(result)

    def keeping_evidence(run: xr.Dataset) -> Any:
        result = function(run)
        if not _holds_draws(result) or isinstance(result, xr.DataTree):
            return result
        return with_evidence_of(run, flatten(result))  # type: ignore[arg-type]

    results = over(flatten(data), keeping_evidence, dict)
    if isinstance(results, dict) and results and all(map(_holds_draws, results.values())):
        return join_results(results), True
    return results, _holds_draws(results)


def _holds_draws(data: Any) -> bool:
    if isinstance(data, xr.Dataset | xr.DataArray):
        return DRAW in data.dims or (DRAW in data.coords and data[DRAW].ndim > 0)
    return isinstance(data, xr.DataTree)


def groupby(data: Container, names: list[Hashable]) -> Any:
    """A tree is grouped by variant already."""
    if VARIANT in names and isinstance(data, xr.DataTree) and isinstance(flatten(data), dict):
        others = [name for name in names if name != VARIANT]
        return groupby(data, others) if others else data
    return apply_alike(data, partial(grouping.groupby, wanted=names))


def as_saved(data: Container) -> Any:
    """Flattening a tree would lose groups such as the prior."""
    return data if isinstance(data, xr.DataTree) else flatten(data)


def as_log_likelihood(data: Container) -> Container:
    """A criterion takes a DataArray for the log-likelihood, unless it is named as a deviance."""
    return data.rename("log_lik") if isinstance(data, xr.DataArray) and data.name != "deviance" else data


def with_models(data: Container, function: Callable[[xr.Dataset, Any], Any], models: Any) -> Any:
    """Call a function of a run and its model. Each child of a tree learns its name, to find its model by."""
    runs = flatten(data)
    if not isinstance(runs, dict):
        return function(runs, models)
    if models is not None and not isinstance(models, Mapping):
        raise ValueError("Variants need a model each. Pass a dict from the variant's name to its model.")
    named = {name: run.assign_coords({VARIANT: name}) for name, run in runs.items()}
    return join_results(for_each_variant(lambda run: function(run, models).drop_vars(VARIANT), named))


def described(data: Container) -> list[str]:
    """A repr must not raise, so what cannot be a run says why."""
    try:
        runs = flatten(data)
        if isinstance(runs, dict):
            return [line for name, run in runs.items() for line in (f"{name}:", *(f"  {x}" for x in describe(run)))]
        return describe(runs)
    except ValueError as error:
        return [str(error)]
