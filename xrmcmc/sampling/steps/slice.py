"""Slice sampling."""

from typing import TYPE_CHECKING, Any

import numpy as np

from xrmcmc.sampling.steps.base import Step

if TYPE_CHECKING:
    from xrmcmc.numerics.compiled import Kernel
    from xrmcmc.sampling.chain import Runner


class Slice(Step):
    """Slice-sample each element in turn, by stepping out and shrinking (Neal 2003). Integers too.

    Widths adapt in warm-up only.

    >>> Slice(["mu", "tau"])
    Slice(['mu', 'tau'])
    """

    def build(self, runner: "Runner", size: int) -> tuple["Kernel", Any]:
        from xrmcmc.sampling.adaptation.fitting import new_scales
        from xrmcmc.sampling.steps.slice_kernel import Slicing, slice_sweep

        return slice_sweep, Slicing(widths=new_scales(np.full(size, 2.0)))
