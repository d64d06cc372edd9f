"""Write respiratory events to a Raw's annotations, and read anybody's back."""

import json

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..breathing.findings import COLUMNS, Findings, event_table
from ..breathing.result import Breathing
from ..signals.checks import start_time
from ..signals.reading import duration
from .ownership import TOLERANCE, Mark, as_annotations, own_annotations, replace_own, was_ours
from .stage_annotations import Scorer, read_staging
from .vocabulary import APNEAS, BESIDE, DESATURATION, DISTURBED, HYPOPNEA, event_of

TASK = "breathing"
#: One marker at the first sample holds what indices need besides the events.
SUMMARY = "Breathing scored"

_EVENTS = (*APNEAS, HYPOPNEA, DESATURATION)


def _marks(breathing: Breathing) -> list[Mark]:
    findings, rows = (
        breathing.findings,
        breathing.to_data_frame().astype({"arousal": int}).to_dict("records"),
    )
    if findings.model:
        in_wake = breathing.events_in_wake[list(COLUMNS)].to_json(orient="records")
        summary = {"findings": findings.to_json(), "events_in_wake": in_wake}
        rows.append({"onset": 0.0, "duration": 0.0, "type": SUMMARY, **summary})
    return [
        Mark(
            row.pop("onset"),
            row.pop("duration"),
            row.pop("type"),
            {**row, "model": findings.model} if findings.model else None,
        )
        for row in rows
    ]


def event_annotations(breathing: Breathing) -> Annotations:
    return as_annotations(TASK, _marks(breathing))


def write_breathing(raw: BaseRaw, breathing: Breathing) -> None:
    replace_own(raw, TASK, _marks(breathing), lambda text: event_of(text) in (*_EVENTS, DISTURBED))


def _rows(raw: BaseRaw, chosen: np.ndarray) -> list[dict]:
    annotations, ours = raw.annotations, was_ours(raw.annotations, TASK)
    return [
        {
            **(annotations.extras[index] if ours[index] else {}),
            # Events lie on a grid of 0.1 s, which FIF rounds off.
            "onset": round(annotations.onset[index] - raw.first_time, 2),
            "duration": round(annotations.duration[index], 2),
            "type": event_of(annotations.description[index]),
        }
        for index in np.flatnonzero(chosen)
    ]


def read_breathing(raw: BaseRaw, scorer: Scorer = None) -> Breathing | None:
    """Read the respiratory scoring on a Raw, or give None if it has none by `scorer`."""
    annotations, own = raw.annotations, own_annotations(raw, TASK)
    is_event = np.array([event_of(text) in _EVENTS for text in annotations.description], bool)
    ours = was_ours(annotations, TASK)
    beside = np.array([bool(BESIDE.match(text)) for text in annotations.description], bool)
    others = is_event & ~ours & ~beside
    summaries = [index for index in np.flatnonzero(own) if "findings" in annotations.extras[index]]
    findings = (
        Findings.from_json(annotations.extras[summaries[0]]["findings"]) if summaries else None
    )
    # A crop at the start takes the marker with it, and one at the end shortens the denominators.
    if findings and annotations.onset[summaries[0]] - raw.first_time > TOLERANCE:
        findings = None
    elif findings and abs(findings.seconds - duration(raw)) > 1.5:
        findings = findings.moved(0, duration(raw))
    # Events added to a scoring of ours that stood alone are corrections of it.
    corrections = (
        bool(summaries) and not beside[summaries[0]] and others.sum() <= (is_event & own).sum()
    )

    if scorer == "human" or (scorer is None and others.any() and not corrections):
        # A scorer who staged the night and marked no event has found none.
        if not others.any() and read_staging(raw, "human") is None:
            return None
        seconds = duration(raw)
        findings = Findings(
            seconds, "annotations", "Somebody's scoring.", "as annotated", [[0, seconds]]
        )
        return Breathing(
            event_table(_rows(raw, others)), findings, read_staging(raw), start_time(raw)
        )
    if findings is None:
        return None
    rows = _rows(
        raw, is_event & (own | (ours & (beside == beside[summaries[0]])) | (others & corrections))
    )
    in_wake = json.loads(annotations.extras[summaries[0]]["events_in_wake"])
    in_wake = [event for event in in_wake if event["onset"] < findings.seconds]
    return Breathing(event_table(rows, in_wake), findings, read_staging(raw), start_time(raw))
