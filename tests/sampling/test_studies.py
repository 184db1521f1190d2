"""`sample` with a dict of models."""

import json
import os
import signal
import threading
import time
from pathlib import Path

import filelock
import numpy as np
import psutil
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import xrmcmc
from tests.sampling import child
from tests.sampling.models import quietly
from tests.sampling.test_streaming import contents, started
from tests.sampling.test_workers import await_end, client, scaled, workers_of  # noqa: F401
from xrmcmc import MCMCWarning, Model, Real, Slice
from xrmcmc.io.netcdf import segments
from xrmcmc.runs.variants.each import as_alone
from xrmcmc.runs.variants.keys import Key
from xrmcmc.sampling.sample import sample_each
from xrmcmc.sampling.settings import seed_for
from xrmcmc.sampling.studies.files import file_name

pytestmark = pytest.mark.filterwarnings("ignore:In .* The run has not converged:xrmcmc.MCMCWarning")
SHORT = {"chains": 2, "warmup": 50, "draws": 40, "seed": 1}


def normal(centre, size=3):
    data = {"y": np.full(size, float(centre))}
    return Model({"mu": Real()}, log_likelihood=lambda mu, y: -0.5 * (y - mu) ** 2, data=data)


def failing(error, after):
    calls = []

    def log_density(mu):
        calls.append(mu)
        if len(calls) == after:
            raise error
        return -mu * mu / 2

    return Model({"mu": Real()}, log_density=log_density)


def test_a_variant_is_the_run_that_it_would_be_alone_whatever_else_is_in_the_study(tmp_path):
    models = {"near": normal(0), "Far/away": {"model": normal(9, size=5), "draws": 30, "steps": Slice("mu")}}
    study = xrmcmc.sample(models, **SHORT)
    assert study["variant"].values.tolist() == ["near", "Far/away"]
    xr.testing.assert_identical(xrmcmc.sample(models, to=tmp_path / "new" / "study", **SHORT), study)
    other = xrmcmc.sample({"twin": normal(0), "near": normal(0)}, **SHORT)
    near = as_alone(study.sel(variant="near"))
    xr.testing.assert_identical(near, as_alone(other.sel(variant="near")))
    assert not np.array_equal(*other["mu"].values)
    longer = quietly(xrmcmc.sample, normal(0), **SHORT | {"seed": near.attrs["seed"], "draws": 50})
    np.testing.assert_array_equal(near["mu"], longer["mu"][:, :40])
    np.testing.assert_array_equal(quietly(xrmcmc.extend, near, normal(0), draws=10)["mu"], longer["mu"])
    assert set(xrmcmc.combine(tmp_path / "new" / "study")["variant"].values) == set(models)


def test_seeds_and_file_names_never_change():
    """Stored studies depend on them. The seed is the first half of `printf '1 near' | sha256sum`."""
    assert seed_for(1, "near") == 0xAC9E5EAA13AF9AE6371D8ED68DFE1D09
    assert file_name(Key("Far/away")) == "Far_away~0ae0ff09e864ce2a.nc"
    assert file_name(Key.of({"prior": "wide", "shift": -0.5})) == "prior=wide,shift=-0.5.nc"


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sets(st.text("aA./\\ ,=~é́é群\n", max_size=4) | st.sampled_from(["con", "nul.x", "a" * 300, "a" * 301])))
def test_file_names_are_safe_and_differ_on_any_disk(names):
    files = [file_name(Key(name)) for name in names]
    assert len({file.lower() for file in files}) == len(names)
    for file in files:
        assert file.isascii() and file.isprintable() and not set(file) & set('/\\:*?"<>| ') and len(file) < 130
        assert file.split(".")[0] not in ("", "con", "nul") and file.endswith(".nc")


