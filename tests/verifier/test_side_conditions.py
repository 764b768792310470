"""Each side condition of the verifier rejects an invalid certificate that would pass without it.

The certificates are written out here, so that no part of the prover is involved.
"""

import ast
import copy
import inspect
import traceback
from pathlib import Path

import pytest

from symarc.verifier import context, continuity, normal_form, rules, statements, terms, witnesses
from symarc.verifier.errors import CertificateError
from symarc.verifier.records import Record

KINDS = {"a": "real", "b": "real", "g": "vector", "f": "real", "P": "simplex"}
POINT = {"a": "1", "b": "1", "g": ["1", "1"], "f": ["1", "2"], "P": ["1/2", "1/2"]}


def build_statement(formula, *assumptions, question="relation", n=None, values=None, **kinds):
    fields = {"question": question, "formula": formula, "declarations": KINDS | kinds}
    fields |= {"assumptions": [*assumptions], "values": values or {}} | ({"n": n} if n else {})
    return statements.Statement(fields)


def make_proof(formula, step, *assumptions, **options):
    def check():
        obligation = build_statement(formula, *assumptions, **options).obligations[-1]
        rules.check_proof(obligation.claim, obligation.context, Record(step))

    check.__name__ = f"{formula} by {step.get('rule', 'evident')}"
    return check


def make_concavity_proof(formula, step, *assumptions, **options):
    return make_proof(formula, step, *assumptions, question="concave_in_f", **options)


def make_witness(formula, changes, *assumptions, record=None, **options):
    def check():
        fields = {"part": "relation", "counts": [1, 1], "values": POINT | changes} | (record or {})
        witnesses.check_witness(build_statement(formula, *assumptions, **options), Record(fields))

    check.__name__ = f"{formula} at {changes}"
    return check


def make_chord(formula, displacement, *assumptions, part="concave_in_f"):
    record = {"part": part, "displacement": displacement}
    return make_witness(formula, {}, *assumptions, record=record, question="concave_in_f")


def check_global_flow_witness():
    fields = {"question": "global_flow", "formula": "0", "quantity": "-1", "declarations": KINDS}
    record = Record({"part": "growth", "counts": [1, 1], "values": POINT})
    witnesses.check_witness(statements.Statement(fields), record)


def make_step(name, *subproofs, **arguments):
    return {"rule": name, "subproofs": [*subproofs], **arguments}


def use_rewrite(term, *subproofs):
    return make_step("rewrite", *subproofs, term=term)


def use_lemma(claim, step, then=None):
    return {"lemmas": [{"claim": claim, **step}], **(then or {})}


def use_taylor(function, start, end, order, *conditions, **arguments):
    ends = {"start": start, "end": end, "order": order, "conditions": [*conditions]}
    return make_step("taylor", variable="x", function=function, **ends, **arguments)


def use_limit(function, start, *conditions):
    return make_step(
        "limit", variable="x", function=function, start=start, conditions=[*conditions]
    )


def use_instance(term, value, *conditions):
    return make_step("instance", values={"x": value}, term=term, conditions=[*conditions])


def use_composition(function, argument, monotonicity=0, *conditions, outer=None, inner=None):
    subproofs = [outer or DERIVATIVE, DERIVATIVE, inner or {}][: 3 if monotonicity else 1]
    arguments = {"argument": argument, "monotonicity": monotonicity, "conditions": [*conditions]}
    return make_step("composition", *subproofs, variable="x", function=function, **arguments)


def use_interior(*symbols, then=None):
    return make_step("interior", then or {}, symbols=[*symbols])


def use_semidefinite(vector, coefficient="1", **arguments):
    return make_step("semidefinite", vector=vector, matrices={"K": coefficient}, **arguments)


def use_piecewise(point, left, right):
    return make_step("piecewise", point=point, left=left, right=right)


def use_contradiction(term):
    return make_step("contradiction", use_rewrite(term))


DERIVATIVE = make_step("derivative", direction="v")
SUPPORT = make_step("support", weight="P")
FORM, FLIP = "Total(f*Apply(K, f))", {"K": [["0", "-1"], ["-1", "0"]]}
PSD = {"K": "psd matrix"}

