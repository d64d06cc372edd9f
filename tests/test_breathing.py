from datetime import date

import mne
import numpy as np
import pandas as pd
import pytest
from helpers import changed, make_raw, write_edf

from mne_sleepstage import Breathing, Staging, apnea, compare, simulate_night
from mne_sleepstage.evaluation.event_agreement import match_events
from mne_sleepstage.evaluation.metrics import auc
from mne_sleepstage.results.events import event_spans
from mne_sleepstage.simulation.respiration import FAULTS

TIMES = np.arange(1800 * 25) / 25


def during(start, stop):
    return (TIMES >= start) & (TIMES < stop)


def study(drop=0.0, seconds=20, fall=0, **others):
    """Half an hour of even breathing, with one drop at 600 s and a desaturation after it."""
    flow = np.sin(TIMES * np.pi / 2) * (1 - drop * during(600, 600 + seconds))
    noise = np.random.default_rng(0).normal(0, 0.005, len(TIMES))
    spo2 = (96 - np.interp(TIMES, [615, 615 + seconds, 630 + seconds], [0, fall, 0])).round()
    return make_raw({"Airflow": flow + noise, "SpO2": spo2, **others}, 25.0, "misc")


def types(breathing):
    return [kind for kind in breathing.events["type"] if kind != "Desaturation"]


@pytest.mark.parametrize(
    ("drop", "seconds", "fall", "expected"),
    [
        (0.95, 12, 0, ["Apnea"]),
        (1.0, 10, 0, ["Apnea"]),
        (1.0, 8, 4, []),
        (0.8, 20, 4, ["Hypopnea"]),
        (0.4, 12, 3, ["Hypopnea"]),
        (0.5, 20, 2, []),
        (0.2, 20, 5, []),
        (1.0, 90, 15, ["Apnea"]),
    ],
)
def test_the_manuals_thresholds(drop, seconds, fall, expected):
    found = apnea(study(drop, seconds, fall))
    assert types(found) == expected
    if expected:
        event = found.events.iloc[0]
        assert (event["onset"], event["duration"]) == pytest.approx((600, seconds), abs=1.5)
        assert (event["flow_drop"], event["desaturation"]) == pytest.approx(
            (100 * drop, fall), abs=5
        )
        assert (found.ahi, found.basis[:3]) == (2, "REI")


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("absent", "kind"), [(0, "Obstructive"), (12, "Mixed"), (24, "Central")])
def test_belts_give_the_type(absent, kind, sign):
    effort = np.cos(TIMES * np.pi / 2) * (1 - 0.97 * during(600, 600 + absent))
    raw = study(0.97, 24, 4, Thorax=effort * (1 - 1.6 * during(600, 624)), Abdomen=sign * effort)
    assert types(apnea(raw)) == [f"{kind} apnea"]


def test_what_confirms_a_hypopnea():
    raw = study(0.5, 20, 3)
    assert "desaturation only" in apnea(raw).basis
    assert types(apnea(raw, hypopnea_rule=4)) == []
    without = apnea(raw, spo2=False)
    assert (types(without), without.severity, without.basis[:11]) == ([], None, "apnea index")
    raw.annotations.append(621, 4, "Arousal (ASDA)")
    assert types(apnea(raw, spo2=False)) == ["Hypopnea"]
    assert types(apnea(raw, hypopnea_rule=4)) == []


def test_apneas_come_from_the_thermistor_and_hypopneas_from_pressure():
    pressure = study(0.97).get_data(["Airflow"])[0]
    mouth_breathing = apnea(study(0.1, 20, 4, Cannula=pressure))
    assert (types(mouth_breathing), mouth_breathing.events["sensor"][0]) == (
        ["Hypopnea"],
        "Cannula",
    )
    assert types(apnea(study(0.97, 20, 4, Cannula=pressure))) == ["Apnea"]


@pytest.mark.parametrize("dead", [0.0, np.nan, "noise"])
def test_a_dead_sensor_is_no_apnea_and_leaves_the_denominator(dead):
    raw = study(1.0)
    raw["Airflow", 900 * 25 :] = (
        np.random.default_rng(0).normal(0, 0.3, 900 * 25) if dead == "noise" else dead
    )
    found = apnea(raw)
    assert (types(found), found.ahi) == (["Apnea"], pytest.approx(4, abs=0.2))


def test_the_belts_stand_in_for_a_failed_sensor(raw, true_events):
    raw["Airflow", 300000:] = 0
    found = apnea(raw)
    assert "belts' sum" in found.basis
    assert compare(true_events, found).f1 > 0.9


