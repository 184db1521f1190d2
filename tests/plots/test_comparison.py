import numpy as np
import pandas as pd
import pytest

import xrmcmc
from tests.plots.drawn import assert_legible, lines, rendered_texts, schools


@pytest.mark.parametrize("criterion", ["loo", "dic"])
def test_comparison_shows_differences_errors_and_flags(criterion):
    table = xrmcmc.compare({r"$\bad$": schools(), "noncentred": schools("noncentred")}, criterion=criterion)
    figure = xrmcmc.plot_compare(table)
    difference, error = table.filter(like="_diff").to_numpy().T
    np.testing.assert_allclose(np.array(lines(figure, "inner"))[..., 0].T, [difference - error, difference + error])
    texts = [text for text, _ in rendered_texts(figure)]
    assert r"$\bad$" in texts and any("failed check" in text for text in texts)
    assert_legible(figure)
    with pytest.raises(ValueError, match="table from compare"):
        xrmcmc.plot_compare(pd.DataFrame({"mean": [1.0]}))
