import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import xrmcmc
from tests.plots.drawn import assert_legible, caption, parts, rendered_texts, rows, titles
from tests.simulate import labelled_run

RUN = labelled_run(schools=("$a$", "b")).assign_coords(town=("school", [r"$\bad$", "Leeds"]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"theta": "effect", "theta[b]": "B", "other": "x"}, ["mu", "effect[$a$]", "B"]),
        (["one", "one", "$5 to $10"], ["one", "one", "$5 to $10"]),
        (lambda name: name[:2], ["mu", "th", "th"]),
        ("town", ["mu", r"$\bad$", "Leeds"]),
    ],
)
def test_labels_stay_text_unless_they_are_formulas_of_the_callers(labels, expected):
    figure = RUN.mcmc.plot.forest("mu", "theta", labels=labels)
    assert rows(figure.axes[0]) == expected
    assert not any(label.get_parse_math() for label in figure.axes[0].get_yticklabels())
    assert titles(RUN.mcmc.plot.density("mu", "theta", labels=labels)) == expected


def test_a_formula_is_typeset_whole_but_the_index_after_it_is_not():
    formula = r"$\theta_{\mathrm{school}} / \sqrt{\sigma^2 + \tau^2}$"
    figure = RUN.mcmc.plot.pair("theta", labels={"theta": formula}, caption=False)
    (width,) = {
        round(box.width) for text, box in rendered_texts(figure) if text == rf"{formula}[\$a\$]" and box.y0 < 50
    }
    assert 60 < width < 150 and not caption(figure)
    assert_legible(figure)


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
def test_each_variant_may_have_its_own_reference(join):
    truth = xr.Dataset({"mu": ("variant", [2.0, 1.0])}, {"variant": ["b", "a"]})
    figure = join({"a": RUN, "b": RUN}).mcmc.plot.forest("mu", reference=truth)
    np.testing.assert_array_equal(parts(figure, "reference")[0].get_xdata(), [1, 2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["one"]}, "1 labels for 4 elements"),
        ({"labels": {"nu": "x"}}, "names nu, but the picture shows mu"),
        ({"labels": {"mu": r"$\bad$"}}, "cannot typeset"),
        ({"labels": "county"}, "Unknown coordinate in labels= 'county'"),
        ({"reference": {"nu": 0}}, "names nu"),
        ({"reference": {"theta": [1, 2, 3]}}, r"shaped \(3,\)"),
        ({"reference": {"theta": xr.DataArray([1], {"school": ["b"]})}}, "differ in their labels"),
        ({"reference": {"theta[b]": "high"}}, "must hold numbers"),
        ({"prob": 95}, "between 0 and 1"),
        ({"kind": "hpd"}, "Unknown kind"),
        ({"estimate": "mode"}, "Unknown estimate"),
        ({"sort": "up"}, "Unknown sort"),
        ({"by": "prior"}, "single run"),
    ],
)
def test_bad_options_say_why_and_leave_no_figure(options, message):
    with pytest.raises(ValueError, match=message):
        RUN.mcmc.plot.forest(**options)
    assert not pyplot.get_fignums()
