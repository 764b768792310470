"""Times flows with time, events and sensitivities against heyoka, at 40 digits.

    python benchmarks/dynamics.py

The method is that of flows.py. heyoka has its own time variable, terminal events and variational
equations, and as few guard bits as it needs. Its compilation is not timed.
"""

import math
from functools import partial

import flows
import heyoka as hy
import mpmath
import numpy as np
from flows import Job, Preparation, Run

from symarc import Hamiltonian, State

DIGITS = 40
FORMULA = "-log(Expect(exp(-beta*f)))/beta - Expect(f)"
ENTROPY = "-Expect(log(P))"
END = 3


def prepare_symarc(H: Hamiltonian, n: int, until: str | None = None, wrt: str | None = None) -> Run:
    state = State(*(values.copy() for values in Job(n).arrays))

    def run() -> np.ndarray:
        result = H.flow(state, [END], DIGITS, until=until, wrt=wrt)
        derivatives = [result.f_sensitivity[0], result.P_sensitivity[0]] if wrt else []
        return np.concatenate([result.f[0], result.P[0], *map(np.ravel, derivatives)])

    return run


def compile_heyoka(feature: str, start: list[str], threshold: float, bits: int) -> Preparation:
    n, to_real = len(start) // 2, partial(hy.real, prec=bits)
    variables = np.array(hy.make_vars(*(f"u{i}" for i in range(2 * n))))
    f, P = variables[:n], variables[n:]
    beta = 1.0 + hy.time / 4.0 if feature == "time" else hy.par[0]
    weights = np.array([hy.exp(-beta * value) for value in f])
    inverse = 1.0 / hy.sum(list(weights * P))
    ratios = [weight * inverse for weight in weights]
    rates = [x + r / beta for x, r in zip(f, ratios, strict=True)]
    rates += [x * (r - 1.0) for x, r in zip(P, ratios, strict=True)]
    system, options = list(zip(variables, rates, strict=True)), {}
    if feature != "time":  # as a literal, its reciprocal would be rounded to a double
        options["pars"] = np.array([to_real(0.75)])
    if feature == "event":
        margin = hy.sum([x * hy.log(x) for x in P]) + threshold
        options["t_events"] = [hy.t_event(margin, fp_type=hy.real)]
        options["opt_level"] = 2  # at the default of 3, compiling does not end in minutes
    elif feature == "wrt beta":
        system = hy.var_ode_sys(system, [beta])
    elif feature == "wrt f":
        system = hy.var_ode_sys(system, list(f))
    values = np.array([*map(to_real, start)])
    integrator = hy.taylor_adaptive(
        system, values, compact_mode=True, fp_type=hy.real, prec=bits, **options
    )
    initial = integrator.state.copy()

    def run() -> np.ndarray:
        integrator.propagate_until(to_real(END))
        return integrator.state

    def reset() -> Run:
        integrator.time, integrator.state[:] = to_real(0), initial
        if feature == "event":
            integrator.reset_cooldowns()
        return run

    return reset


def compare_feature(feature: str, n: int) -> None:
    H = Hamiltonian(FORMULA, beta="3/4")
    if feature == "time":
        H = Hamiltonian(FORMULA.replace("beta", "(1 + t/4)"))
    plain = Hamiltonian(FORMULA, beta="3/4").flow(State(*Job(n).arrays), [0, 2], DIGITS + 35)
    start = [*map(str, (*plain.f[0], *plain.P[0]))]
    masses = plain.P[-1].astype(float)
    threshold = math.floor(-1024 * masses @ np.log(masses)) / 1024  # exact in base 2 and 10
    until = f"{ENTROPY} <= {threshold!r}" if feature == "event" else None
    own = partial(prepare_symarc, H, n, until, feature[4:] if "wrt" in feature else None)
    for guard_bits in range(8, 65, 8):
        bits = math.ceil(DIGITS * math.log2(10)) + guard_bits
        peer = compile_heyoka(feature, start, threshold, bits)
        with mpmath.workdps(DIGITS + 20):
            if (gap := flows.measure_gap(own()(), peer()())) < mpmath.mpf(10) ** -DIGITS:
                return flows.print_row(f"{feature}, n={n}", "heyoka", gap, own, peer)
    raise AssertionError(f"{feature}, n={n}: the answers differ by {gap}")


def compare_idle_event(until: str, n: int) -> None:
    H = Hamiltonian(FORMULA, beta="3/4")
    monitored, plain = (partial(prepare_symarc, H, n, relation) for relation in (until, None))
    with mpmath.workdps(DIGITS + 20):
        gap = flows.measure_gap(monitored()(), plain()())
    flows.print_row(f"never {until}, n={n}", "symarc, plain", gap, monitored, plain)


def main() -> None:
    print("| Row | symarc, ms | Peer | Peer, ms | Ratio | Gap |\n|---|---|---|---|---|---|")
    for feature in "time", "event", "wrt beta", "wrt f":
        for n in 3, 8 if feature == "wrt f" else 30:
            compare_feature(feature, n)
    for until in "Expect(f) <= 0", "Total(P**2) >= 2", f"{ENTROPY} >= 9":
        for n in 3, 30:
            compare_idle_event(until, n)


if __name__ == "__main__":
    main()
