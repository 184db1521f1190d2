"""Python values as JSON and back. Only the types named here are ever constructed."""

import datetime
import json
import pathlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
# Each type with how to take it apart and how to build it from the parts. Subclasses come first.
_RECORDS: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "complex": (complex, lambda x: [x.real, x.imag], complex),
    "range": (range, lambda x: [x.start, x.stop, x.step], range),
    "path": (pathlib.PurePath, lambda x: [str(x)], pathlib.Path),
    "NA": (type(pd.NA), lambda x: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda x: [], lambda: pd.NaT),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "period": (pd.Period, lambda x: [str(x), x.freqstr], pd.Period),
    "timestamp": (pd.Timestamp, lambda x: [x.isoformat()], pd.Timestamp),
    "duration": (pd.Timedelta, lambda x: [x.to_timedelta64()], pd.Timedelta),
    "datetime": (datetime.datetime, lambda x: [x.isoformat()], datetime.datetime.fromisoformat),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: [x.days, x.seconds, x.microseconds], datetime.timedelta),
}


def dumps(value: object, foreign: set[str]) -> str:
    """JSON for a value. One of an unknown type becomes its repr, and the type is added to `foreign`."""
    return json.dumps(_tag(value, foreign), separators=(",", ":"))


def loads(text: str) -> Any:
    """The value that `dumps` was given.

    >>> loads(dumps({"seed": 2**100, (1, 2): [None, b"x"]}, set()))
    {'seed': 1267650600228229401496703205376, (1, 2): [None, b'x']}
    """
    return _untag(json.loads(text))


def _tag(value: Any, foreign: set[str]) -> Any:
    """Scalars and dicts with text keys stay as they are; all else is a list that starts with its type."""

    def tagged(tag: str, parts: Any) -> list[Any]:
        return [tag, *(_tag(part, foreign) for part in parts)]

    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufcmMSUO" and value.dtype.char not in "gG":
        flat = np.ravel(value)
        items = (flat.astype(np.int64) if flat.dtype.kind in "mM" else flat).tolist()
        return tagged("array", [flat.dtype.str, value.shape if isinstance(value, np.ndarray) else None, items])
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        if all(type(key) is str for key in value):
            return {key: _tag(item, foreign) for key, item in value.items()}
        return tagged("dict", value.items())
    for tag, kind in _SEQUENCES.items():
        if isinstance(value, kind):
            return tagged(tag, value)
    for tag, (kind, take_apart, _) in _RECORDS.items():
        if isinstance(value, kind):
            return tagged(tag, take_apart(value))
    foreign.add(type(value).__name__)
    return repr(value)


def _untag(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _untag(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    tag, parts = value[0], [_untag(part) for part in value[1:]]
    if tag == "array":
        dtype, shape, items = parts
        flat = np.fromiter(items, object) if np.dtype(dtype).hasobject else np.array(items, dtype)
        return flat[0] if shape is None else flat.reshape(shape)
    if tag == "dict":
        return dict(parts)
    return _SEQUENCES[tag](parts) if tag in _SEQUENCES else _RECORDS[tag][2](*parts)
