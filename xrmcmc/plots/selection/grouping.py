"""Grouping many variants by their factors, so that a picture needs few colours and few names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from xrmcmc.errors import require_choice
from xrmcmc.plots.selection.elements import Source
from xrmcmc.runs.conventions import VARIANT

MANY = 12  # More variants than this cannot be told apart by colour.


@dataclass(frozen=True)
class Grouping:
    """Each variant's levels, such as ("prior=wide", "n=10"), in the order to draw them; empty if they are not grouped.

    The first factor gives the colour and the others the panel. The draws of a group's variants are never pooled.
    """

    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.levels)

    def name(self, variant: str, factors: slice = slice(None)) -> str:
        return ", ".join(self.levels.get(variant, ())[factors])

    def panel(self, variant: str) -> str:
        return self.name(variant, slice(1, None))


def grouping_of(sources: Sequence[Source], by: Any) -> Grouping:
    """By the factors named, or else by those given to `groupby`, or else many variants by a factor with few levels."""
    table = pd.DataFrame([{**each.factors, VARIANT: each.name} for each in sources], dtype=object)
    if by is None:
        few = [name for name in table if 1 < table[name].nunique(dropna=False) <= MANY < len(sources)]
        by = sources[0].grouped_by or few[:1]
    factors: list[Hashable] = list(dict.fromkeys(by)) if isinstance(by, list | tuple) else [] if by is False else [by]
    if not factors:
        return Grouping()
    if not sources[0].name:
        raise ValueError("by= groups variants, and this is a single run. Join runs with xrmcmc.combine.")
    for name in factors:
        require_choice("factor in by=", name, table.columns)
    columns = [table[name].infer_objects() for name in factors]
    places = zip(*(pd.factorize(c, sort=c.dtype.kind in "iuf", use_na_sentinel=False)[0].tolist() for c in columns))
    levels = zip(*([str(x) if name == VARIANT else f"{name}={x}" for x in table[name]] for name in factors))
    rows = sorted(zip(places, table[VARIANT], levels), key=lambda row: row[0])
    return Grouping({variant: own for _, variant, own in rows})
