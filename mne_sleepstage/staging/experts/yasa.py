"""YASA's gradient-boosted trees (Vallat and Walker 2021), fed from our feature bank."""

import io
import re
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from ...bundles.bundle import Bundle
from ...bundles.registry import checked_bytes
from ...core.stages import ADULT_STAGES, EPOCH_SECONDS
from ...core.threads import n_threads
from ...features.extraction import Measured
from ...features.trees import NIGHT_EPOCHS, tree_features, tree_inputs
from ..night import Night
from . import Extractors, Settings, over_eeg_leads

RECIPE = 1
GROUPS = {
    "slow waves": [(tree_features, [9, 10])],
    "theta": [(tree_features, [11])],
    "alpha and spindles": [(tree_features, [12, 13])],
    "fast activity": [(tree_features, [14])],
    "waveform": [(tree_features, slice(9))],
}

# The files are pickles, so these hashes are fixed here and never taken from a bundle.
_SHA256 = {
    "eeg": "330c1afdc86396e0b6d9f1294d4c4796beb5f7e7cd38be424c10feae98867e31",
    "eeg+eog": "86d726a3e6aa6195197ffbc9765f5e194c74358295ef331998c21f8badcebcc3",
    "eeg+emg": "9771995bcf7d1c90456986fbf9f991a5b5e8fe68cf0a8c410ec38ad3615a3c78",
    "eeg+eog+emg": "3d27d440c94c61d8013c81c91693ad88810af2ddae85b62f4bc797f6e2464beb",
}
_COLUMNS = [sorted(ADULT_STAGES).index(stage) for stage in ADULT_STAGES]


def extractors(settings: Settings) -> Extractors:
    return {role: [tree_features] for role in ("eeg", "eog", "emg")}


def _classifier_path(roles: str) -> Path:
    """Find a classifier without importing yasa, which takes over a second."""
    spec = find_spec("yasa")
    folder = Path(spec.origin).parent if spec and spec.origin else Path("yasa")
    return folder / "classifiers" / f"clf_{roles}_lgb_0.5.0.joblib"


@cache
def _booster(roles: str) -> Any:
    import joblib

    path, remedy = _classifier_path(roles), "Run: pip install --force-reinstall 'yasa>=0.8.1,<0.9'"
    if not path.is_file():
        raise FileNotFoundError(f"YASA's classifier {path} is missing. {remedy}")
    content = checked_bytes(path, _SHA256[roles], remedy)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about an old label encoder, which we do not use
        return joblib.load(io.BytesIO(content)).booster_


@cache
def _thresholds() -> dict[str, np.ndarray]:
    booster = _booster("eeg+eog+emg")
    text = booster.model_to_string()
    features, values = (
        np.array(" ".join(re.findall(rf"^{key}=(.*)", text, re.MULTILINE)).split(), float)
        for key in ("split_feature", "threshold")
    )
    return {name: np.unique(values[features == n]) for n, name in enumerate(booster.feature_name())}


@cache
def _population(feature: str) -> np.ndarray:
    """Estimate a feature's usual range in the trees' training data.

    LightGBM splits at the edges of equally filled bins, so its thresholds sample the quantiles.
    The 10th to 90th percentile of all people stands for the 5th to 95th of one.
    """
    thresholds = _thresholds().get(feature, np.empty(0))
    return np.quantile(thresholds, (0.1, 0.5, 0.9)) if len(thresholds) else np.full(3, np.nan)


def _inputs(night: Night, lead: Measured) -> dict[str, np.ndarray]:
    rows, baseline = lead.features[tree_features], night.baseline(lead)
    return tree_inputs(lead.lead.role, rows, lead.microvolts, lead.usable, baseline, _population)


def _first_usable(night: Night, role: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Take each epoch's inputs from the best lead of a role that works in it."""
    inputs: dict[str, np.ndarray] = {}
    usable = np.zeros(len(night), bool)
    for lead in night.of(role):
        own = _inputs(night, lead)
        inputs = {name: np.where(usable, inputs.get(name, 0), own[name]) for name in own}
        usable |= lead.usable
    return inputs, usable


def _probabilities(booster: Any, table: np.ndarray) -> np.ndarray:
    # A few trees at a time stay in the CPU's cache, which halves the time.
    options = {"raw_score": True, "num_iteration": 25, "num_threads": n_threads()}
    starts = range(0, booster.current_iteration(), options["num_iteration"])
    scores = sum(booster.predict(table, start_iteration=start, **options) for start in starts)
    return softmax(scores, axis=1)[:, _COLUMNS]


def predict(night: Night, bundle: Bundle, settings: Settings) -> np.ndarray:
    eog, has_eog = _first_usable(night, "eog")
    emg, has_emg = _first_usable(night, "emg")
    roles = np.array(list(_SHA256))[has_eog + 2 * has_emg]
    first, last = np.flatnonzero(night.core)[[0, -1]]
    elapsed = np.arange(len(night)).clip(first, last) - first
    times = {
        "time_hour": elapsed * EPOCH_SECONDS / 3600,
        "time_norm": elapsed / max(last - first, NIGHT_EPOCHS),
    }

    def predict_lead(lead: Measured) -> np.ndarray:
        inputs = _inputs(night, lead) | eog | emg | times
        proba = np.full((len(night), len(ADULT_STAGES)), np.nan)
        wanted = lead.usable if night.focus is None else lead.usable & night.focus
        for available in np.unique(roles[wanted]):
            booster, epochs = _booster(str(available)), wanted & (roles == available)
            table = np.array([inputs[name] for name in booster.feature_name()], np.float32).T
            proba[epochs] = _probabilities(booster, table[epochs])
        return proba[lead.usable]

    return over_eeg_leads(night, len(ADULT_STAGES), predict_lead)
