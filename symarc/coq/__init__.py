"""The export of proofs to Coq. It translates a certificate step by step, and is not trusted."""
