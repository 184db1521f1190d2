"""The parts of a `Model`, for each way in which it runs its functions."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from xrmcmc.models.functions import UserFunction
from xrmcmc.models.jax import JaxFunction, differentiate
from xrmcmc.models.parts.gradients import weighted_by_jax
from xrmcmc.models.target import Densities, Parts, Target


def _flat() -> float:
    return 0.0


def parts_of(model: Target, functions: Mapping[str, UserFunction], tracing: Any) -> Parts | None:
    """`functions` are the user's, by role. A gradient that was written by hand is the whole density's, so it goes."""
    prior, likelihood = functions.get("log_prior"), functions.get("log_likelihood")
    if prior is None and set(functions) != {"log_likelihood"}:
        return None
    has_data = likelihood is not None
    if tracing:
        return Parts(partial(_traced_prior, tracing), partial(_traced_weighted, tracing), has_data)
    prior = prior or model.bind("log_prior", _flat)
    terms = [prior, likelihood or prior]
    if isinstance(model.gradient, JaxFunction):
        weighted = partial(weighted_by_jax, terms[0], terms[1], model.parameters)
        return Parts(lambda: Densities([], differentiate(terms[:1], model.parameters)), weighted, has_data)
    return Parts(lambda: Densities(terms[:1], None), lambda shape: Densities(terms, None), has_data)


def _log_prior(tracing: Any) -> Any:
    import pytensor.tensor as pt

    return tracing.expressions.get("log_prior", pt.zeros((), "float64")).sum()


def _traced_prior(tracing: Any) -> Densities:
    from xrmcmc.models.pytensor.graphs import stabilised

    return tracing.inputs.densities(*stabilised([_log_prior(tracing)]), tracing)


def _traced_weighted(tracing: Any, shape: tuple[int, ...]) -> Densities:
    import pytensor.tensor as pt

    from xrmcmc.models.pytensor.graphs import stabilised

    inputs, likelihood = tracing.inputs.weighted([pt.specify_shape(tracing.expressions["log_likelihood"], shape)])
    prior = _log_prior(tracing)
    # Where the prior is zero, the likelihood may be NaN.
    return inputs.densities(*stabilised([pt.switch(pt.isinf(prior), prior, prior + likelihood)]), tracing)
