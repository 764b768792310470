"""Terms evaluated in floats at many states at once. They guide searches and prove nothing."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce

import numpy as np
from flint import arb
from numpy.typing import NDArray
lazy from scipy import special

from symarc.verifier.components import compute_signs, evaluate_constants
from symarc.verifier.functions import DEFINITIONS
from symarc.verifier.parser import expand_definition
from symarc.verifier.polynomials import Polynomial
from symarc.verifier.terms import SUMS, Claim, Term

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]

EPSILON = 2.0**-52
_SIGN_TOLERANCE = 1e-8
_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "exp": np.exp,
    "log": np.log,
    "Abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "power": np.power,
    "Max": np.maximum,
    "Min": np.minimum,
    "sinh": np.sinh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "softplus": lambda x: np.logaddexp(0, x),
    "erf": lambda x: special.erf(x),
    "loggamma": lambda x: np.where(x > 0, special.gammaln(x), np.nan),
    "add": lambda *terms: reduce(np.add, terms),
    "multiply": lambda *factors: reduce(np.multiply, factors),
    "guard": lambda value, *rest: value + sum(0 * x.sum(-1, keepdims=True) for x in rest),
}


class Samples:
    """Values of symbols, with the state on the first axis and the point on the last.

    A matrix has the axes (state, row, column). Point k stands for `counts[..., k]` equal points.
    """

    def __init__(self, values: Mapping[str, Floats], counts: Floats) -> None:
        self.values, self.counts = values, counts
        self._values: dict[Term, Floats] = {}
        self._errors: dict[Term, Floats] = {}

    @property
    def size(self) -> int:
        return self.counts.shape[-1]

    def replace(self, name: str, value: Floats) -> Samples:
        return Samples({**self.values, name: value}, self.counts)

    def evaluate(self, term: Term) -> Floats:
        if (value := self._values.get(term)) is None:
            value = self._values[term] = self._evaluate_node(term)
        return value

    def estimate_error(self, term: Term) -> Floats:
        """Return a first-order bound on the rounding error of `evaluate(term)`."""
        if (error := self._errors.get(term)) is None:
            error = self._propagate_errors(term) + 2 * EPSILON * abs(self.evaluate(term))
            self._errors[term] = error
        return error

    def measure(self, polynomial: Polynomial) -> tuple[Floats, Floats]:
        """Return the values of `polynomial`, and the sums of the magnitudes of its terms."""
        term = polynomial.term
        parts = [self.evaluate(x) for x in (term.arguments if len(polynomial) > 1 else [term])]
        return reduce(np.add, parts), reduce(np.add, map(np.abs, parts))

    def get_signs(self, polynomial: Polynomial) -> set[int]:
        """Return the signs that `polynomial` takes beyond rounding error."""
        if _is_constant(polynomial.term):
            return {x for x in compute_signs([polynomial.term]) if x}
        values, scales = self.measure(polynomial)
        margins = _SIGN_TOLERANCE * scales + 1e-250
        signs = {sign for sign in (1, -1) if (sign * values > margins).any()}
        if len(signs) < 2:
            return signs
        margins = margins + 4 * self.estimate_error(polynomial.term)
        return {sign for sign in signs if (sign * values > margins).any()}

    def check_claims(self, claims: Sequence[Claim]) -> Mask:
        """Return whether each state satisfies `claims`, to within rounding error."""
        is_valid = np.ones(1, dtype=bool)
        for term, relation in claims:
            values = self.evaluate(term)
            if relation in (">", "!="):
                is_true = (values if relation == ">" else abs(values)) > self.estimate_error(term)
            else:
                margins = 4 * self.estimate_error(term)
                is_true = (values if relation == ">=" else -abs(values)) >= -margins
            is_valid = is_valid & is_true.all(axis=-1)
        return is_valid

    def _evaluate_node(self, term: Term) -> Floats:
        operator = term.operator
        if term.name:
            return self.values[term.name]
        if _is_constant(term):
            return np.full((1, 1), evaluate_constant(term))
        if operator in SUMS:
            return self._sum(term, self.evaluate(term.arguments[-1]))
        if operator in DEFINITIONS and operator not in _FUNCTIONS:
            return self.evaluate(expand_definition(term))
        values = _apply_function(operator, [self.evaluate(x) for x in term.arguments])
        return self._apply_zero_log_zero(term, values)

    def _apply_zero_log_zero(self, term: Term, values: Floats) -> Floats:
        """Put 0 in `values` where `term` is a product with the factors 0 and log(0)."""
        factors = term.arguments if term.operator == "multiply" else ()
        if any(x.operator == "log" for x in factors) and np.isnan(values).any():
            has_zero = reduce(np.logical_or, (self.evaluate(x) == 0 for x in factors))
            logarithms = (self.evaluate(x) == -np.inf for x in factors if x.operator == "log")
            return np.where(has_zero & reduce(np.logical_or, logarithms), 0, values)
        return values

    def _sum(self, term: Term, summand: Floats, is_absolute: bool = False) -> Floats:
        weighted = summand * self.counts
        if term.operator == "Total":
            return weighted @ np.ones((self.size, 1))
        matrix = self.values[min(term.arguments[0].names)]
        matrix = matrix if term.arguments[0].arguments else matrix.swapaxes(-1, -2)
        matrix = abs(matrix) if is_absolute else matrix
        return weighted @ matrix[0] if len(matrix) == 1 else (weighted[:, None] @ matrix)[:, 0]

    def _propagate_errors(self, term: Term) -> Floats:
        operator = term.operator
        if term.name or _is_constant(term):
            return np.zeros((1, 1))
        if operator in SUMS:
            return self._sum(term, self.estimate_error(term.arguments[-1]), is_absolute=True)
        if operator in DEFINITIONS and operator not in _FUNCTIONS:
            return self.estimate_error(expand_definition(term))
        if operator == "guard":
            return self.estimate_error(term.arguments[0])
        errors = [self.estimate_error(x) for x in term.arguments]
        if operator == "add":
            return reduce(np.add, errors)
        values = [self.evaluate(x) for x in term.arguments]
        if operator == "multiply":
            magnitude, error = abs(values[0]), errors[0]
            for value, other in zip(values[1:], errors[1:], strict=True):
                error = error * (abs(value) + other) + magnitude * other
                magnitude = magnitude * abs(value)
            return self._apply_zero_log_zero(term, error)
        # Each argument moves in turn. Underflow counts as an error too.
        total = np.full((1, 1), 1e-305)
        for index, argument in enumerate(term.arguments):
            if argument.operator != "number":
                moved = [*values[:index], values[index] + errors[index], *values[index + 1 :]]
                total = total + abs(_apply_function(operator, moved) - self.evaluate(term))
        return total


def to_float(number: float) -> float:
    return float(max(min(number, 1e308), -1e308))


def _is_constant(term: Term) -> bool:
    return not term.names and (
        not term.arguments or not term.is_pointwise and "Total" not in term.text
    )


@lru_cache(maxsize=4096)
def evaluate_constant(term: Term) -> float:
    """Evaluate in balls, since the parts of a constant may cancel."""
    if term.operator == "number":
        return to_float(term.value)
    return float(enclose_constant(term))


def _apply_function(name: str, arguments: list[Floats]) -> Floats:
    if name.startswith("polygamma"):
        return special.polygamma(int(name[-1]), np.where(arguments[0] > 0, arguments[0], np.nan))
    return _FUNCTIONS[name](*arguments)


def enclose_constant(term: Term) -> arb:
    """Return a ball with at least the accuracy of a float, unless the constant is about 0."""
    for bits in 128, 1024, 16384:
        (ball,) = evaluate_constants([term], bits)
        if ball.rel_accuracy_bits() > 53:
            break
    return ball
