import re

import numpy as np
import pandas as pd
import pytest

from tests.io import FILES, variables_of
from xrmcmc import MCMCWarning, load

FRAME = pd.read_csv(FILES / "tables/clean.csv")


def test_mrbayes():
    run = load(FILES / "logs/mrbayes.p")
    assert variables_of(run) == ["LnL", "r(A<->C)", "pi(A)"]
    assert run.draw.values.tolist() == [1, *range(100, 4000, 100)]
    np.testing.assert_array_equal(run["r(A<->C)"][0], FRAME["σ"][:40])


def test_beast():
    run = load(FILES / "logs/beast.log")
    assert run["tree height"].shape == run["clock.rate"].shape == (1, 40)
    assert run.tree.values[0, 0] == "left of root"
    with pytest.warns(MCMCWarning, match="tree"):
        assert list(run.mcmc.summary().index) == ["posterior", "tree height", "clock.rate"]


def test_revbayes():
    run = load(FILES / "logs/revbayes.log")
    assert dict(run.Posterior.sizes) == {"chain": 2, "draw": 40} and "Posterior" in variables_of(run)
    np.testing.assert_array_equal(run.bl[..., 0].values.T.ravel(), FRAME["σ"])


def test_a_log_that_is_still_being_written(tmp_path):
    (tmp_path / "b.log").write_text(re.sub(r"\tleft of root\n$", "", (FILES / "logs/beast.log").read_text()))
    with pytest.warns(MCMCWarning, match="no line end"):
        assert load(tmp_path / "b.log").sizes["draw"] == 39
