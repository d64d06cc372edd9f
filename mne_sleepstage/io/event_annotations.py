"""Write respiratory events to a Raw's annotations, and read anybody's back."""

import json
import zlib
from base64 import b64decode, b64encode
from typing import NamedTuple

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..core.timeline import TOLERANCE, duration, start_time
from ..core.vocabulary import APNEAS, BESIDE, DESATURATION, DISTURBED, HYPOPNEA, event_of
from ..results.breathing import Breathing
from ..results.findings import COLUMNS, Findings, event_table
from .ownership import Mark, as_annotations, extras_of, own_annotations, replace_own, was_ours
from .stage_annotations import Scorer, check_scorer, read_staging

TASK = "breathing"
#: One marker at the first sample holds what indices need besides the events.
SUMMARY = "Breathing scored"

_EVENTS = (*APNEAS, HYPOPNEA, DESATURATION)


def _marks(breathing: Breathing, *, reviewed: bool = False) -> list[Mark]:
    findings, rows = (
        breathing.findings,
        breathing.to_data_frame().astype({"arousal": int}).to_dict("records"),
    )
    if findings.model:
        stored = "\n".join(
            [findings.to_json(), breathing.events_in_wake[list(COLUMNS)].to_json(orient="records")]
        )
        # Packed, since tables that carry extras as columns rewrite commas and quotes.
        summary = {
            "findings": b64encode(zlib.compress(stored.encode())).decode(),
            "reviewed": int(reviewed),
        }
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
    marks = _marks(breathing, reviewed=_sorted_out(raw).are_corrections)
    replace_own(raw, TASK, marks, lambda text: event_of(text) in (*_EVENTS, DISTURBED))


def _rows(raw: BaseRaw, chosen: np.ndarray) -> list[dict]:
    annotations, ours = raw.annotations, was_ours(raw.annotations, TASK)
    return [
        {
            **(extras_of(annotations, index) if ours[index] else {}),
            # Events lie on a grid of 0.1 s, which FIF rounds off.
            "onset": round(annotations.onset[index] - raw.first_time, 2),
            "duration": round(annotations.duration[index], 2),
            "type": event_of(annotations.description[index]),
        }
        for index in np.flatnonzero(chosen)
    ]


class _Sorted(NamedTuple):
    own: np.ndarray
    others: np.ndarray
    summaries: list[int]
    #: Whether `others` correct our events, and are not a scoring that stands by itself.
    are_corrections: bool


def _sorted_out(raw: BaseRaw) -> _Sorted:
    annotations, own = raw.annotations, own_annotations(raw, TASK)
    names = np.array([event_of(text) or "" for text in annotations.description], object)
    is_event, edited = np.isin(names, _EVENTS), was_ours(annotations, TASK) & ~own
    beside = np.array([bool(BESIDE.match(text)) for text in annotations.description], bool)
    others = is_event & ((~own & ~beside) | edited)
    summaries = [
        index
        for index in np.flatnonzero(own).tolist()
        if "findings" in extras_of(annotations, index)
    ]
    stood_alone = any(not beside[n] or float(annotations.extras[n]["reviewed"]) for n in summaries)
    few = (others & ~edited).sum() <= max((own & is_event & (names != DESATURATION)).sum() / 2, 3)
    return _Sorted(own & is_event, others, summaries, bool(stood_alone and few))


def _corrected(own: list[dict], corrections: list[dict]) -> list[dict]:
    """Let each correction take the place of our events that it overlaps."""

    def overlap(first: dict, second: dict) -> bool:
        alike = (first["type"] == DESATURATION) == (second["type"] == DESATURATION)
        return alike and -first["duration"] < first["onset"] - second["onset"] < second["duration"]

    return [
        row for row in own if not any(overlap(row, other) for other in corrections)
    ] + corrections


def read_breathing(raw: BaseRaw, scorer: Scorer = None) -> Breathing | None:
    """Read the respiratory scoring on a Raw, or give None if it has none by `scorer`."""
    check_scorer(scorer)
    annotations = raw.annotations
    own, others, summaries, corrections = _sorted_out(raw)
    ours = was_ours(annotations, TASK)
    if scorer == "human" or (scorer is None and (others & ~ours).any() and not corrections):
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
    # A crop at the start takes the marker with it, and a concatenation moves it or brings several.
    if len(summaries) != 1 or annotations.onset[summaries[0]] - raw.first_time > TOLERANCE:
        return None
    stored, awake = (
        zlib.decompress(b64decode(annotations.extras[summaries[0]]["findings"]))
        .decode()
        .split("\n")
    )
    findings = Findings.from_json(stored)
    if abs(findings.seconds - duration(raw)) > 1.5:
        findings = findings.moved(0, duration(raw))
    rows = _corrected(_rows(raw, own), _rows(raw, others & (ours | corrections)))
    in_wake = [event for event in json.loads(awake) if event["onset"] < findings.seconds]
    return Breathing(event_table(rows, in_wake), findings, read_staging(raw), start_time(raw))
