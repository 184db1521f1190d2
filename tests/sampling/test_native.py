"""The unsafe part of the sampler: its guards, every kernel under bounds checks, and the cache of compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xrmcmc
from xrmcmc.sampling._native import assumptions
from xrmcmc.sampling._native.calls import Sweep, invoke
from xrmcmc.sampling._native.structs import Matrix, Struct
from xrmcmc.sampling.adaptation.step_size import StepSizes
from xrmcmc.sampling.steps.chain_kernel import advance
from xrmcmc.sampling.steps.slice_kernel import slice_sweep

ROOT = Path(xrmcmc.__file__).parents[1]


def python(code, folder, **variables):
    environment = {**os.environ, "PYTHONPATH": str(folder), **variables}
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


class Example(Struct):
    cells: Matrix
    sizes: StepSizes


@pytest.mark.parametrize(
    "wrong",
    [
        {"cells": np.zeros(4)},
        {"cells": np.zeros((2, 2), np.float32)},
        {"cells": np.zeros((2, 4))[:, ::2]},
        {"sizes": Struct.__new__(Example)},
    ],
)
def test_a_struct_refuses_what_a_kernel_would_misread(wrong):
    with pytest.raises(TypeError, match=f"Example.{next(iter(wrong))} must be"):
        Example(**{"cells": (2, 2), "sizes": StepSizes(1, 1.0), **wrong})


def test_no_kernel_is_given_a_missing_field_or_another_struct():
    with pytest.raises(TypeError, match="Example needs sizes"):
        Example(cells=(2, 2))
    with pytest.raises(TypeError, match="advance takes"):
        invoke(advance, StepSizes(1, 1.0), StepSizes(1, 1.0))
    with pytest.raises(TypeError, match="does not take a StepSizes"):
        Sweep([(slice_sweep, StepSizes(1, 1.0))])


def test_sampling_is_refused_if_kernels_do_not_do_as_assumed(monkeypatch):
    monkeypatch.setattr(assumptions, "invoke", lambda *_: None)
    assumptions.require_assumptions.cache_clear()
    with pytest.raises(RuntimeError, match="does not work with Numba"):
        xrmcmc.sample(lambda x: -x * x, init={"x": 0.0})


_UNDER_BOUNDS_CHECKS = """
import numpy as np
from tests.sampling.test_contract import CONTINUOUS, FURTHER_SWEEPS, SWEEPS, further_model, model
from xrmcmc import NUTS
from xrmcmc import progress
from xrmcmc.sampling import chain, density, driver, settings
from xrmcmc.sampling.steps.choice import plan_sweep
from xrmcmc.sampling.storage.memory import Store

chain.ROW_VALUES = 500
steps = [*SWEEPS["overlapping"], *SWEEPS["hastings"][-2:], *SWEEPS["adapted"]]
steps.append(NUTS(CONTINUOUS, max_depth=2, metric="dense"))
sweep, options = plan_sweep(model(False), steps), settings.Settings(1, 150, 30, 2, True, 1, [{}], None, None)
sampler = driver.Driver(density.Density(model(False)), sweep, options)
print(sampler.advance(Store(), progress.Progress(False)), sampler.iteration, flush=True)

sweep = plan_sweep(further_model(False), [*FURTHER_SWEEPS["slice"], *FURTHER_SWEEPS["overlapping"]])
options = settings.Settings(1, 20, 5, 1, True, 1, [{}], None, None)
further = driver.Driver(density.Density(further_model(False)), sweep, options)
assert further.advance(Store(), progress.Progress(False)) is None

sampler.runners[0]._states[0].free.table["slot"][0] = 99
sampler.goal += 1
print(repr(sampler.advance(Store(), progress.Progress(False))))
"""


@pytest.mark.slow
def test_every_kernel_keeps_within_its_arrays():
    done = python(_UNDER_BOUNDS_CHECKS, ROOT, NUMBA_BOUNDSCHECK="1", NUMBA_OPT="0")
    sound, broken = done.stdout.splitlines()
    assert sound == "None 210"
    assert broken.startswith("RuntimeError") and done.stderr.count("IndexError") == 1


def test_a_change_to_one_kernel_recompiles_its_callers_and_clears_the_old_code(tmp_path):
    package = tmp_path / "xrmcmc"
    (package / "numerics").mkdir(parents=True)
    shutil.copy(ROOT / "xrmcmc" / "numerics" / "compiled.py", package / "numerics")
    header = "\nfrom xrmcmc.numerics.compiled import kernel\n"
    (package / "caller.py").write_text(
        f"{header}from xrmcmc.callee import inner\n@kernel\ndef outer():\n    return inner() + 1\n"
    )
    (package / "__init__.py").touch()

    def result(value, other_text):
        (package / "callee.py").write_text(f"{header}@kernel\ndef inner():\n    return {value}\n")
        (package / "plain.py").write_text(other_text)
        done = python("from xrmcmc.caller import outer; print(outer())", tmp_path, NUMBA_CACHE_DIR="")
        return int(done.stdout), "compiling" in done.stderr, len(list(package.rglob("*.nb[ic]")))

    assert result(1, "") == (2, True, 4)
    assert result(1, "# No kernel is here.") == (2, False, 4)
    assert result(20, "") == (21, True, 4)
