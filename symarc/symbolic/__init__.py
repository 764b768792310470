"""Formulas and their variations, for every n, in SymPy."""
