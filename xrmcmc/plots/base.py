"""What every group of pictures stands on: the runs, and the catalogue of their elements."""

from xrmcmc.containers import Flat
from xrmcmc.plots.selection.catalogue import Catalogue


class Base:
    def __init__(self, runs: Flat) -> None:
        self._runs = runs

    @property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self._runs)
