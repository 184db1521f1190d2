"""Our calls against each other, and against the least that they could cost."""

import time
from functools import partial

import numpy as np
import xarray as xr

import xrmcmc
from tests.benchmarks import inputs
from tests.benchmarks.harness import Row, Seconds
from tests.benchmarks.start import python
from xrmcmc.numerics.threads import for_each

_FROM_DISK = """
import sys, time, xrmcmc
xrmcmc.load(sys.argv[1], chunks="auto").isel(x_0=slice(2)).mcmc.summary()
start = time.perf_counter()
xrmcmc.load(sys.argv[1], chunks="auto").mcmc.summary()
peak = [line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")]
print(time.perf_counter() - start, int(peak[0]) / 1000)
"""


def _sort_alone(run):
    rows = np.ascontiguousarray(run.x.values.reshape(-1, run.sizes["x_0"]).T)
    return partial(for_each, partial(np.sort, axis=1), np.array_split(rows, len(rows) // 32))


def rows(folder):
    wide = inputs.simulated(4, 1000, 2000)
    yield Row("summary", "4 x 1,000 x 2,000", wide.mcmc.summary, {"sorting alone": _sort_alone(wide)}, None)
    for title, run in (("4 x 1,000 x 2,000", wide), ("4 x 1,000 x 500, AR 0.98", inputs.simulated(4, 1000, 500, 0.98))):
        yield Row("check", title, run.mcmc.check, {"our summary": run.mcmc.summary}, 1 / 1.5)
    weighted = wide.assign(log_weight__=0.3 * wide.x.isel(x_0=0, drop=True))
    yield Row("summary", "4 x 1,000 x 2,000, weighted", weighted.mcmc.summary, {"unweighted": wide.mcmc.summary}, 0.5)
    for unlike in (False, True):
        padded = xrmcmc.combine(inputs.variants(50, 40, unlike))
        title = f"50 {'unlike' if unlike else 'like'} variants of 40 elements"
        yield Row("summary", title, padded.mcmc.summary, {"one run of 2,000": wide.mcmc.summary}, 1 / 1.3)
    for small, large in [
        ((4, 1000, 2000), (4, 1000, 20_000)),
        ((4, 25_000, 8), (4, 250_000, 8)),
        ((40, 500, 50), (400, 500, 50)),
    ]:
        smaller, larger = inputs.simulated(*small), inputs.simulated(*large)
        for call in ("summary", "rhat", "ess", "mcse"):
            tenth = {"a tenth of it": getattr(smaller.mcmc, call)}
            yield Row(call, inputs.named(*large, 0.5), getattr(larger.mcmc, call), tenth, 1 / 13)


def archive(folder):
    """Needs Linux, 4 GB of disk and 10 GB of memory."""
    path, part = folder / "large.nc", inputs.simulated(4, 1000, 5000)
    xr.concat([part.chunk()] * 25, "x_0").assign_coords(x_0=np.arange(125_000)).mcmc.save(path)

    def from_disk():
        seconds, from_disk.megabytes = map(float, python("-c", _FROM_DISK, path).stdout.split())
        return Seconds(seconds)

    def read_then_summarise():
        start = time.perf_counter()
        xrmcmc.load(path).mcmc.summary()
        return Seconds(time.perf_counter() - start)

    yield Row(
        "summary", "a 4 GB archive, lazily", from_disk, {"reading it, then summary": read_then_summarise}, 1 / 1.5
    )
    path.unlink()
