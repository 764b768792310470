"""Runs as JSON and CSV files. This package is above `states`, and the rest of `io` below it."""
