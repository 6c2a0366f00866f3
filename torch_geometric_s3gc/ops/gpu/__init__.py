"""Triton kernels for some operations of :mod:`..reference`."""
