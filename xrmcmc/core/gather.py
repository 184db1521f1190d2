"""Copying draws of any type and layout into contiguous float64 rows."""

import numpy as np

from xrmcmc.core.compiled import kernel

_TILE = 32


def gather(source: np.ndarray, rows: np.ndarray) -> None:
    """Copy (element, chain, draw) into a C-contiguous array of the same shape."""
    if len(source) == 1 or abs(source.strides[0]) >= abs(source.strides[2]):
        np.copyto(rows, source, casting="unsafe")
        return
    source = source.astype(np.float64, order="K", copy=False).view()
    source.flags.writeable = False  # One compiled version then serves read-only input too.
    _transpose(source, rows)


@kernel
def _transpose(source: np.ndarray, rows: np.ndarray) -> None:
    """Tiles use all of each cache line that they fetch; NumPy's copy takes one value a line."""
    elements, chains, length = source.shape
    for chain in range(chains):
        for start in range(0, length, _TILE):
            count = _TILE if start + _TILE <= length else length - start
            for element in range(elements):
                for i in range(count):
                    draw = np.uint64(start + i)
                    rows[element, chain, draw] = source[element, chain, draw]
