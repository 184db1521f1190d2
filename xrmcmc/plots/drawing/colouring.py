"""One colour for each chain or variant, the same in every panel."""

from collections.abc import Iterable, Mapping
from typing import Any

from xrmcmc.plots.drawing.style import PALETTE, distinct_colours, line_entries
from xrmcmc.plots.selection.catalogue import Selection
from xrmcmc.plots.selection.elements import Element
from xrmcmc.plots.selection.grouping import Grouping

_MOST_IN_LEGEND = 24


class Colouring:
    """A colour for each name. `noun` says what is named: "chain" or "variant". Variants in `groups` share theirs."""

    def __init__(self, names: Iterable[str], noun: str, groups: Mapping[str, str] | None = None) -> None:
        every = list(dict.fromkeys(names))
        groups = groups or {name: name for name in every}
        self._noun = noun
        self.names = list(dict.fromkeys(groups[name] for name in every))
        self._of_groups = dict(zip(self.names, distinct_colours(len(self.names))))
        self._colours = {name: self._of_groups[groups[name]] for name in every}

    @staticmethod
    def of_chains(selection: Selection) -> "Colouring":
        every = dict.fromkeys(element.chains for element in selection.elements)
        return Colouring((name for chains in every for name in chains.names), "chain")

    @staticmethod
    def of_variants(variants: Iterable[str], grouping: Grouping, factors: slice = slice(1)) -> "Colouring":
        """Grouped variants are coloured by these of their factors."""
        return Colouring(variants, "variant", {name: grouping.name(name, factors) for name in grouping.levels})

    @staticmethod
    def of_variants_or_chains(
        selection: Selection, per_chain: bool, factors: slice = slice(1)
    ) -> tuple["Colouring", bool]:
        """Colours for the chains of a lone run if `per_chain`, or else for the variants; and whether by chain."""
        if per_chain and len(selection.variants) == 1:
            return Colouring.of_chains(selection), True
        return Colouring.of_variants(selection.variants, selection.grouping, factors), False

    def __getitem__(self, name: str) -> Any:
        return self._colours[name]

    def chains(self, element: Element) -> list[Any]:
        return [self._colours[name] for name in element.chains.names]

    def curves(self, elements: list[Element], per_chain: bool) -> list[Any]:
        """The colours of one element's chains, or else of its variants."""
        return self.chains(elements[0]) if per_chain else [self[element.variant] for element in elements]

    def legend(self) -> dict[str, Any]:
        """Entries for the legend: of many, only the first and the last."""
        is_chain = self._noun == "chain"
        if len(self.names) < 2:
            return {}
        if len(self.names) > (len(PALETTE) if is_chain else _MOST_IN_LEGEND):
            first, last = self.names[0], self.names[-1]
            colours = [self._of_groups[first], self._of_groups[last]]
            return line_entries([f"{self._noun} {first}", f"to {self._noun} {last}"], colours)
        return line_entries([f"chain {name}" if is_chain else name for name in self.names])
