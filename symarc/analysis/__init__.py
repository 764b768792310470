"""Lipschitz constants and equilibria of the field of any Hamiltonian."""
