"""The section on fit, for a normal model of the mean whose posterior is exact."""

import html
import re

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

import xrmcmc
from tests.simulate import labelled_run
from xrmcmc.containers import flatten
from xrmcmc.plots.selection.catalogue import Catalogue
from xrmcmc.report.fit import fit
from xrmcmc.report.variants import _ranking

QUANTILES = (np.arange(80) + 0.5) / 80


def fitted(scale=1.0, prior=(0, 10)):
    """The model has an sd of 1, and the data one of `scale`."""
    rng, y = np.random.default_rng(0), scale * stats.norm.ppf(QUANTILES)
    precision = len(y) + prior[1] ** -2
    mu = xr.DataArray(
        rng.normal(prior[0] / prior[1] ** 2 / precision, precision**-0.5, (2, 400)), dims=("chain", "draw")
    )
    run = xr.Dataset({"mu": mu, "y": ("row", y), "log_prior": -0.5 * ((mu - prior[0]) / prior[1]) ** 2})
    run["log_lik"] = -0.5 * (run.mu - run.y) ** 2 - 0.5 * np.log(2 * np.pi)
    return run.assign(y_rep=mu + xr.DataArray(rng.normal(size=(2, 400, len(y))), dims=run.log_lik.dims))


def as_tree(run):
    groups = {"posterior": run[["mu"]], "observed_data": run[["y"]], "log_prior": run.log_prior.to_dataset(name="mu")}
    groups |= {
        "log_likelihood": run.log_lik.to_dataset(name="y"),
        "posterior_predictive": run.y_rep.to_dataset(name="y"),
    }
    return xr.DataTree.from_dict(groups)


@pytest.fixture
def findings(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    return lambda data, *given: fit(Catalogue(flatten(data)), *(given or (None, None)))


def doubts(parts):
    return [(part.heading.split()[0], line.run) for part in parts for line in part.lines if line.is_doubt]


def test_only_the_faulty_variants_raise_doubts(findings):
    runs = {"good": fitted(), "narrow": fitted(scale=2), "conflict": fitted(prior=(1, 0.3))}
    parts = findings(xrmcmc.combine({name: xrmcmc.from_arviz(as_tree(run)) for name, run in runs.items()}))
    assert doubts(parts) == [("Predictions", "narrow"), ("Sensitivity", "conflict")]
    assert [len(part.pictures) for part in parts] == [2, 1, 1] and "conflict over mu" in parts[2].lines[2].text
    assert f"The elpd is {runs['good'].mcmc.loo().elpd.item():.1f} " in parts[1].lines[0].text


def test_a_run_gets_the_checks_that_it_has_the_means_for(findings):
    run = fitted().drop_vars("log_prior")
    assert findings(labelled_run()) == [] and findings(run.assign(log_weight__=run.mu)) == []
    assert [part.heading for part in findings(run)] == ["Leave-one-out cross-validation"]  # y_rep is not guessed.
    (part,) = findings(run.assign(log_lik=run.log_lik.sum("row")))
    assert "could not be made" in part.lines[0].text and not part.pictures
    for given, message in ((("y_rep", None), "need observations"), (("z", "y"), "Unknown"), ((None, "y"), "goes with")):
        with pytest.raises(ValueError, match=message):
            findings(run, *given)


@pytest.mark.slow
def test_of_many_variants_the_first_are_checked(findings, monkeypatch):
    monkeypatch.setattr("xrmcmc.report.fit.MOST_VARIANTS", 2)
    runs = xrmcmc.combine({name: xrmcmc.from_arviz(as_tree(fitted())) for name in "abc"})
    assert [[line.run for line in part.lines] for part in findings(runs)] == [["a", "b"]] * 3


@pytest.mark.slow
def test_the_page_has_the_section_and_the_verdict_points_to_it(tmp_path):
    run = fitted(scale=2).drop_vars("y_rep")
    replicated = run.mcmc.predict(lambda rng, mu: rng.normal(mu, 1, 80), seed=0)
    page = run.mcmc.report(tmp_path / "run.html", replicated=replicated, observed="y").read_text("utf-8")
    (doubt,) = re.findall('class="doubt">(.*?)</li>', page)
    assert html.unescape(doubt).endswith("do not fall where the model expects them (LOO-PIT, p < 0.001).")
    assert "raises one doubt" in page and 'alt="LOO-PIT"' in page and 'alt="Pareto k"' in page


def test_replicates_and_observations_without_names_get_a_plain_heading(findings):
    run = fitted()
    assert findings(run, run.y_rep.rename("predicted"), run.y.values)[0].heading == "Predictions"


def test_a_lazy_variant_is_not_checked_for_what_only_its_neighbours_have(findings):
    run = fitted().assign(energy__=lambda d: d.mu**2)
    runs = xrmcmc.combine({"a": run, "b": run, "bare": run[["mu"]]})
    lazy = runs.assign({name: runs[name].chunk() for name in ("log_lik", "log_prior", "energy__")})
    assert [part.lines for part in findings(lazy)] == [part.lines for part in findings(runs)]
    assert len(lazy.mcmc.plot.energy().axes) == len(lazy.mcmc.plot.pareto_k().axes) == 2
    assert sorted(_ranking(Catalogue(lazy))[0].index) == ["a", "b"]
    pyplot.close("all")
