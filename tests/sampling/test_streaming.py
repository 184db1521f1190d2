"""`to=`, with real kills and interrupts of a process that the test starts."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import child, models
from tests.sampling.models import compiled_schools, eight_schools, short
from xrmcmc import Gibbs, Model, Real
from xrmcmc.io.netcdf import segments
from xrmcmc.sampling import stopping as conclusion
from xrmcmc.sampling.storage import stream as streaming


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "tests.sampling.child", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("calls", "has_draws"), [(130, False), (380, True)], ids=["warm-up", "sampling"])
def test_a_killed_run_resumes_to_the_unbroken_one(tmp_path, calls, has_draws):
    path = tmp_path / "run.nc"
    with started(calls, path) as process:
        assert process.stdout.readline() == "waiting\n", process.stderr.read()
        so_far = xrmcmc.load(path)
        with pytest.raises(FileExistsError, match="Another sampler is writing"):
            child.streamed(path, seed=None)
    assert process.returncode != 0
    assert (so_far.attrs["status"], so_far.sizes["draw"] > 0) == ("unfinished", has_draws)
    xr.testing.assert_identical(xrmcmc.load(path), so_far)

    before = contents(tmp_path)
    other_data = eight_schools(gradient=True, data={"y": models.EFFECTS[::-1], "sigma": models.ERRORS})
    for message, options in {
        "draws=100": {"draws": 7},
        "seed=": {"seed": 1},
        "other data": {"model": other_data},
    }.items():
        with pytest.raises(FileExistsError, match=f"holds a run with {message}"):
            child.streamed(path, **{"seed": None, **options})
    assert contents(tmp_path) == before

    child.CALLS[0] = 0
    resumed = child.streamed(path, seed=None)
    assert child.CALLS[0] < 440 - calls / 2  # It did not start again.
    unbroken = child.streamed(None, seed=so_far.attrs["seed"])
    xr.testing.assert_identical(resumed, unbroken)
    xr.testing.assert_identical(xrmcmc.load(path), unbroken)
    xr.testing.assert_equal(so_far, unbroken.isel(draw=slice(so_far.sizes["draw"])))
    xr.testing.assert_equal(xr.load_dataset(path), unbroken)
    assert os.listdir(tmp_path) == ["run.nc"]


@pytest.mark.skipif(os.name == "nt", reason="Needs SIGINT")
def test_ctrl_c_stops_within_a_second_and_returns_the_draws():
    with started("interrupt") as process:
        for _ in ("plain", "plain and asleep", "compiled"):
            assert process.stdout.readline() == "sampling\n", process.stderr.read()
            time.sleep(0.2)
            sent = time.monotonic()
            process.send_signal(signal.SIGINT)
            status, draws, warnings = process.stdout.readline().split()
            assert time.monotonic() - sent < 1
            assert (status, warnings) == ("interrupted", "1")
            assert int(draws) > 5
        assert "Exception ignored" not in process.stderr.read()


def test_a_finished_file_is_returned_and_never_overwritten(tmp_path):
    path = tmp_path / "run.nc"
    run = short(eight_schools(), to=path, keep_warmup=True, thin=2)
    before = contents(tmp_path)
    xr.testing.assert_identical(short(eight_schools(), to=path, keep_warmup=True, thin=2), run)
    xr.testing.assert_identical(short(eight_schools(), keep_warmup=True, thin=2), run)
    with pytest.raises(FileExistsError, match="thin=2 and keep_warmup=True"):
        short(eight_schools(), to=path)
    assert contents(tmp_path) == before
    assert models.quietly(xrmcmc.extend, run, eight_schools(), draws=5)["draw"][-1] == 44
    (tmp_path / "notes.nc").write_text("mine")
    with pytest.raises(FileExistsError, match="something other than a run"):
        short(eight_schools(), to=tmp_path / "notes.nc")
    assert (tmp_path / "notes.nc").read_text() == "mine"


def test_a_change_in_a_closure_is_another_model(tmp_path):
    def centred_on(centre):
        return short(lambda x: -((x - centre) ** 2), init={"x": 0.3}, to=tmp_path / "run.nc")

    centred_on(1.0)
    with pytest.raises(FileExistsError, match="other values"):
        centred_on(1.001)


def test_a_refused_call_leaves_nothing_behind(tmp_path):
    with pytest.raises(ValueError, match="log density is nan"):
        short(lambda x: np.nan, init={"x": 0.0}, to=tmp_path / "run.nc")
    with pytest.raises(OSError, match=r"would take .* GB.*thin="):
        short(eight_schools(), draws=10**13, to=tmp_path / "run.nc")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        short(eight_schools(), to=tmp_path / "missing" / "run.nc")
    assert not os.listdir(tmp_path)


def test_a_segment_ahead_of_its_checkpoint_is_drawn_again(tmp_path, monkeypatch):
    def dies(self, *arguments):
        if segments.segment_path(tmp_path / "run.nc", 20).exists():
            raise SystemExit
        return write(self, *arguments)

    write = Path.write_text
    with monkeypatch.context() as patch:
        patch.setattr(streaming.Stream, "most_rows", lambda *_: 10)
        patch.setattr(Path, "write_text", dies)
        with pytest.raises(SystemExit):
            short(eight_schools(), to=tmp_path / "run.nc")
    monkeypatch.setattr(segments, "LARGEST_EAGER", 0)
    lazy, unbroken = xrmcmc.load(tmp_path / "run.nc"), short(eight_schools())
    picks = [{"draw": slice(3, 27, 4), "school": 2}, {"draw": 10, "chain": 1}, {"draw": slice(25, 5, -3)}]
    for pick in picks:
        xr.testing.assert_equal(lazy["z"].isel(pick), unbroken["z"].isel(pick))
    xr.testing.assert_identical(short(eight_schools(), to=tmp_path / "run.nc"), unbroken)
    xr.testing.assert_equal(lazy, unbroken.isel(draw=slice(30)))  # Now from the finished file.


def test_target_ess_streams_too(tmp_path):
    options = {"draws": 200, "target_ess": 2000, "seed": 1}
    run = xrmcmc.sample(compiled_schools(False), to=tmp_path / "run.nc", **options)
    xr.testing.assert_identical(run, xrmcmc.sample(compiled_schools(False), **options))
    assert xrmcmc.load(tmp_path / "run.nc").attrs["status"] == "target_ess reached"


def test_memory_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "SEGMENT_BYTES", 1_000_000)
    monkeypatch.setattr(segments, "LARGEST_EAGER", 1_000_000)
    monkeypatch.setattr(conclusion, "SLAB_BYTES", 2_000_000)
    model, step = Model({"_x": Real(shape=1000)}), Gibbs("_x", lambda rng: rng.normal(size=1000))
    short(model, step, to=tmp_path / "first.nc").close()
    tracemalloc.start()
    run = xrmcmc.sample(model, step, chains=2, warmup=1, draws=5000, seed=1, to=tmp_path / "run.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert run["_x"].nbytes == 80e6
    assert peak < 30e6
    assert float(run["_x"][:, -1].std()) == pytest.approx(1, abs=0.06)
    run.close()
