"""Write the stored runs, and the summaries that the same release gives of them. It needs `os.fork`."""

import os
from pathlib import Path

import pandas as pd

import xrmcmc
from tests.sampling.released import CALLS, sample

FOLDER = Path(__file__).parent


class Clock:
    """Time passes at every reading, so that a stream saves a checkpoint every few iterations."""

    now = 0.0

    def __call__(self):
        self.now += 0.12
        return self.now


for name in ("nuts", "metropolis"):
    sample(name).mcmc.save(FOLDER / f"{name}.nc")
sample("streamed", FOLDER / "streamed.nc")
for name, calls in (("killed", 200), ("killed_in_warmup", 40), ("killed_in_kept_warmup", 40)):
    if not os.fork():
        import time

        time.monotonic, CALLS[:] = Clock(), (0, calls)
        sample(name, FOLDER / f"{name}.nc")
    os.wait()
names = ("nuts", "metropolis", "streamed", "killed")
tables = {name: pd.DataFrame(xrmcmc.load(FOLDER / f"{name}.nc").mcmc.summary()) for name in names}
pd.concat(tables, names=["run"]).to_csv(FOLDER / "summaries.csv")
