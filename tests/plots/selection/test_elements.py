import numpy as np
import pytest

from tests.plots.drawn import broken_run, lines, titles
from tests.simulate import ar1, run_of


@pytest.mark.parametrize(("name", "gid"), [("rank", "ranks"), ("autocorr", "autocorr"), ("density", "density")])
def test_an_odd_element_degrades_only_its_own_panel(name, gid):
    plot = getattr(broken_run().mcmc.plot, name)
    figure = plot()
    assert titles(figure, "right") == ["constant at 4", "1 non-finite draw", "no finite draws"]
    np.testing.assert_allclose(lines(figure.axes[0], gid), lines(plot("b[wide]"), gid))


def test_padding_is_not_called_a_fault_but_a_samplers_nan_is():
    present = np.where(np.arange(50) < [[50], [30]], 1, np.nan)
    run = run_of(x=ar1(0, (2, 50)) * present, y=present * [[np.nan], [1]], present__=present)
    assert [axes.get_title("right") for axes in run.mcmc.plot.density().axes] == ["", "50 non-finite draws"]
