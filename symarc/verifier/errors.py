"""The errors that reject a certificate."""

from symarc.errors import InputError


class CertificateError(InputError):
    """A certificate is malformed, exceeds a limit, or has an invalid step."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CertificateError(message)
