"""Write a staging to a Raw's annotations, and read anybody's back."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..core.epochs import epochs_between, find_grid, largest_overlap, until_next
from ..core.intervals import covered
from ..core.stages import UNSCORED
from ..core.timeline import duration, start_time
from ..core.vocabulary import BESIDE, event_of, says_stage, stage_of
from ..results.sleep_statistics import lights_on_raw
from ..results.staging import Staging
from .ownership import Mark, as_annotations, extras_of, own_annotations, replace_own, was_ours

Scorer = Literal["human", "model"] | None
TASK = "staging"


def _marks(staging: Staging, *, reviewed: bool = False) -> list[Mark]:
    """Make one annotation per epoch. Those that a model scored carry their provenance."""
    facts = {
        key: getattr(staging, key) for key in ("model_sha256", "validation", "classes", "channels")
    }
    shared = {
        "model": staging.model,
        "provenance": json.dumps(facts),
        "reviewed": int(reviewed) or None,
    }
    keys = [f"p_{name}" for name in staging.classes]
    epochs = staging.onsets, staging.stages, staging.proba, staging.reasons, staging.edited
    return [
        Mark(
            onset,
            staging.epoch_seconds,
            f"Sleep stage {stage}",
            dict(zip(keys, proba, strict=True), reason=reason or None, **shared)
            if staging.model and not edited
            else None,
        )
        for onset, stage, proba, reason, edited in zip(
            *(one.tolist() for one in epochs), strict=True
        )
    ]


def stage_annotations(staging: Staging) -> Annotations:
    return as_annotations(TASK, _marks(staging))


def _stages_on(raw: BaseRaw, mapping: Mapping[str, str | None] | None = None) -> np.ndarray:
    """Give the stage that each annotation names, or an empty text."""
    descriptions, mapping = list(raw.annotations.description), mapping or {}
    stages = np.array([mapping.get(text, stage_of(text)) or "" for text in descriptions], object)
    # "R", "Artifact" or "S  1" are everyday markers too, and are stages only if they last an epoch.
    declared = [says_stage(text) or text in mapping for text in descriptions]
    plain = [text.strip().upper() in ("N1", "N2", "N3") for text in descriptions]
    lengths = raw.annotations.duration
    whole_epochs = (lengths > 19) & (np.abs((lengths + 5) % 10 - 5) < 0.1)
    scored = stages != UNSCORED
    counts = np.array(declared, bool) | (scored & (whole_epochs | any(plain)))
    stages[~(counts | (whole_epochs & (counts & scored & (stages != "")).any()))] = ""
    return stages


def _others(raw: BaseRaw, stages: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Mark somebody else's stages. Ours that lost their marks in an export are the last choice."""
    others = (stages != "") & ~own
    prefixes = np.array(
        [m[0] if (m := BESIDE.match(d)) else "" for d in raw.annotations.description]
    )
    if not others.any():
        return others
    return others & ((prefixes == min(prefixes[others])) | was_ours(raw.annotations, TASK))


def _spans(raw: BaseRaw, chosen: np.ndarray) -> np.ndarray:
    onsets = raw.annotations.onset[chosen] - raw.first_time
    return np.column_stack([onsets, onsets + until_next(onsets, raw.annotations.duration[chosen])])


def _grid(spans: np.ndarray, stages: np.ndarray) -> tuple[float, float]:
    return find_grid(spans[:, 0], spans[:, 1] - spans[:, 0], stages)


def _are_edits(raw: BaseRaw, own: np.ndarray, others: np.ndarray) -> bool:
    """Tell corrections of our staging from a scoring that stands by itself."""
    if not own.any() or not others.any():
        return False
    first = np.argmax(own)
    stood_alone = not BESIDE.match(raw.annotations.description[first])
    sparse = raw.annotations.duration[others].sum() < raw.annotations.duration[own].sum()
    changed_ours = was_ours(raw.annotations, TASK)[others].all()
    return bool(
        changed_ours
        or (sparse and (stood_alone or extras_of(raw.annotations, first).get("reviewed")))
    )


def scorer_grid(raw: BaseRaw) -> float | None:
    """Give the onset of one epoch of somebody else's scoring, if the Raw has any."""
    stages, own = _stages_on(raw), own_annotations(raw, TASK)
    others = _others(raw, stages, own)
    if not others.any():
        return None
    chosen = own if _are_edits(raw, own, others) else others
    return _grid(_spans(raw, chosen), stages[chosen])[0]


