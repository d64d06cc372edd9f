"""A term newborn's four EEG patterns."""

import numpy as np
from scipy import ndimage

from ..core.stages import EPOCH_SECONDS, NEONATAL_PATTERNS, to_codes
from .synthesis import HOP, frame_freqs, shaped_noise, wander

ELECTRODES = ("Fp1", "Fp2", "C3", "C4", "T3", "T4", "O1", "O2", "Cz")

# Of a bipolar lead, in the order ASI LVI HVS TA: µV RMS (of a burst, in TA), and the spectral slope.
_AMPLITUDES = np.array((16, 11, 25, 27))
_SLOPES = np.array((2.0, 1.85, 2.35, 2.1))
_BETWEEN_BURSTS = 0.36


def newborn_hypnogram(
    rng: np.random.Generator, n_epochs: int, transitions: np.ndarray
) -> np.ndarray:
    codes, cumulative = [0], transitions.cumsum(1)
    for draw in rng.random(n_epochs - 1):
        codes.append(min(int(np.searchsorted(cumulative[codes[-1]], draw)), len(transitions) - 1))
    return np.array(NEONATAL_PATTERNS)[codes]


def newborn_signals(
    rng: np.random.Generator, patterns: np.ndarray, sfreq: float, n_times: int
) -> dict[str, np.ndarray]:
    """Make referential EEG in µV. Infants differ in amplitude, slope and depth of tracé alternant."""
    frames = np.repeat(to_codes(patterns, NEONATAL_PATTERNS), EPOCH_SECONDS // HOP)
    freqs = frame_freqs(sfreq)
    slopes = _SLOPES + rng.normal(0, 0.06) + rng.normal(0, 0.05, len(_SLOPES))
    spectra = (
        freqs**4
        / (freqs**4 + 0.1)
        / (0.5 + freqs**2) ** (slopes[:, None] / 2)
        / (1 + (freqs / 24) ** 4)
    )
    sizes = _AMPLITUDES * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.07, len(_AMPLITUDES))
    # Bursts and pauses of 4 to 8 s, at the same time on both sides.
    bursting = np.repeat(np.arange(len(frames)) % 2, rng.integers(2, 5, len(frames)))[: len(frames)]
    pause = (frames == NEONATAL_PATTERNS.index("TA")) & (bursting == 0)
    envelope = np.where(pause, _BETWEEN_BURSTS * rng.lognormal(0, 0.12), 1)
    envelope *= np.exp(0.1 * wander(rng, len(frames), 60) + 0.1 * wander(rng, len(frames), 3))
    mixture = ndimage.uniform_filter1d(np.eye(len(sizes))[frames], 5, axis=0).clip(0) ** 0.5
    amplitudes = mixture * sizes * envelope[:, None] / np.sqrt(2)
    common = shaped_noise(rng, amplitudes, spectra, n_times)
    return {
        name: rng.lognormal(0, 0.1) * shaped_noise(rng, amplitudes, spectra, n_times) + common
        for name in ELECTRODES
    }
