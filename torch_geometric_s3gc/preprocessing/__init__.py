"""Numerical steps that transforms, column encoding and training share."""
