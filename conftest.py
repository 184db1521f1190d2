"""The names that the examples in docstrings take for granted."""

from importlib.util import find_spec

import numpy as np
import pytest
import xarray as xr

import xrmcmc

# PyMC and PyTensor need Python 3.12. `.ci/run` has an environment in which they cannot be missing.
HAS_PYMC = find_spec("pymc") is not None
collect_ignore_glob = [] if HAS_PYMC else ["*/models/pymc/*", "*/models/pytensor/*", "*/models/tracing/*"]


@pytest.fixture(autouse=True)
def _names_for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        if not HAS_PYMC and "import pymc" in request.node.dtest.docstring:
            pytest.skip("PyMC is not installed")
        rng = np.random.default_rng(1)
        run = xrmcmc.from_arrays({"mu": rng.normal(3, 1, (4, 1000)), "theta": rng.normal(0, 1, (4, 1000, 2))})
        request.getfixturevalue("doctest_namespace").update(np=np, xr=xr, xrmcmc=xrmcmc, run=run)
