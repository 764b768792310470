"""The `symarc` command. Its modules import SymPy and NumPy only once a command runs."""

import io
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from symarc.cli.app import app
from symarc.cli.messages import print_diagnostic
from symarc.errors import FlowError, InputError

BAD_INPUT, FLOW_STOPPED = 2, 3


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command in `arguments` (default: sys.argv) and exit with its status.

    The status is 1 if a check fails, 2 for bad input, 3 if a flow stops, and 130 after Ctrl-C.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack ∂ or ≤
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print_diagnostic(message, "warning: ")
            app(arguments, prog_name="symarc")
    except (InputError, OSError) as error:  # OSError: the standard output cannot be written
        _exit_with_error(error, BAD_INPUT)
    except FlowError as error:
        _exit_with_error(error, FLOW_STOPPED)
    except MemoryError:
        _exit_with_error("out of memory; use fewer points, times or digits", BAD_INPUT)


def _exit_with_error(message: object, status: int) -> NoReturn:
    print_diagnostic(message)
    sys.exit(status)