VALID = [
    make_proof("Expect(exp(f)) > 0", {}),
    make_proof("a**2 + b**2 >= 2*a*b", use_rewrite("(a - b)**2")),
    make_proof("Var(f) >= 0", use_rewrite("Expect((f - Expect(f))**2)")),
    make_proof("a >= 1", use_contradiction("(b - 1)**1 + (-b)**1 + 1"), "b > 1", "b <= 0"),
    make_proof("Abs(a) >= a", make_step("cases", term="a")),
    make_proof("f**2 >= 0", use_instance("x**2", "f")),
    make_proof("Total(f**2) >= f**2", make_step("summand", term="f**2")),
    make_proof("exp(f) >= 1 + f", use_taylor("exp(x)", "0", "f", 2)),
    make_proof("exp(a) > 1", use_taylor("exp(x)", "0", "a", 1, strict=True), "a > 0"),
    make_proof("pi/2 > atan(a)", use_limit("pi/2 - atan(x)", "a")),
    make_proof("P*log(P) <= 0", use_interior("P")),
    make_proof("Expect(f**2) > 0", SUPPORT, "f != 0"),
    make_proof(
        "Total(f)**2 <= 2*Total(f**2)", make_step("components", use_rewrite("(f_1 - f_2)**2")), n=2
    ),
    make_proof("q*log(q) <= 0", make_step("evaluate"), n=2, values={"q": ["0", "1/2"]}),
    make_proof(f"{FORM} >= 0", use_semidefinite("f"), **PSD),
    make_proof(
        f"{FORM} >= 0", use_semidefinite("f", centred=True), "Total(f) == 0", n=2, values=FLIP
    ),
    make_concavity_proof("-Total(exp(f))", DERIVATIVE),
    make_concavity_proof("-exp(Total(Abs(f)))", use_composition("exp(x)", "Total(Abs(f))", 1)),
    make_witness("Expect(f) <= 1", {}),
    make_witness("Expect(log(P)) < 0", {"P": ["0", "1"]}),
    make_chord("Total(f**2)", ["1", "0"]),
]

