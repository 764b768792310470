"""Kinks and events: where a step first meets one, and how that time moves with each direction."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from flint import arb, arb_poly

from symarc.flow.problem import BallArray, Coordinates
from symarc.flow.system import BoundaryKind
from symarc.flow.taylor import stepper
from symarc.flow.taylor.crossings import list_earliest_contacts
from symarc.flow.taylor.kernel import Kernel
from symarc.flow.taylor.roots import Root, find_first_root, is_flat
from symarc.flow.taylor.workspace import Node
from symarc.numeric.compiled.memory import Magnitudes
from symarc.precision import precision

type Surface = tuple[int, int]  # the index of a boundary, and a point

_MAX_ERROR_GROWTH = 8  # of a product of an uncertain sign and a factor that is 0 up to its error


class Switch(NamedTuple):
    """The first kink or event in a step. `simultaneous` lists the kinks that are met with it."""

    surface: Surface
    kind: BoundaryKind
    root: Root
    simultaneous: tuple[Surface, ...] = ()
    ambiguous: tuple[str, ...] = ()  # variables whose rates differ on a kink that the path stays on


def find_first_switch(kernel: Kernel, is_initial: bool) -> Switch | None:
    """Search the latest step, which is the first one of the flow if `is_initial`."""
    boundaries, nodes = kernel.tape.system.boundaries, kernel.tape.constraints
    contacts = sorted(
        (earliest, index, point)
        for index, boundary in enumerate(boundaries)
        if boundary.is_switch
        for earliest, point in list_earliest_contacts(kernel.read_margins(nodes[index]))
    )
    found: list[Switch] = []
    flat: dict[int, list[int]] = defaultdict(list)  # the points that stay on each kink
    for index, boundary in enumerate(boundaries if kernel.may_slide else ()):
        if boundary.kind is BoundaryKind.KINK and (points := kernel.list_zeros(nodes[index].size)):
            flat[index] = points
    with precision(kernel.ball_bits):
        for earliest, index, point in contacts:
            if any(switch.root.fraction < earliest for switch in found):
                break
            boundary, series = boundaries[index], kernel.read_series(nodes[index], point)
            noise = _read_noise(kernel, nodes[index], point)
            may_start_flat = is_initial and not boundary.has_jump
            if boundary.kind is BoundaryKind.KINK and is_flat(series, noise):
                flat[index].append(point)
            elif root := find_first_root(series, noise, may_start_flat, earliest):
                found.append(Switch((index, point), boundary.kind, root))
        for index, points in flat.items():
            if ambiguous := _list_ambiguous_rates(kernel, index, points):
                root = Root(arb(0), arb(0), False)
                return Switch((index, points[0]), BoundaryKind.KINK, root, ambiguous=ambiguous)
        if not found:
            return None
        first = min(found, key=lambda switch: switch.root.fraction)
        limit = first.root.fraction + 2 * first.root.error
        tied = [s for s in found if not s.root.fraction - 2 * s.root.error > limit]
    first = next((switch for switch in tied if switch.kind is BoundaryKind.EVENT), first)
    return first._replace(simultaneous=tuple(s.surface for s in tied if s is not first))


def _list_ambiguous_rates(kernel: Kernel, index: int, points: list[int]) -> tuple[str, ...]:
    """Return the variables whose rates an error in the kink's sign at `points` would reach."""
    boundary = kernel.tape.system.boundaries[index]
    if not (boundary.has_jump or boundary.tangents):
        return ()
    rounding = kernel.memory.get_floats(kernel.tape.signs[boundary.instruction].rounding)

    def bound_rate_errors(sign_errors: np.ndarray | float) -> Coordinates[np.ndarray]:
        rounding[points] = sign_errors
        kernel.run_task(stepper.PROPAGATE)
        return {x: _read_bounds(kernel, v.rate.error) for x, v in kernel.variables.items()}

    exact = rounding[points]
    widened, errors = bound_rate_errors(1.0), bound_rate_errors(exact)
    return tuple(x for x in errors if not (widened[x] <= _MAX_ERROR_GROWTH * errors[x]).all())


def is_event_differentiable(kernel: Kernel, event: Switch) -> bool:
    """Return whether each kink that is met with the event moves as it does, in every direction."""
    with precision(kernel.ball_bits):
        shifts = compute_shifts(kernel, event.surface, event.root)
        return all(
            all(map(arb.overlaps, shifts, compute_shifts(kernel, other, event.root), strict=True))
            for other in event.simultaneous
        )


def compute_shifts(kernel: Kernel, surface: Surface, root: Root) -> list[arb]:
    """Return the derivative of the root's fraction along each direction, inside `precision`."""
    tape, (index, point) = kernel.tape, surface
    if not tape.constraint_tangents[index]:
        return []
    fraction, margin = arb(root.fraction, root.error), tape.constraints[index]
    slope = arb_poly(kernel.read_series(margin, point)).derivative()(fraction)
    slope += arb(0, tape.order * _read_noise(kernel, margin, point))
    if (boundary := tape.system.boundaries[index]).keeps_sign:  # the tangents lack that factor
        slope *= kernel.read_series(tape.signs[boundary.instruction], point)[0]
    return [
        -(
            arb_poly(kernel.read_series(node, point))(fraction)
            + kernel.read_bound(node.error, point) * arb(0, 1)
        )
        / slope
        for node in tape.constraint_tangents[index]
    ]


def bound_slope_errors(kernel: Kernel, name: str, root: Root) -> np.ndarray:
    """Return balls around 0 for the result of `read_slopes` at `root`, inside `precision`."""
    variable = kernel.variables[name]
    errors = _read_bounds(kernel, variable.estimate)
    errors += _read_bounds(kernel, variable.back_buffer.size) * root.error
    return errors * arb(0, kernel.tape.order)


def _read_bounds(kernel: Kernel, row: Magnitudes) -> BallArray:
    return np.array([kernel.read_bound(row, point) for point in range(row.length)])


def _read_noise(kernel: Kernel, node: Node, point: int) -> arb:
    rounding = kernel.read_bound(node.size, point) * arb(2) ** int(kernel.fields["log2_epsilon"])
    return (kernel.read_bound(node.error, point) + rounding).abs_upper()
