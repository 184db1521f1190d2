"""Column names such as `b[1,2]` or `b.1.2`, gathered into variables."""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from xrmcmc.errors import first_few
from xrmcmc.io.limits import LARGEST_INDEX
from xrmcmc.io.selection import chosen

# Brackets always hold indices. Dots do in "stan", never in "log", and in "table" where siblings agree.
Style = Literal["stan", "table", "log"]

_LONGEST_DOTTED = 1000  # Matching takes time quadratic in the length.
_DOTTED = re.compile(r"(.+?)((?:\.[0-9]+)+)")
_R_MANGLED = re.compile(r"(.+?)\.([0-9]+(?:\.\.?[0-9]+)*)\.")  # data.frame() makes b.1..2. of b[1, 2].
_TUPLE_PART = re.compile(r"([.:])([^.:]*)")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True)
class Group:
    """The columns of one variable, in C order of its elements; complex ones in pairs."""

    columns: np.ndarray
    labels: tuple[np.ndarray, ...] = ()
    is_complex: bool = False


@lru_cache(maxsize=4)
def group_columns(names: tuple[str, ...], style: Style) -> dict[str, Group]:
    """Gather columns into variables. Elements that fill no grid lie along one dimension.

    >>> b = group_columns(("b.1.1", "b.2.1", "b.1.2", "b.2.2"), "stan")["b"]
    >>> b.columns.tolist(), [labels.tolist() for labels in b.labels]
    ([0, 2, 1, 3], [[1, 2], [1, 2]])
    """
    if len(set(names)) < len(names):
        repeated = [repr(name) for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"More than one column is named {first_few(repeated)}. Rename or remove the others.")
    members: dict[str, tuple[list[int], list[str]]] = {}
    for column, name in enumerate(names):
        stem, indices = _split(name, style)
        if stem not in members:
            members[stem] = [], []
        members[stem][0].append(column)
        members[stem][1].append(indices)

    groups = {}
    for stem, (columns, spelled) in members.items():
        lone_dot = style == "table" and len(columns) == 1 and names[columns[0]][-1].isdigit()
        if "" in spelled or lone_dot or len(set(spelled)) < len(spelled):
            groups.update({names[column]: Group(np.array([column])) for column in columns})
        else:
            groups[stem] = _arrange(np.array(columns), spelled, style)
    return groups


def _split(name: str, style: Style) -> tuple[str, str]:
    """A name's stem, and its indices joined by commas."""
    if name.endswith("]") and (opening := name.find("[")) > 0:
        return name[:opening], name[opening + 1 : -1].replace("][", ",")
    if style == "log" or "." not in name or len(name) > _LONGEST_DOTTED:
        return name, ""
    if style == "stan" and not name.endswith("."):
        stem, _, indices = name.partition(".")
        if ":" in name:  # A slot of a tuple belongs to the name: a.2:1.3 is element [2,3] of a:1.
            parts = _TUPLE_PART.findall(name)
            stem = stem.partition(":")[0] + "".join(mark + part for mark, part in parts if mark == ":")
            indices = ".".join(part for mark, part in parts if mark == ".")
        numbers = indices.removesuffix("real").removesuffix("imag").replace(".", "")
        if not indices or (numbers and not numbers.isdecimal()):
            return name, ""
    elif match := _DOTTED.fullmatch(name) or _R_MANGLED.fullmatch(name):
        stem, indices = match[1], match[2].lstrip(".").replace("..", ".")
    else:
        return name, ""
    if len(indices) > 8 and any(i.isdecimal() and float(i) > LARGEST_INDEX for i in indices.split(".")):
        raise ValueError(f"Column {name[:80]!r} has an index above the limit of {LARGEST_INDEX:,}. Rename the column.")
    return stem, indices.replace(".", ",")


def _arrange(columns: np.ndarray, spelled: list[str], style: Style) -> Group:
    rank = spelled[0].count(",") + 1
    if rank <= 16 and all(indices.count(",") + 1 == rank for indices in spelled):
        words = ",".join(spelled).split(",")
        codes, labels = zip(*(_label_axis(words[axis::rank]) for axis in range(rank)))
        shape = [len(axis) for axis in labels]
        if math.prod(shape) == len(columns):
            placed = np.full(len(columns), -1)
            placed[np.ravel_multi_index(codes, shape)] = columns
            if placed.min() >= 0:
                is_complex = style == "stan" and shape[-1] == 2 and labels[-1].tolist() == ["real", "imag"]
                return Group(placed, labels[:-1] if is_complex else labels, is_complex)
    return Group(columns, (np.array(spelled),))


def _label_axis(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each word's position and the labels: whole numbers ascending, others as they first appear."""
    codes, distinct = pd.factorize(np.array([word.strip() for word in words], dtype=object))
    if all(map(_WHOLE.fullmatch, distinct)):
        labels, ranks = np.unique(distinct.astype(np.int64), return_inverse=True)
        return ranks[codes], labels
    return codes, distinct.astype(str)


def select_groups(groups: dict[str, Group], wanted: Collection[Hashable] | None) -> dict[str, Group]:
    """The groups that `chosen` keeps."""
    return {name: groups[name] for name in chosen(groups, wanted)}


def column_order(groups: dict[str, Group]) -> np.ndarray:
    """The columns of every group in turn."""
    return np.concatenate([np.empty(0, np.int64), *(group.columns for group in groups.values())])


def spellings(name: str) -> list[str]:
    """The labels that a column's name may stand for, itself first.

    >>> spellings("b.1.2"), spellings("b[1, 2]")
    (['b.1.2', 'b[1,2]'], ['b[1, 2]', 'b[1,2]'])
    """
    splits = [_split(name, style) for style in ("stan", "table")]
    labels = [f"{stem}[{','.join(map(str.strip, indices.split(',')))}]" for stem, indices in splits if indices]
    return list(dict.fromkeys([name, *labels]))
