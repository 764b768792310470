"""What a search looks for. A score is a margin in units of the rounding error."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np
from gmpy2 import mpq

from symarc.search.points import Point
from symarc.search.samples import Floats, Samples
from symarc.search.space import Coordinates, Space
from symarc.verifier.components import compute_signs, write_out
from symarc.verifier.context import Context, Entries
from symarc.verifier.derivatives import compute_gradient, differentiate
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Json, Record
from symarc.verifier.statements import Obligation, Statement
from symarc.verifier.terms import ONE, Claim, Term, make_number, make_term, make_total, substitute
from symarc.verifier.witnesses import check_witness

VIOLATION = -2.0  # a score below this is not explained by rounding
_MAX_DIRECTIONS, _MAX_DIRECTION_ENTRIES = 120, 200_000
_DIRECTION = make_term("vector", name="#direction")


class Counterexample(NamedTuple):
    """A point that the verifier accepts as `witness`, and the constant that has the wrong sign.

    A curvature fails along `direction`: by its second derivative, or else by a chord.
    """

    obligation: Obligation
    point: Point
    witness: dict[str, Json]
    value: Term
    direction: Entries | None = None
    is_chord: bool = False
    point_index: int | None = None


class Target(Protocol):
    obligation: Obligation
    context: Context  # of the states to draw

    def compute_scores(self, space: Space, samples: Samples) -> tuple[Floats, Floats]:
        """Return the margin of each state, and a second objective with the same sign."""

    def confirm(self, space: Space, state: Coordinates, point: Point) -> Counterexample | None:
        """Return a counterexample at `point`, which is near `state`, if the verifier accepts it."""


def create_targets(statement: Statement, obligation: Obligation) -> list[Target]:
    variable = obligation.context.variable
    if obligation.part in ("convex_domain", "partial_step"):
        return []
    if variable is None:
        return [SignTarget(statement, obligation)]
    term = obligation.claim.term
    if variable.name not in term.names:
        return []
    equations = [x.term for x in statement.hypotheses if x.relation == "=="]
    is_free = all(
        variable.name not in x.names or x is make_total(variable) - ONE for x in equations
    )
    has_kink = any(name in term.text for name in ("Abs(", "Max(", "Min(", "**(1/2)", ")**(1/"))
    targets: list[Target] = [HessianTarget(statement, obligation, variable)] if is_free else []
    return targets + [ChordTarget(statement, obligation, variable)] * (has_kink or not is_free)


class SignTarget:
    """A state at which a relation fails."""

    def __init__(self, statement: Statement, obligation: Obligation) -> None:
        self.statement, self.obligation, self.context = statement, obligation, statement.context

    def compute_scores(self, space: Space, samples: Samples) -> tuple[Floats, Floats]:
        term, relation = self.obligation.claim
        values, errors = samples.evaluate(term), samples.estimate_error(term) + 1e-300
        values = {"==": -abs(values), "!=": abs(values)}.get(relation, values)
        gap = term.arguments[0] if term.operator == "guard" else term
        sides = sum(abs(samples.evaluate(x)) for x in gap.arguments) if gap.operator == "add" else 1
        return (values / errors).min(-1), (values / (sides + errors)).min(-1)

    def confirm(self, space: Space, state: Coordinates, point: Point) -> Counterexample | None:
        if (witness := build_witness(self.statement, self.obligation, point)) is None:
            return None
        term, relation = self.obligation.claim
        failing = {">=": (-1,), ">": (-1, 0), "==": (-1, 1), "!=": (0,)}[relation]
        values = write_out(term, point.entries, point.counts)
        for k, sign in enumerate(compute_signs(values)):
            if sign in failing:
                gap = term.arguments[0] if term.operator == "guard" else term
                index = sum(point.counts[:k]) if gap.is_pointwise else None
                value = values[k] if sign else make_number(0)
                return Counterexample(self.obligation, point, witness, value, point_index=index)
        return None


class ChordTarget:
    """Two states that differ in one vector, with the function above the chord at its midpoint."""

    def __init__(self, statement: Statement, obligation: Obligation, variable: Term) -> None:
        self.statement, self.obligation, self.variable = statement, obligation, variable
        name = variable.name + "_" * (1 + max(map(len, statement.context.symbols)))
        context = statement.context.declare(name, "vector")
        self.other = context.symbols[name]
        relevant = [x for x in statement.hypotheses if variable.name in x.term.names]
        moved = {variable.name: self.other}
        self.context = context.assume(*(Claim(substitute(x, moved), r) for x, r in relevant))
        term, middle = obligation.claim.term, make_number(mpq(1, 2)) * (variable + self.other)
        at_middle = substitute(term, {variable.name: middle})
        self.gap = term + substitute(term, moved) - make_number(2) * at_middle

    def compute_scores(self, space: Space, samples: Samples) -> tuple[Floats, Floats]:
        values = samples.evaluate(self.gap)[:, 0]
        lengths = samples.evaluate(make_total((self.variable - self.other) ** 2))[:, 0]
        return values / (samples.estimate_error(self.gap)[:, 0] + 1e-300), values / lengths

    def confirm(self, space: Space, state: Coordinates, point: Point) -> Counterexample | None:
        name, context = self.variable.name, Context({})
        ends = list(zip(point.entries[name], point.entries[self.other.name], strict=True))
        middle, displacement = (
            tuple(context.normalise(b + sign * a).scale(mpq(1, 2)).term for a, b in ends)
            for sign in (ONE, -ONE)
        )
        centre = Point(point.entries | {name: middle}, point.counts)
        if witness := build_witness(self.statement, self.obligation, centre, displacement):
            (value,) = write_out(self.gap, point.entries, point.counts)
            return Counterexample(self.obligation, centre, witness, value, displacement, True)
        return None


class HessianTarget:
    """A state and a direction in which the second derivative is negative."""

    def __init__(self, statement: Statement, obligation: Obligation, variable: Term) -> None:
        self.statement, self.obligation, self.variable = statement, obligation, variable
        bounds = (x for x in statement.hypotheses if x.relation == ">=" and x.term.is_pointwise)
        self.context = statement.context.assume(*(Claim(x.term, ">") for x in bounds))
        gradient = compute_gradient(obligation.claim.term, variable)
        self.product = differentiate(gradient, {variable.name: _DIRECTION})

    def compute_scores(self, space: Space, samples: Samples) -> tuple[Floats, Floats]:
        matrices, is_usable, _ = self._compute_hessians(space, samples)
        spectrum = np.linalg.eigvalsh(matrices)
        # A direction in which the function is flat says nothing of how near a violation is.
        least = np.where(abs(spectrum) > -VIOLATION, spectrum, 1e18).min(axis=1, initial=1e18)
        is_defined = ~np.isnan(samples.evaluate(self.obligation.claim.term)[:, 0])
        scores = np.where(is_usable & is_defined, least, np.inf)
        return scores, scores

    def confirm(self, space: Space, state: Coordinates, point: Point) -> Counterexample | None:
        curvature = make_total(self.product * _DIRECTION)
        for direction in self._iterate_directions(space, state, point.counts):
            entries = point.entries | {_DIRECTION.name: tuple(map(make_number, direction))}
            (value,) = write_out(curvature, entries, point.counts)
            if compute_signs([value], max_bits=1024) == [-1]:
                for step in self._iterate_steps(space, state, direction):
                    displacement = tuple(make_number(step * x) for x in direction)
                    if witness := build_witness(
                        self.statement, self.obligation, point, displacement
                    ):
                        direction_entries = entries[_DIRECTION.name]
                        return Counterexample(
                            self.obligation, point, witness, value, direction_entries
                        )
                return None
        return None

    def _compute_hessians(
        self, space: Space, samples: Samples
    ) -> tuple[Floats, np.ndarray, Floats]:
        """Return the Hessians in a basis that scales rounding errors below 1, and that basis."""
        counts, size = samples.counts[:, None, :], samples.size
        count = min(_MAX_DIRECTIONS, max(4, _MAX_DIRECTION_ENTRIES // size), size)
        moving = np.linspace(0, size - 1, count).astype(int)
        basis = (moving[:, None] == np.arange(size)) / counts
        if self.variable.name in space.weights:  # move mass to or from the largest entry
            masses = samples.values[self.variable.name][:, None, :] * counts
            basis = basis - (masses.argmax(axis=2)[..., None] == np.arange(size)) / counts
        values = {
            name: np.repeat(x, count, 0) if len(x) > 1 else x for name, x in samples.values.items()
        }
        values[_DIRECTION.name] = basis.reshape(-1, size)
        repeated = Samples(values, np.repeat(samples.counts, count, 0))
        product, error = (
            (x + 0 * values[_DIRECTION.name]).reshape(basis.shape)
            for x in (repeated.evaluate(self.product), repeated.estimate_error(self.product))
        )
        weighted = np.swapaxes(basis * counts, 1, 2)
        errors = (error + 1e-15 * abs(product)) @ abs(weighted) + 1e-300
        scales = np.diagonal(errors, axis1=1, axis2=2) ** -0.5 * basis.any(axis=2)
        outer = scales[:, :, None] * scales[:, None, :]
        noise = np.maximum((errors * outer).sum(axis=2).max(axis=1), 1)
        matrices = product @ weighted * outer / noise[:, None, None]
        is_usable = np.isfinite(matrices).all(axis=(1, 2))
        return (
            np.where(is_usable[:, None, None], matrices, 0),
            is_usable,
            scales[:, :, None] * basis,
        )

    def _iterate_directions(
        self, space: Space, state: Coordinates, counts: list[int]
    ) -> Iterator[list[mpq]]:
        """Yield roundings of the least eigenvector, simplest first, or unit vectors on overflow."""
        samples = space.to_samples(state)
        matrices, is_usable, basis = self._compute_hessians(space, samples)
        estimate = np.linalg.eigh(matrices[0])[1][:, 0] @ basis[0]
        estimate = estimate / estimate[np.argmax(abs(estimate))]
        candidates = np.eye(min(2, len(counts)), len(counts), dtype=int).tolist()
        if is_usable[0] and np.isfinite(estimate).all():
            candidates = [[round(x * k) for x in estimate] for k in (1, 2, 3, 5, 10, 100)]
            candidates += [[f"{x:.{digits}e}" for x in estimate] for digits in (1, 3, 7, 16)]
        max_weight_index = int(np.argmax(samples.values[self.variable.name][0] * counts))
        for entries in candidates:
            direction = list(map(mpq, entries))
            if self.variable.name in space.weights:
                total = sum(x * count for x, count in zip(direction, counts, strict=True))
                direction[max_weight_index] -= total / counts[max_weight_index]
            yield direction

    def _iterate_steps(
        self, space: Space, state: Coordinates, direction: list[mpq]
    ) -> Iterator[mpq]:
        """Yield powers of ten that move each entry by ever smaller parts of itself."""
        values = abs(space.to_samples(state).values[self.variable.name][0])
        ratios = [
            (value or 1) / abs(float(x)) for value, x in zip(values, direction, strict=True) if x
        ]
        exponent = int(np.floor(np.log10(max(min(1, *ratios), 1e-320))))
        return (mpq(10) ** (exponent - k) for k in (1, 4, 10, 30, 100))


def build_witness(
    statement: Statement, obligation: Obligation, point: Point, displacement: Entries | None = None
) -> dict[str, Json] | None:
    witness = {"part": obligation.part, **point.to_json(statement)}
    if displacement:
        witness["displacement"] = [entry.text for entry in displacement]
    with suppress(CertificateError):
        check_witness(statement, Record(witness))
        return witness
    return None
