"""The error that refuses an export."""

from symarc.errors import InputError


class CoqExportError(InputError):
    """A certificate has no translation to Coq."""

    def __init__(
        self, cause: str, remedy: str = "`symarc verify` still checks the certificate"
    ) -> None:
        super().__init__(cause, remedy)
