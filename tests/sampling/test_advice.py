"""A run that fails without a gradient is told how to get one."""

import pytest

import xrmcmc


@pytest.mark.parametrize("gradient", [None, lambda x: (-0.5 * x**2, (-x,))])
def test_only_a_run_without_a_gradient_is_advised_to_derive_one(gradient):
    model = xrmcmc.Model({"x": xrmcmc.Real()}, log_density=lambda x: -0.5 * x**2, value_and_gradient=gradient)
    with pytest.warns(xrmcmc.MCMCWarning, match="not converged") as caught:
        xrmcmc.sample(model, draws=10, seed=1)
    assert ('autodiff="pytensor"' in str(caught[0].message)) == (gradient is None)


def test_chains_in_different_modes_are_not_advised_to_draw_more():
    with pytest.warns(xrmcmc.MCMCWarning, match="More draws are unlikely to help") as caught:
        xrmcmc.sample(lambda x: -0.5 * (abs(x) - 15) ** 2, init=[{"x": -15.0}, {"x": 15.0}] * 2, seed=1)
    assert "extend" not in str(caught[0].message)
