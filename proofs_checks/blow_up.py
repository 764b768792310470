"""Global existence (Theorems 1, 4 and 8)."""

from functools import partial

import sympy as sp

from proofs_checks.instances import SQUARE, has_pole, show_locally_regular, show_order, t
from proofs_checks.notation import state
from proofs_checks.printed import get_field
from symarc import FlowError, Hamiltonian, State, Verdict
from symarc.checks import Evidence, Notation, claim

QUARTIC = Hamiltonian("Total(P**4 - f**4)/4", P="real")
SOLUTION = sp.Matrix([1, -1]) / sp.sqrt(1 - 2 * t)
END = sp.Rational(1, 2)
WITNESS = "H = (z⁴ - x⁴)/4 on ℝ², from (x, z) = (1, -1): x = -z = 1/sqrt(1 - 2t)"
MAXIMAL = (
    "a unique maximal flow, on some [0, T). If T is finite the speed is unbounded, so a bound on "
    "the speed over bounded times gives T = ∞."
)
x, z = sp.symbols("x z", real=True)


_PLANE = Notation(
    {"P": "vector", "t": "0 <= t < 1/2"}, {"H": "Total(P**4 - f**4)/4", "x": "1/sqrt(1 - 2*t)"}
)
_QUARTIC_BLOW_UP = (
    _PLANE.state("H", question="compatible", n=1),
    _PLANE.state("Derivative(x, t=1) == At(Rate(f), f=x, P=-x)", n=1),
    _PLANE.state("Derivative(-x, t=1) == At(Rate(P), f=x, P=-x)", n=1),
)
_REPAIR = "The flow exists on a maximal interval, which is [0, ∞) if the speed stays bounded."


def _show_blow_up(evidence: Evidence, curve: sp.Expr, end: sp.Expr) -> None:
    evidence.confirm(
        f"The solution {curve} is unbounded as t rises to {end}. A unique continuous solution on "
        "[0, ∞) would have to agree with it until then.",
        has_pole(curve, t, end),
    )


def _refute_by_quartic(evidence: Evidence) -> Verdict:
    evidence.note("Let M = ℝ², with ⟨x, z⟩ = xz, the sum metric and H = (z⁴ - x⁴)/4.")
    show_locally_regular(evidence, partial(get_field, QUARTIC), 2)
    evidence.identity("|xz| = |x||z|.", abs(x * z), abs(x) * abs(z))
    evidence.note("So Assumptions 1, 2, 3 and 5 hold.")
    _show_blow_up(evidence, SOLUTION[0], END)
    return evidence.refuted(WITNESS)


@claim(
    "theorem-1",
    "Assumptions 1 and 2 give a flow on all of [0, ∞) from every state.",
    expect="refuted",
    scope="any arc Hamiltonian system",
    erratum="error",
    repair=_REPAIR,
    theorems=_QUARTIC_BLOW_UP,
    remark="It rests on Theorem 8. Assumption 2 is local, so it does not limit growth.",
)
def theorem_1(evidence: Evidence) -> Verdict:
    return _refute_by_quartic(evidence)


@claim(
    "theorem-1-corrected",
    f"Assumptions 1 and 2 give {MAXIMAL}",
    expect="supported",
    scope="H = (z⁴ - x⁴)/4, where T = 1/2, and H = -xz, where T = ∞",
)
def theorem_1_corrected(evidence: Evidence) -> None:
    speed = get_field(QUARTIC, *SOLUTION)[0]
    evidence.confirm(
        "For the quartic H, the speed is unbounded as t rises to 1/2.",
        has_pole(speed, t, END),
    )
    stop = find_stopping_time(QUARTIC, State([1], [-1]), 1)
    evidence.observe(f"The integrator stops there too, at t = {stop:.6f}.", abs(stop - 0.5) < 1e-6)
    curve = sp.Matrix([x * sp.exp(t), z * sp.exp(-t)])
    evidence.identity(
        "For H = -xz the speed |x| + |z| grows linearly, and (x·exp(t), z·exp(-t)) is global.",
        curve.diff(t),
        get_field(Hamiltonian("-Expect(f)", P="real"), *curve),
    )


