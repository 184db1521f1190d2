"""`to=`: draws and checkpoints go to disk as they are made, and end as one netCDF file."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import netCDF4
import numpy as np
import xarray as xr

from xrmcmc.io import segments
from xrmcmc.run.conventions import DRAW
from xrmcmc.samplers.recording import Part
from xrmcmc.samplers.settings import SETTINGS, STATUS, Settings, model_differences
from xrmcmc.samplers.stores import Store, in_units

if TYPE_CHECKING:
    from xrmcmc.samplers.sampler import Sampler

CHECKPOINT_SECONDS = 2.0
SEGMENT_BYTES = 16_000_000
_FINISHED = ("complete", "target_ess reached", "max_draws reached")


class Stream(Store):
    """A context manager that holds the unfinished run's folder against other samplers."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()
        self.folder = segments.folder_of(self.path)
        self.settings: Settings | None = None  # Of the run that is there already.
        self._header, self._draft = self.folder / segments.HEADER, self.folder / "draft.nc"
        self._lock: IO[bytes] | None = None
        self._stored = 0
        self._saved_at = time.monotonic()

    def __enter__(self) -> "Stream":
        if self.path.exists():
            self._read_settings(self.path)
            return self
        if not self.path.parent.is_dir():
            raise FileNotFoundError(
                f"Cannot stream to {self.path}: the folder {self.path.parent} does not exist."
            )
        self.folder.mkdir(exist_ok=True)
        self._lock = _locked(self.folder / "lock", self.path)
        try:
            if self._header.exists():
                self._read_settings(self._header)
        except BaseException:
            self._lock.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        if self._lock is not None:
            self._lock.close()
            if not self._header.exists():
                with suppress(OSError):
                    (self.folder / "lock").unlink()
                    self.folder.rmdir()

    def _read_settings(self, source: Path) -> None:
        try:
            with netCDF4.Dataset(source) as file:
                self.settings, self._fingerprint = Settings.from_text(file.getncattr(SETTINGS))
                is_ours = source == self._header or file.getncattr(STATUS) in _FINISHED
        except (OSError, AttributeError, ValueError, TypeError, KeyError):
            is_ours = False
        if not is_ours:
            raise self._refusal("something other than a run that this call could resume")

    def _refusal(self, content: str) -> FileExistsError:
        place = self.path if self.path.exists() else self.folder
        return FileExistsError(
            f"{place} holds {content}, and is left as it is. Choose another to=, or delete it."
        )

    def begin(self, sampler: "Sampler") -> xr.Dataset | None:
        """Start or resume the sampler's run. Return it if it is finished already."""
        if self.settings is None:
            self.require_room(
                sampler.recording.bytes_per_draw * (sampler.goal - sampler.settings.first_label)
            )
            header = sampler.recording.dataset([sampler.recording.nothing()], sampler.header())
            _write_whole(self._header, lambda target: header.to_netcdf(target, engine="netcdf4"))
            return None
        differences = sampler.settings.differences(self.settings)
        differences = differences or model_differences(sampler.fingerprint, self._fingerprint)
        if not differences and self._lock is None:
            return self._open()
        if not differences and (checkpoint := self.folder / segments.CHECKPOINT).exists():
            sampler.restore(checkpoint.read_text("utf-8"))
            differences = [] if sampler.still_fits_model() else ["other values in its functions"]
        if differences:
            raise self._refusal(f"a run with {' and '.join(differences)}")
        self._stored = sampler.next_label - sampler.settings.first_label
        first_unsaved = segments.segment_path(self.path, self._stored)
        for file in self.folder.iterdir():
            if file.suffix == first_unsaved.suffix and file.name >= first_unsaved.name:
                file.unlink()  # Written just before a kill, ahead of its checkpoint.
        return None

    def room(self) -> int:
        """Half of the disk that is free or ours, since the final file is written beside the segments."""
        ours = sum(file.stat().st_size for file in self.folder.iterdir())
        return (shutil.disk_usage(self.folder).free + ours) // 2

    def require_room(self, size: int) -> None:
        if self._lock is not None and size > self.room():
            raise OSError(
                f"The run would take {in_units(size)}, twice over while it is finished, and the disk of "
                f"{self.path} has {in_units(2 * self.room())} free. Keep fewer draws with thin=."
            )

    def most_rows(self, bytes_per_draw: int) -> int:
        return max(1, SEGMENT_BYTES // bytes_per_draw)

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at > CHECKPOINT_SECONDS

    def add(self, part: Part, sampler: "Sampler") -> None:
        if part[DRAW].size:
            target = segments.segment_path(self.path, self._stored)
            _write_whole(target, lambda temporary: segments.write_segment(temporary, part))
            self._stored += part[DRAW].size
        state = sampler.state()
        _write_whole(
            self.folder / segments.CHECKPOINT, lambda temporary: temporary.write_text(state, "utf-8")
        )
        self._saved_at = time.monotonic()

    def so_far(self, sampler: "Sampler", status: str) -> xr.Dataset:
        attributes = sampler.attributes(status)
        if self._stored * sampler.recording.bytes_per_draw > segments.LARGEST_EAGER:
            return segments.read_unfinished(self.path).assign_attrs(attributes)
        parts = [sampler.recording.nothing(), *segments.read_segments(self.path), *sampler.tail]
        return sampler.recording.dataset(parts, attributes)

    def draft(self, sampler: "Sampler", status: str) -> xr.Dataset:
        """Copy the header at full length, then fill it a segment at a time."""
        self._draft.unlink(missing_ok=True)
        with netCDF4.Dataset(self._header) as header, netCDF4.Dataset(self._draft, "w") as file:
            _copy_header(header, file, self._stored)
            file.setncatts(sampler.attributes(status))
            start = 0
            for part in segments.read_segments(self.path):
                rows = slice(start, start + part[DRAW].size)
                for name, values in part.items():
                    file[name][rows if name == DRAW else np.s_[:, rows]] = values
                start = rows.stop
        if start != self._stored:
            raise OSError(
                f"{segments.segment_path(self.path, start)} is missing. Delete its folder and start anew."
            )
        return xr.open_dataset(self._draft, engine="netcdf4", cache=False)

    def finish(self, draft: xr.Dataset) -> xr.Dataset:
        draft.close()
        with netCDF4.Dataset(self._draft, "a") as file:
            file.setncattr(STATUS, draft.attrs[STATUS])
        if self.path.exists():
            raise FileExistsError(
                f"{self.path} appeared meanwhile. Move it away, and the same call will finish."
            )
        _put_in_place(self._draft, self.path)
        shutil.rmtree(self.folder, ignore_errors=True)
        return self._open()

    def _open(self) -> xr.Dataset:
        if self.path.stat().st_size > segments.LARGEST_EAGER:
            return xr.open_dataset(self.path, engine="netcdf4", cache=False)
        return xr.load_dataset(self.path, engine="netcdf4")


def _copy_header(header: Any, file: Any, draws: int) -> None:
    header.set_auto_maskandscale(False)
    file.set_fill_off()
    file.setncatts(header.__dict__)
    for name, dimension in header.dimensions.items():
        file.createDimension(name, draws if name == DRAW else len(dimension))
    for name, source in header.variables.items():
        attributes = source.__dict__
        fill = attributes.pop("_FillValue", None)
        variable = file.createVariable(name, source.dtype, source.dimensions, fill_value=fill)
        variable.setncatts(attributes)
        variable.set_auto_maskandscale(False)
        if DRAW not in source.dimensions:
            variable[...] = source[...]


def _locked(file: Path, run: Path) -> IO[bytes]:
    """The system releases the lock when its process ends, however that happens."""
    lock = open(file, "ab")  # noqa: SIM115
    try:
        if os.name == "nt":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)  # type: ignore[attr-defined]
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        lock.close()
        raise FileExistsError(
            f"Another sampler is writing {run}. Wait for it, or choose another to=."
        ) from None
    except OSError:  # Some network file systems have no locks.
        pass
    return lock


def _write_whole(target: Path, write: Callable[[Path], object]) -> None:
    temporary = target.with_name("writing.tmp")
    write(temporary)
    _put_in_place(temporary, target)


def _put_in_place(temporary: Path, target: Path) -> None:
    with open(temporary, "r+b") as file:
        os.fsync(file.fileno())
    os.replace(temporary, target)
