"""Which elements the runs hold, and which of them a picture shows."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.containers import Flat, over
from xrmcmc.diagnostics.check import check
from xrmcmc.diagnostics.check.report import join_reports
from xrmcmc.errors import count, first_few, require_count
from xrmcmc.plots.selection.elements import Element, Source, quietly, sources_of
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

    def caption(self, weights: str = WEIGHTED) -> tuple[str, ...]:
        """`weights` says what the picture does with importance weights, and is left out if there are none."""
        weighted = (element.variant for element in self.elements if element.chains.log_weights is not None)
        # These go together, since under the user's axes only a caption's first part is shown.
        vital = ". ".join(filter(None, (_note_on(weights, weighted, self.variants), self.nested, self.omitted)))
        return tuple(filter(None, (vital, self.advice)))

    def by_label(self) -> dict[str, list[Element]]:
        grouped: dict[str, list[Element]] = {}
        for element in self.elements:
            grouped.setdefault(element.label, []).append(element)
        return grouped


class Catalogue:
    """The elements of one run or of several.

    `worst_first` is their ranking by `check`, if the caller has it. Otherwise it is computed when it is needed.
    """

    def __init__(self, runs: Flat, worst_first: list[Key] | None = None) -> None:
        self.runs = runs
        self.sources = sources_of(runs)
        self._worst_first = worst_first

    def choose(
        self, names: Sequence[Any], most: int, *, overlaid: bool = False, density: bool = True, of_chains: bool = False
    ) -> Selection:
        """The named elements, or the `most` that mix worst.

        Where variants are `overlaid`, a label counts once however many have it. `density` says whether
        the log density is among the defaults. A picture `of_chains` leaves nested samples out.
        """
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
            units = list(dict.fromkeys([*ranked, *units]))[:most]
        keys = [(source.name, label) for label in units for source in self.sources] if overlaid else units
        selection = self.read({key: places[key] for key in keys if key in places})
        variants = [name for name in selection.variants if name not in nested]
        note = f"{NOT_CHAINS}; left out: {first_few(nested)}" if nested else ""
        return Selection(selection.elements, variants, omitted, advice, note)

    def find(self, names: Sequence[Any], usual: Callable[[Source], list[Hashable]]) -> dict[Key, tuple[Hashable, int]]:
        """The variable and the flat position of each element named, or else of each `usual` one."""
        wanted = [each for name in names for each in (name if isinstance(name, list | tuple) else [name])]
        if not wanted:
            wanted = list(dict.fromkeys(name for source in self.sources for name in usual(source)))
        places = {}
        for name in wanted:
            found: dict[str, dict[Key, tuple[Hashable, int]]] = {}
            for source in self.sources:
                for label, place in source.find(name).items():
                    found.setdefault(label, {})[source.name, label] = place
            if not found and not any(name in source.variables for source in self.sources):
                raise ValueError(self._unknown(name))
            for each in found.values():
                places.update(each)
        if not places:
            raise ValueError(f"There is nothing to draw: {first_few(wanted) or 'the run'} has no numeric elements.")
        return places

    def read(self, places: dict[Key, tuple[Hashable, int]]) -> Selection:
        """Load the draws of these elements, and of no others."""
        found = {
            (source.name, element.label): element
            for source in self.sources
            for element in source.read({label: place for (run, label), place in places.items() if run == source.name})
        }
        elements = [found[key] for key in places if key in found]
        if not elements:
            raise ValueError("There is nothing to draw: these elements are NaN in every run.")
        return Selection(elements, [source.name for source in self.sources])

    def _unknown(self, name: Any) -> str:
        for source in self.sources:
            if owners := [variable for variable in source.variables if str(name).startswith(f"{variable}[")]:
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
        return worst_first(report.table)


def _usual_variables(source: Source, *, density: bool) -> list[Hashable]:
    parameters = [name for name in source.covered if name != LOG_DENSITY]
    return [*parameters, LOG_DENSITY] if LOG_DENSITY in source.covered and (density or not parameters) else parameters


def keys_of(table: pd.DataFrame) -> list[Key]:
    """The run and the element of each row of a table from `summary` or `check`."""
    rows: Iterable[Any] = table.index.tolist()
    return [(", ".join(map(str, row[:-1])), row[-1]) if isinstance(row, tuple) else ("", row) for row in rows]


def worst_first(verdicts: pd.DataFrame) -> list[Key]:
    """The order of `check`'s table, with the variants taking turns so that no one of them fills a picture."""
    keys = keys_of(verdicts)
    grades = verdicts["status"].map(_PASSING).fillna(0).to_numpy()
    turns = pd.Series(grades).groupby([np.array([run for run, _ in keys]), grades]).cumcount().to_numpy()
    return [keys[row] for row in np.lexsort((turns, grades))]
