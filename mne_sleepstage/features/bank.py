"""A large bank of features of one EEG lead, in six families, after Ghimatgar et al. (2019, 2020)."""

from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pywt
from scipy import fft, ndimage

from ..signals.blocks import EPOCH_SAMPLES, SFREQ, Block
from . import waveform

Columns = dict[str, np.ndarray]

BANDS = {
    "slow": (0.5, 1.5),
    "delta": (1.5, 4),
    "theta": (4, 8),
    "alpha": (8, 12),
    "sigma": (12, 16),
    "beta": (16, 30),
    "gamma": (30, 45),
}
_WINDOW = 400
_FREQS = fft.rfftfreq(_WINDOW, 1 / SFREQ)
_KEPT = (_FREQS >= 0.5) & (_FREQS < 45)
_AR_ORDER = 12


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-12))


def _entropy(weights: np.ndarray) -> np.ndarray:
    shares = weights / weights.sum(1, keepdims=True)
    return -(shares * _log(shares)).sum(1)


def _standardised(rows: np.ndarray) -> np.ndarray:
    return (rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)


def _spread(name: str, values: np.ndarray) -> Columns:
    low, median, high = waveform.quantiles(values, (0.1, 0.5, 0.9))
    return {
        f"{name}_p10": low,
        f"{name}_p50": median,
        f"{name}_p90": high,
        f"{name}_sd": values.std(1),
    }


def _time(epochs: np.ndarray, slopes: np.ndarray) -> Columns:
    skew, kurtosis = waveform.skew_and_kurtosis(epochs)
    mobility, complexity = waveform.hjorth(slopes)
    sizes = np.abs(epochs)
    shares = (0.25, 0.5, 0.75, 0.9, 0.99, 1.0)
    return {
        "skew": np.abs(skew),  # the sign depends on the wiring
        "kurtosis": kurtosis,
        "mobility": mobility,
        "complexity": complexity,
        "zero_crossings": waveform.sign_changes(epochs < 0),
        "turns": waveform.sign_changes(slopes < 0),
        "line_length": np.abs(slopes).mean(1),
        "mean_size": sizes.mean(1),
        "slope_kurtosis": waveform.skew_and_kurtosis(_standardised(slopes))[1],
        **{
            f"size_p{100 * s:g}": q
            for s, q in zip(shares, waveform.quantiles(sizes, shares), strict=True)
        },
        **_spread("range", _log(np.ptp(epochs.reshape(len(epochs), 15, -1), axis=2))),
        **_spread("fast", _log(np.abs(slopes[:, :2900]).reshape(len(epochs), 29, -1).mean(2))),
    }


