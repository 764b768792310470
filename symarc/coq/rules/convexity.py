"""The rules that prove a convexity or a monotonicity."""

from functools import partial
from string.templatelib import Template

from symarc.coq.curvature import prove_affine
from symarc.coq.derivatives import Motion, format_function, prove_derivative, prove_slope
from symarc.coq.equations import make_general_power, prove_congruence, reverse
from symarc.coq.identities import prove_identity
from symarc.coq.lemmas import conclude
from symarc.coq.rules.step import Step
from symarc.coq.segments import (
    Point,
    Segment,
    Substitution,
    assume_range,
    get_range,
    interpolate,
    make_segment,
)
from symarc.coq.syntax import make_difference, replace
from symarc.coq.theorems import (
    Code,
    Deferred,
    Proofs,
    Theorem,
    assume,
    derive,
    discharge,
    instantiate,
    pair_proofs,
    state_claim,
    state_conjunction,
)
from symarc.verifier.derivatives import differentiate
from symarc.verifier.rules import get_bound, get_variable
from symarc.verifier.terms import ONE, ZERO, Claim, Term


class Derivative(Step):
    def prove_along(self, segment: Segment) -> Theorem:
        (inner,), parameter = self.subproofs, segment.parameter
        variable = get_variable(self.scope.context)
        direction = inner.scope.context.symbols[self.record.get("direction", str)]
        proofs: dict[Code, Deferred] = {
            segment.middle.state(
                Claim(differentiate(x.term, {variable.name: direction}), "==")
            ): partial(self._prove_tangent, x, segment)
            for x in self.scope.context.hypotheses
            if x.relation == "==" and variable.name in x.term.names
        }
        if self.goal.relation == "increasing" and segment.prove_increase:
            proofs[state_claim(Claim(direction, ">="))] = segment.prove_increase
        path = _follow(segment, variable, direction, proofs)
        derivatives = [self.goal.term]
        for _ in range(2 if self.goal.relation == "convex" else 1):
            derivatives.append(differentiate(derivatives[-1], {variable.name: direction}))
        theorems = [
            prove_derivative(a, b, Motion(variable, direction), path, parameter, inner.prove)
            for a, b in zip(derivatives, derivatives[1:], strict=False)
        ]
        premises = [_generalise(x, parameter) for x in [*theorems, path.apply(inner.prove_goal())]]
        functions = [format_function(path.substitute(x), parameter) for x in derivatives]
        ends = _prove_ends(segment, variable, self.goal.term)
        if self.goal.relation == "convex":
            proof = (
                t"rule_derivative_convex {functions} {parameter}{premises}{assume_range(parameter)}"
            )
            return derive(segment.state(self.goal), t"chord_equal {ends} eq_refl ({proof})")
        increase = Claim(make_difference(ends[1].right, ends[0].right), ">=")
        theorem = derive(increase, t"rule_derivative_increasing {functions}{premises}")
        return conclude(segment.state(self.goal), [theorem, *ends])

    def prove_condition(self, claim: Claim) -> Theorem:
        (inner,), values = self.subproofs, {self.record.get("direction", str): ZERO}
        proofs = {
            state_claim(x): partial(self.scope.prove, Claim(replace(x.term, values), x.relation))
            for x in self.get_new_hypotheses(inner)
        }
        return instantiate(inner.prove(claim), values, proofs)

    def _prove_tangent(self, equation: Claim, segment: Segment) -> Theorem:
        """An affine equation that holds at both ends has the derivative 0 between them."""
        variable = get_variable(self.scope.context)
        a, b = (self.scope.create_symbol("x", variable.operator) for _ in range(2))
        direction = self.scope.create_symbol("v", variable.operator)
        slope = replace(
            differentiate(equation.term, {variable.name: direction}),
            {direction.name: make_difference(b, a)},
        )
        change = make_difference(*(replace(equation.term, {variable.name: x}) for x in (b, a)))
        start, end, _ = segment.substitute(variable)
        point = segment.middle.extend({a.name: start, b.name: end}, {})
        identity = point.apply(self.scope.prove_equal(slope, change))
        zeros = segment.apply(assume(equation))[:2]
        return conclude(Claim(identity.left, "=="), [identity, *zeros])


