"""After an install, one pause serves all the commands: a second process compiles what the first does not need yet."""

import subprocess
import sys
import tempfile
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
    """If the block has to compile, run this module beside it, and wait for that at the end."""
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        if thread_count() > 1:  # -P keeps the user's own scripts in this folder from standing in for modules.
            command, nowhere = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
            helpers.append(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))

    on_first_use.append(start)
    try:
        yield
        for helper in helpers:
            helper.wait()
    finally:
        on_first_use.remove(start)
        for helper in helpers:  # After an error or Ctrl-C, nobody should have to wait.
            helper.kill()
            helper.wait()


def _use_everything() -> None:
    """In about the opposite order to a command's, so that each process finds the other's work in the cache."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(2, 400, 2))
    run = Draws(from_arrays({"x": noise.cumsum(axis=1), "log_lik": -(noise**2)}))
    run.mcse()
    run.autocorr()
    run.loo()
    run.check()
    run.summary()
    with tempfile.TemporaryDirectory() as folder:
        (table := Path(folder) / "run.csv").write_text("x,y\n0.5,1.5\n2.5,0.5\n")
        load(table)


if __name__ == "__main__":
    _use_everything()
