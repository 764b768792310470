"""The Hamiltonians that are timed: a formula for symarc, and the same field for the peers."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from peers import Field, Functions

from symarc import Hamiltonian

type Rates = tuple[np.ndarray, np.ndarray]

_FREE_ENERGY = "-log(Expect(exp(-f))) - Expect(f)"


class Model(NamedTuple):
    formula: str
    field: Field
    declarations: Mapping[str, object] = frozendict()

    def make_hamiltonian(self) -> Hamiltonian:
        return Hamiltonian(self.formula, **self.declarations)


def _compute_free_energy_field(
    on: Functions, f: np.ndarray, P: np.ndarray, beta: float = 1
) -> Rates:
    ratio = on.exp(on.negate(f) if beta == 1 else on.negate(f) * beta)
    ratio = ratio / on.dot(ratio, P)
    return f + (ratio if beta == 1 else ratio / beta), P * (ratio - 1.0)


def _compute_entropy_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
    f_rate, P_rate = _compute_free_energy_field(on, f, P)
    return f_rate - (on.log(P) + 1.0) * 0.5, P_rate


def _compute_variance_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
    mean = on.dot(f, P)
    return f * (f * 0.5 - mean), P * (mean - f)


def _compute_power_mean_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
    inverse = 1.0 / (f + 1.0)
    square = inverse * inverse
    scaled = square * on.dot(square, P) ** -1.5
    return f + scaled * 0.5, P * (scaled * inverse - 1.0)


def _compute_waves_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
    return -P, on.sin(f) + f * (on.dot(f, f) * 2.0**-10)


def _compute_root_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
    root = (f * f + 1.0) ** 0.5
    return root, -P * f / root


FREE_ENERGY = Model(_FREE_ENERGY, _compute_free_energy_field)
TEMPERED = Model(
    "-4*log(Expect(exp(-f/4))) - Expect(f)", partial(_compute_free_energy_field, beta=0.25)
)
ENTROPY = Model(_FREE_ENERGY + " + Expect(log(P))/2", _compute_entropy_field)
VARIANCE = Model("(Expect(f)**2 - Expect(f**2))/2", _compute_variance_field)
POWER_MEAN = Model(
    "Expect((1 + f)**(-2))**(-1/2) - Expect(f)", _compute_power_mean_field, {"P": "positive"}
)
ROOT = Model("-Expect(sqrt(1 + f**2))", _compute_root_field, {"P": "positive"})
WAVES = Model("Total(P**2/2 - cos(f)) + Total(f**2)**2/4096", _compute_waves_field, {"P": "real"})


def make_kernel(n: int) -> Model:
    x = np.linspace(-2, 2, n)
    matrix = np.round(1024 * np.exp(-((x[:, None] - x) ** 2))) / 1024  # exact in base 2 and 10

    def compute_field(on: Functions, f: np.ndarray, P: np.ndarray) -> Rates:
        f_rate, P_rate = _compute_free_energy_field(on, f, P)
        return f_rate - on.dot(matrix, P), P_rate

    return Model(_FREE_ENERGY + " + Expect(Apply(K, P))/2", compute_field, {"K": matrix})
