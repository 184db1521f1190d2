"""One colour for each chain or variant, the same in every panel."""

from collections.abc import Iterable
from typing import Any

from xrmcmc.plots.drawing.style import PALETTE, distinct_colours, line_entries
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element

_MOST_IN_LEGEND = 24


class Colouring:
    """A colour for each name. `noun` says what is named: "chain" or "variant"."""

    def __init__(self, names: Iterable[str], noun: str) -> None:
        self._noun = noun
        self.names = list(dict.fromkeys(names))
        self._colours = dict(zip(self.names, distinct_colours(len(self.names))))

    @staticmethod
    def of_chains(selection: Selection) -> "Colouring":
        every = dict.fromkeys(element.chains for element in selection.elements)
        return Colouring((name for chains in every for name in chains.names), "chain")

    @staticmethod
    def of_variants(selection: Selection) -> "Colouring":
        return Colouring(selection.variants, "variant")

    @staticmethod
    def of_variants_or_chains(selection: Selection, per_chain: bool) -> tuple["Colouring", bool]:
        """Colours for the chains of a lone run if `per_chain`, or else for the variants; and whether by chain."""
        by_chain = per_chain and len(selection.variants) == 1
        return (Colouring.of_chains if by_chain else Colouring.of_variants)(selection), by_chain

    def __getitem__(self, name: str) -> Any:
        return self._colours[name]

    def chains(self, element: Element) -> list[Any]:
        return [self._colours[name] for name in element.chains.names]

    def legend(self) -> dict[str, Any]:
        """Entries for the legend: of many, only the first and the last."""
        is_chain = self._noun == "chain"
        if len(self.names) < 2:
            return {}
        if len(self.names) > (len(PALETTE) if is_chain else _MOST_IN_LEGEND):
            first, last = self.names[0], self.names[-1]
            return line_entries([f"{self._noun} {first}", f"to {self._noun} {last}"], [self[first], self[last]])
        return line_entries([f"chain {name}" if is_chain else name for name in self.names])
