"""The limits that `check` applies."""

from dataclasses import dataclass

from xrmcmc.errors import require_choice, require_count


@dataclass(frozen=True)
class Thresholds:
    """The options of `Draws.check`, which describes them."""

    excellent_rhat: float = 1.01
    max_rhat: float = 1.05
    min_ess: float = 400
    false_alarm_rate: float = 0.02
    min_events: int = 10
    max_divergences: int = 0
    min_bfmi: float = 0.3
    max_missed_mass: float = 0.0
    absent: str = "note"

    def __post_init__(self) -> None:
        if not self.max_rhat > 1 or not self.excellent_rhat >= 1:
            raise ValueError(f"R-hat limits must exceed 1, not {self.excellent_rhat!r} and {self.max_rhat!r}.")
        if not self.min_ess >= 0 or not self.min_bfmi >= 0:
            raise ValueError(f"min_ess and min_bfmi cannot be negative, as in {self.min_ess!r}, {self.min_bfmi!r}.")
        if not 0 <= self.false_alarm_rate < 1:
            raise ValueError(f"false_alarm_rate must be from 0 to under 1, not {self.false_alarm_rate!r}.")
        if not 0 <= self.max_missed_mass <= 1:
            raise ValueError(f"max_missed_mass is a share, from 0 to 1, not {self.max_missed_mass!r}.")
        require_count("min_events", self.min_events, least=0)
        require_count("max_divergences", self.max_divergences, least=0)
        require_choice("absent=", self.absent, ("note", "fail"))
