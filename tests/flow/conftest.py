import numpy as np
import pytest
import sympy as sp


@pytest.fixture
def assert_close(wide):
    def check(actual, expected, digits):
        for value, truth in zip(np.ravel(actual), np.ravel(expected), strict=True):
            truth = wide.mpf(str(sp.N(sp.sympify(str(truth), rational=True), 80)))
            size = abs(truth) or int(digits is None)  # float64 has a residue at a sign change
            assert abs(wide.mpf(value) - truth) <= wide.mpf(10) ** -(digits or 9) * size

    return check
