"""New values of a PyMC model's observed variables, given those of its free ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pymc.pytensorf import compile as compile_graph
from pytensor.compile.mode import Mode
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from xrmcmc.models.pymc.expressions import plain_tensor, with_own_generators
from xrmcmc.models.pymc.labels import Labels
from xrmcmc.models.pytensor.compilation import without_c
from xrmcmc.models.pytensor.graphs import interpreted
from xrmcmc.summaries.prediction import Simulator


def simulators(model: Any) -> dict[str, Simulator]:
    """One for each observed variable, with the model's data as they are now. One seed makes them a joint draw."""
    if not model.observed_RVs:
        raise ValueError("The PyMC model has no observed variable to predict.")
    given = {variable: variable.type(name=variable.name) for variable in model.free_RVs}
    observed = [plain_tensor(variable) for variable in model.observed_RVs]
    free = [plain_tensor(variable) for variable in given]
    shapes = [tuple(shape.tolist()) for shape in interpreted([], [each.shape for each in (*observed, *free)])()]
    free_shapes = {variable.name: shape for variable, shape in zip(given, shapes[len(observed) :])}
    draws, generators = with_own_generators(clone_replace(observed, given))
    labels, found = Labels(model), {}
    for variable, draw, shape in zip(model.observed_RVs, draws, shapes):
        sources = set(ancestors([draw]))
        inputs = [each for each in given.values() if each in sources]
        with without_c():
            function = compile_graph(inputs, draw, random_seed=False, mode=Mode("py", "fast_compile"))
        dims = labels.dims(variable.name, shape)
        coords = {dim: labels.coords.get(dim, np.arange(length)) for dim, length in zip(dims, shape)}
        arguments = {each.name: free_shapes[each.name] for each in inputs}
        found[variable.name] = Simulator(partial(_seeded, function, inputs, generators), arguments, coords)
    return found


def _seeded(function: Any, inputs: list[Any], generators: list[Any], rng: np.random.Generator) -> Callable[..., Any]:
    for generator, own in zip(generators, rng.spawn(len(generators))):
        generator.set_value(own)
    return lambda **values: function(*(np.asarray(values[each.name], each.dtype) for each in inputs))
