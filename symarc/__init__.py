"""Derive, decide, integrate and audit arc Hamiltonian systems.

The imports are lazy, so that `symarc --help` does not load SymPy.
"""

lazy from symarc.decide.questions import prove_statement
lazy from symarc.decide.verdict import Verdict
lazy from symarc.decide.witness import Witness
lazy from symarc.errors import EquilibriumError, FlowError, InputError
lazy from symarc.flow.trajectory import Trajectory
lazy from symarc.hamiltonian import Hamiltonian
lazy from symarc.reference.comparison import compare
lazy from symarc.reference.confirmation import confirm
lazy from symarc.reference.sweeps.result import Sweep
lazy from symarc.reference.sweeps.runner import sweep
lazy from symarc.states.state import State
lazy from symarc.states.tails import CutOffWarning
lazy from symarc.symbolic.functions import sigmoid, softplus
lazy from symarc.symbolic.operators import KL, Apply, Cov, Expect, P, Total, Var, f
lazy from symarc.theory.free_energy import minimum_free_energy

__version__ = "0.1.0"
__all__ = [
    "KL",
    "Apply",
    "Cov",
    "CutOffWarning",
    "EquilibriumError",
    "Expect",
    "FlowError",
    "Hamiltonian",
    "InputError",
    "P",
    "State",
    "Sweep",
    "Total",
    "Trajectory",
    "Var",
    "Verdict",
    "Witness",
    "compare",
    "confirm",
    "f",
    "minimum_free_energy",
    "prove_statement",
    "sigmoid",
    "softplus",
    "sweep",
]
