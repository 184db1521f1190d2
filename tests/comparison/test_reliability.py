"""The Monte Carlo error and table of k of `loo`, and the differences that `compare` leaves undecided."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.criticism.models import EACH
from tests.plots.drawn import rendered_texts
from tests.reference.criticism import tree
from xrmcmc.comparison.predictive import with_reliability

Y = np.random.default_rng(0).normal(size=60)
TABLE = ["k_good", "k_high", "k_very_high", "k_tied"]


def fit(seed=0, shift=0.0):
    mu = np.random.default_rng(seed).normal(Y.mean() + shift, 60**-0.5, (4, 250, 1))
    return xr.Dataset({"log_lik": (EACH, -0.5 * (Y - mu) ** 2)})


def test_the_monte_carlo_error_of_each_term_is_its_spread_over_seeds():
    results = xr.concat([fit(seed) for seed in range(60)], "variant").mcmc.loo()
    np.testing.assert_allclose(results["mcse_i"].mean("variant"), results["elpd_i"].std("variant"), rtol=0.3)
    np.testing.assert_allclose(results["mcse"], np.sqrt((results["mcse_i"] ** 2).sum("case")))


@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
def test_the_table_of_k_counts_each_observation_once():
    run = xrmcmc.from_arviz(tree())
    run["log_lik"][..., 0] = -1.0 * (run["a"] > 0)
    runs = xrmcmc.combine({"all": run, "few": run.isel(case=[1, 2])})
    for result in (runs.mcmc.loo(), runs.chunk(case=3).mcmc.loo().compute()):
        assert result[TABLE].to_dataarray().values.T.tolist() == [[8, 0, 1, 1], [2, 0, 0, 0]]
        assert result["mcse"].isnull().values.tolist() == [True, False]
    mended = with_reliability(run.mcmc.loo().assign(refitted=run["case"] == 5))
    assert [mended[name].item() for name in (*TABLE, "k_refitted")] == [8, 0, 0, 1, 1] and mended["mcse"] > 0


@pytest.mark.parametrize("criterion", ["loo", "waic", "dic"])
def test_a_difference_is_undecided_if_it_is_small_or_within_two_errors(criterion):
    table = xrmcmc.compare(
        {"best": fit(), "small": fit(1, 0.1), "noisy": fit() + (Y - Y.mean() - 0.1), "far": fit(3, 1.5)},
        criterion=criterion,
    )
    assert table["undecided"].to_dict() == {"best": False, "small": True, "noisy": True, "far": False}
    assert abs(table.filter(regex="^(elpd|dic)_diff").loc["noisy"].item()) > (8 if criterion == "dic" else 4)


def test_the_plot_says_what_is_undecided():
    figure = xrmcmc.plot_compare(xrmcmc.compare({"a": fit(), "b": fit(1, 0.1), "c": fit(2, 2)}))
    assert sum("undecided" in text for text, _ in rendered_texts(figure)) == 1


def test_results_of_folds_are_compared_and_a_mixture_is_warned_of():
    folds = fit(1, 1).mcmc.loo()[["elpd", "se", "elpd_i"]].assign(converged=True).assign_attrs(method="kfold")
    with pytest.warns(xrmcmc.MCMCWarning, match="mix loo in 'a' and kfold in 'b'"):
        table = xrmcmc.compare({"a": fit().mcmc.loo(), "b": folds})
    assert table["flag"].tolist() == ["not checked", ""]
