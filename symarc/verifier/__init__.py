"""The trusted checker of certificates. It performs no search and imports no SymPy."""
