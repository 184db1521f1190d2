"""Autocovariances: directly for the first lags, by FFT when they run on."""

import math
from collections.abc import Callable

import numpy as np

from xrmcmc.numerics.autocovariance import lag_kernels as kernels
from xrmcmc.numerics.autocovariance.lag_kernels import LAGS_PER_PASS, LEAD, PLAIN
from xrmcmc.numerics.scratch import BLOCK_VALUES, Scratch
from xrmcmc.numerics.threads import for_each

_MOST_DIRECT_LAGS = 176
_FIRST_FFT_LAGS = 2048
_WINDOW = 1 << 13  # Stretches of this many values, and their transforms, stay in cache.
_BATCH_VALUES = 1 << 17
_BATCHES_PER_JOB = 8
_FADED = 0.002  # An autocorrelation that sums usually stop before.


def whole_passes(lags: int) -> int:
    return -(-lags // LAGS_PER_PASS) * LAGS_PER_PASS


def _fft_size(least: int) -> int:
    power = 1 << max(least - 1, 8).bit_length()
    return next(size for size in (power * 5 // 8, power * 3 // 4, power) if size >= least)


class Series:
    """Values shaped (element, chain, draw), studied in one of the forms of `lag_kernels`."""

    def __init__(
        self, values: np.ndarray, scratch: Scratch, form: int = PLAIN, thresholds: np.ndarray | None = None
    ) -> None:
        self.values, self.scratch, self.form = values, scratch, form
        self.thresholds = np.zeros(len(values)) if thresholds is None else thresholds
        _, self.chains, self.length = values.shape
        self.is_long = self.chains * self.length > BLOCK_VALUES
        self.means = np.empty((len(values), self.chains + 1))  # The last column is their variance.
        self.has_means = False

    def autocovariance(self, lags: int, rows: np.ndarray | None = None) -> np.ndarray:
        """c_0 to c_(lags-1) of some rows, averaged over chains; no more lags than draws.

        A long chain is cut into windows that overlap by the lags. A pair of draws that lies in an
        overlap is then counted twice, so the overlaps' own sums are taken away.
        """
        rows = np.arange(len(self.values)) if rows is None else rows
        if not self.has_means:
            kernels.all_chain_means(self.values, np.arange(len(self.values)), self.form, self.thresholds, self.means)
            self.has_means = True
        lags = min(lags, self.length)
        step = _fft_size(max(_WINDOW, 12 * lags)) - 2 * lags
        starts = np.arange(0, self.length - lags, step) if self.length > step + lags else np.zeros(1, np.intp)
        sums = self._sums(rows, starts, min(step + lags, self.length), lags)
        if len(starts) > 1:
            sums -= self._sums(rows, starts[1:], lags, lags)
        return sums / (self.chains * self.length)

    def _sums(self, rows: np.ndarray, starts: np.ndarray, take: int, lags: int) -> np.ndarray:
        """Lagged products within the windows of `take` draws at each start of each chain."""
        grid = np.empty((len(rows), self.chains, len(starts), 4), np.intp)
        grid[..., 0], grid[..., 1] = np.arange(len(rows))[:, None, None], rows[:, None, None]
        grid[..., 2], grid[..., 3] = np.arange(self.chains)[:, None], starts
        windows = grid.reshape(-1, 4)
        direct = lags <= _MOST_DIRECT_LAGS
        size = take + whole_passes(lags) + LAGS_PER_PASS if direct else _fft_size(take + lags)
        batch = max(1, min(_BATCH_VALUES // size, len(windows)))
        # Jobs depend on the shape alone, so the number of threads cannot change a sum's rounding.
        per_job = batch * _BATCHES_PER_JOB if self.is_long else max(1, len(windows))
        jobs = range(0, len(windows), per_job)
        totals = np.zeros((len(jobs) or 1, len(rows), whole_passes(lags) if direct else size // 2 + 1))

        def add_up(first: int) -> None:
            stretches = np.empty((batch, LEAD + size))
            for start in range(first, min(first + per_job, len(windows)), batch):
                some, total = windows[start : start + batch], totals[first // per_job]
                kernels.fill_windows(self.values, self.form, self.thresholds, self.means, some, take, stretches)
                if direct:
                    kernels.add_products(stretches, some, take + 3, total)
                else:
                    kernels.add_power(np.fft.rfft(stretches[: len(some), LEAD:]).view(np.float64), some, total)

        for_each(add_up, jobs, threads=self.scratch.threads)
        total = totals[0] if len(totals) == 1 else totals.sum(axis=0)
        return (total if direct else np.fft.irfft(total, size))[:, :lags]

    def until_cutoff(
        self, settle: Callable[[np.ndarray, np.ndarray], np.ndarray], rows: np.ndarray, lags: int = _FIRST_FFT_LAGS
    ) -> None:
        """Offer `settle(rows, autocovariances)` more and more lags; it returns the rows that need still more."""
        while len(rows):
            known = self.autocovariance(lags, rows)
            rows = settle(rows, known)
            left = known[0, -1] / known[0, 0]
            if self.is_long and lags <= 2 * LAGS_PER_PASS and 0 < left < 1:
                # A pass over a long series costs enough to guess, from the decay so far, where the sum ends.
                lags = whole_passes(math.ceil(lags * max(3, 1.2 * math.log(_FADED) / math.log(left))))
                lags = lags if lags <= _MOST_DIRECT_LAGS else 3 * lags // 2
            else:
                lags = max(16 * lags, _FIRST_FFT_LAGS)
            if lags > max(self.length // 8, _MOST_DIRECT_LAGS):  # All lags then cost little more.
                lags = self.length
