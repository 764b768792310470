"""An oracle that shares no code with the engine: it reads the formula as written, and no more."""

import re

import mpmath
import numpy as np
import pytest
import sympy as sp

from symarc import Apply, Expect, Total

MP = mpmath.MPContext()
MP.dps = 1000  # terms as large as floats allow may cancel
_NUMPY = {"atan": "arctan", "asinh": "arcsinh"}


def evaluate_node(node, values, function, number):
    """Arrays have the axes (state, point), and matrices (state, row, column)."""

    def evaluate_child(x):
        return evaluate_node(x, values, function, number)

    if node.is_Symbol:
        return values[node.name]
    if node.is_Atom:
        return np.array([[number(node)]])
    if isinstance(node, Total | Expect):
        weights = values["P"] if isinstance(node, Expect) else np.ones(values["P"].shape, dtype=int)
        return (evaluate_child(node.args[0]) * weights).sum(axis=1, keepdims=True)
    if isinstance(node, Apply):
        matrix = node.args[0]
        rows = (
            evaluate_child(matrix)
            if matrix.is_Symbol
            else evaluate_child(matrix.args[0]).swapaxes(1, 2)
        )
        return (rows * evaluate_child(node.args[1])[:, None, :]).sum(axis=2)
    args = [evaluate_child(argument) for argument in node.args]
    if node.is_Add:
        return sum(args[1:], args[0])
    if node.is_Mul:
        return np.prod(np.broadcast_arrays(*args), axis=0)
    if node.is_Pow:
        return args[0] ** (int(node.exp) if node.exp.is_Integer else args[1])
    return function(type(node).__name__)(args[0])


def evaluate_floats(expr, values):
    with np.errstate(all="ignore"):
        return evaluate_node(expr, values, lambda name: getattr(np, _NUMPY.get(name, name)), float)


def evaluate_mpmath(expr, values):
    def function(name):
        return np.frompyfunc(getattr(MP, name), 1, 1)

    return evaluate_node(
        expr, values, function, lambda x: MP.mpf(sp.Float(x.evalf(1010), 1010)._mpf_)
    )


def evaluate_sympy(expr, values):
    return evaluate_node(
        expr, values, lambda name: np.frompyfunc(getattr(sp, name), 1, 1), lambda x: x
    )