def test_only_what_is_missing_is_sampled_and_a_changed_model_is_left_alone(tmp_path):
    options = SHORT | {"seed": None, "to": tmp_path, "factors": ["centre", "size"]}
    first = xrmcmc.sample({(0, 3): normal(0), (1, 3): normal(1)}, **options)
    before = contents(tmp_path)
    with pytest.warns(MCMCWarning, match="failed in 1 of 3 variants.*holds a run with other data"):
        second = xrmcmc.sample({(2, 3): normal(2), (0, 3): normal(0), (1, 3): normal(7)}, **options)
    assert second["centre"].values.tolist() == [2, 0]
    np.testing.assert_array_equal(second["mu"][1], first["mu"][0])
    assert contents(tmp_path).items() > before.items()


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_failure_is_reported_and_costs_no_other_variant(request, is_remote):
    workers, lock = request.getfixturevalue("client") if is_remote else None, threading.Lock()
    models = {"a": normal(0), "bad": failing(ZeroDivisionError("oh"), 100), "b": normal(1)}
    models["local"] = Model({"mu": Real()}, log_density=lambda mu: lock.locked() - mu * mu)
    with pytest.warns(MCMCWarning) as caught:
        study = xrmcmc.sample(models, workers=workers, **SHORT)
    unconverged, failed = (str(warning.message) for warning in caught)
    assert unconverged.startswith("In 'a': The run has not converged") and "Likewise in 'b'" in unconverged
    assert failed.endswith("In 'bad' it was ZeroDivisionError: oh")
    missing = json.loads(study.attrs["missing_variants"])
    assert list(missing) == ["bad", "local"][: 1 + is_remote] and missing["bad"] == "ZeroDivisionError: oh"
    np.testing.assert_array_equal(study["mu"][:2], xrmcmc.sample({"a": normal(0), "b": normal(1)}, **SHORT)["mu"])
    with pytest.raises(ZeroDivisionError, match="This happened in 'bad'") as raised:
        xrmcmc.sample({"bad": failing(ZeroDivisionError("oh"), 100)}, workers=workers, **SHORT)
    assert raised.value.run.attrs["status"] == "failed"


def test_ctrl_c_returns_what_finished_and_the_same_call_goes_on(tmp_path):
    models = {"a": normal(0), "b": failing(KeyboardInterrupt, 100), "c": normal(1)}
    with pytest.warns(MCMCWarning, match="interrupted. The result has the 1 of 3 variants"):
        study = xrmcmc.sample(models, to=tmp_path, **SHORT)
    assert json.loads(study.attrs["missing_variants"]) == {"b": "interrupted", "c": "interrupted"}
    xr.testing.assert_identical(xrmcmc.sample(models, to=tmp_path, **SHORT), xrmcmc.sample(models, **SHORT))
    with pytest.raises(KeyboardInterrupt):
        xrmcmc.sample({"b": failing(KeyboardInterrupt, 100)}, **SHORT)


def test_runs_that_cannot_be_combined_are_not_lost():
    vector = Model({"mu": Real(shape=2)}, log_density=lambda mu: -mu @ mu)
    with pytest.raises(ValueError, match="one array cannot hold both") as caught:
        xrmcmc.sample({"number": normal(0), "vector": vector}, **SHORT)
    assert caught.value.runs["vector"]["mu"].shape == (2, 40, 2)


def test_a_large_study_stays_on_disk(tmp_path, monkeypatch):
    models = {"a": normal(0), "b": normal(1)}
    eager = xrmcmc.sample(models, **SHORT)
    monkeypatch.setattr(segments, "LARGEST_EAGER", int(eager.nbytes * 0.7))
    lazy = xrmcmc.sample(models, to=tmp_path, **SHORT)
    assert lazy["mu"].chunks
    xr.testing.assert_identical(lazy.compute(), eager)


def test_a_shared_model_is_unpickled_once_in_a_worker(client):  # noqa: F811
    once = failing(ZeroDivisionError(), 100)
    done = sample_each({seed: SHORT | {"model": once, "seed": seed} for seed in range(3)}, workers=client, shared=once)
    assert (len(done.errors), len(done.runs)) == (1, 2)


