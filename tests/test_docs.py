"""Every code block of the manual runs, and prints what the manual says that it prints."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import xrmcmc
from xrmcmc.plots import Plots

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = ("command-line.md", "studies.md", "large-runs.md")  # They start processes.
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
INSTALL = re.compile(r"python -m pip install \S+ && ")
TEST_COMMAND = "python -m pytest -n 2"
pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")


def run_shell(code):
    """The package is installed already, and the README's test command is this very run."""
    code = INSTALL.sub("", code).replace(TEST_COMMAND, "true")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-ec", code], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def lines(text):
    return [line.split() for line in text.strip().splitlines()]


@pytest.mark.parametrize(
    "page", [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES)) for page in PAGES]
)
def test_code_blocks(page, tmp_path, monkeypatch, capsys):
    if "import pymc" in page.read_text(encoding="utf-8"):
        pytest.importorskip("pymc", reason="PyMC needs Python 3.12")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    plt.close("all")  # Those of other pages would count towards Matplotlib's limit.
    namespace = {"__name__": "__main__"}
    for language, code, expected in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert language in ("python", "sh", "text"), f"{page.name} has a block that nothing runs"
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        printed = run_shell(code) if language == "sh" else capsys.readouterr().out
        if expected:
            assert lines(printed) == lines(expected), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_ci_runs_the_readmes_test_command():
    assert TEST_COMMAND in (ROOT / "README.md").read_text() and TEST_COMMAND in (ROOT / ".ci" / "run").read_text()


def public_methods(cls):
    return {f"{cls.__name__}.{name}" for name in dir(cls) if not name.startswith("_")}


PUBLIC = {*xrmcmc.__all__, *public_methods(xrmcmc.Draws), *public_methods(Plots)} - {"__version__"}


def test_the_api_page_lists_every_public_call_once():
    listed = re.findall(r"^\| `([\w.]+)` \|", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert PUBLIC - set(listed) == set()
    assert len(listed) == len(set(listed))


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md"])
def test_the_contents_list_every_page(contents):
    listed = re.findall(r"^\| \[.*?\]\((?:docs/)?(.*?)\)", (ROOT / contents).read_text(encoding="utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted({page.name for page in PAGES} - {"README.md", "index.md"})


@pytest.mark.slow
def test_the_site_builds_without_warnings(tmp_path):
    for module in ("sphinx", "myst_parser", "furo"):
        pytest.importorskip(module, reason="The site needs the extra `docs`")
    command = [sys.executable, "-m", "sphinx", "-W", "-q", ROOT / "docs", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    api = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert PUBLIC - set(re.findall(r'id="xrmcmc\.(?:plots\.)?([\w.]+)"', api)) == set()
    assert list(tmp_path.glob("_downloads/*/model_variants.py"))


def test_the_variants_example():
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "model_variants.py"))
    assert example["report"].ok and example["rhat"].to_dataarray().max() < 1.01
    assert example["by_loo"].index[-1] == example["by_dic"].index[-1] == "unpooled"
    # Both posteriors are normal, so p_D is exactly the data's share of each parameter's precision.
    precision = example["DATA"]["sigma"] ** -2
    exact = [precision.sum() / (precision.sum() + 20**-2), (precision / (precision + 20**-2)).sum()]
    assert example["by_dic"].loc[["pooled", "unpooled"], "p_d"].tolist() == pytest.approx(exact, rel=0.1)


def test_the_quickstart(capsys):
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "quickstart.py"))
    row = example["run"].mcmc.warmup().summary().loc["p"]
    assert abs(row["mean"] - 56 / 93) < 3 * row["mcse_mean"]
    assert re.search(r"schools, centred.*Failed.*schools, noncentred.*Passed", capsys.readouterr().out, re.DOTALL)
