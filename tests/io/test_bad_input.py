"""Damaged and oversized input ends in the right draws or in one clear line."""

import gzip
import io
import re
import shutil
import subprocess
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.io import DATA, FILES
from xrmcmc import MCMCWarning, load
from xrmcmc.io import limits

TEXTS = [
    "stan/shapes_1.csv",
    "stan/rstan.csv",
    "tables/clean.csv",
    "tables/semicolon.csv",
    "logs/mrbayes.p",
    "logs/revbayes.log",
]


def attempt(path):
    """The run, or None after checking that the refusal is one line that names the file."""
    try:
        with warnings.catch_warnings(action="ignore", category=MCMCWarning):
            return load(path)
    except ValueError as error:
        assert str(path) in str(error) and "\n" not in str(error)
        return None


def row_spans(data):
    """Where each row of numbers starts and ends."""
    return [match.span() for match in re.finditer(rb"(?<![^\r\n])-?[0-9][^\r\n]*", data)]


@pytest.mark.parametrize("name", ["stan/shapes_1.csv", "stan/rstan.csv", "tables/clean.csv", "logs/mrbayes.p"])
def test_a_truncated_file_gives_exactly_its_whole_rows(tmp_path, name):
    data, whole, path = (FILES / name).read_bytes(), load(FILES / name), tmp_path / Path(name).name
    rows = row_spans(data)
    for size in [*np.random.default_rng(0).integers(len(data), size=30), rows[5][1], rows[5][1] + 1, rows[5][1] - 1]:
        path.write_bytes(data[:size])
        run = attempt(path)
        count, last = sum(end < size for _, end in rows), [(a, b) for a, b in rows if a < size <= b]
        if name.startswith("tables") and last:  # A table's last line needs no line end, but it needs all its fields.
            start, end = last[0]
            cells = data[start:size].split(b",")
            count = count + 1 if len(cells) == data[start:end].count(b",") + 1 and cells[-1] != b"-" else 0
        assert (0 if run is None else run.present__.sum()) == count, size
        for key in set(run) - {"present__", "warmup_removed__"} if count else ():
            present = run.present__.notnull().values
            expected = whole[key].values[: present.shape[0], : present.shape[1]][present]
            stop = -1 if name.startswith("tables") and last else None  # The cut may have taken its last digits.
            np.testing.assert_array_equal(run[key].values[present][:stop], expected[:stop])


@pytest.mark.parametrize("name", TEXTS)
def test_a_garbled_file_changes_no_other_value(tmp_path, name):
    data, whole, path = (FILES / name).read_bytes(), load(FILES / name), tmp_path / Path(name).name
    rng = np.random.default_rng(0)
    insertions = [b"", b"x", b'"', b"[", b"]", b",", b";", b"\t", b"\n", b"\0", b"\xff", b" ", b".", b"-", b":"]
    edits = [(rng.integers(len(data)), rng.integers(4), inserted) for inserted in insertions * 3]
    # Another last digit leaves a sound file, which must load.
    decimals = [match.end() - 1 for match in re.finditer(rb"(?<=[0-9])[.,][0-9]{4,}", data[row_spans(data)[0][0] :])]
    harmless = [(row_spans(data)[0][0] + at, 1, b"7") for at in rng.choice(decimals, 5)]
    for at, removed, inserted in edits + harmless:
        path.write_bytes(data[:at] + inserted + data[at + removed :])
        run = attempt(path)
        if (at, removed, inserted) in harmless:
            assert run is not None and dict(run.sizes) == dict(whole.sizes) and list(run) == list(whole)
        if run is not None:
            shared = [key for key in run if key in whole and run[key].dtype == whole[key].dtype]
            assert sum(np.sum(~np.isin(run[key], whole[key]) & run[key].notnull().values) for key in shared) <= 2


def test_paths_and_options_that_cannot_work(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nothing_\*.csv"):
        load(tmp_path / "nothing_*.csv")
    with pytest.raises(ValueError, match="holds no files of draws"):
        load(tmp_path)
    with pytest.raises(ValueError, match="No files"):
        load([])
    with pytest.raises(ValueError, match="Unknown format 'xls'"):
        load(FILES / "stan/rstan.csv", format="xls")
    with pytest.raises(ValueError, match="not a netCDF file"):
        load(FILES / "stan/rstan.csv", format="netcdf")
    with pytest.raises(ValueError, match="chunks= must be"):
        load(FILES / "stan/rstan.csv", chunks=[1])
    with pytest.raises(TypeError, match=r"not a Dataset. See from_arrays"):
        load(xr.Dataset())
    with pytest.raises(ValueError, match=r"sep= is for tables, not for .*rstan.csv, which is in the format 'stan'"):
        load(FILES / "stan/rstan.csv", sep=";")
    (tmp_path / "cut.csv.gz").write_bytes(gzip.compress((FILES / "stan/rstan.csv").read_bytes())[:-20])
    with pytest.raises(OSError, match=r"cut.csv.gz: not a whole gzip file"):
        load(tmp_path / "cut.csv.gz")


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("xrmcmc.io.text.file.LONGEST_LINE", 1000)
    (tmp_path / "t.csv").write_text("a,b\n" + "1," * 1000)
    with pytest.raises(ValueError, match="line longer than the limit"):
        load(tmp_path / "t.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="Caps memory with RLIMIT_AS.")
def test_too_much_is_refused_under_a_memory_cap(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "big.nc", "w") as file:
        for dim, size in {"chain": 4, "draw": 1000, "element": 100_000}.items():
            file.createDimension(dim, size)
        file.createVariable("x", "f8", ("chain", "draw", "element"), chunksizes=(1, 1000, 100))
        file.createVariable("mu", "f8", ("chain", "draw"))[:] = 1
    shutil.copy(DATA / "eight_schools/centred_1.csv", tmp_path / "big.csv")
    with open(tmp_path / "big.csv", "r+b") as file:
        file.truncate(2**33)  # Sparse, so it takes no room.
    script = """
import resource, netCDF4, xrmcmc
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.RLIM_INFINITY))
for name in ("big.nc", "big.csv"):
    try:
        xrmcmc.load(name)
    except MemoryError as error:
        print(error)
print(xrmcmc.load("big.nc", variables="mu").mu.sum().item())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    archive, stan, total = done.stdout.splitlines()
    assert "big.nc needs about 3.20 GB" in archive and "big.csv needs about" in stan
    assert all("variables=" in line and "chunks=" in line for line in (archive, stan)) and total == "4000.0"


@pytest.mark.parametrize(("rows", "columns"), [(200, 20_000), (400_000, 10)])
def test_peak_memory_is_under_twice_the_result(tmp_path, rows, columns):
    names = ",".join(["lp__", *(f"x.{i}" for i in range(1, columns))])
    row = ",".join(["-0.123456"] * columns) + "\n"
    (tmp_path / "big.csv").write_text(f"# stan_version_major = 2\n{names}\n" + row * rows)
    load(FILES / "stan/rstan.csv")
    tracemalloc.start()
    run = load(tmp_path / "big.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * run.nbytes and (run.x == xr.DataArray(-0.123456)).all()


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_on_terminals_only(monkeypatch, terminal):
    import tqdm

    class Screen(io.StringIO):
        def isatty(self):
            return terminal

    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda **options: bar(**options | {"delay": 0}))
    monkeypatch.setattr(limits, "_LONG_READ", 0)
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    load(FILES / "stan/rstan.csv")
    assert ("Reading" in screen.getvalue()) == terminal
