import os
import subprocess
import sys

import pytest

from tests.io import FILES

SCRIPT = """
import os, signal, sys, threading, xrmcmc

def keep_loading():
    while True:
        begun.set()
        xrmcmc.load(sys.argv[1])

begun = threading.Event()
threading.Thread(target=keep_loading, daemon=True).start()
for _ in range(8):
    begun.wait()
    if not (child := os.fork()):
        signal.alarm(20)
        os._exit(xrmcmc.load(sys.argv[1]).sizes["draw"])
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Forks.")
def test_a_child_can_load_though_another_thread_was_loading():
    command = [sys.executable, "-c", SCRIPT, FILES / "archives/pymc_with_warmup.nc"]
    assert subprocess.run(command, capture_output=True, text=True, timeout=300).stdout.split() == ["100"] * 8
