"""Stage a recording: measure its leads, ask the experts, fuse their votes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from mne.io import BaseRaw
from mne.utils import logger

from ..bundles.bundle import Bundle
from ..bundles.registry import Model, bundle_for
from ..core.stages import EPOCH_SECONDS, UNSCORED
from ..core.timeline import Timeline
from ..io.annotations.stage_reader import grid_origin
from ..io.annotations.stage_writer import write_staging
from ..results.sleep_statistics import lights_on
from ..results.staging import Staging
from ..results.study import Study
from ..signals.channels import Pick
from ..signals.checks import age_in_days, scored_span
from ..staging.ensemble import ask_experts, measure_for
from ..staging.night import Night, describe_faults

_FEWEST_EPOCHS = 10


def stage(
    raw: BaseRaw,
    model: Model = "adult",
    *,
    eeg: Pick = None,
    eog: Pick = None,
    emg: Pick = None,
    tmin: float | None = None,
    tmax: float | None = None,
    annotate: bool = True,
    keep_corrections: bool = True,
    check_age: bool = True,
) -> Staging:
    """Score the sleep stages of a recording.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording, lazy or preloaded, unfiltered or filtered, in any unit.
    model : str | path-like | Bundle
        ``"adult"``, ``"adult-large"``, ``"neonatal"``, or whatever `load_bundle` takes.
    eeg, eog, emg : str | list of str | False | None
        The channels to use. ``"C4-M1"`` is derived from ``C4`` and ``M1`` if it is not stored.
        None finds them, and False does without.
    tmin, tmax : float | None
        The part to score, in seconds from the first sample.
    annotate : bool
        Whether to add one annotation per epoch to `raw`. They replace those of an earlier call;
        annotations from anybody else stay. False gives the model's own stages, without corrections.
    keep_corrections : bool
        Whether the epochs that a person has corrected or checked keep their stage, on `raw` and in
        the result. False drops that work.
    check_age : bool
        Whether to refuse a subject whose age, as ``raw.info`` gives it, the model is not made for.

    Returns
    -------
    Staging
        One stage for each whole 30 s epoch, and ``"?"`` where the EEG cannot be scored.
    """
    start, stop = scored_span(raw, tmin, tmax)
    bundle = bundle_for("staging", model)
    if check_age:
        _check_age(raw, bundle)
    timeline = Timeline.from_raw(raw)
    origin = grid_origin(timeline, keep_corrections=annotate and keep_corrections)
    onsets = epoch_onsets(raw, start, stop, origin)
    night = measure_for(bundle.manifest, raw, onsets, {"eeg": eeg, "eog": eog, "emg": emg})
    staging = staging_from(night, bundle, onsets)
    staging.start, staging.lights = timeline.start, lights_on(timeline)
    _tell(staging)
    return write_staging(raw, staging, keep_corrections=keep_corrections) if annotate else staging


def epoch_onsets(
    raw: BaseRaw, start: float, stop: float, origin: float | None = None
) -> np.ndarray:
    """Lay whole epochs from `start` to `stop`, on the grid through `origin` if there is one."""
    slack = 1 / raw.info["sfreq"]
    if origin is not None:
        start = max(start + (origin - start + slack) % EPOCH_SECONDS - slack, 0)
    count = int((stop - start + slack) / EPOCH_SECONDS)
    if count < 1:
        raise ValueError(
            f"No whole epoch of the existing scoring lies between {start:g} and {stop:g} s. "
            "Pass a longer recording, or wider tmin and tmax."
        )
    return start + float(EPOCH_SECONDS) * np.arange(count)


def staging_from(night: Night, bundle: Bundle, onsets: np.ndarray) -> Staging:
    evidence = ask_experts(night, bundle)
    proba, reasons = evidence.proba(), evidence.reasons()
    return Staging(
        np.where(reasons == "", np.array(bundle.classes)[np.nan_to_num(proba).argmax(1)], UNSCORED),
        onsets,
        classes=bundle.classes,
        proba=proba,
        channels=night.channels(),
        model=bundle.name,
        model_sha256=bundle.sha256,
        validation=bundle.validation,
        validated=bundle.validated,
        reasons=reasons,
        _evidence=evidence,
    )


def fits_age(raw: BaseRaw, bundle: Bundle) -> bool:
    """Tell whether a model is made for the subject's age. Any is, if that is not known."""
    days = age_in_days(raw)
    youngest, oldest = bundle.manifest.get("age_days", (0, None))
    return days is None or (youngest or 0) <= days <= (oldest or days)


def _check_age(raw: BaseRaw, bundle: Bundle) -> None:
    if fits_age(raw, bundle):
        return
    days, (youngest, oldest) = age_in_days(raw) or 0, bundle.manifest["age_days"]
    age = f"{days} days" if days < 730 else f"{days / 365.25:.0f} years"
    fits = f"up to {oldest} days" if oldest else f"{youngest} days or more"
    others = [name for name in ("adult", "neonatal") if fits_age(raw, bundle_for("staging", name))]
    advice = f"Pass model={others[0]!r}, or" if others else "No bundled model is for that age. Pass"
    raise ValueError(
        f"raw.info shows a subject aged {age}, and the {bundle.name!r} model is made for {fits}. "
        f"{advice} check_age=False to stage anyway, as when the birthday is a placeholder."
    )


def _tell(staging: Staging) -> None:
    used = "; ".join(
        f"{role.upper()} {', '.join(names)}" for role, names in staging.channels.items()
    )
    faults = describe_faults(staging.reasons)
    logger.info(
        f"Staged {len(staging)} epochs with {staging.model!r} from {used or 'no usable channel'}"
        + (f"; unscored: {faults}" if faults else "")
    )
    if (staging.stages == UNSCORED).all():
        message = f"No epoch could be staged ({faults}). Check the EEG, or name another as eeg=."
    elif len(staging) < _FEWEST_EPOCHS:
        message = f"Only {len(staging)} epoch(s): stages of less than 5 minutes are less accurate."
    else:
        return
    warnings.warn(message, RuntimeWarning, stacklevel=3)


def score_in_study(raw: BaseRaw, model: Model, study: Study, options: Mapping[str, Any]) -> Staging:
    """Stage as the first step of a whole study."""
    return stage(raw, model, **options)
