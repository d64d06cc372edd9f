"""A BiLSTM on selected features of the bank, averaged over selected leads."""

from functools import partial

import numpy as np

from ...bundles.bundle import Bundle
from ...bundles.windows import in_windows
from ...features.bank import bank_features, with_microvolts
from ...features.extraction import Measured
from ..night import Night
from . import Settings
from .forest import GROUPS as GROUPS
from .forest import extractors as extractors

RECIPE = 1
WINDOW = 32


def lead_inputs(lead: Measured) -> np.ndarray:
    """Give each feature as it is and less its median, NaN where the lead cannot be used."""
    rows = with_microvolts(lead.features[bank_features], lead.microvolts)
    both = np.hstack([rows, rows - np.median(rows[lead.usable], axis=0)])
    return np.where(lead.usable[:, None], both, np.nan).astype(np.float32)


def mean_of_leads(inputs: list[np.ndarray]) -> np.ndarray:
    counts = np.isfinite(inputs).sum(0)
    return np.nansum(inputs, axis=0) / np.where(counts > 0, counts, np.nan)


def predict(night: Night, bundle: Bundle, settings: Settings) -> np.ndarray:
    proba, usable = np.full((len(night), len(bundle.classes)), np.nan), night.faults() == ""
    if usable.any():
        rows = mean_of_leads(
            [lead_inputs(lead)[:, settings["selected"]] for lead in night.of("eeg")]
        )
        inputs = ((rows[usable] - settings["mean"]) / settings["deviation"]).clip(-6, 6)
        proba[usable] = in_windows(
            partial(bundle.run, settings["graph"]), inputs, WINDOW, WINDOW // 4
        )
    return proba
