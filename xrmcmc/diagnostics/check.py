"""One verdict on a run: its elements, its chains and its sampler."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.diagnostics import verdicts
from xrmcmc.diagnostics.energy import BFMI
from xrmcmc.diagnostics.evidence import WIDTH, Thresholds, gather_evidence
from xrmcmc.diagnostics.report import Report, join_reports
from xrmcmc.diagnostics.verdicts import Verdicts
from xrmcmc.errors import first_few
from xrmcmc.numerics.block import EMPTY, NOT_FINITE
from xrmcmc.runs import conventions as names
from xrmcmc.runs.blocks import Estimator
from xrmcmc.runs.crossing import Measurement
from xrmcmc.runs.labels import chain_names
from xrmcmc.runs.notices import describe_padding
from xrmcmc.runs.results import run_names, variant_records
from xrmcmc.runs.survey import Survey

_COUNT = Estimator(lambda block: np.count_nonzero(block.pooled.rows, axis=1), per_chain=True)
_COLUMNS = ("rhat", "ess_bulk", "ess_tail")


def check(run: xr.Dataset, **thresholds: Any) -> Report:
    limits = Thresholds(**thresholds)
    measurement = Measurement(run, Estimator(partial(gather_evidence, limits), WIDTH)).load()
    survey, (runs, elements) = measurement.survey, measurement.rows
    chains, labels = chain_names(survey.run), np.array(measurement.labels, dtype=object)
    sampler = _SamplerEvidence(survey)
    columns: dict[str, list[np.ndarray]] = {name: [] for name in ("status", "reason", *_COLUMNS)}
    reports, badness = {}, []
    bounds = np.searchsorted(runs, np.arange(len(measurement.stacked) + 1))
    for position, name in enumerate(run_names(survey)):
        own = elements[bounds[position] : bounds[position + 1]]
        numbers, flags = measurement.stacked[position], measurement.flags[position, own]
        own_chains = {chain: chains[chain] for chain in survey.layout(sampler.indexes[position]).chains.tolist()}
        numbers = numbers if len(own) == len(numbers) else numbers[own]
        found = Verdicts(numbers, flags, labels[own].tolist(), own_chains, limits)
        values = (verdicts.STATUSES[found.findings], found.reasons(), *(found.field[key] for key in _COLUMNS))
        for parts, value in zip(columns.values(), values):
            parts.append(value)
        badness.append(found.badness())
        if len(own) or not survey.dims:
            reports[name] = _judge_run(found, sampler, position, limits, measurement.left_out)

    order = np.argsort(np.concatenate(badness), kind="stable")
    table = pd.DataFrame(
        {key: np.concatenate(parts)[order] for key, parts in columns.items()}, measurement.index()[order]
    )
    if survey.dims and reports:
        return join_reports(reports, table)
    only = next(iter(reports.values()), None)
    if only is None:
        raise ValueError("There are no draws: every variable is NaN in every run.")
    return Report(only.ok, table, only.draws_needed, only.problems, only.advice, only.notes)


class _SamplerEvidence:
    """What each run's statistics and marks say, by the run's position."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.indexes = list(np.ndindex(survey.shape))
        self.records = variant_records(survey)
        self.divergences = self._per_chain(names.DIVERGENT, _COUNT)
        self.bfmi = self._per_chain(names.ENERGY, BFMI)
        ensemble = survey.marked(names.ENSEMBLE)
        self.ensemble = ensemble.any([dim for dim in ensemble.dims if dim not in survey.dims]).values.ravel()

    def _per_chain(self, name: str, estimator: Estimator) -> np.ndarray | None:
        """Shaped (run, element, chain, [value, flags])."""
        return Measurement(self.survey, estimator, [name]).load().stacked if name in self.survey.run.data_vars else None


