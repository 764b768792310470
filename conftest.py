"""Runs each page of the manual in a folder of its own, with the manual's data files."""

import shutil
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "docs" / "data"


@pytest.fixture(autouse=True)
def _folder_for_examples(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        shutil.copytree(DATA, folder, dirs_exist_ok=True)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("MPLBACKEND", "Agg")
