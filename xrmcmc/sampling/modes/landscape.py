"""The log density over the standard coordinates of the draws, in which they look like a standard normal."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from xrmcmc.models.parameters import Placed
from xrmcmc.models.target import Target
from xrmcmc.models.transforms import to_declared
from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling._native.calls import invoke
from xrmcmc.sampling.adaptation.climb import Climb
from xrmcmc.sampling.adaptation.fitting import Shape, adopt, from_moments
from xrmcmc.sampling.adaptation.metric import MOST_CORRELATED, Metric
from xrmcmc.sampling.density import Density
from xrmcmc.sampling.interruption import stopping_on_interrupt
from xrmcmc.sampling.modes import kernel
from xrmcmc.sampling.steps.chain_kernel import Chain, Coordinates


class Frame(NamedTuple):
    shape: Shape  # Of the draws of the continuous parameters, on the free scale.
    anchor: np.ndarray  # A position, whose integers stay as they are.


def continuous(target: Target) -> list[Placed]:
    return [parameter for parameter in target.parameters.values() if parameter.size and not parameter.is_integer]


def frame_of(target: Target, positions: np.ndarray) -> tuple[Frame, np.ndarray] | None:
    """The frame of some positions, and them as its points. None if they have no usable spread.

    The point of a position that ran off to the largest numbers is NaN.
    """
    free = Coordinates(continuous(target))
    points = np.empty((len(positions), len(free.table)))
    invoke(kernel.to_free_scale, kernel.Conversion(free=free, positions=positions, points=points))
    is_usable = (np.abs(points) < 1e100).all(axis=1)
    if 2 * is_usable.sum() <= len(points):
        return None
    points[~is_usable], size = np.nan, points.shape[1]
    shape = from_moments(points[is_usable], np.ones(size), 1 < size <= MOST_CORRELATED, skewed=False)
    return Frame(shape, positions[is_usable][-1]), shape.stretched((points - shape.centre) / shape.scale, -1)


class Landscape:
    """Wherever the model's functions raise an exception or give NaN, the height is -inf."""

    def __init__(self, density: Density, frame: Frame, has_gradient: bool) -> None:
        self._frame, self._errors = frame, list[BaseException]()
        trial, slopes, rng = frame.anchor.copy(), np.zeros(frame.anchor.size), np.random.default_rng(0)
        adaptor = density.prepared.gradient if has_gradient else density.prepared.density
        assert adaptor is not None
        callback = adaptor.bind(trial, slopes, rng, self._errors)
        self._chain = Chain(rng=rng, values=frame.anchor, trial=trial, density=callback, failed_at=trial.shape)
        metric = Metric(frame.shape.scale.size, correlated=frame.shape.stretch.size > 0)
        if metric.scale.size:
            adopt(metric, frame.shape)
        free = Coordinates(continuous(density.target))
        self._climb = Climb(free, metric, callback, slopes, has_gradient=has_gradient, forgives=True)
        self.grain = np.zeros(frame.shape.scale.size)  # The shortest step that changes each coordinate.

    @property
    def evaluations(self) -> int:
        return self._chain.evaluations

    @contextmanager
    def exploring(self) -> Iterator[None]:
        """The block in which to ask. The functions' warnings about places that no chain went to would only alarm."""
        with stopping_on_interrupt(self._stop), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            yield

    def _stop(self) -> None:
        self._chain.stop = 1

    def _run(self, loop: Kernel, points: np.ndarray, **options: int) -> np.ndarray:
        results = np.zeros(len(points))
        invoke(loop, self._chain, kernel.Points(climb=self._climb, points=points, results=results, **options))
        if self._chain.stop or any(isinstance(error, KeyboardInterrupt) for error in self._errors):
            raise KeyboardInterrupt
        self._errors.clear()
        return results

    def heights(self, points: np.ndarray) -> np.ndarray:
        """The log density on the free scale."""
        return self._run(kernel.measure, np.ascontiguousarray(points))

    def climbed(self, starts: np.ndarray, allowance: int, *, beyond_draws: bool) -> tuple[np.ndarray, np.ndarray]:
        """Where climbs from some points end, and the outcome of each. `allowance` limits `evaluations`."""
        ends = starts.copy()
        return ends, self._run(kernel.ascend, ends, allowance=allowance, ends_among_draws=beyond_draws)

    def position(self, point: np.ndarray) -> np.ndarray:
        """That of a point with a finite height."""
        shape, anchor = self._frame
        position = to_declared(self._climb.free.table, shape.centre + shape.scale * shape.stretched(point, 1), anchor)
        assert position is not None
        return position
