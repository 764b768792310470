"""The search for proofs. Nothing here is trusted: the verifier checks whatever it finds."""
