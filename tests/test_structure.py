"""Properties of the source as a whole."""

import ast
import graphlib
import inspect
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
REFERENCE = runpy.run_path(str(ROOT / "docs" / "reference.py"))


def test_modules_import_each_other_without_cycles():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / "symarc").rglob("*.py")
    }
    imports = {
        module: {
            name
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if name in paths
        }
        for module, path in paths.items()
    }
    assert imports["symarc.hamiltonian"]
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, with the cycle


def test_api_reference_is_current():
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["render_page"]()


@pytest.mark.parametrize("module_name", REFERENCE["MODULES"])
def test_public_names_have_examples(module_name):
    module = import_module(module_name)
    values = {name: getattr(module, name) for name in module.__all__}
    documented = {
        name: x for name, x in values.items() if inspect.isclass(x) or inspect.isroutine(x)
    }
    assert [name for name, x in documented.items() if ">>>" not in (x.__doc__ or "")] == []
