"""Writes docs/reference.md from the signatures and docstrings of the public names."""

import inspect
import re
from annotationlib import Format
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from symarc import aliases

PAGE = Path(__file__).with_suffix(".md")
MODULES = (
    "symarc",
    "symarc.testing",
    "symarc.theory",
    "symarc.checks",
    "symarc.pictures",
    "symarc.report",
)
RESULT_CLASSES = (  # returned by public functions, and never constructed by users
    "symarc.symbolic.finite:FiniteHamiltonian",
    "symarc.reference.comparison:Comparison",
    "symarc.reference.confirmation:Confirmation",
    "symarc.reference.sweeps.attempt:Attempt",
    "symarc.analysis.lipschitz:LipschitzBound",
    "symarc.analysis.singularity:Singularity",
    "symarc.analysis.equilibrium:Equilibrium",
)
HEADER = """\
# API reference

Every public name, with its types. `help(name)` adds an example, and `python docs/reference.py`
writes this page. [Formulas](formulas.md) describes the language of formulas and declarations.

Bad input raises `InputError`, a `ValueError`. Calls from several threads give right digits. They
take turns at FLINT's precision, which is one for the whole process, so do not use python-flint
yourself in another thread at the same time.
"""


def format_signature(name, function):
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    text = signature.replace(parameters=parameters).format(
        max_width=96 - len(name), quote_annotation_strings=False
    )
    return name + re.sub(r"<\w+ ([\w.]+)[^>]*>", r"\1", text)


def format_docstring(member):
    """Return the docstring up to its example, with the parameters as a list."""
    text = re.split(r"(?m)^>>>", inspect.getdoc(member) or "")[0].strip()
    text = re.sub(r"(?m)^(Args|Attributes):\n", "", text)
    return re.sub(r"(?m)^    (\*{0,2}\w+(?:, \w+)*): ", r"- `\1`: ", text).replace("\n      ", "\n")


def format_entry(signature, member):
    return f"```python\n{signature}\n```\n\n{format_docstring(member)}".strip()


def iterate_members(cls):
    """Yield the public properties that have a docstring, and the methods that have an example."""
    members = {name: m for base in reversed(cls.__mro__[:-1]) for name, m in vars(base).items()}
    for name, member in members.items():
        if name.startswith("_") and name != "__call__":
            continue
        function = getattr(member, "fget", None) or getattr(member, "func", None)
        if isinstance(member, property | cached_property) and function.__doc__:
            result = inspect.signature(function, annotation_format=Format.STRING).return_annotation
            yield format_entry(f"{cls.__name__}.{name}: {result}", function)
        elif inspect.isroutine(member) and ">>>" in (getattr(cls, name).__doc__ or ""):
            function = getattr(member, "__func__", member)
            yield format_entry(format_signature(f"{cls.__name__}.{name}", function), function)


def iterate_entries(name, value):
    if not (inspect.isclass(value) or inspect.isroutine(value)):
        yield f"```python\n{name}: {type(value).__name__}\n```"
    elif inspect.isroutine(value):
        yield format_entry(format_signature(name, value), value)
    elif inspect.isfunction(value.__init__) and value.__init__.__module__.startswith("symarc"):
        yield format_entry(format_signature(name, value.__init__).removesuffix(" -> None"), value)
        yield from iterate_members(value)
    else:
        yield format_entry(f"class {name}", value)


def render_page():
    blocks = [HEADER.strip()]
    for module in map(import_module, MODULES):
        blocks.append(f"## {module.__name__}")
        for name in sorted(module.__all__, key=str.lower):
            blocks += [f"### {name}", *iterate_entries(name, getattr(module, name))]
    blocks.append("## Results")
    for cls in map(resolve_name, RESULT_CLASSES):
        blocks += [f"### {cls.__name__}", format_docstring(cls), *iterate_members(cls)]
    source = inspect.getsource(aliases)
    blocks += ["## Type aliases", f"```python\n{source[source.index('# Read') :]}```"]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
