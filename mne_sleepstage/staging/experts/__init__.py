"""Tier 1: the kinds of expert that a staging bundle can name.

Each kind is a module with `RECIPE`, the version of its features; `extractors(settings)`, what it
needs measured for each role; and `predict(night, bundle, settings)`, which gives probabilities of
shape (n_epochs, n_classes), NaN where it has no answer. `GROUPS` names groups of its features, as
(extractor, columns), for explanations. It may add `reasons(night, settings)` for having no answer.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

import numpy as np

from ...bundles.manifest import Expert
from ...features.extraction import Extractor, Measured
from ..night import Night

Settings = Expert
Extractors = dict[str, list[Extractor]]

KINDS = ("network", "yasa", "robustsleepnet", "neonatal", "forest", "bank_bilstm", "psg")


def expert_module(settings: Settings) -> ModuleType:
    """Find the code for an entry of a manifest's ``experts``."""
    kind, recipe = settings.get("kind"), settings.get("recipe")
    module = import_module(f"{__name__}.{kind}") if kind in KINDS else None
    if module is None or recipe != module.RECIPE:
        raise ValueError(
            f"The bundle needs the expert {kind!r} with feature recipe {recipe}, which this "
            "release does not have. Upgrade mne-sleepstage."
        )
    return module


def over_eeg_leads(
    night: Night, n_classes: int, predict_lead: Callable[[Measured], np.ndarray]
) -> np.ndarray:
    """Average the probabilities that `predict_lead` gives for the usable epochs of each lead."""
    total = np.zeros((len(night), n_classes))
    for lead in night.of("eeg"):
        # A lead that worked for only part of the night is scaled less surely.
        total[lead.usable] += lead.lead.weight * lead.usable.mean() * predict_lead(lead)
    with np.errstate(invalid="ignore"):
        return total / total.sum(1, keepdims=True)
