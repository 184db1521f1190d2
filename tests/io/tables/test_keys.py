"""Chains and counters under any name, in files and frames alike."""

import numpy as np
import pandas as pd
import pytest

from tests.io import FILES, variables_of
from xrmcmc import MCMCWarning, from_dataframe, load

KEYS = FILES / "keys"
MU = np.random.default_rng(0).normal(size=40).round(4)
BLOCKS, RESTARTS = np.repeat([1, 2], 20), np.tile(np.arange(20), 2)


@pytest.fixture(params=["file", "frame"])
def read(request, tmp_path):
    def read(columns, **options):
        if request.param == "frame":
            return from_dataframe(pd.DataFrame(columns), **options)
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        return load(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    ("columns", "option", "shape"),
    [
        ({"tick": np.arange(40) * 10}, "draw", (1, 40)),
        ({"run": BLOCKS}, "chain", (2, 20)),
        ({"run": np.repeat(["b", "a"], 20)}, "chain", (2, 20)),
        ({"run": np.tile([0, 1, 2, 3], 10)}, "chain", (4, 10)),
        ({"run": BLOCKS, "draw": np.arange(40)}, "chain", (2, 20)),
        ({"tick": RESTARTS, "chain": BLOCKS}, "draw", (2, 20)),
    ],
    ids=range(6),
)
def test_a_key_under_an_unknown_name_is_asked_about(read, columns, option, shape):
    name, columns = next(iter(columns)), columns | {"mu": MU}
    with pytest.raises(ValueError, match=f"{option}='{name}'"):
        read(columns)
    run = read(columns, **{option: name})
    assert run.mu.shape == shape and variables_of(run) == ["mu"]
    assert name in read(columns, chain="chain" in columns and "chain", draw="draw" in columns and "draw")


def test_discrete_parameters_are_not_taken_for_keys(read):
    rng = np.random.default_rng(1)
    columns = {"walk": rng.choice([-1, 1], 40).cumsum(), "on": rng.integers(2, size=40), "fixed": 3, "state": 1}
    columns["path"] = [[step] for step in columns["on"].tolist()]
    assert variables_of(read(columns)) == list(columns)


def test_a_spare_counter_is_not_summarised(read):
    with pytest.warns(MCMCWarning, match="'X' only counts the rows"):
        assert variables_of(read({"X": np.arange(40), "chain": BLOCKS, "draw": RESTARTS, "mu": MU})) == ["X__", "mu"]


@pytest.mark.parametrize("name", ["chain.{}.mu", "X{}.mu", "{}.mu", "chain:{}.mu", "samples.chain{}.mu", "mu_chain{}"])
def test_chains_side_by_side(read, name):
    columns = {name.format(1): MU[:20], name.format(2): MU[20:]}
    np.testing.assert_array_equal(read(columns | {"iteration": np.arange(20)}).mu, MU.reshape(2, 20))
    assert read(columns, chain=False).sizes["chain"] == 1


@pytest.mark.parametrize("prefix", ["chain", "X"])
def test_chains_side_by_side_among_other_columns_are_asked_about(read, prefix):
    with pytest.raises(ValueError, match=rf"'{prefix}1.mu' name a chain.*chain=False"):
        read({f"{prefix}1.mu": MU, f"{prefix}2.mu": MU, "waic": MU})


def test_chains_side_by_side_that_disagree():
    summary = load(KEYS / "side_by_side_posterior.csv.gz").mcmc.summary().loc["mu"]
    assert (round(summary["mean"], 2), round(summary["rhat"], 3)) == (2.52, 1.826)
    assert load(KEYS / "side_by_side_nimble.csv").S.shape == (2, 5, 1, 2)


def test_stacked_chains():
    run = load(KEYS / "stacked_chains.csv.gz", chains=2)
    assert run.mu.shape == (2, 1500) and not run.mcmc.check()
    with pytest.raises(ValueError, match="3,000 rows cannot be cut into 7 equal chains"):
        load(KEYS / "stacked_chains.csv.gz", chains=7)


@pytest.mark.filterwarnings("ignore::xrmcmc.MCMCWarning")
def test_walkers():
    run = load(KEYS / "walkers.csv.gz")
    summary = run.mcmc.summary().loc["slope"]
    assert run.slope.shape == (16, 100) and run.ensemble__ == 1
    assert (round(summary["ess_bulk"]), round(summary["rhat"], 3)) == (50, 1.245)


def test_turings_divergences_are_seen(read):
    frame = pd.read_csv(KEYS / "turing_flexichains.csv.gz")
    run = read(frame)
    assert run.divergent__.sum() == 20 and [name for name in run if not name.endswith("__")] == ["mu"]
    assert read(frame.melt(["iter", "chain"])).divergent__.sum() == 20


@pytest.mark.parametrize(
    "name", ["diverging", "hmc_state.diverging", "n_divergent__", "is_divergent", "DIVERGENT__", "Numerical Error"]
)
def test_divergences_under_other_names(read, name):
    assert read({"mu": MU, name: MU > 1}).divergent__.sum() == (MU > 1).sum() > 0


def test_a_jump_in_one_of_several_chains(read):
    draws = RESTARTS + 500 * (np.arange(40) >= 30)
    with pytest.warns(MCMCWarning, match="jump from 9 to 510"):
        read(pd.DataFrame({"chain": BLOCKS, "draw": draws, "mu": MU}).sample(frac=1, random_state=0))


def test_chains_cuts_a_frame_as_it_does_a_file(read):
    np.testing.assert_array_equal(read({"mu": MU}, chains=4).mu, MU.reshape(4, 10))


def test_files_whose_chains_have_labels_of_their_own_keep_them(tmp_path):
    for chain in (3, 7):
        pd.DataFrame({"chain": chain, "mu": MU}).to_csv(tmp_path / f"{chain}.csv", index=False)
    assert load(tmp_path).chain.values.tolist() == [3, 7]
