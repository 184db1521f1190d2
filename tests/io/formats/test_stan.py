import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.io import DATA, FILES, assert_same_run
from xrmcmc import MCMCWarning, load
from xrmcmc.runs.marks import mark_present

SHAPES = (FILES / "stan/shapes_1.csv").read_text()


def edited(tmp_path, text, name="edited.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def without(text, *starts):
    return "".join(line for line in text.splitlines(True) if not line.startswith(starts))


def test_eight_schools_equals_pandas():
    run = load(DATA / "eight_schools/centred_*.csv")
    assert dict(run.theta.sizes) == {"chain": 4, "draw": 1000, "theta_dim_0": 8}
    assert run.warmup_removed__ == 1 and run.attrs["max_treedepth"] == 10
    for chain in range(1, 5):
        path = DATA / f"eight_schools/centred_{chain}.csv"
        table, own = pd.read_csv(path, comment="#", dtype=str).map(float), run.sel(chain=chain)
        np.testing.assert_array_equal(own.theta.sel(theta_dim_0=3), table["theta.3"])
        np.testing.assert_array_equal(own.log_lik, table.filter(like="log_lik"))
        np.testing.assert_array_equal(own.divergent__, table["divergent__"])


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_arrays_complex_values_and_tuples_land_at_their_indices(chunks):
    run = load(FILES / "stan/shapes_*.csv", chunks=chunks)
    assert (run.cube.chunks is None) == (chunks is None)
    assert (run.cube == 100 * run.cube_dim_0 + 10 * run.cube_dim_1 + run.cube_dim_2).all()
    assert run.cube.shape == (2, 13, 2, 3, 2)
    assert (run.z == run.x - 2j).all() and (run.zs == run.zs_dim_0 * (1 - 1j)).all()
    assert (run["pair:1"] == run.x).all() and (run["pair:2"] == [1, 2]).all()
    assert (run["records:2"] == [[11, 12, 13], [21, 22, 23]]).all()


def test_thinned_warmup_gets_negative_labels():
    assert load(FILES / "stan/shapes_1.csv").draw.values.tolist() == list(range(-8, 5))


@pytest.mark.parametrize(
    "text",
    [
        SHAPES.replace("save_warmup = true", "save_warmup = false"),
        without(SHAPES, "# Adaptation terminated"),
        without(SHAPES, "# Adaptation terminated").replace("save_warmup = true", "save_warmup = 0"),
    ],
    ids=["header denies it", "no marker", "neither"],
)
def test_warmup_is_found_from_the_rows(tmp_path, text):
    assert load(edited(tmp_path, text)).draw[0] == -8


def test_warmup_that_the_header_promises_but_the_rows_lack(tmp_path):
    text = (DATA / "eight_schools/centred_1.csv").read_text().replace("warmup = false", "warmup = true")
    assert load(edited(tmp_path, text)).draw[0] == 0
    assert load(edited(tmp_path, without(text, "# Adaptation"))).draw[0] == 0


def test_a_run_without_warmup_is_not_marked(tmp_path):
    text = (DATA / "eight_schools/centred_1.csv").read_text().replace("num_warmup = 1000", "num_warmup = 0")
    assert "warmup_removed__" not in load(edited(tmp_path, text))


def test_rstan():
    run = load(FILES / "stan/rstan.csv")
    assert run.draw.values.tolist() == list(range(-15, 25))
    np.testing.assert_array_equal(run.odd[0, -5:], [-np.inf, np.inf, np.nan, np.nan, 1e-320])


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "sep=,\n" + text,
        lambda text: text.replace("lp__,", "My run,,,\n,,,\nlp__,"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("lp__,accept_stat__", "Lp,AcceptStat"),
        lambda text: text.replace(",", ";").replace(".", ",").replace("=15\n", "=15;;;\n"),
    ],
)
def test_a_file_that_a_spreadsheet_saved_again_keeps_its_warmup(tmp_path, resave):
    path = FILES / "stan/rstan.csv"
    assert_same_run(load(edited(tmp_path, resave(path.read_text()))), load(path))


def test_a_row_without_its_line_end_is_left_out():
    with pytest.warns(MCMCWarning, match="rstan_cut_mid_row.csv has no line end") as caught:
        run = load(FILES / "stan/rstan_cut_mid_row.csv")
    assert len(caught) == 1
    xr.testing.assert_equal(run, load(FILES / "stan/rstan.csv").sel(draw=slice(None, 14)))


def test_an_unfinished_chain_is_padded(tmp_path):
    lines = (FILES / "stan/shapes_2.csv").read_text().splitlines(True)
    last = max(i for i, line in enumerate(lines) if not line.startswith("#"))
    with pytest.warns(MCMCWarning, match="unfinished"):
        run = load([FILES / "stan/shapes_1.csv", edited(tmp_path, "".join(lines[: last - 1]))])
    assert run.present__.sum("draw").values.tolist() == [13, 11]
    assert run.x[1, -2:].isnull().all() and run.x[1, :-2].notnull().all()


