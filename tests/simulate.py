"""Simulated runs whose truth is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy import signal

REFERENCE = Path(__file__).parent / "reference"
DATA = Path(__file__).parent.parent / "data"


def ar1(seed, shape, phi=0.5):
    """Stationary chains with unit variance, shaped (chain, draw, ...). Their tau is (1 + phi) / (1 - phi)."""
    noise = np.random.default_rng(seed).standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - phi**2)
    return np.ascontiguousarray(signal.lfilter([1], [1, -phi], noise, axis=1))


def run_of(**variables):
    """A run from arrays shaped (chain, draw, ...)."""
    return xr.Dataset(
        {
            name: (("chain", "draw", *(f"{name}_{axis}" for axis in range(values.ndim - 2))), values)
            for name, values in variables.items()
        }
    )


def labelled_run(seed=0, chains=4, draws=200, phi=0.5, schools=("Choate", "Deerfield", "Andover")):
    values = ar1(seed, (chains, draws, 2 + len(schools)), phi)
    return xr.Dataset(
        {
            "mu": (("chain", "draw"), values[..., 0] + 3),
            "tau": (("chain", "draw"), np.exp(values[..., 1])),
            "theta": (("chain", "draw", "school"), values[..., 2:]),
        },
        {"chain": np.arange(chains), "draw": np.arange(draws), "school": list(schools)},
    )


def reference_run(case):
    return pd.read_csv(REFERENCE / f"{case}.csv.gz").set_index(["chain", "draw"]).to_xarray()


def reference_values(case):
    return pd.read_csv(REFERENCE / f"{case}.expected.csv")
