import json

import numpy as np
import pytest
import xarray as xr

from xrmcmc import MCMCWarning, Model, Real, from_arrays, load, sample
from xrmcmc.io.netcdf.write import save

RUN = from_arrays({"mu": np.arange(6.0).reshape(2, 3)})


@pytest.fixture
def joined(tmp_path):
    def joined(*runs):
        for number, run in enumerate(runs):
            save(run, tmp_path / f"{number}.nc")
        return load(tmp_path / "*.nc")

    return joined


def test_an_unmarked_dead_chain_does_not_become_padding(joined):
    run = joined(RUN, RUN.drop_vars("present__").where(RUN.chain == 0))
    assert run.sizes["chain"] == 4 and "present__" not in run


def fit(density, seed):
    return sample(Model({"x": Real()}, log_density=density), chains=1, warmup=20, draws=20, seed=seed, init={"x": 1.0})


@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
def test_archives_of_other_models_are_refused(joined):
    def normal(scale):
        return lambda x: -((x / scale) ** 2)

    first = fit(normal(1), 1)
    assert joined(first, fit(normal(1), 2)).sizes["chain"] == 2
    with pytest.raises(ValueError, match=r"0.nc and .*1.nc come from different models.*functions.*xrmcmc.combine"):
        joined(first, fit(lambda x: -abs(x), 2))
    with pytest.raises(ValueError, match="differ in their density at one point"):
        joined(first, fit(normal(10), 2))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (RUN.assign(y=("obs", [1, 2])), RUN.assign(y=("obs", [1, 3])), "'y'"),
        (RUN.assign_attrs(model="a"), RUN.assign_attrs(model="b"), "'model'"),
        (*(RUN.assign_attrs(sampler_settings=json.dumps({"fingerprint": {"data": n}})) for n in (1, 2)), "their data"),
    ],
)
def test_the_refusal_names_what_differs(joined, first, second, cause):
    with pytest.raises(ValueError, match=f"they differ in {cause}"):
        joined(first, second)


def test_other_attributes_that_differ_get_a_warning(joined):
    xr.testing.assert_equal(joined(RUN.assign_attrs(seed=1), RUN.assign_attrs(seed=2)), joined(RUN, RUN))
    with pytest.warns(MCMCWarning, match="attributes differ in 'prior_scale'"):
        joined(RUN.assign_attrs(prior_scale=1), RUN.assign_attrs(prior_scale=2))
