import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import HMC, MCMC

from xrmcmc import load


def model(schools, *, years):
    mu = numpyro.sample("mu", dist.Normal())
    with numpyro.plate("school", schools):
        numpyro.sample("pair", dist.Normal().expand([3]).to_event(1))
        with numpyro.plate("year", years):
            theta = numpyro.sample("theta", dist.Normal())
            numpyro.deterministic("shifted", theta + mu)


@pytest.mark.slow
def test_an_mcmc_with_its_plates():
    mcmc = MCMC(
        HMC(model, num_steps=2, trajectory_length=None, adapt_mass_matrix=False),
        num_warmup=10,
        num_samples=12,
        progress_bar=False,
    )
    with pytest.raises(ValueError, match="no draws after its warm-up"):
        load(mcmc)
    mcmc.run(jax.random.key(0), 3, years=3, extra_fields=["potential_energy", "num_steps"])
    run = load(mcmc)
    assert run.theta.dims == run.shifted.dims == ("chain", "draw", "year", "school")
    assert run.pair.dims == ("chain", "draw", "school", "pair_dim_1") and type(run.mu.data) is np.ndarray
    extra = mcmc.get_extra_fields(group_by_chain=True)
    np.testing.assert_array_equal(run.theta, mcmc.get_samples(group_by_chain=True)["theta"])
    np.testing.assert_array_equal(run.lp__, -extra["potential_energy"])
    np.testing.assert_array_equal(run.divergent__, extra["diverging"])
    assert run.warmup_removed__ == 1 and run.present__.sum() == 12 and "n_leapfrog__" in run
    assert [name for name in load(mcmc, variables="mu") if not name.endswith("__")] == ["mu"]
    mcmc.num_warmup = 0
    assert "warmup_removed__" not in load(mcmc)
