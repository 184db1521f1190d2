import datetime
import errno
import gc
import os
import signal
import subprocess
import sys
import tracemalloc
import weakref

import dask
import dask.array
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import xrmcmc
from tests.io import FILES
from xrmcmc import MCMCWarning, load
from xrmcmc.io.netcdf.chunks import block_shape
from xrmcmc.io.netcdf.write import save
from xrmcmc.runs.marks import mark_present

SAMPLED = ("chain", "draw")
ATTRIBUTES = {
    "none": None,
    "true": True,
    "nested": {"a": {"b": [1, (2.5, None)]}, 3: b"\0"},
    "empty": [],
    "blank": "",
    "seed": 2**127 + 1,
    "count": 3,
    "step": np.float32(0.1),
    "a/b": "text",
    "when": datetime.datetime(2020, 1, 2, 3),
    "units": "days since the start",
    "scale_factor": 2.0,
    "_FillValue": 1.0,
    "coordinates": "mu",
    "dtype": "bool",
}


def simple(value=0.0):
    return xr.Dataset({"mu": (SAMPLED, value + np.arange(6.0).reshape(2, 3))}, {"draw": [-1, 0, 1]})


def version_1_run():
    values = np.arange(12.0).reshape(2, 3, 2)
    run = simple().assign(
        {
            "a/b": ((*SAMPLED, "pair"), values, ATTRIBUTES),
            "x ": (SAMPLED, values[..., 0] > 3),
            "σ": (SAMPLED, values[..., 0] + 1j * values[..., 1]),
            "r(A<->C)": ("the/day", np.array([1, 2], np.uint8)),
            "mixed": ("pair", np.array(["one", None], object)),
        }
    )
    pairs = pd.MultiIndex.from_tuples([("α", 1), ("bb", 2)], names=["letter", "number"])
    run = run.assign_coords(xr.Coordinates.from_pandas_multiindex(pairs, "pair"))
    days = np.array(["2020-01-01", "NaT"], "M8[ns]")
    return run.assign_coords({"the/day": days, "run name": "first"}).assign_attrs(ATTRIBUTES)


