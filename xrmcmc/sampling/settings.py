"""The settings of a run, checked, and the attributes that record them."""

import hashlib
import json
import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from xrmcmc.errors import require_choice, require_count
from xrmcmc.models.target import Target

SETTINGS, STATE, STATUS = "sampler_settings", "sampler_state", "status"
# The statuses of a run that was sampled to its end.
COMPLETE, REACHED, TOO_LONG, FUTILE = "complete", "target_ess reached", "max_draws reached", "more draws will not help"


@dataclass(frozen=True)
class Settings:
    chains: int
    warmup: int
    draws: int
    thin: int
    keep_warmup: bool
    seed: int
    init: list[dict[str, Any]]
    target_ess: float | None
    max_draws: int | None
    temperatures: int | list[float] | str | None = None
    prior_only: bool = False
    find_modes: bool = True

    @property
    def first_label(self) -> int:
        return -self.warmup // self.thin if self.keep_warmup else 0

    def next_label(self, iteration: int) -> int:
        """The label of the next draw to be recorded, after that many iterations."""
        return max(self.first_label, (iteration - self.warmup) // self.thin)

    def iteration_at(self, label: int) -> int:
        """The iterations that it takes to record every draw before this label."""
        return self.warmup + label * self.thin

    def to_text(self, fingerprint: Mapping[str, Any]) -> str:
        return json.dumps({**vars(self), "seed": str(self.seed), "fingerprint": fingerprint})

    @staticmethod
    def from_text(text: str) -> tuple["Settings", dict[str, Any]]:
        fields = json.loads(text)
        fingerprint = fields.pop("fingerprint")
        return Settings(**{**fields, "seed": int(fields["seed"])}), fingerprint

    def differences(self, other: "Settings") -> list[str]:
        theirs = asdict(other)
        return [
            "another init" if name == "init" else f"{name}={theirs[name]}"
            for name, value in asdict(self).items()
            if value != theirs[name]
        ]


def checked_seed(seed: Any) -> int:
    if seed is None:
        return secrets.randbits(128)
    if isinstance(seed, np.random.Generator):
        return int.from_bytes(seed.bytes(16))
    return require_count("seed", int(seed) if isinstance(seed, str) and seed.isdecimal() else seed, least=0)


def seed_for(seed: int, name: str) -> int:
    """The seed of one of many runs. It depends on nothing else, and stored studies need it to stay as it is."""
    return int.from_bytes(hashlib.sha256(f"{seed} {name}".encode(errors="backslashreplace")).digest()[:16])


def checked_inits(target: Target, init: Any, chains: int) -> list[dict[str, Any]]:
    """One dict per chain, of nested lists in the shapes of the parameters."""
    inits = [init or {}] * chains if init is None or isinstance(init, Mapping) else init
    if not isinstance(inits, Sequence) or not all(isinstance(each, Mapping) for each in inits):
        raise TypeError(f'init must be a dict such as {{"x": 0.0}}, or a list of one per chain, not {init!r:.80}.')
    if len(inits) != chains:
        raise ValueError(f"init has {len(inits)} starts for {chains} chains. Pass chains={len(inits)}.")
    for name in {name for each in inits for name in each}:
        require_choice("parameter in init:", name, target.parameters)
    return [{name: target.parameters[name].shaped(value).tolist() for name, value in each.items()} for each in inits]


def checked_goal(target_ess: Any, max_draws: Any, draws: int) -> tuple[float | None, int | None]:
    if target_ess is None:
        if max_draws is not None:
            raise ValueError("max_draws limits the search for target_ess. Give target_ess too, or use draws=.")
        return None, None
    if not isinstance(target_ess, int | float | np.number) or not 0 < target_ess < math.inf:
        raise ValueError(f"target_ess must be a positive number, not {target_ess!r}.")
    return float(target_ess), None if max_draws is None else require_count("max_draws", max_draws, least=draws)
