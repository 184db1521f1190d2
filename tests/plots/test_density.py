import numpy as np
import pytest

from tests.plots.drawn import lines
from tests.simulate import ar1, run_of


@pytest.mark.parametrize(("per_chain", "means"), [(True, [-3, 5]), (False, [1])])
def test_density_has_a_curve_for_each_chain_or_one_for_all(per_chain, means):
    run = run_of(x=ar1(0, (2, 5000), 0) + np.array([[-3], [5]]))
    curves = lines(run.mcmc.plot.density(per_chain=per_chain), "density")
    assert [np.average(curve[:, 0], weights=curve[:, 1]) for curve in curves] == pytest.approx(means, abs=0.05)
