"""`workers=`, with real processes, deaths and kills."""

import os
import signal
import threading
import time
import warnings

import numpy as np
import psutil
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import child
from tests.sampling.models import compiled_schools, eight_schools, quietly, short
from tests.sampling.test_streaming import started
from xrmcmc import MCMCWarning, Metropolis, Model, Real
from xrmcmc.numerics import compiled
from xrmcmc.sampling import driver
from xrmcmc.sampling.storage import stream
from xrmcmc.sampling.workers import messages
from xrmcmc.sampling.workers.pool import Pool

SCALE = 1.0


def scaled(x):
    return -((x / SCALE) ** 2) / 2


def workers_of(pid=None):
    return [p for p in psutil.Process(pid).children() if p.status() != "zombie" and "--pipe" in p.cmdline()]


def await_end(processes):
    def is_alive(process):
        try:
            return process.status() != "zombie"
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def client():
    """Its one worker is a thread of this process, so all is pickled and nothing has to start."""
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "processes": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", protocol="tcp://", **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_processes_give_the_draws_of_one_and_a_death_costs_nothing(tmp_path):
    parent, once, centre = os.getpid(), tmp_path / "once", np.arange(25.0)

    def log_likelihood(x, y):
        assert not y.flags.writeable
        if os.getpid() != parent:
            (tmp_path / f"worker {os.getpid()}").touch()
            warnings.warn("from a worker", stacklevel=1)
            if x[0] > 1.5 and once.exists():
                once.unlink()
                os._exit(1)
        return -((x - y - centre) ** 2) / 2

    model = Model({"x": Real(shape=25)}, log_likelihood=log_likelihood, data={"y": np.ones(25)})
    options = {"chains": 3, "warmup": 150, "draws": 100, "thin": 2, "keep_warmup": True}
    once.touch()
    with pytest.warns(UserWarning, match="from a worker") as warned:
        run = short(model, workers=2, to=tmp_path / "run.nc", **options)
    assert [warning.filename for warning in warned] == [__file__]
    assert not once.exists() and len(list(tmp_path.glob("worker *"))) >= 2 and not workers_of()
    xr.testing.assert_identical(run, short(model, **options))


def test_every_step_goes_on_from_any_round_and_extends(client, monkeypatch):
    monkeypatch.setattr(driver, "ROUND_SECONDS", 0.002)
    run = child.streamed(None, workers=client, warmup=60, draws=20)
    xr.testing.assert_identical(run, child.streamed(None, warmup=60, draws=20))
    model = eight_schools()
    longer = quietly(xrmcmc.extend, short(model), model, draws=10, workers=client)
    xr.testing.assert_identical(longer, short(model, draws=50))


@pytest.mark.slow
@pytest.mark.parametrize("option", [{"temperatures": 4}, {"prior_only": True}])
def test_tempered_chains_and_priors_on_workers(client, monkeypatch, option):
    monkeypatch.setattr(driver, "ROUND_SECONDS", 0.005)
    model = Model({"x": Real()}, log_prior=lambda x: -x * x / 50, log_likelihood=lambda x: -((abs(x) - 4) ** 2))
    xr.testing.assert_identical(short(model, workers=client, **option), short(model, **option))


def test_target_ess_on_workers(client):
    options = {"init": {"x": 0.0}, "draws": 100, "warmup": 100, "target_ess": 600, "seed": 1}
    run = xrmcmc.sample(scaled, workers=client, **options)
    assert run.sizes["draw"] > 100
    xr.testing.assert_identical(run, xrmcmc.sample(scaled, **options))


class Fussy(Exception):
    def __init__(self, place, limit):
        super().__init__(f"{place:.0f} is past {limit}")
        self.limit = limit


def test_an_exception_keeps_its_class_traceback_position_and_the_draws(client):
    def fragile(x):
        if x > 3:
            raise Fussy(x, 3)
        return -x * x / 2

    options = {"steps": Metropolis("x", scale=0.3), "init": {"x": 0.0}, "warmup": 0, "draws": 20_000}
    with pytest.raises(Fussy, match="3 is past 3") as caught:
        short(fragile, workers=client, **options)
    error = caught.value
    assert error.limit == 3 and "raise Fussy(x, 3)" in str(error.__cause__)
    assert "Raised by log_density (fragile) at x=3." in error.__notes__[0]
    run = error.run
    assert run.attrs["status"] == "failed" and run.sizes["draw"] > 20
    unbroken = short(scaled, **{**options, "draws": run.sizes["draw"]})
    xr.testing.assert_equal(run["x"], unbroken["x"].where(run["present__"] == 1))


def test_an_exception_that_cannot_be_pickled_keeps_its_words():
    error = OSError("no luck")
    error.lock = threading.Lock()
    assert str(messages.Raised(error).exception()) == "OSError: no luck"


