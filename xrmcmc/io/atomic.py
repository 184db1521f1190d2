"""Replace a file so that, whatever happens, it is wholly old or wholly new."""

import contextlib
import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

_LOCK_SUFFIX = ".lock.tmp"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden draft to write, which takes the place of `path` once the block ends without an error.

    An error of the system, such as a full disk, names `path` and never the draft.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a folder or a device, not a file. Give a file name, such as run.nc.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    prefix = f".{target.name[:40]}."
    draft = target.with_name(f"{prefix}{secrets.token_hex(4)}.tmp")
    _clear_abandoned_drafts(target.parent, prefix)
    try:
        with _claimed(draft):
            # A private file's draft is private from its first byte.
            draft.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
            yield draft
            _flush(draft, os.O_RDWR)
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        if error.errno is None or (error.filename is not None and os.fspath(error.filename) != str(draft)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    with contextlib.suppress(OSError):  # Windows and some network drives cannot flush a folder.
        _flush(target.parent, os.O_RDONLY)


@contextlib.contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Hold a lock beside a draft for as long as it exists. The system frees the lock if the process is killed."""
    import filelock

    lock = filelock.FileLock(draft.with_suffix(_LOCK_SUFFIX), timeout=0)
    with contextlib.suppress(OSError, NotImplementedError):  # Writing goes on where there are no locks.
        lock.acquire()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
        lock.release()
        with contextlib.suppress(OSError):
            os.unlink(lock.lock_file)


def _clear_abandoned_drafts(folder: Path, prefix: str) -> None:
    """Delete each draft whose lock nobody holds. One with no lock beside it may be in use, so it stays."""
    import filelock

    with contextlib.suppress(OSError):
        names = {name for name in os.listdir(folder) if name.startswith(prefix)}
        for draft in (folder / name for name in names if re.fullmatch(r"[0-9a-f]{8}\.tmp", name[len(prefix) :])):
            if (lock := draft.with_suffix(_LOCK_SUFFIX)).name in names:
                with contextlib.suppress(OSError, NotImplementedError):
                    with filelock.FileLock(lock, timeout=0):
                        draft.unlink(missing_ok=True)
                    lock.unlink(missing_ok=True)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
