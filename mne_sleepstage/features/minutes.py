"""Features of each minute of SpO2 and of heartbeats, for the detector of disturbed breathing.

The windows, and the floors that keep noise out of a logarithm, are no thresholds: the networks were
trained on them. Changing one needs a new `RECIPE`.
"""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from ..signals.blocks import bridge_gaps

RECIPE = 1
SIGNALS = ("spo2", "beats")
#: An adult's beats are this many seconds apart: 200 to 27 a minute.
SHORTEST_BEAT, LONGEST_BEAT = 0.3, 2.2

# An interval that is off the median of so many by this share is an ectopic or a missed beat.
_NEIGHBOURS, _ECTOPIC = 7, 0.3
# A minute is judged if it has a signal for this share of its time.
_PRESENT = 0.5
# Features are cut off at so many standard deviations.
_OUTLIER = 5
# Apneas recur every 25 to 100 s, and breaths every 2.5 to 7 s.
_SPO2_CENTRES = np.geomspace(0.007, 0.06, 5)
_BEAT_CENTRES = np.geomspace(0.006, 0.42, 14)


def _minutes(series: np.ndarray, shift: int = 0, length: int = 60) -> np.ndarray:
    """View a series at 1 Hz as one window per minute, centred `shift` seconds after its middle."""
    padded = np.pad(series, 240, "reflect")
    first = 240 + 30 + shift - length // 2
    return sliding_window_view(padded, length)[first::60][: -(-len(series) // 60)]


def _bands(series: np.ndarray, edges: list[tuple[float, float]]) -> np.ndarray:
    """Give the analytic signal of a series at 1 Hz in bands with soft edges."""
    size = fft.next_fast_len(len(series) + 600)
    padded = np.pad(series - series.mean(), (300, size - len(series) - 300), "reflect")
    freqs = np.maximum(fft.rfftfreq(size), 1e-4)
    gains = np.array(
        [2 / (1 + (low / freqs) ** 6) / (1 + (freqs / high) ** 6) for low, high in edges]
    )
    spectra = (fft.rfft(padded) * gains).astype(np.complex64)
    return fft.ifft(spectra, size)[:, 300 : 300 + len(series)]


def _band_powers(series: np.ndarray, centres: np.ndarray, shift: int = 0) -> np.ndarray:
    powers = np.abs(_bands(series, [(centre / 1.2, centre * 1.2) for centre in centres])) ** 2
    return np.column_stack([_minutes(power, shift).mean(1) for power in powers])


def _correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = (rows - rows.mean(1, keepdims=True) for rows in (first, second))
    return (first * second).sum(1) / np.sqrt((first**2).sum(1) * (second**2).sum(1) + 1e-12)


def _skew(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(1, keepdims=True)
    return (rows * rows * rows).mean(1) / ((rows * rows).mean(1) + 1e-12) ** 1.5


def _periodicity(series: np.ndarray, shift: int = 0) -> list[np.ndarray]:
    """Give the highest and lowest autocorrelation over four minutes, and the period of the first."""
    rows = _minutes(series, shift, 240) * np.hanning(240) ** 0.5
    lags = fft.irfft(np.abs(fft.rfft(rows, 360)) ** 2)[:, :100]
    lags /= lags[:, :1] + 1e-9
    return [lags[:, 22:].max(1), lags[:, 8:].min(1), np.log(22 + lags[:, 22:].argmax(1)) - 4]


def _relative(columns: np.ndarray, typical: np.ndarray) -> np.ndarray:
    return columns - np.median(columns[typical], axis=0) if typical.any() else columns * 0


def _typical(valid: np.ndarray, night: np.ndarray | None) -> np.ndarray:
    """Mark the minutes that the others are compared with: those of the `night`, if it has any."""
    return valid if night is None or not (valid & night).any() else valid & night


def spo2_features(
    spo2: np.ndarray, night: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Describe each minute of cleaned SpO2 at 1 Hz, and mark the minutes that have a signal."""
    present = _minutes(np.isfinite(spo2).astype(float)).mean(1)
    valid = present >= _PRESENT
    typical = _typical(valid, night)
    series = ndimage.uniform_filter1d(bridge_gaps(spo2), 5)
    highest = ndimage.maximum_filter1d(series, 51, origin=25)
    lowest = ndimage.minimum_filter1d(series, 31, origin=15)
    falls, rises = np.log1p(highest - series), np.log1p(series - lowest)
    swing = _bands(series, [(0.008, 0.08)])[0].real
    # SpO2 answers an event about half a minute late.
    windows = [_minutes(series, shift) for shift in (0, 25, 50)]
    spread = np.column_stack([np.log(rows.std(1) + 0.15) for rows in windows])
    powers = np.log(_band_powers(series, _SPO2_CENTRES, 25) + 0.01) / 2
    # What counts as a dip differs between people, so the shape is also given in local units.
    local = _minutes(swing, 25, 360).std(1, keepdims=True) + 0.3
    whole_night = np.quantile(spread[typical, 1], (0.25, 0.5, 0.9)) if valid.any() else np.zeros(3)
    columns = [
        *(_minutes(part, 25, 110).reshape(-1, 11, 10).max(2) for part in (falls, rises)),
        _minutes(swing, 25, 120).reshape(-1, 24, 5).mean(2) / local,
        np.log(local),
        np.tile(whole_night, (len(valid), 1)),
        np.searchsorted(np.sort(spread[typical, 1]), spread) / max(typical.sum(), 1),
        spread,
        powers,
        _relative(np.column_stack([spread[:, 1], powers[:, 2]]), typical),
        *(np.log1p(np.abs(np.diff(rows)).sum(1)) for rows in windows),
        np.log(102 - windows[1].min(1)),
        np.log(102 - windows[1].max(1)),
        np.arcsinh(_relative(windows[1].mean(1), typical)),
        *_periodicity(swing, 25),
        np.arcsinh(_skew(_minutes(np.gradient(swing), 25, 180))),
        present,
    ]
    return np.column_stack(columns).astype(np.float32), valid


def beat_features(
    times: np.ndarray, intervals: np.ndarray, seconds: int, night: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Describe each minute of heartbeat intervals that end at `times`, and mark usable minutes."""
    usual = (
        ndimage.median_filter(intervals, _NEIGHBOURS, mode="mirror")
        if len(intervals)
        else intervals
    )
    normal = (intervals > SHORTEST_BEAT) & (intervals < LONGEST_BEAT)
    normal &= np.abs(intervals - usual) < _ECTOPIC * usual
    normal &= (times >= 0) & (times < seconds)
    times, intervals = times[normal], intervals[normal]
    minute, n_minutes = (times // 60).astype(int), -(-seconds // 60)
    present = np.bincount(minute, intervals, n_minutes) / 60
    valid = present >= _PRESENT
    typical = _typical(valid, night)
    if not valid.any():
        times, intervals, minute = np.array([0.0, 1]), np.ones(2), np.zeros(2, int)

    def per_minute(values: np.ndarray) -> np.ndarray:
        return np.bincount(minute, values, n_minutes) / np.maximum(
            np.bincount(minute, None, n_minutes), 1
        )

    percent = 100 * np.log(intervals)
    series = np.interp(np.arange(seconds), times, percent)
    slow, breaths = _bands(series, [(0.008, 0.07), (0.15, 0.45)])
    slow = slow.real
    # Sinus arrhythmia follows the depth of breathing, and so waxes and wanes with apneas.
    depth = np.log(ndimage.uniform_filter1d(np.abs(breaths), 5) + 0.1)
    waxing = _bands(depth, [(0.008, 0.06)])[0]
    steps = np.diff(percent, prepend=percent[0])
    step_power = per_minute(steps**2) + 0.1
    powers = np.log(_band_powers(series, _BEAT_CENTRES) + 0.003) / 2
    sizes = np.column_stack(
        [
            *(np.log(np.ptp(_minutes(slow, shift), axis=1) + 0.3) for shift in (0, 30)),
            np.log(_minutes(waxing.real, 0, 120).std(1) + 0.02),
            np.log(step_power) / 2,
            np.log(per_minute(np.abs(steps)) + 0.1),
            _minutes(series).mean(1) / 15,
        ]
    )
    around = _minutes(slow, 0, 180)
    scale = around.std(1, keepdims=True) + 0.3
    columns = [
        powers,
        powers - powers.mean(1, keepdims=True),
        _relative(powers, typical),
        sizes,
        _relative(sizes, typical),
        _minutes(slow, 10, 80).reshape(-1, 8, 10).mean(2) / scale,
        3 * _minutes(waxing.real, 10, 80).reshape(-1, 8, 10).mean(2),
        *(_correlation(around, _minutes(part, 0, 180)) for part in (waxing.real, waxing.imag)),
        *(per_minute(steps * np.roll(steps, lag)) / step_power for lag in (1, 2, 3, 4)),
        np.arcsinh(per_minute(steps**3) / step_power**1.5),
        _skew(around),
        _skew(np.diff(around)),
        _skew(_minutes(waxing.real, 0, 180)),
        *_periodicity(slow),
        *_periodicity(waxing.real),
        present.clip(max=1),
    ]
    return np.column_stack(columns).astype(np.float32), valid


def minute_inputs(
    signals: Mapping[str, tuple[np.ndarray, np.ndarray]], scaling: Mapping[str, np.ndarray]
) -> np.ndarray:
    """Join the standardised features of all `SIGNALS`, zero where absent, and their two flags."""
    n_minutes = len(next(iter(signals.values()))[1])
    columns, flags = [], []
    for name in SIGNALS:
        mean, deviation = scaling[name]
        features, valid = signals.get(name, (mean, np.zeros(n_minutes, bool)))
        columns.append(((features - mean) / deviation).clip(-_OUTLIER, _OUTLIER) * valid[:, None])
        flags.append(valid)
    return np.column_stack(columns + flags).astype(np.float32)


def stacked_inputs(votes: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Give tier 2 the networks' log odds, shape (n_networks, n_minutes), and the signals' flags."""
    votes = votes.clip(1e-4, 1 - 1e-4)
    return np.column_stack([*np.log(votes / (1 - votes)), inputs[:, -len(SIGNALS) :]]).astype(
        np.float32
    )
