"""Flows: integrators, enclosures, trajectories and their files."""
