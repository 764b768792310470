"""Verdicts: proofs for every n, and searches for exact counterexamples."""
