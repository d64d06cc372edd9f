"""Spectrograms and their summaries for a whole PSG: the input of StageNet and the transformer."""

from functools import cache
from itertools import combinations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from ..signals.blocks import Block
from . import waveform

#: Left and right leads are averaged within each of these.
GROUPS = ("frontal", "central", "occipital", "eog", "emg")
N_WINDOWS, N_BINS, N_SUMMARIES = 29, 24, 43
#: The values of one group in one epoch: its spectrogram, its summaries, and whether it is there.
GROUP_WIDTH = N_WINDOWS * N_BINS + N_SUMMARIES + 1

_FREQS = np.arange(101) / 2
_EDGES = np.r_[0.5, 1:17, 18, 20, 23, 26, 30, 35, 40, 46]
_POOL = ((_FREQS[:, None] >= _EDGES[:-1]) & (_FREQS[:, None] < _EDGES[1:])).astype(np.float32)
_BANDS = ((0.5, 4), (4, 8), (8, 12), (12, 20))


@cache
def _tapers() -> np.ndarray:
    from scipy.signal.windows import dpss

    return dpss(200, 2, 3).astype(np.float32)


def multitaper(block: Block) -> np.ndarray:
    """Give log multitaper spectra of 29 windows of 2 s, and summaries of them and of the epoch."""
    epochs = block.wide()
    windows = sliding_window_view(epochs, 200, axis=1)[:, ::100]
    power = sum(np.abs(fft.rfft(windows * taper)) ** 2 for taper in _tapers()) @ _POOL + 1e-6
    bands = [power[..., (_EDGES[:-1] >= low) & (_EDGES[:-1] < high)].sum(2) for low, high in _BANDS]
    courses = [np.log(band / sum(bands)) for band in bands]
    courses += [first - second for first, second in combinations(courses, 2)]
    summaries = [
        summary
        for course in courses
        for summary in (*waveform.quantiles(course, (0.95, 0)), course.mean(1), course.std(1))
    ]
    kurtosis = waveform.skew_and_kurtosis(block.narrow)[1]
    summaries += [
        np.log(kurtosis + 3),
        np.log(np.abs(np.diff(epochs)).mean(1)),
        np.log((epochs**2).mean(1)),
    ]
    rows = np.column_stack([np.log(power).reshape(len(epochs), -1), *summaries])
    return np.nan_to_num(rows, posinf=0, neginf=0).astype(np.float16)


def in_absolute_terms(rows: np.ndarray, microvolts: np.ndarray) -> np.ndarray:
    """Put each epoch's amplitude back into its spectra, line length and energy."""
    orders = np.r_[np.full(N_WINDOWS * N_BINS, 2), np.zeros(N_SUMMARIES - 2), 1, 2].astype(
        np.float32
    )
    return rows + orders * np.log(np.maximum(microvolts, 1e-6), dtype=np.float32)[:, None]


def standardised(rows: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Scale rows of shape (..., n_groups, GROUP_WIDTH), leaving absent groups zero, and flatten."""
    scaled = (rows - mean) / deviation
    scaled[..., -1] = 1
    scaled *= rows[..., -1:]
    return scaled.clip(-6, 6, out=scaled).reshape(*rows.shape[:-2], -1)
