import emcee
import numpy as np
import pytest

from tests.io import FILES, assert_same_run
from xrmcmc import from_emcee, load


def test_emcee_file_stopped_early():
    run = load(FILES / "archives/emcee_stopped_early.h5")
    backend = emcee.backends.HDFBackend(FILES / "archives/emcee_stopped_early.h5", read_only=True)
    assert dict(run.x.sizes) == {"chain": 8, "draw": 120, "x_dim_0": 2} and run.ensemble__ == 1
    np.testing.assert_array_equal(run.x.values.swapaxes(0, 1), backend.get_chain())
    np.testing.assert_array_equal(run.lp__.T, backend.get_log_prob())
    assert_same_run(from_emcee(backend), run)


def test_emcee_sampler_with_names_and_blobs(tmp_path):
    def density(p):
        return -0.5 * (p["a"] ** 2 + p["b"] @ p["b"]), 2 * p["a"]

    backend = emcee.backends.HDFBackend(tmp_path / "e.h5")
    options = {"parameter_names": {"a": 0, "b": [1, 2]}, "blobs_dtype": [("twice", float)]}
    sampler = emcee.EnsembleSampler(6, 3, density, backend=backend, **options)
    with pytest.raises(ValueError, match="no draws"):
        load(tmp_path / "e.h5")
    sampler.run_mcmc(np.random.default_rng(0).normal(size=(6, 3)), 5)
    run = from_emcee(sampler)
    assert run.b.shape == (6, 5, 2)
    np.testing.assert_array_equal(run.twice__, 2 * run.a)
    np.testing.assert_array_equal(load(tmp_path / "e.h5").twice__, 2 * run.a)
    np.testing.assert_array_equal(from_emcee(sampler, names=["u", "v", "w"]).w, run.b[..., 1])
    with pytest.raises(ValueError, match="Give 3 different names"):
        from_emcee(sampler, names=["u"])


@pytest.mark.parametrize("options", [{}, {"dtype": np.longdouble}, {"compression": "lzf"}])
def test_unnamed_blobs_long_doubles_and_lzf(tmp_path, options):
    backend = emcee.backends.HDFBackend(tmp_path / "e.h5", **options)
    sampler = emcee.EnsembleSampler(6, 2, lambda x: (-0.5 * x @ x, 2 * x[0], 3 * x[1]), backend=backend)
    sampler.run_mcmc(np.random.default_rng(0).normal(size=(6, 2)), 3)
    run = load(tmp_path / "e.h5")
    assert run.x.dtype == run.lp__.dtype == float
    np.testing.assert_array_equal(run.x.values.swapaxes(0, 1), sampler.get_chain().astype(float))
    np.testing.assert_allclose(run.blobs__, run.x.values * [2, 3], rtol=1e-15)
