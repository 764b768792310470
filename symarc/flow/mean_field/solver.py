"""Very many points, when H is a function of terms Expect(g(f)).

Then fₜ and Pₜ/P₀ are functions of f₀ alone. They are integrated on a few hundred nodes in the value
of f₀, and interpolated: the points cost O(n) at the start and at each output, and not at each step.
"""

import math
import sys
from bisect import bisect_left
from collections.abc import Iterator
from copy import copy

import numpy as np
from gmpy2 import mpq

from symarc.flow.control import Control, Stop
from symarc.flow.mean_field.panels import Panel, PartitionedPoints
from symarc.flow.mean_field.resolution import LEBESGUE_CONSTANT, NODES_PER_PANEL
from symarc.flow.problem import Coordinates, FloatArray, Problem, compute_f
from symarc.flow.solution import Outcome, Point, Status
from symarc.flow.system import CLOCK, System, X, Y, build_system
from symarc.flow.taylor.float_kernel import (
    FloatKernel,
    FloatSettings,
    Rounding,
    UnrepresentableError,
    round_initial_f,
)
from symarc.flow.taylor.float_solver import ACCURATE, MAX_ERROR, NEARBY, FloatSolver
from symarc.flow.taylor.path import TaylorPath
from symarc.numeric.evaluator import flush_subnormals

_MIN_POINT_COUNT = 1_000
_MIN_MASS = 1e-290
_MAX_NODE_ERROR = MAX_ERROR / LEBESGUE_CONSTANT
_FAST = FloatSettings(order=16, log2_tolerance=-41.0, has_exact_start=False)
_CAPACITIES = 192, 480, 1_200, 3_000, 6_000  # a workspace costs time in proportion to its size
_MAX_FAST_NODE_COUNT = 1_200
_SMALL_EXCESS = 0.1  # a panel with this error would soon fail, so it is split with those that do
_LARGE_EXCESS = 1e5  # a panel with this error is split in four, and not in two


def list_mean_field_solvers(
    problem: Problem, direction: int, control: Control
) -> Iterator[MeanFieldSolver]:
    if not (problem.is_mean_field and problem.n >= _MIN_POINT_COUNT):
        return
    system, P = problem.system, problem.columns["P"]
    # The order of the points is kept, so the outer nodes reach a linear boundary first.
    pointwise_ops = {step.op for step in system.margins.instructions if step.pointwise}
    if any(b.keeps_sign for b in system.boundaries) or not pointwise_ops <= {"input", "linear"}:
        return
    if P.float_minimum < _MIN_MASS and ((P.floats < _MIN_MASS) & (P.signs > 0)).any():
        return
    max_node_count = min(problem.n, _CAPACITIES[-1])
    yield MeanFieldSolver(problem, direction, control, _FAST, min(problem.n, _MAX_FAST_NODE_COUNT))
    yield MeanFieldSolver(problem, direction, control, ACCURATE, max_node_count)
    if problem.system.is_shifted:
        exact = ACCURATE._replace(has_exact_start=True)
        yield MeanFieldSolver(problem, direction, control, exact, max_node_count)


