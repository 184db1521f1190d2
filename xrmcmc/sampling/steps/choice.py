"""The sweep: the user's steps, then a chosen one for every parameter that they leave out."""

from collections.abc import Sequence

from xrmcmc.models.target import Target, Transformed, has_density
from xrmcmc.sampling.steps.base import Step
from xrmcmc.sampling.steps.integers.enumerate import Enumerate, is_worth_enumerating
from xrmcmc.sampling.steps.metropolis import Metropolis
from xrmcmc.sampling.steps.nuts import NUTS


def plan_sweep(target: Target, steps: Step | Sequence[Step] | None, earlier: Sequence[str] = ()) -> list[Step]:
    """Of the remaining parameters, NUTS takes the continuous ones if there is a gradient, Enumerate the integers
    with few values, and Metropolis the rest.

    `earlier` describes the steps of a stored run that is to go on. One that enumerated nothing still does not.
    """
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
        if any(parameter.size for parameter in step.moved(target)):
            sweep.append(step)
    covered = {parameter.name for step in sweep for parameter in step.moved(target)}
    left = {name: p for name, p in target.parameters.items() if name not in covered and p.size}
    smooth = [name for name, parameter in left.items() if target.gradient and not parameter.is_integer]
    enumerates = not earlier or any(step.startswith(Enumerate.__name__) for step in earlier)
    few = [name for name, parameter in left.items() if enumerates and is_worth_enumerating(target, parameter)]
    rest = [name for name in left if name not in smooth + few]
    # Enumerate comes first, so that random latent states do not drag the others away from the user's starts.
    sweep += [kind(names) for kind, names in ((Enumerate, few), (NUTS, smooth), (Metropolis, rest)) if names]
    if not has_density(target) and (needy := [step for step in sweep if step.needs_density]):
        raise ValueError(
            f"The model has no density with which to update {', '.join(needy[0].names)}. "
            "Give it log_density, or log_prior and log_likelihood, or give every parameter a Gibbs step."
        )
    return [part for step in sweep for part in step.plan(target)]