def assert_same(actual, expected):
    xr.testing.assert_identical(actual, expected)
    assert list(actual.data_vars) == list(expected.data_vars)
    for name, variable in expected.variables.items():
        assert actual.variables[name].dtype == variable.dtype, name
    for ours, theirs in [(actual, expected), *((actual[name], expected[name]) for name in expected.variables)]:
        assert {k: repr(v) for k, v in ours.attrs.items()} == {k: repr(v) for k, v in theirs.attrs.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"


@pytest.mark.parametrize("chunks", [None, "auto"])
@pytest.mark.parametrize("compress", [False, True])
def test_awkward_names_types_and_attributes_round_trip(path, chunks, compress):
    save(run := version_1_run(), path, compress=compress)
    assert_same(run, version_1_run())
    assert_same(load(path, chunks=chunks).compute(), run)
    save(load(path, chunks=chunks), path)
    assert_same(load(path), run)


def test_the_archive_of_format_1_still_opens():
    xr.testing.assert_identical(load(FILES / "archives/archive_v1.nc"), version_1_run())


NAMES = st.text(max_size=4) | st.sampled_from(["string1", "complex", "a b", "a_b", "x" * 300, "e\u0301", "_x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.tuples(inner) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=3,
)
DTYPES = ["?", "i1", "u8", ">i4", "f2", "f4", "f8", ">f8", "c8", "c16", "U3", "S2", "M8[ns]", "m8[ns]", "O"]


@st.composite
def datasets(draw):
    extra, *names = draw(st.lists(NAMES, min_size=2, max_size=4, unique=True))
    sizes = {"chain": draw(st.integers(1, 2)), "draw": draw(st.integers(0, 3)), extra: draw(st.integers(0, 2))}
    attrs = st.dictionaries(NAMES, VALUES, max_size=2)
    variables = {}
    for name in [*names, *[extra] * draw(st.booleans())]:
        dims = [extra] if name == extra else draw(st.lists(st.sampled_from(list(sizes)), unique=True))
        dtype = np.dtype(draw(st.sampled_from(["i8", "U3", "f8"] if name == extra else DTYPES)))
        elements = st.none() | st.text(max_size=2) | st.integers() if dtype.hasobject else None
        values = draw(npst.arrays(dtype, [sizes[dim] for dim in dims], elements=elements))
        variables[name] = xr.Variable(dims, values, draw(attrs))
    return xr.Dataset(variables, attrs=draw(attrs)).set_coords(names[: draw(st.integers(0, 1))])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(datasets())
def test_any_dataset_round_trips(tmp_path_factory, run):
    save(run, path := tmp_path_factory.getbasetemp() / "any.nc")
    assert_same(load(path), run)


@pytest.mark.parametrize(
    "labels",
    [
        pd.CategoricalIndex(["b", "a"], categories=["b", "a", "c"], ordered=True),
        pd.interval_range(0, 2),
        pd.date_range("2020", periods=2, tz="Europe/Paris"),
        pd.date_range("2020", periods=2, unit="s"),
        pd.period_range("2020", periods=2, freq="M"),
        pd.Index(["a", "bb"]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_pandas_labels_round_trip(path, labels):
    run = simple().assign_coords(chain=labels)
    save(run, path)
    assert_same(load(path), run)


def test_a_stacked_run_round_trips(path):
    save(run := simple().assign_coords(chain=["a", "b"]).stack(sample=SAMPLED), path)
    assert_same(load(path), run)


def test_an_unknown_object_does_not_stop_the_draws_being_saved(path):
    with pytest.warns(MCMCWarning, match="type slice cannot be stored"):
        save(simple().assign_attrs(rows=slice(2)), path)
    assert load(path).attrs == {"rows": "slice(None, 2, None)"}


def test_plain_xarray_reads_ours_and_we_read_its(path, tmp_path):
    run = load(FILES / "archives/pymc_with_warmup.nc")
    save(run, path)
    plain = xr.load_dataset(path)
    xr.testing.assert_equal(plain, run)
    plain.to_netcdf(tmp_path / "again.nc")
    xr.testing.assert_identical(load(tmp_path / "again.nc"), run)
    run.to_netcdf(tmp_path / "plain.nc")
    xr.testing.assert_equal(load(tmp_path / "plain.nc"), run)


def test_complex_values_from_plain_xarray(path):
    (run := simple(2j)).to_netcdf(path, auto_complex=True)
    xr.testing.assert_identical(load(path), mark_present(run))


@pytest.mark.parametrize("opener", [load, xr.load_dataset])
def test_stale_encoding_changes_no_label_or_value(path, opener):
    short = xr.Dataset({"x": ("site", [0.5])}, {"site": ["ab"]})
    short.to_netcdf(
        path, encoding={"site": {"dtype": "S1"}, "x": {"dtype": "i1", "scale_factor": 0.5, "_FillValue": 9}}
    )
    merged = xr.concat([opener(path), xr.Dataset({"x": ("site", [1000.123])}, {"site": ["abcd"]})], "site")
    save(merged, path)
    assert load(path).x.to_series().to_dict() == {"ab": 0.5, "abcd": 1000.123}


def test_variants_round_trip_combined_or_in_a_tree(path):
    runs = {"z": load(FILES / "stan/shapes_*.csv"), "posterior": load(FILES / "stan/rstan.csv"), "σ ": simple()}
    combined = xrmcmc.combine(runs).assign_coords(scale=("variant", [1.0, 2.0, 3.0]))
    save(combined, path)
    assert_same(load(path), combined)
    lazy = load(path, chunks={})
    assert lazy.cube.chunks[0] == (3,) and lazy.present__.chunks is None  # Only small variants share a block.
    assert block_shape(xr.Variable(("variant", "draw"), np.broadcast_to(0.0, (3, 10**6))), 10**8) == (1, 10**6)
    save(xr.DataTree.from_dict(runs), path)
    for chunks in (None, {"draw": 2}):
        tree = load(path, chunks=chunks)
        assert list(tree.children) == list(runs)
        for name, run in runs.items():
            assert_same(tree[name].to_dataset().compute(), run)
    assert ["mu" in child for child in load(path, variables="mu").children.values()] == [False, True, True]


def test_several_archives_are_several_chains(tmp_path):
    save(simple(), tmp_path / "a.nc")
    save(simple(10).isel(chain=0, draw=[0, 1]), tmp_path / "b.nc")
    run = load(tmp_path / "*.nc")
    np.testing.assert_array_equal(run.mu, [[0, 1, 2], [3, 4, 5], [10, 11, np.nan]])
    assert run.present__.sum() == 8
    save(simple().rename(mu="nu"), tmp_path / "c.nc")
    with pytest.raises(ValueError, match=r"different models.*mu, nu"):
        load(tmp_path)


@pytest.mark.parametrize("compress", [False, True])
def test_large_variables_are_cut_along_elements(path, compress):
    values = np.random.default_rng(0).integers(9, size=(2, 500, 9001)).astype(float)
    save(run := xr.Dataset({"x": ((*SAMPLED, "element"), values)}), path, compress=compress)
    assert (path.stat().st_size < values.nbytes / 2) == compress
    assert np.array_equal(load(path).x, np.asarray(values))
    with load(path, chunks="auto") as lazy, netCDF4.Dataset(path) as file:
        assert lazy.x.chunks == ((2,), (500,), (4501, 4500)) and file["x"].chunking()[2] == 4501
        assert np.array_equal(lazy.x[..., 4400:4600].values, run.x[..., 4400:4600])
    assert load(path, chunks={"draw": 250}).x.chunks == ((2,), (250, 250), (4501, 4500))
    with pytest.raises(ValueError, match="Unknown dimension in chunks= 'drew'"):
        load(path, chunks={"drew": 1})


@pytest.mark.parametrize("modest", [0, 2**28])
def test_long_chains_of_few_elements(path, monkeypatch, modest):
    monkeypatch.setattr("xrmcmc.io.netcdf.chunks.CHUNK_BYTES", 2**21)
    monkeypatch.setattr("xrmcmc.io.netcdf.chunks._MODEST_BYTES", modest)
    monkeypatch.setattr("xrmcmc.io.netcdf.chunks._READ_WHOLE_BYTES", modest)
    values = np.random.default_rng(0).random((2, 50_001, 7))
    save(xr.Dataset({"x": ((*SAMPLED, "element"), values)}), path)
    with netCDF4.Dataset(path) as file:
        assert file["x"].chunking() == ("contiguous" if modest else [2, 50_001, 3])
    assert np.array_equal(load(path).x, values) and np.array_equal(load(path, chunks={}).x.values, values)


def test_lazy_data_is_saved_a_few_blocks_at_a_time(path, monkeypatch):
    monkeypatch.setattr("xrmcmc.io.netcdf.write._BATCH_BYTES", 2**21)
    values = dask.array.random.default_rng(0).random((2, 250, 10_000), chunks=(2, 250, 250))
    values[0, 0, 0].compute()  # dask imports its schedulers, which must not be counted.
    tracemalloc.start()
    save(xr.Dataset({"x": ((*SAMPLED, "element"), values)}), path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 3 and np.array_equal(load(path).x, np.asarray(values))


@pytest.mark.slow
def test_lazy_runs_work_on_distributed_workers(path):
    from dask.distributed import Client

    save(run := version_1_run(), path)
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None):
        save(load(path, chunks="auto").persist(), path)
        assert_same(load(path, chunks="auto").compute(), run)
        assert_same(load(FILES / "stan/shapes_1.csv", chunks="auto").compute(), load(FILES / "stan/shapes_1.csv"))


@pytest.mark.skipif(sys.platform != "linux", reason="Lists open files through /proc.")
def test_load_closes_the_file_unless_lazy(path):
    def is_open():
        return str(path) in [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]

    save(simple(), path)
    run = load(path)
    assert not is_open() and run.mu.values.flags.writeable
    with load(path, chunks={}):
        assert is_open()
    assert not is_open()


def test_draws_are_freed_as_soon_as_the_run_is(path):
    save(simple(), path)
    gc.disable()
    try:
        values = weakref.ref(load(path).variables["mu"].values)
        assert values() is None
    finally:
        gc.enable()


def test_overwriting_a_file_that_is_open_and_lazily_read(path):
    save(simple(), path)
    with xr.open_dataset(path) as opened:
        save(opened + 1, path)
        save(opened, path.with_name("old.nc"))
    lazy = load(path, chunks={})
    save(lazy + 1, path)
    xr.testing.assert_equal(load(path), simple(2))
    xr.testing.assert_equal(lazy.compute(), simple(1))
    xr.testing.assert_equal(load(path.with_name("old.nc")), simple())
    lazy.close()
    with pytest.raises(OSError, match="replaced since it was loaded"):
        lazy.compute()


FAILING_SAVES = """
import os, resource, signal, dask, dask.array, numpy as np, xarray as xr
from xrmcmc.io.netcdf.write import save
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
try:
    save(xr.Dataset({"x": ("draw", np.ones(1_000_000))}), "run.nc")
except OSError as error:
    print(error, os.listdir(), flush=True)
killing = dask.array.from_delayed(dask.delayed(os.kill)(os.getpid(), signal.SIGKILL), (3,), float)
save(xr.Dataset({"first": ("draw", np.ones(3)), "second": ("draw", killing)}), "run.nc")
"""


@pytest.mark.skipif(os.name != "posix", reason="Fills the disk with RLIMIT_FSIZE.")
def test_a_full_disk_and_a_kill_leave_the_old_file(path):
    save(simple(), path)
    before = path.read_bytes()
    done = subprocess.run([sys.executable, "-c", FAILING_SAVES], cwd=path.parent, capture_output=True, text=True)
    assert done.stdout == f"[Errno {errno.EFBIG}] {os.strerror(errno.EFBIG)}: 'run.nc' ['run.nc']\n"
    assert done.returncode == -signal.SIGKILL and path.read_bytes() == before
    assert len(list(path.parent.iterdir())) > 1
    save(simple(), path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="Uses modes and links.")
def test_overwriting_keeps_permissions_and_links(path):
    save(simple(), path)
    path.chmod(0o640)
    (link := path.with_name("link.nc")).symlink_to(path)
    save(simple(1), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640 and load(path).mu[0, 0] == 1


def test_targets_and_options_that_cannot_work(path):
    with pytest.raises(OSError, match="is a folder"):
        save(simple(), path.parent)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        save(simple(), path / "inner.nc")
    with pytest.raises(ValueError, match="Unknown layout 'zarr'"):
        save(simple(), path, layout="zarr")
    assert not list(path.parent.iterdir())


def test_newer_truncated_and_foreign_files(path):
    save(simple(), path)
    whole = path.read_bytes()
    with netCDF4.Dataset(path, "a") as file:
        file.xrmcmc_format = 2
    with pytest.raises(ValueError, match=r"run.nc is in archive format 2.*Upgrade"):
        load(path)
    with netCDF4.Dataset(path, "a") as file:
        file.xrmcmc_format, file.xrmcmc_note = 1, '{"names": ["os.system", "true"'
    with pytest.raises(OSError, match=r"run.nc .*damaged"):
        load(path)
    simple().to_netcdf(path, format="NETCDF3_64BIT")
    for data in (path.read_bytes()[:-9], whole[:-100], whole[:20]):
        path.write_bytes(data)
        with pytest.raises(OSError, match=r"run.nc .*truncated"):
            load(path)
    path.write_text("mu\n1\n")
    with pytest.raises(ValueError, match=r"run.nc is not a netCDF"):
        load(path)
