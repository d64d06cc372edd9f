"""The breaths of one sensor, measured against a running baseline."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ...core.intervals import long_runs, widen
from ...signals.blocks import bridge_gaps
from .traces import RATE, Trace

#: No apnea or hypopnea is taken to last longer; a sensor that is still for so long is off.
LONGEST_EVENT = 150

_BASELINE_SECONDS = 180


@dataclass(frozen=True)
class Breaths:
    """Arrays at `RATE`."""

    trace: Trace
    #: The signal without drift and noise, as a share of the baseline breath's height.
    wave: np.ndarray
    #: The height of the wave within one breath's time, as a share of the baseline's.
    excursion: np.ndarray
    #: Where breaths are 30 % or more below the baseline.
    reduced: np.ndarray
    #: Where the sensor works.
    valid: np.ndarray
    #: The samples of one usual breath.
    period: int


def _usual_period(wave: np.ndarray) -> int:
    """Give the median, over minutes, of the strongest period between 1.7 and 8 s."""
    size = min(60 * RATE, len(wave))
    minutes = wave[: len(wave) // size * size].reshape(-1, size)
    minutes = minutes[:: len(minutes) // 100 + 1]
    freqs = fft.rfftfreq(size, 1 / RATE)
    breathing = (freqs >= 0.125) & (freqs <= 0.6)
    power = np.abs(fft.rfft(minutes)[:, breathing])
    strong = power.max(1) >= 0.3 * np.quantile(power.max(1), 0.9)
    return round(RATE / np.median(freqs[breathing][power[strong].argmax(1)]))


def _baseline(heights: np.ndarray) -> np.ndarray:
    """Give the height of normal breaths around each sample.

    In each 3 minutes, these are the breaths near the largest fifth, which holds up when most of
    the time is events. The lower of the minutes before and after counts, so that a lasting change,
    such as after turning over, is not an event.
    """
    step, size = 2 * RATE, _BASELINE_SECONDS // 2
    coarse = heights[::step]
    windows = np.sort(sliding_window_view(np.pad(coarse, size, "reflect"), size)[::3], axis=1)
    smaller = (windows < 0.6 * windows[:, int(0.85 * size), None]).sum(1)
    typical = windows[np.arange(len(windows)), (smaller + size - 1) // 2]
    lower = np.minimum(typical[: -size // 3], typical[size // 3 :])
    ramps = np.linspace(lower[:-1], lower[1:], 3 * step, endpoint=False, axis=1, dtype=np.float32)
    return np.pad(ramps.ravel(), (0, 3 * step), "edge")[: len(heights)]


def _reduced(wave: np.ndarray, above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Mark the time between breaths that reach 70 % of the baselines `above` and `below` zero."""
    starts = np.flatnonzero(np.diff(wave > 0, prepend=wave[0] <= 0))
    lengths = np.diff(starts, append=len(wave))
    size = np.abs(wave) / np.where(wave > 0, above, below)
    peaks = np.maximum.reduceat(size, starts)
    # A breath is two half-waves, and one large half does not make it normal.
    partner = np.maximum(np.r_[0, peaks[:-1]], np.r_[peaks[1:], 0])
    normal = (peaks > 0.7) & (peaks + partner > 1.4)
    return size < np.repeat(np.where(normal, 0.2 * peaks, np.inf), lengths)


def measure_breaths(trace: Trace) -> Breaths:
    missing = ~np.isfinite(trace.samples)
    samples = bridge_gaps(trace.samples)
    samples = ((samples - samples.mean()) / (samples.std() or 1)).astype(np.float32)
    # The smoothing removes snoring, a PAP device's test oscillation, and most of the heartbeat.
    smooth = ndimage.gaussian_filter1d(samples, 0.3 * RATE, truncate=3)
    drift = ndimage.uniform_filter1d(ndimage.uniform_filter1d(smooth, 12 * RATE), 9 * RATE)
    wave = smooth - drift
    period = _usual_period(wave)
    highs, lows = ndimage.maximum_filter1d(wave, period), ndimage.minimum_filter1d(wave, period)
    above, below = (np.maximum(_baseline(side), 1e-6) for side in (highs, -lows))
    height = above + below

    def power(signal: np.ndarray) -> np.ndarray:
        seconds = signal.reshape(-1, RATE)
        return ndimage.uniform_filter1d(np.einsum("ij,ij->i", seconds, seconds), 60)

    noisy = long_runs(power(wave) <= 0.2 * power(samples - smooth), LONGEST_EVENT).repeat(RATE)
    working = height[~noisy & ~missing][::RATE]
    faint = highs - lows <= max(0.06 * np.quantile(working, 0.75), 1e-4) if len(working) else True
    off = long_runs(faint | missing | noisy, (LONGEST_EVENT - 30) * RATE) | long_runs(
        missing, 2 * RATE
    )
    off = widen(off, period // 2 + RATE)
    valid = long_runs(~off, min(30 * RATE, len(off)))
    return Breaths(
        trace, wave / height, (highs - lows) / height, _reduced(wave, above, below), valid, period
    )


def still(breaths: Breaths, share: float) -> np.ndarray:
    """Mark every breath's time in which the excursion stays under `share` of the baseline."""
    return widen(breaths.excursion <= share, breaths.period // 2)


def in_phase(thorax: Breaths, abdomen: Breaths) -> np.ndarray:
    """Give the abdomen's wave with the sign it needs to follow the thorax in normal breathing.

    A belt may be wired either way round, and may flip when the sleeper turns.
    """
    total = np.minimum(thorax.excursion, abdomen.excursion).clip(max=1.5) ** 2
    agreement = np.sign(thorax.wave * abdomen.wave) * total**2 * (thorax.valid & abdomen.valid)
    sign = ndimage.uniform_filter1d(agreement, 600 * RATE) + 0.3 * agreement.mean()
    return np.where(sign < 0, -abdomen.wave, abdomen.wave)
