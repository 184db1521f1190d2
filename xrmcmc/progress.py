"""A progress bar for terminals and notebooks. It stays out of logs, and out of quick runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

DELAY = 0.5
_listener: ContextVar[Callable[[], None] | None] = ContextVar("listener", default=None)


@contextmanager
def on_each_round(listener: Callable[[], None]) -> Iterator[None]:
    """Have a function called after each round of any run in the block, whether or not that shows a bar."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _is_notebook() -> bool:
    return "ipykernel" in sys.modules


def is_watched() -> bool:
    """Whether somebody may see a bar."""
    return _is_notebook() or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """A context manager. The bar ends by showing `outcome`."""

    def __init__(self, wanted: bool, unit: str = "iterations") -> None:
        self._unit = unit
        self._shown = wanted and is_watched()
        self._start = 0.0  # When the first round ended, since compiling is no progress.
        self._bar: Any = None
        self.outcome = "failed"

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def show(self, done: int, total: int, phase: str) -> None:
        """A round has ended."""
        if listener := _listener.get():
            listener()
        self.draw(done, total, phase)

    def draw(self, done: int, total: int, phase: str) -> None:
        self._start = self._start or time.monotonic()
        if not self._shown or time.monotonic() - self._start < DELAY:
            return
        if self._bar is None:
            if _is_notebook() and find_spec("ipywidgets"):
                from tqdm.auto import tqdm
            else:
                from tqdm import tqdm
            self._bar = tqdm(
                desc=phase, total=total, initial=done, unit=f" {self._unit}", miniters=0, dynamic_ncols=True
            )
        self._bar.total = total
        self._bar.set_description(phase, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.set_description(self.outcome, refresh=False)
            self._bar.close()
            self._bar = None
