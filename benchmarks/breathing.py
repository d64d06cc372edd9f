"""Breathing on real sensors: against experts, on lagging thermistors, and under resampling.

python benchmarks/breathing.py [experts] [thermistors] [resampling]
"""

import sys
import warnings

import mne
import numpy as np
import pandas as pd
from data import DATA
from peers import psgscoring_events

from mne_sleepstage import Breathing, apnea
from mne_sleepstage.core.intervals import covered, fill
from mne_sleepstage.core.rules import ADULT
from mne_sleepstage.results.events import event_spans
from mne_sleepstage.simulation.respiration import thermistor

CHANNELS = {"Airflow": "flow", "Thorax": "thorax", "Abdomen": "abdomen", "SpO2": "spo2"}
# psgscoring's filters cannot be built for 1 Hz.
PEER_RATE = 32
CPAP_RATE = 25


def as_raw(channels: dict[str, np.ndarray], sfreq: float) -> mne.io.RawArray:
    info = mne.create_info(list(channels), sfreq, "misc")
    return mne.io.RawArray(np.array(list(channels.values()), float), info)


def respiratory(breathing: Breathing) -> pd.DataFrame:
    return breathing.events[breathing.events["type"] != "Desaturation"]


def experts() -> None:
    """Score the six nights of Apnea-ECG that have airflow. A minute counts if an event touches it."""
    lines = (DATA / "apnea_ecg/additional-information.txt").read_text().splitlines()
    listed = {row[0]: row for row in map(str.split, lines) if row}
    rows = []
    for path in sorted((DATA / "apnea_ecg_resp").glob("*.npz")):
        night = np.load(path)
        raw = as_raw({name: night[key] for name, key in CHANNELS.items()}, 1)
        upsampled, seconds = raw.copy().resample(PEER_RATE), int(raw.n_times)
        theirs = psgscoring_events(upsampled.copy(), ["N2"] * (seconds // 30))
        scorings = {
            "ours": apnea(raw),
            "ours, upsampled": apnea(upsampled),
            "psgscoring, upsampled": Breathing(
                theirs, Breathing.annotated_findings(seconds, np.array([[0, seconds]]))
            ),
        }
        labels, expert = night["labels_60s"] > 0, listed[path.stem]
        starts = 60.0 * np.arange(len(labels))
        for scorer, found in scorings.items():
            disturbed = covered(event_spans(respiratory(found)), starts, starts + 60) > 0
            rows.append(
                {
                    "night": path.stem,
                    "scorer": scorer,
                    "expert": float(expert[7]),
                    "ahi": found.ahi,
                    "expert apneas": float(expert[5]),
                    "apneas": found.statistics()["apnea_index"],
                    "same severity": found.severity == ADULT.severity(float(expert[7])),
                    "minutes": len(labels),
                    "right": (disturbed == labels).sum(),
                }
            )
    table = pd.DataFrame(rows)
    for expert, value in ("expert", "ahi"), ("expert apneas", "apneas"):
        print(table.pivot(index=["night", expert], columns="scorer", values=value).round(1), "\n")
    by_scorer = table.assign(error=(table["ahi"] - table["expert"]).abs()).groupby("scorer")
    summary = {
        "mean absolute error": by_scorer["error"].mean(),
        "same severity": by_scorer["same severity"].sum(),
        "minutes right": by_scorer["right"].sum() / by_scorer["minutes"].sum(),
    }
    print(pd.DataFrame(summary).round(3))


def thermistors() -> None:
    """Put events into an hour of each real CPAP flow, and count them through a modelled sensor.

    The events and the sensor are made up, so this shows robustness and is no accuracy.
    """
    hour = slice(3600 * CPAP_RATE, 7200 * CPAP_RATE)
    flows = [np.load(path)["flow"][hour] for path in sorted((DATA / "cpap_flow").glob("*.npz"))]
    flows = [flow for flow in flows if len(flow) == 3600 * CPAP_RATE and np.isfinite(flow).all()]
    times, onsets = np.arange(3600 * CPAP_RATE) / CPAP_RATE, np.arange(200, 3400, 71.3)
    events = {"apneas of 12 s": (12, 0.02), "of 20 s": (20, 0.02)}
    events |= {"hypopneas of 13 s": (13, 0.45), "hypopneas of 20 s": (20, 0.45)}
    shares = {}
    for name, (seconds, left) in events.items():
        spans = np.column_stack([onsets, onsets + seconds])
        knots = (onsets[:, None] + [20, seconds + 20, seconds + 30]).ravel()
        spo2 = (96 - np.interp(times, knots, np.tile([0, 5, 0], len(onsets)))).round()
        spoilt = [flow * np.where(fill(spans * CPAP_RATE, len(flow)), left, 1) for flow in flows]

        def index(signals: list[np.ndarray], label: str, spo2: np.ndarray = spo2) -> float:
            return sum(apnea(as_raw({label: one, "SpO2": spo2}, CPAP_RATE)).ahi for one in signals)

        direct = index(spoilt, "CPAP Flow")
        shares[name] = {
            (lag, high_pass): index(
                [thermistor(one, CPAP_RATE, lag, high_pass) for one in spoilt], "Thermistor"
            )
            / direct
            for lag in (1, 2, 3)
            for high_pass in (0, 0.03, 0.1)
        }
    print(f"The index by lag and high-pass, as a share of the flow's own, in {len(flows)} nights")
    print(pd.DataFrame(shares).round(2))


def resampling() -> None:
    """Compare the ODI of each HuGCDN night at its stored 5 Hz and at other rates."""
    odis = {}
    for path in sorted((DATA / "hugcdn").glob("*.npz")):
        raw = as_raw({"SpO2": np.nan_to_num(np.load(path)["spo2"])}, 5)
        odis[path.stem] = {
            rate: apnea(raw.copy().resample(rate)).odi for rate in (5, 1, 2, 8, 25, 100, 128)
        }
    table = pd.DataFrame(odis).T
    stored = table.pop(5)
    moved = table.sub(stored, axis=0).abs()
    shares = moved.div(stored, axis=0)
    summary = {
        f"nights of {len(table)} within 5 %": (shares <= 0.05).sum(),
        "largest share from an ODI of 5": shares[stored >= 5].max(),
        "largest change below that": moved[stored < 5].max(),
    }
    print(pd.DataFrame(summary).round(3).to_string())
    print(table.assign(stored=stored).loc[["D29", "D3", "D23"]].round(1))


if __name__ == "__main__":
    mne.set_log_level("error")
    warnings.simplefilter("ignore")
    for benchmark in experts, thermistors, resampling:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
