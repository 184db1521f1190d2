"""`sel`, `isel`, `pipe`, `select` of elements, `extract` and stacked draws, which must keep what `check` needs."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.io import FILES
from tests.simulate import labelled_run
from xrmcmc.runs.marks import mark_present, mark_warmup_removed

pytestmark = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
LENIENT = {"min_ess": 0, "max_rhat": 2, "excellent_rhat": 2}
PLAIN = labelled_run(draws=100).assign(y=("school", [1.0, 2, 3]), log_lik=lambda d: -(d.theta**2) / 10)
GOOD = mark_present(mark_warmup_removed(PLAIN.assign(divergent__=PLAIN.mu > 99)))
SHORT = GOOD.isel(chain=[0, 1], draw=slice(60))
STUDY = xrmcmc.combine({("wide", 1): GOOD, ("wide", 2): SHORT, ("narrow", 2): GOOD}, factors=["prior", "n"])
FAULTY = {
    "divergences": GOOD.assign(divergent__=GOOD.divergent__ | ((GOOD.chain == 0) & (GOOD.draw == 99))),
    "missed_mode": GOOD.assign(missed_mass__=0.5),
    "high_pareto_k": GOOD.assign(pareto_k__=2.0),
}
STEPS = {
    "sel": lambda d: d.sel(school="Choate", chain=0, drop=True),
    "isel": lambda d: d.isel(draw=slice(50, None)),
    "item": lambda d: d["mu"],
    "items": lambda d: d[["mu", "theta[Choate]"]],
    "exclude": lambda d: d.select(exclude=["tau", "divergent__"]),
    "pipe array": lambda d: d.pipe(lambda run: run.mu),
    "pipe drop": lambda d: d.pipe(
        lambda run: run.drop_vars(["divergent__", "missed_mass__", "pareto_k__"], errors="ignore")
    ),
    "pipe nothing left": lambda d: d.pipe(lambda run: (run * 0).assign(mu=run.mu)),
    "pipe compare": lambda d: d.pipe(lambda run, limit: run[["mu"]] > limit, 3),
    "extract": lambda d: d.extract().mcmc,
    "stack": lambda d: d.data.stack(sample=["chain", "draw"]).mcmc,
    "relabel": lambda d: d.relabel(by="theta"),
}


def same(first, second):
    pd.testing.assert_frame_equal(first.summary(), second.summary())


@pytest.mark.parametrize("step", STEPS)
def test_no_step_loses_a_fault_or_a_mark(step):
    report = STEPS[step](xrmcmc.combine({**FAULTY, "good": SHORT}).mcmc).check(**LENIENT)
    assert {(f.variant, f.kind) for f in report.findings if f.role == "problem"} == {(kind, kind) for kind in FAULTY}
    for kind, run in FAULTY.items():
        draws = STEPS[step](run.mcmc)
        assert kind in [finding.kind for finding in draws.check(**LENIENT).findings]
    assert draws.warmup().data.sizes["draw"] == (50 if step == "isel" else 100)


def test_sel_and_isel_choose_as_xarray_does():
    same(
        GOOD.mcmc.sel({"school": ["Andover"]}, draw=slice(10, 69)),
        GOOD.sel(school=["Andover"], draw=slice(10, 69)).mcmc,
    )
    same(GOOD.mcmc.sel(chain=1.2, method="nearest"), GOOD.isel(chain=1).mcmc)
    same(STUDY.mcmc.isel(variant=1), SHORT.mcmc)
    array = GOOD.theta.mcmc.sel(school="Choate").warmup()
    assert isinstance(array.data, xr.DataArray) and array.data.shape == (4, 100)


def test_cutting_off_marked_warmup_leaves_the_rest_known_to_be_kept():
    run = PLAIN.assign_coords(draw=np.arange(-20, 80))
    assert run.mcmc.sel(draw=slice(0, None)).warmup().data.sizes["draw"] == 80
    assert run.mcmc.extract().mcmc.warmup().data.sizes["draw"] == 80


def test_sel_by_factors():
    assert STUDY.mcmc.sel(prior="wide", n=[2]).summary().index[0] == ("wide", 2, "mu")
    assert STUDY.mcmc.groupby("n").sel(n=slice(2, None)).data.prior.values.tolist() == ["wide", "narrow"]
    with pytest.raises(ValueError, match=r"Unknown prior 'flat'\. Choose from 'wide', 'narrow'"):
        STUDY.mcmc.sel(prior="flat")


def test_sel_goes_by_each_variants_own_draw_labels():
    runs = {"a": GOOD, "b": GOOD.assign_coords(draw=GOOD.draw * 7 + 1000)}
    means = xrmcmc.combine(runs).mcmc.sel(draw=slice(50, 1300)).mean().mu
    assert means.values.tolist() == [run.sel(draw=slice(50, 1300)).mcmc.mean().mu for run in runs.values()]


def test_sel_in_a_tree():
    tree = xr.DataTree.from_dict({"a": GOOD, "b": SHORT.drop_dims("school")}).mcmc
    same(tree.sel(variant="a", school="Choate"), GOOD.mcmc.sel(school="Choate"))
    assert tree.isel(school=[0]).summary().index.tolist()[2:4] == [("a", "theta[Choate]"), ("b", "mu")]
    assert tree.pipe(lambda run: run.mu).summary().index.tolist() == [("a", "mu"), ("b", "mu")]
    assert tree.select("theta[Choate]").summary().index.tolist() == [("a", "theta[Choate]")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.sel(shcool="Choate"), "Unknown dimension or coordinate 'shcool'"),
        (lambda d: d.isel(draw=xr.DataArray([1, 2], dims="chain")), "would mix up the draws"),
        (lambda d: d.isel(draw=[]), "no draws"),
        (lambda d: d.pipe(lambda run: run.mu.isel(draw=slice(9))), "cannot be put back"),
        (lambda d: d.reweight(lambda run: run.mu).pipe(lambda run: run**2), "changed 'log_weight__'"),
        (lambda d: d.pipe(lambda _: FAULTY["divergences"].copy(deep=True)), "changed 'divergent__'"),
        (lambda d: d["theta[0]"], r"Unknown element 'theta\[0\]'. Choose from 'theta\[Choate\]'"),
        (lambda d: d.select(exclude="thetaa"), "Unknown variable"),
        (lambda d: d.select("mu", exclude="mu"), "leaves nothing"),
        (lambda d: d.extract(401), "only 400 kept draws"),
        (lambda d: d.extract().isel(sample=[0, 0, 1]).mcmc.mean(), "more than once"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(GOOD.mcmc)


def test_pipe_keeps_weights_and_passes_other_results_on():
    weighted = GOOD.mcmc.reweight(lambda run: 0.5 * run.mu)
    assert weighted.pipe(lambda run: run * 2).mean().mu == pytest.approx(2 * weighted.mean().mu.item())
    assert weighted.pipe(lambda run: run.mu).mean().mu == weighted.mean().mu
    same(weighted.pipe(lambda run: run.mcmc.resample(seed=1)), weighted.resample(seed=1))
    assert GOOD.mcmc.pipe(lambda run, name: run.sizes[name], name="chain") == 4


def test_other_xarray_methods_point_to_data():
    with pytest.raises(AttributeError, match=r"use \.data\.rename, and then \.mcmc"):
        GOOD.mcmc.warmup().rename(mu="m")
    with pytest.raises(AttributeError, match=r"\.data\['mu'\]"):
        _ = GOOD.mcmc.mu
    with pytest.raises(TypeError, match="not iterable"):
        list(GOOD.mcmc)
    same(pickle.loads(pickle.dumps(copy.copy(GOOD.mcmc))), GOOD.mcmc)


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_elements_in_any_spelling(chunks):
    run = xrmcmc.load(FILES / "stan/shapes_*.csv", chunks=chunks)
    whole, wanted = run.mcmc.summary(), ["cube[2,1,2]", "cube[1,2,1]"]
    for names in (wanted, ["cube.2.1.2", "cube[1, 2, 1]"], ["cube.2..1..2.", "cube[1][2][1]"]):
        pd.testing.assert_frame_equal(run.mcmc.select(*names).summary(), whole.loc[wanted])
    rest = run.mcmc.select(exclude=["cube.2.1.2", "lp__"])
    pd.testing.assert_frame_equal(rest.summary(), whole.drop(["cube[2,1,2]", "lp__"]))
    pd.testing.assert_frame_equal(rest["cube.1.2.1"].summary(), whole.loc[wanted[1:]])


def test_an_element_leaves_its_neighbours_whole():
    chosen = STUDY.mcmc.select("theta[Andover]", "log_lik", "theta[Choate]")
    assert chosen.data.theta_element.values.tolist() == ["Andover", "Choate"] and chosen.data.y.sizes["school"] == 3
    xr.testing.assert_equal(STUDY.mcmc.select(exclude="theta[Choate]").loo(), STUDY.mcmc.loo())


def test_extract_gives_whole_draws_and_says_where_they_came_from():
    some = GOOD.mcmc.extract(150, seed=1)
    assert some.theta.dims == ("sample", "school") and some.indexes["sample"].is_unique and some.y.dims == ("school",)
    for name in ("mu", "theta"):
        np.testing.assert_array_equal(some[name], GOOD[name].values[some.chain, some.draw])
    xr.testing.assert_identical(some, GOOD.mcmc.extract(150, seed=1))
    assert some.mcmc.mean().mu == pytest.approx(some.mu.mean().item()) and not some.equals(
        GOOD.mcmc.extract(150, seed=2)
    )
    xr.testing.assert_equal(GOOD.mu.mcmc.extract(150, seed=1), some.mu)


@pytest.mark.parametrize("lazy", [False, True])
def test_extract_of_unlike_variants(lazy):
    study = STUDY.chunk() if lazy else STUDY
    every, some = study.mcmc.extract(), study.mcmc.extract(30, seed=1)
    assert every.mu.count("sample").values.tolist() == [400, 120, 400] and some.mu.notnull().all()
    np.testing.assert_array_equal(some.mu[1], SHORT.mcmc.extract(30, seed=1).mu)
    same(every.mcmc, STUDY.mcmc)
    same(every.isel(variant=1).mcmc, SHORT.mcmc)


def test_extract_spends_the_weights():
    weighted = GOOD.mcmc.reweight(lambda run: run.mu)
    assert weighted.mean().mu > GOOD.mu.mean() + 0.5
    assert weighted.extract(2000, seed=1).mu.mean() == pytest.approx(weighted.mean().mu.item(), abs=0.02)


@pytest.mark.slow
def test_what_arviz_extracts():
    arviz = pytest.importorskip("arviz")
    tree = GOOD.mcmc.to_datatree()
    tree = tree if int(arviz.__version__[0]) else arviz.InferenceData(posterior=tree["posterior"].to_dataset())
    same(arviz.extract(tree).mcmc, GOOD.mcmc)
    some = arviz.extract(tree, var_names="mu", num_samples=200)
    assert some.mcmc.mean() == pytest.approx(some.mean().item())
    assert "without the sampler's statistics" in arviz.extract(tree).mcmc.check(**LENIENT).headline


def test_stacked_draws_do_not_explain_a_dead_chain_or_lose_their_weights():
    dead = PLAIN[["mu"]].where((PLAIN.chain > 0) | (PLAIN.draw < 50)).stack(sample=["chain", "draw"])
    for pooled in (dead, dead.isel(sample=slice(-5))):
        assert "empty draws" in pooled.mcmc.check(**LENIENT).headline
    weighted = GOOD.mcmc.reweight(lambda run: run.mu).data.stack(sample=["chain", "draw"]).isel(sample=slice(-5))
    with pytest.raises(ValueError, match="left 'log_weight__' behind"):
        weighted.mu.mcmc.mean()
