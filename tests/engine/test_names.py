"""A user's parameter, dimension or coordinate may have any name that our results use.

Every public call then gives what it gives under a harmless name, or refuses by that name.
"""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import ar1
from tests.statistics import JOINT, TABLES

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
PLAIN = "zebra"
MODEL = xrmcmc.Model({"mu": xrmcmc.Real()}, log_likelihood=lambda mu: -((mu - np.arange(3)) ** 2) / 50)
CALLS = {
    **TABLES,
    **JOINT,
    **{name: lambda d, name=name: getattr(d, name)() for name in ("mean", "rhat", "mcse", "variances", "bfmi")},
    **{name: lambda d, name=name: getattr(d, name)() for name in ("loo", "waic", "dic", "to_dataframe")},
    "autocorr": lambda d: d.autocorr(max_lag=2, per_chain=True),
    "running": lambda d: d.running(points=2),
    "quantile": lambda d: d.quantile([0.1, 0.9]),
    "one quantile": lambda d: d.quantile(0.1),
    "interval": lambda d: d.interval([0.5, 0.9]),
    "one interval": lambda d: d.interval(),
    "nested": lambda d: d.rhat_nested(2),
    "steps": lambda d: d.warmup().thin(2).split().rhat(),
    "derive": lambda d: d.derive(up=lambda run: run["mu"] > 0).mean(),
    "predict": lambda d: d.predict(lambda rng, mu: rng.normal(mu, size=2), seed=1),
    "groupby": lambda d: d.groupby("chain").summary(),
    "transitions": lambda d: d.transitions("state_of"),
    "long": lambda d: d.to_dataframe(form="long"),
    "measure": lambda d: d.measure(xrmcmc.Estimator(lambda block: block.pooled.bounds.T, 2)),
    "combine": lambda d: xrmcmc.combine({"x": d, "y": d}).mcmc.warmup().summary(),
    "compare": lambda d: xrmcmc.compare(d.data if d.data["mu"].ndim > 2 else {"x": d, "y": d}),
    "tree": lambda d: xr.DataTree.from_dict({"x": d.data, "y": d.data}).mcmc.summary(),
    "back from a frame": lambda d: d.to_dataframe().mcmc.summary(),
}


@cache
def base(seed=0):
    values = ar1(seed, (4, 24, 6))
    run = xrmcmc.from_arrays(
        {"mu": values[..., 0], "extra": values[..., 1], "theta": values[..., 3:], "state_of": values[..., 2] > 0},
        dims={"theta": "site"},
        coords={"site": list("ABC")},
        statistics={"energy": values[..., 2]},
    )
    return run.assign(log_lik=-((run.mu - xr.DataArray(np.arange(3), dims="site")) ** 2) / 50)


@cache
def several():
    return xrmcmc.combine({"a": base(), "b": base(1).isel(draw=slice(20))})


USES = {
    "parameter": lambda name: base().rename(extra=name).mcmc,
    "dimension": lambda name: base().rename(site=name).mcmc,
    "coordinate": lambda name: base().assign_coords({name: ("site", [7.0, 8.0, 9.0])}).mcmc,
    "factor": lambda name: xrmcmc.combine(several(), coords={name: ["u", "v"]}).mcmc.groupby(name),
    "runs": lambda name: several().rename(variant=name).mcmc,
}


def names_in(result):
    if isinstance(result, pd.DataFrame):
        return {*result.columns, *result.index.names, *result.columns.names}
    result = result.to_dataset() if isinstance(result, xr.DataArray) else result
    return {*result.variables, *result.dims}


@cache
def result_names():
    """Every name that some result brings in, and those that we use inside."""
    found = set().union(*(names_in(call(base().mcmc)) for call in CALLS.values()))
    found |= {"result", "part", "half_chain", "parent_chain", "element", "observation", "name", "index", "level_0"}
    ours = {name for name in found if isinstance(name, str) and "[" not in name} - {*base().variables, "up", "high"}
    return sorted(name for name in ours if not name.endswith("__"))


def numbers(result):
    if isinstance(result, pd.DataFrame):
        return np.sort(result.select_dtypes(["number", "bool"]).to_numpy(float), axis=None)
    arrays = [result] if isinstance(result, xr.DataArray) else result.data_vars.values()
    return np.sort(np.concatenate([array.values.astype(float).ravel() for array in arrays]))


@cache
def named(use, name):
    return USES[use](name)


def attempt(use, name, call):
    try:
        return call(named(use, name))
    except ValueError as error:
        return error


@pytest.mark.parametrize("use", USES)
def test_every_call_works_or_refuses_by_name(use):
    names, refusals = result_names(), 0
    assert {"p", "se", "elpd", "dic", "p_d", "pareto_k", "k_limit", "group", "variant", "mean", "bound"} <= set(names)
    expected = {label: attempt(use, PLAIN, call) for label, call in CALLS.items()}
    # A name can clash only in a call whose result has it, or inside any call if no result shows it.
    shown = {label: names_in(result) for label, result in expected.items() if not isinstance(result, ValueError)}
    for name in names:
        inside = name in ("variant", "parameter", "value") or not any(name in each for each in shown.values())
        for label in (label for label in shown if inside or name in shown[label]):
            if name == "variant" and use in ("dimension", "runs"):
                continue  # That is how a user says that a dimension counts runs.
            result = attempt(use, name, CALLS[label])
            if isinstance(result, ValueError):
                assert repr(name) in str(result) and "name" in str(result).lower(), (name, label, result)
                refusals += 1
            else:
                np.testing.assert_allclose(numbers(result), numbers(expected[label]), err_msg=f"{name} in {label}")
    assert refusals


@pytest.mark.parametrize("name", ["p", "se", "elpd", "status", "reason", "mean", "parameter", "element", "x"])
@pytest.mark.parametrize("use", ["dimension", "factor"])
def test_pictures_files_and_the_report(use, name, tmp_path):
    draws = USES[use](name)
    draws.save(tmp_path / "run.nc")
    xr.testing.assert_equal(xrmcmc.load(tmp_path / "run.nc")["theta"].variable, draws.data["theta"].variable)
    for call in (lambda: plt.close(draws.plot.autocorr("mu")), lambda: draws.select("mu").report(tmp_path / "a.html")):
        try:
            call()
        except ValueError as error:
            assert f"needs the name {name!r}" in str(error)


def test_dic_with_a_model_and_a_factor_named_like_a_figure():
    models = dict.fromkeys("ab", MODEL)
    assert xrmcmc.combine(several(), prior=[1, 2]).mcmc.dic(models)["p_d"].shape == (2,)
    expected = xrmcmc.combine(several()).mcmc.dic(models)  # The factor gives way, as in a table.
    xr.testing.assert_equal(xrmcmc.combine(several(), p_d=[1, 2]).mcmc.dic(models), expected)
