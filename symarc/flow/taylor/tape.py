"""A System's program as the kernel's nodes.

This pass splits linear combinations, makes the operands of a product equally wide, adds the
companion series that the recurrences need, and shares equal nodes. It computes nothing.
"""

from collections.abc import Callable, Hashable
from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

import sympy as sp

from symarc.flow.system import CLOCK, BoundaryKind, System, X, Y, get_base_name
from symarc.flow.taylor import workspace as codes
from symarc.flow.taylor.workspace import Node, Variable
from symarc.numeric.compiled.memory import Field, Floats, Integers, Magnitudes
from symarc.numeric.program import Instruction, prune_program

type Number = int | Fraction | sp.Expr
type Term = tuple[Number, Node]
# Given the number of points, the degree and whether it is stored: a series' stride and length.
type Layout = Callable[[int, int, bool], tuple[int, int]]

# The history of a sign. It is undecided if its argument starts at exactly 0.
UNDECIDED, KEPT, CHANGED = range(-1, 2)

_OPERANDS = (
    "left",
    "right",
    "scalar",
    "derivative",
    "left_weight",
    "right_weight",
    "scalar_weight",
)
_FUSING_OPERATIONS = (
    codes.DERIVATIVE,
    codes.EXPONENTIAL,
    codes.CIRCULAR,
    codes.ANTIDERIVATIVE,
    codes.ANCHOR,
    codes.REDUCE_MAX,
)
_DETACHED = -2  # the index of a node that only stores a series
_ENCLOSURE_ORDER = 3
_ROWS = ("size", "rise", "truncation", "rounding", "error")


class Matrix(NamedTuple):
    name: str
    is_transposed: bool


