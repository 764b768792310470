"""The paper's own Hamiltonian."""

from symarc.aliases import NumberLike, VectorLike
from symarc.hamiltonian import Hamiltonian
from symarc.settings import use_numpy_defaults
from symarc.symbolic.exact import is_array

_EQUATION_17 = "-log(Expect(exp(-(f - Expect(f)))))"


@use_numpy_defaults
def minimum_free_energy(weight: NumberLike | VectorLike | None = None) -> Hamiltonian:
    """Return H = -log ∫exp(-(f - ∫f dP))dP, equation (17).

    f is real, unless a `weight` w ≥ 1 gives the paper's domain M, where f ≥ log w. The weight
    is a list, one number for every point, or "weight" to leave it open in verdicts.

    >>> minimum_free_energy().d2
    -f - exp(-f)/Expect(exp(-f))
    """
    if weight is None:
        return Hamiltonian(_EQUATION_17)
    on_M = Hamiltonian(_EQUATION_17, f="log(w)", w="weight")
    if is_array(weight) or (isinstance(weight, str) and weight == "weight"):
        return on_M.subs(w=weight)
    on_M.subs(w=[weight])  # refuses a weight under 1
    return Hamiltonian(_EQUATION_17, f="log(w)", w=weight)
