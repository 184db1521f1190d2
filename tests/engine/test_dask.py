"""Dask-backed runs stay lazy, are read once, and work on a cluster."""

from collections import Counter

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import xrmcmc
from tests.simulate import labelled_run
from tests.statistics import ARRAYS, JOINT, STEPS, TABLES
from xrmcmc import progress
from xrmcmc.runs.marks import mark_present

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")


def with_everything(run):
    return run.assign(log_lik=-(run.theta**2) / 10, energy__=run.tau, divergent__=(run.mu > 6).astype(float))


RUN = with_everything(labelled_run())
INPUTS = {
    "run": RUN,
    "element first": RUN.transpose("school", ...),
    "variants": xrmcmc.combine({"a": RUN, "b": with_everything(labelled_run(1, 3, 151)).mcmc.warmup(0).data}),
}
INPUTS["plain concat"] = INPUTS["variants"].drop_vars(["present__", "marks__", "variant_record__"])
LAZY = {**ARRAYS, **JOINT, **{name: lambda d, name=name: getattr(d, name)() for name in ("loo", "waic", "dic", "bfmi")}}


def refuse(*args, **kwargs):
    raise AssertionError("computed too early")


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("step", STEPS)
def test_steps_compute_nothing(name, step):
    lazy = INPUTS[name].chunk(chain=2, draw=90, school=2)
    with dask.config.set(scheduler=refuse):
        draws = STEPS[step](lazy.mcmc)
        result, _ = draws.rhat(), repr(draws)
    assert isinstance(result.mu.data, da.Array)
    xr.testing.assert_allclose(result.compute(), STEPS[step](INPUTS[name].mcmc).rhat())


@pytest.mark.parametrize("name", INPUTS)
def test_statistics_compute_nothing(name):
    with dask.config.set(scheduler=refuse):
        results = {label: call(INPUTS[name].chunk(draw=120, school=2).mcmc.warmup()) for label, call in LAZY.items()}
    for label, result in results.items():
        assert dask.is_dask_collection(result), label
        xr.testing.assert_allclose(result.compute(), LAZY[label](INPUTS[name].mcmc.warmup()))


def test_steps_on_a_plain_lazy_run_give_the_same_data():
    for step in STEPS.values():
        xr.testing.assert_identical(step(RUN.chunk(draw=90).mcmc).data.compute(), step(RUN.mcmc).data)


@pytest.mark.parametrize("element", range(3))
@pytest.mark.parametrize("draws", [slice(-1, None), slice(150, None), slice(None)])
def test_a_samplers_nan_is_evidence_even_in_a_chunk_of_its_own(element, draws):
    theta = RUN.theta.copy(deep=True)
    theta[1, draws, element] = np.nan
    assert theta.chunk(school=1).mcmc.mean().isnull().values.tolist() == [i == element for i in range(3)]


def test_unmarked_padding_does_not_give_a_wrong_half():
    short = RUN.isel(draw=slice(120))
    hidden = xr.concat([RUN, short], "run", join="outer").isel(run=1).chunk()
    xr.testing.assert_allclose(hidden.mcmc.warmup().mean().compute(), short.mcmc.warmup().mean())


@pytest.mark.parametrize("step", STEPS)
def test_steps_and_statistics_of_marked_runs_read_only_the_marks(step):
    def unreadable(block):
        raise AssertionError("read too early")

    for data in (mark_present(RUN), INPUTS["variants"]):
        lazy = data.chunk(draw=90, school=2)
        for label, variable in lazy.data_vars.items():
            if "draw" in variable.dims and label != "present__":
                lazy[label] = variable.copy(data=variable.data.map_blocks(unreadable, meta=variable.data._meta))
        assert dask.is_dask_collection(STEPS[step](lazy.mcmc).rhat())


@pytest.mark.parametrize("name", ["run", "variants"])
@pytest.mark.parametrize("table", TABLES)
def test_tables_read_each_chunk_once(name, table):
    reads = Counter()

    def counted(block, label, block_id=None):
        reads[label, block_id] += 1
        return block

    lazy = INPUTS[name].chunk(draw=120, school=1)
    for label, variable in lazy.data_vars.items():
        if "draw" in variable.dims:
            lazy[label] = variable.copy(data=variable.data.map_blocks(counted, label, meta=variable.data._meta))
    result = TABLES[table](lazy.mcmc.warmup())
    assert set(reads.values()) == {1}
    pd.testing.assert_frame_equal(result, TABLES[table](INPUTS[name].mcmc.warmup()))


@pytest.mark.slow
def test_a_cluster_summarises_an_archive(tmp_path):
    runs = INPUTS["variants"]
    runs.mcmc.save(tmp_path / "runs.nc")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        lazy = xrmcmc.load(tmp_path / "runs.nc", chunks={"variant": 1, "school": 1}).mcmc.warmup()
        pd.testing.assert_frame_equal(lazy.summary(), runs.mcmc.warmup().summary())
        assert str(lazy.check()) == str(runs.mcmc.warmup().check())
        xr.testing.assert_allclose(lazy.split().rhat().compute(), runs.mcmc.warmup().rhat())
        np.testing.assert_allclose(lazy.loo().elpd, runs.mcmc.warmup().loo().elpd)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_a_lazy_summary_shows_progress_on_a_terminal_and_to_the_users_own_callback(monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    lazy, seen = labelled_run().chunk(), []
    lazy.mcmc.summary()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "is_watched", lambda: True)
    with Callback(posttask=lambda key, *_: seen.append(key)):
        lazy.mcmc.summary()
    assert seen and "done: 100%" in capsys.readouterr().err
