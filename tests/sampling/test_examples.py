"""The runnable examples give the results that theory and their textbooks do."""

import runpy
from pathlib import Path

import numpy as np
import pytest


def run(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / f"{name}.py"))["main"]()


def test_bernoulli_metropolis():
    results = run("bernoulli_metropolis")
    assert results["acceptance"] == pytest.approx(0.71, abs=0.02)
    assert results["mean"] == pytest.approx(56 / 93, abs=0.006)
    assert results["early_rhat"] > 1.3
    assert results["late_rhat"] == pytest.approx(1, abs=0.005)
    row = results["table"].loc["p"]
    assert row[["estimate", "se"]].tolist() == pytest.approx([55 / 91, (55 * 36 / 91**3) ** 0.5], rel=1e-4)
    assert row[["posterior_mean", "posterior_sd"]].tolist() == pytest.approx([0.6022, 0.0505], abs=0.004)


def test_gibbs_gaussian():
    moments, autocorrelations = run("gibbs_gaussian")
    steps = np.arange(1, 13)
    np.testing.assert_allclose(moments["mean"], 10 * 0.5**steps, atol=3.5 / 400**0.5)
    np.testing.assert_allclose(moments["variance"], 1 - 0.25**steps, atol=3.5 / 200**0.5)
    assert autocorrelations[0.0] == pytest.approx(0, abs=0.07)
    assert autocorrelations[0.99] == pytest.approx(0.99**2, abs=0.015)


def test_convergence_recipe():
    table = run("convergence_recipe")
    worst = table["rhat"].groupby("iterations").max()
    assert worst.is_monotonic_decreasing
    assert worst[50] > 3
    assert worst[5000] < 1.1
    np.testing.assert_allclose(table.loc[40_000][["lower", "upper"]], [[-1.96, 1.96]] * 2, atol=0.3)


def test_centring():
    table = run("centring")
    assert np.ptp(table["slope"]) < 0.02
    assert (table.loc["raw", "correlation"] < -0.98).all()
    assert (table.loc["centred", "correlation"].abs() < 0.06).all()
    assert table.loc[("centred", "one at a time"), "ess"] > 30 * table.loc[("raw", "one at a time"), "ess"]
    assert table.loc[("raw", "default"), "ess"] > 2000
