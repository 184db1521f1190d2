import arviz as az
import numpy as np
import pytest
import xarray as xr

from tests.io import DATA, FILES, variables_of
from xrmcmc import MCMCWarning, combine, from_arviz, load
from xrmcmc.io.arviz.read import is_arviz_tree
from xrmcmc.io.arviz.write import to_datatree
from xrmcmc.io.netcdf.write import save

PYMC = FILES / "archives/pymc_with_warmup.nc"


@pytest.fixture
def groups():
    with xr.open_datatree(PYMC) as tree:
        return {name: child.to_dataset().load() for name, child in tree.children.items()}


@pytest.mark.parametrize("chunks", [None, "auto"])
def test_pymc_file_with_warmup(groups, chunks):
    run = load(PYMC, chunks=chunks)
    assert run.draw.values.tolist() == list(range(-40, 60)) and run.sizes["chain"] == 2
    assert run.mu.chunks == (chunks and ((2,), (100,), (2,))) and run.warmup_removed__ == 1
    np.testing.assert_array_equal(run.mu[:, :40], groups["warmup_posterior"].mu)
    np.testing.assert_array_equal(run.mu[:, 40:], groups["posterior"].mu)
    np.testing.assert_array_equal(run.log_lik[:, 40:], groups["log_likelihood"].y)
    np.testing.assert_array_equal(run.y, groups["observed_data"].y)
    for ours, theirs in {"lp__": "lp", "divergent__": "diverging", "treedepth__": "tree_depth"}.items():
        np.testing.assert_array_equal(run[ours][:, 40:], groups["sample_stats"][theirs])
    assert [name for name in load(PYMC, variables="log_lik") if not name.endswith("__")] == ["log_lik"]


def test_groups_come_back_as_they_were(groups):
    tree = to_datatree(from_arviz(xr.DataTree.from_dict(groups)))
    assert set(tree.children) == set(groups) and is_arviz_tree(tree)
    for name, group in groups.items():
        xr.testing.assert_equal(tree[name].to_dataset(), group)


def test_arviz_own_object_and_the_accessor_on_a_tree(groups):
    run = from_arviz(az.from_netcdf(PYMC))
    xr.testing.assert_equal(run, load(PYMC))
    assert xr.DataTree.from_dict(groups).mcmc.summary().equals(run.mcmc.summary())


def test_nothing_is_copied_or_computed(groups):
    tree = xr.DataTree.from_dict({name: groups[name] for name in ("posterior", "log_likelihood")})
    before = tree.copy(deep=True)
    assert np.shares_memory(from_arviz(tree).mu.values, groups["posterior"].mu.values)
    assert from_arviz(tree.chunk()).log_lik.chunks and tree.identical(before)


def test_arviz_summarises_what_we_write(tmp_path):
    run = load(DATA / "eight_schools/centred_*.csv")
    save(run, tmp_path / "az.nc", layout="arviz")
    theirs = az.from_netcdf(tmp_path / "az.nc")
    summary = az.summary(theirs, var_names=["theta"], kind="stats", round_to="none")
    np.testing.assert_allclose(summary["mean"], run.theta.mean(["chain", "draw"]))
    assert theirs.sample_stats["diverging"].sum() == run.divergent__.sum() > 0
    assert theirs.log_likelihood["log_lik"].shape == (4, 1000, 8)
    xr.testing.assert_equal(load(tmp_path / "az.nc"), run)


@pytest.mark.parametrize("name", ["tables/unequal_chains.csv", "archives/emcee_stopped_early.h5", "stan/rstan.csv"])
def test_marks_and_their_absence_survive_the_arviz_layout(tmp_path, name):
    save(run := load(FILES / name), tmp_path / "az.nc", layout="arviz")
    xr.testing.assert_identical(load(tmp_path / "az.nc"), run)


def test_the_layout_of_2018(groups):
    statistics = groups["sample_stats"][["lp"]].assign(log_likelihood=groups["log_likelihood"].y)
    prior = xr.Dataset({"mu": (("chain", "draw"), np.zeros((1, 7)))})
    tree = xr.DataTree.from_dict({"posterior": groups["posterior"], "sample_stats": statistics, "prior": prior})
    assert variables_of(from_arviz(tree)) == ["mu", "lp__", "log_lik", "prior__mu__", "warmup_removed__"]


def test_statistics_as_nutpie_names_them(groups):
    statistics = groups["sample_stats"][["lp", "tree_depth"]].rename(lp="logp", tree_depth="depth")
    run = from_arviz(xr.DataTree.from_dict({"posterior": groups["posterior"], "sample_stats": statistics}))
    assert variables_of(run) == ["mu", "lp__", "treedepth__", "warmup_removed__"]


