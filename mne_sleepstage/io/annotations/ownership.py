"""Whose is each label? The one answer, for stages and for every kind of event.

Order decides, never a count. A person's labels that were there when we scored, or that a heading
declares a scoring, are a *reference*, and ours go beside it with a prefix. Any other label that
the ledger does not account for is a *correction* of ours, and so is the absence of one that it does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from mne.utils import logger

from ...core.errors import NoDefaultScoring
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
    #: The length of each of our labels, if they follow each other without gaps as stages do.
    epoch: float | None = None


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
    #: Which of all rows have the extras that we wrote.
    marked: np.ndarray

    @property
    def intact(self) -> np.ndarray:
        return self.written_rows[self.written_rows >= 0]

    @property
    def has_reference(self) -> bool:
        return bool(len(self.reference)) or any("found" in one.facts for one in self.declared)

    @property
    def is_reference_new(self) -> bool:
        """Whether there is a reference that nobody has declared, and that we have not yet met."""
        met = any(self.track.family in one.beside for one in self.headings)
        return self.has_reference and not self.declared and not met

    @property
    def prefix(self) -> str:
        """What our labels must start with when they are written now."""
        return BESIDE_PREFIX if self.has_reference else ""


def _claim(
    timeline: Timeline, track: Track, ticks: Ticks, rows: np.ndarray, may_be_written: np.ndarray
) -> np.ndarray:
    """Give the one of `rows` that each tick stands in, or -1. Each row serves one tick."""
    points = ledger.tick_times(timeline.spans[rows])
    order = np.argsort(points, kind="stable")
    firsts = np.searchsorted(points[order], ticks.times - timeline.tolerance).tolist()
    lasts = np.searchsorted(points[order], ticks.times + timeline.tolerance, "right").tolist()
    by_time, cut = rows[order].tolist(), _cut_labels(timeline, track, rows, ticks.times)

    claimed, taken = np.full(len(ticks.times), -1), set()
    for index, (name, verb) in enumerate(zip(ticks.names, ticks.verbs, strict=True)):
        for row in by_time[firsts[index] : lasts[index]] + cut.get(index, []):
            if (
                row not in taken
                and track.names[row] == name
                and (verb != Verb.WROTE or may_be_written[row])
            ):
                claimed[index] = row
                taken.add(row)
                break
    return claimed


def _cut_labels(
    timeline: Timeline, track: Track, rows: np.ndarray, times: np.ndarray
) -> dict[int, list[int]]:
    """List for each tick the rows that may be what a crop has left of its label."""
    found: dict[int, list[int]] = {}
    slack = timeline.tolerance
    for row in rows[timeline.at_edge(timeline.spans[rows]).any(1)]:
        # A crop only shortens.
        if (
            timeline.lengths[row]
            > (track.epoch or ledger.written_length(timeline.extras_of(row))) + slack
        ):
            continue
        (start, stop), (cut_start, cut_stop) = (
            timeline.spans[row],
            timeline.at_edge(timeline.spans[row]),
        )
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


def _without(rows: np.ndarray, claimed: np.ndarray) -> np.ndarray:
    left = rows.copy()
    left[claimed[claimed >= 0]] = False
    return left


def _parted_from_tick(timeline: Timeline, track: Track, written: Ticks) -> np.ndarray:
    """Mark the annotations at an edge that no tick speaks of, as is so for what a crop has left."""
    spans = timeline.spans
    if track.epoch:  # the ticks of the epochs that could hold its middle
        spans = spans.mean(1)[:, None] + track.epoch * np.array(
            [ledger.TICK_AT - 1, ledger.TICK_AT]
        )
    is_short = timeline.lengths < (track.epoch or np.inf)
    return (
        timeline.at_edge(timeline.spans).any(1)
        & is_short
        & (count_within(written.times, spans) == 0)
    )


def _is_reference(
    timeline: Timeline,
    track: Track,
    theirs: np.ndarray,
    declared: np.ndarray,
    came_first: np.ndarray,
) -> bool:
    """Tell whether a person's labels are a scoring: declared one, large enough, or cropped from one."""
    lasting = theirs & ~timeline.is_instant
    if (lasting if track.epoch else theirs)[declared].any():
        return True
    is_cropped = (lasting & came_first & timeline.at_edge(timeline.spans).any(1)).any()
    return bool(theirs.any() and (is_cropped or track.is_scoring(np.flatnonzero(theirs))))


