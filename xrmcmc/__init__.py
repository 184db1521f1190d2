"""Fast, labelled MCMC diagnostics, samplers and archives for xarray."""

from xrmcmc.core.threads import set_threads
from xrmcmc.problems import MCMCWarning
from xrmcmc.samplers import (
    NUTS,
    Gibbs,
    Integer,
    Metropolis,
    Model,
    Ordered,
    Real,
    Simplex,
    Slice,
    extend,
    sample,
)
from xrmcmc.version import __version__

__all__ = [
    "NUTS",
    "Gibbs",
    "Integer",
    "MCMCWarning",
    "Metropolis",
    "Model",
    "Ordered",
    "Real",
    "Simplex",
    "Slice",
    "__version__",
    "extend",
    "sample",
    "set_threads",
]
