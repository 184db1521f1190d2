"""Models, steps and the functions that sample them. Numba is imported when sampling begins."""

from xrmcmc.samplers.model import Model
from xrmcmc.samplers.parameters import Integer, Ordered, Real, Simplex
from xrmcmc.samplers.sampling import extend, sample
from xrmcmc.samplers.steps.gibbs import Gibbs
from xrmcmc.samplers.steps.metropolis import Metropolis
from xrmcmc.samplers.steps.nuts import NUTS
from xrmcmc.samplers.steps.slice import Slice

__all__ = [
    "NUTS",
    "Gibbs",
    "Integer",
    "Metropolis",
    "Model",
    "Ordered",
    "Real",
    "Simplex",
    "Slice",
    "extend",
    "sample",
]
