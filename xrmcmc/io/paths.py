"""From what a user names (a file, a folder, a pattern or several) to files."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

PathLike = str | os.PathLike[str]


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort so that `chain_2` comes before `chain_10`.

    >>> [path.name for path in natural_order([Path("c10.csv"), Path("c2.csv")])]
    ['c2.csv', 'c10.csv']
    """

    def key(path: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", str(path)))]

    return sorted(paths, key=key)


def expand(name: PathLike) -> list[Path]:
    """The path itself if it exists, or else what it matches as a pattern."""
    path = Path(os.path.expanduser(name))
    if path.exists():
        return [path]
    if matches := [
        match for match in map(Path, glob.glob(str(path), recursive=True)) if match.is_file() or match.suffix == ".zarr"
    ]:
        return natural_order(matches)
    raise FileNotFoundError(f"No file is named {os.fspath(name)!r} or matches it. Check the path.")
