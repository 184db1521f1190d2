"""PyMC's models, against PyMC's own results and exact posteriors. Compiling is slow, so few models serve."""

import pickle

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import special, stats

import xrmcmc
from xrmcmc.models.pytensor.compilation import Program, without_c
from xrmcmc.sampling.density import Density

pytestmark = pytest.mark.filterwarnings("ignore:.*(not converged|imputed)")
X, Y, Z = np.array([-1.0, 0.0, 0.5, 2.0]), np.array([0.3, 1.1, 1.2, 3.5]), np.array([2, 0, 3])
SITES = ["a", "b", "c", "d"]
SHORT = {"chains": 2, "warmup": 150, "draws": 50, "seed": 1}
NUMPY = {"mode": "FAST_COMPILE"}


def make_line():
    with pm.Model(coords={"site": SITES}) as model:
        x = pm.Data("x", X, dims="site")
        mean = pm.Deterministic("mean", pm.Normal("a", 0, 2) + pm.Normal("b", 0, 2) * x, dims="site")
        pm.Normal("y", mean, 0.5, observed=Y, dims="site", shape=x.shape)
        pm.Poisson("z", pm.Gamma("rate", 2, 1), observed=Z)
    return model


@pytest.fixture(scope="module")
def line():
    return make_line()


@pytest.fixture(scope="module")
def run(line):
    return xrmcmc.sample(line, seed=1)


@pytest.fixture(scope="module")
def tangled():
    """Every kind of transform, imputed data and a Potential."""
    with pm.Model() as model:
        w = pm.Dirichlet("w", [2.0, 3, 4])
        cuts = pm.Normal("cuts", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
        pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1), store_in_trace=False)
        pm.ZeroSumNormal("effect", shape=3)
        inner = pm.Uniform("inner", 0, pm.Uniform("outer", 0, 1))
        pm.Normal("y", cuts[0] + w[0], 1, observed=np.array([0.2, np.nan, 1.0]))
        pm.Potential("tilt", pt.log(inner))
    return model


def assert_means(run, **exact):
    for name, value in exact.items():
        assert np.all(np.abs(run.mcmc.mean()[name] - value) < 4 * run.mcmc.mcse()[name]), name


def test_the_posterior_is_the_exact_one(run):
    design = np.column_stack([np.ones(4), X])
    covariance = np.linalg.inv(design.T @ design / 0.25 + np.eye(2) / 4)
    a, b = covariance @ design.T @ Y / 0.25
    assert_means(run, a=a, b=b, rate=7 / 4, mean=a + b * X)
    assert [run.a.std(), run.b.std(), run.rate.std()] == pytest.approx([*np.diag(covariance) ** 0.5, 7**0.5 / 4], 0.06)
    assert "NUTS" in run.attrs["steps"] and run.mcmc.check().ok


def test_arviz_gets_what_pymc_would_give_it(line, run):
    tree = run.mcmc.thin(100).to_datatree()
    assert set(tree["posterior"]) >= {"a", "b", "rate", "mean"} and tree["posterior"].site.values.tolist() == SITES
    assert set(tree["observed_data"].data_vars) == {"y", "z"} and set(tree["constant_data"].data_vars) == {"x"}
    assert tree["observed_data"].y.dims == ("site",) and np.array_equal(tree["constant_data"].x, X)
    options = {"model": line, "extend_inferencedata": False, "progressbar": False, "compile_kwargs": NUMPY}
    for group, compute in (("log_likelihood", pm.compute_log_likelihood), ("log_prior", pm.stats.compute_log_prior)):
        xr.testing.assert_allclose(tree[group].to_dataset(), compute(tree, **options))


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_loo_takes_all_observed_variables_together(run):
    parts = sum(float(run.mcmc.loo(name)["elpd"]) for name in ("y", "z"))
    assert float(run.mcmc.loo()["elpd"]) == pytest.approx(parts)


def test_a_second_call_compiles_nothing_and_threads_change_no_draw(line, run, monkeypatch):
    monkeypatch.setattr(Program, "__init__", None)
    for threads, model in ((1, line), (4, xrmcmc.Model.from_pymc(line))):
        with xrmcmc.set_threads(threads):
            xr.testing.assert_equal(xrmcmc.sample(model, seed=1), run)


