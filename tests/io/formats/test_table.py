import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.io import FILES, assert_same_run, variables_of
from xrmcmc import load

CLEAN = (FILES / "tables/clean.csv").read_text("utf-8")
FRAME = pd.read_csv(FILES / "tables/clean.csv")
LONG = FRAME.melt(["chain", "iteration"], var_name="Parameter")


@pytest.fixture(params=["either parser", "pandas"])
def read(tmp_path, request, monkeypatch):
    def refuse(*arguments):
        raise ValueError

    if request.param == "pandas":
        monkeypatch.setattr("xrmcmc.io.formats.table.read_numbers", refuse)

    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "t.csv", **options)

    return read


@pytest.fixture
def clean():
    return load(FILES / "tables/clean.csv")


def test_clean_table(clean):
    assert dict(clean.sizes) == {"chain": 2, "draw": 40, "beta_dim_0": 2}
    assert variables_of(clean) == ["mu", "σ", "beta"] and clean.beta_dim_0.values.tolist() == [1, 2]
    np.testing.assert_array_equal(clean.beta.values.reshape(80, 2), FRAME[["beta[1]", "beta[2]"]])
    np.testing.assert_array_equal(clean["σ"].values.ravel(), FRAME["σ"])


@pytest.mark.parametrize("name", ["semicolon.csv", "titled.csv", "r_posterior.csv", "interleaved.tsv"])
def test_files_that_equal_the_clean_one(clean, name):
    assert_same_run(load(FILES / f"tables/{name}"), clean)


