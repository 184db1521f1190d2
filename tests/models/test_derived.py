"""Quantities that a model derives from its parameters."""

import pickle

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling import models
from tests.sampling.models import quietly, short
from xrmcmc import Gibbs, Integer, Model, Real


def effects(mu, tau, z):
    z *= tau  # Its own copy.
    return mu + z


def count_above(theta, *, level=5.0):
    return np.sum(theta > level)


def likelihood(theta, y, sigma):
    return -0.5 * ((y - theta) / sigma) ** 2


def schools(**options):
    derived = {"theta": effects, "above": count_above}
    return models.eight_schools(**{"log_likelihood": likelihood, "derived": derived, **options})


@pytest.mark.parametrize("jit", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_they_are_recorded_and_give_the_density_that_writing_them_out_does(jit):
    model, plain = schools(jit=jit), models.eight_schools()
    run = short(model)
    xr.testing.assert_allclose(run["theta"], run["mu"] + run["tau"] * run["z"])
    xr.testing.assert_equal(run["above"], (run["theta"] > 5).sum("school"))
    xr.testing.assert_allclose(
        run["log_lik"], likelihood(run["theta"], run["y"], run["sigma"]).transpose(..., "school")
    )
    assert run["above"].dtype == np.int64
    assert float(run.mcmc.dic(model)["dic"]) == pytest.approx(float(run.mcmc.dic(plain)["dic"]))
    longer = quietly(xrmcmc.extend, run, model if jit else pickle.loads(pickle.dumps(model)), draws=5)
    xr.testing.assert_equal(longer, short(model, draws=45))


def test_a_function_computes_only_those_that_it_needs_and_each_once():
    calls = []

    def counted(name, value):
        calls.append(name)
        return value

    derived = {
        "a": lambda x: counted("a", x - 3),
        "b": lambda a: counted("b", a * a),
        "unused": lambda x, other: counted("unused", x / other),
    }
    model = Model({"x": Real(), "other": Real()}, log_likelihood=lambda a, b: a - b / 2, derived=derived)
    assert model.deviance({"x": 5, "other": 1}) == 0 and calls == ["a", "b"]
    assert model.maximum_likelihood().loc["x"].tolist() == pytest.approx([4, 1], rel=1e-4)


def test_a_conditional_takes_them():
    model = Model({"x": Real()}, derived={"after": lambda x, stride: x + stride}, data={"stride": 2})
    run = short(model, Gibbs("x", lambda rng, after: after), warmup=0, draws=3, init={"x": 0})
    assert run["after"].values[0].tolist() == [4, 6, 8]


def test_dimensions_come_from_dims_or_from_arguments_that_agree():
    params = {"a": Real(dims="month"), "b": Real(shape=2)}
    derived = {"own": lambda a: 2 * a, "mixed": lambda a, b: a + b, "given": lambda a, b: a + b, "by": lambda y: y}
    options = {"coords": {"month": ["May", "June"]}, "data": {"y": [1, 2]}, "dims": {"given": "pair", "y": "site"}}
    run = short(Model(params, log_density=lambda a, b: -a @ a - b @ b, derived=derived, **options))
    assert [run[name].dims[2] for name in derived] == ["month", "mixed_dim_0", "pair", "site"] and "y" in run


def test_a_whole_number_of_python_does_not_make_later_values_whole():
    model = Model({"x": Real()}, log_density=lambda x: -x * x, derived={"part": lambda x: max(0, x)})
    run = short(model, init={"x": -1})
    np.testing.assert_array_equal(run["part"], np.maximum(0, run["x"]))


def test_a_stored_run_refuses_a_model_that_derives_otherwise(tmp_path):
    short(schools(), to=tmp_path / "run.nc")
    for derived in ({"theta": effects}, {"theta": effects, "above": lambda theta: np.sum(theta > -50)}):
        with pytest.raises(FileExistsError):
            short(schools(derived=derived), to=tmp_path / "run.nc")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"derived": {"a": lambda b: b, "b": lambda k: k}}, ValueError, "must come before it"),
        ({"derived": {"k": lambda: 1}}, ValueError, "both derived and"),
        ({"derived": {"lp__": lambda k: k}}, ValueError, "reserved"),
        ({"derived": {"a b": lambda k: k}}, ValueError, "cannot be the name"),
        ({"derived": [len]}, TypeError, "must map names to functions"),
        ({"derived": {"a": 3}}, TypeError, "must be a function"),
        ({"derived": {"a": lambda j: j}}, TypeError, r"'j' of derived\['a'\].* names no"),
        ({"derived": {"a": lambda k: "text"}}, TypeError, "real numbers"),
        ({"derived": {"a": lambda k: np.ones(k)}}, ValueError, "same at every draw"),
        ({"derived": {"a": lambda k: np.int64(k) if k else 0.5}, "init": {"k": 1}}, ValueError, "same at every draw"),
        ({"derived": {"a": lambda k: np.ones(2)}, "dims": {"a": ("row", "column")}}, ValueError, "each axis"),
        ({"derived": {"a": lambda k: 1 // k}, "init": {"k": 1}}, ZeroDivisionError, r"derived\['a'\] at k=0"),
    ],
)
def test_mistakes_are_named(options, error, message):
    options = dict(options)
    with pytest.raises(error, match=message):
        init = options.pop("init", None)
        short(Model({"k": Integer(lower=0, upper=3)}, log_density=lambda k: 0.0, **options), init=init)
