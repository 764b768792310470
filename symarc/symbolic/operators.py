"""The pointwise symbols f and P, and the operators that sum over Θ."""

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from sympy.core.function import AppliedUndef
from sympy.printing.printer import Printer

from symarc.errors import InputError, format_truncated

# No assumptions: the declared domain is the only source of facts about a symbol.
f = sp.Symbol("f")
P = sp.Symbol("P")


class Operator(AppliedUndef):
    """A function of a whole vector, which SymPy must not treat as a function of one number.

    SymPy makes no assumption about an `AppliedUndef`: it has no value, sign or limit.
    """

    _diff_wrt = False
    implementation: str  # the function that `lambdify` imports

    def __new__(cls, *args: sp.Expr, **options: bool) -> sp.Expr:
        for argument in args:
            if isinstance(argument, str):  # SymPy would execute it
                raise InputError(
                    f"{cls.__name__} takes SymPy expressions, not the text "
                    f"{format_truncated(argument)}; give the whole formula as text instead"
                )
        return super().__new__(cls, *args, **options)

    @property
    def name(self) -> str:
        return type(self).__name__

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        """Stay unevaluated, unless a subclass is linear."""

    def _eval_evalf(self, prec: int) -> None:
        """Stay unevaluated: even Total(1) depends on n."""

    def _eval_is_meromorphic(self, x: sp.Symbol, a: sp.Expr) -> None:
        """Unknown, which keeps `limit` from dividing by a leading coefficient."""

    def _eval_nseries(self, x: sp.Symbol, *args: object, **options: object) -> sp.Expr:
        # SymPy takes each coefficient for nonzero, but log(Expect(1)) is 0 on the simplex.
        raise sp.PoleError(f"{self} has no expansion for every n; use H.on(n).expr, or diff")

    _eval_as_leading_term = _eval_nseries

    def _numpycode(self, printer: Printer) -> str:
        args = ", ".join(map(printer._print, self.args))
        return f"{printer._module_format(self.implementation)}({args})"

    _pythoncode = _mpmathcode = _numpycode


class LinearOperator(Operator):
    """An operator that is linear in its argument at `operand_index`."""

    operand_index = 0

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        """Differentiate under the sum by a scalar. By f or P, that would sum the gradient."""
        before, (operand, *after) = self.args[: self.operand_index], self.args[self.operand_index :]
        if symbol.name in ("f", "P") or sp.Tuple(*before, *after).has(symbol):
            return None
        coefficient, derivative = operand.diff(symbol).as_coeff_Mul()
        return coefficient * self.func(*before, derivative, *after)


class Total(LinearOperator):
    """Total(g) = Σᵢ gᵢ, for a pointwise SymPy expression `g`.

    >>> Total(f**2)
    Total(f**2)
    """

    nargs = 1
    implementation = f"{__name__}.sum_products"

    @classmethod
    def eval(cls, summand: sp.Expr) -> sp.Expr | None:
        return summand if summand == 0 else None

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        body = printer._print(self.args[0])
        return _attach_exponent(rf"\operatorname{{\Sigma}}\left[{body}\right]", exp)


class Expect(LinearOperator):
    """Expect(g) = Σᵢ gᵢPᵢ, the pairing ⟨g, P⟩ of equation (15), for a SymPy expression `g`.

    P is a second argument that is not printed, so that substitution reaches it.

    >>> Expect(f).subs(P, sp.Symbol("q"))
    Total(f*q)
    """

    nargs = 2
    implementation = Total.implementation

    def __new__(cls, integrand: sp.Expr, measure: sp.Expr = P, **options: bool) -> sp.Expr:
        return super().__new__(cls, integrand, measure, **options)

    @classmethod
    def eval(cls, integrand: sp.Expr, measure: sp.Expr) -> sp.Expr | None:
        return None if measure == P and integrand != 0 else Total(integrand * measure)

    def _sympystr(self, printer: Printer) -> str:
        return f"Expect({printer._print(self.args[0])})"

    def _pretty(self, printer: Printer) -> object:
        return printer._print(sp.Function("Expect")(self.args[0]))

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        return _attach_exponent(rf"\mathbb{{E}}_P\left[{printer._print(self.args[0])}\right]", exp)


class Apply(LinearOperator):
    """Apply(K, g) is the vector Σⱼ Kᵢⱼgⱼ, for a matrix symbol `K` and a pointwise expression `g`.

    >>> Apply(sp.Symbol("K"), P)
    Apply(K, P)
    """

    nargs = 2
    operand_index = 1
    implementation = f"{__name__}.apply_matrix"

    def _latex(self, printer: Printer, exp: str | None = None) -> str:
        matrix, vector = map(printer._print, self.args)
        return _attach_exponent(rf"{matrix}\left[{vector}\right]", exp)


class Transposed(Operator):
    """The transpose of a matrix inside Apply; in text, K.T."""

    nargs = 1
    implementation = "numpy.matrix_transpose"

    @classmethod
    def eval(cls, matrix: sp.Expr) -> sp.Expr | None:
        return matrix.args[0] if isinstance(matrix, Transposed) else None

    def _sympystr(self, printer: Printer) -> str:
        return f"{printer._print(self.args[0])}.T"

    def _latex(self, printer: Printer) -> str:
        return rf"{{{printer._print(self.args[0])}}}^{{\top}}"


def sum_products(summand: ArrayLike, measure: ArrayLike = 1) -> ArrayLike:
    terms = np.multiply(summand, measure)
    if np.ndim(terms) == 0:
        raise InputError("a sum of a scalar depends on n; pass arrays, or use H.on(n).expr")
    return np.sum(terms, axis=-1)


def apply_matrix(matrix: ArrayLike, operand: ArrayLike) -> ArrayLike:
    return np.matvec(matrix, np.broadcast_to(operand, np.shape(matrix)[-1:]))


def get_applied_matrix(node: Apply) -> tuple[sp.Symbol, bool]:
    """Return the matrix that `node` applies, and whether it is transposed."""
    matrix = node.args[0]
    return (matrix.args[0], True) if isinstance(matrix, Transposed) else (matrix, False)


def _attach_exponent(body: str, exponent: str | None) -> str:
    return body if exponent is None else f"{{{body}}}^{{{exponent}}}"


def Var(g: sp.Expr) -> sp.Expr:
    """Return the variance under P of a pointwise SymPy expression `g`.

    >>> Var(f)
    -Expect(f)**2 + Expect(f**2)
    """
    return Cov(g, g)


def Cov(g: sp.Expr, h: sp.Expr) -> sp.Expr:
    """Return the covariance under P of two pointwise SymPy expressions `g` and `h`.

    >>> Cov(f, sp.log(P))
    -Expect(f)*Expect(log(P)) + Expect(f*log(P))
    """
    return -Expect(g) * Expect(h) + Expect(g * h)


def KL(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    """Return Σᵢ aᵢ·log(aᵢ/bᵢ), for two pointwise SymPy expressions `a` and `b`.

    >>> KL(P, sp.Symbol("q"))
    Total(P*log(P/q))
    """
    return Total(a * sp.log(a / b))
