"""Let a noisy EEG lead count for less than the quiet ones beside it."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from ..features.extraction import Measured

# Derivations of one head differ in the power of fast activity by up to this factor.
_USUAL_POWER_RATIO = 5
# A burst of muscle on one side is no fault, so noise must last for most of ten minutes.
_WINDOW_EPOCHS = 21
# A lead with less than this share of any plausible amplitude is faint, and not quiet.
_FAINT = 0.6


def trust_in_leads(leads: Sequence[Measured]) -> np.ndarray:
    """Weigh each lead in each epoch: 1, unless it has far more fast activity than the quietest."""
    levels = np.array(
        [one.fast_level + 2 * np.log(one.declared_microvolts + 1e-9) for one in leads]
    )
    sound = np.array([one.usable & (one.excess_gain > _FAINT) for one in leads])
    # Leads of a lower weight join nearby electrodes, and are smaller by about that factor.
    expected = levels - 2 * np.log([[one.lead.weight] for one in leads])
    excess = levels - np.where(sound, expected, np.inf).min(0) - np.log(_USUAL_POWER_RATIO)
    lasting = median_filter(excess.clip(0), (1, _WINDOW_EPOCHS), mode="reflect")
    return np.exp(-3 * lasting.clip(0, 10))  # an eighth at twice the usual ratio, and never 0
