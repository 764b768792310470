"""The text of a statement, which may use its definitions and differentiate or substitute."""

import ast

from symarc.verifier.derivatives import compute_gradient, differentiate
from symarc.verifier.errors import require
from symarc.verifier.parser import Parser, Symbols, is_identifier, parse_term
from symarc.verifier.terms import Term, make_term, substitute


class NotationParser(Parser):
    """Adds At(g, x=a), Derivative(g, x=v), Gradient(g, x), and Rate(g) along the flow of H."""

    def convert_node(self, node: ast.expr) -> Term:
        match node:
            case ast.Call(func=ast.Name(id="At"), args=[argument]):
                return substitute(self.convert(argument), self._convert_keywords(node))
            case ast.Call(func=ast.Name(id="Derivative"), args=[argument]):
                return _differentiate(self.convert(argument), self._convert_keywords(node))
            case ast.Call(func=ast.Name(id="Gradient"), args=[argument, variable], keywords=[]):
                return _compute_gradient(self.convert(argument), self.convert(variable))
            case ast.Call(func=ast.Name(id="Rate"), args=[argument], keywords=[]):
                require("H" in self.symbols, "Rate needs a definition of H")
                d1, d2 = (_compute_gradient(self.symbols["H"], self.symbols[x]) for x in "fP")
                return _differentiate(self.convert(argument), {"f": -d2, "P": d1})
        return super().convert_node(node)

    def _convert_keywords(self, call: ast.Call) -> dict[str, Term]:
        values: dict[str, Term] = {}
        for keyword in call.keywords:
            name, value = keyword.arg or "", self.convert(keyword.value)
            symbol = self.symbols.get(name)
            is_symbol = symbol and symbol.name == name and symbol.operator != "matrix"
            require(is_symbol and name not in values, f"{name[:80]!r} is not a distinct symbol")
            is_compatible = self.symbols[name].is_pointwise or not value.is_pointwise
            require(is_compatible, f"the scalar {name[:80]} cannot take a pointwise value")
            values[name] = value
        return values


def define_names(symbols: Symbols, definitions: dict[str, str]) -> dict[str, Term]:
    """Return `symbols` with the term of each definition, which may use the earlier ones."""
    names = dict(symbols)
    for name, text in definitions.items():
        require(is_identifier(name) and name not in names, f"{name[:80]!r} is not a fresh name")
        names[name] = parse_term(text, names, NotationParser)
    return names


def _differentiate(term: Term, directions: dict[str, Term]) -> Term:
    return make_term("guard", differentiate(term, directions), term, *directions.values())


def _compute_gradient(term: Term, variable: Term) -> Term:
    require(variable.operator == "vector" and not term.is_pointwise, "no such gradient exists")
    return make_term("guard", compute_gradient(term, variable), term)
