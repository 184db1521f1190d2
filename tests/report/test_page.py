"""The report, as a file and in a browser."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from matplotlib.figure import Figure

import xrmcmc
from tests.plots.drawn import NAMES, broken_run, caption, named_run, nested_run, runs_with_gaps, schools
from tests.simulate import ar1, labelled_run, run_of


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
    for text in ("centred: failed", "other: passed", "Leave-one-out ranking", 'alt="Intervals"', "seed of centred"):
        assert text in page
    assert set(columns_of(page)["variant"]) == set(runs)


def test_captions_count_what_is_left_out_but_give_no_advice_on_options(tmp_path, monkeypatch):
    captions = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: captions.append(caption(figure)))
    page_of(run_of(x=ar1(0, (2, 50, 11))), tmp_path)
    assert captions == ["The 8 worst-mixing elements of 11; 3 left out."] * 3


def test_a_summary_keeps_its_column_order_and_says_when_it_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("xrmcmc.report.page._MOST_ROWS", 2)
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
    assert pictures_of(page) == [*OF_CHAINS, "Densities", "Intervals"] and "Call resample() first" in page


@pytest.mark.parametrize(("case", "run"), runs_with_gaps().items())
def test_runs_with_gaps_get_a_page(tmp_path, case, run):
    page = page_of(run, tmp_path)
    assert columns_of(page)["parameter"] == run.mcmc.check().table.index.tolist()
    assert pictures_of(page) == ([] if case == "all absent" else OF_CHAINS)
    assert [note.startswith("Absent") for note in footnotes_of(page)] == [True] * ("absent" in case)


@pytest.mark.parametrize("join", [xrmcmc.combine, xr.DataTree.from_dict])
@pytest.mark.parametrize("other", ["absent", "all absent"])
def test_variants_may_have_nothing_to_draw(tmp_path, join, other):
    runs = runs_with_gaps()
    page = page_of(join({"empty": runs["all absent"], "other": runs[other]}), tmp_path)
    assert pictures_of(page) == ([] if other == "all absent" else [*OF_CHAINS, "Intervals"])
    assert "empty: failed" in page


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


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("There is no Chromium on PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=[*offline, "--disable-gpu"])
        yield browser
        browser.close()


@contextmanager
def opened(browser, path):
    """The page, which must raise no error, open no dialog, and ask for nothing but itself."""
    page, faults, requests = browser.new_page(offline=True), [], []
    page.set_default_timeout(15_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)").count(True) >= 3
    page.close()
    assert not faults
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def column(page, name):
    position = page.locator("#elements th").all_text_contents().index(name) + 1
    return page.locator(f"#elements td:nth-child({position})").all_text_contents()


def sort_by(page, name):
    page.locator("#elements th").get_by_text(name, exact=True).click()


def test_ten_thousand_elements_make_a_small_page_that_sorts_and_filters(tmp_path, browser):
    values = ar1(0, (4, 100, 10_000)) + np.arange(10_000) - 5000
    values[0, :, 4321] += 5
    path = run_of(x=values).mcmc.report(tmp_path / "wide.html")
    assert path.stat().st_size < 5e6
    with opened(browser, path) as page:
        assert page.inner_text("#count") == "1 to 25 of 10,000"
        assert column(page, "parameter")[0] == "x[4321]"
        sort_by(page, "mean")
        assert column(page, "parameter") == [f"x[{n}]" for n in range(25)]
        sort_by(page, "mean")
        page.click("#next")
        assert column(page, "parameter")[0] == "x[9974]"
        page.fill("#filter", "X[123")
        assert column(page, "parameter") == [f"x[{n}]" for n in [*range(1239, 1229, -1), 123]]
        sort_by(page, "parameter")
        assert column(page, "parameter")[:2] == ["x[123]", "x[1230]"]
        page.fill("#filter", "nothing")
        assert page.inner_text("#count") == "No rows match"


def test_nan_sorts_last_either_way(tmp_path, browser):
    with opened(browser, broken_run().mcmc.report(tmp_path / "broken.html")) as page:
        for _ in range(2):
            sort_by(page, "rhat")
            assert column(page, "rhat")[-3:] == ["NaN"] * 3
        assert column(page, "parameter")[0] == "b[apart]"


def test_users_text_stays_text(tmp_path, browser):
    run = named_run().assign_attrs({NAMES[0]: "<img src=x onerror=alert(1)>"})
    path = xrmcmc.combine({NAMES[0]: run, NAMES[4]: run}).mcmc.report(tmp_path / "names.html", title=NAMES[0])
    with opened(browser, path) as page:
        assert page.title() == page.inner_text("h1") == NAMES[0]
        assert set(column(page, "parameter")) == set(NAMES)
        assert "<img src=x onerror=alert(1)>" in page.inner_text("#how")
        assert page.locator("script").count() == 2
