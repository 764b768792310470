"""The Taylor method with bounded steps: one compiled interpreter for every program."""
