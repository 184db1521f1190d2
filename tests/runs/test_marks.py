"""The rules of a run: what counts runs, what is padding, what is absent, and what is warm-up."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import xrmcmc
from tests.simulate import ar1, labelled_run, run_of
from xrmcmc.runs.variants.each import as_alone

quiet = pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
GOOD = labelled_run(draws=1000, phi=0.1)


def ours(seed=0, draws=400, shift=0.0, chains=4, sites=3, **options):
    """As a reader gives it. The first quarter is `shift` too high."""
    values = ar1(seed, (chains, draws, 1 + sites), 0.1)
    values[:, : draws // 4] += shift
    return xrmcmc.from_arrays({"mu": values[..., 0], "t": values[..., 1:]}, dims={"t": "k"}, **options)


def concat(runs, dim):
    return xr.concat(list(runs.values()), pd.Index(list(runs), name=dim), join="outer")


def or_refused(call):
    try:
        return call()
    except ValueError as error:
        assert "Dataset" in str(error)
        return None


@pytest.mark.parametrize("where", [{"chain": 2}, {"draw": slice(700, 750)}, {"chain": 1, "draw": slice(900, None)}])
@pytest.mark.parametrize(
    "change",
    [
        lambda run: run,
        lambda run: run.sel(school="Choate"),
        lambda run: run.assign_coords(year=2020),
        lambda run: run.mu,
        lambda run: run.chunk(school=1),
        lambda run: run.mcmc.warmup().thin(7).data,
        lambda run: run.mcmc.select("mu").split().data,
        lambda run: run.mcmc.derive(up=lambda d: d.mu > 3).select("up").data,
        lambda run: run.to_dataframe(),
        lambda run: run.mcmc.to_dataframe(),
        lambda run: xrmcmc.combine({"a": run, "b": GOOD}).sel(variant="a"),
        lambda run: xr.DataTree.from_dict({"posterior": run}),
    ],
)
@quiet
def test_empty_chains_and_draws_never_pass(where, change):
    run = GOOD.copy(deep=True)
    run.loc[where] = np.nan
    report = change(run).mcmc.check(min_ess=10)
    assert (
        not report.ok and report.headline.startswith("Failed: empty draws.") and "combine(data, along=" in str(report)
    )


def test_empty_draws_are_left_out_with_one_warning():
    run = GOOD.where(GOOD.chain != 2)
    with pytest.warns(xrmcmc.MCMCWarning, match="left out: chain 2 is all NaN") as caught:
        table = run.mcmc.summary()
    assert len(caught) == 1
    pd.testing.assert_frame_equal(table, GOOD.drop_sel(chain=2).mcmc.summary())
    assert "present__" not in xrmcmc.from_arviz(xr.DataTree.from_dict({"posterior": run}))


@pytest.mark.parametrize("change", [lambda d: d, lambda d: d.transpose("school", ...), lambda d: d.chunk(school=1)])
@pytest.mark.parametrize("whole", [True, False])
def test_an_element_that_is_nan_in_every_draw_is_absent(change, whole):
    run = GOOD.assign(theta=GOOD.theta.where(GOOD.school != "Choate"))
    draws = change(run if whole else run.theta).mcmc
    report = draws.check()
    assert report.ok and report.headline.endswith(", 1 absent.") and "theta[Choate]" in report.notes[0]
    assert "theta[Choate]" not in draws.summary().index and not draws.check(absent="fail").ok


def test_a_run_with_nothing_left_fails():
    assert "nothing to judge" in GOOD.mcmc.derive(x=GOOD.mu * np.nan).select("x").check().headline
    assert not GOOD[["mu"]].assign(lp__=GOOD.mu, mu=GOOD.mu * np.nan).mcmc.check().ok


def test_an_element_that_died_in_warmup_is_not_absent():
    run = ours(warmup=50)
    assert run.assign(mu=run.mu.where(run.draw < -10)).mcmc.check().table.loc["mu", "status"] == "failed"


@pytest.mark.parametrize(
    "join",
    [
        lambda runs: xrmcmc.combine({name: run.chunk() for name, run in runs.items()}),
        lambda runs: xrmcmc.combine(runs).rename(tau="sigma"),
        lambda runs: xrmcmc.combine(runs)[["mu", "tau"]],
        lambda runs: xrmcmc.combine(runs).mcmc.derive(x=lambda d: d.mu + 1).data,
        lambda runs: xrmcmc.combine(runs).mcmc.to_dataframe(),
    ],
)
def test_a_variant_with_an_absent_parameter_gets_its_own_verdict(join):
    runs = {"whole": GOOD, "less": GOOD.isel(draw=slice(800)).assign(tau=lambda d: d.tau * np.nan)}
    report = join(runs).mcmc.check()
    assert report.variants == {"whole": True, "less": runs["less"].mcmc.check().ok}
    assert [finding.variant for finding in report.findings if finding.kind == "absent"] == ["less"]


def test_the_order_of_dimensions_does_not_make_runs():
    values = ar1(0, (4, 300, 5, 2)) / 9
    run = xr.Dataset(
        {"log_lik": (("chain", "draw", "obs", "t"), values), "u": (("chain", "draw", "obs"), values[..., 0])}
    )
    assert run.transpose("obs", ...).mcmc.loo().elpd == run.mcmc.loo().elpd


def two_chains():
    rng = np.random.default_rng(0)
    parts = [
        pd.DataFrame({"chain": c, "draw": range(n), "x": rng.normal(m, 1, n)})
        for c, n, m in ((1, 2001, 0), (2, 801, 5))
    ]
    return xrmcmc.from_dataframe(pd.concat(parts))


@quiet
@pytest.mark.parametrize("lazy", [False, True])
def test_each_chain_loses_half_of_its_own_length(lazy):
    run = two_chains()
    kept = (run.chunk() if lazy else run).mcmc.warmup()
    assert kept.data.x.count("draw").values.tolist() == [1001, 401] and not kept.check().ok
    assert kept.summary(per_chain=True)["mean"].tolist() == pytest.approx(
        [run.x[0, 1000:].mean().item(), run.x[1, 400:].mean().item()]
    )
    with pytest.raises(ValueError, match=r"900 leaves nothing of chain 2, which has 801 draws"):
        run.mcmc.warmup(900)


@quiet
@pytest.mark.parametrize("dim", ["variant", "model"])
@pytest.mark.parametrize("order", [("clean", "raw"), ("raw", "clean")])
@pytest.mark.parametrize("warmup", [0, 30])
@pytest.mark.parametrize(
    "piece",
    [
        lambda d, dim: d,
        lambda d, dim: d.mu,
        lambda d, dim: d[["mu"]],
        lambda d, dim: d.to_dataframe(),
        lambda d, dim: d[["mu"]].to_dataframe(),
        lambda d, dim: d.mcmc.to_dataframe(),
        lambda d, dim: d.mu.sel({dim: "raw"}),
        lambda d, dim: d.mu.sel({dim: ["raw"]}),
    ],
)
def test_one_runs_mark_never_leaves_anothers_warmup_in(dim, order, warmup, piece):
    runs = {"clean": ours(warmup=warmup), "raw": ours(1, shift=20)}
    means = or_refused(lambda: piece(concat({name: runs[name] for name in order}, dim), dim).mcmc.warmup().mean())
    assert means is None or not (abs(means["mu"] if isinstance(means, xr.Dataset) else means) > 0.3).any()


def test_chains_joined_to_a_run_without_warmup_lose_their_own():
    parts = [ours(warmup=0), ours(1, shift=20).assign_coords(chain=[4, 5, 6, 7])]
    run = xr.concat(parts, "chain", data_vars="all")
    assert run.mcmc.warmup().data.mu.count("draw").values.tolist() == [400] * 4 + [200] * 4
    for lent in (run.mu, xr.concat(parts, "chain", data_vars="minimal")):
        with pytest.raises(ValueError, match="'chain' may join runs"):
            lent.mcmc.warmup()


@pytest.mark.parametrize(
    "piece",
    [
        lambda runs: runs.assign_coords(variant=["x", "y"]).mu,
        lambda runs: runs.rename(variant="model").mu,
        lambda runs: runs[["mu"]].to_dataframe(),
        lambda runs: np.log(np.exp(runs)),
    ],
)
def test_warmup_is_dropped_once_from_any_piece_of_combined_runs(piece):
    runs = {"clean": ours(warmup=0), "raw": ours(1, 300, shift=20)}
    table = piece(xrmcmc.combine(runs)).mcmc.select("mu").warmup().summary()
    np.testing.assert_allclose(table["mean"], [run.mcmc.warmup().mean().mu for run in runs.values()])


def test_a_piece_of_one_run_keeps_its_marks_through_renaming():
    run = ours(warmup=0).rename(k="site").assign_coords(site=list("ABC"))
    assert run.t.mcmc.warmup().data.sizes["draw"] == 400


def test_a_comparison_does_not_count_padding():
    runs = {"long": ours(draws=800), "short": ours(1, 200, chains=2)}
    expected = [(run.mu > 0).mean() for run in runs.values()]
    np.testing.assert_allclose((xrmcmc.combine(runs).mu > 0).mcmc.mean(), expected)
    np.testing.assert_allclose((xrmcmc.combine(runs) > 0).mcmc.mean().mu, expected)
    joined = concat(runs, "model")
    for lost in (joined.mu > 0, joined > 0, joined.fillna(0), joined.mu.sel(model="short") > 0, two_chains().x > 0):
        with pytest.raises(ValueError, match="expect"):
            lost.mcmc.mean()


def test_a_log_likelihood_cut_from_a_concat_is_not_summed_over_models():
    runs = {name: ours(seed).mcmc.derive(log_lik=lambda d: -(d.t**2) / 9).data for seed, name in enumerate("ab")}
    with pytest.raises(ValueError, match=r"groupby\('model'\)"):
        concat(runs, "model").log_lik.mcmc.loo()
    by_model = concat(runs, "model").log_lik.mcmc.groupby("model").loo()
    np.testing.assert_allclose(by_model.elpd, [run.mcmc.loo().elpd for run in runs.values()])


@pytest.mark.parametrize("lazy", [False, True])
def test_a_function_sees_only_the_elements_that_its_variant_has(lazy):
    runs = {"three": ours(sites=3) + 1, "five": ours(1, sites=5) + 1}
    together = xrmcmc.combine({name: run.chunk(k=2) if lazy else run for name, run in runs.items()}).mcmc
    expected = [(run.t > 0).mean() for run in runs.values()]
    np.testing.assert_allclose(together.derive(x=lambda d: (d.t > 0).mean("k")).mean().x, expected)
    np.testing.assert_allclose(together.expect(lambda d: (d.t > 0).mean("k"))["estimate"], expected)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda d: d.derive(x=lambda run: run.mu > 3).select("x").summary(),
        lambda d: d.derive(x=d.data.mu > 3).select("x").summary(),
        lambda d: d.expect(x=lambda run: (run.mu > 3) & (run.mu < 3.02)),
        lambda d: d.expect(x=lambda run: (run.theta + run.mu).sum("school")),
    ],
)
def test_a_nan_draw_does_not_become_a_number(lazy, call):
    run = GOOD.copy(deep=True)
    run.mu[1, 40:50] = np.nan
    draws = (run.chunk() if lazy else run).mcmc
    with pytest.warns(xrmcmc.MCMCWarning, match="NaN or infinite draws in x"):
        assert call(draws).loc["x"].isna().all()
    assert draws.expect(x=lambda d: d.tau > 1).loc["x", "estimate"] == (GOOD.tau > 1).mean()


def test_an_absent_element_spoils_only_what_depends_on_it():
    run = GOOD.assign(theta=GOOD.theta.where(GOOD.school != "Choate")).mcmc
    assert run.expect(x=lambda d: d.theta[..., 1] > 0).loc["x", "estimate"] == (GOOD.theta[..., 1] > 0).mean()
    with pytest.warns(xrmcmc.MCMCWarning, match="x depends on an element that is NaN"):
        assert np.isnan(run.derive(x=lambda d: (d.theta > 0).mean("school")).mean().x)


def test_marked_warmup_does_not_enter_a_derived_mean():
    derived = ours(shift=20, warmup=100).mcmc.derive(c=lambda d: d.mu - d.mu.mean(), twice=lambda d: 2 * d.mu)
    assert derived.mean().c == pytest.approx(0, abs=1e-12)
    xr.testing.assert_equal(derived.data.twice, 2 * derived.data.mu)


def test_chains_with_different_draw_labels_keep_their_own_draws():
    first, second = ours(chains=2), ours(1, chains=2).assign_coords(chain=[2, 3])
    moved = second.assign_coords(draw=second.draw * 3 + 1000)
    expected, run = xr.concat([first, second], "chain").mcmc, xr.concat([first, moved], "chain", join="outer").mcmc
    for step in (lambda d: d, lambda d: d.warmup().thin(2), lambda d: d.warmup(10).split()):
        pd.testing.assert_frame_equal(step(run).summary(), step(expected).summary())
    assert run.check().ok


def test_the_array_library_has_no_effect():
    run = run_of(x=ar1(0, (4, 600, 2)).astype("f4"), divergent__=np.zeros((4, 600), bool))
    run["log_lik"] = -(run.x**2) / 9
    other = run.copy(data={name: jnp.asarray(array.values) for name, array in run.items()})
    assert str(other.mcmc.check()) == str(run.mcmc.check())
    for call in (
        lambda d: d.loo(),
        lambda d: d.dic(),
        lambda d: d.derive(up=lambda r: r.x > 0).warmup().split().rhat(),
    ):
        xr.testing.assert_allclose(call(other.mcmc), call(run.mcmc))


def test_a_pattern_or_folder_of_archives_gives_a_variant_for_each(tmp_path):
    for seed, name in enumerate(["narrow", "wide"]):
        (ours(seed) + 5 * seed).mcmc.save(tmp_path / f"{name}.nc")
    for where in (tmp_path / "*.nc", tmp_path):
        runs = xrmcmc.combine(str(where))
        assert runs.variant.values.tolist() == ["narrow", "wide"] and runs.sizes["chain"] == 4


def test_a_selected_variant_comes_back_as_it_was():
    runs = {
        "a": ours(sites=2, draws=100, warmup=0).assign_attrs(seed="1"),
        "b": ours(1, chains=6).assign(u=lambda d: d.mu),
    }
    alone = as_alone(xrmcmc.combine(runs).sel(variant="a"))
    xr.testing.assert_identical(alone, runs["a"])


def test_our_table_remembers_what_counts_runs():
    runs = {name: ours(seed).mcmc.derive(log_lik=lambda d: -(d.t**2) / 9).data for seed, name in enumerate("ab")}
    back = concat(runs, "model").mcmc.to_dataframe().mcmc
    np.testing.assert_allclose(back.loo().elpd, [run.mcmc.loo().elpd for run in runs.values()])


def test_declared_padding_may_be_every_other_draw():
    even, odd = GOOD.isel(chain=[0, 1], draw=slice(0, None, 2)), GOOD.isel(chain=[2, 3], draw=slice(1, None, 2))
    run = xrmcmc.combine(xr.concat([even, odd], "chain", join="outer"), along="chain")
    assert run.mcmc.mean().mu == pytest.approx(float(run.mu.mean())) and run.mcmc.check().ok


@quiet
def test_padding_lent_by_the_first_of_two_combined_runs_hides_no_draws():
    padded = xrmcmc.combine({"a": ours(0), "b": ours(1, draws=200)})
    whole = xrmcmc.combine({"a": ours(2), "b": ours(3)})
    joined = xr.concat([padded.mu, whole.mu], "prior", coords="minimal", compat="override")
    np.testing.assert_allclose(joined.mcmc.mean().isel(prior=1), whole.mu.mean(("chain", "draw")))
