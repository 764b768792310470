"""The translation of each rule of the verifier."""