class Oracle:
    def check(self, H, question, verdict, seed=0):
        """Confirm a witness, or search for a counterexample to a proof or a condition."""
        if verdict.status == "refuted":
            self.confirm_witness(H, verdict.witness)
        if verdict.status == "proved" or verdict.condition is not None:
            scope = verdict.condition_scope or verdict.scope
            given = re.match(r"n = (\d+)", scope)
            sizes = [int(given[1])] if given else [1, 2, 3, 9]["n >= 2" in scope :]
            for size in sizes:
                self.search_counterexample(
                    H, question, size, verdict.condition, np.random.default_rng(seed)
                )

    def confirm_witness(self, H, witness):
        """By SymPy's own differentiation of the formula written out."""
        declared = H.subs(**witness.parameters).formula.declarations  # checks the kinds
        values = {"f": np.array([witness.f]), "P": np.array([witness.P])}
        for name, parameter in declared.parameters.items():
            if parameter.value is not None:
                given = parameter.value.exact if parameter.rank else [parameter.value]
                values[name] = np.array([given])
        assert all(x.is_Rational for x in witness.f + witness.P)
        assert declared.P != "simplex" or (sum(witness.P) == 1 and min(witness.P) >= 0)
        assert declared.P != "positive" or min(witness.P) > 0
        bounds = None
        if declared.f_bound is not None:
            bounds = np.broadcast_to(evaluate_sympy(declared.f_bound, values), (1, witness.n))[0]
            assert all(x >= bound for x, bound in zip(witness.f, bounds, strict=True))
            assert declared.f != "positive" or min(witness.f) > 0
        t = sp.Symbol("t")
        # SymPy can take minutes over the sign of a cosh.
        source = H.formula.source.rewrite([sp.cosh, sp.sinh, sp.tanh], sp.exp)

        def compute_derivative(name, direction, order=1):
            moved = {**values, name: values[name] + np.array([direction]) * t}
            line = sp.sympify(evaluate_sympy(source, moved)[0, 0])
            assert line.subs(t, 0).evalf(30).is_real
            return line.diff(t, order).subs(t, 0)

        def get_sign(x):
            number = x.evalf(15, maxn=3000)
            if number.is_Float and number._prec > 30:  # SymPy guarantees these bits
                return sp.sign(number)
            assert sp.expand(x) == 0
            return 0

        unit = [int(i == witness.index) for i in range(witness.n)]
        if witness.condition == "concave in f":
            assert get_sign(compute_derivative("f", witness.direction, 2)) == 1
        elif witness.condition == "convex in P":
            assert declared.P != "simplex" or sum(witness.direction) == 0
            assert get_sign(compute_derivative("P", witness.direction, 2)) == -1
        elif witness.condition == "mass":
            assert (
                declared.P == "simplex" and get_sign(compute_derivative("f", [1] * witness.n)) != 0
            )
        elif witness.condition == "sign of P":
            after = witness.P[witness.index] + compute_derivative("f", unit)
            assert get_sign(after) in {"simplex": [-1], "positive": [-1, 0]}[declared.P]
        else:
            assert witness.condition == "bound on f"
            after = witness.f[witness.index] - compute_derivative("P", unit) - bounds[witness.index]
            assert get_sign(after) in ([-1, 0] if declared.f == "positive" else [-1])

    def search_counterexample(self, H, question, n, condition, random, states=400):
        """Minimise the margins of chords and steps in floats, and recompute the least in mpmath."""
        declared, expr = H.formula.declarations, H.formula.expr
        compute_margin = {
            "concave_in_f": _make_chord_margin("f", -1),
            "convex_in_P": _make_chord_margin("P", 1),
        }.get(question, _compute_step_margin)
        free = {
            name: random.normal(size=(2, states, *shape))
            * random.choice([0.3, 1, 4], (states, 1, 1))
            for name, shape in _get_shapes(declared, n).items()
        }
        for spread in 0.5, 0.2, 0.05, None:
            with np.errstate(all="ignore"):
                values = _map_to_domain(declared, free, evaluate_floats)
                scores = compute_margin(declared, expr, values, evaluate_floats, 1e-20j)
            scores = np.where(_satisfies_condition(condition, values, states), scores, np.inf)
            worst = np.argsort(np.nan_to_num(scores, nan=1e-9), kind="stable")[:20]
            for row in [row for row in worst[:2] if scores[row] < -1e-9] + [
                *np.flatnonzero(np.isnan(scores))[:1]
            ]:
                one = {name: np.frompyfunc(MP.mpf, 1, 1)(x[:, [row]]) for name, x in free.items()}
                if _is_moderate(expr, declared, {k: x[[row]] for k, x in values.items()}):
                    precise = _map_to_domain(declared, one, evaluate_mpmath)
                    (score,) = compute_margin(
                        declared, expr, precise, evaluate_mpmath, MP.mpc(0, "1e-450")
                    )
                    assert abs(score.imag) < 1e-25 and score.real > -1e-25, (
                        H,
                        question,
                        precise,
                        score,
                    )
            if spread:
                parents = random.choice(worst, states)
                free = {
                    k: x[:, parents] + spread * random.normal(size=x.shape) for k, x in free.items()
                }


def _is_moderate(expr, declared, values):
    """mpmath would not return from exp(exp(exp(100))), and would round 1 - exp(-5000) to 1."""
    if declared.P != "real" and not all((values[x] > 0).all() for x in ("P", "P'")):
        return False
    growing = expr.atoms(sp.exp, sp.cosh, sp.sinh, sp.tanh, sp.sin, sp.cos)
    ends = values, {**values, "f": values["f'"], "P": values["P'"]}
    sizes = [evaluate_floats(node.args[0], end) for node in growing for end in ends]
    return not any((abs(size) > 600).any() for size in sizes)


