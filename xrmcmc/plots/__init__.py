"""The pictures behind `run.mcmc.plot`. Importing this loads Matplotlib."""

from collections.abc import Hashable
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.containers import Runs
from xrmcmc.plots import fit, mixing, posterior
from xrmcmc.plots.catalogue import Catalogue
from xrmcmc.plots.predictive import predictive as draw_predictive
from xrmcmc.plots.sheet import Sheet

__all__ = ["Plots"]


class Plots:
    """Pictures of a run or of its variants. Each returns its Matplotlib figure.

    Names are variables or elements, such as `"theta"` or `"theta[Choate]"`; the default is what `summary`
    covers. Of more than `max_elements`, those that `check` ranks worst are drawn, and a caption counts the
    rest. `ax` is one axes, or an array with one for each panel.

    >>> import numpy as np, xarray as xr
    >>> from matplotlib.figure import Figure
    >>> run = xr.Dataset({"mu": (("chain", "draw"), np.random.default_rng(1).normal(size=(4, 500)))})
    >>> axes = Figure().subplots()
    >>> run.mcmc.plot.trace("mu", ax=axes).axes[0].get_title("left")
    'mu'
    """

    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def __repr__(self) -> str:
        return f"<xrmcmc plots: {', '.join(name for name in vars(Plots) if not name.startswith('_'))}>"

    @property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self._runs)

    def trace(self, *names: Hashable, max_elements: int = 12, ax: Any = None) -> Figure:
        """Each chain's path beside its density, with kept warm-up shaded and divergences marked.

        Give two axes for each element, or one for the path alone.
        """
        return mixing.trace(self._catalogue.choose(names, max_elements), Sheet(ax))

    def rank(self, *names: Hashable, bins: int = 20, max_elements: int = 12, ax: Any = None) -> Figure:
        """A histogram for each chain of its draws' ranks among all draws; level where the chains agree."""
        return mixing.rank(self._catalogue.choose(names, max_elements), Sheet(ax), bins)

    def autocorr(self, *names: Hashable, max_lag: int | None = None, max_elements: int = 12, ax: Any = None) -> Figure:
        """Each chain's autocorrelations, up to lag 50 by default."""
        return mixing.autocorr(self._catalogue.choose(names, max_elements), Sheet(ax), max_lag)

    def running(
        self, *names: Hashable, stat: str = "rhat", max_elements: int = 12, ax: Any = None, **options: Any
    ) -> Figure:
        """The "rhat", "ess" or "mean" as the run grows. Other options are those of `Draws.running`."""
        return mixing.running(self._catalogue.choose(names, max_elements, overlaid=True), Sheet(ax), stat, **options)

    def density(self, *names: Hashable, per_chain: bool = True, max_elements: int = 12, ax: Any = None) -> Figure:
        """Marginal densities: one for each variant, or for each chain of a lone run unless `per_chain=False`."""
        selection = self._catalogue.choose(names, max_elements, overlaid=True, density=False)
        return posterior.density(selection, Sheet(ax), per_chain)

    def pair(self, *names: Hashable, max_elements: int = 5, ax: Any = None) -> Figure:
        """Each element against each other one, with divergences marked. `ax` is a square array."""
        return posterior.pair(self._catalogue.choose(names, max_elements, overlaid=True, density=False), Sheet(ax))

    def forest(self, *names: Hashable, per_chain: bool = False, max_elements: int = 40, ax: Any = None) -> Figure:
        """Medians with equal-tailed 50% and 95% intervals, variants side by side; with `per_chain`, chains too."""
        selection = self._catalogue.choose(names, max_elements, overlaid=True, density=False)
        return posterior.forest(selection, Sheet(ax), per_chain)

    def energy(self, *, ax: Any = None) -> Figure:
        """A Hamiltonian sampler's energies beside their changes in one step, which should be about as wide."""
        return fit.energy(self._catalogue, Sheet(ax))

    def predictive(
        self, replicated: Any, observed: Any = None, *, kind: str | None = None, max_elements: int = 30, ax: Any = None
    ) -> Figure:
        """Replicated data beside the observed.

        `replicated` is a variable's name or what `predict` returns; `observed` is an array or the name of a
        variable without draws. `kind` is "intervals", one for each observation, which is the default up to
        `max_elements` of them; or "density", one curve for each of 40 replicates.
        """
        return draw_predictive(self._catalogue, Sheet(ax), replicated, observed, kind, max_elements)

    def pareto_k(self, *names: Hashable, max_elements: int = 5, ax: Any = None) -> Figure:
        """Each observation's Pareto k from `loo`. Up to `max_elements` of those above the limit are named."""
        return fit.pareto_k(self._catalogue, Sheet(ax), names, max_elements)