FORMS = {
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs and decimal commas": FRAME.to_csv(index=False, decimal=",", sep="\t"),
    "aligned with spaces": FRAME.to_string(index=False),
    "write.table": FRAME.set_axis(range(1, 81)).to_csv(sep=" ", index_label=False),
    "pandas index": FRAME.to_csv(),
    "savetxt header": "# " + CLEAN.replace(",", " "),
    "shuffled": FRAME.sample(frac=1, random_state=1).to_csv(index=False),
    "empty rows and columns": "Seed,42,,,,,,\n,,,,,,,\n" + CLEAN.replace("\n", ",,\n,,,,,,,\n"),
    "excel separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "no last line end": CLEAN.rstrip(),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "names mangled by R": CLEAN.replace("beta[1],beta[2]", "beta.1.,beta.2."),
    "dotted names": CLEAN.replace("beta[1],beta[2]", "beta.1,beta.2"),
    "long preamble": "".join(f"Setting {i}: on\n" for i in range(169)) + CLEAN,
    "an empty field with no heading": CLEAN.replace("\n1,", "\n1,,").replace("\n2,", "\n2,,"),
    "long": LONG.to_csv(index=False),
    "long and shuffled": pd.concat([LONG[::80], LONG.drop(LONG.index[::80])[::-1]]).to_csv(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_that_equal_the_clean_one(clean, read, form):
    assert_same_run(read(FORMS[form]), clean)


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("quoting", [0, 2])
def test_commented_table_that_starts_with_lp_is_not_taken_for_stan(read, separator, quoting):
    frame = FRAME.rename(columns={"mu": "lp__"})[["lp__", "chain", "iteration", "σ"]]
    run = read("# my note\n" + frame.to_csv(index=False, sep=separator, quoting=quoting))
    assert dict(run.sizes) == {"chain": 2, "draw": 40} and variables_of(run) == ["lp__", "σ"]
    np.testing.assert_array_equal(run.lp__.values.ravel(), FRAME["mu"])


def test_unequal_chains(clean):
    run = load(FILES / "tables/unequal_chains.csv")
    assert run.present__.sum("draw").values.tolist() == [40, 31]
    xr.testing.assert_equal(run.mu, clean.mu.where((clean.chain == 1) | (clean.draw <= 31)))


def test_repeated_draw():
    with pytest.raises(ValueError, match=r"repeated_draw.csv, line 82: .* chain 1, iteration 6\."):
        load(FILES / "tables/repeated_draw.csv")


def test_sas():
    run = load(FILES / "tables/sas_outpost.csv")
    assert run.sizes["chain"] == 1 and run.draw.values.tolist() == list(range(1001, 1041))
    assert variables_of(run) == ["mu", "sigma", "log_prior__", "loglike__", "lp__"] and run.lp__[0, 0] == -39.432


def test_turing(read):
    run = read("iteration,chain,m,lp,hamiltonian_energy,numerical_error\n5,1,0.1,-2,3,false\n6,1,0.2,-1,2,true\n")
    assert variables_of(run) == ["m", "lp__", "energy__", "divergent__"]
    assert run.divergent__.values.tolist() == [[0, 1]]


def test_nimble(read):
    one = read('"","b[1, 1]","b[2, 1]"\n"1",1,2\n"2",3,4\n')
    assert one.b.values.tolist() == [[[[1], [2]], [[3], [4]]]]
    two = read('"","chain1.b.1.","chain1.b.2.","chain2.b.1.","chain2.b.2."\n"1",1,2,3,4\n"2",5,6,7,8\n')
    assert two.b.values.tolist() == [[[1, 2], [5, 6]], [[3, 4], [7, 8]]]


def test_names(read):
    run = read("b[1,2],b[2,1],t[Choate],t[St. Paul],x[10],x[2],rate.1,state\n1,2,3,4,5,6,7,1\n1,2,3,4,5,6,7,0\n")
    assert run.b.sel(b_dim_0="2,1").values.tolist() == [[2, 2]] and run.b.notnull().all()
    assert run.t_dim_0.values.tolist() == ["Choate", "St. Paul"]
    assert run.x_dim_0.values.tolist() == [2, 10] and run.x[0, 0].values.tolist() == [6, 5]
    assert run["rate.1"].ndim == 2 and run.state.values.tolist() == [[1, 0]]


def test_missing_values_are_nan_and_not_padding(read):
    run = read("a,b\n1,NA\n,2\n#N/A,3\n4,.\n")
    np.testing.assert_array_equal(run.a[0], [1, np.nan, np.nan, 4])
    np.testing.assert_array_equal(run.b[0], [np.nan, 2, 3, np.nan])
    assert variables_of(run) == ["a", "b"]


def test_several_tables_are_several_chains(tmp_path, clean):
    for chain, part in FRAME.groupby("chain"):
        part.drop(columns="chain").iloc[:, :: 3 - 2 * chain].to_csv(tmp_path / f"c{chain}.csv", index=False)
    assert_same_run(load(tmp_path), clean)
    assert load([FILES / "tables/clean.csv"] * 2).chain.values.tolist() == [1, 2, 3, 4]
    with pytest.raises(ValueError, match="different models"):
        load([FILES / "tables/clean.csv", FILES / "tables/sas_outpost.csv"])


@pytest.mark.parametrize("text", [CLEAN, FORMS["long"]], ids=["wide", "long"])
def test_variables_and_chunks(read, clean, text):
    run = read(text, variables=["beta"], chunks="auto")
    assert run.beta.chunks == ((2,), (40,), (2,))
    assert_same_run(run.compute(), clean[["beta", "present__"]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("chain,draw,mu\n", "has no draws"),
        ("1,2\n3,4\n", "line 1 holds numbers, not column names.*names="),
        ("a,a\n1,2\n", "line 1: More than one column is named 'a'"),
        ("a,,c\n1,2,3\n", "line 2: Column 2 has values but no name"),
        ("a,b\n1,2\n3,oops\n", "line 3: 'oops' in column 'b'"),
        ("a,b\n1,2%\n3,4%\n", "line 2: '2%' in column 'b'"),
        ("a,b\n1,2\n3\n", "line 3 has 1 fields where 2"),
        ("mu\n3,04\n7,55\n", "line 2 has 2 fields where 1"),
        ("a\tb\n1,234\t5\n2,345\t6\n", "line 2: the comma in '1,234' may mark decimals or thousands"),
        ("a;b\n1,5;2,5\n3,5;1.234\n", "line 3: '1.234' in column 'b'"),
        ("chain,a\n1,2\n,3\n", "line 3: .* has no chain"),
        ("x.999999999,b\n1,2\n", "line 1: Column 'x.999999999' has an index above the limit"),
        ("mass,length\nkg,m\n1,2\n", "line 2: 'kg' in column 'mass'"),
        (FORMS["long"].replace("3,mu", "3,MU", 1), "line 4: 'MU' has 1 rows where other parameters have 80"),
        (CLEAN + CLEAN, "line 82 repeats the header"),
        (CLEAN + "Mean,,1,2,3,4\n", "line 82: 'Mean' in column 'chain'"),
        (CLEAN.encode("utf-16"), "line 1 is not UTF-8 text"),
        ("µ,b\n1,2\n".encode("latin-1"), "line 1 is not UTF-8 text.*encoding="),
        (b"a,b\n" + b"1,x\n" * 50 + "2,é\n".encode("latin-1"), "line 52 is not UTF-8 text.*encoding="),
        ("a,b,c\n1,x,2\n3,y\n", "line 3 has 2 fields where 3"),
        ("a,b,c\n1,x,2\n3,y,4,5,6\n", "line 3 has 5 fields where 3"),
        ('a,b,c\n1,x,2\n3,"y,4\n5,z",6\n', "line 3 opens a quotation"),
        ("a,b,a,b\n1,2,3,4\n", "line 1: More than one column is named 'a', 'b'.*chain1.mu"),
        (".draw,mu,.iteration,.chain,\n1,0.5,1,1,1\n2,0.7,2,1,2\n", "line 2: Column 5 has values but no name"),
        (",mass,length\n-,kg,m\n1,2,3\n", "line 2: 'kg' in column 'mass'"),
    ],
    ids=range(26),
)
def test_refusals_name_the_file_and_line(read, text, message):
    with pytest.raises(ValueError, match=rf"t\.csv,? {message}"):
        read(text)


def test_fractional_draw_labels_never_reorder_rows(read):
    assert read("draw,x\n0.5,1\n1.5,2\n2.5,3\n").x.values.tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match=r"line 4.*1\.1 is out of order"):
        read("draw,x\n800,1\n900,2\n1.100,3\n")


def test_a_short_last_number_with_no_line_end_is_read_as_pandas_reads_it(read):
    assert read(CLEAN.rstrip().rpartition(",")[0] + ",0.5").beta[-1, -1, -1] == 0.5


def test_a_header_that_comes_again():
    with pytest.raises(ValueError, match=r"repeated_header.sso, line 52 repeats the header"):
        load(FILES / "tables/repeated_header.sso")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN.replace(",", "~"), {"sep": "~"}),
        (CLEAN.replace(",", "\t"), {"sep": r"\t"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("cp1253"), {"encoding": "cp1253"}),
        ("1,2,3,4,5,6\n\n# note\n" + CLEAN, {"header": 4}),
        (CLEAN.partition("\n")[2], {"names": list(FRAME)}),
        (FRAME.set_axis(list("abcdef"), axis=1).to_csv(), {"names": list(FRAME)}),
        (CLEAN.replace("chain,iteration", "run,t"), {"chain": "run", "draw": "t"}),
        (FRAME.drop(columns="chain").to_csv(index=False), {"chains": 2}),
    ],
    ids=range(9),
)
def test_options_say_what_a_table_is(clean, read, text, options):
    assert_same_run(read(text, **options), clean)


