"""After an install, one pause serves all the commands: a second process compiles what the first does not need yet."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from xrmcmc.accessor import Draws
from xrmcmc.io.formats.arrays import from_arrays
from xrmcmc.io.load import load
from xrmcmc.numerics.compiled import on_first_use
from xrmcmc.numerics.threads import thread_count


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """If the block has to compile, run this module beside it, and share what work is left at the end."""
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if thread_count() > 1:  # -P keeps the user's own scripts in this folder from standing in for modules.
            command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            helpers.append(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))

    on_first_use.append(start)
    try:
        yield
        for helper in helpers:
            _compile_share(is_helper=False)
            helper.wait()
    finally:
        on_first_use.remove(start)
        for helper in helpers:  # After an error or Ctrl-C, nobody should have to wait.
            helper.kill()
            helper.wait()


def _compile_share(*, is_helper: bool) -> None:
    """The two processes take about half each, and each finds the other's kernels in the cache."""
    noise = np.random.default_rng(0).normal(size=(2, 400, 2))
    run = Draws(from_arrays({"x": noise.cumsum(axis=1), "log_lik": -(noise**2)}))
    with warnings.catch_warnings(action="ignore"):
        if is_helper:
            run.mcse()
            run.loo()
        else:
            run.check()
            run.summary()
            run.autocorr()
            _load_a_table()


def _load_a_table() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (table := Path(folder) / "run.csv").write_text("x,y\n0.5,1.5\n2.5,0.5\n")
        load(table)


if __name__ == "__main__":
    _compile_share(is_helper=True)
