"""Chains that stand still, and chains that are copies of each other."""

import math

import numpy as np

from xrmcmc.numerics.compiled import kernel

_LEAST_STALL = 30
LEAST_SHARE = 0.05  # Of the chain's length; a shorter stall barely moves an estimate.
_SURPRISE = 25.0  # Minus the log of the chance that ordinary rejections make so long a stall.
_MOVES_TO_TELL_APART = 10


@kernel
def find_stalls(rows: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    """Columns: the number of chains that stall, and the chain and length of the worst stall.

    A stall is a stretch of equal draws far longer than the element's other stretches: those at the
    same value if it recurs, as in a discrete variable, and otherwise all of them. With k others of
    total length T and geometric lengths, one of length L has a chance of about (1 + L/T)^-k.
    """
    size = rows.shape[1]
    for row in range(rows.shape[0]):
        draws = rows[row]
        repeats = 0
        for i in range(size - 1):
            repeats += draws[i] == draws[i + 1]
        stalled = worst_chain = worst_length = stop = 0
        for chain in range(len(lengths) if repeats >= 3 else 0):
            start, stop = stop, stop + lengths[chain]
            hold, longest, end = 1, 1, start
            for i in range(start + 1, stop):
                hold = hold + 1 if draws[np.uint64(i)] == draws[np.uint64(i - 1)] else 1
                if hold > longest:
                    longest, end = hold, i
            whole = longest == lengths[chain]
            if not whole and (longest < _LEAST_STALL or longest < LEAST_SHARE * lengths[chain]):
                continue
            value = draws[end]
            total, entries = int(draws[0] == value), int(draws[0] == value)
            for i in range(size - 1):
                total += draws[i + 1] == value
                entries += (draws[i + 1] == value) & (draws[i] != value)
            if entries > len(lengths):
                surprise = (entries - 1) * math.log1p(longest / (total - longest))
            else:
                surprise = (size - 1 - repeats) * math.log1p(longest / (size - total + 1))
            if surprise > _SURPRISE:
                stalled += 1
                if longest > worst_length:
                    worst_chain, worst_length = chain, longest
        out[row, 0], out[row, 1], out[row, 2] = stalled, worst_chain, worst_length


@kernel
def _confirm_copies(series: np.ndarray, sums: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    rows, chains, length = series.shape
    for row in range(rows):
        for place in range(1, chains):
            first, second = order[row, place - 1], order[row, place]
            if sums[row, first] != sums[row, second]:
                continue
            same = moves = 0
            for i in range(length):
                same += series[row, first, i] == series[row, second, i]
            for i in range(length - 1):
                moves += series[row, first, i] != series[row, first, i + 1]
            if same == length and moves >= _MOVES_TO_TELL_APART:
                out[row, 0], out[row, 1] = first, second
                break


@kernel
def _fingerprints(bits: np.ndarray, out: np.ndarray) -> None:
    rows, chains, length = bits.shape
    for row in range(rows):
        for chain in range(chains):
            total = np.uint64(0)
            for i in range(length):
                value = bits[row, chain, i] + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
                total += (value ^ (value >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
            out[row, chain] = total


def find_copies(series: np.ndarray) -> np.ndarray:
    """For (element, chain, draw), two moving chains that are identical; -1 where there are none."""
    sums, out = np.empty(series.shape[:2], np.uint64), np.full((len(series), 2), -1, np.intp)
    _fingerprints(series.view(np.uint64), sums)
    _confirm_copies(series, sums, np.argsort(sums, axis=1, kind="stable"), out)
    return out