def test_compiled_chains_take_threads(monkeypatch):
    monkeypatch.setattr(messages, "pickled", None)
    xr.testing.assert_identical(short(compiled_schools(False), workers=2), short(compiled_schools(False)))


def test_bad_workers_and_models_that_cannot_travel_are_refused(tmp_path):
    for workers, kind in ((0, ValueError), (-1, ValueError), (True, ValueError), ("2", TypeError), (2.0, TypeError)):
        with pytest.raises(kind, match="workers must be"):
            short(scaled, init={"x": 0.0}, workers=workers)
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"cannot be sent to a worker: .*lock"):
        short(lambda x: lock.locked() - x * x, init={"x": 0.0}, workers=2, to=tmp_path / "run.nc")
    assert not os.listdir(tmp_path)


def test_a_run_that_stopped_before_its_first_draw_extends():
    calls = []

    def log_density(x):
        calls.append(x)
        if len(calls) == 60:
            raise KeyboardInterrupt
        return -x * x / 2

    with pytest.warns(MCMCWarning, match="interrupted"):
        run = short(log_density, init={"x": 0.0})
    assert run.sizes["draw"] == 0
    longer = quietly(xrmcmc.extend, run, log_density, draws=40)
    xr.testing.assert_identical(longer, short(log_density, init={"x": 0.0}))


@pytest.mark.slow
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_global_that_workers_would_miss_is_noticed(monkeypatch, start):
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    with pytest.raises(ValueError, match="other values in a worker"):
        short(scaled, init={"x": start}, workers=2)


@pytest.mark.slow
def test_a_function_that_kills_every_worker_keeps_the_checkpoints(tmp_path, monkeypatch):
    parent, armed = os.getpid(), tmp_path / "armed"

    def log_density(x):
        if os.getpid() != parent and any(tmp_path.glob("*/draws-*.npz")) and armed.exists():
            os._exit(1)
        return -x * x / 2

    monkeypatch.setattr(stream, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(driver, "ROUND_SECONDS", 0.002)
    options = {"init": {"x": 0.0}, "warmup": 20, "draws": 2000}
    armed.touch()
    with pytest.raises(RuntimeError, match="worker process died") as caught:
        short(log_density, workers=2, to=tmp_path / "run.nc", **options)
    kept, unbroken = xrmcmc.load(tmp_path / "run.nc"), short(log_density, **options)
    assert 0 < kept.sizes["draw"] <= caught.value.run.sizes["draw"] and not workers_of()
    xr.testing.assert_equal(kept, unbroken.isel(draw=slice(kept.sizes["draw"])))
    xr.testing.assert_identical(short(log_density, to=tmp_path / "run.nc", **options), unbroken)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Needs signals")
@pytest.mark.parametrize("ending", ["ctrl-c", "kill"])
def test_no_process_outlives_its_parent(ending):
    with started("workers") as process:
        assert [process.stdout.readline() for _ in range(2)] == ["asleep\n"] * 2, process.stderr.read()
        family = psutil.Process(process.pid).children(recursive=True)
        assert len(workers_of(process.pid)) == 2
        if ending == "kill":
            process.kill()
        else:
            for member in (process, *workers_of(process.pid)):  # As a terminal does.
                member.send_signal(signal.SIGINT)
            status, draws = process.stdout.readline().split()
            assert status == "interrupted" and int(draws) > 5
            assert "Traceback" not in process.stderr.read()
        await_end(family)


@pytest.mark.slow
def test_numpyro_models_run_in_processes():
    numpyro = pytest.importorskip("numpyro")

    def coin(heads):
        p = numpyro.sample("p", numpyro.distributions.Beta(1, 1))
        numpyro.sample("heads", numpyro.distributions.Binomial(10, p), obs=heads)

    model = Model.from_numpyro(coin, heads=8)
    xr.testing.assert_identical(short(model, workers=2), short(model))


@pytest.mark.slow
def test_a_compiled_model_runs_on_a_cluster(client):
    model = Model({"x": Real(shape=2)}, log_density=lambda x, y: -np.sum((x - y) ** 2), data={"y": [1, 2]}, jit=True)
    xr.testing.assert_identical(short(model, workers=client), short(model))


def announce():
    compiled._say_compiling.__wrapped__()
    time.sleep(0.2)  # So that the other worker takes the other call.


@pytest.mark.slow
def test_the_notice_of_compiling_is_given_once_for_all_workers(capfd, monkeypatch):
    monkeypatch.setattr(compiled, "on_first_use", [])
    compiled.notice_given.clear()
    for _ in range(2):
        with Pool(2) as pool:
            for future in [pool.submit(announce) for _ in range(2)]:
                pool.result(future)
        announce()
    assert capfd.readouterr().err.count("compiling on first use") == 1
