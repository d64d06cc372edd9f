"""Lay scored spans of any length onto a grid of epochs."""

import numpy as np

from .intervals import covered
from .stages import EPOCH_SECONDS, UNSCORED
from .timeline import MAX_DAYS, TOLERANCE


def until_next(onsets: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """Let stages without a duration last until the next one, and the last for one epoch."""
    if np.mean(np.r_[durations, 0] > 0.5) > 0.5:
        return durations  # the few without are what a crop has left at its edges
    starts = np.unique(onsets)
    steps = np.diff(starts)
    last = min(np.median(steps), EPOCH_SECONDS) if len(steps) else EPOCH_SECONDS
    return np.where(durations > 0.5, durations, np.r_[steps, last][np.searchsorted(starts, onsets)])


def _off_grid(times: np.ndarray, origin: float | np.ndarray, epoch: float) -> np.ndarray:
    return np.abs((times - origin + epoch / 2) % epoch - epoch / 2) > TOLERANCE


def find_grid(onsets: np.ndarray, durations: np.ndarray, stages: np.ndarray) -> tuple[float, float]:
    """Give the onset of one epoch, and the epoch length, that fit most of the spans."""
    usual = float(np.round(np.median(durations), 1))
    if usual < 4:  # one row a second
        onsets = onsets[np.r_[True, stages[1:] != stages[:-1]]]
    lengths = [usual] if 4 <= usual < EPOCH_SECONDS and len(onsets) > 2 else [EPOCH_SECONDS, 20]
    origins = onsets[:: len(onsets) // 100 + 1]
    misses = np.array([_off_grid(onsets, origins[:, None], epoch).mean(1) for epoch in lengths])
    choice = int(len(lengths) > 1 and misses[0].min() > 0.3 and misses[1].min() < 0.05)
    # A span that a crop has shortened does not start on the grid.
    whole = ~_off_grid(durations, 0, lengths[choice])[:: len(onsets) // 100 + 1][: len(origins)]
    return float(origins[np.argmin(misses[choice] - 1e-6 * whole)]), float(lengths[choice])


def epochs_between(start: float, stop: float, origin: float, epoch: float) -> np.ndarray:
    """Give the onsets of the epochs of a grid that lie mostly between `start` and `stop`."""
    if not stop - start <= MAX_DAYS * 86400:
        raise ValueError(
            f"The scoring spans {(stop - start) / 86400:.1f} days, and the limit is {MAX_DAYS}. "
            "Check that its times are in seconds, and pass epoch_seconds if it has no times."
        )
    first, last = np.floor((np.array([start, stop]) - origin) / epoch + 0.5).astype(int)
    onsets = np.round(origin + epoch * np.arange(first, last), 6)
    return np.maximum(onsets[onsets > -TOLERANCE], 0)


def largest_overlap(
    spans: np.ndarray, stages: np.ndarray, onsets: np.ndarray, epoch: float
) -> np.ndarray:
    """Give each epoch the stage that covers most of it, or ``?`` if under half is scored."""
    names = np.array(list(dict.fromkeys([*stages, UNSCORED])), object)
    overlap = np.array([covered(spans[stages == name], onsets, onsets + epoch) for name in names])
    enough = overlap.sum(0) >= epoch / 2 - 1e-6
    # A span that is only marked as unscored does not outrank a stage laid over it.
    overlap[names == UNSCORED] -= TOLERANCE
    return np.where(enough, names[overlap.round(3).argmax(0)], UNSCORED).astype(str)
