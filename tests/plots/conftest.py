import matplotlib
import pytest


@pytest.fixture(autouse=True)
def headless_figures():
    matplotlib.use("agg")
    from matplotlib import pyplot

    pyplot.close("all")  # An example from the manual may have left some open.
    yield
    pyplot.close("all")
