"""The objects of the paper: Hamiltonians, the free energy, metrics and arc fields."""

lazy from symarc.precision import precision
lazy from symarc.theory.arc_fields import ArcField, hausdorff
lazy from symarc.theory.constants import (
    Constants,
    enclose_moment_constants,
    enclose_paper_constants,
    enclose_shift_free_constants,
    paper_constants,
    sharp_constants,
)
lazy from symarc.theory.duality import (
    DualPair,
    FirstVariation,
    directional_derivative,
    first_variation,
    variations_by_limit,
)
lazy from symarc.theory.enclosure import (
    Enclosure,
    enclose,
    function_norm,
    largest,
    measure_norm,
    smallest,
)
lazy from symarc.theory.gibbs import (
    gibbs_free_energy,
    likelihood_ratio,
    posterior,
    relative_entropy,
)
lazy from symarc.theory.line_shifts import least_shift_on_line
lazy from symarc.theory.metric import distance, function_distance, measure_distance
lazy from symarc.theory.rates import derivative, rate_along
lazy from symarc.theory.shifts import least_shift, shifted_into_domain
lazy from symarc.theory.solutions import closed_form, long_time_limit
lazy from symarc.theory.system import ArcHamiltonianSystem

__all__ = [
    "ArcField",
    "ArcHamiltonianSystem",
    "Constants",
    "DualPair",
    "Enclosure",
    "FirstVariation",
    "closed_form",
    "derivative",
    "directional_derivative",
    "distance",
    "enclose",
    "enclose_moment_constants",
    "enclose_paper_constants",
    "enclose_shift_free_constants",
    "first_variation",
    "function_distance",
    "function_norm",
    "gibbs_free_energy",
    "hausdorff",
    "largest",
    "least_shift",
    "least_shift_on_line",
    "likelihood_ratio",
    "long_time_limit",
    "measure_distance",
    "measure_norm",
    "paper_constants",
    "posterior",
    "precision",
    "rate_along",
    "relative_entropy",
    "sharp_constants",
    "shifted_into_domain",
    "smallest",
    "variations_by_limit",
]
