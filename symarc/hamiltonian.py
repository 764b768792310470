"""The Hamiltonian: one formula, and everything that can be asked of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np
import sympy as sp

from symarc import limits
from symarc.aliases import FormulaLike, MatrixLike, NumberLike, Result, VectorLike
from symarc.errors import InputError, format_truncated
from symarc.io.files import PathLike
from symarc.numeric.evaluator import Evaluator
from symarc.settings import use_numpy_defaults_in_methods
from symarc.states.arc import compute_arc_end
from symarc.states.domain_checks import validate_field_inputs, validate_inputs
from symarc.states.state import State
from symarc.states.weights import WeightLike
from symarc.symbolic.definition import to_public_form
from symarc.symbolic.finite import FiniteHamiltonian
from symarc.symbolic.formula import Formula
from symarc.symbolic.normal_form import to_display_form
from symarc.symbolic.operators import P, f
from symarc.symbolic.parser import resolve
from symarc.symbolic.term_order import order_positive_first
from symarc.validation import validate_digits, validate_instance
lazy from symarc.analysis.equilibrium import Equilibrium, find_equilibrium
lazy from symarc.analysis.lipschitz import LipschitzBound, bound_lipschitz_constant
lazy from symarc.decide.questions import decide_question, decide_rate
lazy from symarc.decide.verdict import Verdict
lazy from symarc.flow.integrate import integrate
lazy from symarc.flow.schemes import euler, splitting
lazy from symarc.flow.trajectory import Trajectory

type Declaration = NumberLike | VectorLike | MatrixLike | sp.Basic | Sequence[sp.Basic]
type Times = NumberLike | VectorLike

_MAX_DISPLAYED_ENTRY_COUNT = 400


class QuestionOptions(TypedDict, total=False):
    seconds: float


@use_numpy_defaults_in_methods
class Hamiltonian:
    """A function H(f, P) of a negative log-likelihood f and a measure P on a finite set.

    Args:
        formula: H as text, or as a SymPy expression in `symarc.f` and `symarc.P`.
        **declarations: The kind or value of each name, such as `beta="positive"`, `beta=2` or
            `f="0 <= f <= 1"`. By default f is real and P is on the simplex. `assumptions` takes
            one relation, or a list of them, that narrows the domain. With f and P both real,
            H is the paper's general H(x, z). An undeclared t is the time.

    >>> H = Hamiltonian("-log(Expect(exp(-beta*f)))/beta - Expect(f)", beta="positive")
    >>> H.d1
    P*exp(-beta*f)/Expect(exp(-beta*f)) - P
    """

    def __init__(self, formula: FormulaLike, /, **declarations: Declaration) -> None:
        self.formula = Formula.read(formula, declarations)
        # Results are returned in the caller's own symbols, whatever assumptions those carry.
        given = formula.free_symbols if isinstance(formula, sp.Basic) else ()
        symbols = {
            resolve(symbol.name, self.formula.declarations.names): symbol for symbol in given
        }
        self._symbols = {x: symbol for x, symbol in symbols.items() if x not in (symbol, f, P)}

    @classmethod
    def of(cls, formula: Formula, symbols: dict[sp.Symbol, sp.Symbol] | None = None) -> Hamiltonian:
        """Return the Hamiltonian of a run's `formula`. `symbols` replaces symbols in results.

        >>> Hamiltonian.of(Hamiltonian("Expect(f)").formula)
        Hamiltonian('Expect(f)', f='real', P='simplex')
        """
        H = cls.__new__(cls)
        H.formula, H._symbols = formula, symbols or {}
        return H

    def __reduce__(self) -> tuple[object, ...]:
        return Hamiltonian.of, (self.formula, self._symbols)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Hamiltonian):
            return NotImplemented
        return self.formula.text == other.formula.text and (
            self.formula.declarations.to_keywords() == other.formula.declarations.to_keywords()
        )

    def __hash__(self) -> int:
        return hash(self.formula.source)

    def __repr__(self) -> str:
        keywords = self.formula.declarations.to_keywords()
        listed = "".join(f", {name}={_format_declaration(spec)}" for name, spec in keywords.items())
        return f"Hamiltonian({self.formula.text!r}{listed})"

    def _repr_latex_(self) -> str:
        return f"$H(f, P) = {sp.latex(self.expr)}$"

    @property
    def expr(self) -> sp.Expr:
        """H as written, with the values of its scalars."""
        return to_public_form(self.formula.expr, self._symbols)

    @property
    def d1(self) -> sp.Expr:
        """∂₁H, the first variation in f (Definition 3)."""
        return self._to_user_expression(self.formula.d1)

    @property
    def d2(self) -> sp.Expr:
        """∂₂H of the formula as written. On the simplex, H fixes it only up to a constant."""
        return self._to_user_expression(self.formula.d2)

    def second_variation(
        self, first: str | sp.Symbol = "f", second: str | sp.Symbol | None = None
    ) -> sp.Expr:
        """Differentiate twice along v: by `first`, which is "f" or "P", and then by `second`.

        `second` is `first` by default. If it is the other variable, it moves along u.

        >>> Hamiltonian("Expect(f**2)").second_variation("f")
        2*Expect(v**2)
        """
        names = [str(first), str(first if second is None else second)]
        if not set(names) <= {"f", "P"}:
            raise InputError(f'cannot vary {format_truncated(names)}; give "f" or "P"')
        return self._to_user_expression(self.formula.second_variation(*map(sp.Symbol, names)))

    def subs(self, /, **values: Declaration) -> Hamiltonian:
        """Return this Hamiltonian with `values`, or narrower kinds, for some of its parameters.

        >>> Hamiltonian("c*Expect(f)", c="positive").subs(c="1/2").d1
        P/2
        """
        return Hamiltonian.of(self.formula.with_values(values), self._symbols)

    def on(self, n: int) -> FiniteHamiltonian:
        """Write out H, its variations and its conditions for `n` points, as plain SymPy.

        >>> Hamiltonian("Expect(f)").on(2).expr
        P1*f1 + P2*f2
        """
        return FiniteHamiltonian(self.formula, n, self._symbols)

    def __call__(
        self, state: State, digits: int | None = None, *, t: NumberLike | None = None
    ) -> Result:
        """Return the energy at `state` and time `t`: in float64, or to `digits` significant digits.

        >>> Hamiltonian("Expect(f)/3")(State([1, 3]), digits=20)
        mpf('0.666666666666666666667')
        """
        if t is not None:
            return Hamiltonian.of(self.formula.fix_time(t))(state, digits)
        digits = validate_digits(digits, limits.DIGITS)
        return self._energy.evaluate(validate_inputs(self.formula, state), state.n, digits)[0]

    def field(
        self, state: State, digits: int | None = None, *, t: NumberLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rates (-∂₂H, ∂₁H) at `state` and time `t`: in float64, or to `digits`.

        >>> Hamiltonian("Expect(f)").field(State([1, 3]))
        (array([-1., -3.]), array([0.5, 0.5]))
        """
        if t is not None:
            return Hamiltonian.of(self.formula.fix_time(t)).field(state, digits)
        digits = validate_digits(digits, limits.DIGITS)
        columns = validate_field_inputs(self.formula, state)
        f_rate, P_rate = self._field.evaluate(columns, state.n, digits)
        return f_rate, P_rate

    def arc(self, state: State, s: NumberLike, digits: int | None = None) -> State:
        """Return Φₛ(state) = state + s·(-∂₂H, ∂₁H), for `s` in [0, 1] (Definition 5).

        Its entries are float64, or have `digits` significant digits.

        >>> Hamiltonian("Expect(f)", P="positive").arc(State([2], [1]), "1/2")
        State([1.0], [1.5])
        """
        validate_field_inputs(self.formula, state)
        return compute_arc_end(self.formula, state, s, validate_digits(digits, limits.DIGITS))

    def flow(
        self,
        state: State,
        t: Times,
        digits: int | None = None,
        certify: bool = False,
        *,
        until: str | sp.Basic | None = None,
        wrt: str | sp.Symbol | None = None,
        max_steps: int = limits.STEPS,
        progress: bool | None = None,
        checkpoint: PathLike | None = None,
    ) -> Trajectory:
        """Solve (ḟ, Ṗ) = (-∂₂H, ∂₁H), which is equation (11).

        Args:
            state: The state at time 0.
            t: A list of times in order, of either sign; or one time, which means [0, t].
            digits: The significant digits of the result. Without it, the result is float64.
            certify: Whether to prove bounds on the errors. Alone, it means 15 digits.
            until: A relation between scalars, such as "Total(P**2) >= 1/2". The run ends at the
                first time at which it holds; `run.event_occurred` tells whether it did.
            wrt: A scalar parameter, "f" or "P". The run then has the derivatives by it, or by
                the initial state, as `f_sensitivity` and `P_sensitivity`.
            max_steps: The number of steps after which the flow raises a FlowError.
            progress: Whether to show a bar. By default, long runs in a terminal have one.
            checkpoint: A file that records the steps, and from which the same call resumes.

        >>> Hamiltonian("-Expect(f)", P="positive").flow(State([1], [1]), 1, digits=20).f[-1][0]
        mpf('2.71828182845904523536')
        >>> H = Hamiltonian("-c*Expect(f)", P="positive", c=1)
        >>> H.flow(State([1], [1]), 5, digits=20, until="Total(f) >= 2").t[-1]
        mpf('0.693147180559945309417')
        >>> H.flow(State([1], [1]), 2, wrt="c").f_sensitivity[-1].round(6)
        array([14.778112])
        """
        options = digits, certify, max_steps, progress, checkpoint, until, wrt
        return integrate(Trajectory, self.formula, state, t, *options)

    def euler(
        self, state: State, t: Times, step: NumberLike, digits: int | None = None
    ) -> Trajectory:
        """Iterate the paper's scheme (12), x ← Φ_step(x), from `state` to the times `t`.

        It is of first order, and does not conserve H. `digits`, and the 1e-9 of float64, refer to
        the scheme's iterates and not to the flow.

        >>> Hamiltonian("-Expect(f)", P="positive").euler(State([1], [1]), 1, step=0.5).f[-1]
        array([2.25])
        """
        return euler(Trajectory, self.formula, state, t, step, digits)

    def splitting(
        self, state: State, t: Times, step: NumberLike, digits: int | None = None
    ) -> Trajectory:
        """Iterate an explicit, symplectic, second-order scheme for the minimum free energy.

        It composes the exact flows of -⟨f, P⟩ and -log Z, so it keeps mass and signs at any
        `step`. The other parameters are those of `euler`.

        >>> H = Hamiltonian("-log(Expect(exp(-f))) - Expect(f)")
        >>> H.splitting(State([2, 1]), 1, step=0.001).P[-1].round(3)
        array([0.292, 0.708])
        """
        return splitting(Trajectory, self.formula, state, t, step, digits)

    def bound_lipschitz_constant(
        self,
        centre: State,
        radius: NumberLike = 1,
        weight: WeightLike = None,
        tolerance: NumberLike = 0.05,
        seconds: NumberLike = 8,
    ) -> LipschitzBound:
        """Prove bounds on the best K of inequality (13), in a ball and within the domain.

        Args:
            centre: The centre of the ball.
            radius: Its radius in the metric (16).
            weight: The w ≥ 1 of that metric: a list, a number or a formula in theta. By default, 1.
            tolerance: The bounds are refined until upper ≤ (1 + tolerance)·lower.
            seconds: The processor time after which the bounds are returned as they are.

        >>> H = Hamiltonian("-log(Expect(exp(-f))) - Expect(f)")
        >>> bound = H.bound_lipschitz_constant(State([2, 1, "1/2"]), radius=0.1)
        >>> round(bound.lower, 2), bound.upper < 1.92, bound.converged
        (1.82, True, True)
        """
        return bound_lipschitz_constant(self.formula, centre, radius, weight, tolerance, seconds)

    def find_equilibrium(self, initial_state: State, digits: int | None = None) -> Equilibrium:
        """Find an isolated equilibrium by Newton's method, and prove its digits and its spectrum.

        Where a constant in f does not matter, it solves modulo that constant and keeps f[0].

        Args:
            initial_state: Where the iteration starts.
            digits: The significant digits of the result. Without it, the result is float64.

        Raises:
            EquilibriumError: If no isolated equilibrium is proved. Its `reason` says why.

        >>> H = Hamiltonian("Total(P**2/2 - cos(f))", P="real")
        >>> equilibrium = H.find_equilibrium(State([3], [0]), digits=20)
        >>> equilibrium.f[0], equilibrium.stability
        (mpf('3.14159265358979323846'), 'saddle')
        """
        digits = validate_digits(digits, limits.EQUILIBRIUM_DIGITS)
        return find_equilibrium(self.formula, initial_state, digits)

    def concave_in_f(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether H(·, P) is concave on the declared domain of f.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-Expect(f**2)").concave_in_f().status
        'proved'
        """
        return decide_question("concave_in_f", self.formula, n, options)

    def convex_in_P(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether H(f, ·) is convex on the declared domain of P.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-Total(P**2)").convex_in_P().status
        'refuted'
        """
        return decide_question("convex_in_P", self.formula, n, options)

    def saddle(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether H is concave in f and convex in P.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("Total(P**2 - f**2)").saddle().status
        'proved'
        """
        return decide_question("saddle", self.formula, n, options)

    def stays_in_domain(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether every step Φₛ stays in the domain (Definition 4).

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("Expect(f)").stays_in_domain().status
        'refuted'
        """
        return decide_question("stays_in_domain", self.formula, n, options)

    def compatible(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether H is saddle and stays in its domain (Definition 4).

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-log(Expect(exp(-f))) - Expect(f)").compatible().status
        'proved'
        """
        return decide_question("compatible", self.formula, n, options)

    def conserves_energy(self, n: int | None = None, **options: Unpack[QuestionOptions]) -> Verdict:
        """Decide whether ⟨∂₁H, ḟ⟩ + ⟨∂₂H, Ṗ⟩ = 0, and where the field exists.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("Expect(f)").conserves_energy().status
        'proved'
        """
        return decide_question("conserves_energy", self.formula, n, options)

    def prove_conserved(
        self, G: str | sp.Expr, n: int | None = None, **options: Unpack[QuestionOptions]
    ) -> Verdict:
        """Decide whether dG/dt = 0 at every state, for a scalar or pointwise formula `G`.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-Expect((f - Expect(f))**2)/2").prove_conserved("Total(P)").status
        'proved'
        """
        return decide_rate("conserved", self.formula, G, n, options)

    def prove_nonincreasing(
        self, G: str | sp.Expr, n: int | None = None, **options: Unpack[QuestionOptions]
    ) -> Verdict:
        """Decide whether dG/dt ≤ 0 at every state, for a scalar or pointwise formula `G`.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-Expect((f - Expect(f))**2)/2").prove_nonincreasing("Expect(f)").status
        'proved'
        """
        return decide_rate("nonincreasing", self.formula, G, n, options)

    def prove_nondecreasing(
        self, G: str | sp.Expr, n: int | None = None, **options: Unpack[QuestionOptions]
    ) -> Verdict:
        """Decide whether dG/dt ≥ 0 at every state, for a scalar or pointwise formula `G`.

        The verdict is for `n` points, or for every n, and takes at most `seconds` of work.

        >>> Hamiltonian("-Expect((f - Expect(f))**2)/2").prove_nondecreasing("-Expect(f)").status
        'proved'
        """
        return decide_rate("nondecreasing", self.formula, G, n, options)

    @cached_property
    def _energy(self) -> Evaluator:
        return Evaluator([self.formula.normal], self.formula.vectors, "H")

    @cached_property
    def _field(self) -> Evaluator:
        rates = [-self.formula.d2, self.formula.d1]
        return Evaluator(rates, self.formula.vectors, "the field", pointwise=True)

    def _to_user_expression(self, expr: sp.Expr) -> sp.Expr:
        return order_positive_first(to_public_form(to_display_form(expr), self._symbols))


def _format_declaration(spec: str | list[str] | list[list[str]]) -> str:
    return (
        repr(spec)
        if np.size(spec) <= _MAX_DISPLAYED_ENTRY_COUNT
        else f"<{' × '.join(map(str, np.shape(spec)))} values>"
    )


def validate_hamiltonian(H: object) -> Hamiltonian:
    return validate_instance(H, Hamiltonian, "Hamiltonian(formula)")
