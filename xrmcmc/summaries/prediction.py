"""Posterior predictive draws."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import require_choice
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.crossing import survey_of
from xrmcmc.runs.prepare import element_dims, without_marked_warmup
from xrmcmc.runs.selection import for_each_run
from xrmcmc.runs.survey import Survey

GENERATOR = "rng"


def predict(
    run: xr.Dataset,
    function: Callable[..., Any],
    *,
    seed: Any = None,
    dims: str | Sequence[str] | None = None,
    name: str = "predicted",
) -> xr.DataArray:
    kept = without_marked_warmup(survey_of(run).run)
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
    marks = [key for key in kept.data_vars if names.is_statistic(key)]
    # Each draw is a separate call, so what it needs is read first.
    needed = kept[[*arguments, *marks]] if any(CHAIN in kept[key].dims for key in arguments + marks) else kept
    simulate = partial(_simulate, function, generator, arguments, seed, [dims] if isinstance(dims, str) else dims)
    result = kept.assign({name: for_each_run(Survey(needed.compute()), simulate)})[name]
    if Survey(kept).seen is not None:
        result = names.mark_padded(result.to_dataset())[name]
    return result


def _simulate(
    function: Callable[..., Any],
    generator: str,
    arguments: list[str],
    seed: Any,
    dims: Sequence[Hashable] | None,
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
        raise ValueError(f"Every draw of {arguments} holds a NaN, so nothing can be predicted.")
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
    own_dims = _dims_of_result(stacked.shape[1:], dims, [run[argument].variable for argument in arguments])
    all_dims = (CHAIN, DRAW, *own_dims)
    return xr.DataArray(data, {dim: run[dim] for dim in all_dims if dim in run.coords}, all_dims)


def _dims_of_result(
    shape: tuple[int, ...], given: Sequence[Hashable] | None, arguments: list[xr.Variable]
) -> Sequence[Hashable]:
    """The dimensions given, or else those of the arguments that have this shape, if they agree."""
    if given is not None:
        if len(given) != len(shape):
            raise ValueError(f"dims={given!r} does not fit predictions of shape {shape}.")
        return given
    fitting = {element_dims(v) for v in arguments if tuple(v.sizes[dim] for dim in element_dims(v)) == shape}
    return fitting.pop() if len(fitting) == 1 else [f"predicted_dim_{axis}" for axis in range(len(shape))]
