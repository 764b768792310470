"""Random rules on random terms. Whatever the verifier accepts is evaluated by independent code."""

import os
import random
import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
from scipy import special

from symarc.verifier.errors import CertificateError
from symarc.verifier.parser import parse_term
from symarc.verifier.records import Record
from symarc.verifier.rules import check_proof
from symarc.verifier.statements import Statement

TRIALS = int(os.environ.get("SYMARC_RULE_TRIALS", 60))
STATES = 60
NUMBER = r"(?<![\w.])(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
RANGES = {  # each kind, and how to draw it from a normal sample; weak bounds are attained
    "real": lambda x: np.round(2 * x, 1),
    "positive": np.exp,
    "{} != 0": np.sign,
    "nonnegative": lambda x: np.maximum(x, 0),
    "0 <= {} <= 1": lambda x: np.clip(x, 0, 1),
    "{} <= -1": lambda x: -1 - np.maximum(x, 0),
}
UNARY = [
    "exp",
    "log",
    "sqrt",
    "Abs",
    "sin",
    "cos",
    "atan",
    "erf",
    "tanh",
    "softplus",
    "sigmoid",
    "loggamma",
    "asin",
    "cosh",
]
CONSTANTS = ["0", "1", "2", "(-1)", "(1/2)", "(-3/2)", "pi"]
EXPONENTS = ["2", "3", "4", "(-1)", "(-2)", "(1/2)", "(3/2)", "(-1/2)", "0", "a"]


def draw_term(rng, leaves, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(leaves if rng.random() < 0.8 else CONSTANTS)
    x, y = (draw_term(rng, leaves, depth - 1) for _ in range(2))
    forms = [f"({x} + {y})", f"({x} - {y})", f"({x}*{y})", f"({x}/{y})"]
    forms += [f"({x}**{rng.choice(EXPONENTS)})"] * 2 + [f"{rng.choice(UNARY)}({x})"] * 3
    forms += [f"{rng.choice(['Max', 'Min'])}({x}, {y})"]
    if "f" in leaves:
        forms += [f"Total({x})", f"Expect({x})", f"Apply({rng.choice(['K', 'K.T'])}, {x})"]
    return rng.choice(forms)


def draw_states(rng, kinds):
    generator, n = np.random.default_rng(rng.getrandbits(32)), rng.choice([1, 2, 3])
    shapes = {"a": (STATES, 1), "b": (STATES, 1), "f": (STATES, n)}
    values = {name: RANGES[kinds[name]](generator.normal(size=shapes[name])) for name in shapes}
    masses = np.maximum(generator.normal(1, size=(STATES, n)), 0) + np.eye(n)[0]
    return values | {
        "P": masses / masses.sum(1, keepdims=True),
        "K": generator.random((n, n)) + 0.1,
    }


def evaluate(text, values):
    """Evaluate with NumPy. An undefined operation gives NaN, which every other one keeps."""
    ones = np.ones_like(values["P"])

    class Value:
        def __init__(self, x):
            self.x = np.asarray(x, dtype=float) * ones

    def lift(function):
        def call(*arguments):
            xs = [x.x if isinstance(x, Value) else x * ones for x in arguments]
            return Value(np.where(np.isnan(sum(xs)), np.nan, function(*xs)))

        return call

    operators = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "truediv": lambda x, y: np.where(y == 0, np.nan, x / y),
        "pow": lambda x, y: np.where((x == 0) & (y < 0), np.nan, x**y),
    }
    for name, function in operators.items():
        setattr(Value, f"__{name}__", lift(function))
        setattr(Value, f"__r{name}__", lift(lambda x, y, function=function: function(y, x)))
    Value.__neg__, Value.__pos__ = lift(np.negative), lift(np.positive)
    functions = {
        name: getattr(np, name)
        for name in ["exp", "sqrt", "sin", "cos", "atan", "asin", "tanh", "cosh"]
    }
    functions |= {
        "log": lambda x: np.log(np.where(x > 0, x, np.nan)),
        "loggamma": lambda x: special.gammaln(np.where(x > 0, x, np.nan)),
        "Abs": abs,
        "Max": np.maximum,
        "Min": np.minimum,
        "erf": special.erf,
        "sigmoid": special.expit,
        "softplus": lambda x: np.logaddexp(0, x),
        "Total": lambda x: x.sum(1, keepdims=True),
        "Expect": lambda x: (x * values["P"]).sum(1, keepdims=True),
        **{f"polygamma{k}": lambda x, k=k: special.polygamma(k, x) for k in range(5)},
    }
    names = {name: lift(function) for name, function in functions.items()}
    names |= {name: Value(x) for name, x in values.items() if name != "K"}
    names |= {"K": values["K"], "pi": np.pi, "Apply": lambda K, x: lift(lambda y: y @ K.T)(x)}
    with np.errstate(all="ignore"):
        return lift(lambda x: x)(
            eval(re.sub(NUMBER, r"Value(\g<0>)", text), names | {"Value": Value})
        ).x