INVALID = [
    check_global_flow_witness,
    # The laws of the normal form
    make_proof("a/a == 1", {}),
    make_proof("0/0 == 0", {}),
    make_proof("sqrt(a)**2 == a", {}),
    make_proof("log(a**2) == 2*log(Abs(a))", {}),
    make_proof("log(0) == 0", {}),
    make_proof("0**a == 0", {}, "a >= 0"),
    make_proof("asin(a) <= 2", {}),
    make_proof("loggamma(a)**2 >= 0", {}),
    make_proof("sqrt(a**2) == a", {}),
    make_proof("log(a*b) == log(a) + log(b)", {}, "a*b > 0"),
    make_proof("Total(f*g) == Total(f)*Total(g)", {}),
    make_proof("Total(P*g**2) > 0", {}),
    make_proof("Expect(1/P) >= 0", {}),
    make_proof("Total(f*Apply(K, g)) == Total(g*Apply(K, f))", {}, K="matrix"),
    *(
        make_proof(f"{total}**2 > 0", {}, "f != 0", K="positive matrix")
        for total in ("Total(f)", "Total(1/f)", "Expect(f)", "Expect(f**3 + f)", "Apply(K, f)")
    ),
    make_proof("Expect(f + g)**2 > 0", {}, "f + g != 0"),
    # The declarations
    make_proof("\uff41 > 0", {}, "a > 0", values={"\uff41": "-1"}),
    make_proof("q**2 >= 0", {}, n=2, values={"q": ["sqrt(-1)", "1"]}),
    make_witness("Total(f)", {}, record={"part": "energy"}, question="conserves_energy", f="time"),
    # The structure of a proof
    make_proof("a >= 0", {}),
    make_proof("a > 0", {}, "a >= 0"),
    make_proof("a >= 0", use_lemma("a >= 0", {})),
    make_proof("a >= 0", make_step("axiom")),
    make_proof("a**2 >= 0", use_lemma("0 <= 0 <= 0", {})),
    make_proof("a**2 >= 0", make_step("evident", {})),
    make_proof("convex(a)", {}),
    make_proof("a >= 0", {}, "convex(a)"),
    make_proof("a >= 0", use_rewrite("a**2")),
    make_proof("a >= 0", make_step("contradiction")),
    make_concavity_proof("Total(f**2)", {}),
    make_proof("a >= 0", use_lemma("convex(a)", DERIVATIVE)),
    # Cases and instances
    make_proof("Total(f)*f >= 0", make_step("cases", term="f")),
    make_proof("a >= 0", make_step("cases", *[use_contradiction("0")] * 2, term="1/0")),
    make_concavity_proof(
        "Abs(Total(f))",
        make_step("cases", use_rewrite("-Total(f)"), use_rewrite("Total(f)"), term="Total(f)"),
    ),
    make_proof("a >= 0", use_instance("x", "a", "x >= 0")),
    make_proof("a >= 0", use_instance("x**2", "a")),
    make_proof("b >= 0", make_step("instance", values={"a": "b"}, term="a"), "a >= 0"),
    make_proof("Var(f) == 0", use_instance("Expect(x*f) - Expect(x)*Expect(f)", "f")),
    make_proof(
        "Total(g) - g*Total(1) >= 0",
        use_instance("Total(g) - x*Total(1)", "g", "g >= x")
        | {"subproofs": [use_rewrite("Total(g - x)")]},
    ),
    make_proof("Total(f) >= f", make_step("summand", term="f")),
    make_proof("a >= 0", make_step("summand", term="f**2")),
    make_proof("Total(exp(f)) > exp(f)", make_step("summand", term="exp(f)")),
    make_proof("Total(f**2) == f**2", make_step("summand", use_rewrite("0"), term="0")),
    # Calculus
    make_proof("exp(a) >= 1", use_taylor("exp(x)", "0", "a", 1)),
    make_proof("exp(a) >= 1 + a", use_taylor("exp(x)", "0", "a", 3)),
    make_proof("exp(a) > 1 + a", use_taylor("exp(x)", "0", "a", 2, strict=True)),
    make_proof("a**3 >= 0", use_taylor("x**3", "0", "a", 2, "x >= 0")),
    make_proof("a**3 >= 3*a - 2", use_taylor("x**3", "1", "a", 2)),
    make_proof("-1/a >= 1", use_taylor("-1/x", "-1", "a", 1, "x != 0"), "a >= 1"),
    make_proof("1 - Abs(a) >= 0", use_taylor("-Abs(x)", "1", "a", 2)),
    make_proof("a >= 0", use_limit("exp(-x)", "a")),
    make_proof("-a >= 0", use_limit("-x", "a")),
    make_proof("-a/(1 + a**2)**2 >= 0", use_limit("-x/(1 + x**2)**2", "a", "x <= 0")),
    make_proof("1/a >= 0", use_limit("1/x", "a", "x < 0"), "a < 0"),
    make_proof("exp(-a) - exp(-2*a) >= 0", use_limit("exp(-x) - exp(-2*x)", "a")),
    make_proof("exp(g) >= exp(f)", use_taylor("exp(x)", "f", "g", 1, "x >= f"), "g >= f"),
    make_proof("-pi/2 >= atan(b*a)", use_limit("-pi/2 - atan(b*x)", "a"), "b >= 0"),
    make_proof("exp(-a)**(1/a) >= 1", use_limit("exp(-x)**(1/x) - 1", "a", "x > 0"), "a > 0"),
    # Boundaries
    make_proof("a > 0", use_interior("a"), "a >= 0"),
    make_proof("1/a >= 0", use_interior("a"), "a >= 0"),
    make_proof("log(P) <= 0", use_interior("P")),
    make_proof("a*log(b)**2 >= 0", use_interior("b"), "a >= 0", "b >= 0"),
    make_proof("a**2 >= 0", use_interior("z")),
    make_proof(
        "b >= 1", use_interior("a", then=use_contradiction("(a)**1 + (-a)**1")), "0 <= a <= 0"
    ),
    make_proof(
        "b >= 1",
        use_interior("a", then=use_contradiction("a**2 + (-a**2)**1")),
        "a >= 0",
        "-a**2 >= 0",
    ),
    make_proof(
        "b >= 1",
        use_interior("a", then=use_contradiction("(a - f)**1 + (f - a)**1")),
        "a >= f",
        "a == f",
    ),
    make_proof("P > 0", SUPPORT),
    make_proof("Expect(1/P) > 0", SUPPORT),
    make_proof("Total(P*g**2) > 0", SUPPORT, "Total(g**2) > 0"),
    make_proof("Total(P*exp(g)) > 0", SUPPORT, "Total(g) == 0"),
    make_proof("Total(g*exp(f)) > 0", make_step("support", weight="g"), "Total(g) > 0", P="real"),
    make_proof("Total(f) > 0", make_step("support", weight="f"), "f >= 0", P="real"),
    make_proof("q**2 >= 0", use_interior("q"), "q >= 0", n=2, values={"q": ["0", "1"]}),
    make_proof("tanh(1/a) >= -1", use_interior("a"), "a >= 0"),
    # Fixed sizes and matrices
    make_proof("Total(f)**2 <= Total(f**2)", make_step("components")),
    make_proof("Total(f**2) >= 0", make_step("components"), n=25),
    make_proof("q >= 0", make_step("evaluate"), n=2, values={"q": ["-1", "1"]}),
    make_proof("a >= 0", make_step("evaluate")),
    make_proof("a**2 >= 0", make_step("components", use_rewrite("a**2 + 0*Expect(1)")), n=1),
    make_proof("a >= 0", use_semidefinite("f"), **PSD),
    make_proof(f"-{FORM} >= 0", use_semidefinite("f", "-1"), **PSD),
    make_proof(f"{FORM} >= 0", use_semidefinite("f"), K="positive matrix", n=2),
    make_proof(f"{FORM} >= 0", use_semidefinite("f"), n=2, values=FLIP),
    make_proof(f"{FORM} >= 0", use_semidefinite("f", centred=True), n=2, values=FLIP),
    make_proof("a >= 0", use_semidefinite("f")),
    # Curvature
    make_concavity_proof("Total(f**3)", DERIVATIVE),
    make_concavity_proof("Total(Abs(f))", DERIVATIVE),
    make_concavity_proof("-Total(1/f**2)", DERIVATIVE),
    make_concavity_proof("Total(f**2)", use_composition("exp(x)", "Total(f)")),
    make_concavity_proof("-exp(-Total(f**2))", use_composition("exp(x)", "-Total(f**2)")),
    make_concavity_proof("-exp(-Total(f**2))", use_composition("exp(x)", "-Total(f**2)", 1)),
    make_concavity_proof(
        "-(Total(Abs(f)) - 1)**2", use_composition("x**2", "Total(Abs(f)) - 1", 1)
    ),
    make_concavity_proof("-Total(f)**3", use_composition("x**3", "Total(f)", 0, "x >= 0")),
    make_concavity_proof(
        "Total(f)**2", use_composition("-x*Total(f)", "Total(f)", outer={"rule": "evident"})
    ),
    make_concavity_proof(
        "Abs(Total(f))", use_composition("-Abs(x)", "Total(f)", outer=use_piecewise("0", "x", "-x"))
    ),
    make_concavity_proof(
        "Abs(Total(f))", use_composition("-Abs(x)", "Total(f)", outer=use_piecewise("0", "x", "x"))
    ),
    make_concavity_proof("-Total(Abs(f))", use_piecewise("0", "-Total(f)", "Total(f)")),
    make_concavity_proof("Total(f)", {}, "f != 0"),
    make_concavity_proof("f", {}),
    make_concavity_proof(
        "-Total(f)**3", make_step("zero_set", DERIVATIVE, base="Total(f)", exponent="3")
    ),
    make_concavity_proof(
        "-Total(f)**3", make_step("zero_set", DERIVATIVE, base="Max(Total(f), 0)", exponent="1")
    ),
    make_concavity_proof("-Total(f**2)", make_step("zero_set", DERIVATIVE, base="1", exponent="1")),
    make_concavity_proof(
        "Total(f)",
        use_lemma("convex(f**2)", make_step("zero_set", DERIVATIVE, base="f**2", exponent="1")),
    ),
    make_concavity_proof(
        "Abs(Total(f))",
        use_composition("-Abs(x)", "Total(f)", outer=use_piecewise("2*x", "-x", "x")),
    ),
    # Witnesses
    make_witness("Expect(f) >= 1", {}),
    make_witness("log(f - 2) <= -5", {}),
    make_witness("a <= 0", {"P": ["1/2", "1"]}),
    make_witness("a <= 0", {}, "f <= 1"),
    make_witness("a <= 0", {"b": "1/0"}),
    make_witness("a <= 0", {"b": "Total(1)"}),
    make_witness("Total(1) >= 1", {"P": ["1/2", "1"]}, record={"counts": [-2, 2]}),
    make_witness("a <= 0", {"P": ["1e-9", "0"]}, record={"counts": [10**9, 1]}),
    make_witness("a <= 0", {"z": "1"}),
    make_witness("a <= 0", {"a": ["1", "0"]}),
    make_witness(
        "Total(q) <= 0",
        {"f": ["1"], "g": ["1"], "P": ["1/2"]},
        record={"counts": [2]},
        n=2,
        values={"q": ["1", "-1"]},
    ),
    make_witness(f"{FORM} >= 0", FLIP, **PSD),
    make_witness(
        "Total(f*Apply(K, g)) == Total(g*Apply(K, f))", {"K": [["1", "1"], ["-1", "1"]]}, **PSD
    ),
    make_witness("Apply(K, 1) > 0", FLIP, K="positive matrix"),
    make_chord("-Total(f**2)", ["1", "0"]),
    make_chord("-Total(f**3)", ["3", "0"], "f >= 0"),
    make_chord("Total(f**2)", ["1", "0"], "f >= 1"),
    make_chord("Total(f**2)", "1"),
    make_chord("Total(f)", ["0", "1/2"], "Total(f**2) >= 1", part="convex_domain"),
]

