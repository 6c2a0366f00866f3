"""Randomized tests and interrupt tests."""
