"""Which loops can take several elements at a time, and keeping them so."""

from typing import Any

import pytensor.scalar as ps
from pytensor.graph.rewriting.basic import graph_rewriter
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedIncSubtensor, AdvancedSubtensor

ELEMENTARY = {ps.Exp: "exp", ps.Log: "log", ps.Log1p: "log1p", ps.Softplus: "softplus", ps.Sigmoid: "sigmoid"}
ELEMENTARY |= {ps.GammaLn: "gammaln", ps.Psi: "psi"}
SHORTEST = 16
# Arithmetic and logic. PyTensor's other scalar operations call a library, or branch.
_INSTRUCTIONS = (
    *(ps.Add, ps.Sub, ps.Mul, ps.TrueDiv, ps.Neg, ps.Sqr, ps.Sqrt, ps.Reciprocal, ps.Abs, ps.Sign, ps.Cast),
    *(ps.Identity, ps.Second, ps.Switch, ps.Maximum, ps.Minimum, ps.Clip, ps.AND, ps.OR, ps.XOR, ps.Invert),
    *(ps.LogicalComparison, ps.FixedLogicalComparison),
)


def is_wide(node: Any) -> bool:
    """Whether an `Elemwise` has a long inner loop that our elementary functions would speed up."""
    lengths = [length for length in node.outputs[0].type.shape if length != 1]
    op = node.op.scalar_op
    ops = [each.op for each in op.fgraph.apply_nodes] if isinstance(op, ps.Composite) else [op]
    calls = {type(each) for each in ops if not isinstance(each, _INSTRUCTIONS)}
    return bool(lengths and calls) and (lengths[-1] or SHORTEST) >= SHORTEST and calls <= ELEMENTARY.keys()


@graph_rewriter
def _keep_indexing_apart(graph: Any) -> None:
    """PyTensor would fuse indexed reads and sums into a wide loop, which must then take one element at a time."""

    def separate(node: Any, index: int) -> None:
        given = node.inputs[index]
        graph.change_node_input(node, index, SpecifyShape()(given, *given.type.shape))

    for node in graph.toposort():
        for index, given in enumerate(node.inputs):
            ops = node.op, given.owner and given.owner.op
            is_read = isinstance(ops[0], Elemwise) and isinstance(ops[1], AdvancedSubtensor) and is_wide(node)
            is_sum = isinstance(ops[0], AdvancedIncSubtensor) and isinstance(ops[1], Elemwise) and is_wide(given.owner)
            if is_read or is_sum:
                separate(node, index)


INDEXING_APART = _keep_indexing_apart, 99  # Its place is just before that fusion.