def test_clashing_names_and_dimensions_lose_nothing(groups):
    likelihood = groups["log_likelihood"].assign(z=groups["log_likelihood"].y + 1)
    observed = xr.Dataset({"mu": ("group", [1.0, 2.0, 3.0])})
    tree = {"posterior": groups["posterior"], "log_likelihood": likelihood, "observed_data": observed}
    run = from_arviz(xr.DataTree.from_dict(tree))
    assert variables_of(run) == ["mu", "log_lik_y", "log_lik_z", "mu_observed", "warmup_removed__"]
    assert run.mu_observed.values.tolist() == [1, 2, 3] and run.sizes["group"] == 2


def test_groups_with_other_draws(groups):
    tree = {"posterior": groups["posterior"].isel(draw=slice(0, None, 2)), "sample_stats": groups["sample_stats"]}
    np.testing.assert_array_equal(from_arviz(xr.DataTree.from_dict(tree)).lp__, groups["sample_stats"].lp[:, ::2])
    tree["sample_stats"] = groups["sample_stats"].isel(draw=slice(5))
    with pytest.warns(MCMCWarning, match="sample_stats are not those of the posterior"):
        run = from_arviz(xr.DataTree.from_dict(tree))
    assert "lp__" not in run and run.sample_stats__lp__.dims == ("sample_stats_chain", "sample_stats_draw")
    xr.testing.assert_equal(to_datatree(run)["sample_stats"].to_dataset(), tree["sample_stats"])


def test_what_is_not_arviz(groups, tmp_path):
    variants = xr.DataTree.from_dict(dict.fromkeys(["prior", "posterior"], load(FILES / "stan/rstan.csv")))
    assert not is_arviz_tree(variants)
    with pytest.raises(ValueError, match="holds one run"):
        save(variants, tmp_path / "az.nc", layout="arviz")
    with pytest.raises(ValueError, match="no group 'posterior', only prior"):
        from_arviz(xr.DataTree.from_dict({"prior": groups["posterior"]}))


@pytest.fixture
def whole(groups):
    """A tree as PyMC leaves it after prior and posterior predictive sampling."""
    posterior, observed = groups["posterior"], groups["log_likelihood"]
    new_sites = xr.Dataset({"y": (("chain", "draw", "group"), np.ones((2, 60, 3)))}, {"group": ["x", "y", "z"]})
    further = {
        "prior": posterior.isel(chain=[0], draw=slice(9)) + 1,
        "prior_predictive": observed * 2,  # As many draws as the posterior, yet not its draws.
        "posterior_predictive": (observed * 10).astype(int),
        "log_prior": -(posterior**2),
        "predictions": new_sites.assign_coords(chain=posterior.chain, draw=posterior.draw),
        "predictions_constant_data": xr.Dataset({"x": ("group", [1.0, 2, 3])}, {"group": ["x", "y", "z"]}),
        "thinned_by_hand": observed.isel(draw=slice(0, None, 7)),
    }
    return xr.DataTree.from_dict(groups | further)


def assert_same_groups(actual, expected):
    assert set(actual.children) == set(expected.children)
    for name, group in expected.children.items():
        xr.testing.assert_equal(actual[name].to_dataset(), group.to_dataset())


def test_further_groups_share_the_draws_only_if_they_are_the_posteriors(whole):
    run = from_arviz(whole)
    for name in ("posterior_predictive__y__", "log_prior__mu__", "predictions__y__"):
        assert run[name].dims[:2] == ("chain", "draw")
    for group, name in (("prior", "mu"), ("prior_predictive", "y"), ("thinned_by_hand", "y")):
        assert run[f"{group}__{name}__"].dims[:2] == (f"{group}_chain", f"{group}_draw")
    assert run.predictions__y__.dims[2] == "group_predictions"
    assert run.mcmc.summary().equals(load(PYMC).mcmc.summary())


@pytest.mark.parametrize("layout", ["flat", "arviz"])
@pytest.mark.parametrize("chunks", [None, "auto"])
def test_every_group_survives_saving_over_its_own_file(whole, tmp_path, layout, chunks):
    save(whole, path := tmp_path / "fit.nc")
    save(load(path, chunks=chunks), path, layout=layout)
    assert_same_groups(to_datatree(load(path)), whole)


def test_every_group_survives_steps(whole):
    tree = to_datatree(from_arviz(whole).mcmc.warmup().thin(2).data)
    assert set(tree.children) == {name for name in whole.children if not name.startswith("warmup_")}
    xr.testing.assert_equal(tree["prior"].to_dataset(), whole["prior"].to_dataset())
    np.testing.assert_array_equal(tree["posterior_predictive"].y, whole["posterior_predictive"].y[:, ::2])


