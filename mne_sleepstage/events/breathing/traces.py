"""Read the channels of a breathing study at the rates at which they are scored."""

from dataclasses import dataclass

import numpy as np
from mne.io import BaseRaw

from ...core.intervals import fill, long_runs
from ...core.stages import EPOCH_SECONDS
from ...core.timeline import Timeline, duration
from ...signals.blocks import bridge_gaps
from ...signals.labels import role_of_label
from ...signals.reading import Reader, bad_spans
from .oximetry import clean_spo2

#: The rate of a `Trace`, in Hz.
RATE = 10

_CHUNK_SECONDS = 1800
_ECG_MARGIN = 10
# A channel with more values than a recorder has codes holds an angle.
_MOST_POSITIONS, _QUADRANT = 12, 90


@dataclass(frozen=True)
class Trace:
    """Airflow or effort at `RATE`, NaN where it is missing or marked bad."""

    name: str
    role: str
    samples: np.ndarray


def whole_seconds(raw: BaseRaw) -> int:
    return int(duration(raw) + 1e-6)


def _averaged(raw: BaseRaw, names: list[str]) -> dict[str, tuple[np.ndarray, float]]:
    """Read whole channels, averaging any that are faster than `RATE` down to it."""
    reader, seconds = Reader(raw, names), whole_seconds(raw)
    pieces: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for start in range(0, seconds, _CHUNK_SECONDS):
        stop = min(start + _CHUNK_SECONDS, seconds)
        for name, samples in reader.read(start, stop).items():
            if (sfreq := reader.sfreq(name)) > RATE:
                edges = np.round(np.arange((stop - start) * RATE) * sfreq / RATE).astype(int)
                edges = edges.clip(max=len(samples) - 1)
                counts = np.diff(edges, append=len(samples)).clip(min=1)
                samples = np.add.reduceat(samples, edges) / counts
            pieces[name].append(samples)
    return {name: (np.concatenate(pieces[name]), min(reader.sfreq(name), RATE)) for name in names}


def _without_bad(raw: BaseRaw, name: str, samples: np.ndarray, rate: float) -> np.ndarray:
    return np.where(fill(np.round(bad_spans(raw, [name]) * rate), len(samples)), np.nan, samples)


def read_traces(raw: BaseRaw, roles: dict[str, str]) -> list[Trace]:
    """Read the channels that `roles` maps to their role."""
    times, traces = np.arange(whole_seconds(raw) * RATE) / RATE, []
    for name, (samples, sfreq) in _averaged(raw, list(roles)).items():
        if len(samples) != len(times):
            samples = np.interp(times, np.arange(len(samples)) / sfreq, samples)
        traces.append(Trace(name, roles[name], _without_bad(raw, name, samples, RATE)))
    return traces


def read_spo2(raw: BaseRaw, name: str) -> np.ndarray:
    """Give SpO2 in percent at 1 Hz, NaN where the probe is off."""
    samples, sfreq = _averaged(raw, [name])[name]
    spo2, seconds = clean_spo2(samples, sfreq, name), whole_seconds(raw)
    spo2 = np.pad(spo2, (0, max(seconds - len(spo2), 0)), constant_values=np.nan)[:seconds]
    # A recorder may repeat the last value for hours after the probe has gone.
    frozen = long_runs(np.r_[False, spo2[1:] == spo2[:-1]], 3 * 3600) & (
        np.ptp(bridge_gaps(spo2)) > 0
    )
    return _without_bad(raw, name, np.where(frozen, np.nan, spo2), 1)


