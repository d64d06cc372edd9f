"""Turn the rows of a scoring file into a staging, with the events that came with it."""

import re
from dataclasses import replace
from itertools import compress

import mne
import numpy as np

from ...core.epochs import (
    epochs_between,
    find_grid,
    largest_overlap,
    lasts_whole_epochs,
    until_next,
)
from ...core.intervals import covered, holds
from ...core.stages import ALL_STAGES, UNSCORED
from ...core.timeline import TOLERANCE, Mark, Timeline, as_annotations
from ...core.vocabulary import BESIDE, SCHEMES, event_of, stage_of, unknown_respiratory_label
from ...results.sleep_statistics import pair_lights
from ...results.staging import Staging
from ..annotations import ledger
from ..annotations.recovery import OLD_SUMMARY
from ..annotations.stage_labels import CODES, TASK, Codes
from ..annotations.stage_reader import read_staging
from . import times
from .entries import Entry, Scoring


def code_key(label: str) -> str:
    value = times.number(label)
    return label.strip().lower() if value is None else f"{value:g}"


def _numbers_beside_letters(labels: set[str]) -> Codes:
    """Read 1, 2 and 3 as N1, N2 and N3 where wake is a letter, so that they are not codes."""
    named = {stage_of(label) for label in labels}
    numbers = {label: re.fullmatch(r"(\d)( \(uncertain\))?", label.lower()) for label in labels}
    used = {match[1] for match in numbers.values() if match}
    if "W" not in named or not used <= set("1234" if "R" in named else "123"):
        return {}
    return {code_key(label): f"N{match[1]}" for label, match in numbers.items() if match}


def _unknown(entry: Entry, entries: list[Entry]) -> ValueError:
    if times.number(entry.label) is None:
        return ValueError(
            f"{entry.place} has the unknown label {entry.label!r}. Say what it means, as in "
            f"mapping={{{entry.label!r}: 'N2'}}, or map it to '?' for unscored or None to ignore it."
        )
    used = sorted({code_key(one.label) for one in entries if times.number(one.label) is not None})
    return ValueError(
        f"{entry.place} has the integer code {entry.label!r} (the file uses {', '.join(used[:12])}), "
        "and codes differ between labs: REM may be 1, 2, 3, 4 or 5. Pass a mapping such as "
        f"mapping={{0: 'W', 1: 'N1', ...}}, or scheme= one of {', '.join(SCHEMES)}."
    )


def to_staging(scoring: Scoring, codes: Codes) -> Staging:
    """Read a person's scoring, or one of our own exports as ours."""
    marks = [Mark(one.onset, one.duration, one.label, one.extras) for one in scoring.entries]
    timeline = Timeline.from_marks(
        marks, max((one.onset + one.duration for one in marks), default=0)
    )
    if exported := _from_export(timeline, codes):
        return exported
    entries = [entry for entry in scoring.entries if not entry.label.startswith(ledger.PREFIX)]
    staging = _from_entries(entries, codes)
    return staging if scoring.model is None else _as_models(staging, scoring)


def _as_models(staging: Staging, scoring: Scoring) -> Staging:
    """Give one of our own tables of stages its model, and what a person has done to it."""

    def flagged(column: str) -> np.ndarray:
        spans = [
            (one.onset, one.onset + one.duration) for one in scoring.entries if column in one.flags
        ]
        return holds(np.array(spans), staging.onsets + staging.epoch_seconds / 2)

    edited = flagged("edited")
    stages, proba = np.where(edited, UNSCORED, staging.stages), np.full(staging.proba.shape, np.nan)
    model = replace(
        staging, stages=stages, proba=proba, model=scoring.model, accepted=scoring.accepted
    )
    return model.with_decisions(staging.stages, edited, flagged("checked"))


def _from_export(timeline: Timeline, codes: Codes) -> Staging | None:
    """Read annotations among which some are ours as a Raw's are read, and keep their ledger."""

    def is_ours(text: str) -> object:
        return BESIDE.match(text) or f" by {ledger.PACKAGE}" in text or text == OLD_SUMMARY

    scorers = {str(extras.get("scorer")).partition(" ")[0] for extras in timeline.extras}
    if not timeline.matching(is_ours).any() and ledger.PACKAGE not in scorers:
        return None
    mapping = {
        text: codes[code_key(text)] for text in set(timeline.texts) if code_key(text) in codes
    }
    events = {text: name for text, name in mapping.items() if name and name not in CODES}
    timeline = replace(timeline, texts=timeline.translated(lambda text: events.get(text, text)))
    if (staging := read_staging(timeline, None, mapping)) is None:
        return None
    stage_ledger = (
        ledger.own_rows(timeline, TASK, CODES),
        ledger.heading_rows(timeline, TASK, ledger.PERSON),
    )
    kept = timeline.matching(
        lambda text: event_of(text) or text.startswith(ledger.PREFIX) or text.endswith(OLD_SUMMARY)
    )
    kept[np.concatenate(stage_ledger)] = False
    return replace(staging, events=as_annotations(list(map(timeline.mark, np.flatnonzero(kept)))))


