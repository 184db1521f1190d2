"""`relabel`, against mixtures whose components were shuffled by hand."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc

CELLS = ("chain", "draw")
OPTIONS = {"by": "mu", "dim": ["state", "next"], "labels": "z"}


def mixture(seed, size=3, first=0, draws=40):
    """A run whose components are in order, and the same run with those of each draw shuffled."""
    rng = np.random.default_rng(seed)
    shape = (2, draws)
    ordered = xr.Dataset(
        {
            "mu": ((*CELLS, "state"), 10 * np.arange(size) + rng.normal(size=(*shape, size))),
            "beta": (("state", *CELLS, "feature"), rng.normal(size=(size, *shape, 7))),
            "moves": ((*CELLS, "state", "next"), rng.random((*shape, size, size))),
            "z": ((*CELLS, "time"), first + rng.integers(size, size=(*shape, 9))),
            "sigma": (CELLS, rng.random(shape)),
            "alpha": ("state", np.arange(size) / 2),
        },
        {"chain": [0, 1], "draw": np.arange(draws)},
    )
    shuffled = ordered.copy(deep=True)
    for cell in np.ndindex(shape):
        places = rng.permutation(size)  # Component k goes to places[k].
        shuffled.mu.values[cell][places] = ordered.mu.values[cell]
        shuffled.beta.values[places, *cell] = ordered.beta.values[:, *cell]
        shuffled.moves.values[cell][np.ix_(places, places)] = ordered.moves.values[cell]
        shuffled.z.values[cell] = first + places[ordered.z.values[cell] - first]
    return ordered, shuffled


@pytest.mark.parametrize(("size", "first", "lazy"), [(2, 1, False), (3, 0, True), (5, 1, False)])
def test_the_shuffle_is_undone(size, first, lazy):
    ordered, shuffled = mixture(size, size, first)
    source = shuffled.chunk(draw=15, state=2) if lazy else shuffled.copy(deep=True)
    result = source.mcmc.relabel(**OPTIONS).data
    assert (result.z.chunks is not None) == lazy and result.z.dtype == ordered.z.dtype
    xr.testing.assert_equal(result[list(ordered)], ordered)
    xr.testing.assert_identical(source, shuffled)


def test_variants_with_unlike_numbers_of_components_and_draws():
    pairs = {"two": mixture(1, 2, 1, draws=25), "four": mixture(2, 4, 1)}
    ordered, shuffled = (xrmcmc.combine({name: pair[i] for name, pair in pairs.items()}) for i in (0, 1))
    xr.testing.assert_equal(shuffled.mcmc.relabel(**OPTIONS).data, ordered)


def test_label_switching_no_longer_fails_but_a_nan_still_does():
    ordered = mixture(0, draws=1000)[0][["mu"]]
    switched = xr.concat([ordered.isel(chain=[0]), ordered.isel(chain=[1], state=[2, 0, 1])], "chain")
    assert not switched.mcmc.check().ok and switched.mcmc.relabel(by="mu", dim="state").check().ok
    switched.mu[0, 5, 0] = np.nan
    assert not switched.mcmc.relabel(by="mu").check().ok


def test_two_classes_as_booleans():
    ordered, shuffled = (run.assign(z=run.z == 1) for run in mixture(0, 2))
    xr.testing.assert_identical(shuffled.mcmc.relabel(**OPTIONS).data.z.variable.to_base_variable(), ordered.z.variable)


def test_nothing_is_guessed():
    ordered, shuffled = mixture(0)
    draws = shuffled.mcmc
    with pytest.raises(ValueError, match=r"'next' may count the components too.*dim=\['state', 'next'\]"):
        draws.relabel(by="mu", dim="state", labels="z")
    with pytest.raises(ValueError, match=r"values of 'z' may be the numbers of components"):
        draws.relabel(by="mu", dim=["state", "next"])
    result = draws.relabel(by="mu", unrelated=["next", "z"]).data
    assert result.z.equals(shuffled.z) and result.mu.equals(ordered.mu) and not result.moves.equals(ordered.moves)
    narrow = shuffled.assign(z=shuffled.z.clip(1, 2)).mcmc
    with pytest.raises(ValueError, match="from 0 or from 1"):
        narrow.relabel(**OPTIONS)
    for first in (0, 1):
        result = narrow.relabel(**OPTIONS | {"labels": {"z": first}}).data
        np.testing.assert_array_equal(
            result.mu.isel(state=result.z - first), shuffled.mu.isel(state=narrow.data.z - first)
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "beta"}, "one real number for each component"),
        ({"dim": "next"}, "one real number for each component"),
        ({"by": "alpha"}, "Unknown variable 'alpha'"),
        ({"dim": ["state", "feature"]}, "same 3 components"),
        ({"labels": ["z", "sigma"]}, "'sigma' does not number 3 components"),
        ({"labels": {"z": 1}}, "whole numbers from 1 on"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        mixture(0)[1].mcmc.relabel(**OPTIONS | options)
