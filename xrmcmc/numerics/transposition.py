"""The loop that turns draws stored side by side into rows. Importing this imports Numba."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from xrmcmc.numerics.compiled import kernel

_TILE = 16
_PER_CACHE_LINE = 8


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Ask the processor to fetch some memory. This reads nothing, so any address is harmless."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])  # Read, keep, data.

    return types.void(types.intp), generate


@kernel
def transpose(source: np.ndarray, rows: np.ndarray) -> None:
    """Tiles use all of each cache line that they fetch; NumPy's copy takes one value a line.

    The processor cannot foresee jumps from draw to draw, so each tile asks for the next.
    """
    elements, chains, length = source.shape
    by_element, by_chain, by_draw = source.strides
    for chain in range(chains):
        for tile in range(length // _TILE):
            start = np.uint64(tile * _TILE)
            next_tile = np.intp(source.ctypes.data) + chain * by_chain + (tile + 1) * _TILE * by_draw
            for element in range(elements):
                if element % _PER_CACHE_LINE == 0:
                    for i in range(_TILE):
                        _prefetch(next_tile + element * by_element + i * by_draw)
                for i in range(_TILE):
                    rows[element, chain, start + np.uint64(i)] = source[element, chain, start + np.uint64(i)]
        for element in range(elements):
            for draw in range(np.uint64(length - length % _TILE), np.uint64(length)):
                rows[element, chain, draw] = source[element, chain, draw]
