from collections import Counter

import mne
import numpy as np
import pytest
import yasa
from helpers import stage_prefixes

from mne_sleepstage import Staging


@pytest.mark.parametrize("dated", [True, False])
def test_onsets_are_right_after_a_crop_and_through_fif(raw, dated, tmp_path):
    raw.pick("C4-M1").set_meas_date(raw.info["meas_date"] if dated else None)
    raw.annotations.append(100, 5, "mine")
    staging = raw.crop(45.12).sleep.stage()
    raw.save(tmp_path / "night_raw.fif")
    again = mne.io.read_raw(tmp_path / "night_raw.fif")
    read = Staging.from_annotations(again)
    np.testing.assert_allclose(read.onsets, 30 * np.arange(238), atol=0.01)
    np.testing.assert_array_equal(read.proba, staging.proba)
    assert (read.model, read.channels, read.statistics()) == (
        "adult",
        staging.channels,
        staging.statistics(),
    )
    again.sleep.stage()
    assert len(again.annotations) == len(raw.annotations)
    assert again.annotations.onset[again.annotations.description == "mine"] == pytest.approx([100])


def test_scoring_again_replaces_ours_after_a_crop_or_a_join(raw):
    raw.pick("C4-M1").sleep.stage()
    raw.crop(45, 1000)
    assert Staging.from_annotations(raw).onsets[0] == 15
    joined = mne.concatenate_raws([raw.copy(), raw.copy()])
    assert len(raw.sleep.stage()) == stage_prefixes(raw).total() == 31
    assert len(joined.sleep.stage()) == stage_prefixes(joined).total() == 63


def test_a_scorers_stages_stay_and_give_the_grid(raw, true_stages):
    theirs = Staging(true_stages.stages[:-1], 12.5 + 30 * np.arange(239))
    raw.set_annotations(theirs.to_annotations())
    for _ in range(2):
        ours = raw.sleep.stage()
        assert stage_prefixes(raw) == {"": 239, "auto/": 239}
    np.testing.assert_array_equal(ours.onsets, theirs.onsets)
    assert Staging.from_annotations(raw).model is None
    np.testing.assert_array_equal(Staging.from_annotations(raw).stages, theirs.stages)
    np.testing.assert_array_equal(Staging.from_annotations(raw, scorer="model").stages, ours.stages)


def test_annotate_false_and_failed_calls_change_nothing(raw):
    raw.sleep.stage()
    before = raw.annotations.copy()
    raw.sleep.stage(tmax=600, annotate=False)
    with pytest.raises(ValueError, match="not a channel"):
        raw.sleep.stage(eeg="Cz")
    assert raw.annotations == before


def test_everyday_markers_are_not_stages(raw):
    raw.annotations.append([10, 50, 70, 95], [0, 0, 3, 0], ["R", "1", "Artifact", "Stimulus/S  1"])
    with pytest.raises(ValueError, match="no sleep stages"):
        Staging.from_annotations(raw)
    assert raw.sleep.stage().onsets[0] == 0
    assert "auto/" not in stage_prefixes(raw)


def test_codes_on_a_raw_need_a_mapping(raw):
    raw.annotations.append([0, 30, 90], [30, 60, 30], ["0", "2", "5"])
    assert Staging.from_annotations(raw, mapping={0: "W", 2: "N2", 5: "R"}).stages.tolist() == [
        "W",
        "N2",
        "N2",
        "R",
    ]
    raw.annotations.append(120, 30, "Sleep stage X")
    with pytest.raises(ValueError, match="'Sleep stage X'"):
        Staging.from_annotations(raw)


def test_statistics_follow_their_definitions():
    stages = ["W"] * 4 + ["N1", "N2", "?", "N2", "W", "W", "N3", "R", "R", "W"]
    found = Staging(stages).statistics()
    expected = {
        "time_in_bed_min": 7,
        "total_sleep_time_min": 3,
        "sleep_latency_min": 2,
        "rem_latency_min": 3.5,
    }
    expected |= {
        "waso_min": 1.5,
        "wake_in_sleep_period_min": 1,
        "awakenings": 1,
        "unscored_min": 0.5,
    }
    expected |= {
        "sleep_efficiency_pct": 600 / 13,
        "R_pct": 100 / 3,
        "counted_from": "recording start",
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    dark = Staging(stages, lights=((60, 390),)).statistics()
    assert (dark["time_in_bed_min"], dark["sleep_latency_min"], dark["counted_from"]) == (
        5.5,
        1,
        "lights off",
    )
    assert np.isnan(Staging(["W"] * 4).statistics()["sleep_latency_min"])


@pytest.mark.parametrize("tmin", [None, 615])
def test_to_yasa_feeds_its_detectors(raw, true_stages, tmin):
    raw.pick("C4-M1").crop(0, 3600, include_tmax=False)
    hypnogram = raw.sleep.stage(tmin=tmin).to_yasa()
    for detect, stage, code in (yasa.spindles_detect, "N2", 2), (yasa.sw_detect, "N3", 3):
        found = detect(raw, hypno=hypnogram, include=code, verbose="error").summary()
        assert np.mean(true_stages.stages[(found["Start"] // 30).astype(int)] == stage) > 0.8


def test_uncertain_lists_the_errors_first_and_marks_them(real_night):
    raw, stages = real_night
    staging = raw.sleep.stage()
    for _ in range(2):
        listed = staging.uncertain(0.2, mark=raw)
    wrong = staging.stages != stages
    assert wrong[listed.index].sum() > wrong.sum() / 2
    assert Counter(raw.annotations.description)["Check stage"] == len(listed) == 164


def test_a_crop_on_the_grid_leaves_no_extra_epoch(raw, true_stages):
    change = int(np.argmax(true_stages.stages != "W"))
    raw.set_annotations(true_stages.to_annotations()).crop(30 * change, 3000, include_tmax=False)
    np.testing.assert_array_equal(
        Staging.from_annotations(raw).stages, true_stages.stages[change:100]
    )
