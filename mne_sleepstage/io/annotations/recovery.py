"""Make a ledger for labels of ours that have none.

Release 0.1.0 wrote none, and a user may have kept the labels alone. Their extras, or their prefix,
then say what the ledger would. The Raw is not changed: the rows are added to its `Timeline`.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote

import numpy as np

from ...bundles.manifest import validated_in_0_1_0
from ...core.intervals import count_within, covered, holds
from ...core.timeline import Mark, Timeline
from ...core.vocabulary import BESIDE
from ...results.provenance import Provenance
from . import ledger
from .ledger import Heading, Verb
from .ownership import Track

#: Release 0.1.0 put all that breathing rested on in the extras of one marker with this text.
OLD_SUMMARY = "Breathing scored"
# A second hypnogram covers all of ours, and a second scoring of events most of ours.
_SAME_STAGES, _SAME_EVENTS = 0.99, 0.5

NameOf = Callable[[str], str | None]


def old_summaries(timeline: Timeline, task: str) -> np.ndarray:
    """Mark the summaries that release 0.1.0 wrote for a task."""
    texts = timeline.translated(lambda text: BESIDE.sub("", text))
    return (texts == OLD_SUMMARY) & (task == "breathing")


def _as_written(timeline: Timeline, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Give the text and the span that each row had when we wrote it, on today's time."""
    records = [str(timeline.extras[row].get("written", "")).split("|") for row in rows]
    if not all(len(record) == 3 for record in records):
        return [BESIDE.sub("", text) for text in timeline.texts[rows]], timeline.spans[rows]
    onsets, lengths = np.array([record[1:] for record in records], float).T
    # Joining moves all labels of a recording alike, and editing moves few.
    uncut = ~timeline.at_edge(timeline.starts[rows])
    moves = np.sort((timeline.starts[rows] - onsets)[uncut if uncut.any() else slice(None)])
    alike = np.searchsorted(moves, moves + timeline.tolerance) - np.arange(len(moves))
    starts = onsets + moves[alike.argmax()]
    return [record[0] for record in records], np.column_stack([starts, starts + lengths])


def _provenance(extras: dict) -> Provenance:
    details = ledger.details_of(extras)
    validated = details.get("validated", validated_in_0_1_0(details.get("validation")))
    return Provenance(unquote(str(extras.get("model", ledger.UNKNOWN_MODEL))), validated=validated)


