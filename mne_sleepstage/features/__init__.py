"""The feature bank, shared by scoring and training."""
