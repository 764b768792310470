import os

import mpmath
import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def wide():
    """An mpmath context for expected values, which leaves the global one alone."""
    context = mpmath.MPContext()
    context.dps = 400
    return context
