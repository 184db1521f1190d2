"""Tables for papers: the digits on show, in LaTeX, Markdown and HTML, with names that stay names."""

import io
import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import labelled_run
from xrmcmc.summaries.display import Table, shown

RUN = labelled_run(draws=500).assign(small=lambda d: -d.mu * 1e-9, log_lik=lambda d: -(d.theta**2) / 10)
OTHER = RUN.assign(log_lik=RUN.log_lik * 1.2)
TABLE = RUN.mcmc.summary()
NAMES = ["a_b & c%", "$x^2$ #1", r"\input{x}", "<b>|~</b>", "[1] *two*", "*star", "[a](b)", "lp__", "σ--Ω", "`q` &amp;"]
AWKWARD = xr.Dataset(dict.fromkeys(NAMES, RUN.mu) | {"no_ne <i>": RUN.mu * np.nan}).mcmc.summary()


class Cells(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.rows, self.tags = [], set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.rows += [[]] * (tag == "tr")

    def handle_data(self, data):
        self.rows[-1].extend([data] if data.strip() and self.lasttag != "p" else []) if self.rows else None


def latex_rows(text):
    text = re.sub(r"\\times10\^\{(-?\d+)\}", lambda match: f"e{int(match[1]):+03}", text).replace("$", "")
    return [
        line.removesuffix(r" \\").split(" & ") for line in text.partition("\\midrule\n")[2].splitlines() if "&" in line
    ]


def markdown_rows(text):
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in text.splitlines()[2:] if line.startswith("|")]


@pytest.mark.parametrize(
    "table",
    [TABLE, RUN.mcmc.expect(up=lambda d: d.mu > 3), xrmcmc.compare({"a": RUN, "b": OTHER}).drop(columns="flag")],
    ids=["summary", "expect", "compare"],
)
def test_every_export_has_the_digits_on_show(table):
    expected = [line.split() for line in repr(table).splitlines()[2:]]
    assert len(expected) == len(table) and not re.search(r"\.\d{6}", repr(table))
    assert latex_rows(table.to_latex()) == markdown_rows(table.to_markdown()) == expected
    assert Cells(table.to_html()).rows[2:] == expected


def test_digits_follow_the_errors():
    frame = pd.DataFrame({"x": [1234.5678, -0.00004], "error": [0.234, 0.0123], "share": 0.126, "other": 123456.7})
    table = shown(frame, {"x": "error", "error": "error", "share": ".2f"}, notes=["A_ note."])
    assert markdown_rows(table.to_markdown(index=False)) == [
        ["1234.57", "0.23", "0.13", "123457"],
        ["0.000", "0.012", "0.13", "123457"],
    ]
    assert table.to_markdown().endswith("\n\nA\\_ note.") and repr(table).endswith("\nA_ note.")
    assert "note" not in table.to_latex(notes=False) and table["x"].tolist() == frame["x"].tolist()


def test_a_part_of_a_table_keeps_its_digits_without_its_errors_or_its_names():
    whole = markdown_rows(TABLE.to_markdown(columns=["mean", "q97.5", "ess_bulk"], index=False))
    part = TABLE[["mean", "q97.5", "ess_bulk"]].iloc[::-1].rename(columns=str.upper, index=str.upper)
    assert markdown_rows(part.to_markdown(index=False)) == whole[::-1]
    assert (
        markdown_rows(pickle.loads(pickle.dumps(part)).T.to_markdown(index=False)) == np.transpose(whole[::-1]).tolist()
    )


def test_the_callers_own_digits_and_files(tmp_path):
    assert f"{TABLE['mean'].iloc[0]:.7f}" in TABLE.to_latex(float_format="%.7f")
    assert f"{TABLE['mean'].iloc[0]:.7f}" in TABLE.to_html(float_format="{:.7f}".format)
    assert r"$\mu$ &" in TABLE.rename(index={"mu": r"$\mu$"}).to_latex(escape=False)
    for export in (AWKWARD.to_latex, AWKWARD.to_markdown, AWKWARD.to_html):
        assert export(tmp_path / "table") is None and export(stream := io.StringIO()) is None
        assert (tmp_path / "table").read_text("utf-8") == stream.getvalue() == export()


def test_an_estimate_with_its_interval():
    numbers = {"mean": [0.7412, 1520.3], "sd": [0.135, 212.0], "q2.5": [0.4781, -3.2], "q97.5": [1.0092, 1999.6]}
    table = Table(numbers | {"q50": [0.7, 1500.0]})
    assert table.compact().to_dict("list") == {"mean (q2.5, q97.5)": ["0.74 (0.48, 1.01)", "1520 (-3, 2000)"]}
    assert table.compact("q50", decimals=1).iloc[0, 0] == "0.7 (0.5, 1.0)"
    assert table.compact("mean", "sd").iloc[0, 0] == "0.74 (0.14)"
    assert "1520 ($-3$, 2000)" in table.compact().to_latex()
    assert table.assign(sd=1e6).compact().iloc[0, 0] == "0.74 (0.48, 1.01)"
    assert RUN.mcmc.summary(hdi=0.9).compact().columns.tolist() == ["mean (hdi_lower, hdi_upper)"]
    assert xrmcmc.compare({"a": RUN, "b": OTHER}).compact().columns.tolist() == ["elpd_diff (se_diff)"]
    with pytest.raises(ValueError, match="Unknown column 'median'"):
        table.compact("median")
    with pytest.raises(ValueError, match="Name an estimate"):
        table[["mean"]].compact()


def test_names_stay_text_in_html():
    page = Cells(AWKWARD.to_html())
    assert [row[0] for row in page.rows[2:]] == NAMES and not page.tags & {"b", "i"}


def test_names_stay_text_in_markdown():
    markdown_it = pytest.importorskip("markdown_it")
    page = Cells(markdown_it.MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(AWKWARD.to_markdown()))
    assert [row[0] for row in page.rows[1:]] == NAMES and not page.tags & {"a", "b", "code", "em", "i", "strong"}


def test_names_stay_text_in_latex():
    assert [row.partition(" & ")[0] for row in AWKWARD.to_latex().splitlines()[5:11]] == [
        r"a\_b \& c\%",
        r"\$x\textasciicircum{}2\$ \#1",
        r"\textbackslash{}input\{x\}",
        r"\textless{}b\textgreater{}\textbar{}\textasciitilde{}\textless{}/b\textgreater{}",
        "{}[1] *two*",
        "{}*star",
    ]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    study = xrmcmc.combine({(p, n): RUN for p in ("half_normal", "50%") for n in (1, 2)}, factors=["the_prior", "n"])
    by_prior = study.mcmc.select("mu", "small").summary().compact().unstack("the_prior")
    tables = [
        AWKWARD.to_latex(columns=["mean", "ess_bulk"], header=["the_mean", "{ESS}"], caption="Names", position="h"),
        TABLE.to_latex(columns=["mean", "sd", "rhat"], longtable=True),
        by_prior.to_latex(),
        xrmcmc.compare(study).to_latex(columns=["the_prior", "elpd", "se", "flag"], index=False),
    ]
    body = "\n\\bigskip\n\n".join(tables)
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}"
    (tmp_path / "t.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
