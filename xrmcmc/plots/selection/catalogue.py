"""Which elements the runs hold, and which of them a picture shows."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.containers import Flat, over
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.report import join_reports
from xrmcmc.errors import count, first_few, require_count
from xrmcmc.plots.drawing.lettering import followed_by
from xrmcmc.plots.selection.elements import Element, Source, gathered, quietly, sources_of
from xrmcmc.plots.selection.grouping import Grouping, grouping_of
from xrmcmc.plots.selection.values import names_of
from xrmcmc.runs.conventions import LOG_DENSITY
from xrmcmc.runs.operations.selection import select

Key = tuple[str, str]  # A run's name and an element's label.
_PASSING = {"acceptable": 1, "excellent": 2, "constant": 3}  # Their places in a ranking, where any other status has 0.
WEIGHTED, UNWEIGHTED = "Draws are weighted", "Weights are ignored"
NOT_CHAINS = "Nested samples are not chains"


def _note_on(sentence: str, runs: Iterable[str], every: Sequence[str]) -> str:
    """A sentence of a caption that holds for some runs, which it names unless they are all; empty if there are none."""
    runs = list(dict.fromkeys(runs))
    return "" if not runs else sentence if len(runs) == len(every) else f"{sentence} in {first_few(runs)}"


def caption_of(sources: Sequence[Source], weights: str = WEIGHTED) -> tuple[str, ...]:
    """Like `Selection.caption`, for a picture with a panel for each run."""
    note = _note_on(weights, (each.name for each in sources if each.is_weighted), [each.name for each in sources])
    return (note,) if note else ()


@dataclass(frozen=True)
class Selection:
    """The elements to draw, and what to say of the others."""

    elements: list[Element]
    variants: list[str]
    omitted: str = ""  # A sentence of the caption that counts the elements left out, if any were.
    advice: str = ""  # A sentence on how to see them.
    nested: str = ""  # A sentence on nested samples, in a picture of chains.
    grouping: Grouping = field(default_factory=Grouping)
    names: dict[str, str] = field(default_factory=dict)  # What to write in place of some labels.

    def caption(self, weights: str = WEIGHTED) -> tuple[str, ...]:
        """`weights` says what the picture does with importance weights, and is left out if there are none."""
        weighted = (element.variant for element in self.elements if element.chains.log_weights is not None)
        # These go together, since under the user's axes only a caption's first part is shown.
        vital = ". ".join(filter(None, (_note_on(weights, weighted, self.variants), self.nested, self.omitted)))
        return tuple(filter(None, (vital, self.advice)))

    def by_label(self) -> dict[str, list[Element]]:
        return gathered(self.elements, lambda element: element.label)

    def name(self, label: str, panel: str = "") -> str:
        """What to write for an element, in a panel that may show only one group of variants."""
        return followed_by(self.names.get(label, label), f", {panel}" if panel else "")

    def by_panel(self) -> list[tuple[str, list[Element]]]:
        """The title and the elements of each panel, where variants are overlaid."""
        return [
            (self.name(label, panel), own)
            for label, each in self.by_label().items()
            for panel, own in gathered(each, lambda element: self.grouping.panel(element.variant)).items()
        ]


class Catalogue:
    """The elements of one run or of several.

    `verdicts` is the table from `check`, if the caller has it. Otherwise it is computed when it is needed.
    """

    def __init__(self, runs: Flat, verdicts: pd.DataFrame | None = None) -> None:
        self.runs = runs
        self.sources = sources_of(runs)
        self.by_name = {source.name: source for source in self.sources}
        self._worst_first = None if verdicts is None else self.worst_first(verdicts)

    def only(self, sources: list[Source]) -> "Catalogue":
        """The catalogue of some of the runs."""
        if len(sources) == len(self.sources):
            return self
        other = copy.copy(self)
        other.sources, other.runs = sources, {source.name: source.as_given for source in sources}
        return other

    def of_posterior(
        self, names: Sequence[Any], most: int, by: Any = None, labels: Any = None, *, in_order: bool = False
    ) -> Selection:
        """What `choose` gives for a picture of the posterior, with the user's labels."""
        selection = self.choose(names, most, overlaid=True, density=False, by=by, in_order=in_order)
        return replace(selection, names=names_of(self.by_name, selection.elements, labels))

    def choose(
        self,
        names: Sequence[Any],
        most: int,
        *,
        overlaid: bool = False,
        density: bool = True,
        of_chains: bool = False,
        by: Any = None,
        in_order: bool = False,
    ) -> Selection:
        """The named elements, or the `most` that mix worst. These come worst first, unless `in_order`.

        Where variants are `overlaid`, a label counts once however many have it, and they may be grouped `by` factors.
        `density` says whether the log density is among the defaults. A picture `of_chains` leaves nested samples out.
        """
        grouping = grouping_of(self.sources, by) if overlaid else Grouping()
        order = list(grouping.levels) or [source.name for source in self.sources]
        most = require_count("max_elements", most)
        places = self.find(names, partial(_usual_variables, density=density))
        if self._worst_first is not None:  # It lacks the absent elements, which get no panel while there are others.
            ranked_keys = set(self._worst_first)
            places = {key: place for key, place in places.items() if key in ranked_keys} or places
        nested = [source.name for source in self.sources if source.is_nested and of_chains]
        if nested:
            places = {key: place for key, place in places.items() if key[0] not in nested}
            if not places:
                raise ValueError(f"{NOT_CHAINS}, and this picture judges chains. Use density(), pair() or forest().")
        unit = (lambda key: key[1]) if overlaid else (lambda key: key)
        units = list(dict.fromkeys(map(unit, places)))
        omitted = advice = ""
        if len(units) > most:
            ranked = (unit(key) for key in self._ranking(places) if key in places)
            omitted = f"The {count(most, 'worst-mixing element')} of {len(units):,}; {len(units) - most:,} left out"
            advice = "Name others, or raise max_elements"
            worst = dict.fromkeys(list(dict.fromkeys([*ranked, *units]))[:most])
            units = [each for each in units if each in worst] if in_order else list(worst)
        keys = [(name, label) for label in units for name in order] if overlaid else units
        selection = self.read({key: places[key] for key in keys if key in places})
        variants = [name for name in order if name not in nested]
        note = f"{NOT_CHAINS}; left out: {first_few(nested)}" if nested else ""
        return Selection(selection.elements, variants, omitted, advice, note, grouping)

    def find(self, names: Sequence[Any], usual: Callable[[Source], list[Hashable]]) -> dict[Key, tuple[Hashable, int]]:
        """The variable and the flat position of each element named, or else of each `usual` one."""
        wanted = [each for name in names for each in (name if isinstance(name, list | tuple) else [name])]
        if not wanted:
            wanted = list(dict.fromkeys(name for source in self.sources for name in usual(source)))
        places = {}
        for name in wanted:
            found: dict[str, dict[Key, tuple[Hashable, int]]] = {}
            orders = [source.find(name) for source in self.sources]
            for source, own in zip(self.sources, orders):
                for label, place in own.items():
                    found.setdefault(label, {})[source.name, label] = place
            if not found and not any(name in source.variables for source in self.sources):
                raise ValueError(self._unknown(name))
            for label in _merged(orders):
                places.update(found[label])
        if not places:
            raise ValueError(f"There is nothing to draw: {first_few(wanted) or 'the run'} has no numeric elements.")
        return places

    def read(self, places: dict[Key, tuple[Hashable, int]]) -> Selection:
        """Load the draws of these elements, and of no others."""
        wanted = gathered(places, lambda key: key[0])
        found = {
            (source.name, element.label): element
            for source in self.sources
            for element in source.read({key[1]: places[key] for key in wanted.get(source.name, ())})
        }
        elements = [found[key] for key in places if key in found]
        if not elements:
            raise ValueError("There is nothing to draw: these elements are NaN in every run.")
        return Selection(elements, [source.name for source in self.sources])

    def _unknown(self, name: Any) -> str:
        for source in self.sources:
            if owners := [variable for variable, _ in source.owners(name)]:
                variable = max(owners, key=lambda owner: len(str(owner)))
                return f"Unknown element {name!r}. Choose from {first_few(source.labels(variable), shown=8)}."
        known = dict.fromkeys(repr(each) for source in self.sources for each in source.variables)
        return f"Unknown variable {name!r}. Choose from {first_few(known, shown=12)}."

    def _ranking(self, places: dict[Key, tuple[Hashable, int]]) -> list[Key]:
        if self._worst_first is not None:
            return self._worst_first
        variables = list(dict.fromkeys(variable for variable, _ in places.values()))
        runs = self.runs
        if isinstance(runs, dict):
            runs = {name: run for name, run in runs.items() if any(each in run for each in variables)}
        with quietly():
            report = over(runs, lambda run: check(select(run, [v for v in variables if v in run])), join_reports)
        return self.worst_first(report.table)

    def keys_of(self, table: pd.DataFrame) -> list[Key]:
        """The run and the element of each row of a table from `summary` or `check`."""
        rows: list[Any] = table.index.tolist()
        if table.index.nlevels == 1:
            return [("", row) for row in rows]
        levels = table.index.names[:-1]
        names = {tuple(each.levels.get(level, "nan") for level in levels): each.name for each in self.sources}
        runs = (tuple(map(str, row[:-1])) for row in rows)
        return [(names.get(run) or ", ".join(run), row[-1]) for run, row in zip(runs, rows)]

    def worst_first(self, verdicts: pd.DataFrame) -> list[Key]:
        """The order of `check`'s table, with the variants taking turns so that no one of them fills a picture."""
        keys = self.keys_of(verdicts)
        grades = verdicts["status"].map(_PASSING).fillna(0).to_numpy()
        turns = pd.Series(grades).groupby([np.array([run for run, _ in keys]), grades]).cumcount().to_numpy()
        return [keys[row] for row in np.lexsort((turns, grades))]


def _merged(orders: Iterable[Iterable[str]]) -> list[str]:
    """All the variants' labels. One that the first lacks goes where it stands in a later one, and not last.

    >>> _merged(["bd", "abcd", "e"])
    ['a', 'b', 'c', 'd', 'e']
    """
    merged: list[str] = []
    for order in dict.fromkeys(map(tuple, orders)):
        known, before, waiting = set(merged), dict[str, list[str]](), list[str]()
        for label in order:
            if label in known:
                before[label], waiting = waiting, []
            else:
                waiting.append(label)
        merged = [each for label in merged for each in (*before.get(label, ()), label)] + waiting
    return merged


def _usual_variables(source: Source, *, density: bool) -> list[Hashable]:
    parameters = [name for name in source.covered if name != LOG_DENSITY]
    return [*parameters, LOG_DENSITY] if LOG_DENSITY in source.covered and (density or not parameters) else parameters
