"""`to=`: draws and checkpoints go to disk as they are made, and end as one netCDF file."""

import errno
import glob
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import xarray as xr

from xrmcmc.io.atomic import replacing
from xrmcmc.io.forking import library_lock
from xrmcmc.io.netcdf import segments
from xrmcmc.io.netcdf.write import save
from xrmcmc.runs.conventions import DRAW, MISSED_MASS, VARIANT
from xrmcmc.runs.marks import mark_present
from xrmcmc.sampling.recording import Part, Recording
from xrmcmc.sampling.settings import COMPLETE, FUTILE, REACHED, SETTINGS, STATUS, TOO_LONG, Settings
from xrmcmc.sampling.storage.checkpoint import Checkpoint
from xrmcmc.sampling.storage.memory import Store

CHECKPOINT_SECONDS = 2.0
SEGMENT_BYTES = 16_000_000


class Stream(Store):
    """A context manager that holds the unfinished run's folder against other samplers."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__()
        self.path = Path(path).expanduser().absolute()
        self.folder = segments.folder_of(self.path)
        self.stored: tuple[Settings, dict[str, Any]] | None = None  # Of the run that is there, with its fingerprint.
        self.is_finished = False
        self._header, self._draft = self.folder / segments.HEADER, self.folder / "draft.nc"
        self._lock = filelock.FileLock(self.folder / "lock")  # The system releases it however its process ends.
        self._count = 0  # Draws per chain in the segments.
        self._saved_at = time.monotonic()

    def __enter__(self) -> "Stream":
        if self.path.exists():
            self.is_finished, self.stored = True, self._settings_in(self.path)
            return self
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"Cannot stream to {self.path}: the folder {self.path.parent} does not exist.")
        with self._writing():
            self.folder.mkdir(exist_ok=True)
            is_ours = self._acquire()
        if not is_ours:
            raise FileExistsError(f"Another sampler is writing {self.path}. Wait for it, or choose another to=.")
        try:
            self.stored = self._settings_in(self._header) if self._header.exists() else None
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        if not self.is_finished and not self._header.exists():
            with suppress(OSError):
                (self.folder / "lock").unlink(missing_ok=True)
                self.folder.rmdir()

    def _acquire(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except NotImplementedError:  # Some network file systems have no locks.
            pass
        except OSError as error:
            if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP):
                raise
        return True

    def _settings_in(self, source: Path) -> tuple[Settings, dict[str, Any]]:
        with suppress(OSError, RuntimeError, AttributeError, ValueError, TypeError, KeyError):
            attrs = _attributes_in(source)
            if source == self._header or attrs[STATUS] in (COMPLETE, REACHED, TOO_LONG, FUTILE):
                return Settings.from_text(attrs[SETTINGS])
        raise self.refusal("something other than a run that this call could resume")

    def refusal(self, content: str) -> FileExistsError:
        place = self.path if self.is_finished else self.folder
        return FileExistsError(f"{place} holds {content}, and is left as it is. Choose another to=, or delete it.")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Turn a failure to write into an error that names the target, the cause and the way on."""
        try:
            yield
        except (OSError, RuntimeError) as error:
            cause = self._cause_of(error)
            with suppress(OSError):
                self._draft.unlink()  # It can be made again, and the disk may need the room.
            if os.path.exists(self._header):
                remedy = f"The run so far is safe in {self.folder}. Once that is mended, the same call will resume it."
            else:
                remedy = "Nothing has been sampled. Mend that, or choose another to=."
            message = f"Cannot write {self.path}: {os.strerror(cause) if cause else error}. {remedy}"
            raise (OSError(cause, message) if cause else OSError(message)) from error

    def _cause_of(self, error: BaseException | None) -> int | None:
        """The system's error number. The netCDF library hides it, so a write of our own finds it out."""
        if isinstance(error, OSError) and error.errno and error.errno > 0 and error.errno != errno.EACCES:
            return error.errno
        try:
            with open(self._draft, "ab") as file:
                file.write(bytes(1_000_000))
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as probe:
            return probe.errno
        return errno.EACCES if isinstance(error, PermissionError) else None

    def begin(self, header: xr.Dataset) -> None:
        """Write the run with no draws, which gives the segments their names, labels and attributes."""
        with self._writing():
            save(header, self._header)

    def run(self) -> xr.Dataset:
        """The run that is there, finished or not."""
        return (
            mark_present(segments.read_finished(self.path)) if self.is_finished else segments.read_unfinished(self.path)
        )

    def checkpoint(self, chains: int) -> Checkpoint | None:
        """The last one written, if any."""
        file = self.folder / segments.CHECKPOINT
        return Checkpoint.from_text(file.read_text("utf-8"), chains) if file.exists() else None

    def keep(self, count: int) -> None:
        """Go on after that many draws. Clear what a failed or killed call left beyond them, or half written."""
        self._count, first_unsaved = count, segments.segment_path(self.path, count)
        with self._writing():
            for file in self.folder.iterdir():
                is_ahead = file.suffix == first_unsaved.suffix and file.name >= first_unsaved.name
                if is_ahead or file == self._draft or (file.name.startswith(".") and file.suffix == ".tmp"):
                    file.unlink()
            for file in self.path.parent.glob(f".{glob.escape(self.path.name)}.????????.tmp"):
                file.unlink()  # The finished file, on its way into place.

    def clear_folder(self) -> None:
        """Delete the folder of the finished run, if a kill came between its last two moves."""
        with suppress(OSError):
            if self._header.exists() and self._settings_in(self._header) == self.stored and self._acquire():
                self._lock.release()
                shutil.rmtree(self.folder)

    def room(self) -> int:
        """Half of the disk that is free or ours, since the final file is written beside the segments."""
        ours = sum(file.stat().st_size for file in self.folder.iterdir())
        return (shutil.disk_usage(self.folder).free + ours) // 2

    def require_room(self, size: int) -> None:
        if size > self.room():
            raise OSError(
                f"The run would take {size / 1e9:,.2f} GB, twice over while it is finished, and the disk of "
                f"{self.path} has {2 * self.room() / 1e9:,.2f} GB free. Make room, or keep fewer draws with thin=."
            )

    def most_draws(self, bytes_per_draw: int) -> int:
        return max(1, SEGMENT_BYTES // bytes_per_draw)

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at > CHECKPOINT_SECONDS

    def add(self, part: Part, checkpoint: Checkpoint) -> None:
        with self._writing():
            if part[DRAW].size:
                with replacing(segments.segment_path(self.path, self._count)) as temporary:
                    segments.write_segment(temporary, part)
                # A quick run comes in one part. Keeping that spares it being joined and read back.
                self._parts = (
                    [part] if not self._count and sum(v.nbytes for v in part.values()) <= segments.LARGEST_EAGER else []
                )
                self._count += part[DRAW].size
            with replacing(self.folder / segments.CHECKPOINT) as temporary:
                temporary.write_text(checkpoint.to_text(), "utf-8")
        self._saved_at = time.monotonic()

    def so_far(self, recording: Recording, tail: Sequence[Part], attrs: Mapping[str, Any]) -> xr.Dataset:
        if self._count * recording.bytes_per_draw > segments.LARGEST_EAGER:
            return segments.read_unfinished(self.path).assign_attrs(attrs)
        return recording.dataset([*segments.read_segments(self.path), *tail], attrs)

    def draft(self, recording: Recording, attrs: Mapping[str, Any]) -> xr.Dataset:
        if self._parts:
            return recording.dataset(self._parts, attrs)
        with self._writing():
            self._draft.unlink(missing_ok=True)
            found = segments.join_segments(
                self.path, self._draft, {n: v for n, v in attrs.items() if isinstance(v, str)}
            )
        if found != self._count:
            raise OSError(f"{segments.segment_path(self.path, found)} is missing. Delete its folder and start anew.")
        return segments.read_finished(self._draft)

    def finish(self, draft: xr.Dataset) -> xr.Dataset:
        if self.path.exists():
            draft.close()
            raise FileExistsError(f"{self.path} appeared meanwhile. Move it away, and the same call will finish.")
        is_written = not self._parts and MISSED_MASS not in draft.variables  # The file is from before the search.
        with self._writing():
            with draft:
                if not is_written:
                    save(draft, self.path)
            if is_written:
                segments.set_attribute(self._draft, STATUS, draft.attrs[STATUS])
                with replacing(self.path) as temporary:
                    shutil.move(self._draft, temporary)
        self._lock.release()
        shutil.rmtree(self.folder, ignore_errors=True)
        return draft if self._parts else segments.read_finished(self.path)


def _attributes_in(path: Path) -> dict[str, Any]:
    """As they are stored. Opening a run for them would take twenty times as long, and a study has many."""
    import netCDF4

    with library_lock(), netCDF4.Dataset(path) as file:
        return dict(file.__dict__) if DRAW in file.dimensions and VARIANT not in file.dimensions else {}
