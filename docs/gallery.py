"""Writes the gallery: `python docs/gallery.py > docs/gallery.md`."""

from collections.abc import Iterator
from typing import Any

from symarc import Hamiltonian, Verdict
from symarc.decide.steps import make_step

TO_Q = "Total(f*(q - P)) + "
Q: dict[str, Any] = {"q": "probability"}
LOSS: dict[str, Any] = {"f": "nonnegative"}
FAMILIES: dict[str, list[tuple[str, str, dict[str, Any]]]] = {
    "Free energies": [
        ("Minimum free energy", "-log(Expect(exp(-f))) - Expect(f)", LOSS),
        (
            "Tempered",
            "-log(Expect(exp(-beta*f)))/beta - Expect(f)",
            {**LOSS, "beta": "positive"},
        ),
        ("Relaxed", "c*(-log(Expect(exp(-f))) - Expect(f))", {**LOSS, "c": "real"}),
        ("Log partition function", "-log(Expect(exp(-f)))", {}),
        (
            "Tsallis",
            "Expect((1 + f)**(-a))**(-1/a) - Expect(f)",
            {**LOSS, "P": "positive", "a": "positive"},
        ),
    ],
    "Divergences": [
        ("Kullback-Leibler", TO_Q + "Expect(log(P/q))", Q),
        ("Chi-square", TO_Q + "Total((P - q)**2/q)", Q),
        ("Squared Hellinger", TO_Q + "Total((sqrt(P) - sqrt(q))**2)", Q),
        ("Jensen-Shannon", TO_Q + "Total(P*log(2*P/(P + q)) + q*log(2*q/(P + q)))/2", Q),
        ("Rényi", TO_Q + "log(Total(P**a*q**(1 - a)))/(a - 1)", {**Q, "a": "positive"}),
        ("Tsallis", TO_Q + "(Total(P**a*q**(1 - a)) - 1)/(a - 1)", {**Q, "a": "positive"}),
    ],
    "Variational forms": [
        ("Donsker-Varadhan", "Expect(f) - log(Total(q*exp(f)))", Q),
        (
            "Nguyen-Wainwright-Jordan",
            "-Expect(f) - Total(q*exp(-f - 1))",
            {**Q, **LOSS, "P": "positive"},
        ),
        ("Logistic discriminator", "-Expect(log(1 + exp(-f))) - Total(q*log(1 + exp(f)))", Q),
    ],
    "Risk measures and means": [
        ("Mean-variance", "Expect(f) - lam*(Expect(f**2) - Expect(f)**2)", {"lam": "real"}),
        ("Mean-deviation", "Expect(f) - k*sqrt(Expect(f**2) - Expect(f)**2)", {"k": "positive"}),
        ("Entropic risk", "log(Expect(exp(theta*f)))/theta", {"theta": "real"}),
        ("Power mean", "Expect(f**p)**(1/p)", {"f": "positive", "p": "real"}),
        ("Geometric mean", "exp(Expect(log(f)))", {"f": "positive"}),
    ],
    "Games, kernels and transport": [
        (
            "Entropic matrix game",
            "Total(f*Apply(A, P)) + tau*Total(P*log(P) - f*log(f))",
            {"f": "positive", "A": "matrix", "tau": "positive"},
        ),
        ("Squared MMD", TO_Q + "Total((P - q)*Apply(K, P - q))", {**Q, "K": "psd matrix"}),
        (
            "Energy distance",
            "Total(f*(q - P)) - Total((P - q)*Apply(D, P - q))",
            {**Q, "D": [[0, 1, 2], [1, 0, 1], [2, 1, 0]]},
        ),
        (
            "Entropic transport",
            "Total(q*f) - eps*Expect(log(Apply(K, q*exp(f/eps))))",
            {**Q, "K": "positive matrix", "eps": "positive"},
        ),
    ],
    "Near misses": [
        ("Potts model", TO_Q + "Expect(log(P)) - c*Total(P**2)", {**Q, "c": "positive"}),
        ("Collision entropy", TO_Q + "log(Total(P**2))", Q),
        ("Mean-field ridge", "Expect(f) - Total(f**2) + Total(f)**2/6", {}),
        ("Shallow double well", "Expect(f) - Total(f**4) + Total(f**2)/10**6", {}),
    ],
}
OPENING = """\
# A gallery of Hamiltonians

Each cell is a verdict of the engine; `python docs/gallery.py` writes this page. H is compatible
where all three are proved. Unless declared, f is real and P is on the simplex.

"Proved" holds for every value of the declared kinds, and for every n that they allow. "Refuted"
gives the size of the witness, and any condition under which the statement is proved. To see the
proof or the witness, pass the formula to [`symarc derive`](verdicts.md):

```console
$ symarc derive "Expect(f) - lam*(Expect(f**2) - Expect(f)**2)" --let lam=real
```
"""


def cell(verdict: Verdict) -> str:
    words = verdict.status
    if witness := verdict.witness:
        broken = "" if witness.direction else f"{witness.condition}, "
        words += f" ({broken}n = {witness.n})"
    if verdict.condition is not None:
        words += f"; proved when `{make_step('{}', verdict.condition)}`"
    limits = (verdict.condition_scope or verdict.scope).partition(", where ")[2]
    return f"{words} where `{limits}`" if limits else words


def lines() -> Iterator[str]:
    yield OPENING
    for family, members in FAMILIES.items():
        yield f"## {family}\n"
        yield "| Name | H | Declared | Concave in f | Convex in P | Stays in the domain |"
        yield "|---|---|---|---|---|---|"
        for name, formula, declared in members:
            H = Hamiltonian(formula, **declared)
            kinds = ", ".join(f"{symbol}: {kind}" for symbol, kind in declared.items())
            verdicts = H.concave_in_f(), H.convex_in_P(), H.stays_in_domain()
            yield f"| {name} | `{formula}` | {kinds} | {' | '.join(map(cell, verdicts))} |"
        yield ""


def page() -> str:
    return "\n".join(lines())


if __name__ == "__main__":
    print(page(), end="")
