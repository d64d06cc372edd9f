"""An adult's hypnogram, and the EEG, EOG and chin EMG that go with it."""

import numpy as np

from ..core.stages import ADULT_STAGES, EPOCH_SECONDS, to_codes
from .synthesis import HOP, add_waves, bump, frame_freqs, shaped_noise, wander

# Amplitudes in µV, in the order W N1 N2 N3 R.
_RHYTHMS = {
    "background": (7, 8.5, 11, 13, 8),
    "delta": (2, 3.5, 9, 32, 3),
    "theta": (2, 4, 5, 6, 4),
    "alpha": (8, 2.2, 2.5, 2.8, 2),
    "beta": (3.5, 2.4, 1.6, 1, 1.9),
    "muscle": (4.5, 1.7, 1.1, 0.9, 0.7),
}
_CHIN = np.array((14, 6, 4, 3.5, 1.2))
_SLOW_EYES = np.array((14, 22, 3, 2, 6))
# Waves per minute.
_SPINDLES = np.array((0, 0, 4, 1, 0))
_K_COMPLEXES = np.array((0, 0, 1.2, 1, 0))
_BLINKS = np.array((9, 0, 0, 0, 0))
_SACCADES = np.array((10, 0, 0, 0, 10))


def adult_hypnogram(rng: np.random.Generator, n_epochs: int) -> np.ndarray:
    """Draw cycles of about 90 minutes, with deep sleep early and REM sleep late."""
    bouts, cycle = [("W", min(14, n_epochs / 16))], 0
    while sum(minutes for _, minutes in bouts) < n_epochs + 90:
        bouts += [("N1", 4), ("N2", 18 + 4 * min(cycle, 4)), ("N3", 36 * 0.55 ** (cycle % 6))]
        bouts += [("N2", 8), ("W", 1), ("N1", 1.5), ("N2", 10), ("R", min(12 + 6 * cycle, 30))]
        bouts += [("W", 3)]
        cycle += 1
    names, minutes = zip(*bouts, strict=True)
    lengths = np.round(2 * np.array(minutes) * rng.lognormal(0, 0.2, len(bouts))).astype(int)
    return np.repeat(names, lengths)[:n_epochs]


def adult_signals(
    rng: np.random.Generator, stages: np.ndarray, sfreq: float, n_times: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make an EEG, an EOG and a chin EMG, in µV."""
    codes = to_codes(stages, ADULT_STAGES)
    frames = np.repeat(codes, EPOCH_SECONDS // HOP)
    freqs = frame_freqs(sfreq)
    passed = freqs**2 / (freqs**2 + 0.15) / (1 + (freqs / 70) ** 4)
    muscle = passed * freqs**2 / (freqs**2 + 20**2)
    spectra = np.array(
        [
            passed / (0.8 + freqs) ** rng.normal(2, 0.08),
            passed * bump(freqs, 1, 0.9),
            bump(freqs, 5, 1.8),
            bump(freqs, rng.uniform(9, 10.8), 1),
            bump(freqs, 19, 6),
            muscle,
        ]
    )

    def varied(amplitudes: np.ndarray, depth: float = 0.15) -> np.ndarray:
        change = depth * (wander(rng, len(frames), 40) + wander(rng, len(frames), 2))
        return np.asarray(amplitudes)[frames] * np.exp(change + rng.normal(0, 0.1))

    def waves(per_minute: np.ndarray, wave: np.ndarray, *, signed: bool = False) -> np.ndarray:
        epochs = np.repeat(np.arange(len(codes)), rng.poisson(per_minute[codes] / 2))
        starts = ((epochs + rng.random(len(epochs))) * EPOCH_SECONDS * sfreq).astype(int)
        sizes = rng.lognormal(0, 0.3, len(starts)) * rng.choice(
            [1, -1 if signed else 1], len(starts)
        )
        samples = np.zeros(n_times)
        add_waves(samples, starts, wave, sizes)
        return samples

    t = np.arange(round(2 * sfreq)) / sfreq
    spindle = 20 * bump(t, 1, 0.28) * np.sin(2 * np.pi * rng.uniform(12.5, 14) * t)
    k_complex = 55 * bump(t, 1.05, 0.2) - 65 * bump(t, 0.6, 0.13)
    shared = waves(_SPINDLES, spindle) + waves(_K_COMPLEXES, k_complex)
    eyes = waves(_BLINKS, 110 * bump(t, 0.5, 0.09))
    eyes += waves(_SACCADES, 120 * (np.exp(-t / 0.4) - np.exp(-t / 0.04)), signed=True)
    eyes += shaped_noise(
        rng, varied(_SLOW_EYES, 0.3)[:, None], bump(freqs, 0.3, 0.15)[None], n_times
    )

    rhythms = np.column_stack([varied(np.array(sizes)) for sizes in _RHYTHMS.values()])
    gain = rng.lognormal(0, 0.1)
    eeg = gain * (shaped_noise(rng, rhythms, spectra, n_times) + shared + 0.08 * eyes)
    eog = eyes + 0.3 * eeg + 0.5 * shaped_noise(rng, rhythms, spectra, n_times)
    emg = shaped_noise(rng, varied(_CHIN, 0.22)[:, None], muscle[None], n_times)
    return eeg, eog, emg