def test_further_groups_are_read_only_when_asked_for(whole, tmp_path):
    for data in (whole, from_arviz(whole)):
        save(data, path := tmp_path / "fit.nc")
        assert not [name for name in load(path, variables="mu") if "pri" in name or "predict" in name]
        run = load(path, variables="posterior_predictive__y__")
        np.testing.assert_array_equal(run.posterior_predictive__y__[:, 40:], whole["posterior_predictive"].y)
        assert "divergent__" in run and "mu" not in run


@pytest.mark.parametrize("layout", ["flat", "arviz"])
@pytest.mark.parametrize("flatten", [from_arviz, lambda tree: tree])
def test_saving_without_the_data(whole, tmp_path, layout, flatten):
    save(flatten(whole), tmp_path / "fit.nc", layout=layout, data=False)
    expected = whole.drop_nodes(["observed_data", "predictions_constant_data"])
    assert_same_groups(to_datatree(load(tmp_path / "fit.nc")), expected)


def test_files_with_priors_of_their_own_join_as_chains(whole, tmp_path):
    save(whole, tmp_path / "a.nc")
    whole["prior"] = whole["prior"].to_dataset() + 1
    save(whole, tmp_path / "b.nc")
    run = load(tmp_path)
    assert run.sizes["chain"] == 4 and run.prior_chain.values.tolist() == [0, 1]
    np.testing.assert_array_equal(run.prior__mu__[1], whole["prior"].mu[0])


@pytest.mark.parametrize("name", ["lp__", "divergent__"])
def test_a_statistic_inside_the_posterior_hides_nothing(groups, tmp_path, name):
    posterior = groups["posterior"].assign({name: 0 * groups["sample_stats"].lp})
    statistics = groups["sample_stats"].assign(diverging=groups["sample_stats"].diverging | True)
    save(tree := xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics}), tmp_path / "fit.nc")
    assert is_arviz_tree(tree) and from_arviz(tree).divergent__.all() and load(tmp_path / "fit.nc").divergent__.all()
    assert_same_groups(to_datatree(from_arviz(tree)), tree)


def test_a_variant_called_posterior_does_not_make_the_others_groups(groups):
    assert not is_arviz_tree(
        xr.DataTree.from_dict(dict.fromkeys(["posterior", "pooled"], groups["posterior"].drop_attrs()))
    )
    assert is_arviz_tree(xr.DataTree.from_dict(dict.fromkeys(["posterior", "pooled"], groups["posterior"])))


def test_parts_of_one_likelihood_say_where_they_came_from(groups):
    likelihood = groups["log_likelihood"].assign(log_lik_z=groups["log_likelihood"].y)
    run = from_arviz(xr.DataTree.from_dict({"posterior": groups["posterior"], "log_likelihood": likelihood}))
    assert run.log_lik_y.attrs["arviz_source"] == "log_likelihood/y"
    assert run.log_lik_z.attrs["arviz_source"] == "log_likelihood/log_lik_z"


def test_jax_arrays_become_numpy_arrays():
    import jax.numpy as jnp

    run = from_arviz(xr.DataTree.from_dict({"posterior": xr.Dataset({"mu": (("chain", "draw"), jnp.ones((2, 5)))})}))
    assert type(run.mu.data) is np.ndarray and variables_of(run) == ["mu", "warmup_removed__"]


def test_a_dead_chain_is_not_marked_as_padding(groups, tmp_path):
    posterior = groups["posterior"].where(groups["posterior"].chain == 0)
    (tree := xr.DataTree.from_dict({"posterior": posterior})).to_netcdf(tmp_path / "fit.nc")
    assert "present__" not in from_arviz(tree) and "present__" not in load(tmp_path / "fit.nc")


def test_padding_survives_outside_the_statistics():
    ragged = load(FILES / "tables/unequal_chains.csv")
    for run in (ragged, combine({"ragged": ragged, "stan": load(FILES / "stan/rstan.csv")})):
        tree = to_datatree(run)
        assert set(tree["sample_stats"].data_vars if "sample_stats" in tree else ()) <= {"lp", "acceptance_rate"}
        xr.testing.assert_equal(from_arviz(tree), run, check_dim_order=False)


def test_warmup_is_matched_to_its_chain_by_label(groups):
    tree = {"posterior": groups["posterior"].isel(chain=[1]), "warmup_posterior": groups["warmup_posterior"]}
    np.testing.assert_array_equal(from_arviz(xr.DataTree.from_dict(tree)).mu[0, :40], groups["warmup_posterior"].mu[1])


def test_emcee_through_arviz_still_has_its_burn_in(groups):
    tree = xr.DataTree.from_dict({"posterior": groups["posterior"].assign_attrs(inference_library="emcee")})
    assert variables_of(from_arviz(tree)) == ["mu", "ensemble__"]
