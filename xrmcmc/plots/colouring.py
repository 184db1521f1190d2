"""One colour for each chain or variant, the same in every panel."""

from collections.abc import Iterable
from typing import Any

from xrmcmc.plots.catalogue import Selection
from xrmcmc.plots.elements import Element
from xrmcmc.plots.style import PALETTE, colours, line_key

_MOST_IN_KEY = 24


class Colouring:
    def __init__(self, names: Iterable[str], noun: str) -> None:
        self._noun = noun
        self.names = list(dict.fromkeys(names))
        self._colours = dict(zip(self.names, colours(len(self.names))))

    @staticmethod
    def of_chains(selection: Selection) -> "Colouring":
        every = dict.fromkeys(element.chains for element in selection.elements)
        return Colouring((name for chains in every for name in chains.names), "chain")

    @staticmethod
    def of_variants(selection: Selection) -> "Colouring":
        return Colouring(selection.variants, "variant")

    def __getitem__(self, name: str) -> Any:
        return self._colours[name]

    def chains(self, element: Element) -> list[Any]:
        return [self._colours[name] for name in element.chains.names]

    def key(self) -> dict[str, Any]:
        """Entries for the legend: of many, only the first and the last."""
        is_chain = self._noun == "chain"
        if len(self.names) < 2:
            return {}
        if len(self.names) > (len(PALETTE) if is_chain else _MOST_IN_KEY):
            first, last = self.names[0], self.names[-1]
            return line_key([f"{self._noun} {first}", f"to {self._noun} {last}"], [self[first], self[last]])
        return line_key([f"chain {name}" if is_chain else name for name in self.names])
