"""Whole nights: what the indices count, and over which time."""

import numpy as np
import pytest
from breathing_helpers import RUN, during, study, types
from helpers import make_raw, through

from mne_sleepstage import Breathing, Staging, apnea, compare, simulate_night
from mne_sleepstage.simulation.respiration import FAULTS


def test_what_confirms_a_hypopnea():
    raw = study(0.5, 20, 3)
    assert "desaturation only" in apnea(raw).basis
    assert types(apnea(raw, hypopnea_rule=4)) == []
    without = apnea(raw, spo2=False)
    assert (types(without), without.severity, without.basis[:11]) == ([], None, "apnea index")
    raw.annotations.append(621, 4, "Arousal (ASDA)")
    assert types(apnea(raw, spo2=False)) == ["Hypopnea"]
    assert types(apnea(raw, hypopnea_rule=4)) == []


@pytest.mark.parametrize(("ahi", "faults"), [(0, FAULTS), (15, ()), (80, ()), (40, FAULTS[:-1])])
def test_simulated_nights(ahi, faults):
    raw, staging, truth = simulate_night(2, seed=7, ahi=ahi, faults=faults, return_truth=True)
    found = apnea(raw.set_annotations(staging.to_annotations()), ecg=False)
    assert found.ahi == pytest.approx(truth.ahi, rel=0.08, abs=0.1)
    assert found.severity == truth.severity or ahi == 15
    if ahi:
        assert compare(truth, found).type_agreement > 0.95


def test_indices_follow_a_persons_stages_and_the_position():
    raw = study(1.0, 20, 5, Position=1.0 + during(0, 900))
    raw.set_annotations(Staging(["R"] * 30 + ["N2"] * 15 + ["W"] * 15).to_annotations())
    found = apnea(raw).statistics()
    expected = {
        "ahi": 8 / 3,
        "ahi_rem": 4,
        "ahi_nrem": 0,
        "ahi_position_2": 4,
        "ahi_position_1": 0,
        "index_name": "AHI",
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    raw.annotations.description[raw.annotations.description == "Sleep stage R"] = "Sleep stage W"
    assert Breathing.from_annotations(raw).ahi == apnea(raw).ahi == 0


@pytest.mark.parametrize("stage", ["W", "?"])
def test_only_sleep_counts(stage):
    raw = study(1.0, 20, 4, (300, 1200))
    found = apnea(raw.set_annotations(Staging(["N2"] * 30 + [stage] * 30).to_annotations()))
    assert (types(found), found.statistics()["hours"]) == (["Apnea"], 0.25)


@pytest.mark.parametrize("start", [0, 300])
def test_bad_spans_leave_the_events_and_the_time(start):
    raw = study(1.0, 20, 4, (600, 900))
    raw.annotations.append(560, 120, "BAD_movement")
    found = apnea(raw.crop(start))
    assert found.events["onset"][0] == pytest.approx(900 - start, abs=1)
    assert found.statistics()["hours"] == pytest.approx((1680 - start) / 3600, abs=0.003)


def test_lights_bound_the_index_without_stages(tmp_path):
    raw = study(1.0, 20, 4, RUN[:10])
    assert apnea(raw).ahi == 20
    raw.annotations.append([290, 1190], 0, ["Lights off", "Lights on"])
    recounted = Breathing.from_annotations(raw)
    rescored = apnea(raw)
    exported = Breathing.from_annotations(through(raw, ".edf", tmp_path))
    for found in recounted, rescored, exported:
        assert (found.ahi, found.odi, found.statistics()["hours"]) == (32, 32, 0.25)
    raw.annotations.delete(np.flatnonzero(raw.annotations.description == "Lights off"))
    assert Breathing.from_annotations(raw).statistics()["apneas"] == 10


def test_lights_bound_a_persons_index_too():
    raw = study()
    raw.annotations.append([100, 900, 1000], [15, 0, 15], ["Hypopnea", "Lights off", "Hypopnea"])
    assert Breathing.from_annotations(raw).ahi == 4


def beats_of(data, name):
    night = np.load(data / f"apnea_ecg/{name}.npz")
    return night["beat_times"], int(night["duration"]) // 30 * 30


def without_signals(seconds):
    return make_raw({"X1": np.zeros(seconds)}, 1.0, "misc")


@pytest.mark.parametrize(
    ("name", "scored", "severity"), [("a01", 69.6, "severe"), ("a03", 39.1, None), ("c02", 0, None)]
)
def test_heartbeats_give_a_severity_only_if_their_interval_does(data, name, scored, severity):
    beats, seconds = beats_of(data, name)
    found = apnea(without_signals(seconds), beats=beats)
    assert found.basis.startswith("estimated AHI")
    assert found.ahi_interval[0] <= scored <= found.ahi_interval[1]
    assert (found.severity, found.events.empty) == (severity, True)


def test_heartbeats_count_over_sleep(data, tmp_path):
    (sick, asleep), (well, awake) = beats_of(data, "a04"), beats_of(data, "c02")
    alone = apnea(without_signals(asleep), beats=sick).statistics()
    day = without_signals(asleep + awake)
    stages = np.repeat(["N2", "W"], [asleep // 30, awake // 30])
    day.set_annotations(Staging(stages).to_annotations())
    found = apnea(day, beats=np.r_[sick[sick < asleep], asleep + well]).statistics()
    exported = Breathing.from_annotations(through(day, ".edf", tmp_path)).statistics()
    for key in "ahi", "ahi_low", "disturbed_minutes_per_hour":
        assert found[key] == exported[key] == pytest.approx(alone[key], rel=0.03)
    assert "over sleep" in exported["basis"]
    day.annotations.description[
        np.flatnonzero(day.annotations.description == "Sleep stage N2")[60:]
    ] = "Sleep stage W"
    assert Breathing.from_annotations(day).ahi is None


def test_an_ecg_is_enough_but_noise_is_not(raw):
    assert np.isfinite(apnea(raw.pick("ECG")).minute_proba).sum() == 120
    for samples in np.zeros(360000), np.random.default_rng(0).normal(size=360000):
        with pytest.raises(ValueError, match="no usable signal"):
            apnea(make_raw({"ECG": samples}))
    with pytest.raises(ValueError, match="seconds from the first sample"):
        apnea(raw, beats=np.arange(0, 700000, 100))


def test_errors_say_what_to_pass(raw):
    with pytest.raises(ValueError, match=r"'C4-M1'.*airflow="):
        apnea(raw.copy().pick("C4-M1"))


def test_a_night_that_a_person_scored_as_wake_has_no_index():
    found = apnea(study(1.0).set_annotations(Staging(["W"] * 60).to_annotations()))
    assert (found.ahi, found.severity, len(found.events), len(found.events_in_wake)) == (
        None,
        None,
        0,
        1,
    )
