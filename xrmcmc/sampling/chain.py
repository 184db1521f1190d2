"""One chain: its memory, its steps' states, and its way through the warm-up windows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np

from xrmcmc.models import validation as trials
from xrmcmc.models.free_scale import new_block
from xrmcmc.models.functions import describe
from xrmcmc.models.model import Model
from xrmcmc.models.structs import address_of, invoke
from xrmcmc.sampling._native import adaptors
from xrmcmc.sampling._native.bridge import GENERATOR_WORDS, lend_generator
from xrmcmc.sampling.adaptation.fitting import window_ends
from xrmcmc.sampling.settings import Settings
from xrmcmc.sampling.steps import chain_kernel as driver
from xrmcmc.sampling.steps.base import Step


def stream_of(seed: int, chain: int, purpose: int) -> np.random.SFC64:
    """Each chain has one stream for its kernels, and one for its start and the user's functions."""
    return np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(chain, purpose)))


class Runner:
    def __init__(
        self,
        model: Model,
        sweep: Sequence[Step],
        settings: Settings,
        index: int,
        rng: np.random.Generator,
        start: np.ndarray,
        log_lik_shape: tuple[int, ...] | None,
        adapting: AbstractContextManager[Any],
    ) -> None:
        self.model, self.sweep, self.index, self.rng = model, sweep, index, rng
        self._adapting = adapting
        self.errors: list[BaseException] = []
        self._bound: dict[int, tuple[adaptors.Adaptor, Any]] = {}
        self.chain = chain = driver.Chain(
            random=stream_of(settings.seed, index, 0).state["state"]["state"],
            size=model.size,
            values=start,
            trial=start,
            lp=np.nan,
            scratch=model.size,
            gradient=model.size,
            failed_at=model.size,
            log_lik=0 if log_lik_shape is None else int(np.prod(log_lik_shape)),
            generator=GENERATOR_WORDS,
            warmup=settings.warmup,
            thin=settings.thin,
            first_recorded=0 if settings.keep_warmup else settings.warmup,
            step_count=len(sweep),
            steps=3 * len(sweep),
            outputs=3 * (len(model.parameters) + 4 + sum(len(step.statistics) for step in sweep)),
        )
        # NUTS keeps the density up to date itself, so alone it spares the compilation of another adaptor.
        only_nuts = all("energy" in step.statistics for step in sweep)
        chain.density_function = self.bind((adaptors.for_gradient if only_nuts else adaptors.for_density)(model))
        if log_lik_shape is not None:
            chain.likelihood_function = self.bind(adaptors.for_likelihood(model, log_lik_shape))
        self._blocks, self.states = [], []
        for i, step in enumerate(sweep):
            block = new_block(step.targets(model))
            block.share("values", chain, "trial")
            kernel, state = step.build(self, block.size)
            chain.steps[3 * i : 3 * i + 3] = address_of(kernel), block.address, state.address
            self._blocks.append(block)
            self.states.append(state)
        self._saved = [view for struct in (chain, *self._blocks, *self.states) for view in struct.saved()]
        self._ends = window_ends(settings.warmup)
        address_of(driver.advance)
        self._adapt()

    def bind(self, adaptor: adaptors.Adaptor) -> int:
        """The address at which this chain calls an adaptor."""
        alive, address = adaptor.bind(self.chain, self.rng, self.errors)
        self._bound[address] = adaptor, alive
        return address

    def bind_update(self, step: Step) -> int:
        """The address of a step's conditional or proposal."""
        function = step.function(self.model)
        assert function is not None
        if self.model.jit:
            lend_generator(self.rng, self.chain.address_of("generator"))
        return self.bind(adaptors.for_update(self.model, function, step.targets(self.model)))

    def run_to(self, iteration: int) -> None:
        chain = self.chain
        while chain.iteration < iteration and chain.status == driver.RUNNING:
            end = next((end for end in self._ends if end > chain.iteration), None)
            chain.until = iteration if end is None else min(iteration, end)
            invoke(driver.advance, chain)
            if chain.iteration == end:
                self._adapt()

    def _adapt(self) -> None:
        now = self.chain.iteration
        windows = [end - start for start, end in pairwise([now, *(end for end in self._ends if end > now)])]
        with self._adapting:
            for step, state in zip(self.sweep, self.states):
                step.adapt(state, windows)

    def _views(self, iteration: int) -> list[np.ndarray]:
        if iteration >= max(self._ends, default=0):
            return self._saved
        return self._saved + [state.history.rows.view(np.int64) for state in self.states if hasattr(state, "history")]

    def export(self) -> np.ndarray:
        """All that the next iteration depends on, as 64-bit words."""
        state: Any = self.rng.bit_generator.state
        generator = state["state"]["state"].view(np.int64), [state["has_uint32"], state["uinteger"]]
        return np.concatenate([*generator, *self._views(self.chain.iteration)])

    def restore(self, words: np.ndarray, iteration: int) -> None:
        views = self._views(iteration)
        if words.size != 6 + sum(view.size for view in views):
            raise ValueError("The saved sampler state does not fit this version of xrmcmc.")
        self.rng.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": words[:4].view(np.uint64)},
            "has_uint32": int(words[4]),
            "uinteger": int(words[5]),
        }
        for view, part in zip(views, np.split(words[6:], np.cumsum([view.size for view in views]))):
            view[:] = part
        # Kernels index memory by these, unchecked.
        sound = self.chain.iteration == iteration >= 0
        for step, state in zip(self.sweep, self.states):
            sound &= getattr(state, "max_depth", 0) <= getattr(step, "max_depth", 0)
            sound &= not hasattr(state, "metric") or 0 <= state.metric.rank <= state.metric.stretch.size
        if not sound:
            raise ValueError("The saved sampler state is damaged.")

    def failure(self) -> BaseException | None:
        """Why the chain stopped short, if it did."""
        chain = self.chain
        if chain.status == driver.RUNNING:
            return None
        if chain.status == driver.STOPPED:
            return KeyboardInterrupt()
        functions = self._bound[chain.failed_function][0].functions
        label = " or ".join(function.label for function in functions)
        if chain.status == driver.OUTSIDE:
            drawn = {name: chain.failed_at[p.span].reshape(p.shape) for name, p in self.model.parameters.items()}
            names = self.model.outside_support(drawn)
            declared = ", ".join(f"{name}: {self.model.parameters[name].declaration}" for name in names)
            return ValueError(f"{label} drew a value outside {declared}, giving {describe(drawn)}.")
        values = self.model.unpack(chain.failed_at)
        if chain.status == driver.INFINITE:
            return ValueError(f"{label} gave +inf at {describe(values)}. A log density must be finite, or -inf.")
        if chain.status == driver.IMPOSSIBLE:
            return ValueError(
                f"{label} is not finite at {describe(values)}, where another step moved. "
                "Every conditional must agree with the density."
            )
        if self.errors:
            return trials.located(self.errors[0], label, values)
        if not self.model.jit:
            return KeyboardInterrupt()  # Nothing else can strike a callback outside its `try`.
        try:  # A compiled adaptor cannot keep its exception, so provoke it again.
            for function in functions:
                for _ in range(1000 if function.role in ("conditional", "proposal") else 1):
                    trials.attempt(self.model, function, values, self.rng)
        except Exception as error:
            return error
        return RuntimeError(
            f"{label} raised an exception, or returned the wrong shape, at {describe(values)}. "
            "Leave out jit=True to see its traceback."
        )
