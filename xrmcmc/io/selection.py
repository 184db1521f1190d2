"""Which variables `load(variables=)` reads."""

from collections.abc import Collection, Hashable, Iterable
from typing import TypeVar

from xrmcmc.errors import require_choice
from xrmcmc.runs.conventions import group_of, is_statistic

Name = TypeVar("Name", bound=Hashable)


def chosen(available: Iterable[Name], wanted: Collection[Hashable] | None) -> list[Name]:
    """The wanted variables, with the marks and sampler statistics, in their own order.

    >>> chosen(["mu", "tau", "lp__", "prior__mu__"], ["mu"])
    ['mu', 'lp__']
    """
    available = list(available)
    if wanted is None:
        return available
    known, asked = set(available), set(wanted)
    for name in wanted:
        if name not in known:
            require_choice("variable", name, available)
    return [name for name in available if name in asked or (is_statistic(name) and group_of(name) is None)]
