"""A model's data: read-only copies, with their dimensions and labels."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from xrmcmc.errors import first_few, require_choice
from xrmcmc.runs.conventions import CHAIN, DRAW, HALF, PARENT_CHAIN, VARIANT, is_log_likelihood, is_statistic

LOG_LIK = "log_lik"
LARGEST_RECORDED = 1_000_000  # Data with more values stay out of the run.
Dims = tuple[str, ...]


class Data(Mapping[str, Any]):
    """The data by name. Functions are bound to the values once, so they cannot be replaced."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._values = {name: _frozen(value) for name, value in given.items()}

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self._values, **other}

    def refuse_change(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            'A model\'s data cannot be changed. Make a new one: Model(..., data={**model.data, "y": new_y}).'
        )

    __setitem__ = __delitem__ = update = refuse_change

    def checksum(self) -> int:
        """Of the arrays and numbers. Runs store it, so it must stay the same from one release to the next."""
        checksum = 0
        for name, value in sorted(self._values.items(), key=lambda item: str(item[0])):
            if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
                checksum = zlib.crc32(f"{name}{value.shape}".encode(), checksum)
                checksum = zlib.crc32(value.ravel().view(np.uint8).data, checksum)
            elif np.isscalar(value):
                checksum = zlib.crc32(f"{name}={value!s}".encode(), checksum)
        return checksum

    def missing(self, names: Collection[str]) -> list[str]:
        """Where some of the data hold NaN.

        >>> Data({"y": [1.0, np.nan, np.nan], "scale": np.nan}).missing(["y", "scale"])
        ['y[1]', 'y[2]', 'scale']
        """
        return [place for name, value in self._values.items() if name in names for place in _missing(name, value)]


def _missing(label: str, value: Any) -> list[str]:
    if isinstance(value, Mapping | pd.DataFrame):
        return [place for key, part in value.items() for place in _missing(f"{label}[{key!r}]", _frozen(part))]
    if not isinstance(value, np.ndarray | np.generic | float):
        return []
    return [f"{label}{index or ''}" for index in np.argwhere(pd.isna(value)).tolist()]


def _frozen(value: Any) -> Any:
    """Arrays as read-only copies, so that neither a function nor the caller can change them later."""
    if isinstance(value, list):
        try:
            array = np.array(value)
        except ValueError:  # Rows of unequal length.
            return value
        value = array if array.dtype.kind in "biufc" else value
    if type(value) in (np.ndarray, np.memmap) or isinstance(value, pd.Series | pd.Index | xr.DataArray):
        value = np.array(value, order="C")
        value.flags.writeable = False
        return value if value.ndim else value[()]
    return value


def is_reserved(name: str) -> bool:
    """Whether a name has a meaning of its own in a run."""
    return name in (CHAIN, DRAW, VARIANT, PARENT_CHAIN, HALF) or is_statistic(name) or is_log_likelihood(name)


def is_recordable(value: Any) -> bool:
    """Whether a datum is an array that a run can carry."""
    is_array = type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype != np.float16
    return is_array and 0 < value.size <= LARGEST_RECORDED


def labels_of(coords: Mapping[str, ArrayLike], given: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The labels of each dimension in `coords` or in a DataArray among the data, which must agree."""
    labels: dict[str, np.ndarray] = {}
    carried = [
        (str(dim), value[dim] if dim in value.coords or dim not in coords else np.resize(coords[str(dim)], size))
        for value in given.values()
        if isinstance(value, xr.DataArray)
        for dim, size in value.sizes.items()
    ]
    for dim, values in [*coords.items(), *carried]:
        array = np.array(values)
        if array.ndim != 1 or (dim not in labels and not pd.Index(array).is_unique):
            raise ValueError(f"coords[{dim!r}] must be a list of distinct labels.")
        if not np.array_equal(labels.setdefault(dim, array), array):
            raise ValueError(f"The labels of {dim!r} differ in number or order within coords and data.")
    return labels


def dims_of(
    dims: Mapping[str, str | Sequence[str]], given: Mapping[str, Any], derived: Collection[str]
) -> dict[str, Dims]:
    """The dimensions of each datum that has any, from `dims` or its own, and those of `derived` and `log_lik`."""
    if not isinstance(dims, Mapping):
        raise TypeError(f'dims must map names to dimensions, such as {{"y": "school"}}, not {dims!r}.')
    found = {name: tuple(map(str, value.dims)) for name, value in given.items() if isinstance(value, xr.DataArray)}
    for name, names in dims.items():
        require_choice("name in dims (a parameter takes its own dims=):", name, [*given, *derived, LOG_LIK])
        names = tuple(names) if isinstance(names, list | tuple) else (names,)  # type: ignore[assignment]
        if not all(isinstance(dim, str) for dim in names) or len(set(names)) != len(names):
            raise ValueError(f"dims[{name!r}] must be a name, or a list of distinct names, not {dims[name]!r}.")
        if found.setdefault(name, tuple(names)) != names:
            raise ValueError(f"{name} is a DataArray along {first_few(found[name])}. Leave it out of dims.")
    return found


def note_lengths(lengths: dict[str, int], name: str, dims: Dims, shape: tuple[int, ...]) -> None:
    """Add the lengths of an array's dimensions to those known, with which they must agree."""
    if len(dims) != len(shape):
        raise ValueError(f"{name} has shape {shape}, but dims gives it {dims}. Give one dimension for each axis.")
    for dim, length in zip(dims, shape):
        if lengths.setdefault(dim, length) != length:
            raise ValueError(f"{name} has {length} along {dim!r}, which has length {lengths[dim]} elsewhere.")
