"""The `xrmcmc` command."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import DATA, ar1, labelled_run, run_of
from xrmcmc.cli.commands import main
from xrmcmc.runs.variants.keys import keys_of

CENTRED, NONCENTRED = (str(DATA / "eight_schools" / f"{form}_*.csv") for form in ("centred", "noncentred"))
pytestmark = pytest.mark.filterwarnings("default::xrmcmc.MCMCWarning")


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        return Result(stop.value.code, out, "".join(x for x in err.splitlines(True) if "compiling" not in x))

    return call


def test_summary_prints_the_digits_that_the_mcse_supports(command):
    run_of(rough=ar1(0, (4, 1000)) * 100, fine=ar1(1, (4, 1000)) / 1000 + 5).mcmc.warmup(0).save("run.nc")
    status, out, err = command("summary", "run.nc")
    rough, fine = (line.split() for line in out.splitlines()[-2:])
    assert (status, err) == (0, "")
    for row, decimals in ((rough, 1), (fine, 6)):
        assert len(row[1].partition(".")[2]) == len(row[6].partition(".")[2]) == decimals


def test_csv_and_json_keep_every_digit(command):
    files = sorted((DATA / "eight_schools").glob("centred_*.csv"))
    mu = pd.concat(pd.read_csv(file, comment="#") for file in files)["mu"]
    result = command("summary", *files, "-v", "mu", "--format", "csv", "-q", 0.1)
    table = pd.read_csv(io.StringIO(result.out), index_col=0)
    assert table.index.tolist() == ["mu"] and "4 chains x 1,000" in result.err
    assert table.loc["mu", ["mean", "q10"]].tolist() == pytest.approx([mu.mean(), mu.quantile(0.1)], rel=1e-12)
    (row,) = command("summary", CENTRED, "-v", "mu", "-f", "json", "--lazy").json()["table"]
    assert row["sd"] == pytest.approx(mu.std(), rel=1e-12)


def test_every_row_is_printed(command):
    run_of(x=ar1(0, (2, 40, 300))).mcmc.save("run.nc")
    assert command("summary", "run.nc").out.count("\nx[") == 300


@pytest.mark.parametrize(
    ("first", "option", "mean", "said"),
    [
        (0, "auto", 74.5, "50 draws kept; no warm-up is marked, so the first half (50) was dropped"),
        (0, "marked", 49.5, "100 draws kept; no warm-up is marked, and none was dropped"),
        (0, "10", 54.5, "90 draws kept; the first 10 dropped"),
        (0, "20%", 59.5, "80 draws kept; the first 20 dropped"),
        (-30, "auto", 64.5, "70 draws kept; 30 more are marked as warm-up"),
        (-30, "0", 49.5, "none dropped, so 30 marked as warm-up count as kept"),
    ],
)
def test_the_output_says_what_was_dropped(command, first, option, mean, said):
    run_of(x=np.tile(np.arange(100.0), (2, 1))).assign_coords(draw=np.arange(100) + first).mcmc.save("run.nc")
    result = command("summary", "run.nc", "--warmup", option, "-f", "json").json()
    assert result["table"][0]["mean"] == mean and said in result["runs"][0]
    assert said in command("check", "run.nc", "-w", option).out


def test_each_variant_loses_its_own_warmup(command):
    xrmcmc.combine({"raw": labelled_run(), "done": labelled_run().mcmc.warmup(20).data}).mcmc.save("runs.nc")
    raw, done = command("summary", "runs.nc", "-f", "json").json()["runs"]
    assert raw.startswith("raw: 4 chains x 100 draws") and done.startswith("done: 4 chains x 180 draws")


def test_check_exits_with_the_verdict(command):
    assert command("check", NONCENTRED).status == 0
    assert command("check", NONCENTRED, "--min-ess", 1e5).status == 1
    status, out, _ = command("check", CENTRED)
    assert status == 1 and "divergent transitions" in out
    result = command("check", CENTRED, "-f", "json")
    assert result.status == 1 and result.json()["ok"] is False and result.json()["problems"]
    assert "divergent transitions" in command("check", CENTRED, "-f", "csv").err


def test_json_has_no_bare_nan_and_warnings_are_single_lines(command):
    run_of(
        bad=np.where(np.arange(60) < 59, ar1(1, (2, 60)), np.nan),
        stuck=np.repeat([[0.0], [1]], 60, 1),
        x=ar1(0, (2, 60)),
    ).mcmc.save("run.nc")
    result = command("summary", "run.nc", "-f", "json")
    assert [row["rhat"] for row in result.json()["table"]][:2] == [None, "inf"]
    assert result.err.startswith("xrmcmc: warning: There are NaN") and result.err.count("\n") == 1


def test_names_stay_text_and_numbers_stay_numbers(command):
    names = ["=1+1", "@SUM(A1)", "-x", "+y", "<script>", r"$\bad$", 'a,"b"', "c\r=2"]
    run_of(**{name: ar1(0, (2, 60)) - 9 for name in names}).mcmc.save("run.nc")
    expected = [f"'{name}" for name in names[:4]] + names[4:7] + ["c\n=2"]
    _, *rows = csv.reader(io.StringIO(command("summary", "run.nc", "-f", "csv").out))
    assert [row[0] for row in rows] == expected and all(float(row[1]) < 0 for row in rows)
    command("convert", "run.nc", "-o", "run.csv")
    assert pd.read_csv("run.csv").columns.tolist()[2:] == expected


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["check", "missing.csv"], "No file is named 'missing.csv'"),
        (["check", "junk.nc"], "not a netCDF"),
        (["check"], "Missing argument"),
        (["check", CENTRED, "--bogus"], "No such option"),
        (["check", CENTRED, "-v", "nu"], "Unknown variable 'nu'"),
        (["check", CENTRED, "-w", "-3"], "--warmup takes"),
        (["check", CENTRED, "-w", "5000"], "leaves nothing"),
        (["summary", CENTRED, "--hdi", "95"], "between 0 and 1"),
        (["compare", CENTRED], "two or more runs"),
        (["compare", CENTRED, CENTRED], "would be called 'centred'"),
        (["report", CENTRED, "-o", "junk.nc"], "is not a page"),
        (["report", CENTRED, "-o", "nowhere/run.html"], "does not exist"),
        (["convert", CENTRED, "-o", "run.xlsx"], "End it in .nc or .csv"),
        (["convert", CENTRED, "-o", "junk.nc"], "--force"),
        (["convert", "missing.csv", "-o", "junk.nc", "--force"], "No file is named"),
    ],
)
def test_bad_input_is_one_line_and_status_two_and_changes_no_file(command, tmp_path, words, cause):
    (tmp_path / "junk.nc").write_text("precious")
    status, out, err = command(*words)
    assert (status, out) == (2, "") and err.startswith("xrmcmc: error: ") and err.count("\n") == 1 and cause in err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_a_fault_of_ours_is_not_taken_for_a_verdict(command, monkeypatch):
    monkeypatch.setattr(xrmcmc.Draws, "check", lambda *_, **__: {}["key"])
    assert command("check", NONCENTRED) == (2, "", "xrmcmc: error: KeyError: 'key'\n")


def test_compare_takes_a_run_to_an_argument_or_one_archive(command):
    runs = {"centred": xrmcmc.load(CENTRED), "other": xrmcmc.load(NONCENTRED)}
    expected = xrmcmc.compare(runs)["elpd"].to_dict()
    xrmcmc.combine(runs).mcmc.save("flat.nc")
    xr.DataTree.from_dict(runs).mcmc.save("tree.nc")
    for words in ([CENTRED, f"other={NONCENTRED}"], ["flat.nc"], ["tree.nc"]):
        rows = command("compare", *words, "-f", "json").json()["table"]
        assert {row["variant"]: row["elpd"] for row in rows} == pytest.approx(expected)
    assert f"{expected['other']:.1f}" in command("compare", "flat.nc").out
    assert "quote a pattern" in command("compare", *(DATA / "eight_schools").glob("centred_[12].csv")).err


def test_report_writes_the_page(command, tmp_path):
    status, out, _ = command("report", DATA / "jags_line", "--title", "A line")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert status == 0 and "Wrote report.html" in out and "<h1>A line</h1>" in page and "dropped as warm-up" in page


@pytest.mark.parametrize("words", [["out.nc"], ["out.nc", "--layout", "arviz", "--compress"], ["out.csv"]])
def test_convert_keeps_every_draw_and_the_warmup(command, words):
    run = labelled_run().assign_coords(draw=np.arange(-50, 150))
    run.mcmc.save("run.nc")
    assert command("convert", "run.nc", "-o", *words).status == 0
    back = xrmcmc.load(words[0])
    np.testing.assert_array_equal(back.draw, run.draw)
    np.testing.assert_array_equal(back.theta, run.theta)
    assert command("convert", "run.nc", "-v", "mu", "--force", "-o", *words).status == 0
    assert "theta" not in xrmcmc.load(words[0])


def test_convert_says_what_a_table_cannot_hold(command):
    labelled_run().assign(y=("school", [1, 2, 3])).mcmc.save("run.nc")
    assert "it lacks y" in command("convert", "run.nc", "-o", "run.csv").err


def test_help_loads_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "xrmcmc", "--help"], capture_output=True, text=True
    )
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "convert" in done.stdout and "xrmcmc.cli.commands" in modules
    assert not modules & {"numba", "matplotlib", "scipy", "netCDF4"}


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "xrmcmc", "check", NONCENTRED], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 0 and b"Error" not in done.stderr and b"error" not in done.stderr


def test_a_short_chain_is_halved_and_not_lost(command):
    for name, draws, centre in (("a", 2001, 0), ("b", 801, 5)):
        rows = (f"{i}\t{x}" for i, x in enumerate(centre + ar1(draws, (1, draws))[0]))
        Path(f"{name}.log").write_text("\n".join(["state\tx", *rows, ""]))
    result = command("check", "a.log", "b.log")
    assert result.status == 1 and "2 chains x 401 to 1,001 draws kept" in result.out and "(400 to 1,000)" in result.out


def test_the_table_options_reach_the_reader(command):
    x = ar1(0, (2, 30)).round(3)
    rows = (f"{value}|{3 + value:.3f}".replace(".", ",") for value in x.ravel())
    Path("t.txt").write_text("\n".join(["Größe", "a|b", *rows, ""]), "cp1252")
    options = ["--sep", "|", "--decimal", ",", "--encoding", "cp1252", "--header", "2", "--chains", "2", "-w", "0"]
    options += ["--names", "b[1,2],weight", "-f", "json"]
    assert "weight=" in command("summary", "t.txt", *options).err
    plain = command("summary", "t.txt", *options, "--no-weight").json()
    assert [row["parameter"] for row in plain["table"]] == ["b[1,2]", "weight"] and plain["runs"][0].startswith(
        "2 chains"
    )
    weighted = command("summary", "t.txt", *options, "--weight", "weight").json()
    assert weighted["table"][0]["mean"] == pytest.approx(np.average(x, weights=3 + x))
    assert weighted["notes"] == ["The estimates are weighted."]


def test_json_has_the_findings_as_data(command):
    (finding, *_) = command("check", CENTRED, "-f", "json").json()["findings"]
    divergent = xrmcmc.load(CENTRED).divergent__
    assert (finding["kind"], finding["role"]) == ("divergences", "problem")
    assert finding["details"]["transitions"] == divergent.sum()


def test_elements_in_the_files_own_spelling_and_tables_for_papers(command):
    rows = command("summary", CENTRED, "-v", "theta.2", "-v", "tau", "-f", "json").json()["table"]
    assert [row["parameter"] for row in rows] == ["theta[2]", "tau"]
    assert command("check", CENTRED, "-v", "theta.2", "--min-ess", 0, "--max-rhat", 2).status == 1  # It diverged.
    table = xrmcmc.load(CENTRED).mcmc.select(exclude="theta").summary(circular={"mu": 24})
    result = command("summary", CENTRED, "-x", "theta", "--circular", "mu=24", "--compact", "-f", "latex")
    assert result.out == table.compact().to_latex() and "1,000 draws kept" in result.err


def test_the_folder_of_a_study_is_variants_and_not_chains(command, tmp_path):
    for seed, key in enumerate(keys_of([1, 2], "n")):
        labelled_run(seed).assign_attrs(key.attributes).mcmc.save(f"{seed}.nc")
    rows = command("summary", tmp_path, "-v", "mu", "-f", "json").json()["table"]
    assert [(row["n"], row["parameter"]) for row in rows] == [(1, "mu"), (2, "mu")]


@pytest.mark.slow
def test_one_pause_after_an_install_serves_every_command(tmp_path):
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "XRMCMC_THREADS": "2"}
    notices = []
    for words in (["summary"], ["check"], ["report", "-o", str(tmp_path / "report.html")]):
        done = subprocess.run(
            [sys.executable, "-m", "xrmcmc", *words, NONCENTRED], env=environment, capture_output=True
        )
        notices.append((done.returncode, done.stderr.count(b"compiling")))
    assert notices == [(0, 1), (0, 0), (0, 0)]


def test_an_error_that_names_an_option_says_how_to_give_it(command):
    Path("t.csv").write_text("a,weight\n1.5,2.2\n2.5,3.1\n0.3,1.2\n0.2,0.7\n")
    assert "--no-option" in command("summary", "t.csv").err
