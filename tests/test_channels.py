import json
import re

import edfio
import mne
import numpy as np
import pytest
from helpers import make_raw, same

from mne_sleepstage import find_channels
from mne_sleepstage.signals.montage import candidate_leads


def montage(names, types="eeg"):
    return make_raw(dict.fromkeys(names, np.zeros(4)), 256.0, types)


def roles(raw):
    return {name: role for role, names in find_channels(raw).items() for name in names}


def leads(raw):
    return {
        role: [lead.name for lead in own]
        for role, own in candidate_leads(raw, find_channels(raw)).items()
    }


def test_roles_of_real_montages(data):
    wrong, count = [], 0
    for source in json.loads((data.parent / "reference/channel_names.json").read_text()):
        found = roles(montage(source["channels"]))
        for name, role in source["channels"].items():
            role = "other" if re.fullmatch(r"(X|DC)\d", name) else role
            role = "airflow_pap" if name in ("MaskFlow", "C-Flow", "FlowPAP") else role
            wrong += [name] * (found.get(name, "other") != role)
            count += 1
    assert len(wrong) <= 0.02 * count, wrong


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (
            "eeg",
            ["C4..", "PSG_C4", "EEG C3-A2", "eeg_f4_m1", "Fp1 - Ref", "C3:M2", "EEG Cz-AVG", "T7"],
        ),
        ("eog", ["LEOG", "REOG", "EOG Left", "HEOG", "E2:M1", "L-EOG", "EOG gauche"]),
        ("emg_chin", ["Submental", "EMG Menton", "Kinn", "ChinEMG", "Chin 1-Chin 2"]),
        ("emg_leg", ["EMG Tib L", "Leg/L", "LAT", "R-Leg", "EMG jambe G", "PLMl"]),
        ("spo2", ["SpO₂", "Sp02", "O2 Sat", "Sat", "SaO2 finger", "Sättigung"]),
        ("thorax", ["RIP Thorax", "Thor Effort", "Chest belt", "THO"]),
        ("abdomen", ["RIP Abdomen", "Abdo Effort", "Bauch", "ABDM"]),
        ("airflow_pressure", ["Nasal Pres", "PFlow", "Cannula", "NasalPressure", "Flow_Pres"]),
        ("airflow_thermal", ["Thermocouple", "TFlow", "Flow Th", "Oronasal"]),
        ("airflow_pap", ["CPAP Flow", "PAP flow", "CFLOW", "Mask Flow"]),
        (
            None,
            [
                "CPAP Pressure",
                "Mask Pres",
                "F3 Imp",
                "SpO2 Status",
                "Snore Index",
                "HeartRate",
                "X1",
                "DC8",
            ],
        ),
    ],
)
def test_roles_of_other_spellings(role, names):
    for name in names:
        assert roles(montage([name, "O2-M1"])).get(name) == role, name


def test_the_rest_of_the_montage_and_the_types_decide():
    assert roles(montage(["Flow"]))["Flow"] == "airflow_thermal"
    assert roles(montage(["Flow", "Therm"]))["Flow"] == "airflow_pressure"
    assert roles(montage(["Flow", "Pressure", "Leak"])) == {"Flow": "airflow_pap"}
    assert roles(montage([f"E{n}" for n in range(1, 129)]))["E1"] == "eeg"
    assert roles(montage(["a", "b", "c"], ["eeg", "eog", "emg"])) == {
        "a": "eeg",
        "b": "eog",
        "c": "emg_chin",
    }


@pytest.mark.filterwarnings("ignore:Channel names are not unique")
def test_the_transducer_field_tells_equal_labels_apart(tmp_path):
    sensors = ("Thermistor", "Pressure", "Therapy device")
    signals = [
        edfio.EdfSignal(np.arange(10.0), 10, label="Flow Patient", transducer_type=one)
        for one in sensors
    ]
    edfio.Edf(signals).write(tmp_path / "alice.edf")
    found = roles(mne.io.read_raw(tmp_path / "alice.edf"))
    assert [found[f"Flow Patient-{n}"] for n in range(3)] == [
        "airflow_thermal",
        "airflow_pressure",
        "airflow_pap",
    ]


def test_referential_recordings_are_derived_around_bad_channels():
    raw = montage(["O1", "F4", "C3", "C4", "M1", "M2", "E2", "E1", "Chin1", "Chin2"])
    found = leads(raw)
    assert (found["eeg"][:3], found["eog"][0], found["emg"][0]) == (
        ["C4-M1", "C3-M2", "F4-M1"],
        "E1-M2",
        "Chin1-Chin2",
    )
    raw.info["bads"] = ["M1", "C3"]
    assert leads(raw)["eeg"][:2] == ["C4-M2", "F4-M2"]


@pytest.mark.parametrize(
    ("net", "first"),
    [("GSN-HydroCel-128", "E104-E57"), ("biosemi128", "B22-D32"), ("easycap-M1", "C4-TP9")],
)
def test_a_central_lead_is_found_in_a_dense_net(net, first):
    assert leads(montage(mne.channels.make_standard_montage(net).ch_names))["eeg"][0] == first


def test_a_derived_lead_scores_like_the_stored_one_and_is_logged(raw, capsys):
    eeg, common = raw.get_data(["C4-M1", "ECG"])
    referential = make_raw({"M1": common, "C4": eeg + common})
    with mne.use_log_level("info"):
        found = referential.sleep.stage()
    assert capsys.readouterr().out.count("Staged 240 epochs with 'adult' from EEG C4-M1") == 1
    assert same(referential.sleep.stage(eeg="C4-M1"), raw.sleep.stage(eog=False, emg=False)) == 1
    assert found.channels == {"eeg": ["C4-M1"]}


@pytest.mark.parametrize("through_fif", [False, True])
def test_an_emg_stored_at_1_hz_is_ignored(data, tmp_path, through_fif):
    raw = mne.io.read_raw(data / "formats/short_psg.edf", verbose="error")
    if through_fif:
        raw.load_data().save(tmp_path / "psg_raw.fif")
        raw = mne.io.read_raw(tmp_path / "psg_raw.fif")
    assert raw.sleep.stage().channels == {
        "eeg": ["EEG Fpz-Cz", "EEG Pz-Oz"],
        "eog": ["EOG horizontal"],
    }


def test_without_eeg_the_error_lists_the_channels(raw):
    with pytest.raises(ValueError, match=r"No EEG.*'Airflow'.*eeg="):
        raw.drop_channels("C4-M1").sleep.stage()
