"""From the evidence on one run's elements to a grade and a reason for each, and findings on what to do."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from xrmcmc.diagnostics.check import evidence
from xrmcmc.diagnostics.check.evidence import FIELDS
from xrmcmc.diagnostics.check.findings import Finding
from xrmcmc.diagnostics.check.thresholds import Thresholds
from xrmcmc.errors import count
from xrmcmc.numerics.block import NOT_FINITE, TOO_SHORT
from xrmcmc.numerics.estimators.stalls import LEAST_SHARE
from xrmcmc.runs.conventions import LOG_DENSITY

# Grades, worst first.
BAD_VALUES, STUCK, COPIED, FROZEN, APART, DRIFTING, STALLED, SLOW = range(8)
NOT_A_CHAIN, FEW_SWITCHES, RARE, SHORT = range(8, 12)
ACCEPTABLE, EXCELLENT, CONSTANT = range(12, 15)
STATUSES = np.array(8 * ["failed"] + 4 * ["undetermined"] + ["acceptable", "excellent", "constant"], dtype=object)
NEED_DRAWS = (STALLED, SLOW, FEW_SWITCHES, RARE, SHORT)
_BEYOND_DRAWS = {
    "mend_nan": (BAD_VALUES,),
    "mend_frozen": (STUCK, FROZEN),
    "mend_copies": (COPIED,),
    "look_for_modes": (APART,),
    "longer_warmup": (DRIFTING,),
}

# To say that more draws will not help, the evidence must be far stronger than it need be to fail a run.
_TRUSTED_ESS = 20  # Per half-chain. With fewer, slow mixing can pass for disagreement.
_SURER = 1e-3  # The chance of the disagreement, as a share of the chance at which an element fails.
_CLEAR_EXCESS = 2  # R-hat's excess over 1, as a multiple of the excess that is excellent.
_LONGER = 4  # A freeze must be long enough to count in a run this many times as long.
_MARGIN = 0.2
_STRONG_CORRELATION = 0.85
_CANDIDATES_FOR_PAIRS = 300
_NAMED = 3


class Elements:
    """The grades of the elements of one run, whose chains have `length` kept draws."""

    def __init__(
        self,
        numbers: np.ndarray,
        flags: np.ndarray,
        labels: list[str],
        chains: dict[int, str],
        length: int,
        thresholds: Thresholds,
        *,
        is_nested: bool,
    ) -> None:
        self.field = field = dict(zip(FIELDS, numbers.T))
        self.labels, self._chains, self._length, self._thresholds = labels, chains, length, thresholds
        self._distinct = list(dict.fromkeys(chains.values()))
        self._sketches = numbers[:, len(FIELDS) : evidence.WIDTH]
        self._ess = np.fmin(field["ess_bulk"], field["ess_tail"])
        rhat, constant, short = field["rhat"], field["constant"] == 1, flags & TOO_SHORT != 0
        # Each element is tested twice, on its location and on its spread.
        limit = thresholds.false_alarm_rate / (2 * max(1, int((~constant).sum())))
        self._beyond_chance = (field["chance"] < limit) & (rhat > thresholds.excellent_rhat)
        self._disagree = self._beyond_chance | (rhat >= thresholds.max_rhat)
        is_clear = rhat - 1 > _CLEAR_EXCESS * (thresholds.excellent_rhat - 1)
        settled = is_clear & (field["chance"] < _SURER * limit) & (field["ess_within"] >= _TRUSTED_ESS)
        stalls, is_slow = field["stalled"] > 0, self._disagree | (self._ess < thresholds.min_ess)
        seldom = (is_slow | stalls) & (field["switches"] < thresholds.min_ess / 2)
        self._drifts = (field["kind"] == evidence.DRIFT) | (field["kind"] == evidence.SHARED_DRIFT)
        conditions = {
            BAD_VALUES: flags & NOT_FINITE != 0,
            NOT_A_CHAIN: np.full(len(flags), is_nested),
            SHORT: short,
            CONSTANT: constant,
            STUCK: np.isinf(rhat) & np.isnan(field["switches"]),
            RARE: ~np.isnan(field["rare"]) | np.isnan(rhat) | (np.isnan(self._ess) & ~np.isinf(rhat)),
            COPIED: ~np.isnan(field["copy"]),
            FEW_SWITCHES: seldom | np.isinf(rhat) | (stalls & ~np.isnan(field["switches"])),
            FROZEN: stalls & (field["stall"] >= _LONGER * LEAST_SHARE * length),
            STALLED: stalls,
            DRIFTING: settled & self._drifts,
            APART: settled,
            SLOW: is_slow,
            ACCEPTABLE: rhat > thresholds.excellent_rhat,
        }
        self.grades = np.select(list(conditions.values()), list(conditions), EXCELLENT)
        self._found = set(np.flatnonzero(np.bincount(self.grades)).tolist())

    @property
    def sit_apart(self) -> bool:
        """Whether the chains of some element disagree, other than by drifting."""
        return self.has(STUCK, APART) or bool((self._disagree & self._beyond_chance & ~self._drifts).any())

    def badness(self) -> np.ndarray:
        """Sorts ascending from the worst element to the best."""
        shortfall = np.nan_to_num(self._thresholds.min_ess / self._ess / 100)
        return self.grades + 1 / (2 + np.nan_to_num(np.maximum(self.field["rhat"] - 1, 0), posinf=1e9) + shortfall)

    def reasons(self) -> np.ndarray:
        plain = {
            BAD_VALUES: "has NaN or infinite draws",
            STUCK: "each chain is frozen at its own value, so R-hat is infinite",
            NOT_A_CHAIN: "nested samples are not chains",
            SHORT: "the chains are too short to judge",
            ACCEPTABLE: f"R-hat is a little above {self._thresholds.excellent_rhat:g}, which chance can explain",
            EXCELLENT: "the chains agree, with enough effective draws",
            CONSTANT: "constant: every draw is the same",
        }
        reasons = np.array([plain.get(grade) for grade in range(len(STATUSES))], dtype=object)[self.grades]
        reasons[(self.grades == EXCELLENT) & (self.field["capped"] == 1)] += (
            "; the draws are antithetic, and ESS is capped at S log10 S"
        )
        writers: dict[int, Callable[[int], str]] = {
            COPIED: self._copied,
            FROZEN: self._stalled,
            STALLED: self._stalled,
            FEW_SWITCHES: self._few_switches,
            RARE: self._rare,
        }
        for row in np.flatnonzero(np.equal(reasons, np.array(None))).tolist():
            reasons[row] = writers.get(self.grades[row], self._unmixed)(row)
        return reasons

    def _chain(self, name: str, row: int) -> str:
        return self._chains[int(self.field[name][row])]

    def _copied(self, row: int) -> str:
        return f"chain {self._chain('original', row)} and chain {self._chain('copy', row)} are identical"

    def _stalled(self, row: int) -> str:
        others = int(self.field["stalled"][row]) - 1
        text = f"chain {self._chain('stalled_chain', row)} is frozen for {self.field['stall'][row]:,.0f} draws"
        return f"{text}, and {others} more for long stretches" if others else text

    def _few_switches(self, row: int) -> str:
        switches, stall = int(self.field["switches"][row]), self.field["stall"][row]
        if switches >= self._thresholds.min_ess / 2 and stall:
            return f"too few switches to judge: chain {self._chain('stalled_chain', row)} stays for {stall:,.0f} draws"
        return f"too few switches to judge: its value changes {count(switches, 'time')}"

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

    def has(self, *grades: int) -> bool:
        return not self._found.isdisjoint(grades)

    def named(self, *grades: int) -> dict[str, Any]:
        """The details of a finding on the elements with these grades: the worst few, and their number."""
        rows = np.flatnonzero(np.isin(self.grades, grades))
        worst = rows[np.argsort(self.badness()[rows], kind="stable")[:_NAMED]]
        return {"elements": [self.labels[row] for row in worst], "count": len(rows)}

    def draws_needed(self, chains: int) -> int | None:
        """The kept draws per chain at which ESS would reach its limit; None if length is not the trouble."""
        if self.has(*sum(_BEYOND_DRAWS.values(), ())) or (self.grades == CONSTANT).all():
            return None
        field, limits, length = self.field, self._thresholds, self._length
        judged = np.isin(self.grades, (STALLED, SLOW, ACCEPTABLE, EXCELLENT))
        if not self.has(*NEED_DRAWS):
            return max(1, math.ceil(length * np.max(limits.min_ess / self._ess[judged], initial=0)))
        # A low ESS is erratic, as it hangs on a few chain means. The ESS within chains steadies it.
        steadied = self._ess * np.fmax(field["ess_within"] * 2 * chains / field["ess_bulk"], 1) ** (2 / 3)
        factor = np.max(limits.min_ess / steadied[judged], initial=0)
        # R-hat's excess over 1 falls in proportion to the length.
        high = field["rhat"][judged & (field["rhat"] >= limits.max_rhat)]
        factor = max(factor, 1.1, 1.5 * np.max(high - 1, initial=0) / (limits.max_rhat - 1))
        if self.has(RARE):
            factor = max(factor, limits.min_events / np.fmax(field["rare"][self.grades == RARE], 1).min())
        if self.has(FEW_SWITCHES):  # A label's ESS is about its number of switches.
            factor = max(factor, limits.min_ess / np.fmax(field["switches"][self.grades == FEW_SWITCHES], 1).min())
        if self.has(STALLED, FEW_SWITCHES):  # A freeze stops counting once it is a small share of its chain.
            factor = max(factor, np.nanmax(field["stall"], initial=0) / (LEAST_SHARE * length))
        # The worst of many noisy estimates is on the safe side already.
        margin = 1 + _MARGIN / math.sqrt(max(1, int((self.grades == SLOW).sum())))
        needed = max(length * factor * margin, max(limits.min_ess / chains, 12) if self.has(SHORT) else 0)
        unit = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return math.ceil(needed / unit) * unit

    def advice(self) -> list[Finding]:
        """What to do, other than to draw more."""
        advice = [Finding(kind, self.named(*grades)) for kind, grades in _BEYOND_DRAWS.items() if self.has(*grades)]
        if self.has(STALLED):
            advice.append(Finding("avoid_stalls", self.named(STALLED)))
        if ((self.grades == SLOW) & self._disagree & (self.field["kind"] == evidence.SHARED_DRIFT)).any():
            advice.append(Finding("still_drifting"))
        if pairs := self._correlated_pairs():
            advice.append(Finding("decorrelate", {"pairs": pairs[:_NAMED], "count": len(pairs)}))
        return advice

    def _correlated_pairs(self) -> list[tuple[str, str, float]]:
        """Slow elements that move together, the strongest first."""
        if not self.has(SLOW, APART, DRIFTING):
            return []
        rows = np.flatnonzero((self._ess < self._thresholds.min_ess) & np.isin(self.grades, (SLOW, APART, DRIFTING)))
        rows = rows[np.argsort(self._ess[rows], kind="stable")[:_CANDIDATES_FOR_PAIRS]]
        rows = np.array([row for row in sorted(rows) if self.labels[row] != LOG_DENSITY], np.intp)
        # With few distinct moves, any two elements can seem to move together.
        rows = rows[np.count_nonzero(self._sketches[rows], axis=1) >= evidence.SKETCH // 2]
        if len(rows) < 2:
            return []
        moves = self._sketches[rows] / np.linalg.norm(self._sketches[rows], axis=1, keepdims=True)
        correlation = np.triu(np.einsum("ik,jk->ij", moves, moves), 1)
        first, second = np.nonzero(abs(correlation) >= _STRONG_CORRELATION)
        strongest = np.argsort(-abs(correlation[first, second]), kind="stable")
        labels = [self.labels[row] for row in rows]
        return [(labels[i], labels[j], float(correlation[i, j])) for i, j in zip(first[strongest], second[strongest])]
