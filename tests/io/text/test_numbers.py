"""The parser against Python's `float`, which is correctly rounded."""

import gzip
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import xrmcmc
from xrmcmc.io.text.file import TextFile
from xrmcmc.io.text.numbers import read_numbers
from xrmcmc.io.text.rows import Rows


def parse(path, cells):
    path.write_text("\n".join(cells) + "\n")
    rows = Rows(TextFile(path)).find(0, ends_lines=True)
    out = np.empty((rows.count, 1))
    read_numbers(rows, out, np.array([0]), 1, int)
    return out[:, 0]


def assert_as_python(path, cells):
    expected = np.array([float(cell) for cell in cells])
    np.testing.assert_array_equal(parse(path, cells).view(np.int64), expected.view(np.int64))


@pytest.mark.parametrize("style", ["%r", "%.6g", "%.15g", "%.17g", "%.18e", "%.25e", "%.12f"])
def test_random_doubles_parse_to_the_bit(tmp_path, style):
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 0x7FF << 52, 10_000).view(float)
    values = np.concatenate([anything, rng.normal(size=10_000)]).tolist()
    assert_as_python(tmp_path / "x", [style % value for value in values])


def test_decimals_beside_a_rounding_boundary(tmp_path):
    values = np.random.default_rng(1).lognormal(0, 30, 2000)
    with localcontext(prec=200):
        middles = [(Decimal(x) + Decimal(np.nextafter(x, np.inf))) / 2 for x in values]
        cells = [f"{middle:.{digits}e}" for middle in middles for digits in (16, 17, 18, 19, 22, 150)]
    edges = ["9007199254740993", "9007199254740995", "1e23", "-0", "0e999", "1e999", "1e-999", "4.9e-324"]
    assert_as_python(tmp_path / "x", [*cells, *edges, "1e0000000001", "0." + "0" * 400 + "1e401", "9" * 400])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789+-.eE", min_size=1, max_size=8).filter(lambda cell: cell != "."))
def test_accepts_exactly_what_python_does(tmp_path_factory, cell):
    path = tmp_path_factory.getbasetemp() / "cell"
    try:
        float(cell)
    except ValueError:
        with pytest.raises(ValueError, match=r"line 2: .* is not a number"):
            parse(path, ["1", cell])
    else:
        assert_as_python(path, [cell])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz"])
@pytest.mark.parametrize("label", ["1", "text"], ids=["our parser", "pandas"])
def test_blocks_threads_and_line_ends_change_nothing(tmp_path, monkeypatch, ending, name, label):
    monkeypatch.setattr("xrmcmc.io.text.rows.BLOCK_BYTES", 37)
    values = np.random.default_rng(2).normal(size=(60, 2))
    lines = ["a,b,c", *(f"{a!r},{b!r},{label}" for a, b in values.tolist()), ""]
    path, pack = tmp_path / name, gzip.compress if name.endswith("gz") else bytes
    path.write_bytes(pack(ending.join(lines).encode()))
    with xrmcmc.set_threads(3):
        np.testing.assert_array_equal(xrmcmc.load(path)[["a", "b"]].to_dataarray().values[:, 0].T, values)
    lines[41] += ",7"
    path.write_bytes(pack(ending.join(lines).encode()))
    with pytest.raises(ValueError, match="line 42 has 4 fields where 3"):
        xrmcmc.load(path)
