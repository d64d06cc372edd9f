"""Score all that a recording allows, as the command line and cohorts do."""

from collections.abc import Mapping
from typing import Any

from mne.io import BaseRaw

from ..bundles.registry import Model
from ..results.breathing import Breathing
from ..results.staging import Staging
from ..staging.night import NoEEG
from .apnea import NoBreathingSignal, apnea, is_child
from .stage import stage

STAGING_OPTIONS = ("eeg", "eog", "emg", "tmin", "tmax", "check_age")
BREATHING_OPTIONS = (
    "airflow",
    "thorax",
    "abdomen",
    "spo2",
    "ecg",
    "position",
    "hypopnea_rule",
    "adult_rules",
)


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    known = STAGING_OPTIONS + BREATHING_OPTIONS
    if unknown := sorted(set(options) - set(known)):
        raise TypeError(f"{unknown} are not options of scoring. Pass any of {', '.join(known)}.")
    return {key: value for key, value in sorted(options.items()) if value is not None}


def score_study(
    raw: BaseRaw, model: Model, apnea_model: Model | None, options: Mapping[str, Any]
) -> tuple[Staging | None, Breathing | None, list[str]]:
    """Stage if there is EEG, and score breathing if there are its signals. Also say what was not."""
    for_staging, for_breathing = (
        {key: options[key] for key in keys if key in options}
        for keys in (STAGING_OPTIONS, BREATHING_OPTIONS)
    )
    staging, breathing, skipped = None, None, []
    try:
        staging = stage(raw, model, **for_staging)
    except NoEEG as error:
        if options.get("eeg") or apnea_model is None:
            raise
        skipped.append(f"Not staged: {error}")
    newborn = staging is not None and "N2" not in staging.classes
    if apnea_model is not None and (newborn or is_child(raw)) and not options.get("adult_rules"):
        skipped.append(
            "Breathing not scored: the rules are for adults. Pass adult_rules to apply them."
        )
    elif apnea_model is not None:
        try:
            breathing = apnea(raw, apnea_model, stage_first=False, **for_breathing)
        except NoBreathingSignal as error:
            if any(options.get(role) for role in BREATHING_OPTIONS[:5]):
                raise
            skipped.append(f"Breathing not scored: {error}")
    if staging is None and breathing is None:
        raise ValueError(" ".join(skipped))
    return staging, breathing, skipped
