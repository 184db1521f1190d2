"""All that it takes to build a run's chains, in this process or another."""

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xrmcmc.models.target import Target
from xrmcmc.sampling.chain import Runner
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.fingerprint import model_difference
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.workers.blas import SMALLEST_THREADED, one_blas_thread


@dataclass
class Blueprint:
    """`given` names, for each chain, the parameters whose start is not random."""

    target: Target
    sweep: Sequence[Step]
    settings: Settings
    fingerprint: Mapping[str, Any]
    starts: Sequence[np.ndarray]
    given: Sequence[Collection[str]]
    log_lik_shape: tuple[int, ...] | None

    def runners(self, density: Density, rngs: Mapping[int, np.random.Generator]) -> list[Runner]:
        """The chains of these numbers, at their starts."""
        # A small fit is many short NumPy calls, which slow down when two threads trade the interpreter lock.
        adapting: AbstractContextManager[Any]
        adapting = threading.Lock() if self.target.size < SMALLEST_THREADED else one_blas_thread
        return [
            Runner(density, self.sweep, self.settings, rng, self.starts[c], self.given[c], self.log_lik_shape, adapting)
            for c, rng in rngs.items()
        ]

    @cached_property
    def density_in_worker(self) -> Density:
        """Made once in each worker, which must find the model to be the one that was sent."""
        density = Density(self.target)
        if model_difference(density, self.sweep, self.fingerprint):
            raise other_model_in_worker()
        return density


def other_model_in_worker() -> ValueError:
    return ValueError(
        "The model's functions give other values in a worker than here. A worker imports their modules afresh, so it "
        "misses any change to a module's globals, and sees any edit to its file. Pass such values in data=."
    )
