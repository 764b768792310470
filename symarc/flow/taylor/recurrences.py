"""The Taylor recurrence of each operation, for any number type."""

from symarc.flow.taylor.workspace import (
    ANCHOR,
    ANTIDERIVATIVE,
    APPLY,
    DERIVATIVE,
    EXPONENTIAL,
    INITIAL,
    LINEAR,
    MAXIMUM,
    MULTIPLY,
    POLL_SIGNALS,
    RECIPROCAL,
    REDUCE_MAX,
    SELECT,
    TOTAL,
    Node,
    Workspace,
    get_width,
)
from symarc.numeric.compiled.compiler import call_python, compiled


@compiled
def expand_order(w: Workspace, k: int, node_count: int, step_size: float) -> None:
    """Compute coefficient k of the first `node_count` nodes, and k + 1 of the variables."""
    expand_nodes(w, k, 0, node_count)
    for index in range(w.variable_count):
        variable = w.variables[index]
        w.scale(variable.node, k + 1, variable.rate, k, step_size, k + 1)


@compiled
def expand_nodes(w: Workspace, k: int, start: int, stop: int) -> None:
    """Compute coefficient k of the nodes from `start` to before `stop`."""
    for index in range(start, stop):
        node = w.nodes[index]
        operation, left, right = node.operation, node.left, node.right
        # A series in x - INITIAL also holds at the perturbed x, so its coefficients are kept.
        if k > node.degree or (operation >= INITIAL and w.is_perturbed):
            continue
        if operation == LINEAR:
            left_weight, right_weight = node.left_weight, node.right_weight
            w.combine(
                node,
                k,
                left_weight,
                left,
                k,
                right_weight,
                right,
                k,
                node.scalar_weight,
                node.scalar,
            )
        elif operation == MULTIPLY:
            w.convolve(node, k, left, right, 0, 1)
        elif operation == DERIVATIVE:
            w.scale(node, k, left, k, float(k), 1)
        elif operation in (TOTAL, APPLY):
            w.sum_points(node, k)
        elif ANCHOR <= operation <= INITIAL:
            if k == 0 and operation != SELECT:
                _select_points(w, node)
            w.gather(node, k)
        elif k == 0 and operation >= RECIPROCAL:
            w.evaluate_function(node)
            if operation == RECIPROCAL:
                w.scale(right, 0, node, 0, 0.0, 1)
        elif operation == RECIPROCAL:  # from left·node = 1
            w.convolve(right, k, left, node, 1, 1)
            w.convolve(node, k, right, node, k, -1)
        elif EXPONENTIAL <= operation <= ANTIDERIVATIVE:  # from node′ = ±left′·right
            w.convolve(node, k, node.derivative, right, 1, k * node.parameter)
    if w.polls_signals:
        call_python(w.callback, POLL_SIGNALS)


@compiled
def _select_points(w: Workspace, node: Node) -> None:
    selection, left, right = node.selection, w.get_row(node.left, 0), w.get_row(node.right, 0)
    if node.operation == ANCHOR:
        selection[0] = w.anchor
    elif node.operation == REDUCE_MAX:
        is_masked, best, largest = node.right.is_pointwise, -1, 0.0
        for p in range(w.point_count):
            value = w.read_value(left, p)
            if (best < 0 or value > largest) and not (is_masked and w.read_value(right, p) == 0):
                best, largest = p, value
        selection[0] = max(best, 0)
    else:
        for p in range(get_width(w, node)):
            q = w.get_group_leader(p)
            is_right = node.operation == MAXIMUM and w.read_value(left, q) < w.read_value(right, q)
            selection[p] = -1 if is_right else p
