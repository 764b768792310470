"""The peers: flows in heyoka and SciPy, with the fields derived by hand.

A run is a function that integrates and returns f and then P at the end.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp
lazy import heyoka as hy

type Run = Callable[[], np.ndarray]
type Function = Callable[[np.ndarray], np.ndarray]


class Functions(NamedTuple):
    """What a field needs of a peer, on arrays of its numbers."""

    exp: Function
    log: Function
    sin: Function
    dot: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of a vector or a matrix, with a vector
    negate: Function  # -f, plus a constant if the range of exp calls for one


type Field = Callable[[Functions, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def compile_heyoka(
    field: Field, start: Sequence[str] | np.ndarray, end: int, bits: int | None
) -> Callable[[], Run]:
    """Compile once, and return a function that resets the integrator for a run."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return hy.sum(list(a * b)) if a.ndim == 1 else np.array([dot(row, b) for row in a])

    def convert(value: object) -> object:
        return float(value) if bits is None else hy.real(value, bits)

    pointwise = (np.frompyfunc(function, 1, 1) for function in (hy.exp, hy.log, hy.sin))
    variables = np.array(hy.make_vars(*(f"u{i}" for i in range(len(start)))))
    rates = np.concatenate(field(Functions(*pointwise, dot, np.negative), *np.split(variables, 2)))
    values = np.array([*map(convert, start)])
    options = {} if bits is None else {"fp_type": hy.real, "prec": bits}
    is_compact = bits is not None or len(start) > 20
    system = list(zip(variables, rates, strict=True))
    integrator = hy.taylor_adaptive(system, values, compact_mode=is_compact, **options)

    def run() -> np.ndarray:
        integrator.propagate_until(convert(end))
        return integrator.state

    def reset() -> Run:
        integrator.time, integrator.state[:] = convert(0), values
        return run

    return reset


def prepare_scipy(field: Field, f: np.ndarray, P: np.ndarray, end: float, tolerance: float) -> Run:
    n, start = len(f), np.concatenate([f, P])
    functions = Functions(np.exp, np.log, np.sin, np.matmul, lambda f: f.min() - f)

    def compute_rates(t: float, state: np.ndarray) -> np.ndarray:
        return np.concatenate(field(functions, state[:n], state[n:]))

    def run() -> np.ndarray:
        options = {"rtol": tolerance, "atol": 1e-300}
        return solve_ivp(compute_rates, (0, end), start, "DOP853", [end], **options).y[:, -1]

    return run