@claim(
    "theorem-4",
    "Assumptions 3 and 5 give a flow on all of [0, ∞) that conserves H.",
    expect="refuted",
    scope="any arc Hamiltonian system",
    erratum="error",
    repair=_REPAIR,
    theorems=_QUARTIC_BLOW_UP,
    remark="It rests on Theorem 1, as does the paragraph after Remark 2. The Cauchy-Lipschitz "
    "theorem gives global flows from a global Lipschitz constant, and not from local ones.",
)
def theorem_4(evidence: Evidence) -> Verdict:
    return _refute_by_quartic(evidence)


@claim(
    "theorem-4-corrected",
    "On a product domain, Assumptions 3 and 5 give a unique maximal flow, which conserves H.",
    expect="supported",
    scope="H = (z⁴ - x⁴)/4, up to the end of its flow",
    erratum="scan",
    remark="In Appendix B.4, around (S12), several signs = stand for ≤.",
)
def theorem_4_corrected(evidence: Evidence) -> None:
    energy = (z**4 - x**4) / 4
    rate = sp.Matrix([energy]).jacobian([x, z]) * get_field(QUARTIC, x, z)
    evidence.identity("dH/dt = 0 along every solution.", rate[0], 0)
    run = QUARTIC.flow(State([1], [-1]), "0.4999995", digits=20)
    evidence.observe(
        "At t = 0.4999995 a 20-digit flow has x = -z = 1000, as the closed form does.",
        abs(run.f[-1][0] - 1000) < 1e-17 and abs(run.P[-1][0] + 1000) < 1e-17,
    )


@claim(
    "theorem-8",
    "Assumptions 9-11 give a unique continuous solution on all of [0, ∞).",
    expect="refuted",
    scope="any complete metric space, with either reading of Assumption 11",
    erratum="error",
    repair=_REPAIR,
    theorems=[state("Derivative(1/(1 - t), t=1) == (1/(1 - t))**2", "t < 1")],
    remark="The proof, whose heading says Theorem 1, extends a solution from ball to ball. The "
    "times that this gains can have a finite sum.",
)
def theorem_8(evidence: Evidence) -> Verdict:
    evidence.note("Let M = ℝ and Φₛ(x) = x + sx².")
    show_locally_regular(evidence, lambda x: sp.Matrix([x**2]), 1)
    evidence.note("So Assumptions 9-11 hold.")
    _show_blow_up(evidence, 1 / (1 - t), sp.S.One)
    k = sp.Symbol("k", positive=True, integer=True)
    evidence.identity(
        "The times that it takes to cross successive unit balls add up to 1.",
        sp.summation(1 / k - 1 / (k + 1), (k, 1, sp.oo)),
        1,
    )
    return evidence.refuted("Φₛ(x) = x + sx² on ℝ, from 1: x = 1/(1 - t)")


@claim(
    "theorem-8-corrected",
    f"Assumptions 9-11 give {MAXIMAL}",
    expect="supported",
    scope="Φₛ(x) = x + sx², from 1, where T = 1, and from -1, where T = ∞",
)
def theorem_8_corrected(evidence: Evidence) -> None:
    speed = SQUARE.arc(1 / (1 - t), 1) - 1 / (1 - t)
    evidence.confirm("From 1, the speed is unbounded by T = 1.", has_pole(speed, t, 1))
    solution = -1 / (1 + t)
    evidence.identity(
        "From -1, the speed is at most 1, and -1/(1 + t) is global.", solution.diff(t), solution**2
    )
    errors = [SQUARE.solve(-1.0, 9, steps)[-1] + 0.1 for steps in (256, 512, 1024)]
    show_order(evidence, "Composed arcs against it at t = 9", errors, 1)


@claim(
    "remark-2",
    "Assumption 3 can hold where the ambient normed space is not complete.",
    expect="undecided",
    scope="infinite-dimensional spaces",
)
def remark_2(evidence: Evidence) -> Verdict:
    reason = "Every normed space of finite dimension is complete, so no instance can be computed."
    return Verdict("undecided", steps=[reason])


def find_stopping_time(H: Hamiltonian, start: State, end: float) -> float:
    """Return the time at which the flow from `start` towards `end` stops."""
    try:
        H.flow(start, end, digits=8)
    except FlowError as error:
        return float(error.t)
    return float(end)
