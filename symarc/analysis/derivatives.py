"""The derivatives of the field along a direction, as programs that any arithmetic runs."""

from functools import cached_property, lru_cache

import sympy as sp

from symarc.numeric.evaluator import Evaluator
from symarc.numeric.lowering import lower_expressions
from symarc.numeric.program import Program
from symarc.symbolic.formula import Formula, check_derivative_size
from symarc.symbolic.functions import DEFINITIONS, DiracDelta
from symarc.symbolic.normal_form import build_total
from symarc.symbolic.operators import P, f
from symarc.symbolic.variations import compute_gradient, differentiate_along

# The names of further inputs. No parameter can have them, since they are not identifiers.
DIRECTION = "direction f", "direction P"
COVECTOR = "covector f", "covector P"
WEIGHT = "metric weight"


class FieldDerivatives:
    """Programs for the field F = (-∂₂H, ∂₁H) and its Jacobian J. Every output is pointwise.

    A direction v is the two inputs named in DIRECTION, and a covector u those in COVECTOR.
    With a scalar or pointwise `quantity` G, F is (w·G, 0) instead, whose norm (16) is max |G|.
    """

    def __init__(self, formula: Formula, quantity: sp.Expr | None = None) -> None:
        if quantity is None:
            self._rates = -formula.d2, formula.d1
        else:
            self._rates = sp.Symbol(WEIGHT) * quantity, sp.S.Zero
        self._symmetric = formula.declarations.symmetric
        self._vectors = formula.vectors | {*map(sp.Symbol, [*DIRECTION, *COVECTOR, WEIGHT])}
        # The rates of f and P, differentiated along the f of v, and then along the P of v.
        self.block_expressions = [
            _drop_null_impulses(
                differentiate_along(check_derivative_size(rate, x), x, sp.Symbol(v), self._vectors)
            )
            for x, v in zip((f, P), DIRECTION, strict=True)
            for rate in self._rates
        ]
        blocks = self.block_expressions
        self._products = blocks[0] + blocks[2], blocks[1] + blocks[3]

    @cached_property
    def field(self) -> Evaluator:
        """The two parts of F."""
        return Evaluator(self._rates, self._vectors, "the field", pointwise=True)

    @cached_property
    def blocks(self) -> Program:
        """The four `block_expressions`."""
        return lower_expressions(self.block_expressions, self._vectors, pointwise=True)

    @cached_property
    def product(self) -> Program:
        """The two parts of J·v."""
        return lower_expressions(self._products, self._vectors, pointwise=True)

    @cached_property
    def adjoint(self) -> Program:
        """The two parts of Jᵀ·u."""
        return self._lower_gradients(*map(sp.Symbol, DIRECTION))

    @cached_property
    def gradient(self) -> Program:
        """The gradients of u·J·v by f and by P."""
        return self._lower_gradients(f, P)

    def _lower_gradients(self, *variables: sp.Symbol) -> Program:
        terms = (sp.Symbol(u) * part for u, part in zip(COVECTOR, self._products, strict=True))
        pairing = build_total(sp.Add(*terms), self._vectors)
        gradients = (
            compute_gradient(check_derivative_size(pairing, x), x, self._vectors, self._symmetric)
            for x in variables
        )
        return lower_expressions(gradients, self._vectors, pointwise=True)


get_field_derivatives = lru_cache(maxsize=32)(FieldDerivatives)


def _drop_null_impulses(expr: sp.Expr) -> sp.Expr:
    """Remove each term g·DiracDelta(x) with g = 0 at x = 0, where the field is continuous."""

    def is_null(node: sp.Expr) -> bool:
        impulses = [x for x in node.args if isinstance(x, DiracDelta)] if node.is_Mul else []
        return any(
            _is_zero_at_switch(x, impulse.args[0]) for impulse in impulses for x in node.args
        )

    return expr.replace(is_null, lambda _: sp.S.Zero)


def _is_zero_at_switch(factor: sp.Expr, switch: sp.Expr) -> bool:
    """Return whether `factor` is continuous, and is 0 wherever `switch` is."""

    def select_branch(call: sp.Expr) -> sp.Expr:
        definition = DEFINITIONS[call.func]
        if definition.has_jump or not definition.branches:
            return call
        branches = definition.branches(*call.args)
        return branches.below if sp.cancel(branches.switch / switch).is_number else call

    base, exponent = factor.as_base_exp()
    base = base.replace(lambda node: node.func in DEFINITIONS, select_branch)
    return bool(exponent.is_positive and sp.cancel(base / switch).is_number)
