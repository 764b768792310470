"""One straight-line program for each formula, and the arithmetics that run it."""
