"""A model's data: what a run records of them, under which labels, and the mistakes that they invite."""

import gc
import pickle
import weakref

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.sampling.models import short
from xrmcmc import Gibbs, MCMCWarning, Model, Real

Y = np.array([1.2, -0.4, 2.9, 1.6])
MONTHS = {"month": ["Jan", "Feb", "Mar", "Apr"]}


def monthly(log_likelihood=lambda mu, y: -((y - mu[0]) ** 2), **options):
    options = {"data": {"y": Y}, "coords": MONTHS, **options}
    return Model({"mu": Real(dims="month")}, log_prior=lambda mu: -mu @ mu, log_likelihood=log_likelihood, **options)


@pytest.mark.parametrize(
    ("options", "of_y", "of_log_lik"),
    [
        ({}, "y_dim_0", "observation"),
        ({"dims": {"y": "site"}}, "site", "site"),
        ({"dims": {"y": ["month"]}}, "month", "month"),
        ({"dims": {"log_lik": "month"}}, "y_dim_0", "month"),
        ({"dims": {"y": "site", "log_lik": "case"}}, "site", "case"),
        ({"data": {"y": xr.DataArray(Y, {"site": list("abcd")})}}, "site", "site"),
        ({"coords": {**MONTHS, "observation": [1, 2]}}, "y_dim_0", "observation_1"),
    ],
)
def test_labels_come_from_dims_or_a_dataarray_and_never_from_a_length(options, of_y, of_log_lik):
    run = short(monthly(**options))
    assert (run["y"].dims, run["log_lik"].dims) == ((of_y,), ("chain", "draw", of_log_lik))


def test_labelled_data_of_the_same_length_do_not_label_the_likelihood_of_other_data():
    data = {"y": Y, "offset": xr.DataArray(np.zeros(4), MONTHS)}
    run = short(monthly(lambda mu, y, offset: -((y - (mu + offset)[0]) ** 2), data=data))
    assert (run["offset"].dims, run["log_lik"].dims[2:]) == (("month",), ("observation",))


def test_data_give_their_dimension_its_length():
    model = Model(
        {"u": Real(dims="site")}, log_density=lambda u, y: -(u - y) @ (u - y), data={"y": Y}, dims={"y": "site"}
    )
    assert short(model)["u"].sizes["site"] == 4


def test_only_data_that_a_function_takes_are_recorded(tmp_path):
    model = monthly(data={"y": Y, "patient_id": [90210, 10001, 60601, 73301], "spread": [1.0] * 4})
    assert {"y", "patient_id", "spread"} & set(short(model).variables) == {"y"}
    run = short(model, Gibbs("mu", lambda rng, spread: rng.normal(0, spread)), to=tmp_path / "run.nc")
    assert {"y", "patient_id", "spread"} & set(run.variables) == {"y", "spread"}
    assert b"patient_id" not in (tmp_path / "run.nc").read_bytes()


def test_data_cannot_be_replaced():
    model = monthly()
    with pytest.raises(TypeError, match="Make a new one"):
        model.data["y"] = Y + 1
    with pytest.raises(TypeError, match="Make a new one"):
        model.data = {"y": Y + 1}
    with pytest.raises(TypeError, match="Make a new one"):
        model.data.update(y=Y + 1)
    np.testing.assert_array_equal(short(model)["y"], Y)
    np.testing.assert_array_equal(short(monthly(data={**model.data, "y": Y + 1}))["y"], Y + 1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model.data))["y"], Y)


@pytest.mark.parametrize(
    ("y", "function", "place"),
    [
        ([1.0, 2.0, np.nan], lambda mu, y: -((y - mu[0]) ** 2), r"y\[2\]\."),
        ([[1.0, np.nan], [np.nan, 2.0]], lambda mu, y: -((y - mu[0]) ** 2), r"y\[0, 1\], y\[1, 0\]\."),
        (pd.DataFrame({"a": [1.0, np.nan]}), lambda mu, y: -((y["a"].values - mu[0]) ** 2), r"y\['a'\]\[1\]\."),
    ],
)
def test_nan_in_the_data_is_named(y, function, place):
    model = monthly(function, data={"y": y, "unused": np.nan})
    for call in (short, Model.maximum_likelihood):
        with pytest.raises(ValueError, match=f"The data hold NaN at {place}"):
            call(model)


