"""`to=`: draws and checkpoints go to disk as they are made, and end as one netCDF file."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import netCDF4
import xarray as xr

from xrmcmc.io.atomic import replacing
from xrmcmc.io.netcdf import segments
from xrmcmc.io.netcdf.read import library_lock
from xrmcmc.io.netcdf.write import save
from xrmcmc.runs.conventions import DRAW
from xrmcmc.sampling.recording import Part
from xrmcmc.sampling.settings import SETTINGS, STATUS, Settings, model_differences
from xrmcmc.sampling.storage.memory import Store

if TYPE_CHECKING:
    from xrmcmc.sampling.driver import Sampler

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
            raise FileNotFoundError(f"Cannot stream to {self.path}: the folder {self.path.parent} does not exist.")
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
            with segments.read_finished(source, lazily=True) as run:
                self.settings, self._fingerprint = Settings.from_text(run.attrs[SETTINGS])
                is_ours = source == self._header or run.attrs[STATUS] in _FINISHED
        except (OSError, AttributeError, ValueError, TypeError, KeyError):
            is_ours = False
        if not is_ours:
            raise self._refusal("something other than a run that this call could resume")

    def _refusal(self, content: str) -> FileExistsError:
        place = self.path if self.path.exists() else self.folder
        return FileExistsError(f"{place} holds {content}, and is left as it is. Choose another to=, or delete it.")

    def begin(self, sampler: "Sampler") -> xr.Dataset | None:
        """Start or resume the sampler's run. Return it if it is finished already."""
        if self.settings is None:
            self.require_room(sampler.recording.bytes_per_draw * (sampler.goal - sampler.settings.first_label))
            header = sampler.recording.dataset([sampler.recording.nothing()], sampler.header())
            save(header, self._header)
            return None
        differences = sampler.settings.differences(self.settings)
        differences = differences or model_differences(sampler.fingerprint, self._fingerprint)
        if not differences and self._lock is None:
            return segments.read_finished(self.path)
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
                f"The run would take {size / 1e9:,.2f} GB, twice over while it is finished, and the disk of "
                f"{self.path} has {2 * self.room() / 1e9:,.2f} GB free. Keep fewer draws with thin=."
            )

    def most_rows(self, bytes_per_draw: int) -> int:
        return max(1, SEGMENT_BYTES // bytes_per_draw)

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at > CHECKPOINT_SECONDS

    def add(self, part: Part, sampler: "Sampler") -> None:
        if part[DRAW].size:
            with replacing(segments.segment_path(self.path, self._stored)) as temporary:
                segments.write_segment(temporary, part)
            self._stored += part[DRAW].size
        with replacing(self.folder / segments.CHECKPOINT) as temporary:
            temporary.write_text(sampler.state(), "utf-8")
        self._saved_at = time.monotonic()

    def so_far(self, sampler: "Sampler", status: str) -> xr.Dataset:
        attributes = sampler.attributes(status)
        if self._stored * sampler.recording.bytes_per_draw > segments.LARGEST_EAGER:
            return segments.read_unfinished(self.path).assign_attrs(attributes)
        parts = [sampler.recording.nothing(), *segments.read_segments(self.path), *sampler.tail]
        return sampler.recording.dataset(parts, attributes)

    def draft(self, sampler: "Sampler", status: str) -> xr.Dataset:
        self._draft.unlink(missing_ok=True)
        if (found := segments.join_segments(self.path, self._draft, sampler.attributes(status))) != self._stored:
            raise OSError(f"{segments.segment_path(self.path, found)} is missing. Delete its folder and start anew.")
        return segments.read_finished(self._draft)

    def finish(self, draft: xr.Dataset) -> xr.Dataset:
        draft.close()
        with library_lock(), netCDF4.Dataset(self._draft, "a") as file:
            file.setncattr(STATUS, draft.attrs[STATUS])
        if self.path.exists():
            raise FileExistsError(f"{self.path} appeared meanwhile. Move it away, and the same call will finish.")
        with replacing(self.path) as temporary:
            shutil.move(self._draft, temporary)
        shutil.rmtree(self.folder, ignore_errors=True)
        return segments.read_finished(self.path)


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
        raise FileExistsError(f"Another sampler is writing {run}. Wait for it, or choose another to=.") from None
    except OSError:  # Some network file systems have no locks.
        pass
    return lock