MODULES = (rules, continuity, normal_form, witnesses, terms, context)


def is_check(node):
    """Return whether `node` is a statement that only rejects, such as a call of `require`."""
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        return False
    function = node.value.func
    is_limit = "TERM_NODES" in ast.unparse(node)  # without it, the test would run out of memory
    return "require" in getattr(function, "id", getattr(function, "attr", "")) and not is_limit


def list_checks():
    for module in MODULES:
        tree = ast.parse(inspect.getsource(module))
        owners = [(module, tree)]
        owners += [(getattr(module, x.name), x) for x in tree.body if isinstance(x, ast.ClassDef)]
        for owner, scope in owners:
            for function in (x for x in scope.body if isinstance(x, ast.FunctionDef)):
                for node in filter(is_check, ast.walk(function)):
                    name = f"{function.name}: {ast.unparse(node)[:70]}"
                    yield pytest.param(module, owner, function, node.lineno, id=name)


def compile_without(module, function, line):
    class Remove(ast.NodeTransformer):
        def visit_Expr(self, node):
            return ast.copy_location(ast.Pass(), node) if node.lineno == line else node

    mutant = Remove().visit(copy.deepcopy(function))
    namespace = dict(vars(module))
    exec(compile(ast.Module([mutant], []), module.__file__, "exec"), namespace)
    return namespace[function.name].__code__


@pytest.fixture(scope="module")
def rejections():
    """The invalid certificates, by each line through which their rejection passes."""
    cases = {}
    for check in INVALID:
        try:
            check()
        except CertificateError as error:
            for frame in traceback.extract_tb(error.__traceback__):
                cases.setdefault((Path(frame.filename).name, frame.lineno), []).append(check)
    return cases


@pytest.mark.parametrize("check", VALID)
def test_valid_certificate_is_accepted(check):
    check()


@pytest.mark.parametrize("check", INVALID)
def test_invalid_certificate_is_rejected(check):
    with pytest.raises(CertificateError):
        check()


@pytest.mark.parametrize(("module", "owner", "function", "line"), [*list_checks()])
def test_removing_a_check_fails_a_test(module, owner, function, line, rejections, monkeypatch):
    def is_rejected(check):
        try:
            check()
        except Exception as error:
            return isinstance(error, CertificateError)
        return False

    mutant = compile_without(module, function, line)
    monkeypatch.setattr(getattr(owner, function.name), "__code__", mutant)
    assert not all(map(is_rejected, rejections.get((Path(module.__file__).name, line), [])))
