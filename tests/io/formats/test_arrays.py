from collections import namedtuple

import numpy as np
import pytest

from xrmcmc import MCMCWarning, from_arrays

VALUES = np.arange(24.0).reshape(2, 4, 3)


def test_arrays_as_numpyro_gives_them():
    extra = {"diverging": VALUES[..., 0] > 9, "potential_energy": VALUES[..., 0]}
    run = from_arrays({"b": VALUES}, dims={"b": "site"}, coords={"site": list("xyz")}, statistics=extra, warmup=0)
    assert run.b.sel(site="y", chain=1, draw=2) == 19 and np.shares_memory(run.b.values, VALUES)
    assert (run.lp__ == -run.b[..., 0]).all() and run.divergent__.dtype == bool and run.warmup_removed__ == 1


def test_arrays_as_blackjax_gives_them():
    position = namedtuple("Position", "b inner")(VALUES.swapaxes(0, 1), {"c": VALUES[..., 0].T})
    run = from_arrays(position, axes=("draw", "chain"), warmup=1)
    np.testing.assert_array_equal(run.b, VALUES)
    assert run.draw.values.tolist() == [-1, 0, 1, 2] and run["inner.c"].shape == (2, 4)
    single = from_arrays({"b": VALUES[0]}, axes=("draw",))
    assert single.b.shape == (1, 4, 3) and "warmup_removed__" not in single


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"a": np.ones(5)}, {}, "group_by_chain=True"),
        ({"a": VALUES, "b": VALUES[:1]}, {}, r"'b' has shape \(1, 4, 3\)"),
        ({"a": VALUES}, {"dims": {"a": ["i", "j"]}}, "does not fit"),
        ({"a": VALUES}, {"dims": {"c": "i"}}, "Unknown variable in dims= 'c'"),
        ({"a": VALUES}, {"warmup": 4}, "leaves none"),
        ({}, {}, "no arrays"),
        ({"b": [np.zeros(5), np.zeros(4)]}, {}, "chains of 'b' differ in length"),
    ],
)
def test_arrays_that_cannot_be_a_run(arrays, options, message):
    with pytest.raises(ValueError, match=message):
        from_arrays(arrays, **options)


def test_more_chains_than_draws_may_be_swapped_axes():
    with pytest.warns(MCMCWarning, match="200 chains of only 32 draws, so their axes may be swapped"):
        from_arrays({"mu": np.zeros((200, 32))})
    assert from_arrays({"mu": np.zeros((200, 32))}, axes=("chain", "draw")).sizes["chain"] == 200


def test_statistics_nested_in_a_samplers_state_are_seen():
    state = {"hmc_state.diverging": VALUES[..., 0] > 9, "hmc_state": {"potential_energy": VALUES[..., 0]}}
    run = from_arrays({"b": VALUES}, statistics=state)
    assert run.divergent__.sum() == 4 and (run.lp__ == -run.b[..., 0]).all()
