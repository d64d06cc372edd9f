"""Scale a recording as if it had a night's mix of stages.

The outside experts measure each epoch against the rest of its recording, and learnt from whole
nights. Among nothing but deep sleep, deep sleep would look ordinary to them.
"""

from typing import NamedTuple

import numpy as np

from ..bundles.bundle import Bundle
from ..bundles.manifest import Expert
from ..features.trees import NIGHT_EPOCHS

#: The shares of W, N1, N2, N3 and R in a usual night of the cohorts that those experts learnt from.
NIGHT_SHARES = np.array([0.25, 0.05, 0.42, 0.13, 0.15])
#: The least and the most of each stage in nine of ten nights of DOD and BOAS. N1 is left free, as
#: scorers disagree on it too much for its share to mean anything.
ORDINARY_SHARES = np.array([(0.05, 0, 0.3, 0.01, 0.05), (0.45, 1, 0.7, 0.25, 0.25)])
# The mix of a few epochs says little, so it is counted together with ten minutes of a usual night.
_PRIOR_EPOCHS = 20


class StageSpectra(NamedTuple):
    """How the log amplitude of EEG varies within a night, by frequency."""

    freqs: np.ndarray
    #: Each stage's mean, less that of a usual night. Shape (n_stages, n_freqs).
    offsets: np.ndarray
    #: The standard deviation of single short spectra over a night.
    deviation: np.ndarray

    @classmethod
    def of(cls, bundle: Bundle, settings: Expert) -> "StageSpectra":
        return cls(**bundle.arrays(settings["stage_spectra"]))

    def at(self, freqs: np.ndarray) -> "StageSpectra":
        *offsets, deviation = (
            np.interp(freqs, self.freqs, row) for row in (*self.offsets, self.deviation)
        )
        return StageSpectra(freqs, np.array(offsets), deviation)


def stage_shares(guess: np.ndarray) -> np.ndarray:
    """Give the share of each stage, from the probabilities of epochs; NaN rows do not count."""
    counts = np.nansum(guess, axis=0)
    return counts / max(counts.sum(), 1e-9)


def likeness_to_a_night(guess: np.ndarray) -> float:
    """Give 1 if the epochs hold an ordinary night's mix of stages, and nearly 0 for one stage alone.

    Where there are more epochs than a night needs, any stages may fill the rest.
    """
    counts = np.nansum(guess, axis=0)
    needed = ORDINARY_SHARES[0] * np.clip(counts.sum(), 1, NIGHT_EPOCHS)
    return float(np.minimum(counts, needed).sum() / needed.sum()) ** 2


def excess_shares(guess: np.ndarray) -> np.ndarray:
    """Give how far the share of each stage lies from the nearest ordinary mix: 0 in a night."""
    shares = stage_shares(guess)
    ordinary = shares.clip(*ORDINARY_SHARES)
    return (shares - ordinary / ordinary.sum()) * (1 - likeness_to_a_night(guess))


def log_mix_ratio(proba: np.ndarray) -> np.ndarray:
    """Tell how much commoner each stage is than an ordinary mix allows: 0 in a night."""
    counts = np.nansum(proba, axis=0) + _PRIOR_EPOCHS * NIGHT_SHARES
    shares = counts / counts.sum()
    return np.log(shares / shares.clip(*ORDINARY_SHARES)) * (1 - likeness_to_a_night(proba))
