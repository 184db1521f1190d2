"""The driver needs nothing of a target but the protocol."""

import numpy as np
import pytest
import xarray as xr

import xrmcmc
from tests.sampling.models import quietly, short
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.parameters import place
from xrmcmc.models.target import Recorded, Target


class Gammas(Target):
    """Two Gamma(3) variables, behind a flat function that does its own transform, as another library's would."""

    size, jit, terms, likelihood, records_log_lik, prepared = 2, False, (), None, False, None

    def __init__(self):
        self.parameters = {"logs": place("logs", xrmcmc.Real(shape=2), 0, {})}
        self.coords = {"side": np.array(["left", "right"])}
        self.gradient = self.bind(
            "value_and_gradient", lambda logs: (np.sum(3 * logs - np.exp(logs)), (3 - np.exp(logs),))
        )

    def variables(self):
        return [Recorded("rate", ("side",), (2,)), Recorded("total")]

    def expand(self, positions):
        return {"rate": np.exp(positions), "total": np.exp(positions).sum(axis=1)}

    def position(self, values):
        return np.log(values["rate"])

    def log_lik_dims(self, shape):
        return ()

    def recorded_data(self, updates):
        return {"shape": xr.Variable("side", [3, 3])}

    def bind(self, role, function):
        return UserFunction(role, function, self.parameters, {})

    def data_checksum(self):
        return 0

    def review(self, position):
        pass

    def doubts(self, updates=()):
        return ""


def test_another_kind_of_target_samples_extends_and_streams(tmp_path):
    run = short(Gammas(), warmup=200, draws=800)
    assert "logs" not in run and list(run["side"].values) == ["left", "right"]
    assert float(run["total"].mean()) == pytest.approx(6, abs=0.3)
    assert float(run["rate"].var()) == pytest.approx(3, abs=0.5)
    first = short(Gammas(), warmup=200, draws=700, to=tmp_path / "run.nc")
    xr.testing.assert_equal(quietly(xrmcmc.extend, first, Gammas(), draws=100), run)
