"""Scoring files, a module for each family of formats."""
