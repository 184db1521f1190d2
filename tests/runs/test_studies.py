"""Studies: factors, runs that are combined already, folders of archives, and unlike draw labels."""

from collections import namedtuple
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.benchmarks.harness import peak_megabytes
from tests.simulate import labelled_run
from tests.statistics import STEPS, TABLES
from xrmcmc.runs.variants.each import as_alone
from xrmcmc.runs.variants.keys import keys_of

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
FACTORS = ["prior", "n"]
RUNS = {
    key: labelled_run(seed, 2 + seed % 2, 60 + 10 * seed).assign(log_lik=lambda d: -(d.theta**2) / 10)
    for seed, key in enumerate(product(["wide", "narrow"], [10, 20]))
}
STUDY = xrmcmc.combine(RUNS, factors=FACTORS)


def same(first, second):
    pd.testing.assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), check_index_type=False)


def stored(folder, runs=RUNS):
    for number, (key, run) in enumerate(zip(keys_of(runs, FACTORS), runs.values())):
        run.assign_attrs(key.attributes).mcmc.save(folder / f"{number}.nc")
    return folder


@pytest.mark.parametrize("name", TABLES)
def test_every_table_is_indexed_by_the_keys(name):
    table = TABLES[name](STUDY.mcmc)
    assert table.index.names[:3] == [*FACTORS, "parameter"]
    for key, run in RUNS.items():
        same(table.xs(key, level=FACTORS), TABLES[name](run.mcmc))


def test_named_tuples_name_their_factors():
    Key = namedtuple("Key", FACTORS)
    xr.testing.assert_identical(xrmcmc.combine({Key(p, np.int64(n)): run for (p, n), run in RUNS.items()}), STUDY)
    assert STUDY.variant[1] == "prior=wide, n=20" and STUDY.n.values.tolist() == [10, 20, 10, 20]


def test_factors_survive_steps_files_and_tables_of_draws(tmp_path):
    STUDY.mcmc.save(tmp_path / "all.nc")
    expected = STUDY.mcmc.summary()
    forms = [STUDY.mcmc.to_dataframe(form=form) for form in ("wide", "long")]
    for data in (xrmcmc.load(tmp_path / "all.nc"), xrmcmc.combine(STUDY), xrmcmc.combine(tmp_path), *forms):
        same(data.mcmc.summary(), expected)
    forms[0].to_csv(tmp_path / "all.csv")
    same(xrmcmc.load(tmp_path / "all.csv").mcmc.summary().droplevel("variant"), expected)
    for step in STEPS.values():
        assert step(STUDY.mcmc).summary().index.names == [*FACTORS, "parameter"]
    for (prior, n), rows in forms[0].groupby(FACTORS):
        same(rows.mcmc.summary(), RUNS[prior, n].mcmc.summary())


def test_named_variants_keep_their_name_before_their_factors():
    runs = xrmcmc.combine(dict(zip("abcd", RUNS.values())), scale=[1, "flat", 2.5, None])
    table = runs.mcmc.summary()
    assert table.index.names == ["variant", "scale", "parameter"] and table.index[-6][:2] == ("c", 2.5)
    assert xrmcmc.compare(runs).loc["b", "scale"] == "flat"


def test_the_names_come_back_when_the_factors_no_longer_tell_the_runs_apart():
    assert STUDY.drop_vars("n").mcmc.summary().index.names == ["variant", "prior", "parameter"]


def test_a_factor_may_repeat_a_number_among_the_data():
    runs = xrmcmc.combine({key: run.assign(n=key[1]) for key, run in RUNS.items()}, factors=FACTORS)
    xr.testing.assert_identical(runs, STUDY)


def test_groupby_several():
    table = STUDY.mcmc.groupby(["n", "prior"]).warmup().summary()
    same(table, STUDY.mcmc.warmup().summary().swaplevel(0, 1))
    assert STUDY.mcmc.groupby("n").summary().index.names == ["n", "prior", "parameter"]
    run = labelled_run(chains=6).assign_coords(start=("chain", list("aabbbb")), step=("chain", [1, 1, 1, 1, 2, 2]))
    table = run.mcmc.groupby(["start", "step"]).summary()
    assert table.index.droplevel("parameter").unique().tolist() == [("a", 1), ("b", 1), ("b", 2)]
    same(table.loc["b", 2], run.isel(chain=[4, 5]).mcmc.summary())


