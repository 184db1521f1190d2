import matplotlib
import pytest


@pytest.fixture(autouse=True)
def headless_figures():
    matplotlib.use("agg")
    from matplotlib import pyplot

    yield
    pyplot.close("all")
