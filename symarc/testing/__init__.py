"""Hypothesis strategies and properties, for testing a Hamiltonian in your own CI."""

from symarc.testing.case import Case
from symarc.testing.compare import Skip, Violation, at_most, equal
from symarc.testing.continuity import (
    energy_lipschitz,
    lipschitz,
    locally_lipschitz,
    quantity_lipschitz,
)
from symarc.testing.dynamics import conservation, flow_conservation, flow_matches
from symarc.testing.implementations import energy_matches, field_matches
from symarc.testing.outcome import Outcome
from symarc.testing.properties import compatibility, lemma_4_lower, lemma_4_upper, saddle
from symarc.testing.search import Property, search
from symarc.testing.strategies import balls, cases, nearby_pairs, pairs, states, weights
from symarc.testing.suites import properties_of, suite

__all__ = [
    "Case",
    "Outcome",
    "Property",
    "Skip",
    "Violation",
    "at_most",
    "balls",
    "cases",
    "compatibility",
    "conservation",
    "energy_lipschitz",
    "energy_matches",
    "equal",
    "field_matches",
    "flow_conservation",
    "flow_matches",
    "lemma_4_lower",
    "lemma_4_upper",
    "lipschitz",
    "locally_lipschitz",
    "nearby_pairs",
    "pairs",
    "properties_of",
    "quantity_lipschitz",
    "saddle",
    "search",
    "states",
    "suite",
    "weights",
]
