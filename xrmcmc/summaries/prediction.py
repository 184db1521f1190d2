"""Posterior predictive draws."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from xrmcmc.engine.functions import NothingToCompute, for_each_run
from xrmcmc.engine.notices import announce_runs
from xrmcmc.errors import require_choice
from xrmcmc.progress import Progress
from xrmcmc.runs import conventions as names
from xrmcmc.runs.conventions import CHAIN, DRAW
from xrmcmc.runs.layout import Runs, with_kept_draws
from xrmcmc.runs.operations.selection import marked_like
from xrmcmc.runs.operations.trimming import without_marked_warmup
from xrmcmc.runs.variables import element_dims, element_shape

GENERATOR = "rng"
Seeded = Callable[[np.random.Generator], Callable[..., Any]]  # Gives a function of variables by name.


class Simulator(NamedTuple):
    """How a model draws one of its observed variables."""

    seeded: Seeded
    arguments: Mapping[str, tuple[int, ...]]  # With their shapes.
    coords: Mapping[str, np.ndarray]  # Of the result's dimensions, in order.


def predict(
    run: xr.Dataset,
    function: Callable[..., Any] | Mapping[str, Simulator],
    *,
    seed: Any = None,
    dims: str | Sequence[str] | None = None,
    name: str = "predicted",
    progress: bool = True,
) -> xr.DataArray | xr.Dataset:
    runs = Runs(without_marked_warmup(with_kept_draws(run)))
    kept = runs.data
    if isinstance(function, Mapping):
        if dims is not None:
            raise ValueError("A model gives its predictions their dimensions. Leave out dims=.")
        announce_runs(runs)
        shared = int(np.random.default_rng(seed).integers(2**63))
        if name in function or len(function) == 1:
            return _by_model(runs, function.get(name) or next(iter(function.values())), shared, name, progress)
        if name != "predicted":
            require_choice("observed variable", name, function)
        return xr.Dataset({key: _by_model(runs, each, shared, key, progress) for key, each in function.items()})
    if not callable(function):
        raise TypeError(
            f"predict() takes a function, a PyMC model or a Model.from_numpyro, not {type(function).__name__}."
        )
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
    announce_runs(runs)
    dims = [dims] if isinstance(dims, str) else dims
    return _predicted(runs, lambda rng: partial(function, **{generator: rng}), arguments, seed, dims, name, progress)


def _by_model(runs: Runs, simulator: Simulator, seed: int, name: str, progress: bool) -> xr.DataArray:
    """The model may have other data than the run had, so its labels replace the run's."""
    kept = runs.data
    for argument, shape in simulator.arguments.items():
        if argument not in kept.data_vars:
            raise ValueError(f"The run has no draws of {argument}. Pass the model that it came from.")
        if (found := tuple(element_shape(kept.variables[argument], runs.dims))) != shape:
            raise ValueError(f"{argument} has shape {found} in the run, but {shape} in the model. They must agree.")
    needed = kept.drop_vars(
        [
            key
            for key in kept.data_vars
            if key not in {*simulator.arguments, names.LOG_WEIGHT} and not names.is_mark(key)
        ]
    )
    needed = needed.drop_vars([dim for dim in simulator.coords if dim in needed.coords])
    runs = runs.holding(needed)
    arguments, dims = list(simulator.arguments), list(simulator.coords)
    predicted = _predicted(runs, simulator.seeded, arguments, seed, dims, name, progress)
    return predicted.assign_coords(simulator.coords)


def _predicted(
    runs: Runs, seeded: Seeded, arguments: list[str], seed: Any, dims: Sequence[str] | None, name: str, progress: bool
) -> xr.DataArray:
    kept = runs.data
    # Each draw is a separate call, so what it needs is read first.
    unneeded = [key for key in kept.data_vars if key not in arguments and not names.is_mark(key)]
    needed = runs.holding(kept.drop_vars(unneeded).assign_coords({CHAIN: kept[CHAIN]}).compute())
    done, total, taken = count(1), sum(layout.size for layout in runs.layouts), {*kept.variables, *kept.sizes}
    with Progress(progress, "draws") as bar:

        def note_draw() -> None:
            bar.draw(next(done), total, f"simulating {name}")

        result = for_each_run(needed, partial(_simulate, seeded, arguments, seed, dims, taken, note_draw))
        bar.outcome = "complete"
    result = result.assign_attrs({names.SIMULATED_ATTRIBUTE: 1})
    names.require_free([name], {*kept.sizes, *kept.coords, *result.dims})
    predicted = marked_like(kept.assign({name: result}), runs)
    return (predicted.set_coords(names.LOG_WEIGHT) if runs.is_weighted else predicted)[name]


def _simulate(
    seeded: Seeded,
    arguments: list[str],
    seed: Any,
    dims: Sequence[Hashable] | None,
    taken: set[Hashable],
    note_draw: Callable[[], None],
    run: xr.Dataset,
) -> xr.DataArray:
    shape = run.sizes[CHAIN], run.sizes[DRAW]
    function = seeded(np.random.default_rng(seed))
    fixed: dict[str, Any] = {}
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
    results = []
    for chain, draw in places.tolist():
        results.append(function(**fixed, **{key: v[chain, draw] for key, v in drawn.items()}))
        note_draw()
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