def test_a_run_stopped_in_warmup_has_no_kept_draws(tmp_path):
    with pytest.warns(MCMCWarning, match="unfinished"):
        assert load(edited(tmp_path, "".join(SHAPES.splitlines(True)[:52]))).draw.max() == -1


def test_files_come_in_natural_order(tmp_path):
    for number, chain in ((10, 3), (2, 2), (1, 1)):
        shutil.copy(DATA / f"eight_schools/centred_{chain}.csv", tmp_path / f"out_{number}.csv")
    for source in (tmp_path, tmp_path / "out_*.csv", sorted(tmp_path.iterdir())):
        assert load(source).chain.values.tolist() == [1, 2, 3]
    assert load([tmp_path / "out_2.csv", tmp_path / "out_1.csv"]).chain.values.tolist() == [2, 1]
    assert load([tmp_path / "out_2.csv"] * 2).chain.values.tolist() == [1, 2]


def test_variables_brings_statistics_and_marks():
    whole = load(FILES / "stan/shapes_*.csv")
    run = load(FILES / "stan/shapes_*.csv", variables=["zs"])
    assert_same_run(run, mark_present(whole[[n for n in whole if n == "zs" or n.endswith("__")]]))
    with pytest.raises(ValueError, match=r"Unknown variable 'zz'.*'cube'"):
        load(FILES / "stan/shapes_1.csv", variables="zz")


def test_a_lazy_run_notices_that_its_file_was_written_again(tmp_path):
    run = load(edited(tmp_path, SHAPES), chunks={})
    shutil.copy(FILES / "stan/shapes_2.csv", tmp_path / "edited.csv")
    with pytest.raises(OSError, match="rewritten"):
        run.compute()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHAPES.replace("method = sample", "method = variational"), "'variational' method, not a Markov chain"),
        (SHAPES.replace("method = sample", "method = optimize"), "'optimize' method"),
        ("".join(itertools.takewhile(lambda x: x[0] in "#l", SHAPES.splitlines(True))), "has no draws"),
        (SHAPES[:300], "no column names and no draws"),
        (SHAPES.replace(",x,", ",x.999999999,"), r"line 48: Column 'x.999999999' has an index above"),
        (SHAPES.replace(",x,", ",z.real,"), "More than one column is named 'z.real'"),
        (SHAPES.replace(",111,", ",1x1,", 1), "line 49: '1x1' is not a number"),
        (SHAPES.replace(",111,", ",,", 1), "line 49: '' is not a number"),
        (SHAPES.replace(",111,", ",", 1), "line 49 has 36 fields where 37"),
    ],
    ids=range(9),
)
def test_refusals_name_the_file_and_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"edited.csv.*{message}"):
        load(edited(tmp_path, text))


def test_different_models_are_refused():
    with pytest.raises(ValueError, match="different models, centred_model and noncentred_model"):
        load(DATA / "eight_schools")
    with pytest.raises(ValueError, match="different models: only one of them has"):
        load([FILES / "stan/shapes_1.csv", FILES / "stan/rstan.csv"])
    with pytest.raises(ValueError, match="not chains of one run"):
        load([FILES / "stan/shapes_1.csv", FILES / "tables/clean.csv"])


FIT = FILES / "stan/cmdstanpy"


def test_profiles_and_diagnostic_files_beside_the_draws(tmp_path):
    shutil.copytree(FIT, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("quantities*"))
    profile = edited(tmp_path, "name,thread_id,total_time,forward_time\np,1,0.1,0.1\n", "profile.csv")
    assert_same_run(load(tmp_path), load(FIT / "fit_?.csv"))
    assert load(tmp_path).sizes["chain"] == 2
    with pytest.raises(ValueError, match=r"diagnostic_1.csv is Stan's diagnostic file.*unconstrained"):
        load(FIT / "diagnostic_*.csv")
    with pytest.raises(ValueError, match="timings of Stan's profile blocks"):
        load(profile)


def quantities(count):
    return "# stan_version_major = 2\n# method = generate_quantities\ny\n" + "".join(f"{i}\n" for i in range(count))


@pytest.mark.parametrize("chunks", [None, "auto"])
@pytest.mark.parametrize("count", [13, 5])
def test_generated_quantities_join_their_fit(tmp_path, chunks, count):
    assert "warmup_removed__" not in load(edited(tmp_path, quantities(count), "quantities.csv"))
    edited(tmp_path, SHAPES, "fit.csv")
    run = load(tmp_path, chunks=chunks).compute()
    assert run.y.dropna("draw").to_series()[1].to_dict() == {i + 5 - count: i for i in range(count)}
    xr.testing.assert_equal(run.drop_vars("y"), load(FILES / "stan/shapes_1.csv"))
    edited(tmp_path, quantities(7), "quantities.csv")
    with pytest.raises(ValueError, match=r"has 7 rows and .* has 13"):
        load(tmp_path)


