"""The four main calls on every shape of input, and through every interface."""

from functools import partial

import xarray as xr

import xrmcmc
from tests.benchmarks import inputs, rivals
from tests.benchmarks.harness import Row

MAIN = {
    "summary": (lambda d: d.summary(), lambda az, run: az.summary(run, round_to="none")),
    "rhat": (lambda d: d.rhat(), lambda az, run: az.rhat(run)),
    "ess": (lambda d: d.ess(), lambda az, run: az.ess(run)),
    "mcse": (lambda d: d.mcse(), lambda az, run: az.mcse(run)),
}


def _main_rows(title, ours, theirs, floor):
    """`ours` makes the `Draws`; `theirs` makes the runs that ArviZ must take one at a time."""
    for name, (call, peer) in MAIN.items():
        rival = rivals.arviz(lambda az, peer=peer: [peer(az, run) for run in theirs()])
        yield Row(name, title, lambda call=call: _computed(call(ours())), rival, floor)


def _computed(result):
    return result.compute() if isinstance(result, xr.Dataset) else result


def _floor(values):
    return 10 if values >= 1e6 else 2


def headline(folder):
    for shape, floor in inputs.TUNED.items():
        run = inputs.simulated(*shape)
        peer = rivals.arviz(lambda az, run=run: az.summary(run))
        yield Row("summary", inputs.named(*shape), lambda run=run: run.mcmc.summary(), peer, floor)
        rows = _main_rows(inputs.named(*shape), lambda run=run: run.mcmc, lambda run=run: [run], _floor(run.x.size))
        yield from (row for row in rows if row.call != "summary")


def untuned(folder):
    for title, make in inputs.UNTUNED.items():
        run = make()
        floor = _floor(sum(variable.size for variable in run.data_vars.values()))
        theirs = run.astype(float) if title.startswith("booleans") else run  # ArviZ's summary refuses booleans.
        yield from _main_rows(title, lambda run=run: run.mcmc, lambda theirs=theirs: [theirs], floor)


def interfaces(folder):
    for elements in (3, 80):
        runs = inputs.variants(4, elements)
        run, padded, floor = inputs.simulated(4, 1000, 4 * elements), xrmcmc.combine(runs), 10 if elements > 3 else 2
        tree, variants, frame = (
            xr.DataTree.from_dict({"posterior": run}),
            xr.DataTree.from_dict(runs),
            run.mcmc.to_dataframe(),
        )
        lazy = run.chunk(x_0=2 * elements)
        one, several = f"4 x 1,000 x {4 * elements}", f"4 unlike runs of {elements} elements"
        cases = {
            f"DataArray, {one}": (partial(xrmcmc.Draws, run.x), lambda run=run: [run]),
            f"ArviZ tree, {one}": (partial(xrmcmc.Draws, tree), lambda tree=tree: [tree]),
            f"DataFrame, {one}": (partial(xrmcmc.Draws, frame), lambda run=run: [run]),
            f"dask, {one}": (partial(xrmcmc.Draws, lazy), lambda lazy=lazy: [lazy.compute()]),
            f"groupby, {several}": (lambda padded=padded: padded.mcmc.groupby("variant"), runs.values),
            f"tree of {several}": (partial(xrmcmc.Draws, variants), runs.values),
        }
        for title, (ours, theirs) in cases.items():
            yield from _main_rows(title, ours, theirs, floor)
        rival = rivals.arviz(
            lambda az, runs=runs: [az.rhat(r.isel(draw=slice(r.sizes["draw"] // 2, None))) for r in runs.values()]
        )
        yield Row(
            "warmup().split().rhat()",
            f"padded, {several}",
            lambda padded=padded: padded.mcmc.warmup().split().rhat(),
            rival,
        )
        mapped = partial(padded.groupby("variant").map, lambda group: group.mcmc.warmup().split().rhat())
        yield Row("warmup().split().rhat()", f"xarray's groupby, {several}", mapped, rival)