@pytest.mark.parametrize(("ahi", "faults"), [(0, FAULTS), (15, ()), (80, ()), (40, FAULTS[:-1])])
def test_simulated_nights(ahi, faults):
    raw, staging, truth = simulate_night(2, seed=7, ahi=ahi, faults=faults, return_truth=True)
    found = apnea(raw.set_annotations(staging.to_annotations()), ecg=False)
    assert found.ahi == pytest.approx(truth.ahi, rel=0.08, abs=0.1)
    assert found.severity == truth.severity or ahi == 15
    if ahi:
        assert compare(truth, found).type_agreement > 0.95


def test_the_devices_apneas_are_found_in_real_cpap_flow(data):
    counts = np.zeros(4)
    for path in (data / "cpap_flow").glob("*.npz"):
        found = apnea(make_raw({"CPAP Flow": np.load(path)["flow"]}, 25.0, "misc"))
        device = pd.read_csv(path.with_name(f"{path.stem}_events.tsv"), sep="\t")
        device = device[device["label"].astype(str).str.contains("apnea")]
        matched = len(match_events(event_spans(device), event_spans(found.events), 0.2))
        counts += matched, len(device), len(found.events) - matched, found.statistics()["hours"]
    assert counts[0] / counts[1] >= 0.85
    assert counts[2] / counts[3] <= 1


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


def test_oximetry_values_ignore_dropouts():
    raw = study(1.0, 30, 10)
    raw["SpO2", 1000 * 25 : 1040 * 25] = 0
    found = apnea(raw).statistics()
    assert (found["odi_3"], found["odi_4"], found["spo2_nadir_pct"]) == pytest.approx(
        (2.05, 2.05, 86), abs=0.02
    )
    assert found["time_below_90_min"] == pytest.approx(0.26, abs=0.03)
    assert found["hypoxic_burden"] == pytest.approx(10 * 45 / 2 / 60 * 2.05, rel=0.1)


@pytest.mark.parametrize("scale", [0.01, 1e-6])
def test_spo2_in_any_unit(raw, scale):
    assert apnea(changed(raw, lambda x: x * scale, ["SpO2"])).odi == apnea(raw).odi


@pytest.mark.parametrize(
    "destroy",
    [lambda raw: raw.filter(0.3, 35), lambda raw: raw.set_eeg_reference()],
    ids=["filter", "average reference"],
)
def test_destroyed_spo2_is_named(raw, tmp_path, destroy):
    edf = mne.io.read_raw(write_edf(tmp_path / "night.edf", raw), preload=True)
    with pytest.raises(ValueError, match="average reference"):
        apnea(destroy(edf))
    assert not len(edf.annotations)


def test_upsampled_spo2_does_not_ring_into_desaturations(raw, tmp_path):
    raw["SpO2", 100000:103000] = 0
    edf = mne.io.read_raw(write_edf(tmp_path / "night.edf", raw))
    edf.copy().load_data().save(tmp_path / "night_raw.fif")
    assert apnea(mne.io.read_raw(tmp_path / "night_raw.fif")).odi == pytest.approx(
        apnea(edf).odi, abs=0.6
    )


def test_spo2_alone_gives_minutes_and_an_odi_but_no_ahi(data):
    night = np.load(data / "hugcdn/D8.npz")
    raw = make_raw({"SpO2": night["spo2"]}, 5.0, "misc")
    found = apnea(raw)
    known = np.isfinite(found.minute_proba)
    assert auc(night["labels_60s"][known] > 0, found.minute_proba[known]) > 0.9
    assert (found.ahi, found.severity, found.basis[:3]) == (None, None, "ODI")
    assert found.odi > 15
    labels = {text for text in raw.annotations.description if not text.startswith("scoring: ")}
    assert labels == {"Desaturation", "Disturbed breathing"}


@pytest.mark.parametrize(("name", "scored"), [("a03", 39.1), ("c02", 0)])
def test_heartbeats_give_an_estimate_with_an_interval(data, name, scored):
    night = np.load(data / f"apnea_ecg/{name}.npz")
    found = apnea(
        make_raw({"X1": np.zeros(int(night["duration"]))}, 1.0, "misc"), beats=night["beat_times"]
    )
    assert found.basis.startswith("estimated AHI")
    assert found.ahi_interval[0] <= scored <= found.ahi_interval[1]
    assert found.events.empty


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
    raw.info["subject_info"] = {"birthday": date(2012, 1, 1)}
    with pytest.raises(ValueError, match=r"8\.0 years.*adult_rules=True"):
        apnea(raw)
    assert apnea(raw, adult_rules=True).severity == "moderate"


def test_a_night_that_a_person_scored_as_wake_has_no_index():
    found = apnea(study(1.0).set_annotations(Staging(["W"] * 60).to_annotations()))
    assert (found.ahi, found.severity, len(found.events), len(found.events_in_wake)) == (
        None,
        None,
        0,
        1,
    )
