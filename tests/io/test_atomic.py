import errno
import os
from pathlib import Path

import numpy as np
import pytest

from xrmcmc import from_arrays, load
from xrmcmc.io.atomic import replacing
from xrmcmc.io.netcdf.write import save

RUN = from_arrays({"mu": np.ones((2, 3))})


@pytest.mark.parametrize("name", ["chain_1.csv", "x.zarr", "DRAWS.CSV", "run.nc.gz", "run.pkl"])
def test_a_name_that_promises_another_format_is_refused(tmp_path, name):
    (tmp_path / name).write_text("precious")
    with pytest.raises(ValueError, match=r"save writes netCDF.*End it in \.nc"):
        save(RUN, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("name", ["run", "run.h5", "scale_0.5", ".run.csv.0a1b2c3d.tmp"])
def test_other_names_are_written(tmp_path, name):
    save(RUN, tmp_path / name)
    assert load(tmp_path / name).identical(RUN)


def test_a_read_only_folder_names_the_target(tmp_path, monkeypatch):
    def refuse(path, **options):  # Permissions would not stop root.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(OSError) as caught:
        save(RUN, tmp_path / "run.nc")
    assert (caught.value.errno, caught.value.filename) == (errno.EROFS, str(tmp_path / "run.nc"))


def test_an_error_about_a_draft_of_a_draft_names_the_target(tmp_path):
    with pytest.raises(OSError) as caught, replacing(tmp_path / "run.nc") as outer, replacing(outer):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert (caught.value.errno, caught.value.filename) == (errno.ENOSPC, str(tmp_path / "run.nc"))
    assert not list(tmp_path.iterdir())


def test_a_draft_that_is_being_written_is_not_cleared(tmp_path):
    with replacing(tmp_path / "run.nc") as draft:
        draft.write_text("slow")
        save(RUN, tmp_path / "run.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["slow"]
