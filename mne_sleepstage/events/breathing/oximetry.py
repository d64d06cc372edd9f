"""SpO2: cleaning, desaturations and their summary values."""

import itertools

import numpy as np
import pandas as pd
from scipy import ndimage

from ...core.intervals import long_runs, widen
from ...results.breathing_indices import ROUNDING

_LOWEST, _HIGHEST = 50, 102
_LONGEST_FALL = 120


def clean_spo2(samples: np.ndarray, sfreq: float, name: str = "SpO2") -> np.ndarray:
    """Give one value in percent per second, and NaN where the probe is off."""
    seconds = int(len(samples) / sfreq + 1e-6)
    if sfreq >= 10 and np.mean(samples[1:] == samples[:-1]) < 0.5:
        # A 2 s mean cancels the ringing of a 1 Hz channel that was upsampled.
        edges = np.round(np.arange(seconds + 1) * sfreq).astype(int).clip(0, len(samples))
        means = np.add.reduceat(samples[: edges[-1]], edges[:-1]) / np.diff(edges)
        values = (means + np.r_[means[:1], means[:-1]]) / 2
    else:
        values = samples[(np.arange(seconds) * sfreq + 1e-6).astype(int)].astype(float)
    values = values * _scale_to_percent(values, name)
    off = ~((values > _LOWEST) & (values < _HIGHEST))
    # Blood cannot change by 12 % in a second, but a slipping probe can.
    jumps = np.flatnonzero(np.abs(np.diff(values)) > 12)
    off[jumps] = True
    for start, stop in itertools.pairwise(jumps):
        off[start:stop] |= stop - start < 60 and values[start + 1] < values[start]
    off = widen(off, 4)
    return np.where(long_runs(~off, 10), values.clip(max=100), np.nan)


def _scale_to_percent(values: np.ndarray, name: str) -> float:
    """Find the power of ten that makes the signal a saturation."""
    finite = values[np.isfinite(values)]
    live = finite[np.abs(finite) > 0.02 * np.abs(finite).max(initial=0)]
    if len(live) < 10 or (not np.ptp(finite) and not _LOWEST < finite[0] <= 100):
        return 1.0  # no signal at all
    scales = 10.0 ** np.arange(-2, 9)
    plausible = [np.mean((live * s > 70) & (live * s < _HIGHEST)) for s in scales]
    scale = scales[np.argmax(plausible)]
    # With the probe off, some oximeters write 127 or 255.
    below = live[live * scale < 120]
    if max(plausible) < 0.5 * len(below) / len(live) or np.mean(live < 0) > 0.2 or not len(below):
        raise ValueError(
            f"The channel {name!r} does not hold SpO2: its median is {np.median(finite):.3g} and it "
            f"ranges from {finite.min():.3g} to {finite.max():.3g}, where 70 to 100 % is expected. A "
            "high-pass filter or an average reference destroys SpO2, which MNE types as EEG. Score "
            "the Raw before filtering or re-referencing, or pass another channel or spo2=False."
        )
    return float(scale)


def find_desaturations(spo2: np.ndarray) -> pd.DataFrame:
    """Find falls of 3 % or more: when each starts, reaches its nadir and is over."""
    turns = np.flatnonzero(np.diff(spo2, prepend=np.nan) != 0)  # NaN differs from everything
    stops = np.r_[turns[1:], len(spo2)][: len(turns)]
    found, start, lowest, nadir = [], 0, np.inf, 0
    for first, stop, value in zip(
        turns.tolist(), stops.tolist(), spo2[turns].tolist(), strict=True
    ):
        if value < lowest:
            lowest, nadir = value, first
        # A fall ends when SpO2 has come back by 2 %, or to where it began.
        elif value >= lowest + 2 - ROUNDING or value >= spo2[start] or value != value:
            if spo2[start] - lowest >= 3 - ROUNDING and value == value:
                found.append((start, nadir))
            start, lowest, nadir = stop - 1, value, first
        if lowest != lowest:
            start, lowest, nadir = stop - 1, value, first
    rows = [_measure_fall(spo2, *fall) for fall in found]
    table = pd.DataFrame(rows, columns=["onset", "duration", "nadir_time", "desaturation", "nadir"])
    return table[(table["desaturation"] >= 3 - ROUNDING) & (table["duration"] >= 5)].astype(float)


def _measure_fall(spo2: np.ndarray, start: int, nadir: int) -> tuple[int, int, int, float, float]:
    start = max(start, nadir - _LONGEST_FALL)
    before = spo2[start : nadir + 1]
    top = before.max()
    onset = start + int(np.flatnonzero(before >= top - ROUNDING)[-1])
    drop = top - spo2[nadir]
    recovered = ~(spo2[nadir : nadir + 60] < spo2[nadir] + min(drop * 2 / 3, 2 - ROUNDING))
    end = nadir + int(np.argmax(recovered) if recovered.any() else len(recovered))
    return onset, end - onset, nadir, round(drop, 1), round(spo2[nadir], 1)


def hypoxic_areas(spo2: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Give the area under each event's baseline, in percent times minutes (Azarbarzin et al. 2019).

    The window runs between the two peaks of the mean SpO2 around the `ends` of events. The baseline
    is the highest SpO2 in the 100 s before an event ends. No second is counted twice.
    """
    ends = ends.astype(int).clip(0, len(spo2) - 1)
    if not len(ends):
        return np.empty(0)
    around = np.pad(spo2, 120, constant_values=np.nan)[ends[:, None] + np.arange(240)]
    baselines = np.fmax.reduce(around[:, 20:120], axis=1, keepdims=True)
    depths = np.nan_to_num(baselines - around).clip(min=0)
    mean = ndimage.uniform_filter1d(depths.mean(0), 5)
    nadir = 110 + int(np.argmax(mean[110:180]))
    first = nadir - 8 - int(np.argmax(np.r_[np.diff(mean[nadir - 8 : nadir - 90 : -1]) >= 0, True]))
    last = nadir + 5 + int(np.argmax(np.r_[np.diff(mean[nadir + 5 : nadir + 50]) >= 0, True]))
    times = ends[:, None] + np.arange(first, last)
    unclaimed = times >= np.r_[0, ends[:-1] + last][:, None]
    return ((depths[:, first:last] * unclaimed).sum(1) / 60).round(3)
