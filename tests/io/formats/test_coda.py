import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from tests.io import DATA, assert_same_run
from xrmcmc import load

LINE = DATA / "jags_line"


@pytest.mark.parametrize(
    "source", [LINE, LINE / "CODAindex.txt", LINE / "CODA*", LINE / "CODAchain*", sorted(LINE.glob("CODA*"))]
)
def test_jags(source):
    run = load(source)
    assert run.draw.values.tolist() == list(range(1001, 3000, 2))
    for chain in (1, 2):
        values = np.loadtxt(LINE / f"CODAchain{chain}.txt")[:, 1].reshape(3, 1000)
        np.testing.assert_array_equal(run.beta.sel(chain=chain).T, values[:2])
        np.testing.assert_array_equal(run.sigma.sel(chain=chain), values[2])


def test_openbugs_with_an_index_for_each_chain(tmp_path):
    for chain in (1, 2):
        (tmp_path / f"m{chain}.ind").write_text("tau.c[1,2]\t1\t2\r\ntau.c[1,1]\t3\t4\r\n")
        (tmp_path / f"m{chain}.out").write_text(f"1\t{chain}\r\n2\t6.7E-01\r\n1\t3\r\n2\t4\r\n")
    run = load(tmp_path)
    assert run["tau.c"].values.tolist() == [[[[3, chain]], [[4, 0.67]]] for chain in (1, 2)]
    assert_same_run(load(tmp_path / "*.out"), run)


def test_monitors_over_different_iterations(tmp_path):
    (tmp_path / "CODAindex.txt").write_text("a 1 2\nb 3 4\n")
    (tmp_path / "CODAchain1.txt").write_text("1 0.1\n2 0.2\n2 0.3\n4 0.4\n")
    with pytest.raises(ValueError, match=r"line 3: b was monitored at other iterations.*variables="):
        load(tmp_path)
    assert load(tmp_path, variables="b").draw.values.tolist() == [2, 4]


def test_broken_coda(tmp_path):
    shutil.copy(LINE / "CODAindex.txt", tmp_path)
    with pytest.raises(ValueError, match="no chain files"):
        load(tmp_path)
    (tmp_path / "CODAchain1.txt").write_text("1001 0.5\n")
    with pytest.raises(ValueError, match=r"CODAchain1.txt ends at line 1, but .* describes 3,000"):
        load(tmp_path)
    (tmp_path / "CODAindex.txt").write_text("a 1 1\nb 9\n")
    with pytest.raises(ValueError, match=r"CODAindex.txt, line 2"):
        load(tmp_path)


@pytest.mark.parametrize("source", ["", "CODA*"])
def test_what_jags_pools_over_chains_is_no_chain(tmp_path, source):
    shutil.copytree(LINE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "CODAindex0.txt").write_text("pD 1 1000\n")
    (tmp_path / "CODAchain0.txt").write_text("".join(f"{i} {i / 8}\n" for i in range(1001, 3000, 2)))
    (tmp_path / "CODAtable1.txt").write_text("sigma 0.5\n")
    run = load(tmp_path / source)
    xr.testing.assert_equal(run.drop_vars("pD__"), load(LINE))
    assert (run.pD__ == run.draw / 8).all() and list(load(tmp_path / "CODAchain0.txt")) == ["pD", "present__"]


def test_winbugs_names_on_a_disk_that_ignores_case(tmp_path, monkeypatch):
    shutil.copy(LINE / "CODAindex.txt", tmp_path / "codaIndex.txt")
    for chain in (1, 2):
        shutil.copy(LINE / f"CODAchain{chain}.txt", tmp_path / f"coda{chain}.txt")
    files = {str(path).lower() for path in tmp_path.iterdir()}
    monkeypatch.setattr(Path, "is_file", lambda path: str(path).lower() in files or os.path.isfile(path))
    assert_same_run(load(tmp_path), load(LINE))


def test_an_index_whose_range_spans_two_variables(tmp_path):
    (tmp_path / "CODAindex.txt").write_text("a 1 4\n")
    (tmp_path / "CODAchain1.txt").write_text("1 0.1\n2 0.2\n1 0.3\n2 0.4\n")
    with pytest.raises(ValueError, match="line 3 is out of order"):
        load(tmp_path)
