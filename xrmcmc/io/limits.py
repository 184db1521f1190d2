"""What the readers refuse before they start, and progress on what takes long."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from xrmcmc.progress import is_watched

LARGEST_INDEX = 100_000_000
LONGEST_LINE = 2**28
_ALWAYS_FITS = 2**24
_LONG_READ = 2**26

READ_LESS = "Load some of it with variables=, or read netCDF and Stan files lazily with chunks='auto'."


def require_memory(size: float, what: str, remedy: str = READ_LESS) -> None:
    """Refuse to allocate more bytes than are free."""
    if size > _ALWAYS_FITS and size > (free := free_memory()):
        raise MemoryError(
            f"{what} needs about {size / 1e9:,.2f} GB of memory and {free / 1e9:,.2f} GB is free. {remedy}"
        )


def free_memory() -> float:
    """The least that the machine, the container and the process's own limit leave, in bytes."""
    room = [float("inf")]
    for measure in (_installed, _available, _container_room, _address_room):
        with contextlib.suppress(OSError, ValueError, KeyError, AttributeError, ImportError):
            room.append(measure())
    return max(min(room), 0)


def _installed() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _available() -> float:
    return _figure("/proc/meminfo", "MemAvailable:") * 1024


def _container_room() -> float:
    return int(Path("/sys/fs/cgroup/memory.max").read_text()) - _figure("/sys/fs/cgroup/memory.stat", "anon")


def _address_room() -> float:
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return float("inf")
    return limit - _figure("/proc/self/status", "VmSize:") * 1024


def _figure(path: str, key: str) -> int:
    words = Path(path).read_text().split()
    return int(words[words.index(key) + 1])


@contextlib.contextmanager
def progress(size: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that counts bytes read. A bar appears after a second, on a terminal or notebook."""
    if size < _LONG_READ or not is_watched():
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(total=size, desc="Reading", unit="B", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update


def in_turn(files: Collection[Any]) -> Iterable[Any]:
    """The files, with a bar that counts them where `progress` would show one."""
    if len(files) < 2 or not is_watched():
        return files
    from tqdm import tqdm

    return tqdm(files, desc="Opening", unit=" runs", delay=1, leave=False)