def _former_labels(
    timeline: Timeline, task: str, labels: np.ndarray, prefixes: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Mark our `labels`: by their extras, or after an export by the newest prefix of any of `signs`."""
    marked = ledger.marked_ours(timeline, labels, task)
    return marked if marked.any() else labels & (prefixes == max(prefixes[signs]))


def _later_reference(
    timeline: Timeline, track: Track, ours: np.ndarray, others: np.ndarray
) -> list[Mark]:
    """Declare a second scoring of the same time a reference, as release 0.1.0 took it."""
    own, theirs = (timeline.spans[rows & (track.names != "")] for rows in (ours, others))
    if not len(own) or not len(theirs):
        return []
    shared = covered(theirs, *own.T).sum() / np.diff(own).sum()
    if shared <= (_SAME_STAGES if track.epoch else _SAME_EVENTS):
        return []
    return [ledger.person_heading(track.task, theirs.min(), theirs.max(), {"of": track.family})]


def _ticks(
    timeline: Timeline, tracks: list[Track], name_of: NameOf, rows: np.ndarray
) -> tuple[list[Mark], np.ndarray]:
    """Give a tick for each of our labels as we wrote it, and those labels' spans."""
    codes = {name: code for track in tracks for name, code in track.codes.items()}
    written, spans = _as_written(timeline, rows)
    marks = []
    for row, text, time in zip(rows, written, ledger.tick_times(spans), strict=True):
        names = [name_of(text), *(track.names[row] for track in tracks)]
        verb = Verb.KEPT if timeline.extras_of(row).get("edited") else Verb.WROTE
        if 0 <= time < timeline.seconds and timeline.part_at(time) == timeline.parts[row]:
            marks.append(
                ledger.tick(verb, next(codes[name] for name in names if name in codes), time)
            )
    return marks, spans


def _ticks_within_run(
    timeline: Timeline, track: Track, name_of: NameOf, heading: Heading
) -> list[Mark]:
    """Give ticks to a stretch of epochs that was cropped from between two, and so has one stage."""
    assert track.epoch is not None
    labels = (track.names != "") & holds(ledger.heading_spans([heading]), timeline.spans.mean(1))
    if (marked := ledger.marked_ours(timeline, labels, track.task)).any():
        return _ticks(timeline, [track], name_of, np.flatnonzero(marked))[0]
    labels &= timeline.matching(BESIDE.match) == (track.family in heading.beside)
    rows = np.flatnonzero(labels & (np.abs(timeline.lengths - track.epoch) <= timeline.tolerance))
    if not len(rows):
        return []
    stage = Counter(track.names[rows]).most_common(1)[0][0]
    times = ledger.tick_times(timeline.spans[rows[track.names[rows] == stage]])
    return [ledger.tick(Verb.WROTE, track.codes[stage], times[0])]


def _recovered_part(
    timeline: Timeline,
    tracks: list[Track],
    name_of: NameOf,
    part: int,
    signs: np.ndarray,
    texts: np.ndarray,
) -> list[Mark]:
    """Give the ledger of one joined recording, and bring its `texts` up to date."""
    task, here, (start, stop) = (
        tracks[0].task,
        timeline.parts == part,
        timeline.edges[part : part + 2],
    )
    codes = {name: code for track in tracks for name, code in track.codes.items()}
    labels = here & np.any([track.names != "" for track in tracks], axis=0)
    prefixes = timeline.translated(lambda text: match[0] if (match := BESIDE.match(text)) else "")
    ours = _former_labels(timeline, task, labels, prefixes, signs & here)
    rows, summaries = np.flatnonzero(ours), old_summaries(timeline, task) & here
    extras = [timeline.extras_of(row) for row in np.flatnonzero(ours | summaries)]
    prefix = max(prefixes[ours | summaries], default="")

    # Release 0.1.0 left its own exported labels beside newer ones.
    texts[labels & ~ours & (prefixes != "") & (prefixes != prefix)] = ledger.span_text(
        task, "superseded"
    )
    # It also put its labels beside the corrections of an earlier scoring, and marked them so.
    if any(float(one.get("reviewed", 0)) for one in extras):
        texts[rows], prefix = [BESIDE.sub("", text) for text in texts[rows]], ""
    others = labels & ~ours & (prefixes == "")
    beside = [track.family for track in tracks if prefix and (others & (track.names != "")).any()]
    marks = (
        []
        if prefix
        else [mark for track in tracks for mark in _later_reference(timeline, track, ours, others)]
    )

    spans = timeline.spans[rows]
    if not here[ledger.tick_rows(timeline, codes)[0]].any() and len(rows):
        ticks, spans = _ticks(timeline, tracks, name_of, rows)
        marks += ticks
    if tracks[0].epoch and len(spans):
        start, stop = max(start, spans.min()), min(stop, spans.max())
    described = next((one for one in extras if "model" in one), {})
    return [
        *marks,
        ledger.model_heading(
            task, start, stop, _provenance(described), beside=beside, extras=described
        ),
    ]


def with_ledger(timeline: Timeline, tracks: list[Track], name_of: NameOf) -> Timeline:
    """Add what the ledger of one task lacks. `name_of` gives the name in a text that we wrote."""
    task = tracks[0].task
    headings = ledger.headings(timeline, task)
    lacking = ~ledger.parts_reached(timeline, headings)[timeline.parts]
    labels = np.any([track.names != "" for track in tracks], axis=0)
    labels &= lacking & (timeline.lengths > timeline.tolerance)
    signs = ledger.marked_ours(timeline, labels, task)
    signs |= (labels & timeline.matching(BESIDE.match)) | old_summaries(timeline, task)
    for track in tracks:
        signs[ledger.tick_rows(timeline, track.codes)[0]] = True
    texts = timeline.texts.copy()
    marks = [
        mark
        for part in np.unique(timeline.parts[signs & lacking])
        for mark in _recovered_part(timeline, tracks, name_of, part, signs, texts)
    ]
    for track in (track for track in tracks if track.epoch):
        times = ledger.tick_rows(timeline, track.codes)[1].only(Verb.WROTE, Verb.KEPT).times
        for heading in headings:
            if not count_within(times, ledger.heading_spans([heading])).any():
                marks += _ticks_within_run(timeline, track, name_of, heading)
    return replace(timeline, texts=texts).with_marks(marks) if marks else timeline
