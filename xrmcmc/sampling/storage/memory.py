"""Where draws go as they are made: into memory, within what the machine has."""

import sys
from typing import TYPE_CHECKING

import xarray as xr

from xrmcmc.io.limits import free_memory, require_memory
from xrmcmc.sampling.recording import Part

if TYPE_CHECKING:
    from xrmcmc.sampling.driver import Sampler


class Store:
    """Keeps every part in memory. `Stream` keeps them on disk."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    def room(self) -> float:
        """The bytes that the draws may take."""
        return free_memory()

    def require_room(self, size: int) -> None:
        require_memory(
            size,
            "This run",
            'Keep fewer draws with thin=, stream them to disk with to="run.nc", '
            "or leave out the pointwise likelihood with Model(log_lik=False).",
        )

    def most_rows(self, bytes_per_draw: int) -> int:
        """The draws per chain to collect before calling `add`."""
        return sys.maxsize

    def is_due(self) -> bool:
        """Whether `add` should be called now, with the draws so far."""
        return False

    def add(self, part: Part, sampler: "Sampler") -> None:
        self.parts.append(part)

    def so_far(self, sampler: "Sampler", status: str) -> xr.Dataset:
        """The run as it stands when sampling stops short."""
        return sampler.recording.dataset(self.parts + sampler.tail, sampler.attributes(status))

    def draft(self, sampler: "Sampler", status: str) -> xr.Dataset:
        """The run that has reached the sampler's goal, to be judged."""
        return self.so_far(sampler, status)

    def finish(self, draft: xr.Dataset) -> xr.Dataset:
        """The last draft, with its final status, as the result."""
        return draft
