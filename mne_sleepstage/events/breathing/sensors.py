"""Choose and read the channels of a breathing study."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from mne.io import BaseRaw

from ...core.timeline import Timeline
from ...core.vocabulary import AROUSAL, event_of
from ...signals.channels import Pick, picked_names, unknown_channel
from ...signals.checks import refuse_shared_average
from ...signals.edf import recorded_rate
from .oximetry import find_desaturations
from .reductions import BELT_SUM, Flow, measure_flow
from .traces import read_spo2, read_traces, whole_seconds

_AIRFLOW = ("airflow_pap", "airflow_thermal", "airflow_pressure")
# The slowest sampling, in Hz, that carries each signal.
_MIN_RATE = {"airflow": 2, "thorax": 2, "abdomen": 2, "spo2": 0.2, "ecg": 64, "position": 0}


@dataclass(frozen=True)
class Sensors:
    """The breathing signals of a recording, as far as they work."""

    seconds: int
    flow: Flow | None
    spo2: np.ndarray | None
    desaturations: pd.DataFrame
    arousals: np.ndarray
    snore: list[str]
    channels: dict[str, list[str]]


def choose_channels(
    raw: BaseRaw, found: Mapping[str, list[str]], picks: Mapping[str, Pick]
) -> dict[str, list[str]]:
    """Give the channels that the caller named, or else those found, for each argument."""
    chosen = {}
    for argument, pick in picks.items():
        if pick is None:
            roles = _AIRFLOW if argument == "airflow" else (argument,)
            names = [name for role in roles for name in found[role] if name not in raw.info["bads"]]
        else:
            names = picked_names(pick, argument)
        if unknown := [name for name in names if name not in raw.ch_names]:
            raise unknown_channel(raw, unknown[0], argument)
        chosen[argument] = [
            name for name in names if recorded_rate(raw, name) >= _MIN_RATE[argument]
        ]
        if pick is not None and (slow := [name for name in names if name not in chosen[argument]]):
            raise ValueError(
                f"{argument}={slow[0]!r} is sampled at {recorded_rate(raw, slow[0]):g} Hz, and at "
                f"least {_MIN_RATE[argument]:g} Hz is needed. Pass another channel, or False."
            )
    return chosen


def read_sensors(
    raw: BaseRaw,
    found: Mapping[str, list[str]],
    chosen: Mapping[str, list[str]],
    *,
    with_events: bool = True,
) -> Sensors:
    refuse_shared_average(
        raw, [name for names in chosen.values() for name in names if name not in found["ecg"]]
    )
    known = {name: role for role in _AIRFLOW for name in found[role]}
    roles = {name: known.get(name, "airflow_thermal") for name in chosen["airflow"]}
    roles |= {name: role for role in ("thorax", "abdomen") for name in chosen[role]}
    flow = measure_flow(read_traces(raw, roles)) if roles and with_events else None
    if flow and not (flow.for_apnea >= 0).any():
        flow = None
    channels: dict[str, list[str]] = {}
    for trace in [one.trace for one in flow.sensors + flow.belts] if flow else []:
        if trace.role != BELT_SUM:
            channels.setdefault("airflow" if trace.role in _AIRFLOW else trace.role, []).append(
                trace.name
            )

    oximeters = {name: read_spo2(raw, name) for name in chosen["spo2"]}
    working = {
        name: count for name, values in oximeters.items() if (count := np.isfinite(values).sum())
    }
    spo2 = None
    if working:
        channels["spo2"] = [max(working, key=working.__getitem__)]
        spo2 = oximeters[channels["spo2"][0]]
    desaturations = find_desaturations(np.empty(0) if spo2 is None else spo2)
    timeline = Timeline.from_raw(raw)
    arousals = np.sort(timeline.starts[timeline.translated(event_of) == AROUSAL])
    snore = [name for name in found["snore"] if name not in raw.info["bads"]]
    return Sensors(whole_seconds(raw), flow, spo2, desaturations, arousals, snore, channels)
