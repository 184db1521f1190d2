import shutil

import numpy as np
import pytest
import xarray as xr

from tests.io import DATA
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
    xr.testing.assert_identical(load(tmp_path / "*.out"), run)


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
