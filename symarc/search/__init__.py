"""Numerical search on the verifier's terms: sampling, optimising, and exact counterexamples."""
