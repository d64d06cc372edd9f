"""Made-up breathing whose truth is known."""

from datetime import UTC, datetime, timedelta

import numpy as np
from helpers import make_raw

RATE = 25
TIMES = np.arange(1800 * RATE) / RATE
#: The onsets of a run of events, 30 an hour.
RUN = np.arange(100, 1700, 110)


def during(start, stop):
    return (TIMES >= start) & (TIMES < stop)


def breaths(drop=0.0, seconds=20, onsets=(600,), period=4):
    """Half an hour of even breaths, which lose the share `drop` for `seconds` from each onset."""
    within = np.any([during(onset, onset + seconds) for onset in onsets], axis=0)
    noise = np.random.default_rng(0).normal(0, 0.005, len(TIMES))
    return np.sin(2 * np.pi * TIMES / period) * (1 - drop * within) + noise


def saturation(fall=0, seconds=20, onsets=(600,), decimals=0):
    """SpO2 that answers each event 15 s late."""
    course = [
        np.interp(TIMES - onset - 15, [0, seconds, seconds + 15], [0, fall, 0]) for onset in onsets
    ]
    return (96 - np.max(course, axis=0)).round(decimals)


def recording(**channels):
    return make_raw(channels, float(RATE), "misc")


def study(drop=0.0, seconds=20, fall=0, onsets=(600,), period=4, **others):
    flow, spo2 = breaths(drop, seconds, onsets, period), saturation(fall, seconds, onsets)
    return recording(**{"Airflow": flow, "SpO2": spo2} | others)


def aged(raw, days):
    night = datetime(2020, 1, 1, 23, tzinfo=UTC)
    raw.info["subject_info"] = {"birthday": (night - timedelta(days)).date()}
    return raw.set_meas_date(night)


def types(breathing):
    return [kind for kind in breathing.events["type"] if kind != "Desaturation"]
