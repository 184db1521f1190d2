"""Diagnostics of Hamiltonian samplers."""

import numpy as np
import xarray as xr

from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.numerics.block import Block
from xrmcmc.runs.conventions import ENERGY


def _fraction_of_missing_information(block: Block) -> np.ndarray:
    if block.chains(split=False, least=2) is None:
        return block.undefined()
    energy = block.pooled.deviations
    return (np.diff(energy, axis=1) ** 2).sum(axis=1) / (energy**2).sum(axis=1)


BFMI = Estimator(_fraction_of_missing_information, per_chain=True, weights="ignore")


def bfmi(run: xr.Dataset) -> xr.DataArray:
    if ENERGY not in run.data_vars:
        raise ValueError(f"E-BFMI needs {ENERGY!r}, which Hamiltonian samplers record; this run has none.")
    result = Measurement(run, BFMI, [ENERGY]).announce().arrays({"statistic": "bfmi", "method": "e-bfmi"})
    return result[ENERGY].rename("bfmi")
