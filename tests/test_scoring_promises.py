"""Any sequence of what people do to a scored Raw, against a plain model of what it must then hold."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import mne
import numpy as np
import pytest
from helpers import rows_of, stage_prefixes, stage_row, through
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from mne_sleepstage import Breathing, Staging, simulate_night

STAGES = ["W", "N1", "N2", "N3", "R"]
EVENTS = ["Obstructive apnea", "Central apnea", "Mixed apnea", "Apnea", "Hypopnea"]
NOTES = ["N2", "R", "Sleep stage W", "Apnea", "Biocal: simulate apnea", "Stage change", "Apnea?"]
#: How far exports may move a time.
SLACK = 0.1
somewhere = st.floats(0, 0.999)


@dataclass(frozen=True)
class Label:
    start: float
    stop: float
    name: str
    #: Whether it is a person's decision, which scoring again must keep.
    decided: bool = False
    edited: bool = False
    #: Whether it has been changed since the package last wrote.
    pending: bool = False
    #: Where the ledger has its tick, from its start.
    tick: float | None = None

    def shares_half(self, other):
        shared = min(self.stop, other.stop) - max(self.start, other.start)
        return shared >= min(self.stop - self.start, other.stop - other.start) / 2

    @property
    def tick_time(self):
        return self.start + (0.38 * (self.stop - self.start) if self.tick is None else self.tick)

    def overlaps(self, other, margin=0):
        return self.start - margin < other.stop and other.start - margin < self.stop


def shifted(labels, by):
    return [replace(one, start=one.start + by, stop=one.stop + by) for one in labels]


def pick(items, place):
    return items[int(place * len(items))]


@cache
def recording():
    raw = simulate_night(0.75, seed=3, ahi=45).pick(["C4-M1", "Airflow", "SpO2"])
    raw["Airflow", 150000:175000] = 0
    return mne.io.RawArray(raw.get_data(tmin=900), raw.info)


def events_of(breathing):
    table = breathing.all_events[breathing.all_events["type"].isin(EVENTS)]
    rows = table[["onset", "duration", "type"]].to_numpy()
    return [Label(onset, onset + length, name) for onset, length, name in rows]


def assert_same(found, expected):
    found, expected = (sorted(side, key=lambda one: one.start) for side in (found, expected))
    assert [one.name for one in found] == [one.name for one in expected]
    times = [[(one.start, one.stop) for one in side] for side in (found, expected)]
    np.testing.assert_allclose(*times, atol=SLACK)


class Review(RuleBasedStateMachine):
    @initialize(dated=st.booleans())
    def open_and_score(self, dated):
        self.folder = tempfile.TemporaryDirectory()
        self.raw = recording().copy()
        if not dated:
            self.raw.set_meas_date(None)
        self.epochs, self.events, self.deleted, self.airflow = [], [], [], []
        self.their_epochs, self.their_events = [], []
        self.accepted, self.prefix, self.notes, self.joins = False, "", 0, []
        self.has_extras = True
        self.stage()
        self.score_breathing()

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    @property
    def seconds(self):
        return self.raw.n_times / self.raw.info["sfreq"]

    @property
    def is_settled(self):
        """Whether it is clear whose a new label is: not while ours and a reference look alike."""
        return bool(self.prefix) == bool(self.their_epochs)

    def add(self, start, length, text):
        self.raw.annotations.append(self.raw.first_time + start, length, text)

    def event_row(self, event):
        rows = rows_of(self.raw, self.prefix + event.name)
        near = np.abs(self.raw.annotations.onset[rows] - self.raw.first_time - event.start) < SLACK
        near &= self.raw.annotations.duration[rows] > 1
        return rows[near][0] if near.any() else None

    def is_clear(self, label, margin=1):
        """Tell whether a label keeps off the ends and joins of the recording."""
        edges = [0, *self.joins, self.seconds - 1]
        return not any(label.start - margin < edge < label.stop + margin for edge in edges)

    # Scoring

    def stage(self):
        found = self.raw.sleep.stage()
        first = found.onsets[0]
        model = self.raw.sleep.stage(tmin=first, annotate=False).stages.tolist()
        earlier, self.epochs = self.epochs, []
        for onset, stage in zip(found.onsets, [*model, "?"], strict=False):
            was = [one for one in earlier if one.start <= onset + 15][-1:]
            was = [one for one in was if one.decided and onset + 15 < one.stop]
            kept = was[0] if was else Label(0, 0, stage)
            edited = kept.edited
            self.epochs.append(Label(onset, onset + 30, kept.name, kept.decided, edited))
        decided = sum(one.decided for one in earlier)
        assert sum(one.decided for one in self.epochs) >= decided - len(self.joins)

    def settle_events(self):
        """An event that has lost both its tick and its extras is kept like a person's."""
        for index, one in enumerate(self.events):
            lost = not self.has_extras and not one.start <= one.tick_time <= one.stop
            doubtful = lost and self.event_row(one) is not None
            kept = {"decided": True, "edited": True} if doubtful else {}
            self.events[index] = replace(one, pending=False, tick=None, **kept)
        self.has_extras = True

    def score_breathing(self):
        self.settle_events()
        model = self.raw.sleep.apnea(annotate=False)
        self.raw.sleep.apnea()
        if self.accepted:
            return
        self.airflow = [Label(*span, "") for span in model.findings.spans["airflow"]]
        kept = [one for one in self.events if one.decided]
        self.events = kept + [
            one
            for one in events_of(model)
            if not any(map(one.shares_half, kept))
            and not any(one.start <= gone.tick_time <= one.stop for gone in self.deleted)
        ]

    @precondition(lambda self: self.is_settled or not self.joins)
    @rule()
    def score_again(self):
        self.stage()
        self.score_breathing()
        self.prefix = "auto/" * bool(self.their_epochs)

    @rule(only_checked=st.booleans())
    def accept(self, only_checked):
        self.settle_events()
        self.raw.sleep.accept(only_checked=only_checked)
        self.prefix = "auto/" * bool(self.their_epochs)
        whole = not only_checked and not self.their_epochs
        self.accepted |= whole
        self.epochs = [
            replace(one, decided=one.decided or whole, pending=False) for one in self.epochs
        ]
        labels = self.raw.annotations.duration > 1
        ours = [
            text.startswith(f"{self.prefix}Sleep stage")
            for text in self.raw.annotations.description
        ]
        assert (labels & ours).sum() == len(self.epochs)

    # Somebody else's labels

    @precondition(lambda self: self.notes < 4)
    @rule(text=st.sampled_from(NOTES), place=somewhere)
    def add_note(self, text, place):
        if not self.their_epochs or text != "Apnea":  # among a scorer's events, it would be one
            self.add(2 + place * (self.seconds - 5), 0, text)
            self.notes += 1

    @precondition(lambda self: not self.their_epochs and not self.joins and not self.notes)
    @rule(seed=st.integers(0, 9))
    def add_reference(self, seed):
        names = np.random.default_rng(seed).choice(STAGES, len(self.epochs) - 1)
        self.their_epochs = [
            Label(one.start, one.stop, name) for one, name in zip(self.epochs, names, strict=False)
        ]
        self.their_events = [
            Label(at, at + 11, "Hypopnea") for at in np.arange(7, self.seconds - 20, 77)
        ]
        events = mne.Annotations([one.start for one in self.their_events], 11, "Hypopnea")
        scoring = Staging(names, [one.start for one in self.their_epochs], events=events)
        theirs = scoring.to_annotations()
        self.raw.annotations.append(
            theirs.onset + self.raw.first_time,
            theirs.duration,
            theirs.description,
            extras=theirs.extras,
        )

    # Corrections

    @precondition(lambda self: self.is_settled)
    @rule(
        how=st.sampled_from(["draw", "rename", "delete", "agree"]),
        place=somewhere,
        stage=st.sampled_from(STAGES),
    )
    def edit_stage(self, how, place, stage):
        epoch = pick(self.epochs, place)
        if epoch.pending or not self.is_clear(epoch, -SLACK):
            return
        if how == "draw":
            self.add(epoch.start + 1.5, 26, f"{self.prefix}Sleep stage {stage}")
        elif how == "agree":
            self.add(epoch.start + 8, 10, "Stage checked")
            stage = epoch.name
        elif epoch.name in (stage, "?"):
            return
        elif how == "rename":
            row = stage_row(self.raw, epoch.start, self.prefix)
            self.raw.annotations.description[row] = f"{self.prefix}Sleep stage {stage}"
        else:
            self.raw.annotations.delete(stage_row(self.raw, epoch.start, self.prefix))
            stage = "?"
        edited = epoch.edited or stage != epoch.name
        self.epochs[self.epochs.index(epoch)] = Label(
            epoch.start, epoch.stop, stage, True, edited, True
        )

    @precondition(lambda self: self.is_settled and not self.joins)
    @rule(count=st.integers(2, 12), at_end=st.booleans(), stage=st.sampled_from(STAGES))
    def draw_over_an_end(self, count, at_end, stage):
        run = slice(-count, None) if at_end else slice(count)
        epochs = self.epochs[run]
        if not any(one.pending for one in epochs):
            stop = min(epochs[-1].stop, self.seconds)
            self.add(epochs[0].start, stop - epochs[0].start, f"{self.prefix}Sleep stage {stage}")
            self.epochs[run] = [
                Label(one.start, one.stop, stage, True, one.edited or one.name != stage, True)
                for one in epochs
            ]

    @precondition(lambda self: self.is_settled)
    @rule(places=st.lists(somewhere, min_size=1, max_size=30), name=st.sampled_from(EVENTS))
    def add_events(self, places, name):
        for start in (round(place * self.seconds, 1) for place in places):
            new = Label(start, start + 10, name, True, True, True)
            if self.is_clear(new) and not any(
                new.overlaps(one, 6) for one in self.events + self.deleted
            ):
                self.add(start, 10, self.prefix + name)
                self.events.append(new)

    @precondition(lambda self: self.is_settled and self.events)
    @rule(
        how=st.sampled_from(["move", "rename", "delete", "draw"]),
        places=st.lists(somewhere, min_size=1, max_size=8),
    )
    def edit_events(self, how, places):
        for place in places:
            event = pick(self.events, place) if self.events else None
            if event is None or event.pending or not self.is_clear(event, 4):
                continue
            if (row := self.event_row(event)) is None:  # it lies in wake, and has no label
                continue
            other = "Apnea" if event.name == "Hypopnea" else "Hypopnea"
            new = replace(event, name=other, decided=True, edited=True, pending=True, tick=None)
            if how == "move":
                self.raw.annotations.onset[row] += 2
                new = replace(shifted([new], 2)[0], name=event.name)
            elif how == "rename":
                self.raw.annotations.description[row] = self.prefix + other
            elif how == "draw":
                self.add(event.start + 1, event.stop - event.start - 1.5, self.prefix + other)
                new = replace(new, start=event.start + 1, stop=event.stop - 0.5)
            else:
                self.raw.annotations.delete(row)
            self.events.remove(event)
            self.deleted.append(replace(event, pending=True))
            self.events += [new] * (how != "delete")

    # Changes that a scorer would not notice

    @precondition(lambda self: self.seconds > 700)
    @rule(head=st.floats(0, 250), tail=st.floats(0, 250))
    def crop(self, head, tail):
        start, stop = round(head, 2), round(self.seconds - tail, 2)
        corrections = [one for one in self.events + self.deleted if one.decided or one.pending]
        marks = corrections + [one for one in self.epochs if one.pending]
        ends = [one.start for one in self.events + self.their_events + self.airflow] + self.joins
        ends += [one.tick_time for one in self.events]
        ends += [one.stop for one in self.events + self.their_events + self.airflow]
        ends += [
            one.start + offset for one in self.epochs + self.their_epochs for offset in (0, 15)
        ]
        # What is left of a label that is cut to a sliver, or of a correction, is not laid down.
        if any(
            0 < abs(end - edge) < 1.2 or (end == edge != 0)
            for end in ends
            for edge in (start, stop)
        ):
            return
        if any(one.start < edge < one.stop for one in marks for edge in (start, stop)):
            return
        if any(0 < join - start < 100 or 0 < stop - join < 100 for join in self.joins):
            return
        self.raw.crop(start, min(stop, self.raw.times[-1]), include_tmax=stop > self.raw.times[-1])

        def whole(epochs):
            return shifted(
                [one for one in epochs if one.start >= start and one.start + 15 < stop], -start
            )

        def cut(labels):
            inside = [one for one in labels if one.stop > start and one.start < stop]
            clipped = [
                replace(
                    one,
                    start=max(one.start, start),
                    stop=min(one.stop, stop),
                    tick=one.tick_time - max(one.start, start),
                )
                for one in inside
            ]
            return shifted(clipped, -start)

        self.epochs, self.their_epochs = whole(self.epochs), whole(self.their_epochs)
        self.events, self.their_events = cut(self.events), cut(self.their_events)
        self.deleted, self.airflow = cut(self.deleted), cut(self.airflow)
        self.joins = [join - start for join in self.joins if start < join < stop]

    @precondition(lambda self: not self.joins and self.is_settled)
    @rule()
    def concatenate(self):
        length = self.seconds
        gaps = [
            length + epochs[0].start - epochs[-1].stop
            for epochs in (self.epochs, self.their_epochs)
            if epochs
        ]
        if max(gaps) > 29:  # an unscored epoch would fit in between
            return
        self.raw = mne.concatenate_raws([self.raw, self.raw.copy()])
        self.joins = [length]
        for name in ("epochs", "their_epochs", "events", "their_events", "deleted", "airflow"):
            setattr(self, name, getattr(self, name) + shifted(getattr(self, name), length))

    @rule(suffix=st.sampled_from([".fif", ".edf", ".vhdr"]))
    def save_and_open(self, suffix):
        # Without extras, corrections that were never taken in cannot be told from a later reference.
        if (
            self.is_settled
            or suffix == ".fif"
            or not any(one.pending for one in self.epochs + self.events + self.deleted)
        ):
            self.has_extras &= suffix == ".fif"
            self.raw = through(self.raw, suffix, Path(self.folder.name))

    # What must hold

    @invariant()
    def ours_are_the_models_with_every_correction(self):
        staging = Staging.from_annotations(self.raw, scorer="corrected")
        found = [
            Label(onset, onset + 30, name)
            for onset, name in zip(staging.onsets, staging.stages, strict=True)
        ]
        assert_same(found, self.epochs)
        assert staging.model == "adult"
        assert staging.edited.tolist() == [one.edited for one in self.epochs]
        assert staging.checked.tolist() == [one.decided for one in self.epochs]

        breathing = Breathing.from_annotations(self.raw, scorer="corrected")
        assert_same(events_of(breathing), self.events)
        assert (breathing.model, breathing.provenance.reviewed) == ("apnea", self.accepted)
        usable = np.diff(breathing.findings.spans["airflow"]).sum()
        assert usable == pytest.approx(sum(one.stop - one.start for one in self.airflow), abs=2.5)
        if not self.deleted and not any(one.edited for one in self.events):
            assert breathing.provenance.corrections == 0

    @invariant()
    def a_reference_is_used_alone_and_ours_never_passes_for_one(self):
        staging, breathing = (
            Staging.from_annotations(self.raw),
            Breathing.from_annotations(self.raw),
        )
        assert (staging.model is None, breathing.model is None) == (bool(self.their_epochs),) * 2
        if self.their_epochs:
            found = [
                Label(onset, onset + 30, name)
                for onset, name in zip(staging.onsets, staging.stages, strict=True)
            ]
            assert_same(found, self.their_epochs)
            assert_same(events_of(breathing), self.their_events)
        elif not any(one.decided and one.name != "?" for one in self.epochs):
            with pytest.raises(ValueError, match="no sleep stages by a person"):
                Staging.from_annotations(self.raw, scorer="human")
            assert set(stage_prefixes(self.raw)) == {""}


TestReview = Review.TestCase
TestReview.settings = settings(max_examples=20, stateful_step_count=14)
