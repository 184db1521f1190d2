import numpy as np

from tests.plots.drawn import lines
from tests.simulate import ar1, run_of


def test_autocorr_follows_the_known_decay():
    drawn = np.array(lines(run_of(x=ar1(0, (2, 50_000), 0.8)).mcmc.plot.autocorr(max_lag=10), "autocorr"))
    assert drawn.shape == (2, 11, 2)
    np.testing.assert_allclose(drawn[..., 1], 0.8 ** drawn[..., 0], atol=0.03)
