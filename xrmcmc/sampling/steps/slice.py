"""Slice sampling."""

from typing import Any

from xrmcmc.numerics.compiled import Kernel
from xrmcmc.sampling.steps.base import Setting, Step


class Slice(Step):
    """Slice-sample each element in turn, by stepping out and shrinking.

    Parameters
    ----------
    names : str or sequence of str
        The parameters to update, of any kind.

    Notes
    -----
    Each element's width adapts in warm-up only. The slice is stepped out by at most 32 widths, so an update
    ends even where the density is flat. An integer n is treated as the interval from n to n + 1.

    References
    ----------
    Neal (2003). Slice sampling. The Annals of Statistics 31(3). doi:10.1214/aos/1056562461

    Examples
    --------
    >>> Slice(["mu", "tau"])
    Slice(['mu', 'tau'])
    """

    def build(self, setting: Setting) -> tuple[Kernel, Any]:
        from xrmcmc.sampling.steps.slice_kernel import Coordinates, Reach, SliceState, StepSizes, slice_sweep

        free = Coordinates(setting.parameters)
        size = len(free.table)
        return slice_sweep, SliceState(free=free, widths=StepSizes(size, 2.0), reach=Reach(size, setting.warmup))
