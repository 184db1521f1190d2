"""Where draws go as they are made: into memory, within what the machine has."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import xarray as xr

from xrmcmc.samplers.recording import Part

if TYPE_CHECKING:
    from xrmcmc.samplers.sampler import Sampler


class Store:
    """Keeps every part in memory. `Stream` keeps them on disk."""

    def __init__(self) -> None:
        self.parts: list[Part] = []

    def room(self) -> int:
        """The bytes that the draws may take."""
        return memory_size()

    def require_room(self, size: int) -> None:
        if size > self.room():
            raise MemoryError(
                f"The run would take {in_units(size)}, and this machine has {in_units(self.room())} of memory. "
                'Keep fewer draws with thin=, stream them to disk with to="run.nc", or leave out the '
                "pointwise likelihood with Model(log_lik=False)."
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


def memory_size() -> int:
    """The machine's memory, or its container's limit."""
    sizes = [1 << 46]
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes)


def in_units(size: float) -> str:
    """A number of bytes, for a message.

    >>> in_units(3.2e12), in_units(5e7)
    ('3,200.0 GB', '50.0 MB')
    """
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
