"""The sweep: the user's steps, then a chosen one for every parameter that they leave out."""

from collections.abc import Sequence

from xrmcmc.models.target import Target, Transformed, has_density
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS


def plan_sweep(target: Target, steps: Step | Sequence[Step] | None, earlier: Sequence[str] = ()) -> list[Step]:
    """NUTS takes the remaining continuous parameters if there is a gradient, and Metropolis the rest."""
    given = list(steps) if isinstance(steps, list | tuple) else [] if steps is None else [steps]
    sweep = []
    for step in given:
        if not isinstance(step, Step):
            raise TypeError(f'steps must be like [xrmcmc.Metropolis("mu"), xrmcmc.Slice("tau")], not {step!r}.')
        hidden = [name for name in step.names if isinstance(target, Transformed) and name in target.transformed]
        if step.function and hidden:
            raise ValueError(
                f"A {step.function[0]} cannot draw {hidden[0]!r}, which the model transforms. "
                "Leave it to another step, or declare it with default_transform=None."
            )
        sweep.append(step)
    covered = {parameter.name for step in sweep for parameter in step.moved(target)}
    left = [name for name in target.parameters if name not in covered]
    smooth = [name for name in left if target.gradient and not target.parameters[name].is_integer]
    rest = [name for name in left if name not in smooth]
    sweep += [kind(names) for kind, names in ((NUTS, smooth), (Metropolis, rest)) if names]
    if not has_density(target) and (needy := [step for step in sweep if step.needs_density]):
        raise ValueError(
            f"The model has no density with which to update {', '.join(needy[0].names)}. "
            "Give it log_density, or log_prior and log_likelihood, or give every parameter a Gibbs step."
        )
    return [part for step in sweep for part in step.plan(target)]
