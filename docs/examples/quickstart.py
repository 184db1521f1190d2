"""Sample a posterior, archive it, reload it and diagnose it; then diagnose two runs of CmdStan."""

import math
import tempfile
from pathlib import Path

import xrmcmc

STAN_RUNS = Path(__file__).resolve().parents[2] / "data" / "eight_schools"


def log_density(p):
    """55 successes in 91 trials, with a uniform prior: the exact posterior mean is 56/93 = 0.602."""
    return 55 * math.log(p) + 36 * math.log(1 - p) if 0 < p < 1 else -math.inf


starts = [{"p": p} for p in (0.05, 0.3, 0.7, 0.95)]
steps = [xrmcmc.Metropolis("p", scale=0.1)]
run = xrmcmc.sample(log_density, init=starts, steps=steps, warmup=0, draws=4000, seed=1)

with tempfile.TemporaryDirectory() as folder:
    run.mcmc.save(Path(folder) / "run.nc")
    run = xrmcmc.load(Path(folder) / "run.nc")

print("Metropolis on a Bernoulli posterior")
print(f"R-hat of p: {run.mcmc.warmup().split().rhat().p:.4f}")
print(run.mcmc.warmup().summary())

for form in ("centred", "noncentred"):
    stan = xrmcmc.load(STAN_RUNS / f"{form}_*.csv")
    print(f"\nCmdStan on eight schools, {form}")
    print(stan.mcmc.select("mu", "tau").summary())
    print(stan.mcmc.check())
