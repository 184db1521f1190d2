"""Runs in which xrmcmc 0.1.0 moved a small integer by Metropolis, and the calls that made them.

`python -m tests.sampling.integers.released` writes them with whichever release it imports. They hold a checksum of
the function's code, so leave it as it is.
"""

import os
import time
import warnings
from itertools import count
from pathlib import Path

import xrmcmc

FOLDER = Path(__file__).parent
CALLS = [0, None]  # Calls of the density so far, and the call at which the process dies.


def log_density(k, x):
    CALLS[0] += 1
    if CALLS[0] == CALLS[1]:
        os._exit(0)
    return -((x - k) ** 2) / 2 - k / 2


def model():
    return xrmcmc.Model({"k": xrmcmc.Integer(lower=0, upper=3), "x": xrmcmc.Real()}, log_density=log_density)


def sample(to):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The run has not converged", xrmcmc.MCMCWarning)
        return xrmcmc.sample(model(), chains=2, warmup=40, draws=60, seed=1, to=to)


if __name__ == "__main__":
    sample(FOLDER / "finished.nc")
    time.monotonic, CALLS[:] = count(0, 0.3).__next__, (0, CALLS[0] * 3 // 4)  # So that checkpoints come often.
    sample(FOLDER / "killed.nc")
