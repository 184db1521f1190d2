"""Autocovariances of the indicator `x <= threshold`. As it is one bit a draw, 64 products take one instruction."""

import numpy as np

from xrmcmc.numerics.compiled import inner_kernel

WORD = 64


@inner_kernel
def _count_ones(word: np.uint64) -> np.uint64:
    """The usual sum by halves, which the compiler replaces with the processor's own count."""
    pairs, nibbles = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    word -= (word >> np.uint64(1)) & pairs
    word = (word & nibbles) + ((word >> np.uint64(2)) & nibbles)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@inner_kernel
def pack(chains: np.ndarray, threshold: float, words: np.ndarray, means: np.ndarray) -> None:
    """Write the bits, and each chain's mean. The chains' first words come first, then their second ones, and so on."""
    count, length = chains.shape
    for chain in range(count):
        ones = np.uint64(0)
        for place in range(len(words) // count):
            stretch, word = chains[chain, place * WORD : (place + 1) * WORD], np.uint64(0)
            for i in range(len(stretch)):
                word |= np.uint64(stretch[i] <= threshold) << np.uint64(i)
            words[place * count + chain] = word
            ones += _count_ones(word)
        means[chain] = ones / length


@inner_kernel
def _both_set(words: np.ndarray, count: int, lag: int) -> np.uint64:
    """How many pairs of draws at this lag are both 1. Each chain ends in a word of zeros."""
    here, beyond = words[lag // WORD * count :], words[(lag // WORD + 1) * count :]
    down, total = np.uint64(lag % WORD), np.uint64(0)
    for i in range(len(beyond)):
        total += _count_ones(words[i] & ((here[i] >> down) | (beyond[i] << np.uint64(1) << (np.uint64(63) - down))))
    return total


@inner_kernel
def add_lags(
    chains: np.ndarray,
    threshold: float,
    words: np.ndarray,
    means: np.ndarray,
    first: int,
    centring: float,
    out: np.ndarray,
) -> float:
    """Fill `out` from the lag `first` on.

    `centring` is what the means take from a sum of products. It starts at 0, and is returned for the next call.
    """
    count, length = chains.shape
    for lag in range(first, len(out)):
        for chain in range(count):
            mean = means[chain]
            if lag:  # One draw at each end drops out of the pairs.
                ends = (chains[chain, lag - 1] <= threshold) + (chains[chain, length - lag] <= threshold)
                centring -= mean * (ends - mean)
            else:
                centring += mean * mean * length
        out[lag] = (_both_set(words, count, lag) - centring) / (count * length)
    return centring