class NodeKernel(FloatKernel):
    """Its points are the nodes of `panels`, and its y is log(Pₜ/P₀). Its workspace grows."""

    def __init__(
        self, problem: Problem, system: System, settings: FloatSettings, max_node_count: int
    ) -> None:
        self._arguments, self._max_node_count = (problem, system, settings), max_node_count
        self._capacity = 0
        anchor, P = int(problem.columns["f"].floats.argmin()), problem.columns["P"]
        start, errors = round_initial_f(problem, anchor, settings.has_exact_start)
        low, high = start[X].item(start[X].argmin()), start[X].item(start[X].argmax())
        if not math.isfinite(high - low):
            raise UnrepresentableError
        self.points = PartitionedPoints(start[X], P.floats)
        self._layouts: list[list[Panel]] = []
        self._set_panels(self.points.make_initial_panels(low, high))
        x = np.concatenate([panel.nodes for panel in self.panels])
        self._load_nodes(start | {X: x, Y: np.zeros(len(x))}, errors | {Y: (P.rounding, 0.0)})

    def save_state(self) -> bytes:
        return self._layout_index.to_bytes(8) + super().save_state()

    def restore_state(self, state: bytes) -> None:
        self._select_layout(int.from_bytes(state[:8]))
        super().restore_state(state[8:])
        self._reload_nodes(self.get_coordinates("value"), self.get_errors("pending_error"))

    def refine_nodes(self) -> None:
        excess = self.memory.get_floats(self._struct.excess)[: self._panel_fields["count"]].tolist()
        values, errors = self.get_coordinates("value"), self.get_errors("pending_error")
        perturbations = self.get_coordinates("perturbation")
        old = np.array([part[name] for part in (values, perturbations, errors) for name in (X, Y)])
        parts: list[tuple[Panel, FloatArray]] = []
        for index, (panel, nodes) in enumerate(self.iterate_panels()):
            if not (panel.interpolates and excess[index] > _SMALL_EXCESS):
                parts.append((panel, old[:, nodes]))
                continue
            for child in self.points.split(panel, 4 if excess[index] > _LARGE_EXCESS else 2):
                rows = np.empty((len(old), len(child.nodes)))
                rows[:4] = self.points.interpolate_nodes(panel, old[:4, nodes], child)
                rows[4:] = old[4:, nodes].max(1, keepdims=True)
                if child.start == panel.start:  # this node is the same, and may be the anchor
                    rows[:, 0] = old[:, nodes.start]
                parts.append((child, rows))
        parts.sort(key=lambda part: not part[0].interpolates)
        self._set_panels([panel for panel, _ in parts])
        x, y, x_change, y_change, x_error, y_error = np.concatenate(
            [rows for _, rows in parts], axis=1
        )
        self._reload_nodes(values | {X: x, Y: y}, errors | {X: x_error, Y: y_error})
        perturbations = self.get_coordinates("perturbation")
        perturbations[X][:], perturbations[Y][:] = x_change, y_change

    def iterate_panels(self) -> Iterator[tuple[Panel, slice]]:
        """Yield each panel with the indices of its nodes."""
        start = 0
        for panel in self.panels:
            yield panel, slice(start, start := start + len(panel.nodes))

    def interpolate_points(self, f: FloatArray, y: FloatArray) -> FloatArray:
        """From two rows at the nodes, return those at the points."""
        values, out = np.array([f, y]), np.empty((2, self.problem.n))
        for panel, nodes in self.iterate_panels():
            self.points.interpolate(panel, values[:, nodes], out)
        return out

    def _set_panels(self, panels: list[Panel]) -> None:
        if sum(len(panel.nodes) for panel in panels) > self._max_node_count:
            raise UnrepresentableError
        self._layouts.append(sorted(panels, key=lambda panel: not panel.interpolates))
        self._select_layout(len(self._layouts) - 1)

    def _select_layout(self, index: int) -> None:
        self._layout_index, self.panels = index, self._layouts[index]
        node_count = sum(len(panel.nodes) for panel in self.panels)
        if (capacity := _CAPACITIES[bisect_left(_CAPACITIES, node_count)]) != self._capacity:
            self._allocate(capacity)
        self._panel_fields["count"] = sum(panel.interpolates for panel in self.panels)
        self.point_count = node_count

    def _allocate(self, capacity: int) -> None:
        """Move to a new workspace, which keeps the step control and the scalar variables."""
        previous = copy(self) if self._capacity else None
        problem, system, settings = self._arguments
        self._capacity = 0  # after an interrupt, the next layout allocates again
        vars(self).pop("variables", None)
        super().__init__(problem, system, settings, capacity)
        self._capacity, self._struct = capacity, self.memory.image.root.panels
        self._panel_fields = self.memory.get_fields(self._struct)
        self._panel_fields["tolerance"] = 2.0 ** max(settings.log2_tolerance + 1, -45)
        if previous is None:
            return
        self.control[:] = [*previous.control]
        self.fields["polls_signals"] = previous.fields["polls_signals"]
        for old, new in zip(previous.tape.variables, self.tape.variables, strict=True):
            if not new.node.is_pointwise:
                self.write_values(new.value, previous.read_values(old.value))
                self.write_values(new.perturbation, previous.read_values(old.perturbation))

    def _reload_nodes(
        self, values: Coordinates[FloatArray], errors: Coordinates[FloatArray]
    ) -> None:
        saved = {name: entries.copy() for name, entries in errors.items()}
        self._load_nodes(values, dict.fromkeys(values, (0.0, 0.0)))
        for name, entries in self.get_errors("pending_error").items():
            entries[:] = saved[name][: len(entries)] * self.get_errors("error_mask")[name]

    def _load_nodes(self, values: Coordinates[FloatArray], errors: Coordinates[Rounding]) -> None:
        anchor = next(nodes.start for panel, nodes in self.iterate_panels() if panel.start == 0)
        self.load_points(values, errors, anchor)
        weights, root = (
            np.concatenate([panel.weights for panel in self.panels]),
            self.memory.image.root,
        )
        self.memory.get_floats(root.weights)[: len(weights)] = weights
        self.memory.get_floats(root.multiplicity)[: len(weights)] = abs(weights)
        self.load_constants()


