"""Compares S³GC with baselines; see ``python -m benchmark --help``."""
