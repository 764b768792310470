"""A power whose exponent is a vector with integer entries, where its base may have any sign."""

import sympy as sp

from symarc.symbolic.functions import Abs, Heaviside


class VectorPower(sp.Function):
    """The derivative of order m of base**k by its base. It is 0 for an integer 0 <= k < m.

    The arguments are (base, k, m, low, high, gap). The integer entries of k are in [low, high].
    At the others |sin(πk)| is at least twice `gap`, which is 0 if there are none.
    """

    nargs = 6

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        base, exponent, order, *exponent_range = self.args
        return VectorPower(base, exponent, order + 1, *exponent_range)

    def to_power(self) -> sp.Expr:
        base, exponent, order, *_ = self.args
        return sp.Mul(*(exponent - j for j in range(order))) * base ** (exponent - order)

    def build_integer_mask(self) -> sp.Expr:
        """Return 1 where k is an integer, and else 0. No rounding of k reaches its jump."""
        exponent, gap = self.args[1], self.args[5]
        return Heaviside(gap - Abs(sp.sin(sp.pi * exponent))) if gap else sp.S.One

    def build_real_power(self) -> tuple[sp.Expr, sp.Expr]:
        """Return the base and k - m where k is no integer, and 1 for both elsewhere."""
        (base, exponent, order, *_), mask = self.args, self.build_integer_mask()
        return (1 - mask) * base + mask, (1 - mask) * (exponent - order) + mask
