"""The report in Chromium: on screen, on a phone and on paper."""

import csv
import html
import io
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

import xrmcmc
from tests.plots.drawn import NAMES, broken_run, named_run
from tests.report.test_page import columns_of
from tests.simulate import ar1, run_of

pytestmark = pytest.mark.slow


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
def opened(browser, path, **options):
    """The page, which must raise no error, open no dialog, and ask for nothing but itself."""
    page, faults, requests = browser.new_page(offline=True, **options), [], []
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
    assert {url for url in requests if not url.startswith(("data:", "blob:"))} == {path.as_uri()}


def column(page, name):
    position = page.locator("#elements th").all_text_contents().index(name) + 1
    return page.locator(f"#elements tbody td:nth-child({position})").all_text_contents()


def sort_by(page, name):
    page.locator("#elements th").get_by_text(name, exact=True).click()


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    values = ar1(0, (4, 100, 10_000)) + np.arange(10_000) - 5000
    values[0, :, 4321] += 5
    return run_of(x=values).mcmc.report(tmp_path_factory.mktemp("wide") / "wide.html")


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """A page of 130 rows, with wide numbers, long reasons, and names that lie within each other."""
    runs = {}
    for seed, name in enumerate(["centred", "noncentred"]):
        values = ar1(seed, (4, 200, 65), 0.8 - 0.8 * seed)
        values[0, :, 4:20] += 2
        scalars = {"a": 1e3 * values[..., 0] - 12_300, "A": values[..., 1], "alpha": 1e-6 * values[..., 2]}
        runs[name] = run_of(**scalars, big=1e3 * values[..., 3] - 1e9, beta_by_county=values[..., 4:])
    path = tmp_path_factory.mktemp("variants") / "variants.html"
    return xrmcmc.combine(runs, prior=["very wide", "narrow"], n=[10, 100]).mcmc.report(path)


def test_ten_thousand_elements_make_a_small_page_that_sorts_and_filters(wide, browser):
    assert wide.stat().st_size < 5e6
    with opened(browser, wide) as page:
        assert page.inner_text("#count") == "1 to 25 of 10,000"
        assert column(page, "parameter")[0] == "x[4321]"
        sort_by(page, "mean")
        assert column(page, "parameter") == [f"x[{n}]" for n in range(25)]
        page.keyboard.press("Enter")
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


def rows_of(path):
    return [list(row) for row in zip(*columns_of(path.read_text("utf-8")).values())]


