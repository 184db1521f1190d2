"""The settings of a run, and the fingerprint by which a later call knows that it continues the same one."""

import json
import math
import secrets
import sys
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from types import CodeType
from typing import Any

import numpy as np

from xrmcmc.errors import require_count
from xrmcmc.models.model import Model
from xrmcmc.sampling.steps.base import Step

SETTINGS, STATE, STATUS = "sampler_settings", "sampler_state", "status"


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


def checked_inits(init: Any, chains: int) -> list[dict[str, Any]]:
    """One dict per chain."""
    inits = [init or {}] * chains if init is None or isinstance(init, Mapping) else init
    if not isinstance(inits, Sequence) or not all(isinstance(each, Mapping) for each in inits):
        raise TypeError(f'init must be a dict such as {{"x": 0.0}}, or a list of one per chain, not {init!r:.80}.')
    if len(inits) != chains:
        raise ValueError(f"init has {len(inits)} starts for {chains} chains. Pass chains={len(inits)}.")
    return [dict(each) for each in inits]


def checked_target(target_ess: Any, max_draws: Any, draws: int) -> tuple[float | None, int | None]:
    if target_ess is None:
        if max_draws is not None:
            raise ValueError("max_draws limits the search for target_ess. Give target_ess too, or use draws=.")
        return None, None
    if not isinstance(target_ess, int | float | np.number) or not 0 < target_ess < math.inf:
        raise ValueError(f"target_ess must be a positive number, not {target_ess!r}.")
    return float(target_ess), None if max_draws is None else require_count("max_draws", max_draws, least=draws)


def _code_text(code: CodeType) -> str:
    # A set's order varies between processes, so sets are left to the probes.
    constants = [_code_text(c) if isinstance(c, CodeType) else c for c in code.co_consts if type(c) is not frozenset]
    return repr((code.co_code, constants, code.co_names))


def fingerprint_of(model: Model, sweep: Sequence[Step], start: np.ndarray) -> dict[str, Any]:
    """Check every function at a start, and note what it gave there, which globals and closures affect too."""
    from xrmcmc.models import validation as trials
    from xrmcmc.sampling import starts

    trials.require_data_unchanged(model)
    values = model.unpack(start)
    probes = [starts.require_repeatable(model, values)]
    if model.records_log_lik:
        probes.append(float(np.nansum(trials.pointwise(model, values))))
    functions = [*model.terms, model.gradient]
    for step in sweep:
        if function := step.function(model):
            first, second = (trials.update(model, function, step.targets(model), values) for _ in range(2))
            if not np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True):
                raise ValueError(
                    f"{function.label} gave two results from one generator state. "
                    "Draw only from its first argument, as in rng.normal(), and leave the data unchanged."
                )
            probes.append(sum(first.tolist()))
            functions.append(function)
    codes = [getattr(function.python, "__code__", None) for function in functions if function]
    declared = [(p.name, p.declaration, p.shape, p.dims) for p in model.parameters.values()]
    labels = {dim: labels.tolist() for dim, labels in model.coords.items()}
    return {
        "parameters": zlib.crc32(repr((declared, labels, model.records_log_lik)).encode()),
        "data": trials.require_data_unchanged(model),
        "steps": [repr(step) for step in sweep],
        "code": {sys.implementation.cache_tag: zlib.crc32(repr([c and _code_text(c) for c in codes]).encode())},
        "start": start.tolist(),
        "probes": probes,
    }


def model_differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> list[str]:
    """What differs between two fingerprints, the likeliest cause only."""
    for key in ("parameters", "data"):
        if ours[key] != theirs[key]:
            return [f"other {key}"]
    if ours["steps"] != theirs["steps"]:
        return [f"the steps {', '.join(theirs['steps'])}"]
    same_code = all(theirs["code"].get(python, code) == code for python, code in ours["code"].items())
    same_results = np.allclose(ours["probes"], theirs["probes"], rtol=1e-11, atol=1e-11, equal_nan=True)
    return [] if same_code and same_results else ["other functions, or other values in them"]