REFUSALS = {
    "no models": ({}, {}),
    "Say what the parts": ({(1, 2): None}, {}),
    "More than one run would be called '1'": ({1: None, "1": None}, {}),
    "must be text, a number": ({object(): None}, {}),
    "Unknown option for the variant 'a': 'workers'": ({"a": {"model": None, "workers": 2}}, {}),
    "lack its model": ({"a": {"draws": 3}}, {}),
    "to= names a folder": ({"a": None}, {"to": "study.nc"}),
    "draws must be a whole number": ({"a": normal(0), "b": normal(0)}, {"draws": 0}),
    "factors= names the parts": (normal(0), {"factors": "prior"}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models, options = REFUSALS[message]
    with pytest.raises(ValueError, match=message):
        xrmcmc.sample(models, **options)
    assert not os.listdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_study_resumes_to_the_unbroken_one(tmp_path, workers):
    with started("study", tmp_path, workers) as process:
        assert process.stdout.readline() == "waiting\n", process.stderr.read()
        family = psutil.Process(process.pid).children(recursive=True)
    await_end(family)
    finished = {file: content for file, content in contents(tmp_path).items() if file.match(f"{tmp_path}/[!.]*.nc")}
    assert 2 <= len(finished) <= 5 and (tmp_path / "prior=b,replicate=1.nc.unfinished").is_dir()

    resumed, calls = child.study(tmp_path)
    unbroken, all_calls = child.study(None)
    xr.testing.assert_identical(resumed, unbroken)
    assert contents(tmp_path).items() > finished.items() and len(os.listdir(tmp_path)) == 6
    assert len(calls) < 0.8 * len(all_calls)
    if workers == 1:  # Only then does the variant that hung save its state so often.
        assert calls.count(3) < all_calls.count(3) - 500


@pytest.mark.slow
def test_a_variant_that_kills_its_workers_costs_no_other(tmp_path):
    parent = os.getpid()
    fatal = Model({"mu": Real()}, log_density=lambda mu: os.getpid() == parent or os._exit(1))
    with pytest.warns(MCMCWarning, match="In 'fatal' it was WorkerDiedError: A worker process died"):
        study = xrmcmc.sample({"fatal": fatal, "a": normal(0), "b": normal(1)}, workers=2, to=tmp_path, **SHORT)
    assert not workers_of()
    xr.testing.assert_equal(study, xrmcmc.sample({"a": normal(0), "b": normal(1)}, **SHORT))


@pytest.mark.slow
def test_a_global_that_workers_would_miss_is_noticed(monkeypatch):
    monkeypatch.setitem(scaled.__globals__, "SCALE", 3.0)
    with pytest.raises(ValueError, match="other values in a worker"):
        xrmcmc.sample({"a": scaled}, init={"x": 0.0}, workers=2, **SHORT)


def test_the_manual_shows_the_script_that_it_kills():
    docs = Path(__file__).parents[2] / "docs"
    assert (docs / "examples" / "study.py").read_text("utf-8") in (docs / "studies.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Needs SIGINT")
def test_ctrl_c_on_a_cluster_frees_the_archive(client, tmp_path):  # noqa: F811
    def endless(x):
        time.sleep(0.001)
        if x > 2 and not (tmp_path / "sent").exists():
            (tmp_path / "sent").touch()
            os.kill(os.getpid(), signal.SIGINT)  # The worker is a thread of this process.
        return -x * x / 2

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            xrmcmc.sample({"a": endless}, init={"x": 0.0}, draws=10**6, seed=1, to=tmp_path, workers=client)
    finally:
        signal.signal(signal.SIGINT, earlier)
    with filelock.FileLock(tmp_path / "a.nc.unfinished" / "lock", timeout=30):
        assert xrmcmc.load(tmp_path / "a.nc").attrs["status"] == "unfinished"
