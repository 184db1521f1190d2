import numpy as np
import pytest

from tests.plots.drawn import lines
from tests.simulate import labelled_run


@pytest.mark.parametrize("stat", ["rhat", "ess", "mean"])
def test_running_draws_the_statistic_and_joins_split_chains(stat):
    run = labelled_run()
    expected = run.mcmc.running(stat)["mu"]
    for draws in (run.mcmc, run.mcmc.split()):
        (line,) = lines(draws.plot.running("mu", stat=stat), "running")
        np.testing.assert_allclose(line.T, [expected["draws"], expected])
