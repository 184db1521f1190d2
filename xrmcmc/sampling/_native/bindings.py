"""The callbacks of one chain, and those that put weights after its position."""

from typing import Any

import numpy as np

from xrmcmc.numerics.vectors import copy
from xrmcmc.sampling._native.adaptors import Adaptor
from xrmcmc.sampling._native.calls import Callback, entry, load, run_callback
from xrmcmc.sampling._native.structs import Vector

NEVER_CALLED = Callback()


class Bindings:
    """Binds adaptors to one chain's trial values and generator, and numbers them so that a failure can be traced."""

    def __init__(self, trial: np.ndarray, rng: np.random.Generator) -> None:
        self.trial, self.rng = trial, rng
        self.adaptors: list[Adaptor] = []
        self.errors: list[BaseException] = []  # What plain functions have raised.

    def __call__(self, adaptor: Adaptor | None, out: np.ndarray, errors: Any = None) -> Callback:
        """The callback of an adaptor that writes to `out`. Given `errors`, its exceptions are appended to that."""
        if adaptor is None:
            return NEVER_CALLED
        callback = adaptor.bind(self.trial, out, self.rng, self.errors if errors is None else errors)
        callback.number = len(self.adaptors)
        self.adaptors.append(adaptor)
        return callback


class _Lengthening(Callback):
    trial: Vector
    longer: Vector  # What `inner` reads.
    inner: Callback


@entry
def _lengthen(callback: _Lengthening) -> float:
    copy(callback.longer, callback.trial)
    result, returned = run_callback(callback.inner)
    callback.returned = returned
    return result


class WeightedAdaptor(Adaptor):
    """An adaptor of a position followed by weights, as one of the position alone. Any weights share its code."""

    def __init__(self, inner: Adaptor, weights: np.ndarray) -> None:
        super().__init__((), inner.functions)
        self._inner, self._weights = inner, weights.ravel()

    def __call__(self, flat: np.ndarray, out: np.ndarray, rng: np.random.Generator | None = None) -> float:
        return self._inner(np.concatenate([flat, self._weights]), out, rng)

    def bind(self, trial: np.ndarray, out: np.ndarray, rng: np.random.Generator, errors: list[Any]) -> Callback:
        longer = np.concatenate([trial, self._weights])
        inner = self._inner.bind(longer, out, rng, errors)
        return _Lengthening(code=load(_lengthen), trial=trial, longer=longer, inner=inner)