def sort_out(timeline: Timeline, track: Track, headings: list[Heading], ticks: Ticks) -> Owners:
    """Tell whose each label of a track is, given a tick for every label that we wrote."""
    labels, middles = track.names != "", timeline.spans.mean(1)
    marked_ours = ledger.marked_ours(timeline, labels, track.task)
    marked_theirs = ledger.marked_theirs(timeline, labels)
    surely_ours = marked_ours | (labels & timeline.matching(BESIDE.match))
    declarations = [
        one
        for one in ledger.headings(timeline, track.task, ledger.PERSON)
        if track.family in one.facts.get("of", track.family).split("+")
    ]
    declared = marked_theirs | holds(ledger.heading_spans(declarations), middles)

    # What each row's heading says. The last entries stand for no heading.
    governing = _governing(timeline, headings)
    came_first = np.array([*(track.family in one.beside for one in headings), False])[governing]
    has_extras = np.array([*(bool(one.extras) for one in headings), False])[governing]
    may_be_ours = labels & (governing >= 0) & ~came_first & ~marked_theirs & ~surely_ours

    # The ledger accounts for the notes that were there before, and for the labels that we wrote.
    noted = _claim(timeline, track, ticks.only(Verb.NOTE), np.flatnonzero(may_be_ours), labels)
    candidates, written = (
        _without(may_be_ours, noted) | surely_ours,
        ticks.only(Verb.WROTE, Verb.KEPT),
    )
    as_written = track.plain & (marked_ours | ~has_extras)
    written_rows = _claim(
        timeline, track, written, np.flatnonzero(candidates & ~timeline.is_instant), as_written
    )
    changed = _without(candidates, written_rows)

    theirs = labels & ~may_be_ours & ~surely_ours
    if not marked_theirs.any():  # while a reference has its extras, they tell it from corrections
        theirs |= changed & declared & ~surely_ours
    is_reference = _is_reference(timeline, track, theirs, declared, came_first)
    # Where a reference is gone, what a person adds can only correct ours.
    changed = changed & ~theirs if is_reference else changed | (theirs & came_first)

    instant = timeline.is_instant
    parted = changed & _parted_from_tick(timeline, track, written)
    parted &= instant | holds(ledger.heading_spans(headings), middles)
    remnants = (parted & (marked_ours | instant)) | (changed & instant & marked_ours)
    unaccounted = parted & ~remnants & ~has_extras
    notes = (changed & instant & ~remnants) | (theirs & ~changed & (not is_reference))
    return Owners(
        track,
        headings,
        written,
        written_rows,
        corrections=np.flatnonzero(changed & ~remnants & ~unaccounted & ~instant),
        unaccounted=np.flatnonzero(unaccounted),
        remnants=np.flatnonzero(remnants),
        reference=np.flatnonzero(theirs & is_reference),
        declared=declarations,
        notes=np.r_[np.flatnonzero(notes), noted[noted >= 0]],
        marked=marked_ours,
    )


def parts_with_reference(timeline: Timeline, owners: Owners) -> np.ndarray:
    """Mark the joined recordings that a person has scored: they have a label, or a heading."""
    scored = ledger.parts_reached(timeline, owners.declared)
    scored[timeline.parts[owners.reference]] = True
    return scored


def prefers_reference(timeline: Timeline, owners: Owners) -> bool:
    """Tell whether the default scoring is the reference, and refuse where there is no one default."""
    if not owners.has_reference:
        return False
    theirs = parts_with_reference(timeline, owners)
    alone = [one for one in owners.headings if owners.track.family not in one.beside]
    if not all((ledger.parts_reached(timeline, [one]) & theirs).any() for one in alone):
        raise NoDefaultScoring(
            f"The Raw joins recordings whose {owners.track.task} is a person's with others where it "
            "is only the model's, so neither covers it. Choose with scorer='human' or "
            "scorer='corrected', or count each recording by itself."
        )
    return True


def tell_of_reference(owners: Owners) -> None:
    """Say that labels which nobody has declared a scoring will be used in place of ours."""
    if owners.is_reference_new:
        logger.warning(
            f"The Raw has {len(owners.reference)} label(s) of {owners.track.family} by a person, which "
            f"reports and from_annotations use by default. Ours are beside them as {BESIDE_PREFIX}...: "
            "pass scorer='corrected' for those. If the labels are only notes, rename them and score again."
        )


def note_ticks(timeline: Timeline, owners: Owners, rows: np.ndarray) -> list[Mark]:
    """Record that `rows` were there before we wrote, so that they do not pass for corrections."""
    rows = rows[~timeline.is_instant[rows]]
    times = ledger.tick_times(timeline.spans[rows]).tolist()
    codes = [owners.track.codes[name] for name in owners.track.names[rows]]
    return [ledger.tick(Verb.NOTE, code, time) for code, time in zip(codes, times, strict=True)]


def stale_declarations(timeline: Timeline, task: str, families: list[Owners]) -> np.ndarray:
    """Find the headings of a reference whose labels are all gone."""
    rows = ledger.heading_rows(timeline, task, ledger.PERSON)
    return rows[:0] if any(one.has_reference for one in families) else rows
