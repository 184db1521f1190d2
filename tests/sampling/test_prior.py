"""The recorded log prior, and draws from the prior alone."""

import math

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling.models import eight_schools, quietly, schools_prior, short
from xrmcmc import NUTS, Gibbs, Integer, Model, Ordered, Real, Simplex


def test_a_run_records_the_log_prior_where_it_is_known():
    run = short(eight_schools())
    expected = [schools_prior(*values) for values in zip(*(run[name].values[1] for name in ("mu", "tau", "z")))]
    np.testing.assert_allclose(run["log_prior__joint__"][1], expected, rtol=1e-12)
    assert "joint" in run.mcmc.to_datatree()["log_prior"]
    assert "log_prior__joint__" not in short(eight_schools(log_prior=None, log_density=schools_prior))


def test_prior_draws_follow_the_prior_and_extend_exactly(tmp_path):
    model, options = eight_schools(gradient=True), {"prior_only": True, "warmup": 300}
    run = short(model, NUTS("z"), draws=700, **options)
    assert float(run["mu"].std()) == pytest.approx(5, rel=0.12)
    assert float(run["tau"].median()) == pytest.approx(5, rel=0.2)
    assert run["prior_only__"] == 1 and "log_lik" not in run and "y" in run
    first = short(model, NUTS("z"), draws=690, to=tmp_path / "prior.nc", **options)
    xr.testing.assert_equal(quietly(xrmcmc.extend, first, model, draws=10), run)
    with pytest.raises(FileExistsError, match="prior_only=True"):
        short(model, NUTS("z"), draws=690, warmup=300, to=tmp_path / "prior.nc")
    assert "prior_only__" not in short(model)


@pytest.mark.parametrize(
    ("declared", "prior"),
    [
        (Real(), None),
        (Real(lower=0), None),
        (Integer(lower=0), None),
        (Ordered(shape=2), lambda x: -(x[0] ** 2)),
        (Real(lower=0), lambda x: -math.log(x)),
        (Real(lower=0, upper=1), lambda x: -math.log(x * (1 - x))),
        (Real(), lambda x: -math.log1p(abs(x))),
        (Real(), lambda x: -max(x, 0)),
        (Real(shape=30), lambda x: -x[:-1] @ x[:-1]),
    ],
)
def test_an_improper_prior_is_refused(declared, prior):
    with pytest.raises(ValueError, match="improper in x"):
        short(Model({"x": declared}, log_prior=prior, log_likelihood=lambda x: -np.square(x)), prior_only=True)


@pytest.mark.parametrize(
    ("declared", "prior"),
    [
        (Real(lower=0, upper=1), None),
        (Simplex(shape=3), None),
        (Integer(lower=0, upper=10**6), None),
        (Integer(lower=0), lambda x: -math.lgamma(x + 1)),
        (Real(), lambda x: -math.log1p(x * x)),
        (Real(), lambda x: -((x / 1e9) ** 2)),
        (Real(), lambda x: 0.0 if abs(x) < 1e6 else -math.inf),
        (Real(lower=0), lambda x: -0.999 * math.log(x) - 0.001 * x),
    ],
)
def test_a_vague_prior_is_not(declared, prior):
    model = Model({"x": declared}, log_prior=prior, log_likelihood=lambda x: -np.square(x))
    assert short(model, prior_only=True, warmup=0, draws=2)["prior_only__"] == 1


def test_what_cannot_give_the_prior_is_refused():
    with pytest.raises(ValueError, match="prior and the likelihood apart"):
        short(lambda x: -x * x, init={"x": 0.0}, prior_only=True)
    with pytest.raises(ValueError, match="Gibbs step for mu"):
        short(eight_schools(), Gibbs("mu", lambda rng: rng.normal()), prior_only=True)
