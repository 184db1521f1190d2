"""Posterior predictive draws."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.engine.functions import NothingToCompute, for_each_run
from xrmcmc.engine.notices import announce_runs
from xrmcmc.errors import require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.operations.trimming import without_marked_warmup
from xrmcmc.runs.variables import element_dims

GENERATOR = "rng"


def predict(
    run: xr.Dataset,
    function: Callable[..., Any],
    *,
    seed: Any = None,
    dims: str | Sequence[str] | None = None,
    name: str = "predicted",
) -> xr.DataArray:
    runs = Runs(without_marked_warmup(with_kept_draws(run)))
    kept = runs.data
    parameters = inspect.signature(function).parameters
    if next(iter(parameters), None) in (None, *kept.variables) and GENERATOR not in parameters:
        raise ValueError(
            "predict() needs a function of a generator and named variables, such as lambda rng, mu: rng.normal(mu)."
        )
    generator = GENERATOR if GENERATOR in parameters else next(iter(parameters))
    arguments = [
        argument
        for argument, parameter in parameters.items()
        if argument != generator and (argument in kept.variables or parameter.default is parameter.empty)
    ]
    for argument in arguments:
        require_choice("argument of the predictive function", argument, list(kept.variables))
    # Each draw is a separate call, so what it needs is read first.
    unneeded = [key for key in kept.data_vars if key not in arguments and not names.is_mark(key)]
    needed = runs.holding(kept.drop_vars(unneeded).assign_coords({CHAIN: kept[CHAIN]}).compute())
    simulate = partial(
        _simulate,
        function,
        generator,
        arguments,
        seed,
        [dims] if isinstance(dims, str) else dims,
        {*kept.variables, *kept.sizes},
    )
    announce_runs(runs)
    result = for_each_run(needed, simulate)
    names.require_free([name], {*kept.sizes, *kept.coords, *result.dims})
    predicted = marked_like(kept.assign({name: result}), runs)
    return (predicted.set_coords(names.LOG_WEIGHT) if runs.is_weighted else predicted)[name]


def _simulate(
    function: Callable[..., Any],
    generator: str,
    arguments: list[str],
    seed: Any,
    dims: Sequence[Hashable] | None,
    taken: set[Hashable],
    run: xr.Dataset,
) -> xr.DataArray:
    shape = run.sizes[CHAIN], run.sizes[DRAW]
    fixed: dict[str, Any] = {generator: np.random.default_rng(seed)}
    drawn, valid = {}, np.ones(shape, np.bool_)
    for argument in arguments:
        variable = run[argument].variable
        if CHAIN in variable.dims or DRAW in variable.dims:
            own = {dim: variable.sizes[dim] for dim in element_dims(variable)}
            values = drawn[argument] = variable.set_dims({CHAIN: shape[0], DRAW: shape[1], **own}).values.view()
            if values.dtype.kind == "f":
                valid &= ~np.isnan(values).any(axis=tuple(range(2, values.ndim)))
        else:
            values = variable.values.view()
            fixed[argument] = values[()]
        values.flags.writeable = False
    places = np.argwhere(valid)
    if not len(places):
        raise NothingToCompute(f"Every draw of {arguments} holds a NaN, so nothing can be predicted.")
    results = [
        function(**fixed, **{key: v[chain, draw] for key, v in drawn.items()}) for chain, draw in places.tolist()
    ]
    if isinstance(results[0], Mapping) or len({np.shape(result) for result in results}) > 1:
        raise ValueError("The predictive function must return a number, or an array of the same shape every time.")
    stacked = np.array(results)
    if valid.all():
        data = stacked.reshape(shape + stacked.shape[1:])
    else:
        data = np.full(shape + stacked.shape[1:], np.nan)
        data[valid] = stacked
    own_dims = _dims_of_result(stacked.shape[1:], dims, [run[argument].variable for argument in arguments], taken)
    all_dims = (CHAIN, DRAW, *own_dims)
    return xr.DataArray(data, {dim: run[dim] for dim in all_dims if dim in run.coords}, all_dims)


def _dims_of_result(
    shape: tuple[int, ...], given: Sequence[Hashable] | None, arguments: list[xr.Variable], taken: set[Hashable]
) -> Sequence[Hashable]:
    """The dimensions given, or else those of the arguments that have this shape, if they agree."""
    if given is not None:
        if len(given) != len(shape):
            raise ValueError(f"dims={given!r} does not fit predictions of shape {shape}.")
        return given
    fitting = {element_dims(v) for v in arguments if tuple(v.sizes[dim] for dim in element_dims(v)) == shape}
    if len(fitting) == 1:
        return fitting.pop()
    numbered = [f"predicted_dim_{axis}" for axis in range(len(shape))]
    names.require_free(numbered, taken)
    return numbered
