"""A progress bar for terminals and notebooks. It stays out of logs, and out of quick runs."""

import sys
import time
from importlib.util import find_spec
from typing import Any

DELAY = 0.5


class Progress:
    def __init__(self, wanted: bool) -> None:
        self._in_notebook = "ipykernel" in sys.modules
        self._shown = wanted and (self._in_notebook or (sys.stderr is not None and sys.stderr.isatty()))
        self._start = time.monotonic()
        self._bar: Any = None

    def show(self, done: int, total: int, phase: str) -> None:
        if not self._shown or time.monotonic() - self._start < DELAY:
            return
        if self._bar is None:
            if self._in_notebook and find_spec("ipywidgets"):
                from tqdm.auto import tqdm
            else:
                from tqdm import tqdm
            self._bar = tqdm(desc=phase, total=total, initial=done, unit=" iterations", dynamic_ncols=True)
        self._bar.total = total
        self._bar.set_description(phase, refresh=False)
        self._bar.update(done - self._bar.n)

    def close(self, outcome: str) -> None:
        if self._bar is not None:
            self._bar.set_description(outcome, refresh=False)
            self._bar.close()
