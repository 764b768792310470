"""The branch of each kink: at the start of a flow, and past a crossing."""

from collections import defaultdict, deque

import numpy as np
from flint import arb
from gmpy2 import mpq

from symarc.errors import Text
from symarc.flow import stops
from symarc.flow.control import Stop
from symarc.flow.invariants import InvariantSubspace, PathSummary
from symarc.flow.problem import BallArray, BallProblem, Coordinates
from symarc.flow.system import BoundaryKind, get_tangent_name
from symarc.flow.taylor import stepper
from symarc.flow.taylor.kernel import Kernel
from symarc.flow.taylor.switches import Surface, Switch
from symarc.flow.taylor.tape import CHANGED, KEPT, UNDECIDED
from symarc.flow.taylor.workspace import IDEAL_STEP_SIZE, STEP_SIZE, Node
from symarc.flow.times import round_to_fraction
from symarc.numeric.program import prune_program
from symarc.precision import precision

_CROSSINGS_COMPARED = 4
_INITIAL_SIGN_BITS = 2_048
_COMPARISON_GUARD_BITS = 10  # two results agree if they differ by so little more than the tolerance
_SHORT_FRACTIONS = (2.0**-20, 0.125)  # a crossing in this range shows that the step is too long


class CrossingError(Exception):
    """The flow, or its derivative, has no one continuation past a kink."""

    def __init__(self, cause: Text) -> None:
        super().__init__(cause)
        self.cause = cause


def load_branches(kernel: Kernel, index: int, node: Node, margins: BallArray) -> None:
    """Set the initial signs of the instruction `index`. On a kink, the first step corrects them."""
    problem, system = kernel.problem, kernel.tape.system
    is_zero = np.array([x.is_zero() for x in margins])
    if any(x.contains(0) for x in margins[~is_zero]):
        program = prune_program(system.program.instructions, [index])
        subspace = InvariantSubspace(
            problem, 0, PathSummary(system, frozendict(), frozendict(), False)
        )
        proved = np.array(subspace.find_initial_zeros(program))
        is_zero |= proved[problem.representatives] if node.is_pointwise else proved
        with precision(max(_INITIAL_SIGN_BITS, kernel.ball_bits)):
            balls = BallProblem(problem)
            (margins,) = balls.run_program(program, balls.start)
    states = np.where(is_zero, UNDECIDED, [CHANGED if x.contains(0) else KEPT for x in margins])
    if not all(map(arb.is_finite, margins)):
        problem.require_defined()
    if (states != KEPT).any():
        has_jump = any(b.has_jump for b in system.boundaries if b.instruction == index)
        kernel.may_slide |= has_jump or problem.wrt is not None
    kernel.write_values(node, np.array([arb(-1 if x < 0 else 1) for x in margins]))
    kernel.write_values(node.right, np.array([*map(arb, states.tolist())]))


def check_initial_kinks(kernel: Kernel) -> None:
    """Stop a path that starts on kinks where the field jumps, unless it leaves them in one way."""
    tape = kernel.tape
    sign_nodes = {
        (index, int(point)): node
        for index, boundary in enumerate(tape.system.boundaries)
        if boundary.has_jump and boundary.kind is BoundaryKind.KINK
        for node in [tape.signs[boundary.instruction]]
        for point in np.flatnonzero(kernel.read_values(node.right) != KEPT)
    }

    def compute_slopes() -> dict[Surface, arb]:
        kernel.run_task(stepper.EXPAND)
        return {surface: _read_margin(kernel, surface)[1] for surface in sign_nodes}

    with precision(kernel.ball_bits):
        slopes, tolerance = compute_slopes(), _get_comparison_tolerance(kernel)
        if tape.system.direction_count and not all(map(arb.is_zero, slopes.values())):
            raise Stop(0, stops.NOT_DIFFERENTIABLE)
        for surface, node in sign_nodes.items():
            signs = kernel.read_values(node)
            kernel.write_values(node, np.where(np.arange(len(signs)) == surface[1], -signs, signs))
            changed = compute_slopes()
            kernel.write_values(node, signs)
            for other, slope in slopes.items():
                if other != surface and abs(changed[other] - slope) > tolerance * abs(slope):
                    raise Stop(0, stops.NOT_UNIQUE)


def cross_kink(kernel: Kernel, kink: Switch, step_size: float, is_initial: bool) -> None:
    """Cut the latest step off at `kink`, and change to the other branch there.

    The state and its perturbation pass through the same map, which carries the error estimate.
    """
    fraction, (index, point) = kink.root.fraction, kink.surface
    size = kernel.read_bound(kernel.tape.constraints[index].size, point)
    kernel.evaluate_step(round_to_fraction(fraction))
    kernel.run_task(stepper.TRUNCATE)
    is_short = _SHORT_FRACTIONS[0] < float(fraction) < _SHORT_FRACTIONS[1]
    next_size = min(kernel.control[STEP_SIZE], step_size / 2 if is_short else step_size, key=abs)
    kernel.control[STEP_SIZE], kernel.control[IDEAL_STEP_SIZE] = next_size, 0.0
    with precision(kernel.ball_bits), np.errstate(all="ignore"):
        variables, jump = kernel.variables, _Jump(kernel, kink)
        state = {x: kernel.read_values(variable.value) for x, variable in variables.items()}
        perturbed = {x: state[x] + kernel.read_values(variables[x].perturbation) for x in state}
        local_error = size * arb(2) ** int(kernel.fields["log2_tolerance"])
        perturbed, state = jump.apply(perturbed, local_error), jump.apply(state, arb(0))
        for name, variable in variables.items():
            kernel.write_values(variable.value, state[name])
            kernel.write_values(variable.perturbation, perturbed[name] - state[name])
        node = kernel.tape.signs[kernel.tape.system.boundaries[index].instruction].right
        states = kernel.read_values(node)
        is_first_choice = is_initial and states[point] == UNDECIDED
        states[point] = kernel.to_number(arb(KEPT if is_first_choice else CHANGED))
        kernel.write_values(node, states)


