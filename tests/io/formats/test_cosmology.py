import shutil

import numpy as np
import pytest
import xarray as xr

from tests.io import FILES, variables_of
from xrmcmc import MCMCWarning, load

COBAYA, GETDIST = FILES / "cosmology/cobaya", FILES / "cosmology/getdist"
ROWS = np.loadtxt(COBAYA / "line.1.txt")
LOG_PARAM = """
# data.parameters['old'] = [1, None, None, 0.1, 1, 'cosmo']
data.parameters['H0']      = [0, None, None, 0, 1, 'derived']
data.parameters['omega_b'] = [2.2, None, None, 0.016, 0.01, 'cosmo']
data.parameters['fixed']   = [1, None, None, 0., 1, 'cosmo']
data.parameters['A']       = [1, 0, None, 1e-2, 1, 'nuisance']
"""


def repeated(rows, column):
    return np.repeat(rows[:, column], rows[:, 0].astype(int))


def test_whole_weights_are_repeats():
    run = load(FILES / "weights/repeats")
    assert run.present__.sum("draw").values.tolist() == [3228, 3244] and "log_weight__" not in run
    assert (round(float(run.slope.mean()), 4), round(float(run.slope.std(ddof=1)), 3)) == (-0.0444, 1.389)
    assert "warmup_removed__" not in run


@pytest.mark.parametrize("source", ["line", "line.?.txt"])
def test_cobaya_by_root_name(source):
    run = load(COBAYA / source)
    statistics = ["lp__", "minuslogprior__", "minuslogprior_0__", "chi2__", "chi2_line__"]
    assert list(run) == ["a", "b", "total", *statistics, "present__"] and run.chain.values.tolist() == [1, 2]
    for chain in (1, 2):
        rows, own = np.loadtxt(COBAYA / f"line.{chain}.txt"), run.sel(chain=chain).dropna("draw")
        np.testing.assert_array_equal(own.b, repeated(rows, 3))
        np.testing.assert_array_equal(own.lp__, -repeated(rows, 1))
    assert list(load(COBAYA / source, variables="b")) == ["b", *statistics, "present__"]


def test_a_folder_of_several_runs_names_them(tmp_path):
    with pytest.raises(ValueError, match=r"several runs: hot, line, line.post.more\. Name one"):
        load(COBAYA)
    shutil.copy(COBAYA / "line.1.txt", tmp_path / "1.txt")
    (tmp_path / "notes.txt").write_bytes("café".encode("latin-1"))
    xr.testing.assert_equal(load(tmp_path), load(COBAYA / "line.1.txt"))


def test_reweighted_chains_have_log_weights():
    run, rows = load(COBAYA / "line.post.more"), np.loadtxt(COBAYA / "line.post.more.1.txt")
    np.testing.assert_array_equal(run.log_weight__[0], np.log(rows[:, 0]))
    np.testing.assert_array_equal(run.a[0], rows[:, 2])
    assert "nested__" not in run


def test_weighted_summaries_agree_with_getdist():
    """The values are GetDist 1.7's. Its variance lacks Bessel's correction, and its limits are draws themselves."""
    run = load(COBAYA / "line.post.more")
    weights, ordered = np.exp(run.log_weight__.values), np.sort(run.a.values[0])
    assert float(run.mcmc.mean().a) == pytest.approx(0.9419654814200268, rel=1e-12)
    bessel = 1 - (weights**2).sum() / weights.sum() ** 2
    assert float(run.mcmc.sd().a) * np.sqrt(bessel) == pytest.approx(0.43314895743097864, rel=1e-12)
    ours, theirs = run.mcmc.quantile([0.16, 0.5, 0.84]).a, [0.48625551, 1.0699686, 1.3452942]
    assert np.abs(np.searchsorted(ordered, ours) - np.searchsorted(ordered, theirs)).max() <= 1


def test_a_tempered_chain_is_weighted_back_to_the_posterior():
    run, rows = load(COBAYA / "hot*"), np.loadtxt(COBAYA / "hot.1.txt")
    posterior = -repeated(rows, 5) - repeated(rows, 7) / 2
    np.testing.assert_allclose(run.lp__[0], posterior, rtol=1e-7)
    np.testing.assert_allclose(run.log_weight__[0], posterior / 2, rtol=1e-7)


def test_what_getdist_saves_equals_the_cobaya_chain():
    run = load(GETDIST / "line")
    assert variables_of(run) == ["a", "b", "total", "lp__", "chi2__", "chi2_line__"]
    xr.testing.assert_equal(run, load(COBAYA / "line.1.txt")[list(run)])


