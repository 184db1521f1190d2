"""The report's section on fit: whichever checks of the model the runs have the means for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from xrmcmc.comparison.predictive import loo
from xrmcmc.comparison.terms import log_likelihood_names
from xrmcmc.criticism import sensitivity as scaling
from xrmcmc.criticism.predictions import values_to_test
from xrmcmc.criticism.replicates import observed_variable, replicated_names
from xrmcmc.errors import count, first_few, holding_warnings
from xrmcmc.numerics.criticism import uniformity
from xrmcmc.plots.criticism.cases import Case, cases_of
from xrmcmc.plots.criticism.pareto_k import pareto_k
from xrmcmc.plots.criticism.predictive import predictive
from xrmcmc.plots.criticism.sensitivity import sensitivity
from xrmcmc.plots.criticism.uniformity import p_in_words, pit, replicates_of
from xrmcmc.plots.selection.catalogue import Catalogue
from xrmcmc.plots.selection.elements import Source, quietly
from xrmcmc.report.pictures import SHEET, Picture

MOST_VARIANTS = 12  # Each gets lines and panels of its own.
_MOST_OUTCOMES = 4


@dataclass(frozen=True)
class Line:
    """What one check found in one run. It is not `done` if the check could not be made."""

    run: str
    text: str
    is_doubt: bool = False
    done: bool = True


@dataclass(frozen=True)
class Part:
    heading: str
    lines: list[Line]
    pictures: list[Picture]


def fit(catalogue: Catalogue, replicated: Any, observed: Any) -> list[Part]:
    """A check that fails on odd input says why, and the rest of the page is still written."""
    if replicated is None and observed is not None:
        raise ValueError("observed= goes with replicated=, the data that the posterior predicts for them.")
    catalogue = catalogue.only(catalogue.sources[:MOST_VARIANTS])
    unweighted = [each for each in catalogue.sources if not (each.is_weighted or each.is_nested)]
    parts = list(_predictive(catalogue, replicated, observed))
    if sources := [each for each in unweighted if log_likelihood_names(each.recorded)]:
        lines = [_tried(each.name, partial(_left_out, each)) for each in sources]
        hint = "Above the line, an observation sways the fit too much to be left out by reweighting."
        draw = partial(pareto_k, catalogue.only(sources), SHEET)
        parts.append(_part("Leave-one-out cross-validation", lines, (draw, "Pareto k", hint)))
    if sources := [each for each in unweighted if scaling.can_be_scaled(each.recorded)]:
        lines = [_tried(each.name, partial(_sensitivity, each)) for each in sources]
        hint = "Where the curves at the left lie apart, the prior matters."
        draw = partial(sensitivity, catalogue.only(sources), SHEET, (), 3)
        parts.append(_part("Sensitivity to the prior", lines, (draw, "Scaled priors and likelihoods", hint)))
    return parts


def _tried(run: str, check: Callable[[], tuple[str, bool]]) -> Line:
    with holding_warnings() as warnings:
        try:
            text, is_doubt = check()
        except ValueError as error:
            return Line(run, f"This check could not be made. {error}", done=False)
    return Line(run, " ".join([text, *dict.fromkeys(message for _, message in warnings)]), is_doubt)


def _part(heading: str, lines: list[Line], *drawings: tuple[Callable[[], Figure], str, str]) -> Part:
    pictures = []
    for draw, title, hint in drawings:
        try:
            with quietly():
                pictures.append(Picture.of(draw(), title, hint))
        except ValueError as error:
            if all(line.done for line in lines):  # Otherwise a line has said why.
                lines = [*lines, Line("", f"A picture could not be drawn. {error}", done=False)]
    return Part(heading, lines, pictures)


def _predictive(catalogue: Catalogue, replicated: Any, observed: Any) -> Iterator[Part]:
    """Nothing but ArviZ's groups, or the caller, says which variable replicates which."""
    runs = [source.run for source in catalogue.sources]
    paired = (name for run in runs for name in replicated_names(run) if observed_variable(run, name) is not None)
    for each in list(dict.fromkeys(paired))[:_MOST_OUTCOMES] if replicated is None else [replicated]:
        try:
            cases = cases_of(catalogue, each, observed, prior=False)[1]
            if any(case.observed is None for case in cases):
                raise ValueError("The replicates need observations. Give observed=, as for plot.predictive.")
        except ValueError as error:
            if replicated is not None:
                raise
            yield Part(f"Predictions of {each}", [Line("", f"This check could not be made. {error}", done=False)], [])
            continue
        hint = "If the model fits, the observations look like one more replicate."
        drawings = [(partial(predictive, catalogue, SHEET, each, observed), "Replicated and observed data", hint)]
        testable = [c for c in cases if log_likelihood_names(c.run.recorded) and not (c.run.is_weighted or c.is_prior)]
        if testable:
            hint = "Curves that leave the band show predictions that are too high, low, wide or narrow."
            drawings.append((partial(pit, testable, SHEET, left_out=True), "LOO-PIT", hint))
        lines = [_tried(case.source.name, partial(_calibration, case)) for case in testable]
        is_named = isinstance(each, str) or isinstance(observed, str)
        yield _part(f"Predictions of {cases[0].observed_name}" if is_named else "Predictions", lines, *drawings)


def _calibration(case: Case) -> tuple[str, bool]:
    values, high = values_to_test(replicates_of(case, left_out=True), left_out=True)
    if not len(values):
        raise ValueError("No observation has both replicates and a finite log-likelihood.")
    p_value = uniformity.p_value(values)
    is_doubt = bool(p_value < uniformity.LEVEL)
    finding = "do not fall where the model expects them" if is_doubt else "show no sign of misfit"
    caveat = f" Pareto k is too high for {count(high, 'observation')}, which makes this less sure." if high else ""
    return f"Left out one at a time, the observations {finding} (LOO-PIT, {p_in_words(p_value)}).{caveat}", is_doubt


def _left_out(source: Source) -> tuple[str, bool]:
    result = loo(source.run, quiet=True).compute()
    elpd, error, penalty, good, tied = (float(result[key]) for key in ("elpd", "se", "p", "k_good", "k_tied"))
    high = int(result["k_high"] + result["k_very_high"])
    text = f"The elpd is {elpd:,.1f} with a standard error of {error:,.1f}, from {penalty:,.1f} effective parameters."
    if high:
        total = count(int(good + tied) + high, "observation")
        text += f" It is unreliable, as Pareto k is too high for {high:,} of {total}."
    elif good:
        text += " No Pareto k is too high."
    return text, bool(high)


def _sensitivity(source: Source) -> tuple[str, bool]:
    diagnoses = scaling.sensitivity(source.run)["diagnosis"]
    findings = {
        scaling.CONFLICT: "The prior and the data may conflict over",
        scaling.WEAK_LIKELIHOOD: "The prior, more than the data, decides",
    }
    labels = diagnoses.index.get_level_values(-1)
    sentences = [
        f"{words} {first_few(labels[diagnoses == kind], shown=6)}."
        for kind, words in findings.items()
        if (diagnoses == kind).any()
    ]
    if not sentences:
        return "No element moves much when the prior is made a little weaker or stronger.", False
    hint = "This is only a hint in a hierarchical model, as the priors of all its levels were scaled together."
    return " ".join([*sentences, hint]), True
