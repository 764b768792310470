"""Sizes past which input is refused at once. docs/limits.md explains them to users."""

FORMULA_CHARACTERS = 10_000
FORMULA_NODES = 2_000
FORMULA_DEPTH = 40
DERIVATIVE_FACTORS = 30_000  # in all the products of one variation
CALL_DEPTH = 7  # in a constant, or of hyperbolic functions: SymPy's work can double with each
LITERAL_DIGITS = 4_000  # in a formula; Python will not print longer integers
VALUE_DIGITS = 200_000  # of one entry of a state, its exponent included
ARRAY_EXPONENTS = 100_000_000  # the sum of the long exponents in one list of decimal strings
EXPONENT = 10_000
HYPERBOLIC_EXPONENT = 50
HYPERBOLIC_NUMERATOR = 10_000  # in such an exponent: SymPy makes it the degree of a polynomial
CONSTANT_ARGUMENT = 10**9
POWER_DIGITS = 1_000_000  # of an exact power, once the values of vectors are put in
EXACT_MATRIX_ROWS = 150  # of a "psd matrix" that floats cannot tell from a singular one

POINTS = 50_000_000
SYMBOLIC_POINTS = 1_000
GAUSS_POINTS = 100_000  # on one axis
FORMULA_MATRIX_ROWS = 4_000
AXES = 24

DIGITS = 100_000
FLOW_DIGITS = 10_000
TIME = 10**6
TIMES = 1_000_000
OUTPUT_VALUES = 200_000_000  # times × points
OUTPUT_DIGITS = 2_000_000_000  # times × points × (digits + 100): an mpf has that much overhead
FLOW_SIZE = 10_000_000_000  # points × (digits + 10) × (digits + 100): terms × their length
JACOBIAN_SIZE = 6_400  # points × (digits + 20), for wrt="f" or "P"; float64 counts as 12 digits
SCHEME_STEPS = 10_000_000
STEPS = 100_000  # the default budget of a flow
EQUILIBRIUM_POINTS = 200
EQUILIBRIUM_DIGITS = 10_000
SWEEP_RUNS = 1_000_000  # states × parameter combinations

FILE_BYTES = 4_000_000_000
TITLE_LINES = 200  # above the header of a table

DECISION_SECONDS = 8  # the default processor time of a question
CERTIFICATE_BYTES = 64_000_000
CERTIFICATE_DEPTH = 200  # of JSON objects and arrays
CERTIFICATE_TERM_CHARACTERS = 200_000
CERTIFICATE_TERM_NODES = 200_000
CERTIFICATE_PRODUCTS = 100_000  # of two monomials, in one multiplication of polynomials
CERTIFICATE_COMPONENTS = 24  # the largest n for which a proof writes out the sums