def _judge_run(found: Verdicts, sampler: _SamplerEvidence, position: int, limits: Thresholds, left_out: list) -> Report:
    """A report with everything but its table."""
    survey = sampler.survey
    layout = survey.layout(sampler.indexes[position])
    problems, cures = _sampler_faults(sampler, position, limits)
    advice, notes = cures + found.advice(), []
    if (found.findings == verdicts.CONSTANT).all():
        problems.append("Nothing moves: every element is constant.")
        advice.append("More draws will not help: check the sampler's step size and starting values.")
    if layout.unexplained or sampler.records[position].get("unexplained"):
        problems.append(f"NaN fills every variable in part of the run: {describe_padding(survey, layout)}.")
        advice.append(
            "If the sampler broke down there, mend the model. If chains merely differ in length, cut them alike."
        )
    elif layout.kept.is_ragged:
        notes.append(
            f"The chains are of unequal length, so only the common part was judged: {describe_padding(survey, layout)}."
        )

    halves = 2 if survey.is_split else 1
    length, chains = (
        int(layout.kept.lengths.min(initial=len(layout.draws))) * halves,
        len(layout.chains) // halves,
    )
    needed = None if problems else found.draws_needed(length, max(chains, 1))
    ok = not problems and not (found.findings < verdicts.ACCEPTABLE).any()
    if needed is not None and not ok:
        advice.insert(0, f"Draw more: about {needed:,} kept draws per chain, which is {needed - length:,} more.")
    elif found.has(verdicts.SLOW, verdicts.RARE, verdicts.SHORT):
        advice.append(
            f"Once that is mended, {found.named(verdicts.SLOW, verdicts.RARE, verdicts.SHORT)} may need more draws."
        )

    if sampler.ensemble[position]:
        notes.append(
            "The chains are walkers of one ensemble. Walkers are not independent, so R-hat and ESS flatter them."
        )
    if chains == 1:
        notes.append("There is one chain, so only its halves were compared. Several chains reveal more.")
    if (capped := np.flatnonzero(found.field["capped"] == 1)).size:
        listed = first_few((found.labels[row] for row in capped), len(capped))
        notes.append(f"ESS is capped at S log10 S for {listed}, whose draws are antithetic.")
    if left_out:
        notes.append(f"Left out {first_few(left_out)}: text, date and object variables are not judged.")
    return Report(ok, _NO_TABLE, needed, problems, advice, notes)


_NO_TABLE = pd.DataFrame()


def _sampler_faults(sampler: _SamplerEvidence, position: int, limits: Thresholds) -> tuple[list[str], list[str]]:
    chains, problems, advice = chain_names(sampler.survey.run), [], []
    for name, numbers in ((names.DIVERGENT, sampler.divergences), (names.ENERGY, sampler.bfmi)):
        if numbers is not None and (numbers[position, ..., 1].astype(int) & (NOT_FINITE | EMPTY) == NOT_FINITE).any():
            problems.append(f"{name} has NaN or infinite values, so the sampler cannot be judged.")
    if sampler.divergences is not None:
        counts = np.nansum(sampler.divergences[position, ..., 0], axis=0)
        if counts.sum() > limits.max_divergences:
            guilty = dict.fromkeys(f"chain {chains[c]}" for c in np.argsort(-counts, kind="stable") if counts[c])
            problems.append(f"There were {counts.sum():,.0f} divergent transitions, in {first_few(guilty)}.")
            advice.append(
                "More draws will not remove divergences: reparameterise (a non-centred form suits hierarchies), "
                "or raise the target acceptance rate."
            )
    if sampler.bfmi is not None:
        bfmi = np.fmin.reduce(sampler.bfmi[position, ..., 0], axis=0)
        if low := [f"chain {chains[c]} ({bfmi[c]:.2f})" for c in np.flatnonzero(bfmi < limits.min_bfmi)]:
            problems.append(f"E-BFMI is under {limits.min_bfmi:g} in {first_few(low)}.")
            advice.append(
                "Low E-BFMI means that the sampler cannot explore the tails: reparameterise, or use tighter priors."
            )
    return problems, advice
