"""Warnings about the draws: one per kind of problem, naming the first few elements."""

from collections.abc import Callable, Sequence

import numpy as np

from xrmcmc.errors import first_few, warn
from xrmcmc.numerics.block import NO_CUTOFF, NOT_FINITE, TOO_SHORT, UNEQUAL
from xrmcmc.runs.labels import chain_names
from xrmcmc.runs.padding import Layout
from xrmcmc.runs.results import run_names
from xrmcmc.runs.survey import Survey

ABSENT = 128
_MESSAGES = {
    NOT_FINITE: "There are NaN or infinite draws in {}, so their statistics are NaN.",
    TOO_SHORT: "The chains are too short for some statistics of {}, which are NaN. Draw more.",
    NO_CUTOFF: "The autocorrelation of {} is still above the cut-off at the last lag, so their ESS may be "
    "too high. Draw more, or raise max_lag.",
}


def within(text: str, run_name: str) -> str:
    return f"{text} in {run_name}" if run_name else text


def name_places(chosen: np.ndarray, labels: Sequence[str], runs: list[str]) -> str:
    """The first few elements at which an array shaped (run, element) is true."""
    places = np.argwhere(chosen)
    return first_few((within(labels[element], runs[run]) for run, element in places), len(places))


def announce(survey: Survey, flags: np.ndarray, labels: Callable[[], list[str]]) -> None:
    """Warn of the flags, shaped (run, element[, chain])."""
    if flags.ndim == 3:
        flags = np.bitwise_or.reduce(flags, axis=2)
    found = int(np.bitwise_or.reduce(flags, axis=None, initial=0))
    for flag, message in _MESSAGES.items():
        if found & flag:
            warn(message.format(name_places(flags & flag, labels(), run_names(survey))))
    if found & UNEQUAL:
        announce_unequal(survey)
    elif survey.seen is not None and (padded := _described(survey, lambda layout: layout.unexplained)):
        warn(f"NaN that fills every variable was taken for padding and left out: {padded}.")


def announce_unequal(survey: Survey) -> None:
    ragged = _described(survey, lambda layout: layout.kept.is_ragged)
    warn(f"The chains are of unequal length, so diagnostics use their common length: {ragged}.")


def _described(survey: Survey, chosen: Callable[[Layout], bool]) -> str:
    layouts = [survey.layout(index) for index in np.ndindex(survey.shape)]
    if not any(map(chosen, layouts)):
        return ""
    pairs = zip(layouts, run_names(survey))
    return first_few(within(describe_padding(survey, layout), name) for layout, name in pairs if chosen(layout))


def describe_padding(survey: Survey, layout: Layout) -> str:
    """Which chains of a run are short or empty."""
    kept, names = layout.kept, chain_names(survey.run)
    short = [
        f"chain {names[chain]} has {length:,} of {len(kept.draws):,} draws"
        for chain, length in zip(kept.chains, kept.lengths)
        if length < len(kept.draws)
    ]
    empty = [f"chain {names[chain]} is all NaN" for chain in np.setdiff1d(np.arange(len(names)), kept.chains)]
    return first_few(short or empty) or f"{len(survey.frame.labels) - len(layout.draws):,} draws of every chain are NaN"
