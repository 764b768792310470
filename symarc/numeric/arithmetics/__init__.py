"""The kinds of number that a program runs in: one `Arithmetic` in each module."""