def create_statement(rng, formula, question="relation"):
    kinds = {name: rng.choice([*RANGES]) for name in "abf"}
    declarations = {name: kind.format(name) for name, kind in kinds.items()}
    declarations |= {"P": "simplex", "K": "positive matrix"}
    fields = {"question": question, "formula": formula, "declarations": declarations}
    return Statement(fields), draw_states(rng, kinds)


def select_moderate(*arrays):
    """Floats say nothing where a value is huge, as next to a pole or after overflow."""
    return np.all([~(abs(x) > 1e6) for x in arrays], axis=0)


def test_normal_form_has_the_value_and_the_enclosure_of_its_term():
    rng, count = random.Random(0), 0
    for _ in range(6 * TRIALS):
        text = draw_term(rng, ["a", "b", "f", "P"], 3)
        statement, values = create_statement(rng, "0 >= 0")
        with suppress(CertificateError):
            term = parse_term(text, statement.base.symbols)
            polynomial, interval = (
                statement.context.normalise(term),
                statement.context.enclose(term),
            )
            actual, expected = evaluate(polynomial.term.text, values), evaluate(text, values)
            assert np.isnan(expected).mean() < 0.1, text  # rounding can reach a pole
            is_moderate = select_moderate(expected, actual) & ~np.isnan(expected + actual)
            is_close = np.isclose(actual, expected, rtol=1e-6, atol=1e-6)
            assert is_close[is_moderate].sum() >= 0.97 * is_moderate.sum(), (text, polynomial)
            lower, upper = (float(max(min(end, 1e300), -1e300)) for end in interval[:2])
            assert np.all(
                (lower - 1e-6 <= expected) & (expected <= upper + 1e-6), where=is_moderate
            ), text
            assert not interval.satisfies("!=") or np.mean(expected == 0) < 0.2, text
            count += 1
    assert count > 2 * TRIALS


def draw_sign_step(rng):
    """Return a term and a step whose conclusion it fits, so that only side conditions can fail."""
    leaves, rule = ["a", "b", "f", "P"], rng.choice(SIGN_RULES)
    term, function = draw_term(rng, leaves, 2), draw_term(rng, ["x", "x", "a"], 2)
    start, end = rng.choice(["0", "1", "b", "f"]), draw_term(rng, leaves, 1)
    conditions = rng.choice([[], ["x >= 0"], ["x > 0"], ["x <= 1"], ["x >= b"]])
    step = {"rule": rule, "variable": "x", "conditions": conditions, "function": function}

    def substitute_point(point):
        return re.sub(r"\bx\b", point, function)

    if rule == "taylor":
        step |= {
            "start": start,
            "end": end,
            "order": rng.choice([1, 2]),
            "strict": rng.random() < 0.3,
        }
        return f"{substitute_point(end)} - {substitute_point(start)}", step
    if rule == "limit":
        return substitute_point(end), step | {"start": end}
    if rule == "instance":
        return substitute_point(end), step | {"values": {"x": end}, "term": function}
    if rule == "summand":
        return f"Total({term}) - {term}", step | {"term": term}
    step |= {"symbols": rng.sample(leaves, 2), "weight": "P", "strict": rng.random() < 0.5}
    term = f"Expect({term})" if rule == "support" else term
    return term, step | {"term": draw_term(rng, ["a", "b"], 1) if rule == "cases" else term}


SIGN_RULES = ["evident", "cases", "instance", "summand", "taylor", "limit", "interior", "support"]