def test_generated_quantities_find_their_own_chain():
    run = load([FIT / name for name in ("fit_1.csv", "quantities_2.csv", "quantities_1.csv", "fit_2.csv")])
    np.testing.assert_allclose(run.twice, 2 * run.sigma, rtol=1e-7)


@pytest.mark.parametrize(
    ("old", "new", "setting"),
    [
        ("delta = 0.8", "delta = 0.99", "delta is '0.8' in one and '0.99'"),
        ("num_warmup = 30", "num_warmup = 31", "num_warmup is '30' in one and '31'"),
        ("# data\n#   file = ", "# data\n#   file = other.json ", "data file is .* in one and 'other.json'"),
    ],
)
def test_runs_with_other_settings_are_refused(tmp_path, old, new, setting):
    edited(tmp_path, SHAPES, "a.csv")
    edited(tmp_path, SHAPES.replace(old, new), "b.csv")
    with pytest.raises(ValueError, match=f"different runs: {setting}"):
        load(tmp_path)


def test_early_stan_on_old_windows(tmp_path):
    rows = "lp__,n_divergent__,ratio\n-1,0,0.25\n-1,1,1.#INF\n-1,0,-1.#IND\n-1,0,-1.#INF00e+000\n-1,0,1.#QNAN\n"
    run = load(edited(tmp_path, "# stan_version_major = 2\n" + rows))
    np.testing.assert_array_equal(run.ratio, [[0.25, np.inf, np.nan, -np.inf, np.nan]])
    assert run.divergent__.sum() == 1


def test_a_cmdstanpy_fit():
    import cmdstanpy

    def files(kind):
        return [FIT / f"{kind}_{chain}{end}" for end in (".csv", "_config.json") for chain in (1, 2)]

    fit = cmdstanpy.CmdStanMCMC.from_files(files("fit")[:2], files("fit")[2:])
    run = load(fit)
    assert run.warmup_removed__ == 1 and run.chain.values.tolist() == [1, 2]
    np.testing.assert_array_equal(run.sigma.values.ravel(), fit.stan_variable("sigma"))
    generated = cmdstanpy.CmdStanGQ.from_files(files("quantities")[:2], files("quantities")[2:], previous_fit=fit)
    np.testing.assert_array_equal(load(generated).twice.values.ravel(), generated.stan_variable("twice"))
    xr.testing.assert_equal(load(generated).sigma, run.sigma)


def test_a_fixed_parameter_run_has_no_warmup_whatever_its_header_says(tmp_path):
    settings = "# stan_version_major = 2\n# num_samples = 9\n# num_warmup = 2\n# save_warmup = 1\n"
    with pytest.warns(MCMCWarning, match="unfinished"):
        run = load(edited(tmp_path, settings + "# algorithm = fixed_param\nlp__,y\n0,1\n0,2\n0,3\n"))
    assert run.draw.values.tolist() == [0, 1, 2]


def test_columns_are_matched_by_name_between_chains(tmp_path):
    edited(tmp_path, "# stan_version_major = 2\nlp__,a,b\n0,1,2\n", "1.csv")
    edited(tmp_path, "# stan_version_major = 2\nlp__,b,a\n0,2,1\n", "2.csv")
    assert load(tmp_path).a.values.tolist() == [[1], [1]]


def test_generated_quantities_replace_those_of_the_fit(tmp_path):
    edited(tmp_path, "# stan_version_major = 2\nlp__,y\n0,7\n0,8\n", "fit.csv")
    edited(tmp_path, quantities(2), "quantities.csv")
    assert load(tmp_path).y.values.tolist() == [[0, 1]]


@pytest.mark.parametrize("folder", ["/home/a private/", "C:\\Users\\a private\\"])
def test_settings_and_file_names_are_recorded_without_their_folders(tmp_path, folder):
    for chain in (1, 2):
        text = (DATA / f"eight_schools/centred_{chain}.csv").read_text().replace("= 1981", f"= {chain}")
        text = text.replace("= schools.json", f"= {folder}my data.json").replace("init = 2", f"init = {folder}a.json")
        edited(tmp_path, text, f"fit_{chain}.csv")
    attributes = load(tmp_path).attrs
    expected = {"seed": "1, 2", "num_warmup": 1000, "adapt_delta": "0.8", "metric": "diag_e", "init": "a.json"}
    expected |= {"data_file": "my data.json", "source_files": "fit_1.csv, fit_2.csv"}
    assert expected.items() <= attributes.items() and attributes["created_at"].endswith(" UTC")
    assert "private" not in str(attributes) and tmp_path.name not in str(attributes)