def test_runs_that_are_combined_already():
    halves = {p: xrmcmc.combine({n: RUNS[p, n] for n in (10, 20)}, factors="n") for p in ("wide", "narrow")}
    xr.testing.assert_identical(xrmcmc.combine(halves, factors="prior"), STUDY)
    pieces = [STUDY.isel(variant=[0, 1]), STUDY.isel(variant=2), STUDY.isel(variant=[3])]
    xr.testing.assert_identical(xrmcmc.combine(pieces), STUDY)
    mixed = xrmcmc.combine({"old": halves["wide"], "new": RUNS["narrow", 10]})
    assert mixed.variant.values.tolist() == ["old/n=10", "old/n=20", "new"]
    same(mixed.mcmc.summary().loc["new"].droplevel("n"), RUNS["narrow", 10].mcmc.summary())


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        (RUNS, {}, "Say what the parts of the key"),
        (RUNS, {"factors": ["prior"]}, "2 parts, for 1 factor"),
        (RUNS, {"factors": ["prior", "chain"]}, "cannot name a factor"),
        (RUNS, {"factors": ["prior", "mu"]}, "already a variable"),
        ({1: RUNS["wide", 10], "1": RUNS["wide", 20]}, {"factors": "n"}, "would be called 'n=1'"),
        ({(range(2),): RUNS["wide", 10]}, {"factors": "n"}, "text, numbers or None"),
        ({5: STUDY}, {"factors": "n"}, "already have the factor 'n'"),
        ([STUDY, STUDY], {}, "More than one run would be called"),
        (list(RUNS.values()), {}, "need names"),
        (STUDY, {"factors": FACTORS}, "parts of a dict's keys"),
    ],
)
def test_keys_that_are_unclear_are_refused(runs, options, message):
    with pytest.raises(ValueError, match=message):
        xrmcmc.combine(runs, **options)


def test_compare_shows_the_factors():
    table = xrmcmc.compare(STUDY)
    assert table.columns[:2].tolist() == FACTORS
    for name, row in table.iterrows():
        assert name == f"prior={row.prior}, n={row.n}" and row.elpd == RUNS[row.prior, row.n].mcmc.loo().elpd


def test_a_folder_remembers_the_keys(tmp_path):
    xr.testing.assert_equal(
        xrmcmc.combine(stored(tmp_path)).drop_vars("variant_record__"), STUDY.drop_vars("variant_record__")
    )
    lazy = xrmcmc.combine(tmp_path, chunks="auto")
    assert lazy.theta.chunks is not None
    same(lazy.mcmc.summary(), STUDY.mcmc.summary())
    with pytest.raises(ValueError, match="different models"):
        xrmcmc.load([tmp_path / "0.nc", tmp_path / "2.nc"])
    for number in (0, 1, 2):
        (tmp_path / f"{number}.nc").unlink()
    (tmp_path / "0.nc.unfinished").mkdir()
    (tmp_path / "0.nc.unfinished" / "header.nc").touch()
    with pytest.warns(xrmcmc.MCMCWarning, match="Left out 0.nc, whose sampling is unfinished"):
        assert xrmcmc.combine(tmp_path).variant.values.tolist() == ["prior=narrow, n=20"]


@pytest.mark.parametrize("chunks", ["auto", {"draw": 25}])
def test_lazy_runs_are_padded_like_others(chunks, tmp_path):
    runs = {
        ("a", 1): labelled_run(0, 2, 30, schools=["x", "y", "z"]).assign(k=lambda d: (d.mu > 3).astype(int)),
        ("a", 2): labelled_run(1, 3, 40, schools=["z", "w", "x"]).assign(up=lambda d: d.mu > 3).drop_vars("tau"),
    }
    eager = xrmcmc.combine(stored(tmp_path, runs))
    expected = xr.concat([run.theta for run in runs.values()], "variant", join="outer").sel(school=list("xyzw"))
    np.testing.assert_array_equal(eager.theta, expected)
    xr.testing.assert_identical(xrmcmc.combine(tmp_path, chunks=chunks).compute(), eager)