def test_accepted_sign_is_true():
    rng, counts = random.Random(1), Counter()
    for _ in range(12 * TRIALS):
        (term, step), relation = draw_sign_step(rng), rng.choice([">=", ">=", ">"])
        statement, values = create_statement(rng, f"{term} {relation} 0")
        with suppress(CertificateError):
            check_proof(statement.obligations[0].claim, statement.context, Record(step))
            result = evaluate(term, values)
            is_convention = step["rule"] == "interior" and "log" in term  # 0*log(0)
            assert is_convention or np.isnan(result).mean() < 0.1, (term, step)
            assert not np.any(result < -1e-7, where=select_moderate(result)), (term, step)
            assert relation == ">=" or np.mean(result == 0) < 0.05, (term, step)
            counts[step["rule"]] += 1
    assert min(counts[rule] for rule in SIGN_RULES) >= 1, counts


def draw_convexity_step(rng):
    rule = rng.choice(CONVEXITY_RULES)
    inner = f"Total({draw_term(rng, ['f', 'f', 'a'], rng.choice([0, 1, 2]))})"
    outer = rng.choice(
        ["exp({})", "{}**2", "{}**3", "-log({})", "Abs({})", "-sqrt({})", "-Abs({})", "1/{}"]
    )
    derivative = {"rule": "derivative", "direction": "v"}
    if rule == "zero_set":
        exponent = rng.choice(EXPONENTS)
        return f"{inner}**{exponent}", {
            "rule": rule,
            "base": inner,
            "exponent": exponent,
            "subproofs": [derivative],
        }
    if rule in ("evident", "derivative"):
        return outer.format(inner), {"rule": rule, "direction": "v"}
    direction, pieces = (
        rng.choice([0, 1, -1]),
        {"left": rng.choice(["x", "-x"]), "right": rng.choice(["x", "-x"])},
    )
    first = derivative if rule == "composition" else {"rule": rule, "point": "0", **pieces}
    step = {
        "rule": "composition",
        "variable": "x",
        "function": outer.format("x"),
        "argument": inner,
    }
    step |= {"monotonicity": direction, "conditions": rng.choice([[], ["x > 0"], ["x >= 0"]])}
    subproofs = [first, derivative, rng.choice([{}, derivative])]
    return outer.format(inner), step | {"subproofs": subproofs[: 3 if direction else 1]}


CONVEXITY_RULES = ["evident", "derivative", "composition", "piecewise", "zero_set"]


def test_accepted_convexity_satisfies_the_midpoint_inequality():
    rng, count = random.Random(2), 0
    for _ in range(8 * TRIALS):
        term, step = draw_convexity_step(rng)
        statement, values = create_statement(rng, f"-({term})", "concave_in_f")
        with suppress(CertificateError):
            obligation = statement.obligations[-1]
            check_proof(obligation.claim, obligation.context, Record(step))
            ends = values["f"], values["f"][::-1]
            a, b, middle = (evaluate(term, values | {"f": x}) for x in (*ends, sum(ends) / 2))
            assert np.isnan(a).mean() < 0.1, (term, step)
            assert not np.any(a + b - 2 * middle < -1e-6, where=select_moderate(a, b)), (term, step)
            count += 1
    assert count > TRIALS


@pytest.mark.parametrize("seed", range(3))
def test_parser_rejects_or_reads_back_damaged_text(seed):
    rng = random.Random(seed)
    symbols = create_statement(rng, "0 >= 0")[0].base.symbols
    pieces = [
        *"()+-*/,.=<>[]{}'\"#\\\n\0 _@%^~:;λ²",
        "**",
        "1e",
        "0x1",
        "1j",
        "True",
        "lambda",
        "K",
        "__import__",
        "\ud800",
    ]
    for _ in range(5 * TRIALS):
        text = draw_term(rng, ["a", "f"], 2)
        for _ in range(rng.choice([0, 1, 1, 3])):
            index = rng.randrange(len(text) + 1)
            text = text[:index] + rng.choice([*pieces, ""]) + text[index + rng.choice([0, 1]) :]
        with suppress(CertificateError):
            printed = parse_term(text, symbols).text
            values = draw_states(rng, dict.fromkeys("abf", "positive"))
            expected, actual = evaluate(text, values), evaluate(printed, values)
            assert np.allclose(actual, expected, equal_nan=True, atol=1e-6), (text, printed)
            assert parse_term(printed, symbols).names == parse_term(text, symbols).names
