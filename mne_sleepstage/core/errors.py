"""Errors that callers tell apart."""


class MissingSignal(ValueError):
    """The recording has no channel for a task, which a whole study then does without."""


class NoDefaultScoring(ValueError):
    """A Raw holds scorings of which none covers it, so the caller has to choose."""
