"""Fast, labelled MCMC diagnostics, samplers and archives for xarray."""

from xrmcmc.core.threads import set_threads
from xrmcmc.problems import MCMCWarning
from xrmcmc.version import __version__

__all__ = ["MCMCWarning", "__version__", "set_threads"]
