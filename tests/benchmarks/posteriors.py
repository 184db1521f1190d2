"""Whole calls of `sample` on models as users write them, beside nutpie on the same PyMC models."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd

import xrmcmc

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}
METRICS = ("diag", "low_rank")
PATIENCE, MOST_REPEATS = 20, 41  # Quick calls are the noisiest, so they are repeated for so many seconds.
LEAST_PASSING = 0.95


def build(function, folder):
    """A posterior's model, from its data in the folder if it is one of posteriordb's."""
    if not function.__code__.co_argcount:
        return function()
    data = json.loads((folder / f"{function.__name__.removesuffix('_twin')}.json").read_text())
    return function({key: np.array(value) if isinstance(value, list) else value for key, value in data.items()})


def ours(model, seed):
    return xrmcmc.sample(model, chains=4, warmup=1000, draws=1000, seed=seed, progress=False)


def theirs(compiled, metric, seed):
    import nutpie

    options = {"chains": 4, "tune": 1000, "draws": 1000, "progress_bar": False, "save_warmup": False}
    return nutpie.sample(compiled, seed=seed, adaptation=metric, **options)


def as_run(result):
    if not hasattr(result, "children"):
        return result
    run = xrmcmc.from_arviz(result)
    return run.drop_vars([name for name in run.data_vars if re.search(r"_(log|interval|logodds)__$", name)])


def least_ess(run, names):
    return min(float(values.min()) for values in run.mcmc.select(names).ess().data_vars.values())


def rates(samplers, names, repeats, clock):
    """Each sampler's median of the least bulk ESS per second, over interleaved calls; and its last run."""
    found, last, began = {key: [] for key in samplers}, {}, time.perf_counter()
    for seed in range(1, MOST_REPEATS + 1):
        if seed > repeats and time.perf_counter() - began > PATIENCE:
            break
        for key, sampler in samplers.items():
            start = clock()
            result = sampler(seed)
            seconds, last[key] = clock() - start, as_run(result)
            found[key].append(least_ess(last[key], names) / seconds)
    return {key: float(np.median(values)) for key, values in found.items()}, last


def largest_errors(run, reference):
    """The largest difference in means, and in sds, in units of the two runs' joint Monte Carlo error."""
    table = run.mcmc.summary()
    labels = [re.sub(r"\d+(?=[],])", lambda index: str(int(index[0]) - 1), label) for label in reference["element"]]
    table, reference = table.loc[labels], reference.set_axis(labels)
    return [
        float(((table[key] - reference[key]).abs() / np.hypot(table[f"mcse_{key}"], reference[f"mcse_{key}"])).max())
        for key in ("mean", "sd")
    ]


def first_result(name, folder, sampler, clock):
    """Seconds from a built model to its first run, in a new process whose PyTensor cache is empty."""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        code = f"from tests.benchmarks.posteriors import time_first; time_first(*{(name, str(folder), sampler, clock)})"
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
    return float(done.stdout)


def time_first(name, folder, sampler, clock):
    import nutpie

    from tests.benchmarks import posterior_models

    model = build(getattr(posterior_models, name), Path(folder))
    start = CLOCKS[clock]()
    ours(model, 1) if sampler == "ours" else theirs(nutpie.compile_pymc_model(model), "diag", 1)
    print(CLOCKS[clock]() - start)


def measure(function, twin, folder, repeats, seeds, cold, clock):
    import nutpie

    model, name = build(function, folder), function.__name__
    compiled = nutpie.compile_pymc_model(model)
    samplers = {"ours": partial(ours, model)} | {metric: partial(theirs, compiled, metric) for metric in METRICS}
    if twin:
        samplers["twin"] = partial(ours, build(twin, folder))
    for key in samplers.keys() - {"low_rank"}:
        samplers[key](0)
    rate, last = rates(samplers, [variable.name for variable in model.free_RVs], repeats, CLOCKS[clock])
    row = {"ESS/s": rate["ours"], **{f"vs {metric}": rate["ours"] / rate[metric] for metric in METRICS}}
    row["vs better"] = rate["ours"] / max(rate[metric] for metric in METRICS)
    row["twin/ours"] = rate.get("twin", np.nan) / rate["ours"]
    row["mean z"] = row["sd z"] = np.nan
    if function.__code__.co_argcount:
        reference = pd.read_csv(folder / "reference.csv").query("posterior == @name")
        row["mean z"], row["sd z"] = largest_errors(last["ours"], reference)
    for sampler in ("ours", "nutpie") if cold else ():
        row[f"first {sampler}"] = first_result(name, folder, sampler, clock)
    for key in ("ours", *METRICS) if seeds else ():
        runs = (as_run(samplers[key](100 + seed)) for seed in range(seeds))
        is_wanted = row.get("pass ours", 0) < LEAST_PASSING  # The peers' rates take far longer than ours.
        row[f"pass {key}"] = np.mean([run.mcmc.check().ok for run in runs]) if is_wanted else np.nan
    return row


@click.command()
@click.option(
    "--data",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with posteriordb's <name>.json files and reference.csv. Without it, only simulated data are used.",
)
@click.option("--match", default="", help="Take only the posteriors whose name matches this pattern.")
@click.option("--repeats", default=3, help="The fewest timed calls of each sampler, of which the median counts.")
@click.option("--first", "cold", is_flag=True, help="Also time the first result, compilation included.")
@click.option(
    "--seeds", default=0, help="Also give the share of so many seeds that pass check; nutpie's if ours is low."
)
@click.option("--clock", type=click.Choice(list(CLOCKS)), default="wall", help="On a busy machine, choose cpu.")
def main(folder, match, repeats, cold, seeds, clock):
    """The least bulk ESS per second of a warm call, 4 chains of 1000, and its ratio to nutpie's with each metric.

    The twin is the same model in NumPy, traced. z is the largest error against the reference, in MCSEs.
    """
    from tests.benchmarks.posterior_models import FROM_POSTERIORDB, SIMULATED, TWINS

    warnings.simplefilter("ignore")
    rows = {}
    for function in (FROM_POSTERIORDB if folder else []) + SIMULATED:
        if re.search(match, name := function.__name__):
            rows[name] = row = measure(function, TWINS.get(function), folder, repeats, seeds, cold, clock)
            if len(rows) == 1:
                click.echo(f"| Posterior | {' | '.join(row)} |\n|---|{'--:|' * len(row)}")
            cells = ["" if np.isnan(value) else f"{value:.{0 if key == 'ESS/s' else 2}f}" for key, value in row.items()]
            click.echo(f"| {name} | {' | '.join(cells)} |")
    if not rows:
        raise click.UsageError(f"No posterior matches {match!r}. Those of posteriordb need --data.")
    table = pd.DataFrame(rows).T
    click.echo()
    for key in table.columns[1:5]:
        if (ratios := table[key].dropna()).size:
            click.echo(f"{key}: geometric mean {np.exp(np.log(ratios).mean()):.2f}, least {ratios.min():.2f}")


if __name__ == "__main__":
    main()
