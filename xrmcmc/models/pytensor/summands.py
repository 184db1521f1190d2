"""The summands of a log density that depend on integers. `Enumerate` finds its terms among them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import SpecifyShape

from xrmcmc.models.functions import GraphFunction
from xrmcmc.models.pytensor.graphs import Inputs, interpreted


def split_sum(total: Any) -> Iterator[Any]:
    """Arrays whose entries add up to those of an expression, split as far as its sums and products allow."""
    node = total.owner
    op = node and getattr(node.op, "scalar_op" if isinstance(node.op, Elemwise) else "core_op", node.op)
    is_number = all(length == 1 for length in total.type.shape)
    if isinstance(op, Sum | SpecifyShape | DimShuffle) or (isinstance(op, ps.Cast) and total.dtype == "float64"):
        yield from split_sum(node.inputs[0])
    elif is_number and isinstance(op, ps.Add | ps.Sub | ps.Neg):
        for index, part in enumerate(node.inputs):
            is_negated = isinstance(op, ps.Neg) or (isinstance(op, ps.Sub) and index == 1)
            yield from (-each if is_negated else each for each in split_sum(part))
    elif is_number and isinstance(op, ps.Mul | ps.TrueDiv) and len(node.inputs) == 2:
        first, second = (list(split_sum(part)) for part in node.inputs)
        left, right = (part.reshape(()) for part in node.inputs)
        if isinstance(op, ps.TrueDiv):
            yield from (each / right for each in first)
        elif _is_split(first):
            yield from (each * right for each in first)
        else:
            yield from (left * each for each in second)
    elif is_number and isinstance(op, Dot):
        yield node.inputs[0].ravel() * node.inputs[1].ravel()
    else:
        yield total.astype("float64")


def _is_split(parts: Sequence[Any]) -> bool:
    return len(parts) > 1 or any(length != 1 for length in parts[0].type.shape)


def summands_among(inputs: Inputs, parts: Sequence[Any], example: Iterable[Any]) -> GraphFunction | None:
    """Those of a density's summands that depend on an integer, as one vector. `example` has each parameter's value."""
    whole = {name for name, parameter in inputs.parameters.items() if parameter.is_integer}
    parts = with_shapes(inputs, [part for part in parts if whole.intersection(inputs.taken_by([part]))], example)
    return inputs.likelihood(parts, (sum(math.prod(part.type.shape) for part in parts),)) if parts else None


def with_shapes(inputs: Inputs, expressions: Sequence[Any], example: Iterable[Any]) -> list[Any]:
    """The expressions, with the shapes that they have at an example wherever PyTensor does not know them."""
    open_shapes = [each.shape for each in expressions if None in each.type.shape]
    shapes = iter(interpreted(list(inputs.symbols.values()), open_shapes)(*example) if open_shapes else ())
    return [pt.specify_shape(each, next(shapes).tolist()) if None in each.type.shape else each for each in expressions]