def test_nan_in_the_data_of_a_conditional_is_named():
    with pytest.raises(ValueError, match=r"drew a value outside.*The data hold NaN at y\[1\]"):
        short(Model({"x": Real()}, data={"y": [1.0, np.nan]}), Gibbs("x", lambda rng, y: rng.normal(y.mean())))


def test_compiled_functions_read_data_of_any_type_and_layout():
    data = {
        "cube": np.arange(24, dtype=np.int16).reshape(2, 3, 4).T,
        "flags": np.array([False, True]),
        "names": np.array(["a", "bcd"]),
        "none": np.zeros((0, 3)),
        "pair": (2, 0.5),
    }
    table, half = np.arange(6.0).reshape(2, 3).T, np.array(0.5)

    def log_density(x, cube, flags, names, none, pair, table=table, half=half):
        return cube[3, 1, 0] + flags[1] + len(names[1]) + none.size + pair[1] + table[2, 0] + half.item() - x * x

    run = short(Model({"x": Real()}, log_density=log_density, data=data, jit=True))
    np.testing.assert_allclose(run["lp__"], 7 + 1 + 3 + 0.5 + 2 + 0.5 - run["x"] ** 2)


def test_nan_that_the_model_allows_for_is_no_fault():
    run = short(monthly(lambda mu, y: -np.nansum((y - mu[0]) ** 2), data={"y": [1.0, np.nan]}))
    assert np.isfinite(run["lp__"]).all()


X = np.linspace(-1, 1, 30)


@pytest.mark.parametrize(
    "function",
    [lambda mu, x, y: -((y - mu[0] * x) ** 2), lambda mu, x, y: -np.sum((2 * y - 1 - mu[0] * x) ** 2)],
    ids=["terms", "their sum"],
)
def test_a_column_that_meets_a_vector_warns(function):
    with pytest.warns(MCMCWarning, match=r"y has shape \(30, 1\).*30 x 30 terms.*y\.ravel") as caught:
        short(monthly(function, data={"x": X, "y": X[:, None]}))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda mu, x, y: -((x - y @ mu[:1]) ** 2), (30,)),
        (lambda mu, x, y: -((y - mu) ** 2), (30, 4)),
        (lambda mu, x, y: -((y - y.T - mu[0]) ** 2), (30, 30)),
        (lambda mu, x, y: -((y[:, 0] - x * mu[0]) ** 2), (30,)),
    ],
    ids=["design matrix", "mixture", "pairs", "indexed"],
)
def test_a_column_that_is_meant_does_not_warn(function, shape):
    assert short(monthly(function, data={"x": X, "y": X[:, None]}))["log_lik"].shape[2:] == shape


@numba.njit("int64(float64)")
def truncated(x):
    return x


@numba.njit(locals={"whole": numba.int64})
def truncated_locally(x):
    whole = x
    return whole


@numba.njit("float64(float64[:])")
def first(values):
    return values[0]


def test_a_compiled_helper_keeps_its_declared_types():
    def stairs(x, y):
        return -x * x / 8 + truncated(x) / 2 - truncated_locally(x) / 8 + first(y)

    run = short(Model({"x": Real()}, log_density=stairs, data={"y": Y}, jit=True))
    np.testing.assert_allclose(run["lp__"], -(run["x"] ** 2) / 8 + 3 * np.trunc(run["x"]) / 8 + Y[0], atol=1e-12)


def test_a_sampled_model_is_freed_with_its_data():
    class Owner:
        def __init__(self):
            self.model = Model({"x": Real()}, log_density=self.log_density, data={"y": Y})

        def log_density(self, x, y):
            return -((y[0] - x) ** 2)

    owner = Owner()
    run, data = short(owner.model), weakref.ref(owner.model.data["y"])
    del owner
    gc.collect()
    assert data() is None and run["y"].size == 4
