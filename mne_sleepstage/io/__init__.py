"""Annotations, hypnogram files and tables."""
