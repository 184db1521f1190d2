"""Random unlike runs, joined in every way and put through random xarray operations.

Each variant's numbers must equal those of the same run alone, unless the call refuses with a ValueError of ours,
and a broken run must never pass. `python -m tests.runs.test_metamorphic 2000` sweeps more seeds and prints a tally.
A second number is the first seed. From 5000 on, one of the `CHAINED` steps is taken too.
"""

import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import ar1

SITES = np.array(list("ABCDE"))
LENIENT = {"min_ess": 0, "max_rhat": 1.7, "excellent_rhat": 1.5}  # Only a planted fault fails these short runs.
FAULTS = ("dead chain", "dead end", "nan", "infinity", "apart", "divergence")
PACKAGE = str(Path(xrmcmc.__file__).parent)


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def random_run(rng):
    """A run as a reader gives it, and its fault, if any. Every fault lies in the last draws of `mu`."""
    chains, draws, sites = rng.integers(2, 5), rng.integers(70, 110), SITES[: rng.integers(2, 6)]
    values = ar1(rng.integers(1 << 30), (chains, draws, 2 + len(sites)), 0.2)
    warmup = pick(rng, [None, 0, 15])
    values[:, : {None: draws // 3, 0: 0, 15: 15}[warmup]] += 0.7
    arrays = {"mu": values[..., 0], "tau": np.exp(values[..., 1]), "theta": values[..., 2:]}
    statistics = {"divergent": np.zeros((chains, draws))}
    fault = pick(rng, FAULTS) if rng.random() < 0.4 else None
    for array in [*arrays.values(), *statistics.values()] if fault in ("dead chain", "dead end") else ():
        array[1, 0 if fault == "dead chain" else -12 :] = np.nan
    if fault in ("nan", "infinity"):
        arrays["mu"][0, -6:] = np.nan if fault == "nan" else np.inf
    arrays["mu"][0] += 50 * (fault == "apart")
    statistics["divergent"][0, -6:] += fault == "divergence"
    if rng.random() < 0.2:
        arrays["tau"][:] = np.nan
    elif rng.random() < 0.3:
        del arrays["tau"]
    run = xrmcmc.from_arrays(
        arrays, dims={"theta": "site"}, coords={"site": sites}, statistics=statistics, warmup=warmup
    )
    return run.assign_coords(
        draw=run.draw * pick(rng, [1, 1, 3]) + (50 if warmup is None else 0) * rng.integers(2)
    ), fault


def concat(runs, dim):
    return xr.concat(list(runs.values()), pd.Index(list(runs), name=dim), join="outer")


def unmarked(run):
    run = run.drop_vars("present__")
    return run.assign_coords(draw=run.draw.values) if "warmup_removed__" not in run else run


JOINS = {
    "combine": lambda runs: (xrmcmc.combine(runs), "variant"),
    "concat": lambda runs: (concat(runs, "variant"), "variant"),
    "concat as model": lambda runs: (concat(runs, "model"), "model"),
    "unmarked concat": lambda runs: (concat({name: unmarked(run) for name, run in runs.items()}, "variant"), "variant"),
    "one unmarked": lambda runs: (concat({**runs, "b": unmarked(runs["b"])}, "model"), "model"),
    "reconcat": lambda runs: (
        concat({n: xrmcmc.combine(runs).sel(variant=n, drop=True) for n in runs}, "model"),
        "model",
    ),
    "tree": lambda runs: (xr.DataTree.from_dict(runs), "variant"),
}


def through_a_file(data, folder):
    path = folder / f"{len(list(folder.iterdir()))}.nc"
    data.mcmc.save(path)
    return xrmcmc.load(path)


def numbers(data):
    """xarray's frame makes a column of text of a label."""
    return data.drop_vars([n for n, v in getattr(data, "data_vars", {}).items() if v.dtype.kind in "OU"])


def having(data, name):
    return name in data.dims


# What changes the numbers is done to each run alone as well.
CHANGES = {
    "sel": lambda d: d.sel(site="B") if having(d, "site") else d,
    "isel": lambda d: d.isel(site=[1, 0]) if having(d, "site") else d,
    "chains": lambda d: d.sel(chain=[0, 1]),
    "scale": lambda d: d * 2 + 1,
    "subset": lambda d: d[["mu"]] if isinstance(d, xr.Dataset) else d,
    "drop": lambda d: d.drop_vars("theta", errors="ignore"),
    "array": lambda d: d["mu"] if isinstance(d, xr.Dataset) else d,
    "compare": lambda d: d > 0,
    "rename site": lambda d: d.rename(site="place") if having(d, "site") else d,
}
# What must change nothing.
NEUTRAL = {
    "transpose": lambda d, dim: d.transpose(*reversed(list(d.dims))),
    "scalar": lambda d, dim: d.assign_coords(year=2020),
    "factor": lambda d, dim: d.assign_coords(prior=(dim, np.arange(d.sizes[dim]) % 2)),
    "reverse": lambda d, dim: d.isel({dim: slice(None, None, -1)}),
    "shuffle draws": lambda d, dim: d.isel(draw=np.random.default_rng(0).permutation(d.sizes["draw"])),
    "chunk": lambda d, dim: d.chunk({dim: 1, "draw": 150}),
}
STEPS = {
    "none": lambda d: d,
    "warmup": lambda d: d.warmup(),
    "warmup, split": lambda d: d.warmup().split(),
    "warmup, thin": lambda d: d.warmup().thin(2),
    "warmup(9)": lambda d: d.warmup(9),
    "select": lambda d: d.select("mu").warmup(),
    "derive": lambda d: d.derive(up=lambda run: run.mu > run.mu.mean()).warmup(),
}
# Steps that come before those. None may lose a fault, as all keep `mu`, the first two chains and the last draws.
CHAINED = {
    "sel chains": lambda d: d.sel(chain=[0, 1]),
    "sel draws": lambda d: d.sel(draw=slice(5, None)),
    "sel site": lambda d: d.sel(site="B"),
    "isel": lambda d: d.isel(site=[1, 0], chain=slice(2)),
    "item": lambda d: d["mu"],
    "element": lambda d: d.select("mu", "theta[B]"),
    "exclude": lambda d: d.select(exclude="theta[A]"),
    "pipe array": lambda d: d.pipe(lambda run: run["mu"] if isinstance(run, xr.Dataset) else run),
    "pipe arithmetic": lambda d: d.pipe(lambda run: numbers(run) * 2 + 1),
    "pipe square": lambda d: d.pipe(lambda run: numbers(run) ** 2),
    "pipe steps": lambda d: d.pipe(lambda run: run.mcmc.warmup()),
    "extract": lambda d: d.extract().mcmc,
    "stack": lambda d: d.pipe(lambda run: run.stack(sample=["chain", "draw"])),
    "relabel": lambda d: d.relabel(by="theta"),
}


def is_ours(error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return type(error) is ValueError and frame.filename.startswith(PACKAGE) and frame.line.startswith("raise")


def rows_of(table, name, dim):
    """One variant's rows, whether its name is an index level or, as for any other dimension, in the labels."""
    if table.index.nlevels > 1:
        return table.xs(name, level=dim) if name in table.index.get_level_values(dim) else table.iloc[:0]
    own = table[[name in label.partition("[")[2][:-1].split(",") for label in table.index]]
    return own.rename(lambda label: label.replace(f"[{name}]", "").replace(f"{name},", "").replace(f",{name}", ""))


def trial(seed, folder, chained=False):
    """The outcome for each variant of one random study, and the story of how it was treated."""
    rng = np.random.default_rng(seed)
    runs, faults = {}, {}
    for name in "abc"[: rng.integers(2, 4)]:
        runs[name], faults[name] = random_run(rng)
    story = [pick(rng, JOINS)]
    (data, dim), alone = JOINS[story[0]](runs), dict(runs)
    for _ in range(rng.integers(4)):
        story.append(change := pick(rng, [*CHANGES, *NEUTRAL, "save", "rename runs"]))
        if change == "save":
            data = through_a_file(data, folder) if not isinstance(data, xr.DataArray) else data
        elif change == "compare" and not isinstance(data, xr.DataArray):  # Only numbers can be compared.
            story.append("array")
            if not isinstance(data, xr.DataTree):
                data, alone = data["mu"] > 0, {name: run["mu"] > 0 for name, run in alone.items()}
        elif isinstance(data, xr.DataTree):
            if change in CHANGES and change not in ("array", "compare"):
                alone = {name: CHANGES[change](run) for name, run in alone.items()}
                data = xr.DataTree.from_dict(alone)
        elif change == "rename runs":
            data, dim = data.rename({dim: f"{dim}_2"}), f"{dim}_2"
        elif change in NEUTRAL:
            data = NEUTRAL[change](data, dim)
        else:
            data, alone = CHANGES[change](data), {name: CHANGES[change](run) for name, run in alone.items()}
    view = pick(rng, ["whole", "whole", "each", "our frame", "xarray's frame"])
    view = view if not isinstance(data, xr.DataTree) or view == "our frame" else "whole"
    if "compare" in story and view == "xarray's frame" and story[0] != "combine":
        view = "whole"  # Such a table has neither NaN nor marks, so no trace of its padding is left.
    story += [view, step := pick(rng, STEPS)]
    story += [first := pick(rng, CHAINED)] if chained else []
    steps = (lambda draws: STEPS[step](CHAINED[first](draws))) if chained else STEPS[step]
    evidence_is_gone = {"compare": FAULTS, "array": ("divergence",), "subset": ("divergence",)}
    gone = {fault for change in story for fault in evidence_is_gone.get(change, ())}
    return {
        name: outcome(data, dim, name, alone[name], view, steps, faults[name] not in (None, *gone), faults[name])
        for name in runs
    }, story


def outcome(data, dim, name, alone, view, step, is_broken, fault):
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if view == "each":
                data = data.sel({dim: name})
            elif view != "whole":
                data = data.mcmc.to_dataframe() if view == "our frame" else data.to_dataframe()
            draws = step(data.mcmc)
            table, report = draws.summary(), draws.check(**LENIENT)
    except ValueError as error:
        if not is_ours(error):
            raise
        return "refused"
    passed = report.variants.get(name, report.ok)
    if is_broken and passed:
        return "WRONG PASS"
    own = table if view == "each" else rows_of(table, name, dim)
    own = own[[not label.startswith(("year", "prior")) for label in own.index]]  # xarray makes columns of coordinates.
    # xarray's frame has no attributes, so there a piece of a run loses its mark of warm-up, alone or among others.
    for single in (alone, alone.to_dataframe()) if view == "xarray's frame" else (alone,):
        with warnings.catch_warnings(action="ignore"):
            expected = step(single.mcmc)
            expected, passes_alone = expected.summary(), expected.check(**LENIENT).ok
        if set(own.index) == set(expected.index) and np.allclose(own.loc[expected.index], expected, equal_nan=True):
            return "equal" if passed == passes_alone else "WRONG PASS" if passed else "equal, but fails"
    # Where the marks are lost, NaN that may be padding or a breakdown must be warned of, and fail the run.
    is_loud = any(issubclass(warning.category, xrmcmc.MCMCWarning) for warning in caught)
    return "warned and failed" if is_loud and not passed else "SILENT MISMATCH"


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_each_variant_equals_itself_alone_or_the_call_refuses(first, tmp_path):
    tally = Counter()
    for seed in range(first, first + 30):
        outcomes, story = trial(seed, tmp_path)
        assert not any(result.isupper() for result in outcomes.values()), (seed, story, outcomes)
        if story[0] in ("combine", "tree") and not {"array", "subset", "xarray's frame"} & set(story):
            assert set(outcomes.values()) == {"equal"}, (seed, story, outcomes)
        tally.update(outcomes.values())
    assert tally["equal"] > 0.6 * tally.total()


@pytest.mark.parametrize("first", [5000, *(pytest.param(n, marks=pytest.mark.slow) for n in (5020, 5040, 5060, 5080))])
def test_steps_that_choose_or_rearrange_lose_no_mark_or_fault(first, tmp_path):
    tally = Counter()
    for seed in range(first, first + 20):
        outcomes, story = trial(seed, tmp_path, chained=True)
        assert not any(result.isupper() for result in outcomes.values()), (seed, story, outcomes)
        tally.update(outcomes.values())
    assert tally["equal"] > 0.4 * tally.total()


@pytest.mark.parametrize(
    ("seed", "expected"),
    [
        (1163, {"equal"}),
        (1309, {"refused"}),
        (1726, {"refused"}),
        (1780, {"equal", "equal, but fails"}),
        (4345, {"refused"}),
    ],
)
def test_rare_stories_that_a_long_sweep_found(seed, expected, tmp_path):
    assert set(trial(seed, tmp_path)[0].values()) == expected


if __name__ == "__main__":
    total = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(sys.argv[2]) if sys.argv[2:] else 0, int(sys.argv[1])):
            results, how = trial(number, Path(scratch), chained=number >= 5000)
            total.update(results.values())
            if any(result.isupper() for result in results.values()):
                print(number, how, results, flush=True)
    print(dict(total))