class Composition(Step):
    def prove_along(self, segment: Segment) -> Theorem:
        outer, *others = self.subproofs
        argument, function = self.get_term("argument"), outer.goal.term
        variable, parameter = get_variable(outer.scope.context), segment.parameter
        start, end, middle = (self._get_point(x, argument, variable) for x in segment.points)
        bounds = self.get_new_hypotheses(outer)
        chord, between = make_segment(segment.start, variable, bounds, parameter, start, end)
        value = segment.middle.substitute(replace(function, {variable.name: argument}))
        bound = chord.middle.substitute(function)
        if not others:
            premise = prove_congruence(value, bound, [prove_affine(argument, self.scope, segment)])
        else:
            is_increasing = self.record.get("monotonicity", int) > 0
            points = (middle, between) if is_increasing else (between, middle)
            increase = Claim(make_difference(points[1][0], points[0][0]), ">=")
            gap = others[1].prove_along(segment)
            rise, _ = make_segment(
                segment.start,
                variable,
                bounds,
                self.scope.create_symbol("s"),
                *points,
                lambda: conclude(increase, [gap], "unfold chord in *; lra"),
            )
            premise = others[0].prove_along(rise)
        composite = replace(function, {variable.name: argument})
        below = conclude(t"{value} <= {bound}", [premise])
        theorem = derive(
            segment.state_chord(composite, 1),
            t"rule_composition {outer.prove_along(chord)} {below}",
        )
        return segment.transfer(
            segment.state(self.goal), self.scope.prove_equal(self.goal.term, composite), theorem
        )

    def _get_point(self, point: Substitution, argument: Term, variable: Term) -> Point:
        def prove(claim: Claim) -> Theorem:
            term = replace(claim.term, {variable.name: argument})
            return point.apply(self.scope.prove(Claim(term, claim.relation)))

        return point.substitute(argument), prove


class ZeroSet(Step):
    """The subproof is applied to each part of the segment on which the base is positive."""

    def prove_along(self, segment: Segment) -> Theorem:
        base, exponent, parameter = (
            self.get_term("base"),
            self.get_term("exponent"),
            segment.parameter,
        )
        variable, power = get_variable(self.scope.context), make_general_power(base, exponent)
        if everywhere := self.scope.try_to_prove(Claim(base, ">")):
            cut = Substitution().extend({}, {everywhere.statement: lambda: everywhere})
            return self.subproofs[0].prove_along(segment.prepend(cut))
        a, b, u, z = (self.scope.create_symbol("s") for _ in range(4))
        along = segment.middle.substitute(base)
        positive = assume(
            t"(forall {z:bind}, {a} <= {z} <= {b} -> 0 < {replace(along, {parameter.name: z})})"
        )
        limits = [assume(t"0 <= {a}"), assume(t"{a} <= {b}"), assume(t"{b} <= 1")]

        def move_to(fraction: Term) -> Substitution:
            values, premises = (
                {parameter.name: fraction},
                limits + assume_range(u) * (u.name in fraction.names),
            )
            proofs: dict[Code, Deferred] = {
                state_claim(x): partial(
                    conclude, Claim(replace(x.term, values), ">="), premises, "nra"
                )
                for x in get_range(parameter)
            }
            inside = conclude(t"{a} <= {fraction} <= {b}", premises, "nra")
            proofs[state_claim(Claim(along, ">"))] = lambda: derive(
                Claim(replace(along, values), ">"), t"{positive} {fraction} {inside}"
            )
            return segment.middle.extend(values, proofs)

        part = Segment(u, move_to(a), move_to(b), move_to(interpolate(a, b, u)))
        equation = self.scope.prove_equal(power, self.goal.term)
        chord = part.transfer(
            part.state_chord(power, 1), equation, self.subproofs[0].prove_along(part)
        )
        conditions = [x.statement for x in [*limits, positive, *assume_range(u)]]
        direction = self.scope.create_symbol("v", variable.operator)
        path, slope = (
            _follow(segment, variable, direction, {}),
            differentiate(base, {variable.name: direction}),
        )
        premises = [
            prove_derivative(
                base, slope, Motion(variable, direction), path, parameter, self.scope.prove
            ),
            segment.middle.apply(self.scope.prove(Claim(base, ">="))),
        ]
        functions = [format_function(path.substitute(x), parameter) for x in (base, slope)]
        sign = segment.start.apply(self.scope.prove(Claim(exponent, ">")))
        theorem = (
            t"(rule_zero_set {functions} _ {parameter} {sign}"
            t"{[_generalise(x, parameter) for x in premises]} "
            t"{discharge(chord, conditions, a, b, u)}{assume_range(parameter)})"
        )
        ends = _prove_ends(segment, variable, power)
        whole = derive(segment.state_chord(power, 1), t"chord_equal {ends} eq_refl {theorem}")
        return segment.transfer(segment.state(self.goal), reverse(equation), whole)


