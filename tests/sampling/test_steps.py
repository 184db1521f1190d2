"""What no posterior would reveal: that adaptation ends, what counts as divergent, and what a checkpoint holds."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling.models import compiled_schools, quietly, short
from xrmcmc import NUTS, Gibbs, Integer, MCMCWarning, Metropolis, Model, Real, Slice
from xrmcmc.progress import Progress
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.driver import Driver
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.storage import checkpoint
from xrmcmc.sampling.storage.memory import Store

NAMES = ["mu", "tau", "z"]
TUNING = {
    "Metropolis": lambda state: [*state.sizes.value, *state.metric.scale, state.renewal],
    "Slice": lambda state: [*state.widths.value],
    "NUTS": lambda state: [*state.sizes.value, *state.metric.scale],
}


def driver_of(step):
    return Driver(Density(compiled_schools(True)), [step], Settings(1, 300, 50, 1, False, 1, [{}], None, None))


@pytest.mark.parametrize("step", [Metropolis(NAMES), Slice(NAMES), NUTS(NAMES)], ids=repr)
def test_a_step_adapts_to_the_end_of_warmup_and_no_further(step):
    (runner,), tunings = driver_of(step).runners, []
    for iteration in (299, 300, 400):
        runner.run_to(iteration, lambda rows: None)
        tunings.append(TUNING[type(step).__name__](runner._states[0]))
    assert tunings[0] != tunings[1] == tunings[2]


@pytest.mark.parametrize("step", [Metropolis(NAMES), Slice(NAMES), NUTS(NAMES)], ids=repr)
@pytest.mark.parametrize("iteration", [0, 20, 80, 239, 240, 260])
def test_a_checkpoint_at_any_point_of_warmup_continues_the_same_chain(step, iteration):
    first, second, draws = driver_of(step), driver_of(step), []
    first.runners[0].run_to(iteration, lambda rows: None)
    assert second.restore(checkpoint.Checkpoint(iteration, 50, [first.runners[0].export()]))
    first.iteration = iteration
    for driver in (first, second):
        driver.advance(store := Store(), Progress(False))
        draws.append(store.draft(driver.recording, {}))
    xr.testing.assert_identical(*draws)


@pytest.mark.parametrize("step", [Metropolis("rate"), Slice("rate")], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_warmup_does_not_leap_along_a_plateau(step, seed):
    """The likelihood of a decay levels off for high rates, as that of many an ODE does."""
    tried, times = [], np.linspace(0.2, 2, 10)

    def log_density(rate):
        tried.append(rate.max())
        errors = np.exp(-rate[:, None] * times) - np.exp(-2 * times)
        return -np.sum(errors**2) / 2e-4 - np.sum(np.log(rate) ** 2 / 18 + np.log(rate))

    model = Model({"rate": Real(lower=0, shape=2)}, log_density=log_density)
    run = short(model, step, chains=1, warmup=150, seed=seed, init={"rate": 0.2}, find_modes=False)
    assert np.abs(run["rate"] - 2).max() < 0.2
    assert max(tried) < 200 and np.max(tried[1:] / np.maximum.accumulate(tried)[:-1]) < 4.5


def test_extending_keeps_the_half_of_a_random_word_that_is_left():
    model, step = Model({"k": Integer()}), Gibbs("k", lambda rng: rng.integers(1000, dtype=np.int32))
    longer = quietly(xrmcmc.extend, short(model, step, warmup=0, draws=5), model, draws=5)
    xr.testing.assert_equal(longer, short(model, step, warmup=0, draws=10))


@pytest.mark.parametrize(("drop", "diverges"), [(900, False), (1100, True)])
def test_a_draw_diverges_if_its_own_trajectory_falls_by_1000(drop, diverges):
    beyond = []

    def cliff(x):
        beyond.append(x > 1)
        return -x * x / 2 - drop * (x > 1), (-x,)

    model = Model({"x": Real()}, value_and_gradient=cliff)
    run = short(model, chains=1, warmup=0, draws=200, init={"x": 0.0}, find_modes=False)
    run = run.isel(chain=0, draw=slice(1, None))
    counts = run["n_leapfrog__"].values
    fell = [piece.any() for piece in np.split(np.array(beyond[-counts.sum() :]), np.cumsum(counts)[:-1])]
    assert 10 < sum(fell) < 150
    np.testing.assert_array_equal(run["divergent__"], np.array(fell) & diverges)


def test_after_a_fresh_warmup_each_chain_goes_on_from_its_own_last_draw(monkeypatch):
    model, step = Model({"x": Real()}), Gibbs("x", lambda rng, x: x + 1)
    run = short(model, step, warmup=7, draws=5, init=[{"x": 0}, {"x": 100}])
    monkeypatch.setattr(checkpoint, "VERSION", checkpoint.VERSION + 1)
    with pytest.warns(MCMCWarning, match="fresh warm-up of 7"):
        longer = quietly(xrmcmc.extend, run, model, draws=2)
    assert longer["x"].values[:, -3:].tolist() == [[12, 20, 21], [112, 120, 121]]
