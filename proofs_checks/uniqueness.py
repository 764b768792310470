"""Solutions of arc fields (Appendix A)."""

from fractions import Fraction

import sympy as sp

from proofs_checks.instances import (
    SHRINKING_SETS,
    SOME_SET,
    SQUARE,
    has_pole,
    s,
    show_locally_regular,
    show_order,
    t,
)
from symarc import Verdict
from symarc.checks import Evidence, Notation, claim
from symarc.theory import hausdorff

a, radius = sp.symbols("a r", positive=True)
SOLUTION = a / (1 - a * t)  # of x' = x²
CONTINUITY = (
    "Only a word is missing. The appendix treats continuity as a consequence, and its argument "
    "already needs it. Among continuous curves, as in Definition 6, we know of no fault."
)


def _show_solution(evidence: Evidence) -> None:
    tangency = (SOLUTION.subs(t, t + s) - SQUARE.arc(SOLUTION, s)) / s
    evidence.identity(
        "For Φₛ(x) = x + sx², the curve a/(1 - at) has the limit 0 in (S1).",
        sp.cancel(tangency).subs(s, 0),
        0,
    )


_JUMP = Notation(
    {"t": "nonnegative", "s": "positive", "T": "positive"}, {"x": "(1 + (t - T)/Abs(t - T))/2"}
)
_SECOND_SOLUTION = (
    _JUMP.state("x == 0", witness={"t": "2", "T": "1", "f": ["0"], "P": ["1"]}),
    _JUMP.state("x == 0", "t < T"),
    _JUMP.state("At(x, t=T + t + s) == 1"),
)


def _show_jump(evidence: Evidence) -> Verdict:
    evidence.note("Let Φₛ(x) = x on ℝ. Its speed is 0 everywhere, and 0 is a solution.")
    show_locally_regular(evidence, lambda x: sp.Matrix([0]), 1)
    evidence.note(
        "The curve x is 0 before a time T > 0, and 1 after it. With the value 1 at T, it is "
        "constant just after each time, so it satisfies (S1) too."
    )
    return evidence.refuted("Φₛ = id on ℝ, with the curves 0 and the step at T")


@claim(
    "corollary-1",
    "Assumptions 9 and 10 give, for a short time, just one curve that satisfies (S1).",
    expect="refuted",
    scope="curves that need not be continuous, in M = ℝ",
    erratum="wording",
    remark=CONTINUITY,
    theorems=_SECOND_SOLUTION,
)
def corollary_1(evidence: Evidence) -> Verdict:
    return _show_jump(evidence)


@claim(
    "corollary-1-corrected",
    "Assumptions 9 and 10 give a unique continuous solution for a short time.",
    expect="supported",
    scope="Φₛ(x) = x + sx² on ℝ",
)
def corollary_1_corrected(evidence: Evidence) -> None:
    show_locally_regular(evidence, lambda x: sp.Matrix([x**2]), 1)
    _show_solution(evidence)
    errors = [Fraction(4, 3) - SQUARE.solve(1.0, "1/4", steps)[-1] for steps in (32, 64, 128)]
    show_order(evidence, "Composed arcs against that curve", errors, 1)


@claim(
    "proposition-4",
    "Solutions that are unique for a short time join into one maximal solution.",
    expect="supported",
    scope="Φₛ(x) = x + sx² on ℝ",
    remark="The hypothesis is met only among continuous curves: see corollary-1.",
)
def proposition_4(evidence: Evidence) -> None:
    _show_solution(evidence)
    evidence.identity(
        "The solution that starts again from any of its points continues the same curve.",
        SOLUTION.xreplace({a: SOLUTION, t: s}),
        SOLUTION.subs(t, t + s),
    )
    unbounded = has_pole(SOLUTION, t, 1 / a)
    evidence.confirm("It is maximal on [0, 1/a), since it is unbounded there.", unbounded)


@claim(
    "lemma-2",
    "A solution stays for some time in any ball about its start.",
    expect="supported",
    scope="Φₛ(x) = x + sx² on ℝ, for every radius and every a > 0",
)
def lemma_2(evidence: Evidence) -> None:
    _show_solution(evidence)
    evidence.identity("That curve rises, at the rate x².", SOLUTION.diff(t), SOLUTION**2)
    exit_point = SOLUTION.subs(t, radius / (a * (a + radius)))
    evidence.identity(
        "It has moved by r only at the time r/(a(a + r)) > 0.", exit_point, a + radius
    )


@claim(
    "theorem-7",
    "Assumptions 9 and 10 and linear speed growth give just one curve that satisfies (S1) "
    "for all time.",
    expect="refuted",
    scope="curves that need not be continuous, in M = ℝ",
    erratum="wording",
    remark=CONTINUITY,
    theorems=_SECOND_SOLUTION,
)
def theorem_7(evidence: Evidence) -> Verdict:
    return _show_jump(evidence)


@claim(
    "theorem-7-corrected",
    "Assumptions 9 and 10 and linear speed growth give a unique continuous solution for all time.",
    expect="supported",
    scope="finite sets under the Hausdorff distance, each shrinking to its middle",
)
def theorem_7_corrected(evidence: Evidence) -> None:
    field, origin = SHRINKING_SETS, frozenset([Fraction(0)])
    sets = [frozenset(k * x + shift for x in SOME_SET) for k in (1, 7, 1000) for shift in (0, 9)]
    times = ("1/2", "1/1000")
    evidence.confirm(
        "On six sets, exactly: Λ ≤ 2, Ω ≤ ρ, and ρ ≤ the distance from {0}.",
        all(
            field.spread(A, B, time) <= 2
            and field.defect(A, time, time) <= field.speed(A, 2) <= hausdorff(A, origin)
            for A in sets
            for B in sets
            for time in times
        ),
    )
    end = [1 + float(sp.exp(-3)) * (x - 1) for x in SOME_SET]
    errors = [hausdorff(field.solve(SOME_SET, 3, steps)[-1], end) for steps in (48, 96, 192)]
    show_order(evidence, "Composed arcs against the set shrunk by exp(-t), at t = 3", errors, 1)
