"""Fast, labelled MCMC diagnostics, samplers and archives for xarray."""

from xrmcmc.accessor import Draws
from xrmcmc.diagnostics.check.findings import Finding
from xrmcmc.diagnostics.check.report import Report
from xrmcmc.engine.estimator import Estimator
from xrmcmc.errors import MCMCWarning
from xrmcmc.io.arviz.read import from_arviz
from xrmcmc.io.formats.arrays import from_arrays
from xrmcmc.io.formats.dataframe import from_dataframe
from xrmcmc.io.formats.emcee import from_emcee
from xrmcmc.io.load import load
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Correlation, Covariance, Integer, Ordered, Real, Simplex
from xrmcmc.numerics.threads import set_threads
from xrmcmc.pictures import plot_compare
from xrmcmc.refitting.folds import kfold
from xrmcmc.sampling.sample import extend, sample
from xrmcmc.sampling.steps.gibbs import Gibbs
from xrmcmc.sampling.steps.integers.enumerate import Enumerate
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS
from xrmcmc.sampling.steps.slice import Slice
from xrmcmc.summaries.display import Table
from xrmcmc.variants import combine, compare
from xrmcmc.version import __version__

__all__ = [
    "NUTS",
    "Correlation",
    "Covariance",
    "Draws",
    "Enumerate",
    "Estimator",
    "Finding",
    "Gibbs",
    "Integer",
    "MCMCWarning",
    "Metropolis",
    "Model",
    "Ordered",
    "Real",
    "Report",
    "Simplex",
    "Slice",
    "Table",
    "__version__",
    "combine",
    "compare",
    "extend",
    "from_arrays",
    "from_arviz",
    "from_dataframe",
    "from_emcee",
    "kfold",
    "load",
    "plot_compare",
    "sample",
    "set_threads",
]
