"""The engine's dealings with dask, which is imported only once an array is lazy."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.progress import Progress
from xrmcmc.runs.variables import is_lazy

_CHUNK_BYTES = "64MiB"


def is_pending(values: Any) -> bool:
    """Whether an array is dask's."""
    return hasattr(values, "__dask_graph__")


def computed(arrays: list[Any]) -> list[Any]:
    """The arrays in memory. The lazy ones share one pass over their sources."""
    if not any(map(is_pending, arrays)):
        return arrays
    import dask
    from dask.callbacks import Callback

    with Progress(True, "tasks") as bar:

        def show(_key: Any, _result: Any, _graph: Any, state: dict[str, Any], _worker: Any) -> None:
            done = len(state["finished"])
            bar.draw(done, done + sum(len(state[stage]) for stage in ("ready", "waiting", "running")), "computing")

        # A cluster has its own dashboard, and ignores this. Passing it for one call leaves other threads' calls alone.
        results = dask.compute(*arrays, callbacks=[*Callback.active, (None, None, None, show, None)])
        bar.outcome = "done"
    return list(results)


def on_whole_chains(
    function: Callable[..., np.ndarray], values: Any, layouts: np.ndarray, tail: tuple[int, ...], *beside: Any
) -> Any:
    """Lazily call `function(values, layouts, *beside)` on chunks that hold every chain and draw of some elements.

    In the result, axes of the sizes in `tail` take the place of those two.
    """
    import dask.array as da

    last = values.ndim - 2
    leading = next((own for own in (values, *beside) if is_pending(own) and own.ndim == values.ndim), None)
    leading = da.from_array(values, (*("auto",) * last, -1, -1), name=False) if leading is None else leading
    if leading.numblocks[last:] != (1, 1):
        leading = leading.rechunk((*("auto",) * last, -1, -1), block_size_limit=_CHUNK_BYTES)
    arguments: list[Any] = []
    arrays: list[Any] = [values, layouts, *beside]
    for own in arrays:
        chunks = leading.chunks[: own.ndim]
        if own is layouts and layouts.size == 1:
            function = partial(_with_layouts, function, layouts)
        else:
            chunked = own.rechunk(chunks) if is_pending(own) else da.from_array(own, chunks, name=False)
            arguments += [chunked, tuple(range(own.ndim))]
    new_axes = {values.ndim + offset: size for offset, size in enumerate(tail)}
    axes = (*range(last), *new_axes)
    return da.blockwise(
        partial(_unwrapped, function), axes, *arguments, new_axes=new_axes, meta=np.empty((0,) * len(axes))
    )


def _with_layouts(function: Callable[..., np.ndarray], layouts: np.ndarray, values: Any, *beside: Any) -> np.ndarray:
    return function(values, layouts, *beside)


def _unwrapped(function: Callable[..., np.ndarray], *chunks: Any) -> np.ndarray:
    """Dask hands such chunks over in nested lists; asking it to join them would copy each."""
    return function(*map(_only, chunks))


def _only(chunk: Any) -> Any:
    while isinstance(chunk, list):
        (chunk,) = chunk
    return chunk


def on_whole(function: Callable[..., np.ndarray], argument: Any, shape: tuple[int, ...]) -> Any:
    """`function(argument)`, an array of floats of the given shape; put off as one task if the argument is lazy."""
    if not is_pending(argument) or argument.__dask_graph__() is None:
        return function(argument)
    import dask
    import dask.array as da

    return da.from_delayed(dask.delayed(function)(argument), shape, float)


def sources_of(result: Any, variables: Mapping[Hashable, xr.Variable]) -> list[Hashable]:
    """The lazy variables from which a result is computed."""
    graph = result.__dask_graph__() if is_pending(result) else None
    layers = () if graph is None else graph.layers
    return [name for name, variable in variables.items() if is_lazy(variable) and variable.data.name in layers]
