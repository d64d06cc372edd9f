"""A random forest on selected features of the bank, for one EEG lead at a time."""

import numpy as np

from ...bundles.bundle import Bundle
from ...features.bank import bank_features, bank_names, with_context, with_microvolts
from ...features.extraction import Measured
from ..night import Night
from . import Extractors, Settings, over_eeg_leads

RECIPE = 1
_FAMILIES = np.array([name.partition("/")[0] for name in bank_names()])
GROUPS = {
    f"{family} features": [(bank_features, family == _FAMILIES)]
    for family in dict.fromkeys(_FAMILIES)
}


def extractors(settings: Settings) -> Extractors:
    return {"eeg": [bank_features]}


def lead_inputs(lead: Measured) -> np.ndarray:
    """Give all candidate features of a lead's usable epochs."""
    return with_context(with_microvolts(lead.features[bank_features], lead.microvolts)[lead.usable])


def predict(night: Night, bundle: Bundle, settings: Settings) -> np.ndarray:
    def predict_lead(lead: Measured) -> np.ndarray:
        proba = np.zeros((lead.usable.sum(), len(bundle.classes)))
        proba[:, settings["codes"]] = bundle.run(
            settings["graph"], lead_inputs(lead)[:, settings["selected"]]
        )
        return proba.clip(0, 1)

    return over_eeg_leads(night, len(bundle.classes), predict_lead)
