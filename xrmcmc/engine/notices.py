"""Warnings about the draws, written from the engine's flags: one for each kind of problem."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from xrmcmc.errors import first_few, warn
from xrmcmc.numerics.block import EMPTY, NO_CUTOFF, NOT_FINITE, ONE_CHAIN, TOO_SHORT, UNEQUAL
from xrmcmc.runs.conventions import PRESENT
from xrmcmc.runs.description import gaps_of, how_to_mark_padding, unequal_chains
from xrmcmc.runs.labels import run_names, within
from xrmcmc.runs.layout import Runs
from xrmcmc.runs.variables import element_dims, with_draws

_WORDING = {
    NOT_FINITE: "There are NaN or infinite draws in {}, so their statistics are NaN.",
    TOO_SHORT: "The chains are too short for some statistics of {}, which are NaN. Draw more.",
    NO_CUTOFF: "The autocorrelation of {} is still above the cut-off at the last lag, so their ESS may be "
    "too high. Draw more, or raise max_lag.",
    ONE_CHAIN: "R-hat compares chains, so it is NaN for {}: there is one chain, and it was not split. "
    "Compare its halves with split=True or split(), or run more chains.",
}


def name_places(chosen: np.ndarray, labels: Sequence[str], runs: list[str]) -> str:
    """The first few elements at which an array shaped (run, element) is true."""
    places = np.argwhere(chosen)
    return first_few((within(labels[element], runs[run]) for run, element in places), len(places))


def announce_runs(runs: Runs, left_out: Sequence[Hashable] = ()) -> None:
    """Warn of what is known before any statistic is computed."""
    if left_out:
        warn(f"Text, date and object variables are not summarised. Left out: {first_few(left_out)}.")
    if (unexplained := runs.marks.unexplained).any():
        warn(
            f"Draws that are NaN in every variable were left out: {gaps_of(runs, unexplained)}. A sampler may have "
            f"broken down there, so check() will not pass. {how_to_mark_padding(next(iter(runs.dims), None))}"
        )


def announce_flags(runs: Runs, flags: np.ndarray, labels: Callable[[], list[str]]) -> None:
    """Warn of the flags, shaped (run, element). An absent element is no problem."""
    flags = np.where(flags & EMPTY, 0, flags)
    found = int(np.bitwise_or.reduce(flags, axis=None, initial=0))
    for flag, message in _WORDING.items():
        if found & flag:
            text = message.format(name_places(flags & flag, labels(), run_names(runs)))
            warn(
                f"{text} {how_to_mark_padding(None)}" if flag == NOT_FINITE and _may_be_joined(runs) else text,
                kind=flag,
            )
    if (flags[~runs.marks.unexplained] & UNEQUAL).any():
        warn(unequal_chains(runs))


def _may_be_joined(runs: Runs) -> bool:
    """Whether this could be a concat of unmarked runs, under a name that is not known to count runs."""
    dims = [set(element_dims(variable)) for variable in with_draws(runs.data).values()]
    return PRESENT not in runs.data.variables and not runs.dims and bool(dims and set.intersection(*dims))
