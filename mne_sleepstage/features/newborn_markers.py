"""The markers of sleep state in a term newborn's EEG."""

import numpy as np
from scipy import fft

from ..signals.blocks import EPOCH_SAMPLES, SFREQ, WELCH_FREQS, Block

MARKERS = ("discontinuity", "slow-wave amplitude", "spectral edge", "spectral entropy")

# The asymmetric filter of aEEG monitors passes 2-15 Hz, and rises by 12 dB a decade.
_FREQS = fft.rfftfreq(EPOCH_SAMPLES, 1 / SFREQ)
_AEEG_FILTER = (np.interp(_FREQS, (1, 2, 15, 19), (0, 1, 1, 0)) * (_FREQS / 10) ** 0.6).astype(
    np.float32
)


def ranges(block: Block) -> np.ndarray:
    """Give the peak-to-peak range of each 2 s, as range EEG does, shape (n_epochs, 15)."""
    return np.ptp(block.narrow.reshape(block.n_epochs, 15, -1), axis=2)


def spectral_markers(block: Block) -> np.ndarray:
    """Give the log share of 0.5-4 Hz, the log 95 % edge and the entropy of the spectrum."""
    density = block.welch[:, 1:] + 1e-20
    shares = density / density.sum(1, keepdims=True)
    slow = shares[:, WELCH_FREQS[1:] <= 4].sum(1)
    edge = WELCH_FREQS[1:][(shares.cumsum(1) >= 0.95).argmax(1)]
    return np.column_stack([np.log(slow), np.log(edge), -(shares * np.log(shares)).sum(1)])


def state_markers(peak_to_peak: np.ndarray, spectral: np.ndarray) -> np.ndarray:
    """Give the `MARKERS` of each epoch from its `ranges` in µV and its `spectral_markers`."""
    sizes = np.log(np.maximum(peak_to_peak, 1e-3))
    # Bursts and the pauses between them last about 6 s each. Averaging 4 s keeps that rhythm,
    # and takes away most of the chance variation of continuous EEG.
    low, high = np.quantile((sizes[:, 1:] + sizes[:, :-1]) / 2, (0.15, 0.85), axis=1)
    return np.column_stack([high - low, high + spectral[:, 0] / 2, spectral[:, 1:]])


def aeeg_margins(block: Block) -> np.ndarray:
    """Give the lower and upper margin of amplitude-integrated EEG: the 2-15 Hz peak-to-peak range."""
    band = fft.irfft(fft.rfft(block.narrow) * _AEEG_FILTER).reshape(block.n_epochs, 30, -1)
    return np.sort(np.ptp(band, axis=2), axis=1)[:, [2, -3]]