class Tape:
    """The nodes of `system` at one order. The dictionaries say what each constant node holds."""

    def __init__(self, system: System, order: int) -> None:
        self.system, self.order = system, order
        self.nodes: list[Node] = []
        self.numbers: dict[Number, Node] = {}
        self.constants: dict[int, Node] = {}  # by the index of the instruction
        # Of an instruction's value, until its next kink. The operand `right` holds its history.
        self.signs: dict[int, Node] = {}
        self.matrices: dict[Matrix, Node] = {}
        self.zero = Node(index=-1, is_pointwise=0, degree=0, is_stored=1, operation=codes.CONSTANT)
        self._detached = [self.zero]
        self._shared: dict[Hashable, Node] = {}
        self._translated: dict[int, Node] = {}
        self.one, self.minus_one = self._get_number(1), self._get_number(-1)
        self._inputs = {name: self._add_variable_node(name) for name in system.variables}
        rates = [self._get_node(index) for index in system.rate_indices]
        self.variables = [*map(self._make_variable, system.variables, rates, strict=True)]
        self.rate_node_count = len(self.nodes)
        boundaries = sorted(system.boundaries, key=lambda b: b.kind is BoundaryKind.EVENT)
        self.event_enclosure, self._enclosure_node_count = self.zero, None
        margins, tangents = {}, {}
        for b in boundaries:
            if b.kind is BoundaryKind.EVENT:
                self.event_enclosure = self._add_enclosure(b.instruction)
                self._enclosure_node_count = len(self.nodes)
            margins[b] = self._add_constraint(b.instruction, b.keeps_sign)
            tangents[b] = [self._add_constraint(index, False) for index in b.tangents]
        self._ordered_constraints = [margins[b] for b in boundaries]
        self.constraints = [margins[b] for b in system.boundaries]
        self.constraint_tangents = [tangents[b] for b in system.boundaries]
        self._store_event_operands()
        self._mark_fused_nodes()
        self.fraction = self._make_detached(False)
        # Its outputs are the values of `constants`, and then those whose signs are in `signs`.
        self.initial_program = prune_program(
            system.program.instructions, [*self.constants, *self.signs]
        )

    def allocate(self, capacity: int, layout: Layout, has_radii: bool) -> dict[str, Field]:
        """Give the nodes arrays for `capacity` points, and return the fields of a Workspace."""
        persistent = {id(n) for v in self.variables for n in (v.value, v.perturbation)}
        persistent |= {id(n) for sign in self.signs.values() for n in (sign, sign.right)}
        for node in (*self._detached, *self.nodes):  # `zero` is first
            width = capacity if node.is_pointwise or node is self.zero else 1
            node.stride, length = layout(width, node.degree, bool(node.is_stored))
            node.series = Integers(length, id(node) in persistent)
            is_select = node.__dict__.get("operation") == codes.SELECT
            node.selection = node.scalar.selection if is_select else Integers(width)
            for name in _ROWS:
                setattr(node, name, Magnitudes(width))
            for name in self._list_unwritten_rows(node):  # they need no memory of their own
                setattr(node, name, getattr(self.zero, name))
            for name in _OPERANDS:
                node.__dict__.setdefault(name, self.zero)
        for variable in self.variables:
            width = capacity if variable.node.is_pointwise else 1
            for name in ("error_mask", "local_error", "threshold", "estimate"):
                setattr(variable, name, Magnitudes(width))
            variable.pending_error = Magnitudes(width, persistent=True)
            if has_radii:
                variable.radius = Magnitudes(width, persistent=True)
                variable.next_radius, variable.radius_rate = Magnitudes(width), Magnitudes(width)
        return {
            "order": self.order,
            "nodes": self.nodes,
            "node_count": len(self.nodes),
            "total_node_count": len(self.nodes),
            "enclosure_node_count": self._enclosure_node_count or len(self.nodes),
            "rate_node_count": self.rate_node_count,
            "variables": self.variables,
            "variable_count": len(self.variables),
            "constraints": self._ordered_constraints,
            "event_enclosure": self.event_enclosure,
            "constraint_count": len(self.constraints),
            "zero": self.zero,
            "one": self.one,
            "minus_one": self.minus_one,
            "fraction": self.fraction,
            "multiplicity": Magnitudes(capacity),
            "first_row": Magnitudes(capacity),
            "second_row": Magnitudes(capacity),
            "factors": Floats(capacity),
            "control": Floats(codes.CONTROL_LENGTH, persistent=True),
            "step_sizes": Floats(codes.MAX_STEPS_PER_CALL),
        }

    def _list_unwritten_rows(self, node: Node) -> list[str]:
        if node.index == _DETACHED:
            is_measured = any(node is variable.back_buffer for variable in self.variables)
            return ["selection", *(name for name in _ROWS if name != "size" or not is_measured)]
        is_margin = any(node is margin for margin in (*self.constraints, self.event_enclosure))
        is_written = {
            "selection": codes.ANCHOR <= node.operation <= codes.INITIAL,
            "rise": node.operation == codes.EXPONENTIAL or is_margin,
            "truncation": node.operation not in (codes.CONSTANT, codes.LINEAR, codes.DERIVATIVE),
            "rounding": node.operation not in (codes.VARIABLE, codes.DERIVATIVE, codes.APPLY),
            "error": node.operation != codes.DERIVATIVE,
        }
        return [name for name in is_written if not is_written[name]]

    def _add(self, operation: int, is_pointwise: int, **fields: int | Node) -> Node:
        """Return the node with these fields, which is added unless it exists."""
        key = operation, bool(is_pointwise), frozendict(fields)
        if key not in self._shared:
            self._shared[key] = self._append(operation, is_pointwise, **fields)
        return self._shared[key]

    def _append(self, operation: int, is_pointwise: int, **fields: int | Node) -> Node:
        defaults = {"degree": self.order, "is_stored": int(operation != codes.LINEAR)}
        node = Node(operation=operation, index=len(self.nodes), is_pointwise=int(is_pointwise))
        node.__dict__.update(defaults | fields)
        self.nodes.append(node)
        return node

    def _make_detached(self, is_pointwise: int, degree: int = 0) -> Node:
        """Return storage that no operation of the program writes."""
        node = Node(index=_DETACHED, is_pointwise=int(is_pointwise), degree=degree, is_stored=1)
        self._detached.append(node)
        return node

    def _add_variable_node(self, name: str) -> Node:
        return self._append(codes.VARIABLE, get_base_name(name) in (X, Y), degree=self.order + 1)

    def _make_variable(self, name: str, rate: Node) -> Variable:
        node = self._inputs[name]
        numbers = ("value", "end", "slope", "perturbation", "scratch")
        return Variable(
            node=node,
            rate=rate,
            back_buffer=self._make_detached(node.is_pointwise, node.degree),
            difference=self._make_detached(node.is_pointwise, node.degree),
            is_logarithm=int(name == CLOCK or (name == Y and self.system.is_logarithmic)),
            is_offset=int(name == X and self.system.is_shifted),
            **{field: self._make_detached(node.is_pointwise) for field in numbers},
        )

    def _add_constraint(self, index: int, keeps_sign: bool) -> Node:
        """Return a node of its own, which the perturbed expansion does not overwrite."""
        node = self._get_node(index)
        sign = self._get_sign(index) if keeps_sign else None
        shared, self._shared = self._shared, {}
        constraint = (
            self._multiply(sign, node)
            if sign
            else self._add_linear(node.is_pointwise, [(1, node)], None)
        )
        constraint.is_stored, self._shared = 1, shared
        return constraint

    def _add_enclosure(self, index: int) -> Node:
        """Return the instruction at a low order, from truncations of the existing nodes."""
        instructions, pending, sources = self.system.program.instructions, [index], {}
        visited = {index}
        while pending:
            op, args, _, _, is_constant = instructions[current := pending.pop()]
            if is_constant or op in ("input", "sign") or current in self._translated:
                sources[current] = self._get_node(current)
            else:
                pending += sorted(set(args) - visited)
                visited.update(args)
        saved = self.order, self._translated, self._shared
        self.order, self._shared = _ENCLOSURE_ORDER, {}
        self._translated = {
            i: self._multiply(x, self.one) if x.degree else x for i, x in sources.items()
        }
        enclosure = self._add_constraint(index, False)
        self.order, self._translated, self._shared = saved
        return enclosure

    def _store_event_operands(self) -> None:
        """The event's nodes are expanded after all others, so they need every coefficient."""
        first = self._enclosure_node_count or len(self.nodes)
        for node in self.nodes[first:]:
            for operand in filter(None, map(node.__dict__.get, _OPERANDS)):
                operand.is_stored |= operand.index < first

    def _mark_fused_nodes(self) -> None:
        """Mark the chains of LINEAR nodes whose rows no other operation reads past coefficient 0.

        A function takes those coefficients from a DERIVATIVE, and a selection reads one point.
        """
        read_indices: set[int] = set()
        for node in reversed(self.nodes):
            is_full = node.degree == self.order
            node.is_fused = int(is_full and not node.is_stored and node.index not in read_indices)
            operands = {name: node.__dict__[name] for name in _OPERANDS if name in node.__dict__}
            if node.operation in _FUSING_OPERATIONS:
                del operands["left"]
            elif node.is_fused and "left" in operands and "consumer" not in node.left.__dict__:
                operands.pop("left").consumer = node
            read_indices.update(operand.index for operand in operands.values())

    def _get_number(self, value: Number) -> Node:
        if value not in self.numbers:
            self.numbers[value] = self._append(codes.CONSTANT, False, degree=0)
        return self.numbers[value]

    def _get_sign(self, index: int) -> Node:
        if index not in self.signs:
            is_pointwise = self.system.program.instructions[index].pointwise
            history = self._make_detached(is_pointwise)
            self.signs[index] = self._append(codes.CONSTANT, is_pointwise, degree=0, right=history)
        return self.signs[index]

    def _get_node(self, index: int) -> Node:
        if index not in self._translated:
            self._translated[index] = self._translate(
                index, self.system.program.instructions[index]
            )
        return self._translated[index]

    def _translate(self, index: int, instruction: Instruction) -> Node:
        op, args, data, is_pointwise, is_constant = instruction
        if op == "constant":
            return self._get_number(data[0])
        if op == "broadcast_scalar":
            return self._broadcast(self._get_node(args[0]))
        if is_constant:
            self.constants[index] = self._append(codes.CONSTANT, is_pointwise, degree=0)
            return self.constants[index]
        if op == "input":
            return self._inputs[data[0]]
        if op == "sign":
            return self._get_sign(args[0])
        x, *others = map(self._get_node, args)
        match op:
            case "linear":
                terms = [*zip(data[0], (x, *others), strict=True)]
                return self._combine(self._cancel_maxima(terms), data[1])
            case "mul":
                return self._multiply(x, others[0])
            case "inv":
                return self._invert(x)
            case "exp":
                return self._exponentiate(x)
            case "log":
                return self._compose(codes.ANTIDERIVATIVE, codes.LOG, x, self._invert(x))
            case "atan":
                slope = self._invert(self._combine([(1, self._multiply(x, x))], 1))
                return self._compose(codes.ANTIDERIVATIVE, codes.ATAN, x, slope)
            case "erf":
                gaussian = self._exponentiate(self._combine([(-1, self._multiply(x, x))]))
                slope = self._combine([(2 / sp.sqrt(sp.pi), gaussian)])
                return self._compose(codes.ANTIDERIVATIVE, codes.ERF, x, slope)
            case "sin" | "cos":
                sine = self._get_sine(x)
                return sine if op == "sin" else sine.right
            case "loggamma" | "polygamma":
                return self._expand_polygamma(data[0] if data else -1, x)
            case "total":
                return self._add(codes.TOTAL, False, left=x)
            case "apply":
                if (matrix := Matrix(*data)) not in self.matrices:
                    self.matrices[matrix] = self._make_detached(False)
                return self._add(codes.APPLY, True, left=x, right=self.matrices[matrix])
            case "select_anchor":
                return self._add(codes.ANCHOR, False, left=x)
            case "reduce_max":
                return self._add(codes.REDUCE_MAX, False, left=x, right=(*others, self.zero)[0])
            case "maximum":
                left, right = self._match_widths(x, *others)
                return self._add(codes.MAXIMUM, is_pointwise, left=left, right=right)
        raise NotImplementedError(f"the Taylor kernel has no recurrence for {op}")

    def _combine(self, terms: list[Term], offset: Number = 0) -> Node:
        """Return the sum of `terms` and `offset`, in nodes of at most three terms."""
        terms = terms + [(1, self._get_number(offset))] * bool(offset)
        if len(terms) == 1 and terms[0][0] == 1:
            return terms[0][1]
        vectors = [term for term in terms if term[1].is_pointwise]
        scalars = [term for term in terms if not term[1].is_pointwise]
        if vectors and len(scalars) > 1:
            scalars = [(1, self._combine(scalars))]
        scalar = scalars.pop() if vectors and scalars or len(scalars) > 2 else None
        pending = vectors or scalars
        while len(pending) > 2:
            pending[:2] = [(1, self._add_linear(bool(vectors), pending[:2], None))]
        return self._add_linear(bool(vectors), pending, scalar)

    def _cancel_maxima(self, terms: list[Term]) -> list[Term]:
        """Rewrite x - max(x, y), so that it has no error at all where x is the larger."""
        for (weight, x), (opposite, maximum) in permutations(terms, 2):
            if weight == -opposite and _can_select(x, maximum):
                rest = [term for term in terms if term[1] is not x and term[1] is not maximum]
                return self._cancel_maxima([(weight, self._subtract(x, maximum)), *rest])
        return terms

    def _subtract(self, x: Node, y: Node) -> Node:
        if x is y:
            return self.zero
        if not _can_select(x, y):
            return self._combine([(1, x), (-1, y)])
        left, right = self._subtract(x, y.left), self._subtract(x, y.right)
        return self._add(codes.SELECT, y.is_pointwise, left=left, right=right, scalar=y)

    def _add_linear(self, is_pointwise: int, terms: list[Term], scalar: Term | None) -> Node:
        fields: dict[str, int | Node] = {}
        degree = 0
        for name, term in *zip(("left", "right"), terms, strict=False), ("scalar", scalar):
            if term is not None:
                fields |= {f"{name}_weight": self._get_number(term[0]), name: term[1]}
                degree = max(degree, min(term[1].degree, self.order))
        return self._add(codes.LINEAR, is_pointwise, degree=degree, **fields)

    def _broadcast(self, x: Node) -> Node:
        return self._add_linear(True, [], (1, x))

    def _match_widths(self, a: Node, b: Node) -> tuple[Node, Node]:
        if a.is_pointwise == b.is_pointwise:
            return a, b
        return (a, self._broadcast(b)) if a.is_pointwise else (self._broadcast(a), b)

    def _multiply(self, a: Node, b: Node, degree: int | None = None) -> Node:
        a, b = self._match_widths(a, b)
        a.is_stored = b.is_stored = 1
        degree = self.order if degree is None else degree
        return self._add(codes.MULTIPLY, a.is_pointwise, left=a, right=b, degree=degree)

    def _invert(self, x: Node) -> Node:
        x.is_stored = 1
        node = self._add(codes.RECIPROCAL, x.is_pointwise, function=codes.INVERSE, left=x)
        if "right" not in node.__dict__:
            node.right = self._make_detached(x.is_pointwise, self.order)
        return node

    def _differentiate(self, x: Node) -> Node:
        return self._add(codes.DERIVATIVE, x.is_pointwise, left=x)

    def _compose(self, operation: int, function: int, x: Node, slope: Node | None = None) -> Node:
        """Return the function of x whose derivative is `slope`, or else the function itself."""
        fields = {"left": x, "derivative": self._differentiate(x)}
        node = self._add(operation, x.is_pointwise, function=function, parameter=1, **fields)
        node.right = slope or node
        node.right.is_stored = 1
        return node

    def _exponentiate(self, x: Node) -> Node:
        return self._compose(codes.EXPONENTIAL, codes.EXP, x)

    def _get_sine(self, x: Node) -> Node:
        sine = self._compose(codes.CIRCULAR, codes.SIN, x)
        sine.right = self._compose(codes.CIRCULAR, codes.COS, x, sine)
        sine.right.parameter = -1
        return sine

    def _expand_polygamma(self, derivative_order: int, x: Node) -> Node:
        """polygamma obeys no differential equation, so Horner's rule composes its series with x."""

        def add_coefficient(operation: int, k: int, **operands: Node) -> Node:
            fields = {"derivative_order": derivative_order, "parameter": k, "degree": 0}
            return self._add(
                operation, x.is_pointwise, function=codes.POLYGAMMA, left=x, **fields, **operands
            )

        initial = self._add(codes.INITIAL, x.is_pointwise, left=x, degree=0)
        change = self._combine([(1, x), (-1, initial)])
        operands = {"right": self._invert(x), "derivative": self._differentiate(x)}
        node = add_coefficient(codes.LAGRANGE, self.order + 1, **operands)
        for k in range(self.order, -1, -1):
            product = self._multiply(change, node, self.order - k)
            node = self._combine([(1, add_coefficient(codes.COEFFICIENT, k)), (1, product)])
        return node


def _can_select(x: Node, maximum: Node) -> bool:
    """Return whether `maximum` is a MAXIMUM node, or a tree of them, that may select x."""
    return maximum.operation == codes.MAXIMUM and any(
        operand is x or _can_select(x, operand) for operand in (maximum.left, maximum.right)
    )
