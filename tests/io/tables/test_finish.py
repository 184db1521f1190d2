"""Marks come back from the columns of a table, and are never made up."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from xrmcmc import from_arrays, from_dataframe, load

RNG = np.random.default_rng(0)
KEPT = from_arrays({"mu": RNG.normal(size=(2, 6))}, warmup=0)
RAW = from_arrays({"mu": RNG.normal(size=(1, 4))})


def side_by_side(dim, *runs):
    marked = [run if "warmup_removed__" in run else run.assign(warmup_removed__=np.nan) for run in runs]
    return xr.concat(marked, pd.Index(["a", "b"], name=dim), join="outer", data_vars="all")


@pytest.mark.parametrize("dim", ["variant", "model"])
def test_each_run_keeps_its_own_padding_and_warmup_mark(dim):
    run = from_dataframe(side_by_side(dim, KEPT, RAW).to_dataframe())
    assert run.present__.sum(["chain", "draw"]).to_series().to_dict() == {"a": 12, "b": 4}
    assert run.warmup_removed__.notnull().to_series().to_dict() == {"a": True, "b": False}


def test_the_coordinate_of_combined_runs_stands_in_for_the_marks():
    runs = side_by_side("variant", KEPT, RAW)
    codes = (runs.present__ * xr.DataArray([3, 5], dims="variant")).fillna(0).astype(np.float32)
    run = from_dataframe((runs.mu > 0).assign_coords(marks__=codes).to_dataframe())
    assert set(run) == {"mu", "present__", "warmup_removed__", "ensemble__"}
    xr.testing.assert_equal(run.present__.variable, runs.present__.variable)
    np.testing.assert_array_equal(run.marks__, codes)
    assert run.warmup_removed__.notnull().values.tolist() == [True, False]
    assert run.ensemble__.notnull().values.tolist() == [False, True]


def test_a_row_of_nan_is_not_taken_for_padding(tmp_path):
    frame = KEPT.mu.where(KEPT.draw < 5).to_dataframe()
    frame.to_csv(tmp_path / "t.csv", na_rep="NA")
    assert "present__" not in from_dataframe(frame) and "present__" not in load(tmp_path / "t.csv")
    assert (from_dataframe(frame.assign(nu=1.0)).present__ == 1).all()
    assert (from_dataframe(frame.assign(present__=1.0)).present__ == 1).all()


def test_only_the_variant_with_such_rows_is_left_unmarked():
    frame = side_by_side("variant", KEPT, RAW).mu.to_dataframe()
    run = from_dataframe(frame)
    assert run.present__.sum(["chain", "draw"]).values.tolist() == [12, 0] and run.mu[1].count() == 4
    xr.testing.assert_equal(from_dataframe(run.to_dataframe()), run)


def test_a_mark_that_only_some_chains_have_is_not_the_runs():
    frames = [KEPT.to_dataframe(), RAW.assign_coords(chain=[2]).to_dataframe()]
    assert "warmup_removed__" not in from_dataframe(pd.concat(frames))


def test_a_frames_name_has_no_effect():
    frame = KEPT.to_dataframe().assign(undefined=np.nan)
    frame.name = "fit"
    assert from_dataframe(frame).undefined.isnull().all()


@pytest.mark.parametrize("values", [RNG.normal(size=12), [0, 1, 1] * 4, np.arange(12)], ids=["real", "0 or 1", "all"])
@pytest.mark.parametrize("keys", [["chain", "draw"], []])
def test_a_parameter_called_variant_is_refused_by_name(tmp_path, values, keys):
    frame = KEPT.mu.to_dataframe().reset_index()[[*keys, "mu"]].assign(variant=values)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for read, source in ((from_dataframe, frame), (load, tmp_path / "t.csv")):
        with pytest.raises(ValueError, match="'variant' holds numbers that look like draws"):
            read(source)


def test_runs_may_be_named_by_numbers():
    frame = pd.concat({0.5: KEPT.mu.to_dataframe(), 2.5: KEPT.mu.to_dataframe()}, names=["variant"])
    assert from_dataframe(frame.reset_index()).variant.values.tolist() == [0.5, 2.5]