def test_extend_and_streaming_give_the_draws_of_one_call(line, tmp_path):
    whole = xrmcmc.sample(line, **SHORT)
    xrmcmc.sample(line, **SHORT | {"draws": 20}).mcmc.save(tmp_path / "part.nc")
    xr.testing.assert_equal(xrmcmc.extend(xrmcmc.load(tmp_path / "part.nc"), make_line(), draws=30), whole)
    for _ in range(2):
        streamed = xrmcmc.sample(line, **SHORT, to=tmp_path / "run.nc")
        xr.testing.assert_equal(streamed, whole)
        assert streamed.log_lik_y.attrs == {"arviz_source": "log_likelihood/y"}
    assert xrmcmc.sample(line, **SHORT, target_ess=500).attrs["status"] == "target_ess reached"


def test_a_stream_that_was_cut_short_resumes(line, tmp_path, monkeypatch):
    from xrmcmc.sampling.storage.stream import Stream

    add = Stream.add

    def add_and_fail(self, part, checkpoint):
        add(self, part, checkpoint)
        if checkpoint.iteration > SHORT["warmup"]:
            raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Stream, "add", add_and_fail)
        patch.setattr(Stream, "most_draws", lambda *_: 10)
        xrmcmc.sample(line, **SHORT, to=tmp_path / "run.nc")
    assert xrmcmc.load(tmp_path / "run.nc").sizes["draw"] == 10
    xr.testing.assert_equal(xrmcmc.sample(line, **SHORT, to=tmp_path / "run.nc"), xrmcmc.sample(line, **SHORT))


def test_new_data_are_used_or_refused(run):
    model = make_line()
    compiled = xrmcmc.Model.from_pymc(model)
    pm.set_data({"x": -X}, model=model)
    for call in (xrmcmc.sample, run.mcmc.predict, run.mcmc.dic, lambda model: model.maximum_likelihood()):
        with pytest.raises(ValueError, match="have changed since it was compiled"):
            call(compiled)
    with pytest.raises(ValueError, match="other data"):
        xrmcmc.extend(run, model)
    flipped = xrmcmc.sample(model, seed=2)
    assert np.array_equal(flipped.x, -X) and float(flipped.b.mean()) == pytest.approx(-float(run.b.mean()), abs=0.04)


def test_a_compiled_model_can_still_be_copied_and_pickled(line, run):
    assert [variable.name for variable in pickle.loads(cloudpickle.dumps(line)).free_RVs] == ["a", "b", "rate"]
    twin = pickle.loads(cloudpickle.dumps(xrmcmc.Model.from_pymc(line)))
    assert twin.data_checksum() == xrmcmc.Model.from_pymc(line).data_checksum()


def test_dic_and_maximum_likelihood(line, run):
    means = run.mcmc.mean()
    at_mean = stats.norm.logpdf(Y, means["mean"], 0.5).sum() + stats.poisson.logpmf(Z, float(means["rate"])).sum()
    assert float(run.mcmc.dic(line)["d_at_mean"]) == pytest.approx(-2 * at_mean)
    table = xrmcmc.Model.from_pymc(line).maximum_likelihood(run)
    assert table["estimate"].tolist() == pytest.approx([*np.polyfit(X, Y, 1)[::-1], 5 / 3], rel=1e-4)
    assert table.loc["rate", "se"] == pytest.approx((5 / 9) ** 0.5, rel=1e-3)


def test_predict_draws_the_observed_variables_for_old_and_new_data(line, run):
    both = run.mcmc.predict(line, seed=1)
    assert both.y.dims == ("chain", "draw", "site") and both.z.dtype.kind == "i"
    assert stats.kstest(((both.y - run["mean"]) / 0.5).values.ravel(), "norm").pvalue > 0.001
    assert float(both.z.mean()) == pytest.approx(7 / 4, abs=0.07)
    xr.testing.assert_equal(run.mcmc.predict(line, seed=1, name="z"), both.z)
    model = make_line()
    pm.set_data({"x": [10.0, 20.0]}, coords={"site": ["far", "further"]}, model=model)
    new = run.mcmc.predict(model, seed=1, name="y")
    assert new.site.values.tolist() == ["far", "further"]
    assert float((new.sel(site="further") - run.a - 20 * run.b).std()) == pytest.approx(0.5, rel=0.05)


def test_every_transform_has_pymcs_density_and_gradient(tangled):
    target = xrmcmc.Model.from_pymc(tangled)
    position = np.random.default_rng(1).normal(0, 0.5, target.size)
    point = {v.name: p.read(position) for v, p in zip(tangled.value_vars, target.parameters.values())}
    lp, gradient = Density(target).with_gradient(position)
    with without_c():
        assert lp == pytest.approx(tangled.compile_logp(**NUMPY)(point), rel=1e-12)
        assert gradient == pytest.approx(tangled.compile_dlogp(**NUMPY)(point), rel=1e-9, abs=1e-12)
    values = {name: value[0] for name, value in target.expand(position[None]).items()}
    assert target.position(values) == pytest.approx(position, abs=1e-10)


