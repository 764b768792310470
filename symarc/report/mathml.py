"""Typesets formulas as MathML, which browsers render without scripts or fonts of ours.

It follows the syntax tree, so that the page shows a statement as typed, with nothing simplified.
"""

import ast
import re
from collections.abc import Iterable

from markupsafe import Markup, escape

_GREEK = frozendict(
    zip(
        [
            "gamma",
            "delta",
            "Delta",
            "epsilon",
            "theta",
            "kappa",
            "mu",
            "nu",
            "pi",
            "rho",
            "omega",
            "ell",
        ],
        "γδΔεθκμνπρωℓ",
        strict=True,
    )
)
_RELATIONS: frozendict[type[ast.cmpop], str] = frozendict(
    {ast.Eq: "=", ast.NotEq: "≠", ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥"}
)
_SUM, _PREFIX, _PRODUCT, _ATOM = range(4)  # precedences
_NAME = re.compile(r"(.+?)_?(\d+|(?<=_)\w+)?")


def typeset_sentence(text: str) -> Markup:
    """Escape `text` unless it is markup, and lower the star of f_* and P_*."""
    return Markup(str(escape(text)).replace("_*", "<sub>∗</sub>"))


def typeset_formula(text: str) -> Markup:
    """Return MathML for a term or relation, with a line break allowed at each outer operator."""
    try:
        node = ast.parse(text, mode="eval").body
    except SyntaxError, ValueError:
        return _make_element("code", text)
    parts = (Markup('<math displaystyle="true">{}</math>').format(x) for x in _split_lines(node))
    return Markup('<span class="formula">{}</span>').format(Markup("<wbr>").join(parts))


def _split_lines(node: ast.expr) -> list[Markup]:
    match node:
        case ast.Compare(left=left, ops=operators, comparators=sides):
            parts = _split_lines(left)
            for operator, side in zip(operators, sides, strict=True):
                parts[-1] += _make_element(
                    "mo", _RELATIONS.get(type(operator), "?")
                ) + _make_element("mspace")
                parts += _split_lines(side)
            return parts
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as operator, right=right):
            *parts, last = _split_lines(left)
            sign = _make_element("mo", "+" if isinstance(operator, ast.Add) else "−")
            return [*parts, last + sign + _make_element("mspace"), _convert(right, _PREFIX)]
    return [_convert(node)]


def _convert(node: ast.expr, precedence: int = _SUM) -> Markup:
    """Return one element for `node`, in parentheses if it binds less than `precedence`."""
    markup, own_precedence = _convert_node(node)
    return _enclose(markup) if own_precedence < precedence else markup


def _convert_node(node: ast.expr) -> tuple[Markup, int]:
    match node:
        case ast.Name(id=name):
            return _convert_name(name), _ATOM
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _make_element("mrow", _make_element("mo", "−"), _convert(operand, _PREFIX)), _SUM
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            return _make_element("mrow", *_split_lines(node)), _SUM
        case ast.BinOp(left=left, op=ast.Mult(), right=right):
            space = _make_element("mo", "·") if isinstance(right, ast.Constant) else _THIN_SPACE
            is_negated = isinstance(left, ast.UnaryOp)
            factors = _convert(left, _SUM if is_negated else _PRODUCT), _convert(right, _PREFIX)
            return _make_element("mrow", space.join(factors)), _SUM if is_negated else _PRODUCT
        case ast.BinOp(left=left, op=ast.Div(), right=right):
            return _make_element("mfrac", _convert(left), _convert(right)), _PRODUCT
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _make_element("msup", _convert(left, _ATOM), _convert(right)), _PRODUCT
        case ast.Call(func=ast.Name(id=name), args=[_, *_]):
            return _convert_call(name, node)
    return _make_element(
        "mn" if isinstance(node, ast.Constant) else "mtext", ast.unparse(node)
    ), _ATOM


def _convert_call(name: str, call: ast.Call) -> tuple[Markup, int]:
    first, *rest = arguments = [_convert(argument) for argument in call.args]
    bindings = _join(
        _convert_name(x.arg or "")
        + _make_element("mo", "←" if name == "At" else "∶")
        + _convert(x.value)
        for x in call.keywords
    )
    match name:
        case "Abs":
            return _enclose(first, "||"), _ATOM
        case "sqrt":
            return _make_element("msqrt", first), _ATOM
        case "exp":
            return _make_element("msup", _make_element("mi", "e"), first), _PRODUCT
        case "Total":
            return _make_element("mrow", _make_element("mtext", "Σ"), _enclose(first, "[]")), _ATOM
        case "Expect":
            return _make_element(
                "mrow",
                _make_element("msub", _make_element("mi", "𝔼"), _make_element("mi", "P")),
                _enclose(first, "[]"),
            ), _ATOM
        case "At":
            return _make_element("msub", _enclose(first, "[]"), bindings), _PRODUCT
        case "Derivative" if [ast.unparse(x.value) for x in call.keywords] == ["1"]:
            variable = _make_element(
                "mrow", _make_element("mi", "∂"), _convert_name(call.keywords[0].arg or "")
            )
            operator = _make_element("mfrac", _make_element("mi", "∂"), variable)
            return _make_element("mrow", operator, _convert(call.args[0], _ATOM)), _PREFIX
        case "Derivative":
            return _make_element(
                "mrow", _make_element("msub", _make_element("mi", "D"), bindings), _enclose(first)
            ), _ATOM
        case "Gradient":
            return _make_element(
                "mrow",
                _make_element("msub", _make_element("mtext", "∇"), _join(rest)),
                _convert(call.args[0], _ATOM),
            ), _PRODUCT
        case "Rate":
            operator = _make_element(
                "mfrac",
                _make_element("mtext", "d"),
                _make_element("mrow", _make_element("mtext", "d"), _make_element("mi", "t")),
            )
            return _make_element("mrow", operator, _convert(call.args[0], _ATOM)), _PREFIX
    return _make_element("mrow", _make_element("mi", name), _enclose(_join(arguments))), _ATOM


def _convert_name(name: str) -> Markup:
    match = _NAME.fullmatch(name)
    base, index = match.groups() if match else (name, None)
    letter = _make_element("mi", _GREEK.get(base, base))
    return (
        _make_element("msub", letter, _make_element("mn", "∗" if index == "star" else index))
        if index
        else letter
    )


def _make_element(name: str, *children: str) -> Markup:
    """Return an element. A child that is not markup is escaped."""
    return Markup("<{0}>{1}</{0}>").format(name, Markup().join(children))


def _enclose(content: Markup, brackets: str = "()") -> Markup:
    # Chromium gives a stretchy bracket the width of its largest variant.
    is_tall = "<mfrac>" in content or "<msqrt>" in content
    template = Markup('<mo lspace="0" rspace="0" stretchy="{}">{}</mo>')
    left, right = (template.format(str(is_tall).lower(), x) for x in brackets)
    return _make_element("mrow", left, content, right)


def _join(items: Iterable[Markup]) -> Markup:
    return _make_element("mrow", _make_element("mo", ",").join(items))


_THIN_SPACE = Markup('<mspace width="0.15em"></mspace>')
