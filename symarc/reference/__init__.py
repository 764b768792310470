"""Using reference runs: grading another solver, confirming a saved run, and many runs at once."""
