"""Copying draws of any type and layout into contiguous float64 rows."""

import numpy as np


def as_slice(positions: np.ndarray) -> slice | np.ndarray:
    """Evenly spaced positions as a slice, which selects without copying."""
    if len(positions) < 2:
        return slice(int(positions[0]), int(positions[0]) + 1) if len(positions) else slice(0, 0)
    first, step, last = int(positions[0]), int(positions[1] - positions[0]), int(positions[-1])
    if last - first == len(positions) - 1 or (np.diff(positions) == step).all():
        return slice(first, last + 1, step)
    return positions


def gather(source: np.ndarray, rows: np.ndarray) -> None:
    """Copy (element, chain, draw) into a C-contiguous array of the same shape."""
    if len(source) == 1 or abs(source.strides[0]) >= abs(source.strides[2]):
        np.copyto(rows, source, casting="unsafe")
        return
    from xrmcmc.numerics.transposition import transpose

    source = source.astype(np.float64, order="K", copy=False).view()
    source.flags.writeable = False  # One compiled version then serves read-only input too.
    if source.strides[1] == source.strides[2] * source.shape[2]:  # Short chains fill more tiles end to end.
        source, rows = source.reshape(len(source), 1, -1), rows.reshape(len(rows), 1, -1)
    transpose(source, rows)