def printed(page, folder):
    """The words on each page of an A4 print, as (text, left, top, right)."""
    if shutil.which("pdftotext") is None:
        pytest.skip("There is no pdftotext on PATH.")
    page.pdf(path=folder / "page.pdf", format="A4")
    boxes = subprocess.run(["pdftotext", "-bbox", folder / "page.pdf", "-"], check=True, capture_output=True, text=True)
    word = re.compile(r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax=".*?">(.*?)</word>')
    pages = boxes.stdout.split("<page ")[1:]
    return [[(html.unescape(text), *map(float, box)) for *box, text in word.findall(each)] for each in pages]


def words_of(page):
    return " ".join(text for text, *_ in page)


def test_a_print_has_every_column_and_row_under_repeated_headings(variants, browser, tmp_path):
    columns = columns_of(variants.read_text("utf-8"))
    with opened(browser, variants) as page:
        pages = [each for each in printed(page, tmp_path) if {"mcse_mean", "reason"} <= {word[0] for word in each}]
        assert page.inner_text("#count") == "1 to 25 of 130" and len(column(page, "mean")) == 25
    assert len(pages) > 1 and all("Rows: 130, the worst first." in words_of(each) for each in pages)
    found = {name: [] for name in columns}
    for words in pages:
        top = next(word[2] for word in words if word[0] == "mcse_mean")
        headings = sorted((word for word in words if abs(word[2] - top) < 1), key=lambda word: word[1])
        assert [word[0] for word in headings] == list(columns)
        end = min((word[2] for word in words if word[0] == "Pictures"), default=np.inf)
        for text, left, _, right in sorted(
            (w for w in words if top + 1 < w[2] < end), key=lambda w: (round(w[2]), w[1])
        ):
            assert right < 595 - 30
            # A number ends where its heading does, and words begin where theirs does or later.
            under = [name for name, _, _, edge in headings[5:-1] if abs(right - edge) < 1]
            found[under[0] if under else [name for name, edge, *_ in headings if edge < left + 1][-1]].append(text)
    for name, cells in columns.items():
        if name in list(columns)[5:-1]:
            assert found[name] == cells
        else:  # Words may wrap anywhere.
            assert "".join(found[name]) == "".join(cells).replace(" ", "")
    assert any(cell.startswith("-12") and len(cell) == 6 for cell in found["mean"])


def test_a_print_says_how_it_is_filtered_and_where_it_stops(wide, browser, tmp_path):
    with opened(browser, wide) as page:
        page.fill("#filter", "x[12*")
        sort_by(page, "mean")
        pages = [words for words in map(words_of, printed(page, tmp_path)) if "mcse_mean" in words]
        assert all("Filtered by “x[12*”: 111 of 10,000 rows, sorted by mean, ascending." in each for each in pages)
        assert len(pages) > 1 and "x[1299]" in pages[-1]
        page.fill("#filter", "")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#elements tbody tr").count() == 2000
        assert "Only the first 2,000 are printed" in page.text_content(".extent")


def test_without_javascript_the_first_rows_are_there(variants, wide, browser):
    with opened(browser, variants, java_script_enabled=False) as page:
        assert page.locator("#elements tbody td").all_text_contents() == np.ravel(rows_of(variants)).tolist()
        assert not page.is_visible("#filter") and page.is_visible("#elements")
    with opened(browser, wide, java_script_enabled=False) as page:
        assert page.inner_text(".extent") == "The worst 200 of 10,000 rows. The others need JavaScript."


def test_on_a_phone_names_stay_beside_their_numbers(variants, browser):
    with opened(browser, variants, viewport={"width": 375, "height": 700}, is_mobile=True) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.locator("#summary .scroll").evaluate("box => box.scrollTo(box.scrollWidth, 0)")
        name, reason = (page.locator(f"#elements td.{kind}").first for kind in ("name", "text"))
        left, right = name.bounding_box(), reason.bounding_box()
        assert 0 <= left["x"] < left["x"] + left["width"] <= right["x"] + 1 and right["x"] + right["width"] <= 375
        assert rows_of(variants)[0][0] in name.evaluate("cell => getComputedStyle(cell, '::before').content")


def test_the_filter_tells_whole_names_apart(variants, browser):
    expected = {
        "a": lambda variant, name, status: name == "a",
        "A centred": lambda variant, name, status: (variant, name) == ("centred", "A"),
        "al": lambda variant, name, status: name == "alpha",
        "centred": lambda variant, name, status: variant == "centred",
        "Centred failed": lambda variant, name, status: (variant, status) == ("centred", "failed"),
        "centr": lambda variant, name, status: True,
        "very wide": lambda variant, name, status: variant == "centred",
        'prior="very wide", n=10 -beta_by_county': lambda variant, name, status: (
            variant == "centred" and "[" not in name
        ),
        "n=1": lambda variant, name, status: False,
        "a*": lambda variant, name, status: name[0] in "aA" or status == "acceptable",
        "parameter=b*[1*]": lambda variant, name, status: "[1" in name,
    }
    with opened(browser, variants) as page:
        for text, matches in expected.items():
            page.fill("#filter", text)
            wanted = [row for row in rows_of(variants) if matches(row[0], row[3], row[4])]
            assert page.inner_text("#count").endswith(f" of {len(wanted)}" if wanted else "No rows match"), text
            assert column(page, "mean") == [row[5] for row in wanted[:25]], text


def test_after_back_or_a_reload_the_filter_and_the_table_agree(variants, browser):
    with opened(browser, variants) as page:
        page.fill("#filter", "centred")
        sort_by(page, "mean")
        page.click("#next")
        before = column(page, "mean")
        page.click("nav >> text=Pictures")
        for move in (lambda: (page.goto("about:blank"), page.go_back()), page.reload, page.go_back):
            move()
            assert page.input_value("#filter") == "centred" and page.inner_text("#count") == "26 to 50 of 65"
            assert column(page, "mean") == before


def test_a_link_within_the_page_keeps_the_view_before_the_reader_can_leave(variants, browser):
    with opened(browser, variants) as page:
        page.fill("#filter", "centred")
        kept = page.locator("nav >> text=Pictures").evaluate("link => (link.click(), history.state)")
        assert page.url.endswith("#pictures") and kept and kept["filter"] == "centred"


def taken_out(page):
    """The rows that were downloaded, and those that were copied."""
    with page.expect_download() as download:
        page.click("#download")
    text = download.value.path().read_bytes().decode("utf-8")
    assert text.startswith("\ufeff") and download.value.suggested_filename == "MCMC_report.csv"
    page.click("#copy")
    page.wait_for_selector("#count:has-text('Copied')")
    copied = page.evaluate("navigator.clipboard.readText()")
    return list(csv.reader(io.StringIO(text[1:]))), [line.split("\t") for line in copied.splitlines()]


def test_copy_and_download_give_every_matching_row(variants, browser):
    with opened(browser, variants, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.fill("#filter", "noncentred")
        expected = [
            list(columns_of(variants.read_text("utf-8"))),
            *(r for r in rows_of(variants) if r[0] == "noncentred"),
        ]
        assert taken_out(page) == (expected, expected)


def test_names_that_a_spreadsheet_would_run_or_convert_leave_as_text(browser, tmp_path):
    guarded = ["=1+1", "+x", "-mu", "@a", " =1", "007", "1-2", "1e5", "MARCH1", "true", '"=1"']
    plain = ["mu", "σ, squared", 'a"b', "marker1", "may", "x1"]
    run = run_of(**{name: ar1(0, (2, 50)) - 5 for name in [*guarded, *plain, "a\t=1\n=2"]})
    with opened(browser, run.mcmc.report(tmp_path / "run.html"), permissions=["clipboard-read"]) as page:
        for rows in taken_out(page):  # Without leave to write, copying takes its older way.
            assert {row[0] for row in rows[1:]} == {*(f"'{name}" for name in guarded), *plain, "a =1 =2"}
            assert all(float(row[2]) < 0 for row in rows[1:])
