"""Tier 1: the kinds of expert that a staging bundle can name.

Each kind is a module with `RECIPE`, the latest version of its features; `extractors(settings)`, what it
needs measured for each role; and `predict(night, bundle, settings)`, which gives probabilities of
shape (n_epochs, n_classes), NaN where it has no answer. `GROUPS` names groups of its features, as
(extractor, columns), for explanations. It may add `reasons(night, settings)` for having no answer.
"""

from collections.abc import Callable
from importlib import import_module
from itertools import pairwise
from types import ModuleType

import numpy as np

from ...bundles.manifest import Expert
from ...features.extraction import Extractor, Measured
from ..lead_trust import trust_in_leads
from ..night import Night

Settings = Expert
Extractors = dict[str, list[Extractor]]

KINDS = (
    "network",
    "yasa",
    "robustsleepnet",
    "seqsleepnet",
    "neonatal",
    "forest",
    "bank_bilstm",
    "psg",
)
# The lowest frequency, in Hz, of each group of features that an explanation names.
_GROUP_STARTS = {"slow waves": 0, "theta": 4, "alpha and spindles": 7.9, "fast activity": 15.9}


def expert_module(settings: Settings) -> ModuleType:
    """Find the code for an entry of a manifest's ``experts``."""
    kind, recipe = settings.get("kind"), settings.get("recipe")
    module = import_module(f"{__name__}.{kind}") if kind in KINDS else None
    if module is None or recipe not in range(1, module.RECIPE + 1):
        raise ValueError(
            f"The bundle needs the expert {kind!r} with feature recipe {recipe}, which this "
            "release does not have. Upgrade mne-sleepstage."
        )
    return module


def spectral_groups(freqs: np.ndarray, *extractors: Extractor) -> dict[str, list]:
    """Give the `GROUPS` of extractors whose columns are `freqs`."""
    edges = [*np.searchsorted(freqs, list(_GROUP_STARTS.values())), len(freqs)]
    return {
        name: [(extractor, slice(*bins)) for extractor in extractors]
        for name, bins in zip(_GROUP_STARTS, pairwise(edges), strict=True)
    }


def over_eeg_leads(
    night: Night,
    n_classes: int,
    predict_lead: Callable[[Measured], np.ndarray],
    *,
    distrust_noise: bool = False,
) -> np.ndarray:
    """Average the probabilities that `predict_lead` gives for the usable epochs of each lead."""
    total, leads = np.zeros((len(night), n_classes)), night.of("eeg")
    compared = distrust_noise and len(leads) > 1
    trusts = trust_in_leads(leads) if compared else np.ones((len(leads), len(night)))
    for lead, trust in zip(leads, trusts, strict=True):
        # A lead that worked for only part of the night is scaled less surely.
        weights = lead.lead.weight * lead.usable.mean() * trust[lead.usable, None]
        total[lead.usable] += weights * predict_lead(lead)
    with np.errstate(invalid="ignore"):
        return total / total.sum(1, keepdims=True)
