"""Files: one table reader for states, parameters and solver output."""
