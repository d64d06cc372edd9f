"""Whose is each label? The one answer, for stages and for every kind of event.

Order decides, never a count. A person's labels that were there when we scored, or that a heading
declares a scoring, are a *reference*, and ours go beside it with a prefix. Any other label that
the ledger does not account for is a *correction* of ours, and so is the absence of one that it does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ...core.epochs import INSTANT
from ...core.intervals import count_within, holds
from ...core.timeline import Mark, Timeline
from ...core.vocabulary import BESIDE
from . import ledger
from .ledger import Heading, Ticks, Verb

#: Goes before our labels where a reference of their family is on the Raw.
BESIDE_PREFIX = "auto/"


@dataclass(frozen=True)
class Track:
    """One family of labels: the stages, or events that can take each other's place."""

    task: str
    family: str
    #: The ledger's code for each name.
    codes: Mapping[str, str]
    #: The name that each annotation gives, or an empty text if it is not of this family.
    names: np.ndarray
    #: Which annotations say no more than that name, as ours do.
    plain: np.ndarray
    #: Tells whether some rows that nobody has declared are a scoring, and not just notes.
    is_scoring: Callable[[np.ndarray], bool]
    #: Whether its labels follow each other without gaps, as stages do.
    is_continuous: bool = False


@dataclass(frozen=True)
class Owners:
    """The rows of one track, by whose they are."""

    track: Track
    headings: list[Heading]
    #: What we wrote, and the row of each; -1 where it has been changed or deleted.
    written: Ticks
    written_rows: np.ndarray
    corrections: np.ndarray
    #: Labels that a crop has parted from their tick, and whose extras an export has dropped.
    unaccounted: np.ndarray
    #: What else a crop has left of ours.
    remnants: np.ndarray
    reference: np.ndarray
    #: The headings that declare a reference of this family.
    declared: list[Heading]
    notes: np.ndarray

    @property
    def intact(self) -> np.ndarray:
        return self.written_rows[self.written_rows >= 0]

    @property
    def has_reference(self) -> bool:
        return bool(len(self.reference)) or any("found" in one.facts for one in self.declared)

    @property
    def prefix(self) -> str:
        """What our labels must start with when they are written now."""
        return BESIDE_PREFIX if self.has_reference else ""


def _claim(
    timeline: Timeline, track: Track, free: np.ndarray, ticks: Ticks, preferred: np.ndarray
) -> np.ndarray:
    """Give the row among `free` that each tick stands in, or -1, and take it from `free`."""
    rows = np.flatnonzero(free)
    points = ledger.tick_times(timeline.spans[rows])
    order = np.argsort(points, kind="stable")
    rows, points = rows[order].tolist(), points[order]
    firsts = np.searchsorted(points, ticks.times - timeline.tolerance).tolist()
    lasts = np.searchsorted(points, ticks.times + timeline.tolerance, "right").tolist()
    cut = _cut_labels(timeline, np.flatnonzero(free), ticks.times)

    claimed = np.full(len(ticks.times), -1)
    for index, (name, verb) in enumerate(zip(ticks.names, ticks.verbs, strict=True)):
        options = [
            row
            for row in rows[firsts[index] : lasts[index]] + cut.get(index, [])
            if free[row] and track.names[row] == name and (track.plain[row] or verb != Verb.WROTE)
        ]
        if options:
            claimed[index] = max(options, key=preferred.__getitem__)
            free[claimed[index]] = False
    return claimed


def _cut_labels(timeline: Timeline, rows: np.ndarray, times: np.ndarray) -> dict[int, list[int]]:
    """List for each tick the rows that may be what a crop has left of its label."""
    found: dict[int, list[int]] = {}
    at_edge = timeline.at_edge(timeline.spans[rows])
    slack = timeline.tolerance
    for row, (cut_start, cut_stop) in zip(
        rows[at_edge.any(1)], at_edge[at_edge.any(1)], strict=True
    ):
        start, stop = timeline.spans[row]
        # A cut start brings the tick nearer to the start than its place, and a cut end likewise.
        early = times <= ledger.tick_times(timeline.spans[[row]]) + slack
        inside = (times >= start - slack) & (times <= stop + slack)
        for index in np.flatnonzero(inside & np.where(early, cut_start, cut_stop)).tolist():
            found.setdefault(index, []).append(row)
    return found


