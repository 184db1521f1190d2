"""Telling a PyMC model from anything else, without importing PyMC."""

import sys
from collections.abc import Mapping
from typing import Any

from xrmcmc.models.target import Transformed


def is_pymc_model(model: Any) -> bool:
    """Whoever has one has imported PyMC."""
    return any(kind.__module__ == "pymc.model.core" for kind in type(model).__mro__) and "pymc" in sys.modules


def compiled_if_pymc(model: Any, *, log_lik: bool = True) -> Any:
    """The target of a PyMC model, or of each in a mapping. Anything else is returned as it is."""
    if isinstance(model, Mapping):
        return {name: compiled_if_pymc(each) for name, each in model.items()}
    if not is_pymc_model(model):
        return model
    _require_version()
    from xrmcmc.models.pymc.target import target_of

    return target_of(model, log_lik=log_lik)


def simulators_if_model(model: Any) -> Any:
    """What `predict` needs of another library's model, compiled or not. Anything else is returned as it is."""
    if isinstance(model, Transformed):
        return model.simulators()
    if not is_pymc_model(model):
        return model
    _require_version()
    from xrmcmc.models.pymc.simulation import simulators

    return simulators(model)


def _require_version() -> None:
    version = sys.modules["pymc"].__version__
    if tuple(map(int, version.split(".")[:2])) < (6, 5):
        raise ImportError(f'PyMC {version} is too old. On Python 3.12 or later: pip install "xrmcmc[pymc]".')
