"""Between the user's formulas and the verifier's statements and terms."""

import ast
import unicodedata
from collections.abc import Collection
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symarc.errors import InputError
from symarc.symbolic.declarations import TIME, Declarations
from symarc.symbolic.functions import SPELLINGS
from symarc.symbolic.operators import Apply, Total, Transposed
from symarc.symbolic.parser import resolve
from symarc.symbolic.spelling import standardise_spelling
from symarc.verifier.functions import CONSTANTS
from symarc.verifier.records import Json
from symarc.verifier.terms import Term

# Other spellings of the formula language, by name and argument count.
_ALIASES = {
    ("var", 1): "Var({})",
    ("cov", 2): "Cov({}, {})",
    ("kl", 2): "KL({}, {})",
    ("log", 2): "(log({})/log({}))",
    ("log2", 1): "(log({})/log(2))",
    ("log10", 1): "(log({})/log(10))",
    ("log1p", 1): "log(1 + ({}))",
    ("expm1", 1): "(exp({}) - 1)",
    ("pow", 2): "(({})**({}))",
}
_HEADS = {"Total": Total, "Apply": Apply, "transpose": Transposed, "power": sp.Pow}


def to_verifier_name(name: str) -> str:
    """Return the identifier that Python's parser reads for a declared name."""
    return "λ" if name == "lambda" else unicodedata.normalize("NFKC", name)


def to_verifier_text(text: str, names: Collection[str]) -> str:
    """Give each name and function of a valid formula its one spelling. Nothing is simplified."""
    source = standardise_spelling(text).encode()

    def get_text(node: ast.AST) -> str:
        """Return the source of `node`, with its children respelt."""
        assert isinstance(node, ast.expr)
        start, end = node.col_offset, node.end_col_offset
        match node:
            case ast.Constant():
                return source[start:end].decode().replace("_", "")
            case ast.Name(id=name):
                return to_verifier_name(str(resolve(name, names)))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                head = SPELLINGS[name].head.__name__ if name in SPELLINGS else name
                template = f"{head}({', '.join(['{}'] * len(arguments))})"
                return _ALIASES.get((name, len(arguments)), template).format(
                    *map(get_text, arguments)
                )
        pieces = []
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                pieces += [source[start : child.col_offset].decode(), get_text(child)]
                start = child.end_col_offset or 0
        return "".join(pieces) + source[start:end].decode()

    return get_text(ast.parse(source, mode="eval").body)


def declare_time(declarations: Declarations, *texts: str) -> Declarations:
    """Add the time if `texts` or an assumption names it, even in terms that SymPy cancels."""
    timed = declarations.with_time()
    sources = [*texts, *(assumption.text for assumption in declarations.assumptions)]
    trees = (ast.parse(to_verifier_text(text, timed.names)) for text in sources)
    names = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return timed if TIME.name in names else declarations


def build_statement(
    question: str, formula: str, declarations: Declarations, n: int | None, quantity: str = ""
) -> dict[str, Json]:
    """Return the "statement" of a certificate."""
    declarations.reject_coordinate_formulas("a verdict")
    names, keywords = declarations.names, declarations.to_keywords()
    for first, second in combinations(names, 2):
        if to_verifier_name(first) == to_verifier_name(second):
            raise InputError(f"{first} and {second} are one name in a formula", "rename one")
    kinds: dict[str, Json] = {}
    values: dict[str, Json] = {}
    for name in [*declarations.parameters, "P", "f"]:
        spec, key = keywords.get(name, "time"), to_verifier_name(name)
        if name in declarations.parameters and declarations.parameters[name].value is not None:
            values[key] = _format_constants(spec)
        elif any(x.range_of == name and x.text == spec for x in declarations.assumptions):
            kinds[key] = to_verifier_text(str(spec), names)
        elif name == "f" and not isinstance(declarations.f, str):
            kinds[key] = to_verifier_text(f"f >= {spec}", names)
        else:
            kinds[key] = str(spec)
    assumptions = [to_verifier_text(str(text), names) for text in keywords.get("assumptions", [])]
    optional: dict[str, Json] = {
        "quantity": quantity and to_verifier_text(quantity, names),
        "values": values,
        "assumptions": [*assumptions],
        "n": n,
    }
    required = {"question": question, "formula": to_verifier_text(formula, names)}
    return {**required, "declarations": kinds, **{k: x for k, x in optional.items() if x}}


def _format_constants(value: object) -> Json:
    return [_format_constants(x) for x in value] if isinstance(value, list) else str(value)


@lru_cache(maxsize=4096)
def to_sympy(term: Term) -> sp.Expr:
    operator, arguments = term.operator, term.arguments
    if term.name:
        return sp.Symbol(term.name)
    if operator == "number":
        return sp.Rational(int(term.value.numerator), int(term.value.denominator))
    if operator in CONSTANTS:
        return getattr(sp, operator)
    if operator == "guard":
        return to_sympy(arguments[0])
    parts = [to_sympy(argument) for argument in arguments]
    if operator in ("add", "multiply"):
        return sp.Add(*parts) if operator == "add" else _merge_powers(sp.Mul(*parts))
    logarithms = [x for x in sp.Mul.make_args(parts[0]) if x.func is sp.log]
    if operator == "exp" and len(logarithms) == 1:
        return sp.Pow(logarithms[0].args[0], parts[0] / logarithms[0])
    if operator == "power" and arguments[0].operator == "exp":
        base, exponent = parts[0].as_base_exp()
        return sp.Pow(base, exponent * parts[1])
    if operator.startswith("polygamma"):
        return sp.polygamma(int(operator[-1]), *parts)
    return (_HEADS.get(operator) or SPELLINGS[operator].head)(*parts)


def _merge_powers(product: sp.Expr) -> sp.Expr:
    is_symbolic = [not x.as_base_exp()[1].is_Number for x in sp.Mul.make_args(product)]
    return sp.powsimp(product, combine="exp") if any(is_symbolic) else product
