import arviz as az
import numpy as np
import pytest
import xarray as xr

from tests.io import DATA, FILES
from xrmcmc import MCMCWarning, from_arviz, load
from xrmcmc.io.arviz.read import is_arviz_tree
from xrmcmc.io.arviz.write import to_datatree
from xrmcmc.io.netcdf.write import save

PYMC = FILES / "pymc_with_warmup.nc"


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


@pytest.mark.parametrize("name", ["table_unequal_chains.csv", "emcee_stopped_early.h5", "rstan.csv"])
def test_marks_and_their_absence_survive_the_arviz_layout(tmp_path, name):
    save(run := load(FILES / name), tmp_path / "az.nc", layout="arviz")
    xr.testing.assert_identical(load(tmp_path / "az.nc"), run)


def test_the_layout_of_2018(groups):
    statistics = groups["sample_stats"][["lp"]].assign(log_likelihood=groups["log_likelihood"].y)
    prior = xr.Dataset({"mu": (("chain", "draw"), np.zeros((1, 7)))})
    tree = xr.DataTree.from_dict({"posterior": groups["posterior"], "sample_stats": statistics, "prior": prior})
    assert list(from_arviz(tree)) == ["mu", "lp__", "log_lik", "warmup_removed__"]


def test_statistics_as_nutpie_names_them(groups):
    statistics = groups["sample_stats"][["lp", "tree_depth"]].rename(lp="logp", tree_depth="depth")
    run = from_arviz(xr.DataTree.from_dict({"posterior": groups["posterior"], "sample_stats": statistics}))
    assert list(run) == ["mu", "lp__", "treedepth__", "warmup_removed__"]


def test_clashing_names_and_dimensions_lose_nothing(groups):
    likelihood = groups["log_likelihood"].assign(z=groups["log_likelihood"].y + 1)
    observed = xr.Dataset({"mu": ("group", [1.0, 2.0, 3.0])})
    tree = {"posterior": groups["posterior"], "log_likelihood": likelihood, "observed_data": observed}
    run = from_arviz(xr.DataTree.from_dict(tree))
    assert list(run) == ["mu", "log_lik_y", "log_lik_z", "mu_observed", "warmup_removed__"]
    assert run.mu_observed.values.tolist() == [1, 2, 3] and run.sizes["group"] == 2


def test_groups_with_other_draws(groups):
    tree = {"posterior": groups["posterior"].isel(draw=slice(0, None, 2)), "sample_stats": groups["sample_stats"]}
    np.testing.assert_array_equal(from_arviz(xr.DataTree.from_dict(tree)).lp__, groups["sample_stats"].lp[:, ::2])
    tree["sample_stats"] = groups["sample_stats"].isel(draw=slice(5))
    with pytest.warns(MCMCWarning, match="Left out sample_stats"):
        assert "lp__" not in from_arviz(xr.DataTree.from_dict(tree))


def test_what_is_not_arviz(groups, tmp_path):
    variants = xr.DataTree.from_dict(dict.fromkeys(["prior", "posterior"], load(FILES / "rstan.csv")))
    assert not is_arviz_tree(variants)
    with pytest.raises(ValueError, match="holds one run"):
        save(variants, tmp_path / "az.nc", layout="arviz")
    with pytest.raises(ValueError, match="no group 'posterior', only prior"):
        from_arviz(xr.DataTree.from_dict({"prior": groups["posterior"]}))
