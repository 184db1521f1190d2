"""How often the test of uniformity raises an alarm at the 5% level: python -m tests.benchmarks.criticism_rates"""

import warnings
from functools import partial

import click
import numpy as np

from tests.criticism import models
from xrmcmc.numerics.criticism.uniformity import p_value


def left_out(model, seed, **options):
    return float(model(seed, **options).mcmc.loo_pit("y_rep", "y", seed=seed)["p_value"])


def ranks(seed, **options):
    runs, truth = models.study(seed, **options)
    return runs.mcmc.calibration({"rate": truth}, seed=seed)["p_value"].item()


CASES = {
    "200 independent uniform values": lambda seed: p_value(np.random.default_rng(seed).random(200)),
    "LOO-PIT, normal regression, 200 observations": partial(left_out, models.regression),
    "The same, 30 observations and 5 predictors": partial(left_out, models.regression, size=30, predictors=5),
    "LOO-PIT, 200 Poisson counts": partial(left_out, models.counts),
    "LOO-PIT, 200 binary outcomes": partial(left_out, models.binary),
    "Ranks of 200 right posteriors": ranks,
    "Fault: a normal model of 200 observations with t(3) noise": partial(left_out, models.regression, df=3),
    "Fault: a Poisson model of 200 counts with twice its variance": partial(left_out, models.counts, dispersion=2),
    "Fault: ranks of 200 posteriors without their Jacobian": partial(ranks, jacobian=False),
}


@click.command()
@click.option("--seeds", default=1000)
def main(seeds):
    warnings.simplefilter("ignore")
    for name, case in CASES.items():
        click.echo(f"| {name} | {np.mean([case(seed) < 0.05 for seed in range(seeds)]):.1%} |")


if __name__ == "__main__":
    main()
