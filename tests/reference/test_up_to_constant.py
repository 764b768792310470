"""Grading f modulo a constant at each time."""

import numpy as np
import pytest

from symarc import State, compare, minimum_free_energy

H, START = minimum_free_energy(), State([2, 1, "1/2"])


def subtract_minimum(run):
    return run.t, run.f - run.f.min(axis=1, keepdims=True), run.P


def test_shifted_output_is_graded_only_with_the_option():
    output = subtract_minimum(H.flow(START, [0, 1, 2]))
    assert compare(output, H, state=START).digits == 0
    result = compare(output, H, state=START, up_to_constant=True)
    assert result.digits > 11 and max(result.grades[0].distance) < 1e-10


def test_order_is_observed():
    outputs = [subtract_minimum(H.splitting(START, 1, step)) for step in (0.02, 0.01)]
    result = compare(outputs, H, state=START, steps=[0.02, 0.01], up_to_constant=True)
    assert result.order == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("point", range(3))
@pytest.mark.parametrize("offset", [0, 10**6])
def test_wrong_difference_is_not_hidden_by_the_constant(point, offset):
    start = State(START.f + offset)
    t, f, P = subtract_minimum(H.flow(START, [0, 1]))
    assert compare((t, f, P), H, state=start, up_to_constant=True).digits > 11
    f[-1] += 1e-3 * (np.arange(3) == point)
    assert 3 < compare((t, f, P), H, state=start, up_to_constant=True).digits < 4
