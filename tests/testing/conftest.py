import sys

import pytest


@pytest.fixture
def no_shrinking(monkeypatch):
    """Shrinking starts after the first failure, so it changes only the witness and the run time."""
    monkeypatch.setattr(sys.modules["symarc.testing.search"], "_MAX_SHRINK_ATTEMPTS", 0)
