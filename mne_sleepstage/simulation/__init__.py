"""Simulated recordings, for tests and tutorials."""
