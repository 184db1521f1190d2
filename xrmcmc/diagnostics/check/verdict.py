"""One verdict on a run: its elements, its chains and its sampler."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from xrmcmc.diagnostics.check import elements as grades
from xrmcmc.diagnostics.check.elements import Elements
from xrmcmc.diagnostics.check.evidence import WIDTH, gather_evidence
from xrmcmc.diagnostics.check.findings import PROBLEM, Finding
from xrmcmc.diagnostics.check.modes import ModeEvidence
from xrmcmc.diagnostics.check.report import Report, most_needed
from xrmcmc.diagnostics.check.sampler import SamplerEvidence
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.engine.estimator import Estimator
from xrmcmc.engine.measurement import Measurement
from xrmcmc.engine.weighting import pareto_k
from xrmcmc.numerics.estimators.psis import k_limit
from xrmcmc.runs.conventions import LOG_DENSITY
from xrmcmc.runs.description import gaps
from xrmcmc.runs.labels import chain_names, run_names
from xrmcmc.runs.layout import Layout, Runs

_FIGURES = ("rhat", "ess_bulk", "ess_tail")


def check(run: xr.Dataset, **thresholds: Any) -> Report:
    """Judge each run in a Dataset. `Draws.check` describes the thresholds."""
    limits = Thresholds(**thresholds)
    measurement = Measurement(run, Estimator(partial(gather_evidence, limits), WIDTH, weights="use"))
    runs, sampler = measurement.runs, SamplerEvidence(measurement.runs)
    measurement.load(*sampler.measurements.values())
    chains, labels = chain_names(runs.data), np.array(measurement.labels, dtype=object)
    columns: dict[str, list[np.ndarray]] = {name: [] for name in ("status", "reason", *_FIGURES)}
    findings, badness, passed, needs = [], [], [], []
    names, shapes, modes = run_names(runs), pareto_k(runs), ModeEvidence(runs)
    for position, (name, layout, absent) in enumerate(zip(names, runs.layouts, measurement.absent)):
        own = ~absent if absent.any() else slice(None)
        own_chains = {chain: chains[chain] for chain in layout.chains.tolist()}
        halves = 2 if runs.is_split else 1
        length, whole_chains = layout.kept.shortest * halves, len(layout.chains) // halves
        numbers, flags = measurement.stacked[position, own], measurement.flags[position, own]
        judged = Elements(numbers, flags, labels[own].tolist(), own_chains, length, limits, is_nested=layout.is_nested)
        values = (grades.STATUSES[judged.grades], judged.reasons(), *(judged.field[key] for key in _FIGURES))
        for parts, value in zip(columns.values(), values):
            parts.append(value)
        badness.append(judged.badness())

        found = [
            *sampler.findings(position, limits),
            *modes.missed(position, limits),
            *(modes.density_gap(position) if judged.sit_apart else ()),
            *_on_the_elements(judged, labels[absent].tolist(), limits),
            *_on_the_chains(runs, position, whole_chains),
            *_on_the_weights(layout.kept, shapes[position]),
        ]
        if measurement.left_out:
            found.append(Finding("not_numbers", {"variables": list(map(str, measurement.left_out))}))
        # A problem that more draws will mend says how many.
        problems = [finding.details.get("draws") for finding in found if finding.role == PROBLEM]
        needed = most_needed([*problems, judged.draws_needed(max(whole_chains, 1))])
        ok = not problems and not (judged.grades < grades.ACCEPTABLE).any()
        if needed is not None and not ok:
            found.insert(0, Finding("draw_more", {"draws": needed, "more": needed - length}))
        elif judged.has(*grades.NEED_DRAWS) and not layout.is_nested:
            found.append(Finding("draw_more_later", judged.named(*grades.NEED_DRAWS)))
        findings += [replace(finding, variant=name) for finding in found] if name else found
        passed.append(ok)
        needs.append(needed)

    order = np.argsort(np.concatenate(badness), kind="stable")
    table = pd.DataFrame(
        {key: np.concatenate(parts)[order] for key, parts in columns.items()}, measurement.index(columns)[order]
    )
    variants: dict[str, bool] = {}
    for name, ok in zip(names, passed) if runs.dims else ():
        variants[name] = ok and variants.get(name, True)  # Labels can repeat.
    return Report(all(passed), table, most_needed(needs), findings, variants)


def _on_the_elements(judged: Elements, absent: list[str], limits: Thresholds) -> list[Finding]:
    found = judged.advice()
    if absent:
        found.append(Finding("absent_elements" if limits.absent == "fail" else "absent", {"elements": absent}))
    if not judged.labels or (absent and judged.labels == [LOG_DENSITY]):
        found.append(Finding("nothing_left"))
    elif (judged.grades == grades.CONSTANT).all():
        found += [Finding("nothing_moves"), Finding("mend_steps")]
    if (capped := np.flatnonzero(judged.field["capped"] == 1)).size:
        found.append(
            Finding("capped_ess", {"elements": [judged.labels[row] for row in capped[:4]], "count": len(capped)})
        )
    return found


def _on_the_chains(runs: Runs, position: int, chains: int) -> list[Finding]:
    found, kept = [], runs.layouts[position].kept
    if runs.marks.unexplained[position]:
        found.append(Finding("empty_draws", {"gaps": gaps(runs, position)}))
        found.append(Finding("explain_empty_draws", {"along": str(runs.dims[0]) if runs.dims else None}))
    elif kept.shortest < kept.longest:
        found.append(Finding("unequal_chains", {"gaps": gaps(runs, position)}))
    if runs.marks.ensemble[position, kept.chains].any():
        found.append(Finding("walkers"))
    if kept.is_nested:
        found.append(Finding("nested"))
    elif chains == 1:
        found.append(Finding("one_chain"))
    return found


def _on_the_weights(kept: Layout, shape: float) -> list[Finding]:
    if kept.is_nested:
        return []
    found = [] if kept.log_weights is None else [Finding("weighted")]
    if found and len(kept.chains) == 1:
        found.append(Finding("weighted_single"))
    if shape > (limit := k_limit(kept.size)):
        found += [Finding("high_pareto_k", {"k": float(shape), "limit": limit}), Finding("mend_weights")]
    return found
