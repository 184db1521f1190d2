"""Replace a file so that, whatever happens, it is wholly old or wholly new."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write, which takes the place of `path` once the block ends without an error."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        raise OSError(f"{path} is a folder or a device, not a file. Give a file name, such as run.nc.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    # A private file's draft is private from its first byte.
    draft.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
    try:
        yield draft
        _flush(draft, os.O_RDWR)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # Windows and some network drives cannot flush a folder.
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