def test_decimal_settles_commas_that_may_be_thousands(read):
    assert read("a\tb\n1,234\t5\n2,345\t6\n", decimal=",").a.values.tolist() == [[1.234, 2.345]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": ";;"}, "sep must be one character"),
        ({"decimal": "'"}, "Unknown decimal mark"),
        ({"encoding": "klingon"}, "Unknown encoding 'klingon'"),
        ({"encoding": "ascii"}, "is not ascii text"),
        ({"header": 0}, "header, a line number, must be a whole number of at least 1"),
        ({"header": 500}, "line 500 is empty or past the end"),
        ({"names": "abcdef"}, "names must be a list"),
        ({"names": ["a", "b"]}, "has 6 columns, but names= has 2"),
        ({"chain": 0}, "chain must be the name of a column"),
        ({"draw": "time"}, "Unknown draw column 'time'"),
        ({"chain": False}, "The column 'chain' is not the chain key"),
        ({"chains": 2}, "chains= cuts .* but this one has 'chain'"),
    ],
)
def test_options_that_cannot_work(options, message):
    with pytest.raises(ValueError, match=message):
        load(FILES / "tables/clean.csv", **options)


def test_an_element_that_is_never_defined_stays_and_the_run_is_marked(read):
    run = read('chain,"rho[1, 1]","rho[1, 2]"\n1,NA,0.1\n1,NA,0.2\n2,NA,0.3\n2,NA,0.4\n')
    assert variables_of(run) == ["rho"] and run.rho.isnull().all(["chain", "draw"]).values.tolist() == [[True, False]]


def test_variables_still_sees_the_keys(read):
    frame = FRAME.rename(columns={"chain": "run"}).drop(columns="iteration")
    with pytest.raises(ValueError, match="chain='run'"):
        read(frame.to_csv(index=False), variables="beta")
