"""GPU tests and benchmarks."""
