"""How often a default run passes with a mode missing, is told of a mode that is not there, or passes while wrong."""

import math
import re
import warnings

import click
import numpy as np

import xrmcmc
from xrmcmc import Model, Real


def two_modes(x, apart):
    return np.logaddexp(-0.5 * (x * x).sum(), -0.5 * ((x - apart) ** 2).sum())


def two_modes_with_gradient(x, apart):
    near, far = -0.5 * (x * x).sum(), -0.5 * ((x - apart) ** 2).sum()
    total = np.logaddexp(near, far)
    return total, (math.exp(far - total) * apart - x,)


def banana(x, b):
    return -0.5 * (x[0] ** 2 / 100 + (x[1] + b * (x[0] ** 2 - 100)) ** 2)


def banana_with_gradient(x, b):
    bent = x[1] + b * (x[0] ** 2 - 100)
    return -0.5 * (x[0] ** 2 / 100 + bent**2), (np.array([-x[0] / 100 - 2 * b * x[0] * bent, -bent]),)


def funnel(x, sd):
    return -0.5 * (x[0] / sd) ** 2 - 0.5 * (x[1:] ** 2).sum() * math.exp(-x[0]) - (len(x) - 1) * x[0] / 2


def funnel_with_gradient(x, sd):
    spread, slopes = 0.5 * (x[1:] ** 2).sum() * math.exp(-x[0]), -x * math.exp(-x[0])
    slopes[0] = -x[0] / sd**2 + spread - (len(x) - 1) / 2
    return -0.5 * (x[0] / sd) ** 2 - spread - (len(x) - 1) * x[0] / 2, (slopes,)


def student(x, degrees):
    return -(degrees + 1) / 2 * np.log1p(x * x / degrees).sum()


def student_with_gradient(x, degrees):
    return -(degrees + 1) / 2 * np.log1p(x * x / degrees).sum(), (-(degrees + 1) * x / (degrees + x * x),)


def model_of(function, size, gradient, **data):
    density = {"value_and_gradient": globals()[f"{function.__name__}_with_gradient"]}
    density = density if gradient else {"log_density": function}
    return Model({"x": Real(shape=size)}, data=data, jit=True, **density)


# The function, its data, and the exact means and sds.
ONE_MODE = {
    "banana, b = 0.03": (banana, {"b": 0.03}, [0, 0], [10, 19**0.5]),
    "banana, b = 0.1": (banana, {"b": 0.1}, [0, 0], [10, 201**0.5]),
    "funnel, sd 1, 3 elements": (funnel, {"sd": 1.0}, [0] * 3, [1] + [math.exp(1 / 4)] * 2),
    "funnel, sd 1.5, 10 elements": (funnel, {"sd": 1.5}, [0] * 10, [1.5] + [math.exp(1.5**2 / 4)] * 9),
    "funnel, sd 3, 2 elements": (funnel, {"sd": 3.0}, [0] * 2, [3, math.nan]),  # No run could estimate that sd.
    "t(10), 5 elements": (student, {"degrees": 10.0}, [0] * 5, [1.25**0.5] * 5),
}


def is_wrong(run, means, sds):
    table = run.mcmc.select("x").summary()
    return any(
        (np.abs(table[key] - exact) > 4 * table[f"mcse_{key}"]).any() for key, exact in (("mean", means), ("sd", sds))
    )


def sampled(model, seeds):
    for seed in range(1000, 1000 + seeds):  # Not the seeds on which the proposals were chosen.
        run = xrmcmc.sample(model, seed=seed, progress=False)
        yield run, run.mcmc.check().ok


@click.command()
@click.option("--seeds", default=200)
@click.option("--match", default="", help="Take only the rows whose name matches this pattern.")
def main(seeds, match):
    """Counts of runs among so many seeds. A run is wrong if a mean or an sd is off by more than 4 MCSE."""
    warnings.simplefilter("ignore")
    click.echo("| Two equal modes | Step | Pass with one missing |\n|---|---|--:|")
    for size, distance in ((1, 10), (1, 30), (3, 20), (10, 10), (10, 30)):
        direction = np.random.default_rng(size).normal(size=size)
        apart = distance * direction / np.linalg.norm(direction)
        for gradient in (0, 1) if re.search(match, name := f"{distance} sd apart, {size} elements") else ():
            runs = sampled(model_of(two_modes, size, gradient, apart=apart), seeds)
            missing = sum(
                ok and abs((run["x"].values @ apart > distance**2 / 2).mean() - 0.5) > 0.45 for run, ok in runs
            )
            click.echo(f"| {name} | {'NUTS' if gradient else 'Metropolis'} | {missing} |")
    click.echo("\n| One mode | Step | Told of another | Pass | Pass and are wrong |\n|---|---|--:|--:|--:|")
    for name, (function, data, means, sds) in ONE_MODE.items():
        for gradient in (0, 1) if re.search(match, name) else ():
            runs = sampled(model_of(function, len(means), gradient, **data), seeds)
            counts = np.sum(
                [("missed_mass__" in run, ok, ok and is_wrong(run, means, sds)) for run, ok in runs], axis=0
            )
            click.echo(f"| {name} | {'NUTS' if gradient else 'Metropolis'} | {' | '.join(map(str, counts))} |")


if __name__ == "__main__":
    main()
