"""Archives, and readers for other samplers' output: one format per file."""

from xrmcmc.io.arviz import from_arviz
from xrmcmc.io.emcee import from_emcee
from xrmcmc.io.loading import load
from xrmcmc.io.memory import from_arrays, from_dataframe

__all__ = ["from_arrays", "from_arviz", "from_dataframe", "from_emcee", "load"]