def _from_entries(entries: list[Entry], codes: Codes) -> Staging:
    labels = {entry.label for entry in entries}
    codes = dict(_numbers_beside_letters(labels)) | {
        code_key(label): code for label, code in codes.items()
    }
    meaning = {label: codes.get(code_key(label), stage_of(label)) for label in labels}
    ignored = {label for label in labels if code_key(label) in codes and not meaning[label]}
    explicit = any(entry.is_stage for entry in entries)
    staged, events, unknown = [], [], []
    for entry in (entry for entry in entries if entry.label not in ignored):
        stage = meaning[entry.label]
        # Among declared stages, a bare "Artifact" or "R" is just another event.
        if stage and stage not in (*ALL_STAGES, UNSCORED):  # a mapping names an event
            events.append((entry.onset, entry.duration, stage))
        elif stage and (
            entry.is_stage
            or not explicit
            or code_key(entry.label) in codes
            or lasts_whole_epochs(np.array(entry.duration))
        ):
            staged.append(entry)
        elif name := event_of(entry.label):
            events.append((entry.onset, entry.duration, name))
        elif entry.is_stage:
            raise _unknown(entry, entries)
        else:
            unknown.append(entry)
    if label := unknown_respiratory_label(entry.label for entry in unknown if entry.duration):
        place = next(entry.place for entry in unknown if entry.label == label)
        raise ValueError(
            f"{place} has the label {label!r}, which may be a respiratory event. Say what it means, "
            f"as in mapping={{{label!r}: 'Hypopnea'}}, or map it to None."
        )
    staged.sort(key=lambda entry: entry.onset)
    onsets, durations = np.reshape([entry[:2] for entry in staged], (-1, 2)).T
    spans = np.column_stack([onsets, onsets + until_next(onsets, durations)])
    starts, lengths = np.reshape([entry[:2] for entry in unknown], (-1, 2)).T
    # An event that fills a hole in the hypnogram is a stage after all.
    fills = lasts_whole_epochs(lengths) & (covered(spans, starts, starts + lengths) < 1)
    for entry in compress(unknown, fills):
        if not entry.label.lower().startswith("bad"):
            raise _unknown(entry, entries)
    if not staged:
        raise ValueError(
            f"it holds no sleep stages; its labels are {sorted(labels)[:12]}. Pass the hypnogram, "
            "with column= or mapping= if need be, and a file of events alone as events=."
        )
    stages = np.array([meaning[entry.label] for entry in staged], object)
    _refuse_contradictions(staged, spans, stages)

    origin, epoch = find_grid(onsets, spans[:, 1] - onsets, stages)
    grid = epochs_between(spans.min(), spans.max(), origin, epoch)
    if not len(grid):
        raise ValueError(
            f"its stages span {np.ptp(spans):.3g} s, which is less than an epoch. Write times in seconds "
            "or as 23:57:30, and not as a spreadsheet's day numbers."
        )
    found = mne.Annotations(*zip(*events, strict=True)) if events else mne.Annotations([], [], [])
    return Staging(
        largest_overlap(spans, stages, grid, epoch),
        grid,
        epoch_seconds=epoch,
        lights=pair_lights(found.onset, found.description),
        events=found,
    )


def _refuse_contradictions(staged: list[Entry], spans: np.ndarray, stages: np.ndarray) -> None:
    scored = np.flatnonzero(stages != UNSCORED)
    earlier, later = scored[:-1], scored[1:]
    clash = (spans[earlier, 1] - spans[later, 0] > 1 + TOLERANCE) & (
        stages[earlier] != stages[later]
    )
    if clash.any():
        first, second = staged[earlier[clash][0]], staged[later[clash][0]]
        raise ValueError(
            f"{first.place} ({first.label!r}) and {second.place} ({second.label!r}) give two stages "
            f"for the time {second.onset:g} s. Keep one scoring of one night, or choose with select=."
        )