class _Jump:
    """Takes a state next to a kink along one branch to the kink, and back along the other."""

    def __init__(self, kernel: Kernel, kink: Switch) -> None:
        self._kernel, self._kink, self._system = kernel, kink, kernel.tape.system
        index, self._point = kink.surface
        self._sign_node = kernel.tape.signs[self._system.boundaries[index].instruction]
        self._tangent_nodes = kernel.tape.constraint_tangents[index]
        self._has_jump = self._system.boundaries[index].has_jump
        self._coupled = [s for s in kink.simultaneous if self._system.boundaries[s[0]].has_jump]
        self._signs = kernel.read_values(self._sign_node)
        self._flipped = self._signs.copy()
        self._flipped[self._point] *= -1

    def apply(self, state: Coordinates[np.ndarray], bias: arb) -> Coordinates[np.ndarray]:
        """`bias` moves the kink away from `state`. The kernel is left on the new branch."""
        to_number = self._kernel.to_number
        rates = self._compute_rates(state, self._signs)
        margin, slope = _read_margin(self._kernel, self._kink.surface)
        distance = margin + (-bias if margin < 0 else bias)
        delay = to_number(-distance / slope if self._kink.root.is_simple else arb(0))
        state = {name: values + rates[name] * delay for name, values in state.items()}
        if self._has_jump and (self._coupled or self._system.direction_count):
            before = self._compute_rates(state, self._signs)
            advances, slopes = self._read_advances(), self._read_coupled_slopes()
            after = self._compute_rates(state, self._flipped)
            self._check_coupling(slopes)
            # The crossing time moves with each direction, which adds a multiple of the jump.
            for name in self._system.state_variables:
                for direction, advance in enumerate(advances):
                    tangent = get_tangent_name(name, direction)
                    state[tangent] = state[tangent] + (after[name] - before[name]) * advance
        rates = self._compute_rates(state, self._flipped)
        return {name: values - rates[name] * delay for name, values in state.items()}

    def _read_advances(self) -> list[float | arb]:
        """Return how much earlier the kink is crossed, along each direction."""
        kernel, point = self._kernel, self._point
        slope = _read_margin(self._kernel, self._kink.surface)[1] * self._signs[point]
        changes = (kernel.read_series(node, point)[0] for node in self._tangent_nodes)
        return [kernel.to_number(change / slope) for change in changes]

    def _read_coupled_slopes(self) -> list[arb]:
        return [_read_margin(self._kernel, surface)[1] for surface in self._coupled]

    def _check_coupling(self, slopes: list[arb]) -> None:
        """Refuse a crossing whose result depends on the order of the simultaneous kinks."""
        tolerance = _get_comparison_tolerance(self._kernel)
        for before, after in zip(slopes, self._read_coupled_slopes(), strict=True):
            if not after / before > tolerance:
                raise CrossingError(stops.NOT_UNIQUE)
            if self._system.direction_count and abs(after / before - 1) > tolerance:
                raise CrossingError(stops.NOT_DIFFERENTIABLE)

    def _compute_rates(
        self, state: Coordinates[np.ndarray], signs: np.ndarray
    ) -> Coordinates[np.ndarray]:
        kernel = self._kernel
        kernel.write_values(self._sign_node, signs)
        for name, variable in kernel.variables.items():
            kernel.write_values(variable.value, state[name])
        kernel.run_task(stepper.EXPAND)
        return {x: kernel.read_values(variable.rate) for x, variable in kernel.variables.items()}


class CrossingHistory:
    """The latest crossings of each kink, which show when a flow makes no progress."""

    def __init__(self) -> None:
        self._positions: dict[Surface, deque[mpq]] = defaultdict(
            lambda: deque(maxlen=_CROSSINGS_COMPARED)
        )

    def record_crossing(self, surface: Surface, position: mpq) -> mpq | None:
        """Return the mean distance between the latest crossings, if there are enough of them."""
        positions = self._positions[surface]
        positions.append(position)
        is_full = len(positions) == _CROSSINGS_COMPARED
        return (position - positions[0]) / (_CROSSINGS_COMPARED - 1) if is_full else None


def _get_comparison_tolerance(kernel: Kernel) -> arb:
    return arb(2) ** (int(kernel.fields["log2_tolerance"]) + _COMPARISON_GUARD_BITS)


def _read_margin(kernel: Kernel, surface: Surface) -> tuple[arb, arb]:
    """Return the margin and its rate, after the task EXPAND."""
    value, change, *_ = kernel.read_series(kernel.tape.constraints[surface[0]], surface[1])
    return value, change / kernel.control[STEP_SIZE]
