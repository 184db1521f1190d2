"""What identifies a variant: its name, and the level of each factor."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import count, first_few
from xrmcmc.runs.conventions import (
    CHAIN,
    DRAW,
    FACTOR_ATTRIBUTE,
    KEY_ATTRIBUTE,
    KEYED_ATTRIBUTE,
    PARAMETER,
    VARIANT,
    is_statistic,
)
from xrmcmc.runs.labels import factor_names, run_factors, run_names
from xrmcmc.runs.layout import Runs


@dataclass(frozen=True)
class Key:
    """A variant's label and its factors. `is_spelled` says that the label only spells out the factors."""

    name: Any
    factors: dict[Hashable, Any] = field(default_factory=dict)
    is_spelled: bool = False

    @staticmethod
    def of(factors: Mapping[Any, Any]) -> "Key":
        """The key that has no name but its factors.

        >>> Key.of({"prior": "wide", "n": 10}).name
        'prior=wide, n=10'
        """
        return Key(", ".join(f"{factor}={level}" for factor, level in factors.items()), dict(factors), True)

    @property
    def attributes(self) -> dict[str, str]:
        """What a run holds in its attributes, so that its archive remembers the key."""
        return {KEY_ATTRIBUTE: json.dumps(self.factors if self.is_spelled else _plain(self.name), default=str)}

    def joined(self, inner: "Key") -> "Key":
        """The key of one of the variants that were combined already, and then given this key."""
        if shared := [factor for factor in self.factors if factor in inner.factors]:
            raise ValueError(f"The runs under {self.name!r} already have the factor {shared[0]!r}. Name it otherwise.")
        factors = self.factors | inner.factors
        return Key.of(factors) if self.is_spelled and inner.is_spelled else Key(f"{self.name}/{inner.name}", factors)


def keys_of(names: Iterable[Any], factors: str | Sequence[str] | None = None) -> list[Key]:
    """The keys of a user's dict. Those of tuples are named by `factors`, or else by a named tuple's own fields."""
    fields = (factors,) if isinstance(factors, str) else None if factors is None else tuple(factors)
    keys = [_key(name, fields or getattr(name, "_fields", None)) for name in names]
    require_distinct(keys)
    return keys


def _key(name: Any, factors: tuple[str, ...] | None) -> Key:
    if factors is None:
        if isinstance(name, tuple):
            raise ValueError(f"Say what the parts of the key {name!r} are, as in factors=['prior', 'size'].")
        return Key(name)
    for factor in factors:
        is_reserved = factor in (CHAIN, DRAW, VARIANT, PARAMETER) or is_statistic(factor)
        if not isinstance(factor, str) or is_reserved or factors.count(factor) > 1:
            raise ValueError(f"{factor!r} cannot name a factor: it is reserved, repeated or not text. Choose another.")
    levels = [_plain(level) for level in (name if isinstance(name, tuple) else (name,))]
    if len(levels) != len(factors):
        raise ValueError(
            f"The key {name!r} has {count(len(levels), 'part')}, for {count(len(factors), 'factor')}: "
            f"{first_few(factors, shown=8)}. Give each key one part for each factor."
        )
    if not all(isinstance(level, str | int | float | None) for level in levels):
        raise ValueError(f"The parts of a key must be text, numbers or None, unlike those of {name!r}.")
    return Key.of(dict(zip(factors, levels)))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def require_distinct(keys: Sequence[Key]) -> None:
    """Refuse variants that could not be told apart."""
    if repeated := [name for name, number in Counter(key.name for key in keys).items() if number > 1]:
        raise ValueError(
            f"More than one run would be called {first_few(map(repr, repeated))}. Pass a dict that names them apart."
        )


def stored_key(run: xr.Dataset, *, by_label: bool) -> Key | None:
    """The key that a run remembers: that of its study, or else `by_label` the one that it was selected by."""
    label = run.variables.get(VARIANT)
    if by_label and label is not None and not label.ndim:
        return Key(label.values.item(), scalar_factors(run), KEYED_ATTRIBUTE in label.attrs)
    if KEY_ATTRIBUTE not in run.attrs:
        return None
    try:
        stored = json.loads(run.attrs[KEY_ATTRIBUTE])
    except (TypeError, ValueError):
        raise ValueError(
            f"The attribute {KEY_ATTRIBUTE!r} is not JSON. Remove it, or name the runs in a dict."
        ) from None
    return _key(tuple(stored.values()), tuple(stored)) if isinstance(stored, dict) else _key(stored, None)


def scalar_factors(run: xr.Dataset) -> dict[Hashable, Any]:
    """The factors of a run that was selected from several."""
    return {name: run.variables[name].values.item() for name in factor_names(run, ())}


def keys_in(runs: Runs) -> list[Key]:
    """The key of each of the runs that are combined in a Dataset."""
    factors = {name: levels.tolist() for name, levels in run_factors(runs).items()}
    labels = [runs.data.variables.get(dim) for dim in runs.dims]
    is_spelled = len(labels) == 1 and labels[0] is not None and KEYED_ATTRIBUTE in labels[0].attrs
    return [
        Key(name, {factor: levels[position] for factor, levels in factors.items()}, is_spelled)
        for position, name in enumerate(run_names(runs))
    ]


def without_factors(run: xr.Dataset) -> xr.Dataset:
    """The same runs, whose factors are ordinary coordinates that tables do not show."""
    if not (marked := [name for name, v in run.variables.items() if FACTOR_ATTRIBUTE in v.attrs and v.ndim == 1]):
        return run
    run = run.copy()
    for name in marked:
        run.variables[name].attrs = {k: v for k, v in run.variables[name].attrs.items() if k != FACTOR_ATTRIBUTE}
    return run
