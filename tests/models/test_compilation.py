"""Models share compiled code exactly when that is right."""

import math
from types import ModuleType

import numba
import numpy as np
import pytest
from numba.core import event

from tests.sampling.models import short
from xrmcmc import Model, Real
from xrmcmc.models.compilation import compile_function
from xrmcmc.models.functions import UserFunction

SHIFT, WEIGHTS, SETTINGS = 0.0, np.zeros(2), ModuleType("settings")
SETTINGS.shift = 0.0


@numba.njit
def helper(x):
    return x + SHIFT


def test_variants_with_other_data_compile_nothing():
    def sampled(size, scale):
        model = Model(
            {"mu": Real()},
            log_likelihood=lambda mu, y, scale: -0.5 * ((y - mu) / scale) ** 2,
            data={"y": np.linspace(0, 2 * size, size), "scale": scale},
            jit=True,
        )
        return short(model, warmup=200, draws=1000)

    sampled(4, 1.0)
    with event.install_recorder("numba:compile") as compilations:
        run = sampled(25, 10.0)
    assert not compilations.buffer
    assert run["log_lik"].shape[2] == 25
    assert [float(run["mu"].mean()), float(run["mu"].std())] == pytest.approx([25, 2], abs=0.3)


def test_whatever_numba_compiles_in_is_noticed_when_it_changes(monkeypatch):
    def value(closed=0.0):
        function = UserFunction(
            "log_density", lambda: math.copysign(1, closed) + helper(WEIGHTS[1]) + SETTINGS.shift, {}, {}, jit=True
        )
        return compile_function(function, [])()

    assert (value(), value(-0.0)) == (1, -1)
    monkeypatch.setitem(globals(), "WEIGHTS", np.array([0.0, 10]))
    assert value() == 11
    WEIGHTS[1] = 20
    assert value() == 21
    monkeypatch.setitem(globals(), "SHIFT", 100.0)
    assert value() == 121
    monkeypatch.setattr(SETTINGS, "shift", 1000.0)
    assert value() == 1121
