"""Some positions of each chain, evenly spaced through its kept draws."""

import numpy as np
import xarray as xr

from xrmcmc.models.target import Target
from xrmcmc.runs.conventions import DRAW
from xrmcmc.sampling.fingerprint import values_at

WANTED = 400  # In all chains together.


class Positions:
    """Notes them as they are drawn, since a run holds a transformed target's values and not its positions."""

    def __init__(self, target: Target, chains: int, draws: int) -> None:
        self._target = target
        self._labels = np.linspace(0, draws - 1, min(draws, -(-WANTED // chains))).astype(int)
        self._rows = np.empty((chains, self._labels.size, target.size))
        self._is_noted = np.zeros((chains, self._labels.size), bool)

    def note(self, chain: int, first_label: int, rows: np.ndarray) -> None:
        """Take those that are wanted from a chain's consecutive draws."""
        wanted = slice(*self._labels.searchsorted((first_label, first_label + len(rows))))
        self._rows[chain, wanted] = rows[self._labels[wanted] - first_label, : self._target.size]
        self._is_noted[chain, wanted] = True

    def completed(self, run: xr.Dataset) -> np.ndarray:
        """All of them, in rows. Those that an earlier call drew are found from the run's values."""
        if not self._is_noted.all():
            names = self._target.determining()
            stored = run[names].sel({DRAW: self._labels}).compute()
            for chain, place in np.argwhere(~self._is_noted):
                self._rows[chain, place] = self._target.position(values_at(stored, names, chain, place))
        return self._rows.reshape(-1, self._target.size)
