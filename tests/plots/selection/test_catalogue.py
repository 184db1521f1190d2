import xarray as xr

import xrmcmc
from tests.plots.drawn import caption, titles
from tests.simulate import ar1, labelled_run, run_of


def test_of_too_many_the_worst_are_drawn_and_the_rest_counted():
    values = ar1(0, (4, 300, 1000), 0)
    values[0, :, 617] += 3
    values[1, :, 42] += 1
    figure = run_of(x=values).mcmc.plot.density(max_elements=2)
    assert titles(figure) == ["x[617]", "x[42]"]
    assert "2 worst-mixing elements of 1,000; 998 left out" in caption(figure)


def test_the_worst_are_found_in_whichever_variant_has_them():
    good, bad = labelled_run(0, draws=1000, phi=0), labelled_run(1, draws=1000, phi=0)
    bad["tau"][0] += 5
    for runs in (xrmcmc.combine({"a": good, "b": bad}), xr.DataTree.from_dict({"a": good, "b": bad})):
        assert titles(runs.mcmc.plot.trace(max_elements=1)) == ["tau in b"]
        assert titles(runs.mcmc.plot.density(max_elements=1)) == ["tau"]


def test_an_element_may_be_named_as_in_its_file():
    run = run_of(b=ar1(0, (2, 50, 6)).reshape(2, 50, 2, 3))
    assert titles(run.mcmc.plot.density("b.1.2", "b[0, 1]")) == ["b[1,2]", "b[0,1]"]