def write_staging(raw: BaseRaw, staging: Staging) -> None:
    stages, own = _stages_on(raw), own_annotations(raw, TASK)
    reviewed = _are_edits(raw, own, _others(raw, stages, own))
    names = set(raw.annotations.description[stages != ""])
    replace_own(raw, TASK, _marks(staging, reviewed=reviewed), names.__contains__)


def check_scorer(scorer: Scorer) -> None:
    if scorer not in ("human", "model", None):
        raise ValueError(f"scorer={scorer!r} is not known. Pass 'human', 'model' or None.")


def read_staging(
    raw: BaseRaw, scorer: Scorer = None, mapping: Mapping[str, str | None] | None = None
) -> Staging | None:
    """Read the staging on a Raw, or give None if it has none by `scorer`."""
    check_scorer(scorer)
    stages, own = _stages_on(raw, mapping), own_annotations(raw, TASK)
    for text, stage in zip(raw.annotations.description, stages, strict=True):
        if not stage and says_stage(text) and text not in (mapping or {}):
            raise ValueError(
                f"The annotation {text!r} names no known stage. Say what it means, as in "
                f"mapping={{{text!r}: 'N2'}}, or map it to '?' or None."
            )
    others = _others(raw, stages, own)
    if scorer == "human":
        others &= [not BESIDE.match(text) for text in raw.annotations.description] | was_ours(
            raw.annotations, TASK
        )
    edits = scorer is None and _are_edits(raw, own, others)
    by_model = scorer == "model" or edits or (scorer is None and not others.any())
    chosen = own if by_model else others
    if not chosen.any():
        return None

    spans = _spans(raw, chosen)
    origin, epoch = _grid(spans, stages[chosen])
    extent = _spans(raw, chosen | others) if edits else spans
    onsets = epochs_between(extent.min(), min(extent.max(), duration(raw)), origin, epoch)
    if not len(onsets):
        return None
    found = largest_overlap(spans, stages[chosen], onsets, epoch)
    shared: dict[str, Any] = {"start": start_time(raw), "lights": lights_on_raw(raw)}
    if not by_model:
        return Staging(found, onsets, epoch_seconds=epoch, events=_events_on(raw), **shared)

    nearest = np.searchsorted(spans[:, 0], onsets + epoch / 2, "right") - 1
    extras = [extras_of(raw.annotations, index) for index in np.flatnonzero(own)[nearest.clip(0)]]
    staging = _from_extras(found, onsets, extras, shared)
    return _with_edits(staging, _spans(raw, others), stages[others]) if edits else staging


def _events_on(raw: BaseRaw) -> Annotations:
    """Collect the respiratory events, arousals and lights that somebody else marked."""
    names = np.array([event_of(text) or "" for text in raw.annotations.description], object)
    chosen = (names != "") & ~own_annotations(raw, "breathing")
    onsets = raw.annotations.onset[chosen] - raw.first_time
    return Annotations(onsets, raw.annotations.duration[chosen], list(names[chosen]))


def _from_extras(
    stages: np.ndarray, onsets: np.ndarray, extras: list[dict], shared: Mapping[str, Any]
) -> Staging:
    facts = json.loads(extras[0]["provenance"])
    classes = tuple(facts.pop("classes"))
    proba = np.array([[extra.get(f"p_{name}") for name in classes] for extra in extras], object)
    proba[stages == UNSCORED] = np.nan
    return Staging(
        stages,
        onsets,
        classes=classes,
        proba=proba.astype(float),
        model=extras[0]["model"],
        reasons=np.array([extra.get("reason") or "" for extra in extras], object),
        **facts,
        **shared,
    )


def _with_edits(staging: Staging, spans: np.ndarray, stages: np.ndarray) -> Staging:
    onsets, epoch = staging.onsets, staging.epoch_seconds
    edited = covered(spans, onsets, onsets + epoch) >= epoch / 2
    merged = np.where(edited, largest_overlap(spans, stages, onsets, epoch), staging.stages)
    merged = np.where((merged == "N4") & ("N4" not in staging.classes), "N3", merged)
    certain = np.where(merged[:, None] == UNSCORED, np.nan, merged[:, None] == staging.classes)
    return replace(
        staging,
        stages=merged,
        proba=np.where(edited[:, None], certain, staging.proba),
        reasons=np.where(edited, "", staging.reasons),
        edited=edited,
    )
