"""Stand in for the fast activity that a low-pass filter or a slow rate has taken from a lead.

Experts that learnt from unfiltered signal take its absence for sleep. What the filter only weakened
is raised again. Above that, the highest band that is left is repeated, as it comes and goes with
the same muscle and arousal. The result serves only as their input.
"""

import numpy as np
from scipy import fft

from .blocks import FRAME_FREQS, WELCH_FREQS, Block, ramp

# The band, in Hz, that lies above spindles and below any usual filter.
_ANCHOR = (WELCH_FREQS >= 15) & (WELCH_FREQS <= 18)
_THETA = (WELCH_FREQS >= 4) & (WELCH_FREQS < 8)
# The highest band that the experts read.
_TOP = WELCH_FREQS >= 27.5
# A band that is weaker than usual by more than this factor in amplitude is lost. In deep sleep,
# unfiltered EEG is weaker by a factor of up to 3.
_LARGEST_GAIN = 10
# Gains apply from within the anchor upwards, in Hz, so that spindles stay as they are.
_LOWEST_RAISED = 17
# The stand-in starts two bins below the last that can be raised, and below `_TOP`, in Hz.
_CUTOFF_MARGIN, _HIGHEST_CUTOFF = 0.4, 27
# The band that is repeated is narrow enough to stay above spindles under a filter at 20 Hz.
_REPEATED_HERTZ = 5
# Edges fade over this many Hz. Sharp ones would spread a frame's ends over its epochs.
_FADE_HERTZ = 0.3
# The anchor's density over theta's in a usual epoch. The larger it is, the flatter the spectrum
# goes on, by a factor in power within these limits.
_USUAL_ANCHOR_TO_THETA, _FLATNESS_LIMITS = 0.12, (0.3, 3)


def _usual_fall(freqs: np.ndarray) -> np.ndarray:
    """Give the amplitude of usual EEG relative to the anchor's, from there upwards."""
    centre = WELCH_FREQS[_ANCHOR].mean()
    return centre / np.maximum(freqs, centre)


def _repeated(spectra: np.ndarray, cutoff: float) -> np.ndarray:
    """Fill each frame's spectrum above `cutoff` with copies of the band below it."""
    start, stop = np.searchsorted(FRAME_FREQS, [cutoff - _REPEATED_HERTZ, cutoff])
    hertz = FRAME_FREQS[: stop - start]
    band = spectra[:, start:stop] * ramp(0, _FADE_HERTZ, np.minimum(hertz, hertz[::-1]))
    copies = np.zeros_like(spectra)
    copies[:, stop:] = band[:, np.arange(spectra.shape[1] - stop) % (stop - start)]
    return copies


def with_full_band(block: Block) -> Block:
    """Give a block whose spectrum reaches beyond 30 Hz: this one, if it does."""
    live = block.welch[block.amplitude > 0]
    if not len(live):
        return block
    top_to_anchor = np.sqrt(np.median(live[:, _TOP].mean(1) / (live[:, _ANCHOR].mean(1) + 1e-30)))
    if top_to_anchor * _LARGEST_GAIN > _usual_fall(WELCH_FREQS[_TOP]).mean():
        return block

    density = np.median(live, axis=0) + 1e-30
    anchor = density[_ANCHOR].mean()
    to_anchor = np.sqrt(anchor / density)
    gains = np.where(WELCH_FREQS > _LOWEST_RAISED, to_anchor * _usual_fall(WELCH_FREQS), 1).clip(1)
    cutoff = min(WELCH_FREQS[gains <= _LARGEST_GAIN][-1] - _CUTOFF_MARGIN, _HIGHEST_CUTOFF)
    kept = np.interp(FRAME_FREQS, WELCH_FREQS, gains.clip(1, _LARGEST_GAIN))
    kept *= ramp(cutoff + _FADE_HERTZ, cutoff)

    source = (WELCH_FREQS > cutoff - _REPEATED_HERTZ) & (WELCH_FREQS <= cutoff)
    anchors = (block.welch * to_anchor**2)[:, source].mean(1)
    flatness = anchors / (block.welch[:, _THETA].mean(1) + 1e-30) / _USUAL_ANCHOR_TO_THETA
    even = block.spectra * np.interp(FRAME_FREQS, WELCH_FREQS, to_anchor)
    copies = fft.irfft(_repeated(even, cutoff) * _usual_fall(FRAME_FREQS))
    copies *= block.by_frame(np.sqrt(flatness.clip(*_FLATNESS_LIMITS)))
    return block.with_spectra((block.spectra * kept + fft.rfft(copies)).astype(np.complex64))
