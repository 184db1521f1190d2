"""Calling a function on the matching chunks of dask arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def on_chunks(
    function: Callable[..., np.ndarray],
    axes: tuple[int, ...],
    arguments: list[Any],
    dtype: Any,
    new_axes: dict[int, int] | None = None,
) -> Any:
    """`dask.array.blockwise`, for arguments that have one chunk along each axis that the result lacks."""
    import dask.array as da

    meta = np.empty((0,) * len(axes), dtype)
    return da.blockwise(partial(_unwrapped, function), axes, *arguments, new_axes=new_axes, meta=meta)


def _unwrapped(function: Callable[..., np.ndarray], *chunks: Any) -> np.ndarray:
    """Dask hands such chunks over in nested lists; asking it to join them would copy each."""
    return function(*map(_only, chunks))


def _only(chunk: Any) -> Any:
    while isinstance(chunk, list):
        (chunk,) = chunk
    return chunk