def _spectra(epochs: np.ndarray) -> np.ndarray:
    """Give the density of 14 overlapping windows of 4 s, whose mean is Welch's estimate."""
    windows = np.lib.stride_tricks.sliding_window_view(epochs, _WINDOW, axis=1)[:, :: _WINDOW // 2]
    taper = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
    return np.abs(fft.rfft(windows * taper)[..., _KEPT]) ** 2 * (2 / SFREQ / float(taper @ taper))


def _frequency(spectra: np.ndarray) -> Columns:
    freqs, density = _FREQS[_KEPT], spectra.mean(1)
    shares = density / density.sum(1, keepdims=True)
    centroid = (shares * freqs).sum(1)
    ramp = np.log(freqs) - np.log(freqs).mean()
    columns = {
        "centroid": centroid,
        "bandwidth": np.sqrt((shares * (freqs - centroid[:, None]) ** 2).sum(1)),
        "entropy": _entropy(density),
        "flatness": _log(shares).mean(1),
        "slope": (_log(density) * ramp).sum(1) / (ramp @ ramp),
        **{
            f"edge_{100 * s:g}": freqs[(shares.cumsum(1) >= s).argmax(1)]
            for s in (0.5, 0.75, 0.9, 0.95)
        },
    }
    for name, (low, high) in BANDS.items():
        band = (freqs >= low) & (freqs < high)
        power = density[:, band].sum(1)
        by_window = _log(spectra[..., band].sum(2))
        columns |= {
            f"{name}_power": _log(power * _FREQS[1]),
            f"{name}_centroid": (density[:, band] * freqs[band]).sum(1) / power,
            f"{name}_entropy": _entropy(density[:, band]),
            f"{name}_sd": by_window.std(1),
            f"{name}_burst": by_window.max(1) - np.median(by_window, axis=1),
        }
    return columns | {
        f"{a}_over_{b}": columns[f"{a}_power"] - columns[f"{b}_power"]
        for a, b in combinations(BANDS, 2)
    }


def _wavelet(epochs: np.ndarray) -> Columns:
    names = ("a5", "d5", "d4", "d3", "d2", "d1")
    columns: Columns = {}
    for name, band in zip(names, pywt.wavedec(epochs, "db4", level=5, axis=-1), strict=True):
        squares, standard = band * band, _standardised(band)
        columns |= {
            f"{name}_power": _log(squares.sum(1)),
            f"{name}_entropy": _entropy(squares),
            f"{name}_kurtosis": waveform.skew_and_kurtosis(standard)[1],
            f"{name}_mean_size": np.abs(standard).mean(1),
            f"{name}_peak": np.abs(standard).max(1),
            f"{name}_zero_crossings": waveform.sign_changes(band < 0),
        }
    return columns | {
        f"{a}_over_{b}": columns[f"{a}_power"] - columns[f"{b}_power"] for a, b in pairwise(names)
    }


def _cepstral(spectra: np.ndarray) -> Columns:
    cepstrum = fft.dct(_log(spectra.mean(1)), norm="ortho")
    return {f"c{order}": cepstrum[:, order] for order in range(20)}


def _autocorrelation(epochs: np.ndarray) -> np.ndarray:
    lags = [
        np.einsum("ij,ij->i", epochs[:, lag:], epochs[:, : EPOCH_SAMPLES - lag], dtype=float)
        for lag in range(_AR_ORDER + 1)
    ]
    return np.transpose(lags) / EPOCH_SAMPLES


def _autoregressive(lags: np.ndarray) -> Columns:
    """Solve the Yule-Walker equations of all epochs at once, by Levinson's recursion."""
    coefficients, error, columns = np.zeros((len(lags), 0)), lags[:, 0], {}
    for order in range(1, _AR_ORDER + 1):
        reflection = (lags[:, order] - (coefficients * lags[:, order - 1 : 0 : -1]).sum(1)) / error
        coefficients = np.column_stack(
            [coefficients - reflection[:, None] * coefficients[:, ::-1], reflection]
        )
        error = error * (1 - reflection**2)
        columns[f"reflection_{order}"] = reflection
    columns |= {f"coefficient_{order}": column for order, column in enumerate(coefficients.T, 1)}
    return columns | {"error": _log(error)}


def _nonlinear(epochs: np.ndarray, slopes: np.ndarray, lags: np.ndarray) -> Columns:
    steps = np.abs(slopes)
    extent = np.abs(epochs - epochs[:, :1]).max(1)
    embedded = np.nan_to_num(lags)[:, np.abs(np.subtract.outer(range(3), range(3)))]
    return {
        **{
            f"permutation_entropy_{delay}": waveform.permutation_entropy(epochs, delay)
            for delay in (1, 2, 4, 8)
        },
        **{f"higuchi_{lag}": waveform.higuchi(epochs, lag) for lag in (4, 10)},
        "petrosian": waveform.petrosian(slopes),
        "katz": np.log(steps.shape[1]) / np.log(extent / steps.mean(1)),
        "svd_entropy": _entropy(np.sqrt(np.linalg.eigvalsh(embedded).clip(1e-12))) / np.log(3),
        "teager_energy": _log(
            np.abs(epochs[:, 1:-1] ** 2 - epochs[:, 2:] * epochs[:, :-2]).mean(1)
        ),
        "energy_entropy": _entropy((epochs * epochs).reshape(len(epochs), 30, -1).sum(2)),
    }


def bank_columns(epochs: np.ndarray) -> Columns:
    """Name and compute the features of rows of 30 s at 100 Hz, after scaling each to variance 1."""
    epochs = _standardised(epochs)
    slopes, spectra, lags = np.diff(epochs, axis=1), _spectra(epochs), _autocorrelation(epochs)
    families = {
        "time": _time(epochs, slopes),
        "frequency": _frequency(spectra),
        "wavelet": _wavelet(epochs),
        "cepstral": _cepstral(spectra),
        "autoregressive": _autoregressive(lags),
        "nonlinear": _nonlinear(epochs, slopes, lags),
    }
    return {
        f"{family}/{name}": column
        for family, own in families.items()
        for name, column in own.items()
    }


def bank_features(block: Block) -> np.ndarray:
    return np.column_stack(list(bank_columns(block.wide()).values())).astype(np.float32)


@cache
def bank_names() -> list[str]:
    return list(bank_columns(np.random.default_rng(0).normal(size=(1, EPOCH_SAMPLES))))


def with_microvolts(rows: np.ndarray, microvolts: np.ndarray) -> np.ndarray:
    """Add each epoch's log amplitude, and the powers and ranges in absolute terms."""
    gain, names = _log(microvolts)[:, None], np.array(bank_names())
    powers, ranges = np.char.endswith(names, "_power"), np.char.startswith(names, "time/range_p")
    return np.nan_to_num(
        np.hstack([rows, gain, rows[:, powers] + 2 * gain, rows[:, ranges] + gain]),
        posinf=0,
        neginf=0,
    )


def with_context(rows: np.ndarray) -> np.ndarray:
    """Add each feature relative to its night, and its trends over some minutes."""
    # The range depends less than the median on how much of each stage a night has.
    low, high = waveform.quantiles(rows.T, (0.05, 0.95))
    relative = (rows - low) / (high - low + 1e-6)
    smoothed = [(rows, 1.2), (relative, 1.2), (relative, 4)]
    trends = [
        ndimage.gaussian_filter1d(part, width, axis=0, mode="nearest") for part, width in smoothed
    ]
    before = ndimage.uniform_filter1d(relative, 7, axis=0, origin=3, mode="nearest")
    return np.hstack([rows, relative, *trends, before], dtype=np.float32)
