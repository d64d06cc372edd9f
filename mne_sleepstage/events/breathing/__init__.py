"""Respiratory events, oximetry, and the indices that rest on them."""
