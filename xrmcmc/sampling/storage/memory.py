"""Where draws go as they are made: into memory, within what the machine has."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from xrmcmc.io.limits import free_memory, require_memory
from xrmcmc.sampling.recording import Part, Recording
from xrmcmc.sampling.storage.checkpoint import Checkpoint


class Store:
    """Keeps every part in memory. `Stream` keeps them on disk."""

    def __init__(self, parts: Sequence[Part] = ()) -> None:
        self._parts = list(parts)

    def room(self) -> float:
        """The bytes that the draws may take."""
        return free_memory()

    def require_room(self, size: int) -> None:
        require_memory(
            size,
            "This run",
            'Keep fewer draws with thin=, stream them to disk with to="run.nc", '
            "or leave out the pointwise likelihood with log_lik=False in Model or Model.from_pymc.",
        )

    def most_draws(self, bytes_per_draw: int) -> int:
        """The draws per chain to collect before calling `add`."""
        return sys.maxsize

    def is_due(self) -> bool:
        """Whether `add` should be called now, with the draws so far."""
        return False

    def add(self, part: Part, checkpoint: Checkpoint) -> None:
        """Keep the next draws, and the state that follows them."""
        self._parts.append(part)

    def so_far(self, recording: Recording, tail: Sequence[Part], attrs: Mapping[str, Any]) -> xr.Dataset:
        """The run as it stands when sampling stops short."""
        return recording.dataset([*self._parts, *tail], attrs)

    def draft(self, recording: Recording, attrs: Mapping[str, Any]) -> xr.Dataset:
        """The run that has reached its goal, to be judged."""
        return self.so_far(recording, (), attrs)

    def finish(self, draft: xr.Dataset) -> xr.Dataset:
        """The last draft, with its final status, as the result."""
        return draft
