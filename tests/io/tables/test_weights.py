import numpy as np
import pandas as pd
import pytest

from tests.io import FILES, variables_of
from xrmcmc import from_arrays, from_dataframe, load


def weighted_moments(run, name):
    weights = np.exp(run.log_weight__.values - run.log_weight__.values.max())
    mean = np.average(run[name].values, weights=weights)
    return mean, np.average((run[name].values - mean) ** 2, weights=weights) ** 0.5


def test_the_log_weights_of_rs_posterior():
    run = load(FILES / "weights/posterior.csv.gz")
    assert variables_of(run) == ["mu", "log_weight__"]
    assert weighted_moments(run, "mu") == pytest.approx((0.9954, 0.990), abs=1e-3)
    assert float(run.mcmc.mean().mu) == pytest.approx(0.9954, abs=1e-4)


def test_a_column_called_weight_is_asked_about():
    path = FILES / "weights/nested.txt.gz"
    with pytest.raises(ValueError, match="weight='weight' for weights, or weight=False for a parameter"):
        load(path)
    assert weighted_moments(load(path, weight="weight"), "slope") == pytest.approx((0.0185, 1.022), abs=1e-3)
    assert variables_of(load(path, weight=False)) == ["weight", "logl", "slope"]


def test_a_parameter_called_weight_is_not_asked_about_where_that_is_clear():
    assert "weight" in from_dataframe(from_arrays({"weight": np.ones((2, 3))}).to_dataframe())
    assert "weight" in from_dataframe(pd.DataFrame({"weight": [1.0, 2], "lp__": 0.0}))
    assert "weight" in from_dataframe(pd.DataFrame({"weight": [1.0, -2]}))


def test_whole_weights_are_repeats():
    frame = pd.DataFrame({"chain": [1, 1, 1, 2], "draw": [5, 6, 7, 5], "n": [2, 0, 1, 2], "k": [1, 2, 3, 4]})
    run = from_dataframe(frame, weight="n")
    np.testing.assert_array_equal(run.k, [[1, 1, 3], [4, 4, np.nan]])
    assert run.present__.sum("draw").values.tolist() == [3, 2] and "log_weight__" not in run


@pytest.mark.parametrize(
    ("name", "weights", "logs"),
    [("w", [0.5, 0], [np.log(0.5), -np.inf]), ("w", [1e20, 1], [np.log(1e20), 0]), ("logwt", [-3, 2], [-3, 2])],
)
def test_other_weights_become_their_logarithms(name, weights, logs):
    run = from_dataframe(pd.DataFrame({name: weights, "mu": [1.0, 2]}), weight=name)
    np.testing.assert_allclose(run.log_weight__, [logs])


@pytest.mark.parametrize(
    ("weights", "message"),
    [("1 -1", "line 3: The weight -1 is not"), ("NA 1", "line 2: The weight nan"), ("0 0", "Every weight is 0")],
)
def test_weights_that_cannot_be(tmp_path, weights, message):
    (tmp_path / "t.csv").write_text("w,mu\n" + "".join(f"{weight},0.5\n" for weight in weights.split()))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "t.csv", weight="w")


def test_repeats_that_do_not_fit_in_memory_are_refused(monkeypatch):
    monkeypatch.setattr("xrmcmc.io.limits.free_memory", lambda: 1e8)
    with pytest.raises(MemoryError, match="Repeating each row by its weight needs about"):
        from_dataframe(pd.DataFrame({"w": [10**7] * 10, "mu": 0.5}), weight="w")


def test_marked_warmup_is_not_renumbered_into_the_kept_draws():
    run = from_dataframe(pd.DataFrame({"draw": [-1, 0, 1], "w": [2, 1, 3], "mu": 0.5}), weight="w")
    assert run.draw.values.tolist() == [-1, 0, 1]
    np.testing.assert_allclose(np.exp(run.log_weight__), [[2, 1, 3]])
