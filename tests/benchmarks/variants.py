"""How `combine`, `summary`, `check` and `save` grow with the number of variants, in memory and from a folder, lazily.

`python -m tests.benchmarks.variants [SIZES...]` needs Linux. Each size gets a fresh process. Times are CPU time, and
memory is how far the process's peak has risen, by the end of each call, since before the runs were combined.
"""

import multiprocessing
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import xarray as xr

import xrmcmc

SHAPE = (4, 250)
PEER_VARIANTS = 40


def variant(number):
    """Five lengths of chain and of data, as in a study of sizes that samples to a target."""
    rng, shape = np.random.default_rng(number), (SHAPE[0], SHAPE[1] - 10 * (number % 5))
    statistics = {"lp": rng.normal(size=shape), "energy": rng.normal(size=shape), "divergent": np.zeros(shape, bool)}
    draws = {"mu": rng.normal(size=shape), "theta": rng.normal(size=(*shape, 5))}
    run = xrmcmc.from_arrays(draws, statistics=statistics, warmup=0)
    return run.assign(y=("observation", rng.normal(size=10 + 10 * (number % 5))))


def peak():
    return next(int(line.split()[1]) for line in Path("/proc/self/status").open() if line.startswith("VmHWM")) / 1000


def costs(source, folder, **options):
    """The seconds and megabytes of each call."""
    found, state, before = [], {}, peak()
    for call in (
        lambda: state.update(runs=xrmcmc.combine(source, **options).mcmc),
        lambda: state["runs"].summary(),
        lambda: state["runs"].check(),
        lambda: state["runs"].save(folder / "all.nc"),
    ):
        start = time.process_time()
        call()
        found.append((time.process_time() - start, peak() - before))
    return found


def study(size, lazily, folder, kinds):
    if not lazily:
        return costs({number: kinds[number % 5].copy(deep=True) for number in range(size)}, folder, factors="number")
    (place := folder / str(size)).mkdir()
    for number in range(size):
        shutil.copy(folder / f"kind{number % 5}.nc", place / f"{number}.nc")
    return costs(place, folder, chunks="auto")


def measure(size, lazily):
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        folder, kinds = Path(name), list(map(variant, range(5)))
        for number, run in enumerate(kinds):
            run.mcmc.save(folder / f"kind{number}.nc")
        study(5, lazily, folder, kinds)  # Imports and kernels.
        return study(size, lazily, folder, kinds)


def peers():
    """Milliseconds for each variant. ArviZ has no variants, so it takes the runs in turn."""
    import arviz

    runs = [variant(number)[["mu", "theta", "lp__", "y"]] for number in range(PEER_VARIANTS)]
    runs = [run.assign_coords(observation=np.arange(run.sizes["observation"])) for run in runs]
    arviz.summary(runs[0].drop_vars("y"))
    for name, call in (
        ("xarray.concat", lambda: xr.concat(runs, "variant", join="outer")),
        ("arviz.summary", lambda: [arviz.summary(run.drop_vars("y")) for run in runs]),
    ):
        start = time.process_time()
        call()
        yield name, 1000 * (time.process_time() - start) / PEER_VARIANTS


if __name__ == "__main__":
    print("| Source | Variants | combine | summary | check | save |\n|---|--:|--:|--:|--:|--:|")
    for lazily in (False, True):
        for size in map(int, sys.argv[1:] or (250, 2000)):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                cells = [f"{1000 * s / size:.2f} ms each, {mb:.0f} MB" for s, mb in pool.apply(measure, (size, lazily))]
            print(f"| {'folder, lazily' if lazily else 'memory'} | {size:,} | {' | '.join(cells)} |", flush=True)
    with warnings.catch_warnings(action="ignore"):
        print("\n" + "; ".join(f"{name}: {cost:.2f} ms each" for name, cost in peers()))
