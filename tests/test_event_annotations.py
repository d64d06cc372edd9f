import mne
import numpy as np
import pandas as pd
import pytest

from mne_sleepstage import Breathing, apnea, compare, read_hypnogram


def test_events_come_back_through_fif_with_edits(raw, true_events, tmp_path):
    found = apnea(raw.crop(30))
    raw.save(tmp_path / "night_raw.fif")
    again = mne.io.read_raw(tmp_path / "night_raw.fif")
    pd.testing.assert_frame_equal(Breathing.from_annotations(again).events, found.events)
    apnea(again)
    assert len(again.annotations) == len(raw.annotations)
    again.annotations.delete(np.flatnonzero(again.annotations.description == "Hypopnea")[:2])
    assert (
        Breathing.from_annotations(again).statistics()["hypopneas"]
        == found.statistics()["hypopneas"] - 2
    )


def test_corrections_survive_scoring_again(raw):
    first = apnea(raw)
    before, asleep = first.statistics(), first.staging.onsets[first.staging.stages == "N3"]
    quiet_time = max(asleep, key=lambda time: (first.events["onset"] - time).abs().min())
    raw.annotations.description[np.argmax(raw.annotations.description == "Hypopnea")] = (
        "Central apnea"
    )
    raw.annotations.append(quiet_time, 15, "Obstructive apnea")
    for _ in range(3):
        found = Breathing.from_annotations(raw).statistics()
        assert (found["apneas"], found["hypopneas"]) == (
            before["apneas"] + 2,
            before["hypopneas"] - 1,
        )
        apnea(raw)


def test_a_scorers_events_stay_beside_ours(raw, true_events):
    apnea(raw.set_annotations(true_events.to_annotations()))
    assert "auto/Hypopnea" in raw.annotations.description
    theirs, ours = (Breathing.from_annotations(raw, scorer=scorer) for scorer in (None, "model"))
    assert (theirs.model, len(theirs.events), ours.model) == (
        None,
        len(true_events.events),
        "apnea",
    )
    assert compare(theirs, ours).f1 > 0.95


@pytest.mark.filterwarnings("ignore")
def test_results_survive_csv_and_mne_bids(raw, tmp_path):
    from mne_bids import BIDSPath, read_raw_bids, write_raw_bids

    expected = apnea(raw.crop(0, 3600, include_tmax=False)).statistics()
    raw.annotations.save(tmp_path / "night.csv")
    assert len(read_hypnogram(tmp_path / "night.csv")) == 120
    path = BIDSPath("01", task="sleep", datatype="eeg", root=tmp_path)
    write_raw_bids(raw, path, format="BrainVision", allow_preload=True)
    for again in (
        raw.copy().set_annotations(mne.read_annotations(tmp_path / "night.csv")),
        read_raw_bids(path),
    ):
        assert Breathing.from_annotations(again).statistics() == pytest.approx(
            expected, nan_ok=True
        )
