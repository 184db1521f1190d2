"""A run that fails without a gradient is told how to get one."""

import pytest

import xrmcmc


@pytest.mark.parametrize("gradient", [None, lambda x: (-0.5 * x**2, (-x,))])
def test_only_a_run_without_a_gradient_is_advised_to_derive_one(gradient):
    model = xrmcmc.Model({"x": xrmcmc.Real()}, log_density=lambda x: -0.5 * x**2, value_and_gradient=gradient)
    with pytest.warns(xrmcmc.MCMCWarning, match="not converged") as caught:
        xrmcmc.sample(model, draws=10, seed=1)
    assert ('autodiff="pytensor"' in str(caught[0].message)) == (gradient is None)