def read_position(raw: BaseRaw, name: str) -> tuple[np.ndarray | None, bool]:
    """Give the body position in each second, and whether that is an angle's quadrant.

    Otherwise it is the recorder's own code. It is held for each 30 s, and is None if the channel
    holds neither.
    """
    (samples, sfreq), seconds = _averaged(raw, [name])[name], whole_seconds(raw)
    times = np.arange(0, seconds, EPOCH_SECONDS)[:, None] + np.arange(EPOCH_SECONDS)
    each_second = np.nan_to_num(samples)[(times * sfreq).astype(int).clip(max=len(samples) - 1)]
    values = np.median(each_second, 1)
    largest = np.abs(values).max()
    # A file may declare the codes as microvolts or millivolts, which MNE turns into volts.
    values = values * (1e6 if largest < 1e-3 else 1e3 if largest < 0.05 else 1)
    codes = np.round(values, int(np.ptp(values) < 1)) + 0.0
    is_angle = len(np.unique(codes)) > _MOST_POSITIONS
    if is_angle and np.ptp(values) <= _QUADRANT / 2:
        return None, False
    positions = _QUADRANT * np.round(values / _QUADRANT) % 360 if is_angle else codes
    return positions.repeat(EPOCH_SECONDS)[:seconds], is_angle


def read_snore(raw: BaseRaw, names: list[str]) -> np.ndarray:
    """Give each second's snoring from 0 to 1: from annotations, or else from the first of `names`."""
    timeline, seconds = Timeline.from_raw(raw), whole_seconds(raw)
    marked = timeline.matching(lambda text: role_of_label(text) == "snore")
    if marked.any() or not names:
        return fill(timeline.spans[marked] + np.array([0, 1]), seconds) * 1.0
    reader, sizes = Reader(raw, names[:1]), []
    for start in range(0, seconds, _CHUNK_SECONDS):
        samples = np.nan_to_num(reader.read(start, start + _CHUNK_SECONDS)[names[0]])
        edges = (np.arange(min(_CHUNK_SECONDS, seconds - start)) * reader.sfreq(names[0])).astype(
            int
        )
        sizes.append(
            np.maximum.reduceat(
                np.abs(samples - np.median(samples[::7])), edges.clip(max=len(samples) - 1)
            )
        )
    loudness = np.concatenate(sizes)
    return np.tanh(loudness / (5 * np.median(loudness) or 1))


def detect_beats(raw: BaseRaw, name: str) -> np.ndarray:
    """Give the times of the heartbeats in an ECG channel."""
    from sleepecg import detect_heartbeats

    reader, beats = Reader(raw, [name]), [np.empty(0)]
    sfreq = reader.sfreq(name)
    for start in range(0, whole_seconds(raw), _CHUNK_SECONDS):
        first = max(start - _ECG_MARGIN, 0)
        ecg = bridge_gaps(reader.read(first, start + _CHUNK_SECONDS + _ECG_MARGIN)[name])
        moving = np.flatnonzero(np.diff(ecg))
        if len(moving) < 5 * sfreq:
            continue
        peaks = detect_heartbeats(ecg / ecg.std(), sfreq)
        times = first + _sharp_peaks(ecg, peaks, sfreq) / sfreq
        beats.append(times[(times >= start) & (times < start + _CHUNK_SECONDS)])
    found = np.concatenate(beats)
    marked = fill(np.round(bad_spans(raw, [name])), whole_seconds(raw) + 2)
    return found[~marked[found.astype(int)]]


def _sharp_peaks(ecg: np.ndarray, peaks: np.ndarray, sfreq: float) -> np.ndarray:
    """Keep detections that look like their neighbours, as beats do and noise does not."""
    from scipy import ndimage

    reach = round(0.1 * sfreq)
    peaks = peaks[(peaks >= reach) & (peaks < len(ecg) - reach)]
    if len(peaks) < 2:
        return peaks[:0]
    shapes = ecg[peaks[:, None] + np.arange(-reach, reach + 1)]
    shapes -= shapes.mean(1, keepdims=True)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-30
    likeness = np.einsum("ij,ij->i", shapes, np.roll(shapes, 1, axis=0))
    return peaks[ndimage.median_filter(likeness, 21, mode="mirror") > 0.7]
