"""Support for kernels that Numba compiles: options, caching, structs and magnitudes."""
