"""Wavelet and short-time Fourier band features: the input of our sequence network.

`band_table` holds the 34 columns in which the network's training data are kept. `descriptors`
keeps the part that carries over to other hardware, and `network_inputs` scales it.
"""

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..signals.blocks import EPOCH_SAMPLES, Block

EPS = 1e-12
STFT_BANDS = np.array([(0.5, 4), (4, 8), (8, 13), (13, 30), (30, 45)])
WAVELET_BANDS = np.array(
    [(0.3, 1.56), (1.56, 3.12), (3.12, 6.25), (6.25, 12.5), (12.5, 25), (25, 50)]
)
#: Edges, in Hz, of the log powers that open each row of `descriptors`.
POWER_BANDS = np.vstack([WAVELET_BANDS, STFT_BANDS])
N_POWERS = len(POWER_BANDS)
#: How many of the `network_inputs`, from the first on, are free of gain. Networks of the first
#: recipe read only these.
N_RELATIVE_INPUTS = 4 * N_POWERS + 2 * len(WAVELET_BANDS) + 1
N_INPUTS = N_RELATIVE_INPUTS + N_POWERS

# The log power of each band in a usual epoch of sleep, in µV², which centres the absolute inputs.
_USUAL_POWERS = np.array([5, 3.5, 3, 2.6, 2, 1.5, 5, 2.8, 2.2, 2, 0.3])
_COEFFICIENTS = np.array([100, 100, 194, 381, 755, 1503])
_FREQS = np.arange(101) / 2
_IN_BAND = (_FREQS[:, None] >= STFT_BANDS[:, 0]) & (_FREQS[:, None] <= STFT_BANDS[:, 1])
_TAPER = np.hanning(201)[:-1] / 100


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -np.einsum("ij,ij->i", shares, np.log(shares + EPS))


def band_table(epochs: np.ndarray) -> np.ndarray:
    """Compute 34 features of each row of `epochs`, 30 s at 100 Hz in volts."""
    columns = []
    for band in pywt.wavedec(epochs, "db4", level=5, axis=-1):
        squares = band * band
        energy = squares.sum(1)
        shares = squares / (energy + EPS)[:, None]
        variance = energy / band.shape[1] - band.mean(1) ** 2
        columns += [energy, np.log(energy + EPS), _entropy(shares), variance]

    windows = sliding_window_view(np.pad(epochs, ((0, 0), (100, 100))), 200, axis=1)[:, ::100]
    spectra = fft.rfft(windows * _TAPER.astype(epochs.dtype), overwrite_x=True).view(epochs.dtype)
    parts = np.einsum("ijk,ijk->ik", spectra, spectra) / windows.shape[1]
    power = parts[:, 0::2] + parts[:, 1::2]
    total = power.sum(1, keepdims=True)
    bands = power @ _IN_BAND.astype(epochs.dtype)
    delta, theta, alpha, beta, _ = bands.T
    return np.column_stack(
        [
            *columns,
            bands / np.where(total > 0, total, 1),
            _entropy(power / (total + EPS)),
            _FREQS[np.argmax(power.cumsum(1) >= 0.95 * total, axis=1)],
            delta / (beta + EPS),
            theta / (alpha + EPS),
            (delta + theta) / (alpha + beta + EPS),
        ]
    )


def descriptors(table: np.ndarray) -> np.ndarray:
    """Reduce a `band_table` to 11 log band powers and 6 measures of burstiness."""
    table = table.astype(float)
    wavelet_power = table[:, 3:24:4] * _COEFFICIENTS
    stft_power = table[:, 24:29] * table[:, 0:24:4].sum(1, keepdims=True)
    powers = np.log(np.maximum(np.hstack([wavelet_power, stft_power]), 1e-30))
    burstiness = np.log(_COEFFICIENTS) - table[:, 2:24:4]
    return np.hstack([powers, burstiness]).astype(np.float32)


def band_descriptors(block: Block) -> np.ndarray:
    """Give the `descriptors` of each epoch, as if its amplitude were 1."""
    return descriptors(band_table(block.wide()))


def with_amplitude(rows: np.ndarray, microvolts: np.ndarray | float) -> np.ndarray:
    """Multiply the signal behind `descriptors` by one amplitude, or by one for each epoch."""
    gain = 2 * np.log(np.maximum(microvolts, 1e-6)).reshape(-1, 1)
    return np.hstack([rows[:, :N_POWERS] + gain, rows[:, N_POWERS:]]).astype(np.float32)


def amplitudes(rows: np.ndarray) -> np.ndarray:
    """Estimate each epoch's standard deviation in 0.5-30 Hz from its `descriptors`."""
    return np.sqrt(np.exp(rows[:, len(WAVELET_BANDS) : N_POWERS - 1]).sum(1) / EPOCH_SAMPLES)


def network_inputs(rows: np.ndarray, night: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Describe each epoch by itself, and relative to the epochs `night` of its recording.

    `rows` are in µV. Their absolute powers tell deep sleep from wake where a recording holds little
    else to compare with.
    """
    powers, burstiness = rows[:, :N_POWERS], rows[:, N_POWERS:] - 0.9
    shape = powers - powers[:, 2:5].mean(1, keepdims=True)
    values = np.hstack([powers, shape, burstiness])
    ordered = np.sort(values[night], axis=0)
    low, median, high = ordered[
        np.round(np.array([0.05, 0.5, 0.95]) * (len(ordered) - 1)).astype(int)
    ]
    centred = values - median
    position = (2 * values - low - high) / (high - low + 0.5)
    length = np.full((len(rows), 1), np.log(min(len(ordered), 720) / 720) / 3)
    inputs = [
        shape.clip(-6, 6) / 2,
        centred[:, :N_POWERS],
        position[:, : 2 * N_POWERS],
        3 * burstiness,
        3 * centred[:, 2 * N_POWERS :],
        length,
        (powers - np.log(EPOCH_SAMPLES) - _USUAL_POWERS) / 1.5,
    ]
    return np.hstack(inputs).clip(-5, 5).astype(np.float32)
