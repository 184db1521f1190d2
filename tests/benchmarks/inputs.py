"""Runs to time. The first five are the shapes that the core was tuned to; the rest are not."""

import numpy as np
import xarray as xr

import xrmcmc
from tests.simulate import DATA, ar1, run_of


def simulated(chains, draws, elements, phi=0.5, seed=0):
    run = run_of(x=ar1(seed, (chains, draws, elements), phi))
    return run.assign_coords({dim: np.arange(size) for dim, size in run.sizes.items()})


def named(*shape):
    return f"{' x '.join(f'{size:,}' for size in shape[:3])}, AR {shape[3]}"


# Chains, draws, elements and the AR coefficient, with the summary's floor against ArviZ.
TUNED = {
    (4, 1000, 2000, 0.5): 110,
    (4, 1000, 500, 0.98): 80,
    (4, 250_000, 8, 0.99): 30,
    (512, 100, 50, 0.5): 15,
    (4, 1000, 10, 0.5): 45,
}


def metropolis():
    rng, run = np.random.default_rng(0), simulated(4, 2000, 150, 0.8)
    last_move = np.maximum.accumulate(np.where(rng.random((4, 2000, 1)) < 0.25, np.arange(2000)[:, None], 0), axis=1)
    return run.copy(data={"x": np.take_along_axis(run.x.values, last_move, axis=1)})


def stored_as(*dims):
    run = simulated(4, 1000, 300).transpose(*dims)
    return run.copy(data={"x": np.ascontiguousarray(run.x)})


def scalars():
    values = simulated(4, 1000, 1000).x
    return xr.Dataset(
        {f"v{i}": (("chain", "draw"), values.values[..., i].copy()) for i in range(1000)},
        values[..., 0].drop_vars("x_0").coords,
    )


UNTUNED = {
    "1,000 scalar variables, 4 x 1,000": scalars,
    "integers, 4 x 1,000 x 300": lambda: np.round(simulated(4, 1000, 300) * 3).astype(np.int64),
    "booleans, 4 x 1,000 x 300": lambda: simulated(4, 1000, 300) > 0.5,
    "Metropolis ties, 4 x 2,000 x 150": metropolis,
    "float32, 4 x 1,000 x 300": lambda: simulated(4, 1000, 300).astype(np.float32),
    "stored (element, chain, draw)": lambda: stored_as("x_0", "chain", "draw"),
    "stored (draw, element, chain)": lambda: stored_as("draw", "x_0", "chain"),
    "strided view, 4 x 1,000 x 300": lambda: simulated(4, 3000, 600).isel(
        draw=slice(None, None, 3), x_0=slice(None, None, 2)
    ),
    "prime length, 3 x 1,009 x 400": lambda: simulated(3, 1009, 400),
    "unmixed chains, 4 x 1,000 x 300": lambda: simulated(4, 1000, 300) + xr.DataArray([0, 3, 6, 9], dims="chain"),
    "unmixed, 4 x 100,003 x 3": lambda: simulated(4, 100_003, 3) + xr.DataArray([0, 3, 6, 9], dims="chain"),
    "one element, 4 x 2,500,000": lambda: simulated(4, 2_500_000, 1, 0.9),
    "4,096 chains x 30 x 10": lambda: simulated(4096, 30, 10),
    "CmdStan output, 4 x 1,000 x 10": lambda: xrmcmc.load(DATA / "eight_schools" / "centred_*.csv")[
        ["mu", "tau", "theta"]
    ],
}


def variants(count, elements, unlike=True):
    shapes = [(4 - i % 2, 1000 - 100 * (i % 5)) if unlike else (4, 1000) for i in range(count)]
    return {f"m{i}": simulated(*shape, elements, seed=i) for i, shape in enumerate(shapes)}


def with_log_likelihood(observations, seed=0):
    rng = np.random.default_rng(0)
    mu, y = 0.1 * ar1(seed, (4, 1000), 0.5), rng.standard_normal(observations)
    return run_of(mu=mu, log_lik=-0.5 * (y - mu[..., None]) ** 2).assign_coords(chain=range(4), draw=range(1000))
