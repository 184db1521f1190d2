"""From the evidence on one run's elements to a status, a reason and advice."""

import math
from collections.abc import Callable

import numpy as np

from xrmcmc.diagnostics import evidence
from xrmcmc.diagnostics.evidence import FIELDS, Thresholds
from xrmcmc.errors import first_few
from xrmcmc.numerics.block import NOT_FINITE, TOO_SHORT
from xrmcmc.runs.conventions import LOG_DENSITY

# Findings, worst first.
BAD_VALUES, STUCK, COPIED, STALLED, APART, DRIFTING, SLOW, RARE, SHORT, ACCEPTABLE, EXCELLENT, CONSTANT = range(12)
STATUSES = np.array(7 * ["failed"] + 2 * ["undetermined"] + ["acceptable", "excellent", "constant"], dtype=object)

_TRUSTED_ESS = 20  # Per half-chain. With fewer, slow mixing can pass for disagreement.
_MARGIN = 0.2
_STRONG_CORRELATION = 0.85
_CANDIDATES_FOR_PAIRS = 300


class Verdicts:
    """The findings on the elements of one run."""

    def __init__(
        self,
        numbers: np.ndarray,
        flags: np.ndarray,
        labels: list[str],
        chains: dict[int, str],
        thresholds: Thresholds,
    ) -> None:
        self.field = field = dict(zip(FIELDS, numbers.T))
        self.labels, self._chains, self._thresholds = labels, chains, thresholds
        self._distinct = list(dict.fromkeys(chains.values()))
        self._sketches = numbers[:, len(FIELDS) : evidence.WIDTH]
        self._ess = np.fmin(field["ess_bulk"], field["ess_tail"])
        rhat, constant, short = field["rhat"], field["constant"] == 1, flags & TOO_SHORT != 0
        # Each element is tested twice, on its location and on its spread.
        limit = thresholds.false_alarm_rate / (2 * max(1, int((~constant).sum())))
        self._beyond_chance = (field["chance"] < limit) & (rhat > thresholds.excellent_rhat)
        self._disagree = self._beyond_chance | (rhat >= thresholds.max_rhat)
        settled = self._beyond_chance & (field["ess_within"] >= _TRUSTED_ESS)
        self._drifts = (field["kind"] == evidence.DRIFT) | (field["kind"] == evidence.SHARED_DRIFT)
        conditions = {
            BAD_VALUES: flags & NOT_FINITE != 0,
            SHORT: short,
            CONSTANT: constant,
            STUCK: np.isinf(rhat),
            RARE: ~np.isnan(field["rare"]) | np.isnan(rhat) | np.isnan(self._ess),
            COPIED: ~np.isnan(field["copy"]),
            STALLED: field["stalled"] > 0,
            DRIFTING: settled & self._drifts,
            APART: settled,
            SLOW: self._disagree | (self._ess < thresholds.min_ess),
            ACCEPTABLE: rhat > thresholds.excellent_rhat,
        }
        self.findings = np.select(list(conditions.values()), list(conditions), EXCELLENT)
        self._found = set(np.flatnonzero(np.bincount(self.findings)).tolist())

    def badness(self) -> np.ndarray:
        """Sorts ascending from the worst element to the best."""
        shortfall = np.nan_to_num(self._thresholds.min_ess / self._ess / 100)
        return self.findings + 1 / (2 + np.nan_to_num(np.maximum(self.field["rhat"] - 1, 0), posinf=1e9) + shortfall)

    def reasons(self) -> np.ndarray:
        plain = {
            BAD_VALUES: "has NaN or infinite draws",
            STUCK: "each chain is frozen at its own value, so R-hat is infinite",
            SHORT: "the chains are too short to judge",
            ACCEPTABLE: f"R-hat is a little above {self._thresholds.excellent_rhat:g}, which chance can explain",
            EXCELLENT: "the chains agree, with enough effective draws",
            CONSTANT: "constant: every draw is the same",
        }
        reasons = np.array([plain.get(finding) for finding in range(len(STATUSES))], dtype=object)[self.findings]
        reasons[(self.findings == EXCELLENT) & (self.field["capped"] == 1)] += (
            "; the draws are antithetic, and ESS is capped at S log10 S"
        )
        writers: dict[int, Callable[[int], str]] = {
            COPIED: self._copied,
            STALLED: self._stalled,
            RARE: self._rare,
        }
        for row in np.flatnonzero(np.equal(reasons, np.array(None))).tolist():
            reasons[row] = writers.get(self.findings[row], self._unmixed)(row)
        return reasons

    def _chain(self, name: str, row: int) -> str:
        return self._chains[int(self.field[name][row])]

    def _copied(self, row: int) -> str:
        return f"chain {self._chain('original', row)} and chain {self._chain('copy', row)} are identical"

    def _stalled(self, row: int) -> str:
        others = int(self.field["stalled"][row]) - 1
        text = f"chain {self._chain('stalled_chain', row)} is frozen for {self.field['stall'][row]:,.0f} draws"
        return f"{text}, and {others} more for long stretches" if others else text

    def _rare(self, row: int) -> str:
        events = self.field["rare"][row]
        return "too few events to judge" + (f": {events:.0f} draws differ from the rest" if events > 0 else "")

    def _unmixed(self, row: int) -> str:
        parts, field = [], self.field
        if self._disagree[row]:
            chain = self._chain("culprit", row)
            fault = {
                evidence.SHARED_DRIFT: "the draws drift between the first half and the second",
                evidence.DRIFT: f"chain {chain} drifts",
                evidence.SHIFT: f"chain {chain} sits apart from the rest",
                evidence.WIDE: f"chain {chain} is wider than the rest",
                evidence.NARROW: f"chain {chain} is narrower than the rest",
            }[int(field["kind"][row])]
            if len(self._distinct) == 2 and not self._drifts[row]:
                aspect = "location" if field["kind"][row] == evidence.SHIFT else "width"
                fault = f"chain {self._distinct[0]} and chain {self._distinct[1]} differ in {aspect}"
            parts.append(f"R-hat is {field['rhat'][row]:.3f}: {fault}")
        if self._ess[row] < self._thresholds.min_ess:
            which = "bulk" if self._ess[row] == field["ess_bulk"][row] else "tail"
            parts.append(f"{which} ESS is {math.floor(self._ess[row]):,}, under {self._thresholds.min_ess:g}")
        return "; ".join(parts)

    def has(self, *findings: int) -> bool:
        return not self._found.isdisjoint(findings)

    def named(self, *findings: int) -> str:
        rows = np.flatnonzero(np.isin(self.findings, findings))
        return first_few((self.labels[row] for row in rows[np.argsort(self.badness()[rows])]), len(rows), shown=3)

    def draws_needed(self, length: int, chains: int) -> int | None:
        """The kept draws per chain at which ESS would reach its limit; None if length is not the trouble."""
        if self.has(BAD_VALUES, STUCK, COPIED, STALLED, APART, DRIFTING) or (self.findings == CONSTANT).all():
            return None
        field, limits = self.field, self._thresholds
        judged = (self.findings == SLOW) | (self.findings == ACCEPTABLE) | (self.findings == EXCELLENT)
        if not self.has(SLOW, RARE, SHORT):
            return max(1, math.ceil(length * np.max(limits.min_ess / self._ess[judged], initial=0)))
        # A low ESS is erratic, as it hangs on a few chain means. The ESS within chains steadies it.
        steadied = self._ess * np.fmax(field["ess_within"] * 2 * chains / field["ess_bulk"], 1) ** (2 / 3)
        factor = np.max(limits.min_ess / steadied[judged], initial=0)
        # R-hat's excess over 1 falls in proportion to the length.
        high = field["rhat"][judged & (field["rhat"] >= limits.max_rhat)]
        factor = max(factor, 1.1, 1.5 * np.max(high - 1, initial=0) / (limits.max_rhat - 1))
        if self.has(RARE):
            factor = max(factor, limits.min_events / np.fmax(field["rare"][self.findings == RARE], 1).min())
        # The worst of many noisy estimates is on the safe side already.
        margin = 1 + _MARGIN / math.sqrt(max(1, int((self.findings == SLOW).sum())))
        needed = max(length * factor * margin, max(limits.min_ess / chains, 12) if self.has(SHORT) else 0)
        unit = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return math.ceil(needed / unit) * unit

    def advice(self) -> list[str]:
        """What to do about the faults that length does not cure."""
        lines = {
            (BAD_VALUES,): "More draws will not help {}: find where the model gives NaN or infinity.",
            (
                STUCK,
                STALLED,
            ): "More draws will not help {} while a chain freezes: use smaller steps, or reparameterise.",
            (
                COPIED,
            ): "Two chains of {} are copies, so they prove nothing: check for a file read twice or a seed reused.",
            (APART,): "More draws are unlikely to help {}: each chain mixes, but they disagree. "
            "Look for several modes, or a parameter that the data do not identify.",
            (DRIFTING,): "Use a longer warm-up for {}: the draws have not settled.",
        }
        advice = [text.format(self.named(*findings)) for findings, text in lines.items() if self.has(*findings)]
        if ((self.findings == SLOW) & self._disagree & (self.field["kind"] == evidence.SHARED_DRIFT)).any():
            advice.append(
                "Some elements still drift: use a longer warm-up too, and check that the posterior is proper."
            )
        if pairs := self._correlated_pairs():
            advice.append(
                f"Strong correlation slows the sampler; try centring predictors or reparameterising: {pairs}."
            )
        return advice

    def _correlated_pairs(self) -> str:
        if not self.has(SLOW, APART, DRIFTING):
            return ""
        rows = np.flatnonzero((self._ess < self._thresholds.min_ess) & np.isin(self.findings, (SLOW, APART, DRIFTING)))
        rows = rows[np.argsort(self._ess[rows], kind="stable")[:_CANDIDATES_FOR_PAIRS]]
        rows = np.array([row for row in sorted(rows) if self.labels[row] != LOG_DENSITY], np.intp)
        # With few distinct moves, any two elements can seem to move together.
        rows = rows[np.count_nonzero(self._sketches[rows], axis=1) >= evidence.SKETCH // 2]
        if len(rows) < 2:
            return ""
        moves = self._sketches[rows] / np.linalg.norm(self._sketches[rows], axis=1, keepdims=True)
        correlation = np.triu(np.einsum("ik,jk->ij", moves, moves), 1)
        first, second = np.nonzero(abs(correlation) >= _STRONG_CORRELATION)
        strongest = np.argsort(-abs(correlation[first, second]), kind="stable")
        labels = [self.labels[row] for row in rows]
        pairs = (
            f"{labels[i]} with {labels[j]} (about {correlation[i, j]:.2f})"
            for i, j in zip(first[strongest], second[strongest])
        )
        return first_few(pairs, len(first), shown=3)
