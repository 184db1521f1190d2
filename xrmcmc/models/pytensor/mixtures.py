"""Writing out a log-sum-exp over a few components, so that loops run along the many observations."""

from functools import cache, reduce
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.special import LogSumExp

MOST_COMPONENTS = 5  # Each one lengthens the compilation.
LEAST_OBSERVATIONS = 50


def log_sum_exp(terms: list[Any]) -> Any:
    """Of arrays that broadcast. The shift cancels, so it needs no gradient."""
    peak = reduce(pt.maximum, terms)
    shift = disconnected_grad(pt.switch(pt.isinf(peak), 0.0, peak))
    return pt.log(pt.add(*(pt.exp(term - shift) for term in terms))) + shift


@node_rewriter([LogSumExp])
def _written_out(graph: Any, node: Any) -> list[Any] | None:
    (terms,), (total,) = node.inputs, node.outputs
    shape = terms.type.shape
    if terms.ndim < 2 or node.op.axis != (terms.ndim - 1,) or None in shape:
        return None
    if not 1 < shape[-1] <= MOST_COMPONENTS or shape[-2] < LEAST_OBSERVATIONS:
        return None

    @cache
    def column(variable: Any, index: int) -> Any:
        index = 0 if variable.type.shape[-1] == 1 else index
        if variable.owner and isinstance(variable.owner.op, Elemwise) and variable.type.shape[-2] != 1:
            return variable.owner.op(*(column(each, index) for each in variable.owner.inputs), return_list=True)[
                variable.index
            ]
        if variable.owner and isinstance(variable.owner.op, CheckAndRaise):
            value, *conditions = variable.owner.inputs
            return variable.owner.op(column(value, index), *conditions)
        if variable.owner and isinstance(variable.owner.op, Alloc | SpecifyShape) and None not in variable.type.shape:
            value = pt.atleast_Nd(variable.owner.inputs[0], n=variable.ndim)
            return pt.broadcast_to(column(value, index), variable.type.shape[:-1])
        return variable[..., index]

    return [log_sum_exp([column(terms, index) for index in range(shape[-1])]).astype(total.dtype)]


def with_mixtures_written_out(expressions: list[Any]) -> list[Any]:
    return rewrite_graph(expressions, include=(), custom_rewrite=dfs_rewriter(_written_out))
