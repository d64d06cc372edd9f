"""Take the slow sway of sweat out of an EEG lead, where it would pass for slow waves or the eyes."""

import numpy as np

from .blocks import FRAME_FREQS, Block

_SWAY = (FRAME_FREQS >= 0.2) & (FRAME_FREQS < 0.5)
_DELTA = (FRAME_FREQS >= 1) & (FRAME_FREQS < 2)
# The density of sway over that of delta. EEG, drift and most movements stay under this, ...
_SWEATY = 100
# ... and what exceeds it in fewer than this share of a block's frames is movement all the same.
_LEAST_SHARE = 0.4
# Sway is measured and lowered in these bands, in Hz, to at most this many times delta's density.
_EDGES, _LARGEST_DENSITY = np.arange(0, 11) / 10, 4


def without_sway(block: Block) -> Block:
    """Give a block whose frames hold no more than EEG does below 1 Hz: this one, if it has no sweat."""
    starts = np.searchsorted(FRAME_FREQS, _EDGES)
    sway, delta = (np.mean(np.abs(block.spectra[:, bins]) ** 2, axis=1) for bins in (_SWAY, _DELTA))
    sweaty = sway > _SWEATY * delta
    if sweaty.sum() < max(_LEAST_SHARE * len(sweaty), 2):
        return block
    spectra = block.spectra.copy()
    for frame in np.flatnonzero(sweaty):
        slow = spectra[frame, : starts[-1]]
        densities = np.add.reduceat(np.abs(slow) ** 2, starts[:-1]) / np.diff(starts)
        gains = np.sqrt(np.minimum(_LARGEST_DENSITY * delta[frame] / (densities + 1e-37), 1))
        slow *= np.exp(
            np.interp(FRAME_FREQS[: len(slow)], _EDGES[:-1] + 0.05, np.log(gains + 1e-9))
        )
    return block.with_spectra(spectra)
