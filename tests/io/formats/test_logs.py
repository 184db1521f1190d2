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


def test_bayestraits_below_its_options():
    run = load(FILES / "logs/long_preamble.Log.txt")
    assert run.Lh.shape == (1, 60) and run.draw.values.tolist() == list(range(1000, 60_001, 1000))
    assert run["Sigma^2 1"][0, 0] == 5.990923


def test_counters_of_known_programs_are_keys():
    assert variables_of(run := load(FILES / "logs/pyrate.log")) == ["posterior", "rate"] and run.draw[1] == 100
    run = load(FILES / "logs/phylobayes.trace")
    assert variables_of(run) == ["treegen__", "time__", "loglik", "length"] and run.draw[0] == 1


def test_an_empty_field_is_ignored():
    run = load(FILES / "logs/blank_column.log")
    assert run["Full-ld-ln"].shape == (1, 40) and run["Full-ld-ln"][0, 0] == -10.3455 and run.tau_root[0, 0] == 0.26232


def test_columns_of_one_name_are_kept_apart():
    run = load(FILES / "logs/repeated_name.log")
    assert run.rate.shape == (1, 40) and (run.rate[0, 0], run.rate_2[0, 0]) == (0.7687, 5.8637)


def test_a_vector_that_grows(tmp_path):
    with pytest.warns(MCMCWarning, match="growing_vector.p, line 3 has more values than there are column names"):
        run = load(FILES / "logs/growing_vector.p")
    assert run["size"].shape == (1, 30, 2) and run["size"][0, 2].values.tolist() == [1.511, 2.042]
    (tmp_path / "a.p").write_text((FILES / "logs/growing_vector.p").read_text().replace("size[2]", "rate"))
    with pytest.raises(ValueError, match="line 3 has 5 fields where 4"):
        load(tmp_path / "a.p")


def test_a_jump_in_the_generations():
    with pytest.warns(MCMCWarning, match="jump from 4900 to 90000, where they usually rise by 100"):
        assert load(FILES / "logs/gap.log").sizes["draw"] == 100