def _get_shapes(declared, n):
    shapes = {"f": (1, n), "P": (1, n), "length": (1, 1)}
    for name, parameter in declared.parameters.items():
        if parameter.value is None:
            shapes[name] = [(1, 1), (1, n), (n, n)][parameter.rank]
    return shapes


def _map_to_domain(declared, free, evaluate):
    """Values in the domain, with a second f and P under the names f' and P'."""
    exp = np.exp if evaluate is evaluate_floats else np.frompyfunc(MP.exp, 1, 1)

    def map_to_kind(kind, x):
        if kind in ("simplex", "probability"):
            return exp(x) / exp(x).sum(axis=-1, keepdims=True)
        if kind == "psd matrix":
            return x @ x.swapaxes(1, 2)
        return (
            x * (1 + abs(x))
            if kind in ("real", "vector", "matrix")
            else exp(x) + (kind == "weight")
        )

    values = {}
    for name, parameter in declared.parameters.items():
        if parameter.value is None:
            x = map_to_kind(parameter.kind, free[name][0])
            values[name] = x if parameter.rank == 2 else x[:, 0]
        elif parameter.rank:
            entries = np.vectorize(lambda x: evaluate(x, {})[0, 0])(parameter.value.exact)
            values[name] = np.repeat(entries[None], free["f"].shape[1], axis=0)
    for name, kind in ("P", declared.P), ("f", "real" if declared.f_bound is None else "positive"):
        first, offset = free[name][:, :, 0]
        for key, x in (
            (name, first),
            (name + "'", first + offset * exp(free["length"][0, :, 0] - 1)),
        ):
            values[key] = map_to_kind(kind, x)
            if name == "f" and declared.f_bound is not None:
                values[key] = values[key] + evaluate(declared.f_bound, values)
    return values


def _satisfies_condition(condition, values, states):
    if condition is None:
        return np.ones(states, dtype=bool)
    symbols = sorted(condition.free_symbols, key=str)
    return sp.lambdify(symbols, condition)(*(values[s.name][:, 0] for s in symbols))


def _make_chord_margin(name, sign):
    def compute_margin(declared, expr, values, evaluate, step_size):
        a, b = values[name], values[name + "'"]
        ends = [
            evaluate(expr, {**values, name: x})[:, 0] + 0 * a[:, 0] for x in (a, b, (a + b) / 2)
        ]
        return sign * (ends[0] + ends[1] - 2 * ends[2]) / (1 + sum(map(abs, ends)))

    return compute_margin


def _compute_step_margin(declared, expr, values, evaluate, step_size):
    """The variations come from a complex step."""
    imaginary = np.imag if evaluate is evaluate_floats else np.frompyfunc(MP.im, 1, 1)

    def compute_gradient(name):
        units = np.eye(values[name].shape[1], dtype=int)
        moved = (
            evaluate(expr, {**values, name: values[name] + unit * step_size}) for unit in units
        )
        return np.hstack([imaginary(x + 0 * values[name][:, :1]) / step_size.imag for x in moved])

    d1, d2, margins = compute_gradient("f"), compute_gradient("P"), [1 + 0 * values["f"]]
    if declared.P == "simplex":
        margins.append(
            -abs(d1.sum(axis=1, keepdims=True)) / (1 + abs(d1).sum(axis=1, keepdims=True))
        )
    if declared.P != "real":
        margins.append((values["P"] + d1) / (values["P"] + abs(d1)))
    if declared.f_bound is not None:
        gap = values["f"] - evaluate(declared.f_bound, values)
        margins.append((gap - d2) / (gap + abs(d2)))
    return np.hstack(margins).min(axis=1)


@pytest.fixture(scope="session")
def oracle():
    return Oracle()
