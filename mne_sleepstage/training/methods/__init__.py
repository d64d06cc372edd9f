"""The training methods, one in each module."""
