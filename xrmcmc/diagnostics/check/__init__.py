"""The verdict on a run. Evidence is measured, judged against thresholds into findings, and only then put in words."""

from xrmcmc.diagnostics.check.verdict import check

__all__ = ["check"]
