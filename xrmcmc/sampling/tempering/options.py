"""The options `temperatures` and `prior_only`, checked, and the steps that suit a density with less likelihood."""

from typing import Any

import numpy as np

from xrmcmc.errors import first_few, require_count, warn
from xrmcmc.models.target import Parts, Target
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS
from xrmcmc.sampling.tempering.spacing import MOST_RUNGS

Temperatures = int | list[float] | str | None


def checked_temperatures(temperatures: Any) -> Temperatures:
    """A count, a ladder or "auto", in a form that JSON can hold."""
    if temperatures is None or (isinstance(temperatures, str) and temperatures == "auto"):
        return temperatures
    if hasattr(temperatures, "__index__") and not np.ndim(temperatures):
        rungs = checked = require_count("temperatures", temperatures, least=2)
    else:
        try:
            ladder = np.array(temperatures, dtype=float)
        except (TypeError, ValueError):
            ladder = np.empty(0)
        if ladder.ndim != 1 or ladder.size < 2 or ladder[0] != 1 or not (ladder[1:] > ladder[:-1]).all():
            raise ValueError(
                'temperatures must be "auto", a count, or a ladder that rises from 1 such as [1, 3, 10, math.inf], '
                f"not {temperatures!r:.80}."
            )
        rungs, checked = ladder.size, ladder.tolist()
    if rungs > MOST_RUNGS:
        raise ValueError(f"A ladder may have {MOST_RUNGS} temperatures at most, not {rungs:,}.")
    return checked


def require_no_conditionals(purpose: str, steps: Any) -> None:
    """Nor can other steps stand in for a conditional: the density may lack the terms that only it needs."""
    for step in steps if isinstance(steps, list | tuple) else [steps]:
        if isinstance(step, Step) and not step.needs_density:
            raise ValueError(
                f"{purpose} cannot use the Gibbs step for {first_few(step.names)}, whose conditional holds only "
                "for the whole posterior. Leave it out of steps=, and give the model a density with every term."
            )


def without_gradient(step: Any) -> Any:
    """The step, or one that does the work of NUTS where there is no gradient."""
    return Metropolis(step.names) if isinstance(step, NUTS) else step


def suited_to(target: Target, steps: Any) -> Any:
    """The user's steps, for a target that may have lost its gradient with some of its likelihood."""
    if target.gradient:
        return steps
    return [without_gradient(step) for step in steps] if isinstance(steps, list | tuple) else without_gradient(steps)


def parts_for(purpose: str, target: Any) -> Parts:
    """The target's parts, or an error that says what needs them. A bare function has none."""
    if callable(target) or (parts := target.parts()) is None:
        raise ValueError(
            f"{purpose} needs the prior and the likelihood apart. "
            "Make a Model with log_prior= and log_likelihood=, in place of one log density."
        )
    return parts


def prior_and_steps(target: Target, steps: Any) -> tuple[Target, Any]:
    """What `prior_only=True` samples, and with which steps."""
    # These import Numba.
    from xrmcmc.sampling.tempering.forward import FromPrior, forward_adaptor
    from xrmcmc.sampling.tempering.partial import prior_of

    require_no_conditionals("prior_only=True", steps)
    if others := parts_for("prior_only=True", target).others:
        warn(
            f"The prior is that of the random variables alone. It leaves out the density added as {first_few(others)}."
        )
    prior = prior_of(target)
    if steps is None and forward_adaptor(prior):
        return prior, FromPrior(list(target.parameters))
    return prior, suited_to(prior, steps)
