"""Apneas and hypopneas by the adult rules of the AASM manual."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...core.intervals import covered, fill, long_runs, runs, widen
from ...core.threads import n_threads
from ...core.vocabulary import APNEAS, HYPOPNEA
from ...results.breathing_indices import ROUNDING
from ...results.events import event_spans
from .breaths import LONGEST_EVENT, Breaths, in_phase, measure_breaths, still
from .traces import RATE, Trace

OBSTRUCTIVE, CENTRAL, MIXED, UNTYPED = APNEAS
BELT_SUM = "belt sum"
REDUCTION_COLUMNS = {
    "onset": float,
    "duration": float,
    "type": object,
    "flow_drop": float,
    "effort": float,
    "belt_correlation": float,
    "sensor": object,
}

# The manual's sensors for each kind of event, best first.
_FOR_APNEA = ("airflow_pap", "airflow_thermal", "airflow_pressure", BELT_SUM)
_FOR_HYPOPNEA = ("airflow_pap", "airflow_pressure", "airflow_thermal", BELT_SUM)
# 10 s, less what smoothing takes off the edges.
_SHORTEST = 9.5 * RATE
# A drop of 90 %, with room for the heartbeat and the noise that remain in a closed airway.
_APNEA_FLOW = 0.13
_EFFORT = 0.2

#: The seconds from an event's end to the nadir of its desaturation, as blood reaches the finger.
USUAL_NADIR = 20
# That delay at its extremes: in heart failure, and where smoothing has put the end too late.
_LATEST_NADIR, _EARLIEST_NADIR = 60, -5
# No blood reaches the probe sooner than this after an event has begun.
_CIRCULATION = 8
# A fall may have begun this long before the event, with the one before it, or this long after it.
_EARLIEST_FALL, _LATEST_FALL = 60, 35
# An event that is longer than this is no likelier to desaturate.
_FULL_EFFECT = 30
# An event that has its desaturation already counts as if it ended this much farther away.
_SECOND_FALL = 15


@dataclass(frozen=True)
class Flow:
    """What the airflow sensors show together, at `RATE`."""

    sensors: list[Breaths]
    belts: list[Breaths]
    #: The index of the sensor that scores each sample, or -1 where none works.
    for_apnea: np.ndarray
    for_hypopnea: np.ndarray
    #: With two belts, the second's wave with the sign of the first.
    abdomen: np.ndarray | None


def _choose(sensors: list[Breaths], order: tuple[str, ...], size: int) -> np.ndarray:
    choice = np.full(size, -1, np.int8)
    for index in sorted(
        range(len(sensors)), key=lambda index: order.index(sensors[index].trace.role)
    ):
        choice[(choice < 0) & sensors[index].valid] = index
    return choice


def _belt_sum(belts: list[Breaths], abdomen: np.ndarray | None) -> Breaths:
    waves = [belts[0].wave] if abdomen is None else [belts[0].wave, abdomen]
    total = sum(wave * belt.valid for wave, belt in zip(waves, belts, strict=True))
    valid = np.any([belt.valid for belt in belts], axis=0)
    return measure_breaths(Trace(BELT_SUM, BELT_SUM, np.where(valid, total, np.nan)))


def measure_flow(traces: list[Trace]) -> Flow:
    """Measure every sensor, and let the belts stand in wherever no flow sensor works."""
    with ThreadPoolExecutor(n_threads()) as pool:
        measured = [one for one in pool.map(measure_breaths, traces) if one.valid.any()]
    sensors = [one for one in measured if one.trace.role in _FOR_APNEA]
    belts = [
        max(own, key=lambda one: one.valid.sum())
        for role in ("thorax", "abdomen")
        if (own := [one for one in measured if one.trace.role == role])
    ]
    size, abdomen = len(traces[0].samples), in_phase(*belts) if len(belts) == 2 else None
    if belts and (_choose(sensors, _FOR_APNEA, size) < 0).any():
        sensors.append(_belt_sum(belts, abdomen))
    return Flow(
        sensors,
        belts,
        _choose(sensors, _FOR_APNEA, size),
        _choose(sensors, _FOR_HYPOPNEA, size),
        abdomen,
    )


def _effort(flow: Flow, start: int, stop: int) -> tuple[str, float, float]:
    """Type an apnea, and give its effort and the correlation of thorax and abdomen."""
    belts = [belt for belt in flow.belts if belt.valid[start:stop].all()]
    if not belts:
        return UNTYPED, np.nan, np.nan
    # Stay clear of the breaths before and after, which belts and flow do not time alike.
    margin = min(belts[0].period // 2 + 12, (stop - start - 1) // 2)
    effort = np.max([belt.excursion[start + margin : stop - margin] for belt in belts], axis=0)
    correlation = np.nan
    if len(belts) == 2 and flow.abdomen is not None:
        first, second = (w[start + RATE : stop - RATE] for w in (belts[0].wave, flow.abdomen))
        first, second = first - first.mean(), second - second.mean()
        correlation = first @ second / np.sqrt((first @ first) * (second @ second) + 1e-20)
    # Even weak movement is effort when chest and belly move against each other.
    present = effort > (_EFFORT / 2 if correlation < -0.6 else _EFFORT)
    if present.mean() < 0.25 and not present[-RATE:].all():
        kind = CENTRAL
    else:
        early = int(np.argmin(effort[: len(effort) // 2 + 1]))
        kind = (
            MIXED
            if not present[early] and effort[early] < 0.4 * effort[early:].max()
            else OBSTRUCTIVE
        )
    return kind, float(np.median(effort)), float(correlation)


def describe_event(
    flow: Flow, span: Sequence[int], core: Sequence[int], *, apnea: bool
) -> dict[str, Any]:
    """Measure an event that lasts the samples `span`, on its deepest part `core`."""
    kind, effort, correlation = _effort(flow, *core)
    sensor = flow.sensors[
        (flow.for_apnea if apnea else flow.for_hypopnea)[(core[0] + core[1]) // 2]
    ]
    margin = min(sensor.period // 2, (core[1] - core[0] - 1) // 2)
    drop = 100 * (1 - float(np.median(sensor.excursion[core[0] + margin : core[1] - margin])))
    timing = span[0] / RATE, (span[1] - span[0]) / RATE
    evidence = round(drop, 1), round(effort, 2), round(correlation, 2), sensor.trace.name
    return dict(
        zip(REDUCTION_COLUMNS, (*timing, kind if apnea else HYPOPNEA, *evidence), strict=True)
    )


def find_reductions(flow: Flow) -> pd.DataFrame:
    """List the apneas, and the drops of 30 % that may be hypopneas."""
    size = len(flow.for_apnea)
    reduced, absent = np.zeros(size, bool), np.zeros(size, bool)
    for index, sensor in enumerate(flow.sensors):
        reduced |= sensor.reduced & (flow.for_hypopnea == index)
        if (flow.for_apnea == index).any():
            # The manual times an apnea from the last breath's nadir, a little before flow is still.
            quiet = widen(still(sensor, _APNEA_FLOW), RATE)
            absent |= quiet & sensor.reduced & (flow.for_apnea == index)
    absent = long_runs(absent, _SHORTEST)
    lost = np.pad(flow.for_apnea < 0, 1, constant_values=True)

    rows = []
    for start, stop in runs(long_runs(reduced, _SHORTEST) | absent):
        if lost[start : stop + 2].any():
            continue  # its beginning or end was not seen
        cores = runs(absent[start:stop]) + start
        if len(cores) and reduced[start:stop].mean() < 0.5:
            continue  # another sensor shows breathing
        # Breaths between two apneas keep them apart, even if those breaths are small.
        spans = cores if len(cores) > 1 else [(start, stop)]
        for span, core in zip(spans, cores if len(cores) else spans, strict=True):
            rows.append(describe_event(flow, span, core, apnea=len(cores) > 0))
    events = pd.DataFrame(rows, columns=list(REDUCTION_COLUMNS)).astype(REDUCTION_COLUMNS)
    return events[events["flow_drop"] >= 30]


def _linked_desaturations(events: pd.DataFrame, desaturations: pd.DataFrame) -> np.ndarray:
    """Give each event its desaturation in percent. Each one belongs to at most one event."""
    starts, ends = event_spans(events).T
    # A deeper and longer event is the likelier cause, as if it ended so many seconds nearer.
    severity = (events["flow_drop"] / 100 * events["duration"].clip(upper=_FULL_EFFECT)).to_numpy()
    drops = np.zeros(len(events))
    for onset, nadir, drop in desaturations[["onset", "nadir_time", "desaturation"]].to_numpy():
        near = np.arange(*np.searchsorted(ends, [nadir - _LATEST_NADIR, nadir - _EARLIEST_NADIR]))
        had_time = starts[near] < nadir - _CIRCULATION
        fell_with_it = (onset > starts[near] - _EARLIEST_FALL) & (onset < ends[near] + _LATEST_FALL)
        near = near[had_time & fell_with_it]
        if len(near):
            mistiming = np.abs(nadir - ends[near] - USUAL_NADIR)
            already_has_one = drops[near] > 0
            best = near[np.argmin(mistiming - severity[near] + _SECOND_FALL * already_has_one)]
            drops[best] = max(drops[best], drop)
    return drops


def with_evidence(
    events: pd.DataFrame,
    spo2: np.ndarray | None,
    desaturations: pd.DataFrame,
    arousals: np.ndarray,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Add each event's desaturation and arousal, and set apart the spans that were sensor faults."""
    starts = events["onset"].to_numpy()
    ends = starts + events["duration"].to_numpy()
    drops = _linked_desaturations(events, desaturations)
    watched = np.zeros(len(events), bool)
    if spo2 is not None:
        watched = covered(runs(np.isnan(spo2)), starts, ends + 30) == 0
    aroused = np.searchsorted(arousals, ends + 6) > np.searchsorted(arousals, starts)
    events = events.assign(
        desaturation=np.where(watched | (drops > 0), drops, np.nan), arousal=aroused
    )

    apnea = (events["type"] != HYPOPNEA).to_numpy()
    # Nobody stops breathing for a minute without desaturating.
    fault = apnea & (
        (ends - starts > LONGEST_EVENT) | ((ends - starts > 60) & watched & (drops == 0))
    )
    return events[~fault], np.column_stack([starts, ends])[fault]


def confirmed(events: pd.DataFrame, rule: int) -> pd.DataFrame:
    """Keep the apneas, and the hypopneas with a desaturation of `rule` % or, by the 3 % rule, an arousal."""
    evidence = (events["desaturation"] >= rule - ROUNDING) | (events["arousal"] & (rule == 3))
    return events[(events["type"] != HYPOPNEA) | (evidence & (events["duration"] <= LONGEST_EVENT))]


def scored_spans(flow: Flow, faults: np.ndarray) -> np.ndarray:
    """Give the (start, stop) seconds in which airflow could be scored."""
    return runs((flow.for_apnea >= 0) & ~fill(faults * RATE, len(flow.for_apnea))) / RATE
