"""Every result over variants equals that of each run alone."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import xrmcmc
from tests.simulate import labelled_run
from tests.statistics import ARRAYS, JOINT, STEPS, TABLES
from xrmcmc.runs.marks import mark_present

SCHOOLS = ["Choate", "Deerfield", "Andover", "Exeter"]
quiet = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")


@st.composite
def unlike_run(draw):
    length, thinning = draw(st.integers(90, 160)), draw(st.sampled_from([1, 1, 3]))
    schools = SCHOOLS[draw(st.integers(0, 1)) : draw(st.integers(2, 4))]
    run = labelled_run(draw(st.integers(0, 999)), draw(st.integers(2, 4)), length, schools=schools)
    warmup = draw(st.sampled_from(["none", "later labels", "marked", "removed"]))
    run = run.assign_coords(draw=thinning * (run.draw - {"marked": 20, "later labels": -50}.get(warmup, 0)))
    run = run.drop_vars(draw(st.sampled_from([[], ["tau"], ["theta"]])))
    return run.mcmc.warmup(0).data if warmup == "removed" else run


def plain_concat(runs, dim):
    return xr.concat(list(runs.values()), pd.Index(list(runs), name=dim), join="outer")


def concat_of_ours(runs, dim):
    return plain_concat({name: mark_present(run) for name, run in runs.items()}, dim)


JOINS = {
    "combine": ("variant", xrmcmc.combine),
    "concat": ("variant", lambda runs: concat_of_ours(runs, "variant")),
    "renamed": ("model", lambda runs: xrmcmc.combine(runs).rename(variant="model").transpose("draw", ..., "model")),
    "concat by another name": ("model", lambda runs: concat_of_ours(runs, "model")),
    "declared": ("model", lambda runs: xrmcmc.combine(plain_concat(runs, "model"), along="model")),
}
variants = st.lists(unlike_run(), min_size=2, max_size=3).map(lambda runs: dict(zip("bac", runs)))


def assert_arrays_equal_alone(together, runs, dim, call, label):
    for name, run in runs.items():
        alone = call(run.mcmc)
        own = together[name].to_dataset() if dim is None else together.sel({dim: name}, drop=True)
        for key, expected in alone.items():
            labels = {d: expected[d] for d in expected.dims if d in expected.coords}
            ours = own[key].sel(labels).transpose(*expected.dims)
            np.testing.assert_allclose(ours, expected, rtol=1e-9, err_msg=f"{label} {name} {key}")
        assert all(own[key].isnull().all() for key in own if key not in alone)


@quiet
@settings(max_examples=40)
@given(variants, st.sampled_from(list(JOINS)), st.sampled_from(list(STEPS)))
def test_arrays_equal_each_run_alone(runs, join, step):
    dim, stack = JOINS[join]
    together = STEPS[step](stack(runs).mcmc)
    alone = {name: STEPS[step](run.mcmc).data for name, run in runs.items()}
    for label, call in ARRAYS.items():
        if not (label == "running" and "split" in step):
            assert_arrays_equal_alone(call(together), alone, dim, call, label)


@quiet
@settings(max_examples=30)
@given(variants, st.sampled_from([*JOINS, "tree"]), st.sampled_from(list(STEPS)))
def test_tables_equal_each_run_alone(runs, join, step):
    together = STEPS[step]((xr.DataTree.from_dict(runs) if join == "tree" else JOINS[join][1](runs)).mcmc)
    for label, call in TABLES.items():
        table = call(together)
        for name, run in runs.items():
            expected, own = call(STEPS[step](run.mcmc)), table.loc[name]
            assert len(own) == len(expected), label
            pd.testing.assert_frame_equal(own.loc[expected.index, expected.columns], expected, obj=label)
    for label, call in JOINT.items():
        result = call(together)
        ours = [next(iter(child.values())) for child in result.children.values()] if join == "tree" else result
        np.testing.assert_allclose(ours, [call(STEPS[step](run.mcmc)) for run in runs.values()], err_msg=label)


@quiet
@settings(max_examples=15)
@given(variants, st.sampled_from(list(JOINS)), st.sampled_from(list(STEPS)), st.sampled_from([1, -1]))
def test_lazy_variants_equal_each_run_alone(runs, join, step, chunk):
    dim, stack = JOINS[join]
    together = STEPS[step](stack(runs).chunk({dim: chunk, "draw": 200, "school": 2}).mcmc)
    alone = {name: STEPS[step](run.mcmc).data for name, run in runs.items()}
    for label in ("rhat", "mean"):
        assert_arrays_equal_alone(ARRAYS[label](together).compute(), alone, dim, ARRAYS[label], label)


RUNS = {
    "long": labelled_run(0, 4, 300),
    "short": labelled_run(1, 2, 101).drop_vars("tau"),
    "thinned": labelled_run(2, 3, 400).isel(draw=slice(None, None, 4)),
}


def chain_of_calls(draws):
    return draws.warmup().split().rhat()


@pytest.mark.parametrize("join", JOINS)
def test_every_way_of_grouping(join):
    dim, stack = JOINS[join]
    runs = stack(RUNS)
    results = {
        "xarray": runs.groupby(dim).map(lambda group: chain_of_calls(group.mcmc)),
        "ours": chain_of_calls(runs.mcmc.groupby(dim)),
        "sel": xr.concat([chain_of_calls(runs.sel({dim: name}).mcmc) for name in RUNS], dim),
    }
    for label, result in results.items():
        assert_arrays_equal_alone(result, RUNS, dim, chain_of_calls, label)
    assert_arrays_equal_alone(chain_of_calls(xr.DataTree.from_dict(RUNS).mcmc), RUNS, None, chain_of_calls, "tree")


@pytest.mark.parametrize("dim", ["variant", "model"])
def test_each_group_of_an_unmarked_concat_gives_its_own_numbers_but_does_not_pass(dim):
    runs = plain_concat(RUNS, dim)
    with pytest.warns(xrmcmc.MCMCWarning, match=r"NaN in every variable were left out.*combine\(data, along="):
        for data in (runs, runs[["mu"]]):
            result = data.groupby(dim).map(lambda group: chain_of_calls(group.mcmc))
            np.testing.assert_array_equal(
                result.mu.sel({dim: list(RUNS)}), [chain_of_calls(run.mcmc).mu for run in RUNS.values()]
            )
    for step in STEPS.values():
        report = step(runs.sel({dim: "short"}).mcmc).check(min_ess=0, max_rhat=9, excellent_rhat=9)
        assert not report.ok and "empty draws" in report.headline
    declared = xrmcmc.combine(runs, along=dim)
    assert declared.mcmc.check(min_ess=0, max_rhat=9, excellent_rhat=9).ok
    assert ("short", "tau") not in declared.mcmc.summary().index


@quiet
@given(variants, st.sampled_from(list(STEPS)))
def test_an_unmarked_concat_along_variant_gives_each_runs_own_numbers(runs, step):
    together = STEPS[step](plain_concat(runs, "variant").mcmc)
    alone = {name: STEPS[step](run.mcmc).data for name, run in runs.items()}
    for label in ("rhat", "mean"):
        assert_arrays_equal_alone(ARRAYS[label](together), alone, "variant", ARRAYS[label], label)


def test_an_unmarked_concat_under_another_name_says_how_to_declare_it():
    with pytest.warns(xrmcmc.MCMCWarning, match=r"NaN or infinite.*combine\(data, along='model'\)"):
        plain_concat({name: RUNS[name] for name in ("long", "short")}, "model").mcmc.mean()


def test_runs_of_one_shape_are_not_pooled_under_any_name():
    runs = {name: labelled_run(seed).assign(log_lik=lambda d: -(d.theta**2) / 10) for seed, name in enumerate("ab")}
    together = concat_of_ours(runs, "model").mcmc
    assert together.loo().elpd.sel(model="b") == runs["b"].mcmc.loo().elpd
    pd.testing.assert_frame_equal(together.corr().loc["b"], runs["b"].mcmc.corr())


def test_a_variable_keeps_each_variants_warmup_mark():
    runs = {"kept": RUNS["long"].mcmc.warmup(0).data, "raw": RUNS["short"]}
    expected = [run.mcmc.warmup().mean().mu for run in runs.values()]
    np.testing.assert_array_equal(xrmcmc.combine(runs).mu.mcmc.warmup().mean(), expected)


def test_pandas_groupby():
    frame = xrmcmc.combine(RUNS).mcmc.to_dataframe().reset_index()
    table = frame.groupby("variant").apply(lambda g: g.mcmc.warmup().summary())
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(frame.mcmc.warmup().summary()), check_like=True)
    np.testing.assert_allclose(table.loc["thinned"], RUNS["thinned"].mcmc.warmup().summary())


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("place", [(0, 50), (1, -1)])
def test_a_samplers_nan_among_the_padding(join, place):
    _, stack = JOINS[join]
    runs = {**RUNS, "short": RUNS["short"].copy(deep=True)}
    runs["short"].theta[(*place, 1)] = np.nan
    with pytest.warns(xrmcmc.MCMCWarning, match=r"in theta\[Deerfield\] in short, so"):
        table = stack(runs).mcmc.warmup().summary()
    assert table.index[table.isna().any(axis=1)].tolist() == [("short", "theta[Deerfield]")]
    assert stack(runs).mcmc.check().table.index[0] == ("short", "theta[Deerfield]")


def test_an_element_that_is_all_nan_is_absent_like_one_that_a_variant_lacks():
    runs = xrmcmc.combine({**RUNS, "broken": RUNS["long"].assign(tau=lambda d: d.tau * np.nan)})
    report = runs.mcmc.check(min_ess=20)
    assert report.ok and report.headline.endswith(", 2 absent.")
    assert [(f.variant, f.details) for f in report.findings if f.kind == "absent"] == [
        ("short", {"elements": ["tau"]}),
        ("broken", {"elements": ["tau"]}),
    ]
    assert not {("broken", "tau"), ("short", "tau")} & set(report.table.index)
    assert "Absent, being NaN in every draw: tau in short, tau in broken." in repr(runs.mcmc.summary())
    strict = runs.mcmc.check(min_ess=20, absent="fail").variants
    assert strict == {"long": True, "short": False, "thinned": True, "broken": False}


def test_one_name_with_two_shapes_needs_a_tree():
    runs = {"pooled": RUNS["long"].assign(theta=lambda d: d.mu), "unpooled": RUNS["long"]}
    with pytest.raises(ValueError, match=r"'theta'.*DataTree"):
        xrmcmc.combine(runs)
    tree = xr.DataTree.from_dict(runs)
    assert tree.mcmc.select("theta").summary().index.tolist()[:2] == [
        ("pooled", "theta"),
        ("unpooled", "theta[Choate]"),
    ]
    assert tree.mcmc.check(min_ess=50).variants == {"pooled": True, "unpooled": True}


def test_a_tree_may_hold_combined_runs():
    tree = xr.DataTree.from_dict({"several": xrmcmc.combine(RUNS), "one": RUNS["short"]})
    np.testing.assert_array_equal(tree.mcmc.summary().loc["several/short"], tree.mcmc.summary().loc["one"])
    assert list(tree.mcmc.check().variants) == ["several/long", "several/short", "several/thinned", "one"]


def test_saving_an_arviz_tree_keeps_every_group(tmp_path):
    tree = xr.DataTree.from_dict({"posterior": RUNS["long"], "prior": RUNS["short"]})
    tree.mcmc.save(tmp_path / "tree.nc")
    with xr.open_datatree(tmp_path / "tree.nc") as saved:
        np.testing.assert_array_equal(saved["prior"].mu, RUNS["short"].mu)


def test_a_tree_warns_once_per_kind():
    tree = xr.DataTree.from_dict({name: run.isel(draw=slice(5)) for name, run in RUNS.items()})
    with pytest.warns(xrmcmc.MCMCWarning, match="In 'long'.*too short.*'short', 'thinned'") as caught:
        tree.mcmc.ess()
    assert len(caught) == 1


def test_groups_by_a_coordinate_never_pool_runs():
    runs = xrmcmc.combine(RUNS, coords={"prior": {"short": "narrow", "long": "wide", "thinned": "wide"}})
    grouped = runs.mcmc.groupby("prior").warmup()
    assert grouped.summary().index.names == ["prior", "variant", "parameter"]
    np.testing.assert_array_equal(grouped.summary().loc["wide"].loc["thinned"], RUNS["thinned"].mcmc.warmup().summary())
    assert grouped.split().rhat().mu.sel(prior="narrow") == chain_of_calls(RUNS["short"].mcmc).mu
    by_xarray = runs.groupby("prior").map(lambda group: chain_of_calls(group.mcmc))
    assert_arrays_equal_alone(by_xarray, RUNS, "variant", chain_of_calls, "prior")


def test_groups_of_chains():
    run = RUNS["long"].assign_coords(start=("chain", ["low", "high", "low", "low"]))
    result = run.mcmc.groupby("start").warmup().rhat()
    assert result.mu.sel(start="low") == run.isel(chain=[0, 2, 3]).mcmc.warmup().rhat().mu
    np.testing.assert_allclose(run.mcmc.groupby("chain").mean().mu, run.mu.mean("draw"))


def test_deriving_from_a_parameter_that_a_variant_lacks_gives_nan():
    means = xrmcmc.combine(RUNS).mcmc.derive(large=lambda d: d.tau > 1).mean().large
    np.testing.assert_allclose(means, [(RUNS["long"].tau > 1).mean(), np.nan, (RUNS["thinned"].tau > 1).mean()])


def test_variants_save_and_come_back(tmp_path):
    for name, run in RUNS.items():
        run.assign_attrs(note=name).mcmc.save(tmp_path / f"{name}.nc")
    runs = xrmcmc.combine([tmp_path / f"{name}.nc" for name in RUNS], prior=["a", "b", "a"])
    for together in (runs, xr.DataTree.from_dict(RUNS)):
        together.mcmc.save(tmp_path / "all.nc")
        xr.testing.assert_identical(xrmcmc.load(tmp_path / "all.nc"), together)
