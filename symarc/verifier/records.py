"""Typed access to the JSON objects of a certificate."""

from symarc.verifier.context import Context
from symarc.verifier.errors import CertificateError, require
from symarc.verifier.parser import parse_claims, parse_term
from symarc.verifier.terms import Claim, Term

type Json = None | bool | int | float | str | list[Json] | dict[str, Json]


class Record:
    """A JSON object. Each getter rejects a value of the wrong type."""

    def __init__(self, fields: Json) -> None:
        if not isinstance(fields, dict):
            raise CertificateError(f"expected a JSON object, got {type(fields).__name__}")
        self.fields = fields

    def get[T](self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.fields.get(key, default)
        if type(value) is not kind or not isinstance(value, kind):
            raise CertificateError(f"{key[:80]!r} must be of type {kind.__name__}")
        return value

    def get_record(self, key: str) -> Record:
        return Record(self.get(key, dict, {}))

    def get_records(self, key: str) -> list[Record]:
        return [Record(item) for item in self.get(key, list, [])]

    def get_list[T](self, key: str, kind: type[T]) -> list[T]:
        items = self.get(key, list, [])
        require(all(type(x) is kind for x in items), f"{key!r} must be a list of {kind.__name__}")
        return items

    def get_term(self, key: str, context: Context) -> Term:
        return parse_term(self.get(key, str), context.symbols)

    def get_claims(self, key: str, context: Context) -> list[Claim]:
        texts = self.get_list(key, str)
        return [claim for text in texts for claim in parse_claims(text, context.symbols)]
