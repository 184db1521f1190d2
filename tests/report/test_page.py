"""The report as a file."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import xrmcmc
from tests.plots.drawn import caption, nested_run, runs_with_gaps, schools, study
from tests.simulate import DATA, ar1, labelled_run, run_of
from xrmcmc.report.variants import _who_passed, who_predicts_best


def columns_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])["columns"]


def page_of(run, folder, **options):
    return run.mcmc.report(folder / "run.html", **options).read_text("utf-8")


def test_the_verdict_and_advice_come_first(tmp_path):
    page = page_of(schools(), tmp_path)
    marks = [
        "Failed: divergences",
        "divergent transitions",
        "What to do",
        "Worst elements",
        'id="elements"',
        'alt="Traces"',
    ]
    places = [page.index(mark) for mark in [*marks, 'alt="Divergences"', 'alt="Energy"', "4 chains x 1,000 draws"]]
    assert places == sorted(places)
    columns = columns_of(page)
    assert columns["parameter"] == schools().mcmc.check().table.index.tolist()
    assert float(columns["mean"][columns["parameter"].index("mu")]) == pytest.approx(
        schools().mu.values.mean(), abs=0.005
    )
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict, lambda runs: xrmcmc.combine(runs).chunk()])
def test_variants_are_compared(tmp_path, join):
    runs = {"centred": schools().assign_attrs(seed="seed of centred"), "other": schools("noncentred")}
    page = page_of(join(runs), tmp_path)
    for text in ("“other” passed; “centred” failed.", "Leave-one-out ranking", 'alt="Intervals"', "seed of centred"):
        assert text in page
    assert set(columns_of(page)["variant"]) == set(runs)


def test_captions_count_what_is_left_out_but_give_no_advice_on_options(tmp_path, monkeypatch):
    captions = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: captions.append(caption(figure)))
    page_of(run_of(x=ar1(0, (2, 50, 11))), tmp_path)
    assert captions == ["The 8 worst-mixing elements of 11; 3 left out."] * 3


def test_a_summary_keeps_its_column_order_and_says_when_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("xrmcmc.report.page.MOST_ROWS", 2)
    page = page_of(labelled_run(), tmp_path)
    columns = columns_of(page)
    assert list(columns)[:4] == ["parameter", "status", "mean", "sd"]
    assert len(columns["parameter"]) == 2 and "These are the worst 2 of 5 elements." in page


def test_variants_that_cannot_be_ranked_say_why(tmp_path):
    runs = {name: run_of(x=ar1(0, (2, 50)), log_lik=ar1(1, (2, 50, size)) / 9) for name, size in (("a", 3), ("b", 4))}
    assert "were fitted to different observations" in page_of(xr.DataTree.from_dict(runs), tmp_path)


def pictures_of(page):
    return re.findall(r'<img alt="(.*?)"', page)


def footnotes_of(page):
    return re.findall(r'class="footnote">(.*?)</p>', page)


OF_CHAINS = ["Traces", "Ranks", "Autocorrelations"]


def test_a_weighted_run_gets_weighted_estimates_and_densities(tmp_path):
    run = labelled_run().assign(log_weight__=lambda d: 0.5 * d.mu)
    page = page_of(run, tmp_path)
    columns = columns_of(page)
    assert float(columns["mean"][columns["parameter"].index("mu")]) == pytest.approx(
        run.mcmc.mean().mu.item(), abs=0.005
    )
    assert footnotes_of(page) == ["The estimates are weighted."] and pictures_of(page) == [*OF_CHAINS, "Densities"]


def test_nested_samples_get_no_pictures_of_chains(tmp_path):
    page = page_of(nested_run(), tmp_path)
    assert pictures_of(page) == ["Densities"] and "not chains" in footnotes_of(page)[1]


@pytest.mark.parametrize(("join", "prefix"), [(xrmcmc.combine, ""), (xr.DataTree.from_dict, "weighted, nested: ")])
def test_weighted_and_nested_variants_stand_beside_plain_ones(tmp_path, join, prefix):
    plain = run_of(x=ar1(0, (2, 100)), y=ar1(1, (2, 100)), log_lik=ar1(2, (2, 100, 3)) / 9)
    page = page_of(
        join({"plain": plain, "weighted": plain.assign(log_weight__=plain.x), "nested": nested_run()}), tmp_path
    )
    assert footnotes_of(page)[0] == f"{prefix}The estimates are weighted."
    assert pictures_of(page) == [*OF_CHAINS, "Densities", "Pareto k", "Intervals"] and "Call resample() first" in page


@pytest.mark.parametrize(("case", "run"), runs_with_gaps().items())
def test_runs_with_gaps_get_a_page(tmp_path, case, run):
    page = page_of(run, tmp_path)
    assert columns_of(page)["parameter"] == run.mcmc.check().table.index.tolist()
    expected = {"all absent": [], "arviz": [*OF_CHAINS, "Replicated and observed data"]}
    assert pictures_of(page) == expected.get(case, OF_CHAINS)
    assert [note.startswith("Absent") for note in footnotes_of(page)] == [True] * ("absent" in case)


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
@pytest.mark.parametrize("other", ["absent", "all absent"])
def test_variants_may_have_nothing_to_draw(tmp_path, join, other):
    runs = runs_with_gaps()
    page = page_of(join({"empty": runs["all absent"], "other": runs[other]}), tmp_path)
    assert pictures_of(page) == ([] if other == "all absent" else [*OF_CHAINS, "Intervals"])
    assert "failed:</strong> empty" in page


def test_a_file_that_is_no_page_is_left_alone_and_so_is_a_page_after_an_error(tmp_path):
    for name, run, error in (("run.nc", labelled_run(), FileExistsError), ("old.html", xr.Dataset(), ValueError)):
        (tmp_path / name).write_text("precious")
        with pytest.raises(error):
            run.mcmc.report(tmp_path / name)
        assert (tmp_path / name).read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_report_never_loads_pyplot(tmp_path):
    code = (
        "import sys, numpy, xarray, xrmcmc; xrmcmc.plot_compare; assert 'matplotlib' not in sys.modules;"
        "xarray.DataArray(numpy.sin(numpy.arange(50.0)), dims='draw').mcmc.report(sys.argv[1]);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "run.html"], check=True)


def ranking(**rows):
    table = pd.DataFrame(rows, ["elpd_diff", "se_diff", "undecided", "flag"]).T
    return " ".join(who_predicts_best(table.astype({"elpd_diff": float, "se_diff": float, "undecided": bool})))


def test_the_verdict_says_which_predicts_best_and_whether_the_data_can_tell():
    best, near, far = (0, 0, False, ""), (-1.26, 2, True, ""), (-30, 5, False, "")
    assert ranking(a=best, b=far) == (
        "“a” predicts best, and the data can tell: it leads “b” by 30.0 in elpd, with a standard error of 5.0."
    )
    assert ranking(a=best, b=near, c=far) == (
        "The data cannot tell whether “a” predicts better than “b”: it leads by only 1.3 in elpd, "
        "with a standard error of 2.0. It does predict better than “c”."
    )
    assert "unreliable, because of “b” (failed check)" in ranking(a=best, b=(*far[:3], "failed check"))
    assert "only 0.031 in elpd, with a standard error of 0.042" in ranking(a=best, b=(-0.0312, 0.042, True, ""))
    assert "cannot say" in ranking(a=best, b=(-30, np.nan, False, ""))


def test_of_many_variants_the_verdict_names_those_that_failed():
    many = list(map(str, range(30)))
    assert _who_passed(many, []) == "All 30 variants passed." and _who_passed([], many) == "No variant passed."
    assert _who_passed(many, ["a", "b"]) == "“a” and “b” failed. The other 30 variants passed."


def test_a_clearly_better_variant_is_named_in_the_verdict(tmp_path):
    y, mu = np.random.default_rng(0).normal(size=100), ar1(0, (4, 300, 1), 0) / 10
    runs = {
        name: run_of(mu=mu[..., 0], log_lik=-0.5 * (y - mu - shift) ** 2) for name, shift in (("off", 1), ("on", 0))
    }
    verdict = page_of(xrmcmc.combine(runs), tmp_path).partition('id="summary"')[0]
    assert "“on” predicts best, and the data can tell" in verdict


def test_how_a_run_was_made_has_settings_files_and_dates_but_no_folders(tmp_path):
    settings = json.dumps({"chains": 4, "warmup": 750, "init": [{}, {}], "fingerprint": {"code": "abc123"}})
    paths = {
        "output": "/home/a private/out.csv",
        "files": [tmp_path / "one.csv"],
        "call": r"fit data=C:\private\d.json",
    }
    page = page_of(schools()[["mu"]].assign_attrs(sampler_settings=settings, **paths), tmp_path)
    shown = dict(re.findall(r"<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    expected = {"seed": "1981", "adapt_delta": "0.8", "warmup": "750", "output": "out.csv", "call": "fit data=d.json"}
    assert expected.items() <= shown.items() and shown["source_files"].startswith("centred_1.csv, centred_2.csv")
    assert not any(text in page for text in ("private", str(tmp_path), str(DATA), "abc123"))
    written = datetime.fromisoformat(re.search("<time>(.*?)</time>", page)[1] + "Z")
    assert timedelta(0) <= datetime.now(UTC) - written < timedelta(hours=1)


@pytest.mark.slow
def test_a_study_has_its_factors_as_columns_and_its_shared_settings_once(tmp_path):
    runs = study().assign_attrs(sampler="one for all")
    page = page_of(runs.mcmc.groupby("n").data, tmp_path)
    columns = pd.DataFrame(columns_of(page)).query("parameter == 'mu'")
    assert list(columns)[:5] == ["n", "prior", "replicate", "parameter", "status"] and page.count("one for all") == 1
    expected = columns["n"].astype(float) + 10 * (columns["prior"] == "narrow")
    np.testing.assert_allclose(columns["mean"].astype(float), expected, atol=0.6)


@pytest.mark.parametrize("factor", ["sd", "status"])
def test_a_factor_may_have_the_name_of_a_column(factor, tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    runs = {(level, n): run_of(mu=10 * level + n + ar1(0, (2, 50)) / 100) for level in (1, 2) for n in (3, 4)}
    columns = columns_of(page_of(xrmcmc.combine(runs, factors=[factor, "n"]), tmp_path))
    levels = columns.get("status (factor)") or [name[3] for name in columns["variant"]]
    assert [f"{float(mean):.0f}" for mean in columns["mean"]] == list(map("".join, zip(levels, columns["n"])))
    assert set(columns["status"]) <= {"failed", "undetermined"}
