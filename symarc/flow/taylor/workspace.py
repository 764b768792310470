"""The data that the Taylor kernel works on, and the interface of its number types.

A series is a polynomial in s, which runs over [0, 1] during a step. A row is one coefficient of a
series at every point.
"""

import math
from collections.abc import Sequence

from symarc.numeric.compiled.compiler import compiled
from symarc.numeric.compiled.magnitudes import Magnitude
from symarc.numeric.compiled.memory import (
    Floats,
    Integers,
    Magnitudes,
    Struct,
    compiled_method,
)

# Operations, with the operands that each reads.
CONSTANT = 0
VARIABLE = 1
LINEAR = 2  # left_weight·left + right_weight·right + scalar_weight·scalar
MULTIPLY = 3  # left·right
RECIPROCAL = 4  # 1/left; right is scratch space
DERIVATIVE = 5  # s·d(left)/ds
EXPONENTIAL = 6  # exp(left); derivative is that of left, and right is the node itself
CIRCULAR = 7  # sin or cos of left; right is the other one, and parameter is ±1
ANTIDERIVATIVE = 8  # function(left), whose derivative is right
TOTAL = 9
APPLY = 10  # the matrix `right` times left; its parameter is 1 if it is known to be symmetric
ANCHOR = 11  # left at the anchor
REDUCE_MAX = 12  # left at the point where it starts largest, among those where right is not 0
MAXIMUM = 13  # whichever of left and right starts larger
SELECT = 14  # left or right, on the side that the MAXIMUM node `scalar` has chosen
INITIAL = 15  # left at s = 0
COEFFICIENT = 16  # Taylor coefficient `parameter` of loggamma's derivative `function`, at left(0)
LAGRANGE = 17  # the same at an unknown argument in the range of left; right is 1/left

# Functions that are evaluated at s = 0.
INVERSE, EXP, LOG, SIN, COS, ATAN, ERF, POLYGAMMA = range(8)

# Indices into Workspace.control.
STEP_SIZE, IDEAL_STEP_SIZE, STEP_COUNT, ESTIMATE_LOST = range(4)
ENCLOSURE_LOST = 4
ENCLOSURE_GROWTH = 5  # of the largest proved radius, in bits
ENCLOSURE_PART = 6  # the length of the next part of a step
CONTROL_LENGTH = 7

MAX_STEPS_PER_CALL = 256
POLL_SIGNALS = -1  # the callback's argument, where it is not the index of a node


class Node(Struct):
    """An operation with its series. Rows of magnitudes have one entry for each point."""

    operation: int
    index: int
    function: int
    parameter: int
    derivative_order: int  # of polygamma; -1 is loggamma
    is_pointwise: int
    is_stored: int  # if not, only coefficient 0 and the latest one can be read
    is_fused: int  # of LINEAR: `scale` and `gather` may compute its coefficients past 0 on demand
    consumer: Node  # of a fused node: the fused node whose operand `left` it is, if any
    degree: int
    left: Node
    right: Node
    scalar: Node
    derivative: Node
    left_weight: Node
    right_weight: Node
    scalar_weight: Node
    series: Integers  # in the format of the number type
    stride: int
    selection: Integers  # the source points of the operations from ANCHOR to INITIAL
    size: Magnitudes  # bounds the sum of the coefficients' absolute values
    rise: Magnitudes  # of EXPONENTIAL: bounds left(s) - left(r) for r ≤ s
    truncation: Magnitudes  # the error that this operation adds by dropping high orders
    rounding: Magnitudes  # the error that it adds by rounding
    error: Magnitudes  # the total, with the errors of its operands


