"""The suite can fail: each fault is refuted with the default settings, and its fix passes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.special import logsumexp, softmax

from symarc import Hamiltonian, State, minimum_free_energy
from symarc import testing as t

FREE = minimum_free_energy()
ORTHANT = Hamiltonian(FREE.expr, P="positive")
TEMPERED = Hamiltonian("-log(Expect(exp(-beta*f)))/beta - Expect(f)", beta="positive")
GAME = Hamiltonian("Total(f*Apply(A, P))", A="matrix")
GIBBS = "-log(Expect(exp(-f))) - Expect(f)"


def compute_ratio(f, P):
    return np.exp(-f) / (P @ np.exp(-f))


def energy(f, P):
    return -np.log(P @ np.exp(-f)) - f @ P


def field(f, P):
    return f + compute_ratio(f, P), (compute_ratio(f, P) - 1) * P


def compute_tempered_field(f, P, beta):
    return f + compute_ratio(beta * f, P) / beta, compute_ratio(beta * f, P) * P - P


def make_solver(rates):
    def flow(f, P, time):
        def compute_rates(_, y):
            return np.concatenate(rates(*y.reshape(2, -1)))

        end = solve_ivp(compute_rates, (0, time), [*f, *P], "DOP853", rtol=1e-10, atol=1e-12).y[
            :, -1
        ]
        return end.reshape(2, -1)

    return flow


def run_euler(f, P, time):
    for _ in range(100):
        f, P = np.array([f, P]) + time / 100 * np.array(field(f, P))
    return f, P


def compute_energy_without_ties(f, P):
    values, first = np.unique(f, return_index=True)
    return -np.log(P[first] @ np.exp(-values)) - f @ P


def match_energy(function, H=FREE, **options):
    return t.energy_matches(H, function, **options)


def match_field(function, H=FREE, **options):
    return t.field_matches(H, function, **options)


def make_step_property(formula, **declarations):
    return t.compatibility(Hamiltonian(formula, **declarations))


# ∂H = (f, -P) moves states apart by exactly their distance, in any weight.
BILINEAR = Hamiltonian("-Expect(f)")
# ∂H = (0, 2f) has the constant 2·Σw², which is 28 for these weights and 6 without them.
SQUARES = Hamiltonian("Total(f**2)")
FIGURE_5 = State([2, 1, "1/2"])

FAULTS = {
    "energy: flipped sign": match_energy(lambda f, P: -np.log(P @ np.exp(-f)) + f @ P),
    "energy: flipped exponent": match_energy(lambda f, P: -np.log(P @ np.exp(f)) - f @ P),
    "energy: dropped term": match_energy(lambda f, P: -np.log(P @ np.exp(-f))),
    "energy: unweighted mean": match_energy(lambda f, P: -np.log(P @ np.exp(-f)) - f.mean()),
    "energy: wrong base": match_energy(lambda f, P: -np.log2(P @ np.exp(-f)) - f @ P),
    "energy: guard in the log": match_energy(lambda f, P: -np.log(P @ np.exp(-f) + 1e-15) - f @ P),
    "energy: clipped masses": match_energy(lambda f, P: energy(f, np.maximum(P, 1e-12))),
    "energy: clipped f": match_energy(lambda f, P: energy(np.clip(f, -15, 15), P)),
    "energy: single precision": match_energy(lambda f, P: energy(f.astype(np.float32), P)),
    "energy: merges ties": match_energy(compute_energy_without_ties),
    "energy: only 32 points": match_energy(lambda f, P: energy(f[:32], P[:32])),
    "energy: NaN on a face": match_energy(lambda f, P: energy(f, P) + 0 * np.log(P).sum()),
    "energy: not real": match_energy(lambda f, P: energy(f, P) + 1j),
    "energy: crashes at n = 1": match_energy(lambda f, P: energy(f, P) + 0 * f[1]),
    "energy: assumes mass 1": match_energy(lambda f, P: energy(f, P / P.sum()), ORTHANT),
    "energy: beta left out": match_energy(lambda f, P, beta: energy(beta * f, P), TEMPERED),
    "energy: its own beta": match_energy(
        lambda f, P, beta=3: energy(beta * f, P) / beta, TEMPERED.subs(beta=2)
    ),
    "energy: transposed matrix": match_energy(lambda f, P, A: P @ A @ f, GAME),
    "energy: overflow in a range that was asked for": match_energy(energy, largest=2_000),
    "field: flipped sign": match_field(
        lambda f, P: (f + compute_ratio(f, P), P - compute_ratio(f, P) * P)
    ),
    "field: dropped term": match_field(lambda f, P: (compute_ratio(f, P), field(f, P)[1])),
    "field: not normalised": match_field(lambda f, P: (f + np.exp(-f), np.exp(-f) * P - P)),
    "field: wrong weight": match_field(lambda f, P: (field(f, P)[0], softmax(-f) - P)),
    "field: swapped parts": match_field(lambda f, P: field(f, P)[::-1]),
    "field: another gauge": match_field(lambda f, P: (field(f, P)[0] - 1, field(f, P)[1])),
    "field: more than a gauge": match_field(
        lambda f, P: (field(f, P)[0] + P, field(f, P)[1]), up_to_constant=True
    ),
    "field: off by 1e-9": match_field(lambda f, P: np.array(field(f, P)) * (1 + 1e-9)),
    "field: one part only": match_field(lambda f, P: field(f, P)[0]),
    "conservation: damped field": t.conservation(
        FREE, lambda f, P: (field(f, P)[0], 0.999 * field(f, P)[1])
    ),
    "flow: Euler drifts": t.flow_conservation(FREE, run_euler),
    "flow: twice as fast": t.flow_matches(
        FREE, make_solver(lambda f, P: 2 * np.array(field(f, P)))
    ),
    "lemma 4: convex in f": t.lemma_4_lower(Hamiltonian("Expect(f) + Total(f**2)/1000")),
    "lemma 4: concave in P": t.lemma_4_upper(Hamiltonian("Expect(f) - Expect(log(P))")),
    "lemma 4: flipped sign": t.lemma_4_upper(Hamiltonian(f"-({GIBBS})")),
    "lemma 4: by 1e-100": t.lemma_4_lower(Hamiltonian("Expect(f) - 1e-100*Total(P**2)")),
    "lemma 4: from n = 21": t.lemma_4_lower(Hamiltonian("Total(f)**2/20 - Total(f**2)")),
    "saddle: in a tiny region": t.saddle(Hamiltonian("Total(f**2/1000000 - f**4)")),
    "saddle: in a far bump": t.saddle(Hamiltonian("Total(3*exp(-(f - 37)**2) - f**2)")),
    "lemma 4: in a shallow dent": t.lemma_4_upper(Hamiltonian("Total(1.001*cos(f) - f**2/2)")),
    "saddle: for some parameters": t.saddle(Hamiltonian(TEMPERED.expr, beta="real")),
    "step: mass is lost": make_step_property("-log(Expect(exp(-f)))"),
    "step: too long": make_step_property(f"1.01*({GIBBS})"),
    "step: f falls below 0": make_step_property(f"{GIBBS} + 2*Total(P)", f="nonnegative"),
    "step: f falls below log w": make_step_property(
        "Total(f*(q - P)) + 2*Total(P)", f="log(w)", w="weight", q="probability"
    ),
    "step: P reaches 0": make_step_property("-Expect(f)", P="positive"),
    "lipschitz: 1% too small": t.lipschitz(BILINEAR, "0.99"),
    "lipschitz: weight left out": t.lipschitz(SQUARES, 6, weight=[1, 2, 3]),
    "lipschitz: n left out": t.lipschitz(SQUARES, 10),
    "lipschitz: constant of a smaller ball": t.lipschitz(FREE, "4.02", centre=FIGURE_5),
    "lipschitz: of H, too small": t.energy_lipschitz(Hamiltonian("Total(f)"), lambda c: c.n - 0.5),
}

CORRECT = {
    "plain energy": match_energy(energy),
    "stable energy": match_energy(lambda f, P: -logsumexp(-f, b=P) - f @ P),
    "energy as a divergence": match_energy(lambda f, P: P @ np.log(compute_ratio(f, P))),
    "energy on the orthant": match_energy(energy, ORTHANT),
    "matrix": match_energy(lambda f, P, A: f @ A @ P, GAME, n=(1, 12)),
    "single precision, declared": match_energy(
        lambda f, P: energy(f.astype(np.float32), P), rounding=1e-6
    ),
    "field": match_field(field),
    "tempered field": match_field(compute_tempered_field, TEMPERED),
    "a weight that only bounds f": match_field(field, minimum_free_energy("weight")),
    "a parameter with a value": match_field(compute_tempered_field, TEMPERED.subs(beta=2)),
    "a fault outside the sizes asked for": t.saddle(
        Hamiltonian("Total(f)**2/6 - Total(f**2)"), n=(1, 6)
    ),
    "a fault outside the range asked for": t.saddle(
        Hamiltonian("Total(3*exp(-(f - 37)**2) - f**2)"), largest=30
    ),
    "gauge": match_field(
        lambda f, P: (field(f, P)[0] - f @ P, field(f, P)[1]), up_to_constant=True
    ),
    "conservation": t.conservation(FREE, field),
    "flow conserves": t.flow_conservation(FREE, make_solver(field)),
    "flow matches": t.flow_matches(FREE, make_solver(field)),
    "sharp constant": t.lipschitz(BILINEAR, 1),
    "sharp weighted constant": t.lipschitz(SQUARES, 28, weight=[1, 2, 3]),
    "sharp constant of H": t.energy_lipschitz(Hamiltonian("Total(f)"), lambda case: case.n),
}


@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.usefixtures("no_shrinking")
def test_fault_is_refuted(name):
    assert FAULTS[name].run().status == "refuted"


@pytest.mark.parametrize("name", FAULTS)
def test_fault_is_refuted_without_random_draws(name):
    without_draws = replace(FAULTS[name], draw=lambda: st.just(None).filter(bool))
    assert without_draws.run().status == "refuted"


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_passes(name):
    CORRECT[name].check(examples=50)