@pytest.fixture
def root(tmp_path):
    (tmp_path / "run.paramnames").write_text("a\t\\alpha # slope\n\nb*  \\beta\n")
    for chain in (1, 2, 10):
        np.savetxt(tmp_path / f"run_{chain}.txt", ROWS[:, :4])
    return tmp_path / "run"


def test_getdists_properties(root):
    assert load(root).chain.values.tolist() == [1, 2, 10] and "warmup_removed__" not in load(root.parent)
    root.with_suffix(".properties.ini").write_text("burn_removed = T\ntemperature=3\n")
    run = load(root)
    assert run.warmup_removed__ == 1
    np.testing.assert_allclose(run.log_weight__[0], -2 * repeated(ROWS, 1))
    np.testing.assert_allclose(run.lp__[0], -3 * repeated(ROWS, 1))


def test_nested_samples_are_marked_and_never_halved_or_repeated(root):
    run = load(GETDIST / "nested")
    assert run.nested__.dtype == np.int8 and run.nested__ == run.warmup_removed__ == 1
    np.testing.assert_array_equal(run.log_weight__[0], np.log(np.loadtxt(GETDIST / "nested.txt")[:, 0]))
    root.with_suffix(".stats").touch()  # As PolyChord leaves it, whose second column is -2 log L.
    run = load(root)
    assert run.nested__ == 1 and "lp__" not in run
    np.testing.assert_array_equal(run.loglike__[0], -ROWS[:, 1] / 2)


@pytest.mark.parametrize("name", ["run", "run.post.more"])
def test_cobayas_polychord(tmp_path, name):
    shutil.copy(COBAYA / "line.post.more.1.txt", tmp_path / f"{name}.1.txt")
    (tmp_path / "run.updated.yaml").write_text("sampler:\n  polychord:\n    nlive: 25d\n")
    assert load(tmp_path).nested__ == 1


@pytest.mark.parametrize("names_file", ["log.param", "2024-05-01_100_.paramnames"])
def test_montepython_with_a_restarted_chain(tmp_path, names_file):
    (tmp_path / names_file).write_text(LOG_PARAM if names_file == "log.param" else "omega_b \t w \nA \t A \nH0 \t H \n")
    lines = [f"{w:.4g}  {chi:.6g}\t{a:.6e}\t{b:.6e}\t{c:.6e}\t\n" for w, chi, a, b, c in ROWS[:, :5]]
    lines.insert(5, "# After 5 accepted steps: update proposal with max(R-1) = 0.5 and jumping factor = 2.4 \n")
    for name, own in {"01_100__1": lines[:20], "01_100__2": lines[30:], "02_300__1": lines}.items():
        (tmp_path / f"2024-05-{name}.txt").write_text("".join(own))
    run = load(tmp_path)
    assert list(run) == ["omega_b", "A", "H0", "lp__", "present__"]
    assert run.present__.sum("draw").values.tolist() == [ROWS[29:, 0].sum(), ROWS[:, 0].sum()]
    np.testing.assert_allclose(run.H0[1], repeated(ROWS, 4), rtol=1e-6)


def test_a_chain_that_is_being_written(root):
    (path := root.with_name("run_2.txt")).write_bytes(path.read_bytes()[:-9])
    with pytest.warns(MCMCWarning, match="run_2.txt has no line end"):
        assert load(root).present__.sum("draw")[1] == ROWS[:-1, 0].sum()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run.paramnames", "a\nb\nc\n", "run_1.txt, line 1 has 4 fields where 5 are expected"),
        ("run.paramnames", "a\na\n", "the name 'a' is repeated or reserved"),
        ("run_2.txt", "1 2 3 4\n-1 2 3 4\n", "run_2.txt, line 2: The weight -1"),
        ("run_2.txt", "# nothing yet\n", "run_2.txt has no draws"),
    ],
)
def test_refusals(root, name, text, message):
    root.with_name(name).write_text(text)
    with pytest.raises(ValueError, match=message):
        load(root)


def test_columns_are_matched_by_name_between_chains(tmp_path):
    (tmp_path / "run.1.txt").write_text("# weight minuslogpost a b\n1 0 1 2\n")
    (tmp_path / "run.2.txt").write_text("# weight minuslogpost b a\n1 0 2 1\n")
    assert load(tmp_path).a.values.tolist() == [[1], [1]]


def test_chains_with_and_without_their_burn_in_are_not_one_run(root):
    shutil.copy(root.with_name("run_1.txt"), root.with_name("cut_1.txt"))
    shutil.copy(root.with_suffix(".paramnames"), root.with_name("cut.paramnames"))
    root.with_name("cut.properties.ini").write_text("burn_removed=T")
    with pytest.raises(ValueError, match="differ in 'burn_removed'"):
        load(root.parent / "*_1.txt")
