"""`to=`, with real kills and interrupts of a process that the test starts."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import child, models
from tests.sampling.models import compiled_schools, eight_schools, short
from xrmcmc import Gibbs, MCMCWarning, Model, Real
from xrmcmc.io.netcdf import segments
from xrmcmc.sampling import stopping
from xrmcmc.sampling.storage import stream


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


SCALE = 1.0


def scaled(x, store):
    return -(((x * store["factor"]) / SCALE) ** 2) / 2


def draw_scaled(rng, x, store):
    return rng.normal(x * store["factor"] / SCALE / 4)


@pytest.mark.parametrize("is_finished", [True, False], ids=["finished", "unfinished"])
@pytest.mark.parametrize("changed", ["global", "dict"])
@pytest.mark.parametrize("kind", ["density", "likelihood", "conditional"])
def test_a_change_that_does_not_show_at_the_start_is_another_model(tmp_path, monkeypatch, kind, changed, is_finished):
    def call(factor=1.0):
        functions = {
            "density": {"log_density": scaled},
            "likelihood": {"log_density": lambda x: -x * x, "log_likelihood": scaled},
        }
        model = Model({"x": Real()}, data={"store": {"factor": factor}}, **functions.get(kind, {}))
        steps = Gibbs("x", draw_scaled) if kind == "conditional" else None
        return short(model, steps, init={"x": 0.0}, to=tmp_path / "run.nc")

    with monkeypatch.context() as patch, nullcontext() if is_finished else pytest.raises(SystemExit):
        if not is_finished:
            patch.setattr(stream.Stream, "draft", lambda *_: sys.exit())
        call()
    before = contents(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(FileExistsError, match="other functions, or other values"):
        patch.setitem(globals(), "SCALE", 0.1 if changed == "global" else 1.0)
        call(1.1 if changed == "dict" else 1.0)
    assert contents(tmp_path) == before
    assert call().attrs["status"] == "complete"


def test_a_change_is_noticed_before_there_are_any_draws(tmp_path, monkeypatch):
    def stops(self, part, checkpoint):
        add(self, part, checkpoint)
        sys.exit()

    add, model = stream.Stream.add, Model({"x": Real()}, log_density=scaled, data={"store": {"factor": 1.0}})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(stream, "CHECKPOINT_SECONDS", -1)
        patch.setattr(stream.Stream, "add", stops)
        short(model, init={"x": 0.0}, to=tmp_path / "run.nc")
    assert xrmcmc.load(tmp_path / "run.nc").sizes["draw"] == 0
    monkeypatch.setitem(globals(), "SCALE", 0.1)
    with pytest.raises(FileExistsError, match="other functions, or other values"):
        short(model, init={"x": 0.0}, to=tmp_path / "run.nc")


def test_an_unconverged_file_warns_again(tmp_path):
    messages = []
    for _ in range(2):
        with pytest.warns(MCMCWarning, match="has not converged") as caught:
            xrmcmc.sample(eight_schools(), chains=2, warmup=20, draws=20, seed=1, to=tmp_path / "run.nc")
        messages.append([str(warning.message) for warning in caught])
    assert messages[0] == messages[1]


def test_a_full_disk_while_streaming_names_the_target_and_resumes(tmp_path, monkeypatch):
    def fills(target, arrays):
        if arrays["draw"][0] == 20:
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        write(target, arrays)

    write, path = segments.write_segment, tmp_path / "run.nc"
    with monkeypatch.context() as patch, pytest.raises(OSError, match="the same call will resume") as caught:
        patch.setattr(stream.Stream, "most_draws", lambda *_: 10)
        patch.setattr(segments, "write_segment", fills)
        short(eight_schools(), to=path)
    assert f"Cannot write {path}: {os.strerror(errno.ENOSPC)}." in str(caught.value)
    assert caught.value.errno == errno.ENOSPC and ".tmp" not in str(caught.value)
    assert xrmcmc.load(path).sizes["draw"] == 20
    xr.testing.assert_identical(short(eight_schools(), to=path), short(eight_schools()))


@pytest.mark.skipif(os.name == "nt", reason="Needs a limit on the size of files")
def test_a_disk_that_fills_while_merging_names_the_cause_and_resumes(tmp_path, monkeypatch):
    import resource

    path, model = tmp_path / "run.nc", Model({"x": Real(shape=500)})
    step, limits = Gibbs("x", lambda rng: rng.normal(size=500)), resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(stream.Stream, "most_draws", lambda *_: 10)
    unbroken = short(model, step, draws=200)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))  # Segments fit; the whole run does not.
    try:
        with pytest.raises(OSError, match=rf"run.nc: {os.strerror(errno.EFBIG)}\. .*the same call will resume"):
            short(model, step, draws=200, to=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (segments.folder_of(path) / "draft.nc").exists()
    xr.testing.assert_identical(short(model, step, draws=200, to=path), unbroken)


def test_a_read_only_folder_names_the_target(tmp_path, monkeypatch):
    def refuses(self, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(self))

    monkeypatch.setattr(Path, "mkdir", refuses)
    with pytest.raises(OSError, match=rf"Cannot write \S*run.nc: {os.strerror(errno.EROFS)}\. Nothing has been"):
        short(eight_schools(), to=tmp_path / "run.nc")


def test_the_next_call_clears_what_a_kill_left(tmp_path, monkeypatch):
    path, seen = tmp_path / "run.nc", []
    folder = segments.folder_of(path)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(stream.Stream, "most_draws", lambda *_: 20)
        patch.setattr(segments, "set_attribute", lambda *_: sys.exit())
        short(eight_schools(), to=path)
    leftovers = [folder / "draft.nc", folder / ".checkpoint.json.0123abcd.tmp", tmp_path / ".run.nc.0123abcd.tmp"]
    for file in [*leftovers, tmp_path / ".other.nc.0123abcd.tmp"]:
        file.write_bytes(b"half")
    with monkeypatch.context() as patch:
        patch.setattr(stream.Stream, "require_room", lambda *_: seen.extend(filter(Path.exists, leftovers)))
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        short(eight_schools(), to=path)
    assert not seen and folder.exists()
    short(eight_schools(), to=path)
    assert sorted(os.listdir(tmp_path)) == [".other.nc.0123abcd.tmp", "run.nc"]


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
        patch.setattr(stream.Stream, "most_draws", lambda *_: 10)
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
    monkeypatch.setattr(stream, "SEGMENT_BYTES", 1_000_000)
    monkeypatch.setattr(segments, "LARGEST_EAGER", 1_000_000)
    monkeypatch.setattr(stopping, "SLAB_BYTES", 2_000_000)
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