class MeanFieldSolver(FloatSolver[NodeKernel]):
    """It declines at any stop, which the points themselves then locate."""

    method = "Taylor on Chebyshev nodes"

    def __init__(
        self,
        problem: Problem,
        direction: int,
        control: Control,
        settings: FloatSettings,
        max_node_count: int,
    ) -> None:
        super().__init__(problem, direction, control, settings)
        self._max_node_count = max_node_count

    def make_kernel(self, system: System) -> NodeKernel:
        # The weights of the nodes stand for any zero masses, also in logarithmic time.
        clock_direction = self._direction if CLOCK in system.variables else 0
        system = build_system(self.problem.formula, False, clock_direction)
        return NodeKernel(self.problem, system, self.settings, self._max_node_count)

    def read_all_coordinates(self, kernel: NodeKernel) -> Coordinates[FloatArray]:
        coordinates = kernel.get_coordinates()
        x, y = kernel.interpolate_points(coordinates[X], coordinates[Y])
        return coordinates | {X: x, Y: y + self.problem.columns["P"].compute_logs()}

    def evaluate_point(self, path: TaylorPath[NodeKernel], fraction: mpq) -> Point | None:
        (kernel := path.kernel).evaluate_step(fraction)
        coordinates, errors = kernel.get_coordinates(), kernel.get_errors()
        f, y = np.array(compute_f(coordinates)), coordinates[Y].copy()
        # Each panel is one group of nodes, and so is each exact point.
        count = NODES_PER_PANEL * sum(panel.interpolates for panel in kernel.panels)
        groups = np.array([*range(0, count, NODES_PER_PANEL), *range(count, len(f))])
        f_errors, sizes = np.maximum.reduceat(compute_f(errors), groups), _bound_below(f, groups)
        y_error = errors[Y].max()
        if not (f_error := (f_errors / sizes).max()) < _MAX_NODE_ERROR / 16:
            kernel.evaluate_step(path.get_earlier_fraction(NEARBY))
            changes = _bound_below(f - compute_f(kernel.get_coordinates()), groups)
            f_error = (f_errors / np.maximum(sizes, changes / 2)).max()
        is_accurate = f_error < _MAX_NODE_ERROR and y_error < _MAX_NODE_ERROR
        if not (is_accurate and np.isfinite(f).all() and y.max() < 700):
            return None
        f, P = kernel.interpolate_points(f, y)
        initial_P = self.problem.columns["P"]
        if y.min() < -600:  # exp(y) may underflow where P does not
            P = np.exp(P + np.log(initial_P.floats))
        else:
            P = np.multiply(np.exp(P, out=P), initial_P.floats, out=P)
        if P.min() < sys.float_info.min:
            P = flush_subnormals(P)
        return Point(f, P, np.nan, float(LEBESGUE_CONSTANT * max(f_error, y_error)))

    def classify_stop(self, stop: Stop) -> Outcome:
        return Outcome(Status.DECLINED)


def _bound_below(values: FloatArray, groups: np.ndarray) -> FloatArray:
    """Return the least absolute value in each group, or nearly 0 where its sign changes."""
    low, high = np.minimum.reduceat(values, groups), np.maximum.reduceat(values, groups)
    return np.maximum(np.maximum(low, -high), sys.float_info.min)
