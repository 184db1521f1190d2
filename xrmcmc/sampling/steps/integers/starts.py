"""Starts for integers where the density forbids most of their values, as it does for latent states."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from xrmcmc.models.parameters import coordinates_of
from xrmcmc.models.transforms import WHOLE
from xrmcmc.models.validation import attempt
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.integers.owners import summands_of

RANDOM_TRIES = 40  # Before the search begins.
LEVELS = 21  # Elements without an upper bound are raised together by up to 2**20.
MIXTURES = 16  # Tries in which each of several parameters is high, low or random.
MOST_VALUES = 16  # That a repair tries for one element.
MOST_CALLS = 50_000  # Of one repair.


class IntegerSearch:
    """Proposes values for the integers that the user has left open, in the places where `is_open` is true."""

    def __init__(self, density: Density, sweep: Sequence[Step], is_open: np.ndarray, rng: np.random.Generator) -> None:
        self._target, self._rng = density.target, rng
        table = coordinates_of(self._target.parameters.values())
        table = table[(table["kind"] == WHOLE) & is_open[table["slot"]]]
        self._slots, self._lower, self._upper = table["slot"], table["lower"], table["upper"]
        updates = (density.update(step) for step in sweep if step.function and step.function[0] == "terms")
        self._terms = [update for update in updates if update]

    def among(self, random: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Positions to try in turn: the first random ones, those of the search, and the other random ones."""
        random, tried = iter(random), list[np.ndarray]()
        for flat in islice(random, RANDOM_TRIES):
            yield flat
            tried = [*tried[-3:], flat]
        if self._slots.size and tried:
            for flat in self._extremes(list(tried)):
                yield flat
                tried.append(flat)
            yield self._repaired(min(tried, key=self._faults))
        yield from random

    def _extremes(self, random: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """A state that is seen must be present, and a count at least what was seen. So most often high values do."""
        lower, upper, owners = self._lower, self._upper, self._target.parameters.values()
        is_narrow = upper - lower < 1e6
        least = np.where(is_narrow, lower, np.clip(0, lower, upper))
        # The lowest level that will do is the nearest to the posterior.
        levels = [np.minimum(least + 2**n, upper) for n in range(LEVELS) if 2**n < 2 * (upper - least).max()]
        choices = [*levels, least]
        parameter = np.searchsorted([p.span.stop for p in owners], self._slots, side="right")
        for _ in range(MIXTURES if parameter[0] != parameter[-1] else 0):
            kinds = self._rng.integers(3, size=len(owners))[parameter]
            choices.append(np.choose(kinds, [least, np.where(is_narrow, upper, least + 100), np.nan]))
        for index, values in enumerate(choices):
            flat = random[index % len(random)].copy()
            flat[self._slots] = np.where(np.isnan(values), flat[self._slots], np.minimum(values, upper))
            yield flat

    def _faults(self, flat: np.ndarray) -> float:
        """How many terms of the density are not finite, as far as the model tells them apart."""
        target = self._target
        pointwise = summands_of(target) or target.likelihood
        with suppress(Exception):  # The model's own errors are reported where the density is really called.
            if self._terms:
                out = np.zeros(flat.size)
                for terms in self._terms:
                    terms(flat, out)
                return float(np.sum(~np.isfinite(out)))
            if pointwise and all(attempt(term, flat) > -np.inf for term in target.terms if term.role == "log_prior"):
                return float(np.sum(~np.isfinite(attempt(pointwise, flat))))
        return np.inf

    def _repaired(self, flat: np.ndarray) -> np.ndarray:
        """Change one element at a time, keeping each change that leaves fewer faults."""
        flat, faults, before, calls = flat.copy(), self._faults(flat), np.inf, 0
        while 0 < faults < before:
            before = faults
            for slot, lower, upper in zip(self._slots, self._lower, self._upper):
                kept = flat[slot]
                if upper - lower < MOST_VALUES:
                    values = np.arange(lower, upper + 1)
                else:
                    values = np.unique(
                        np.clip(kept + np.outer((-1, 1), 2.0 ** np.arange(MOST_VALUES // 2)), lower, upper)
                    )
                for flat[slot] in values[values != kept]:
                    calls += 1
                    if (found := self._faults(flat)) < faults:
                        kept, faults = flat[slot], found
                flat[slot] = kept
                if not faults or calls > MOST_CALLS:
                    return flat
        return flat
