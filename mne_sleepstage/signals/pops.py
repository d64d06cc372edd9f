"""Take the pops of a loose electrode out of an EEG lead: sudden steps that then decay.

Left in, they look like the blinks and movements of wake.
"""

import numpy as np

from ..core.intervals import widen
from ..core.stages import EPOCH_SECONDS
from .blocks import SFREQ, Block

# A pop's slope is this many times the mean one of its second, which no burst of muscle is, ...
_SUDDEN = 9
# ... and the step is this many times the lead's usual deviation, which is that of its quieter epochs.
_LARGE, _QUIET_QUANTILE = 4, 0.25
# A spike has come back after twice its rise, and a pop that decays in 20 ms keeps over this share.
_LASTING = 0.2
# A second is flat under this share of the range of the lead's larger seconds.
_FLAT, _LARGER_QUANTILE = 0.03, 0.9
# Signal that stops or resumes makes a step, and filters ring for this many seconds around it.
_EDGE_SECONDS = 2
# It has risen within this many seconds on either side of its steepest point.
_RISE_SECONDS = 0.025
# Movements make a step now and then, and are evidence of wake. A loose electrode pops in at
# least this many epochs of a block, and this share of them.
_FEWEST_EPOCHS, _LEAST_SHARE = 4, 0.25
# The time constants of usual electrodes and amplifiers, and how long a decay stands out from the EEG.
_DECAY_SECONDS, _FIT_SECONDS = np.geomspace(0.025, 2, 14), 1.5
# After this many time constants, under 1 % of a step is left.
_DECAYED = 5


def _sudden_moments(block: Block) -> np.ndarray:
    """Give the seconds, from the block's start, of slopes that stand alone within their second."""
    slopes = np.abs(np.diff(block.narrow, append=block.narrow[:, -1:])).reshape(-1, SFREQ)
    steepest = slopes.argmax(1)
    sudden = slopes[np.arange(len(slopes)), steepest] > _SUDDEN * slopes.mean(1)
    return np.flatnonzero(sudden) + (steepest[sudden] + 0.5) / SFREQ


def _take_out(samples: np.ndarray, sfreq: float, start: int, stop: int) -> None:
    """Subtract the step between two indices, with the decay that fits best, in place."""
    step, after = samples[stop] - samples[start], samples[stop:]
    seconds = np.arange(min(len(after), round(_DECAYED * _DECAY_SECONDS[-1] * sfreq))) / sfreq
    decays = step * np.exp(-seconds / _DECAY_SECONDS[:, None])
    fitted = slice(round(_FIT_SECONDS * sfreq))
    misfit = np.square(after[fitted] - samples[start] - decays[:, fitted]).sum(1)
    after[: len(seconds)] -= decays[misfit.argmin()]
    samples[start:stop] = samples[start]


def _gaps(ranges: np.ndarray) -> np.ndarray:
    """Mark the seconds that are flat or missing."""
    moving = ranges[ranges > 0]
    return ~(ranges > (_FLAT * np.quantile(moving, _LARGER_QUANTILE) if len(moving) else 0))


def without_pops(
    samples: np.ndarray, sfreq: float, first: int, block: Block, ranges: np.ndarray
) -> np.ndarray:
    """Give the samples of `block` without their pops; the same array unless there are many.

    `ranges` are those of each second as it was recorded, from `sample_statistics`.
    """
    fewest = max(_FEWEST_EPOCHS, _LEAST_SHARE * block.n_epochs)
    if len(moments := _sudden_moments(block)) < fewest:
        return samples
    gaps = _gaps(ranges)
    if not (live := gaps.mean(1) < 0.5).any():
        return samples
    moments = moments[~widen(gaps.ravel(), _EDGE_SECONDS)[moments.astype(int)]]
    rise = max(round(_RISE_SECONDS * sfreq), 1)
    centres = first + np.round(moments * sfreq).astype(int)
    centres = centres[(centres >= rise) & (centres + 2 * rise < len(samples))]
    steps = samples[centres[:, None] + [rise, 2 * rise]] - samples[centres - rise, None]
    lasting = steps[:, 1] * steps[:, 0] > _LASTING * steps[:, 0] ** 2
    usual = np.quantile(block.amplitude[live], _QUIET_QUANTILE)
    centres = centres[lasting & (np.abs(steps[:, 0]) > _LARGE * usual)]
    if len(np.unique((centres - first) // (EPOCH_SECONDS * sfreq))) < fewest:
        return samples
    mended = samples.copy()
    for centre in centres:
        _take_out(mended, sfreq, centre - rise, centre + rise)
    return mended