def test_transformed_variables_have_their_exact_means(tangled):
    run = xrmcmc.sample(tangled, seed=1)
    assert_means(run, outer=2 / 3, inner=4 / 9, effect=0)
    assert np.allclose(run.w.sum("w_dim_0"), 1) and (run.cuts.diff("cuts_dim_0") > 0).all()
    assert np.array_equal(run.y[..., 1], run.y_unobserved[..., 0]) and (run.y[..., 2] == 1).all()
    assert run.mcmc.predict(tangled, seed=1).shape == (4, 1000, 2)


def test_init_takes_pymcs_names_and_values(tangled):
    start = {"w": [0.1, 0.2, 0.7], "inner": 0.25}
    start[tangled.rvs_to_values[tangled["root"]].name] = [0.0, 0.0, 0.0]
    still = xrmcmc.Metropolis(list(xrmcmc.Model.from_pymc(tangled).parameters), scale=1e-12)
    first = xrmcmc.sample(tangled, still, init=start, warmup=0, draws=5, seed=1).isel(draw=0)
    assert np.allclose(first.w, start["w"]) and np.allclose(first.inner, 0.25) and np.allclose(first.root, [1, 0, 1])
    for bad in ({"inner": 0.9, "outer": 0.5}, {"w": [0.5, 0.6, 0.7]}, {"cuts": [1, 0]}):
        with pytest.raises(ValueError, match=f"puts {next(iter(bad))} outside its support"):
            xrmcmc.sample(tangled, init=bad)
    with pytest.raises(ValueError, match="parameter in init"):
        xrmcmc.sample(tangled, init={"tilt": 1})


def test_discrete_variables_get_other_steps():
    levels = np.array([-1.0, 0.5, 2.0])
    with pm.Model() as model:
        k = pm.Categorical("k", pm.Dirichlet("p", np.ones(3)))
        pm.Normal("y", pt.as_tensor(levels)[k], 1, observed=1.0)
    chances = special.softmax(-0.5 * (1 - levels) ** 2)

    def draw_k(rng, p_simplex__):
        return rng.choice(3, p=special.softmax(np.append(p_simplex__, -p_simplex__.sum()) + np.log(chances)))

    for steps, expected in ((None, "Enumerate(['k'])"), (xrmcmc.Gibbs("k", draw_k), "Gibbs(['k']")):
        run = xrmcmc.sample(model, steps, seed=1)
        assert run.k.dtype == np.int64 and expected in run.attrs["steps"] and "NUTS(['p'])" in run.attrs["steps"]
        assert_means(run, k=chances @ np.arange(3), p=(1 + chances) / 4)
    with pytest.raises(ValueError, match="cannot draw 'p', which the model transforms"):
        xrmcmc.sample(model, xrmcmc.Gibbs("p", lambda rng: rng.dirichlet(np.ones(3))))


@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_an_operation_in_python_without_a_gradient():
    def distance(x):
        return np.asarray(-0.5 * (x - 1) ** 2)

    with pm.Model() as model:
        pm.Potential("pull", pytensor.wrap_py([pt.dscalar], [pt.dscalar])(distance)(pm.Normal("x")))
    with pytest.warns(xrmcmc.MCMCWarning, match="cannot differentiate"):
        run = xrmcmc.sample(model, seed=1)
    assert run.attrs["steps"] == "Metropolis(['x'])"
    assert_means(run, x=0.5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: None, "no free random variables"),
        (lambda: pm.Normal("variant"), "'variant' is reserved"),
        (lambda: pm.Multinomial("n", 5, [0.5, 0.5]), "tied together"),
        (lambda: pm.Deterministic("d", pm.Normal("x") + pm.Normal.dist()), "is random"),
    ],
)
def test_models_that_cannot_be_sampled(build, message):
    with pm.Model() as model:
        build()
    with pytest.raises(ValueError, match=message):
        xrmcmc.sample(model)


def test_compare_takes_pymc_models_for_dic(line, run):
    runs = {"whole": run, "half": run.isel(draw=slice(run.sizes["draw"] // 2))}
    table = xrmcmc.compare(runs, criterion="dic", models=dict.fromkeys(runs, line))
    for name, own in runs.items():
        means = own.mean(["chain", "draw"])
        at_mean = stats.norm.logpdf(Y, means["mean"], 0.5).sum() + stats.poisson.logpmf(Z, float(means["rate"])).sum()
        mean = float(means["log_lik_y"].sum() + means["log_lik_z"].sum())
        assert table.loc[name, "dic"] == pytest.approx(2 * at_mean - 4 * mean)
