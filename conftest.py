"""The names that the examples in docstrings take for granted."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc


@pytest.fixture(autouse=True)
def _names_for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        rng = np.random.default_rng(1)
        run = xrmcmc.from_arrays({"mu": rng.normal(3, 1, (4, 1000)), "theta": rng.normal(0, 1, (4, 1000, 2))})
        request.getfixturevalue("doctest_namespace").update(np=np, xr=xr, xrmcmc=xrmcmc, run=run)
