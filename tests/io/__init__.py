from pathlib import Path

import xarray as xr

FILES = Path(__file__).parent / "files"
DATA = Path(__file__).parents[2] / "data"


def variables_of(run):
    """The variables of a run that has every draw, without the mark that says so."""
    assert run["present__"].dims[-2:] == ("chain", "draw") and (run["present__"] == 1).all()
    return [name for name in run if name != "present__"]


def assert_same_run(first, second):
    """Identical, but for the names of the files that they came from."""
    xr.testing.assert_identical(*(run.assign_attrs(source_files="") for run in (first, second)))