def _governing(timeline: Timeline, headings: list[Heading]) -> np.ndarray:
    """Give for each row the nearest heading that reaches into its part of the recording, or -1."""
    if not headings:
        return np.full(len(timeline), -1)
    starts, stops = ledger.heading_spans(headings).T[..., None]
    middles = timeline.spans.mean(1)
    reaches = np.array([ledger.parts_reached(timeline, [one])[timeline.parts] for one in headings])
    distances = np.where(reaches, np.maximum(starts - middles, middles - stops), np.inf)
    return np.where(reaches.any(0), distances.argmin(0), -1)


def sort_out(timeline: Timeline, track: Track, headings: list[Heading], ticks: Ticks) -> Owners:
    """Tell whose each label of a track is, given a tick for every label that we wrote."""
    labels = track.names != ""
    prefixed = labels & timeline.matching(BESIDE.match)
    marked_ours = ledger.by_extras(timeline, labels, f"{ledger.PACKAGE} {track.task}")
    marked_theirs = ledger.by_extras(timeline, labels, ledger.REFERENCE_EXTRAS["scorer"])
    surely_ours = prefixed | marked_ours

    governing = _governing(timeline, headings)
    # The last entry stands for no heading.
    came_first = np.array([*(track.family in one.beside for one in headings), False])[governing]
    after_ours = labels & (governing >= 0) & ~came_first & ~marked_theirs
    declared = [
        one
        for one in ledger.headings(timeline, track.task, ledger.PERSON)
        if track.family in one.facts.get("of", track.family).split("+")
    ]
    in_declared = holds(ledger.heading_spans(declared), timeline.spans.mean(1))

    free = after_ours & ~surely_ours
    earlier_notes = _claim(timeline, track, free, ticks.only(Verb.NOTE), labels)
    free |= surely_ours
    written = ticks.only(Verb.WROTE, Verb.KEPT)
    written_rows = _claim(timeline, track, free, written, marked_ours)

    theirs = labels & ~after_ours & ~surely_ours
    if not marked_theirs.any():  # while a reference has its extras, they tell it from corrections
        theirs |= free & in_declared & ~surely_ours
    free &= ~theirs

    instant = timeline.lengths <= max(INSTANT, timeline.tolerance)
    at_edge = timeline.at_edge(timeline.spans).any(1)
    in_scored = holds(ledger.heading_spans(headings), timeline.spans.mean(1))
    cut = (
        free & at_edge & (instant | in_scored) & (count_within(written.times, timeline.spans) == 0)
    )
    remnants = (cut & (marked_ours | instant)) | (free & instant & marked_ours)

    reference = np.flatnonzero(theirs)
    if len(reference) and not (
        (came_first | in_declared | marked_theirs)[reference].any() or track.is_scoring(reference)
    ):
        reference = reference[:0]
    notes = theirs | (free & instant & ~remnants)
    notes[reference] = False
    notes[earlier_notes[earlier_notes >= 0]] = True
    return Owners(
        track,
        headings,
        written,
        written_rows,
        corrections=np.flatnonzero(free & ~cut & ~instant),
        unaccounted=np.flatnonzero(cut & ~remnants),
        remnants=np.flatnonzero(remnants),
        reference=reference,
        declared=declared,
        notes=np.flatnonzero(notes),
    )


def prefers_reference(timeline: Timeline, owners: Owners) -> bool:
    """Tell whether the default scoring is the reference, and refuse where there is no one default."""
    if not owners.has_reference:
        return False
    theirs = ledger.parts_reached(timeline, owners.declared)
    theirs[timeline.parts[owners.reference]] = True
    alone = [one for one in owners.headings if owners.track.family not in one.beside]
    if not all((ledger.parts_reached(timeline, [one]) & theirs).any() for one in alone):
        raise ValueError(
            f"The Raw joins recordings whose {owners.track.task} is a person's with others where it "
            "is only the model's, so neither covers it. Choose with scorer='human' or "
            "scorer='corrected', or count each recording by itself."
        )
    return True


def note_ticks(timeline: Timeline, owners: Owners, rows: np.ndarray) -> list[Mark]:
    """Record that `rows` were there before we wrote, so that they do not pass for corrections."""
    rows = rows[timeline.lengths[rows] > INSTANT]
    times = ledger.tick_times(timeline.spans[rows]).tolist()
    codes = [owners.track.codes[name] for name in owners.track.names[rows]]
    return [ledger.tick(Verb.NOTE, code, time) for code, time in zip(codes, times, strict=True)]


def stale_declarations(timeline: Timeline, task: str, families: list[Owners]) -> np.ndarray:
    """Find the headings of a reference whose labels are all gone."""
    rows = ledger.heading_rows(timeline, task, ledger.PERSON)
    return rows[:0] if any(one.has_reference for one in families) else rows