def test_a_lazy_study_has_a_small_graph_and_reads_what_was_there_when_it_was_combined(tmp_path, monkeypatch):
    with xr.set_options(file_cache_maxsize=1):
        lazy = xrmcmc.combine(stored(tmp_path), chunks="auto")
    with monkeypatch.context() as patch:
        patch.setattr("netCDF4.Dataset", None)  # Opening each archive again for each variable is too slow.
        assert len(lazy.theta.data.dask) == 1 and lazy.theta.variable.equals(STUDY.theta.variable)
    (tmp_path / "1.nc").write_bytes((tmp_path / "3.nc").read_bytes())
    with pytest.raises(OSError, match=r"1\.nc has been replaced"):
        lazy.mcmc.summary()


def unlike(number):
    run = labelled_run(number, 2, 80 + number)
    return run.assign_coords(draw=np.where(run.draw < 10, run.draw - 10, 1000 * number + run.draw) * (1 + number % 3))


@pytest.mark.parametrize("step", STEPS)
def test_unlike_draw_labels_do_not_multiply_the_size(step):
    runs = {f"v{number}": unlike(number) for number in range(4)}
    together = xrmcmc.combine(runs)
    assert together.sizes["draw"] == 83
    for name in ("v1", "v3"):
        alone = STEPS[step](runs[name].mcmc)
        same(STEPS[step](together.mcmc).summary().loc[name], alone.summary())
        own = as_alone(STEPS[step](together.mcmc).data.sel(variant=name))
        np.testing.assert_array_equal(own.draw, alone.data.draw)
    again = xrmcmc.combine({"one": together.sel(variant="v1"), "other": runs["v1"]})
    np.testing.assert_array_equal(again.draw, runs["v1"].draw)


def test_draw_labels_that_mostly_agree_are_kept():
    run = labelled_run()
    together = xrmcmc.combine(
        {"all": run, "thinned": run.isel(draw=slice(None, None, 4)), "late": run.isel(draw=slice(99, None))}
    )
    assert "own_draw__" not in together.coords and together.mu.sel(variant="late", draw=100, chain=0) == run.mu[0, 100]


def test_weights_are_not_lent_to_an_unweighted_run():
    run = RUNS["wide", 10]
    runs = {"weighted": run.mu.mcmc.reweight(0.5 * run.mu).data, "plain": run.mu}
    assert xrmcmc.combine(runs).mcmc.mean().mu.values.tolist() == [each.mcmc.mean() for each in runs.values()]


@pytest.mark.parametrize("several", [False, True])
def test_the_long_form_is_the_wide_one_melted_and_takes_little_memory(several):
    runs = {n: labelled_run(n, 4, 500 - n, schools=range(100)) for n in (0, 9)}
    data = xrmcmc.combine(runs, factors="n") if several else runs[0]
    long, wide = data.mcmc.to_dataframe(form="long"), data.mcmc.to_dataframe()
    keys = [*wide.index.names, "parameter"]
    melted = wide.melt(ignore_index=False, var_name="parameter").reset_index()
    assert long.columns.tolist() == [*keys, "value"]
    assert len(long) == len(melted) == len(long.merge(melted, on=[*keys, "value"]))
    assert peak_megabytes(lambda: data.mcmc.to_dataframe(form="long")) < (3.2 if several else 2.4) * data.nbytes / 1e6


def test_a_factor_may_have_the_name_of_a_figure_of_loo():
    study = xrmcmc.combine(RUNS, factors=["se", "p"])
    assert study.mcmc.loo()["p"].values.tolist() == STUDY.mcmc.loo()["p"].values.tolist()
    assert xrmcmc.compare(study)["p"].tolist() == xrmcmc.compare(STUDY)["p"].tolist()
