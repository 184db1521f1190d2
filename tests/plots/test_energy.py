import numpy as np
import pytest

from tests.plots.drawn import lines, spread, titles
from tests.simulate import ar1, run_of


def test_energy_has_the_widths_and_the_bfmi_that_theory_gives():
    figure = run_of(x=ar1(0, (2, 50_000)), energy__=ar1(1, (2, 50_000), 0.9) + 100).mcmc.plot.energy()
    assert [spread(line) for line in lines(figure, "density")] == pytest.approx([1, np.sqrt(0.2)], rel=0.05)
    assert float(titles(figure, "right")[0].removeprefix("lowest E-BFMI ")) == pytest.approx(0.2, rel=0.06)


def test_each_chains_energies_are_centred_on_their_own_mean():
    energies = ar1(1, (2, 5000), 0) + np.array([[100], [200]])
    line, _ = lines(run_of(x=ar1(0, (2, 5000)), energy__=energies).mcmc.plot.energy(), "density")
    assert np.average(line[:, 0], weights=line[:, 1]) == pytest.approx(0, abs=0.02)
    assert spread(line) == pytest.approx(1, rel=0.05)