class Variable(Struct):
    """A vector or a scalar of the differential equation."""

    node: Node
    rate: Node
    value: Node  # at the start of the next step
    end: Node  # at the end of the present step, or at the requested fraction of it
    slope: Node  # the derivative by s at that fraction
    back_buffer: Node  # holds the step's series while `node` holds the perturbed ones
    perturbation: Node  # of `value`; it estimates the global error
    difference: Node  # the series of the perturbation
    scratch: Node
    is_logarithm: int  # if so, its error is controlled absolutely
    is_offset: int  # if so, the last variable is added to it
    error_mask: Magnitudes  # 0 where the value has no error, and 1 elsewhere
    local_error: Magnitudes
    pending_error: Magnitudes  # the previous step's local error, or the initial error
    threshold: Magnitudes
    estimate: Magnitudes  # of the global error, anywhere in the latest step
    radius: Magnitudes  # a proved bound on the same
    next_radius: Magnitudes  # the same, for a step that is not yet committed
    radius_rate: Magnitudes  # a bound on the derivative of that radius


class Workspace[R = Floats](Struct):
    """A program with its state. A subclass implements the methods for one number type.

    R is that type's handle on a row.
    """

    task: int
    order: int
    point_count: int
    anchor: int
    nodes: Sequence[Node]
    rate_node_count: int  # later nodes serve only the constraints
    enclosure_node_count: int  # later nodes serve only the event, at the full order
    total_node_count: int
    node_count: int  # one of these two: the nodes that the present step uses
    variables: Sequence[Variable]
    variable_count: int
    constraints: Sequence[Node]  # each must stay nonnegative
    constraint_count: int  # of those in use. The event is the last, and is used with its nodes
    event_enclosure: Node  # the event's margin at a low order
    zero: Node
    one: Node
    minus_one: Node
    fraction: Node  # the s at which the task EVALUATE evaluates the step
    multiplicity: Magnitudes  # the absolute weight of each point in a total
    callback: int  # the id of a Python function that evaluates a node at s = 0
    polls_signals: int
    is_undefined: int  # set if a function has no value in this number type
    is_certified: int
    is_perturbed: int  # set while the perturbed state is expanded
    log2_epsilon: float  # the rounding error of an operation, relative to its operands' sizes
    log2_argument_epsilon: float  # the error of a function, as a relative one in its argument
    log2_tolerance: float
    log2_constraint_tolerance: float
    log2_floor: float  # errors are controlled absolutely below this size
    log2_rate: float  # the result of the task PROBE
    elapsed: float
    distance: float
    min_relative_step: float
    max_step_count: int
    step_count: int
    perturbation_degree: int  # of `difference` in the latest step
    step_sizes: Floats
    control: Floats
    first_row: Magnitudes  # scratch space
    second_row: Magnitudes
    factors: Floats

    @compiled_method
    def combine(
        self,
        out: Node,
        k: int,
        a_weight: Node,
        a: Node,
        i: int,
        b_weight: Node,
        b: Node,
        j: int,
        c_weight: Node,
        c: Node,
    ) -> None:
        """Set out[k] = a_weight·a[i] + b_weight·b[j] + c_weight·c[k], where c is a scalar."""
        raise NotImplementedError

    @compiled_method
    def convolve(self, out: Node, k: int, a: Node, b: Node, first: int, divisor: int) -> None:
        """Set out[k] to the sum of a[j]·b[k - j] over j ≥ `first`, divided by `divisor`."""
        raise NotImplementedError

    @compiled_method
    def scale(self, out: Node, k: int, a: Node, i: int, factor: float, divisor: int) -> None:
        """Set out[k] = a[i]·factor/divisor."""
        raise NotImplementedError

    @compiled_method
    def sum_points(self, out: Node, k: int) -> None:
        """Compute coefficient k of a TOTAL or an APPLY."""
        raise NotImplementedError

    @compiled_method
    def gather(self, out: Node, k: int) -> None:
        """Copy coefficient k from out.left at out.selection, or from out.right where that is -1."""
        raise NotImplementedError

    @compiled_method
    def evaluate_function(self, out: Node) -> None:
        """Set out[0] to out.function at out.left[0]."""
        raise NotImplementedError

    @compiled_method
    def sum_coefficients(self, out: Node, a: Node, degree: int) -> None:
        """Set out[0] = a[0] + ... + a[degree]."""
        raise NotImplementedError

    @compiled_method
    def assign(self, out: Node, factors: Floats, magnitudes: Magnitudes) -> None:
        """Set out[0] to about factors·magnitudes."""
        raise NotImplementedError

    @compiled_method
    def get_row(self, a: Node, k: int) -> R:
        """Return a handle on a[k] for `read_value` and `read_magnitude`."""
        raise NotImplementedError

    @compiled_method
    def read_value(self, row: R, point: int) -> float:
        """Return an entry as a float. Outside the range of floats, only its order is kept."""
        raise NotImplementedError

    @compiled_method
    def read_magnitude(self, row: R, point: int) -> Magnitude:
        raise NotImplementedError

    @compiled_method
    def measure_size(self, a: Node) -> None:
        """Fill a.size."""
        raise NotImplementedError

    @compiled_method
    def bound_dropped_terms(self, out: Node, a: Node, b: Node) -> None:
        """Set out.truncation to the sum of |a[i]·b[j]| over i + j > out.degree.

        Orders above `order` do not count. With suffix sums of b, the cost is linear in the order.
        """
        raise NotImplementedError

    @compiled_method
    def bound_partial_sums(self, out: Magnitudes, a: Node, sign: float) -> None:
        """Bound sign·(a[0] + ... + a[k]) from above for every k, and so sign·a(s) too."""
        raise NotImplementedError

    @compiled_method
    def bound_matrix_product(self, out: Magnitudes, matrix: Node, vector: Magnitudes) -> None:
        """Set `out` to the product of the matrix's absolute values and `vector`."""
        entries, n = self.get_row(matrix, 0), self.point_count
        for i in range(n):
            total = self.to_magnitude(0.0)
            for j in range(n):
                total = total + self.read_magnitude(entries, i * n + j) * vector[j]
            out[i] = total

    @compiled_method
    def bound_exp(self, out: Magnitudes, a: Node, increase: Magnitudes, width: int) -> None:
        """Bound exp(a[0] + increase) from above."""
        raise NotImplementedError

    @compiled_method
    def find_max_log2(self, row: Floats, width: int) -> float:
        """Return log2 of the largest entry, or infinity if an entry is NaN."""
        raise NotImplementedError

    @compiled_method
    def to_magnitude(self, value: float) -> Magnitude:
        raise NotImplementedError

    @compiled_method
    def to_float(self, magnitude: Magnitude) -> float:
        raise NotImplementedError

    @compiled_method
    def make_power_of_two(self, exponent: float) -> Magnitude:
        raise NotImplementedError

    @compiled_method
    def get_underflow(self) -> Magnitude:
        """Return the absolute error that underflow can add to a product or an exponential."""
        raise NotImplementedError

    @compiled_method
    def get_max_growth(self) -> float:
        """Return the factor by which the step may grow if its bound gives no limit."""
        raise NotImplementedError

    @compiled_method
    def get_block_size(self) -> int:
        """Return the number of points whose series the bounds process together."""
        return self.point_count

    @compiled_method
    def shift_points(self, offset: int) -> None:
        """Make point `offset` the first in the rows that `bound_own_errors` uses.

        A number type with a single block needs no shift.
        """

    @compiled_method
    def get_group_leader(self, point: int) -> int:
        """Return the point whose choice in a MAXIMUM `point` must follow."""
        return point

    @compiled_method
    def is_resolved(self, step_size: float) -> bool:
        """Return whether points that are interpolation nodes resolve the step between them."""
        return True

    @compiled_method
    def enclose_step(self, step_size: float, elapsed: float) -> float:
        """Fill each `next_radius`, if the number type supports proved bounds.

        Return the factor by which they let the step grow, or 0 to reject it.
        """
        return math.inf


@compiled
def get_width[R](w: Workspace[R], node: Node) -> int:
    return w.point_count if node.is_pointwise else 1


@compiled
def fill_row(row: Floats, width: int, value: Magnitude) -> None:
    for p in range(width):
        row[p] = value
