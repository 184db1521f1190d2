"""Any Dataset as one that netCDF can hold, and back. docs/files.md describes the result.

Whatever netCDF has no room for goes into a note: a JSON attribute on the variable or group concerned.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.io.netcdf.json_values import dumps, loads
from xrmcmc.io.tables.variables import join_parts

NOTE = "xrmcmc_note"
VERSION_ATTRIBUTE = "xrmcmc_format"
FORMAT_VERSION = 1

# Attributes that a reader would act on, changing values, or that the netCDF library keeps for itself.
_ACTIVE = {"add_offset", "bounds", "calendar", "coordinates", "dtype", "missing_value", "scale_factor"}
_ACTIVE |= {"least_significant_digit", "valid_max", "valid_min", "valid_range", NOTE, VERSION_ATTRIBUTE}
_ACTIVE |= {"CLASS", "DIMENSION_LIST", "NAME", "REFERENCE_LIST"}
_PLAIN = "bBhHiIlLqQfd"
_TIME_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_LEGAL = re.compile(r"[^\W_][^/]{0,59}(?<! )")


class Encoded(NamedTuple):
    """A group as it is stored."""

    variables: dict[str, xr.Variable]
    attrs: dict[str, Any]
    children: dict[str, str]


class _Names(dict[Hashable, str]):
    """The stored name of each name in a group: itself where netCDF allows."""

    def __init__(self, names: Iterable[Any], unspaced: set[Hashable]) -> None:
        names = list(names)
        super().__init__({n: n for n in names if _is_legal(n) and not (n in unspaced and " " in n)})
        self._taken = set(self.values())
        for name in names:
            if name not in self:
                self[name] = self.fresh(re.sub(r"[^0-9A-Za-z]+", "_", str(name)).strip("_")[:50] or "unnamed")

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name = f"{name}_{len(self._taken)}"
        self._taken.add(name)
        return name

    def extra_dim(self, name: str) -> str:
        key = (_Names, name)
        if key not in self:
            self[key] = self.fresh(name)
        return self[key]


def _is_legal(name: Any) -> Any:
    return (
        isinstance(name, str)
        and _LEGAL.fullmatch(name)
        and name.isprintable()
        and unicodedata.is_normalized("NFC", name)
    )


def encode(data: xr.Dataset, children: Iterable[str], foreign: set[str]) -> Encoded:
    """Encode one group. The types of any values that could only be kept as text go into `foreign`."""
    note: dict[str, Any] = {}
    stacked = {dim: index.names for dim in data.dims if isinstance(index := data.indexes.get(dim), pd.MultiIndex)}
    if stacked:
        note["multiindexes"] = {dim: list(levels) for dim, levels in stacked.items()}
        note["multiindex_attrs"] = {dim: dict(data[dim].attrs) for dim in stacked}
    extra_coords = [name for name in data.coords if name not in stacked and data.variables[name].dims != (name,)]
    names = _Names([*data.dims, *data.variables], set(extra_coords))
    if renamed := {stored: name for name, stored in names.items() if stored != name}:
        note["names"] = renamed
    variables = {
        names[name]: _encode_variable(name, variable, names, foreign)
        for name, variable in data.variables.items()
        if name not in stacked
    }
    groups = {child: names.fresh(child if _is_legal(child) else "group") for child in children}
    if groups:
        note["children"] = {stored: child for child, stored in groups.items()}
    attrs = _encode_attrs(data.attrs, note, foreign)
    if extra_coords:
        attrs["coordinates"] = " ".join(names[name] for name in extra_coords)
    return Encoded(variables, attrs, groups)


def _encode_variable(name: Hashable, variable: xr.Variable, names: _Names, foreign: set[str]) -> xr.Variable:
    dims, dtype = [names[dim] for dim in variable.dims], variable.dtype
    note: dict[str, Any] = {}
    native: dict[str, str] = {}
    if isinstance(dtype, np.dtype) and dtype.char in _PLAIN and dtype.isnative:
        stored = variable.to_base_variable()  # Stays on disk, if it is there, until its blocks are written.
        stored.dims, stored.attrs = tuple(dims), _encode_attrs(variable.attrs, note, foreign)
        return stored
    if isinstance(dtype, np.dtype):
        values: Any = variable.data if variable.chunks is not None else variable.values
    else:
        values, note["pandas"] = np.asarray(_pandas_array(variable), object), str(dtype)
        if isinstance(dtype, pd.CategoricalDtype):
            note["categories"] = dtype.categories.tolist(), dtype.ordered
        dtype = np.dtype(object)
    if dtype.kind in "OUST":
        values = np.asarray(values)
        if dtype.kind != "S":
            native["_Encoding"] = "utf-8"
            items = values.ravel().tolist()
            note["dtype"] = "T" if dtype.kind == "T" else dtype.str
            if not all(isinstance(item, str) and item.isprintable() for item in items):
                items, note["json"] = [dumps(item, foreign) for item in items], True
            values = np.array([item.encode() for item in items], "S").reshape(values.shape)
        dims.append(names.extra_dim(f"string{values.itemsize}"))
        values = np.ascontiguousarray(values)[..., None].view("S1").reshape(*variable.shape, values.itemsize)
    elif dtype.kind == "b":
        values, native["dtype"] = values.view(np.int8), "bool"
    elif dtype.kind in "mM":
        unit = _TIME_UNITS[np.datetime_data(dtype)[0]]
        values, note["dtype"] = values.astype(np.int64), dtype.str
        native["units"] = unit if dtype.kind == "m" else f"{unit} since 1970-01-01"
    elif dtype.kind not in "iufc" or dtype.char in "gG":
        raise ValueError(f"netCDF has no type for {name!r}, which is {dtype}. Convert it with astype.")
    else:
        if not dtype.isnative or dtype == np.float16:
            values = values.astype(np.float32 if dtype.char == "e" else dtype.newbyteorder("="))
            note["dtype"] = dtype.str
        if dtype.kind == "c":
            dims.append(names.extra_dim("complex"))
            values, note["complex"] = np.stack([values.real, values.imag], axis=-1), True
    attrs = _encode_attrs(variable.attrs, note, foreign, native)
    return xr.Variable(dims, values, attrs)


def _pandas_array(variable: xr.Variable) -> Any:
    return variable.to_index() if isinstance(variable, xr.IndexVariable) else variable.data


def _encode_attrs(
    attrs: Mapping[Any, Any], note: dict[str, Any], foreign: set[str], native: Mapping[str, str] = {}
) -> dict[str, Any]:
    stored: dict[str, Any] = dict(native)
    for key, value in attrs.items():
        if key in _ACTIVE or key in native or not _is_legal(key) or not _is_native(key, value):
            note.setdefault("attrs", {})[key] = value
            continue
        stored[key] = value
        if type(value) in (int, float):
            note.setdefault("python_numbers", []).append(key)
    if note:
        stored[NOTE] = dumps(note, foreign)
    return stored


def _is_native(key: str, value: object) -> bool:
    """Whether netCDF gives an attribute back as it was, and no reader takes it for an instruction."""
    if type(value) is str:
        return bool(value) and value.replace("\n", "").isprintable() and not (key == "units" and "since" in value)
    if isinstance(value, np.generic) or (type(value) is np.ndarray and value.ndim == 1 and value.size > 1):
        return value.dtype.char in _PLAIN and value.dtype.isnative
    return type(value) is float or (type(value) is int and -(2**63) <= value < 2**63)


def note_of(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """The note among stored attributes."""
    return loads(attrs[NOTE]) if NOTE in attrs else {}


def decode(stored: xr.Dataset) -> xr.Dataset:
    """The group that was encoded, from what xarray reads when it leaves times alone."""
    note = note_of(stored.attrs)
    names = note.get("names", {})
    variables = {
        names.get(name, name): _decode_variable(variable, names) for name, variable in stored.variables.items()
    }
    coords = {name: variables.pop(name) for name in (names.get(name, name) for name in stored.coords)}
    data = xr.Dataset(variables, coords, _decode_attrs(stored.attrs, note))
    for dim, levels in note.get("multiindexes", {}).items():
        if all(level in data.coords for level in levels):
            attrs = {level: data[level].attrs for level in levels} | {dim: note["multiindex_attrs"][dim]}
            data = data.set_xindex(levels)
            for name, own in attrs.items():
                data.variables[name].attrs = own
    return data


def _decode_variable(variable: xr.Variable, names: Mapping[Hashable, Hashable]) -> xr.Variable:
    note = note_of(variable.attrs)
    dims, values, attrs = [names.get(dim, dim) for dim in variable.dims], variable.data, dict(variable.attrs)
    if note.get("complex"):
        dims, values = dims[:-1], join_parts(values)[..., 0]
    if note.get("json"):
        values = np.fromiter(map(loads, np.ravel(values)), object).reshape(variable.shape)
    if "dtype" in note:
        dtype = np.dtype(note["dtype"])
        if dtype.kind == "U":  # Labels may have grown since the note was written, in plain xarray.
            values = np.asarray(values).astype(str)
            dtype = np.result_type(dtype, values.dtype)
        elif dtype.kind in "mM":
            attrs.pop("units", None)
        values = np.asarray(values, dtype) if np.isscalar(values) else values.astype(dtype)
    if "pandas" in note:
        kind = pd.CategoricalDtype(*note["categories"]) if "categories" in note else note["pandas"]
        return xr.Variable(dims, pd.Index(values, dtype=kind), _decode_attrs(attrs, note))
    return xr.Variable(dims, values, _decode_attrs(attrs, note), fastpath=True)


def _decode_attrs(stored: Mapping[Hashable, Any], note: Mapping[str, Any]) -> dict[Hashable, Any]:
    attrs = {key: value for key, value in stored.items() if key not in (NOTE, VERSION_ATTRIBUTE)}
    for key in note.get("python_numbers", ()):
        if isinstance(attrs.get(key), np.generic):
            attrs[key] = attrs[key].item()
    return attrs | note.get("attrs", {})