class Piecewise(Step):
    """The goal is convex between any two numbers within the variable's bounds."""

    def prove_along(self, segment: Segment) -> Theorem:
        *pieces, jump = self.subproofs
        variable, point = get_variable(self.scope.context), self.get_term("point")
        bounds = [x for x in self.scope.context.hypotheses if variable.name in x.term.names]
        for bound in bounds:
            get_bound(bound, variable)
        conditions = [*map(state_claim, bounds)]
        domain = t"(fun {variable:bind} => {state_conjunction(conditions)})"
        a, b, u = (self.scope.create_symbol("x") for _ in range(3))

        def assume_at(value: Term) -> Point:
            return value, lambda x: assume(
                Claim(replace(x.term, {variable.name: value}), x.relation)
            )

        def adapt(theorem: Theorem, claims: list[Claim], *variables: Term) -> Template:
            """Restate `theorem` with the premises that rule_piecewise has."""
            general = discharge(theorem, [*map(state_claim, claims)], *variables)
            return t"ltac:(hnf; unfold unit_interval; cbv beta; intros; apply {general}; lra)"

        equations, chords, slopes = [], [], []
        for piece in pieces:
            limits = [*bounds, *self.get_new_hypotheses(piece)]
            equations.append(
                adapt(piece.scope.prove_equal(self.goal.term, piece.goal.term), limits, variable)
            )
            part, _ = make_segment(Substitution(), variable, limits, u, assume_at(a), assume_at(b))
            ends = [Claim(x.substitute(y), r) for x in (part.start, part.end) for y, r in limits]
            chords.append(adapt(piece.prove_along(part), [*ends, *get_range(u)], a, b, u))
            slopes.append(prove_slope(piece.goal.term, variable, point, jump.prove))
        left, right = (x.right for x in slopes)
        rise = jump.prove_equal(make_difference(right, left), jump.goal.term)
        functions = [format_function(x.goal.term, variable) for x in (self, *pieces)]
        convex = derive(
            t"convex_on {domain} {functions[0]}",
            t"rule_piecewise {domain}{functions} {point} {left} {right} "
            t"ltac:(unfold is_interval; intros; repeat split; lra){equations}{chords}{slopes} "
            t"{conclude(t'{left} <= {right}', [jump.prove_goal(), rise])}",
        )
        start, end, middle = segment.substitute(variable)
        members = [
            pair_proofs([x.apply(assume(y)) for y in bounds]) for x in (segment.start, segment.end)
        ]
        mixture = interpolate(start, end, segment.parameter)
        value = segment.start.substitute(replace(self.goal.term, {variable.name: u}))
        congruence = prove_congruence(
            segment.middle.substitute(self.goal.term),
            replace(value, {u.name: mixture}),
            [prove_identity(middle, mixture)],
        )
        return derive(
            segment.state(self.goal),
            t"chord_equal eq_refl eq_refl {congruence} ({segment.start.apply(convex)} {start} "
            t"{end} {segment.parameter}{members} (conj {assume_range(segment.parameter)}))",
        )


def _follow(segment: Segment, variable: Term, direction: Term, proofs: Proofs) -> Substitution:
    """Return the middle of `segment`, with `direction` as the change of `variable` along it."""
    start, end, _ = segment.substitute(variable)
    return segment.middle.extend({direction.name: make_difference(end, start)}, proofs)


def _generalise(theorem: Theorem, parameter: Term) -> Theorem:
    return discharge(theorem, [*map(state_claim, get_range(parameter))], parameter)


def _prove_ends(segment: Segment, variable: Term, term: Term) -> list[Theorem]:
    """Prove that `term` at each end equals `term` at the middle, with the parameter 0 or 1."""
    equations = []
    for point, fraction in (segment.start, ZERO), (segment.end, ONE):
        middle = segment.middle.extend({segment.parameter.name: fraction}, {})
        position = prove_identity(point.substitute(variable), middle.substitute(variable))
        equations.append(
            prove_congruence(point.substitute(term), middle.substitute(term), [position])
        )
    return equations
