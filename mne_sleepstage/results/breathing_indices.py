"""Count events per hour of sleep, or of valid recording."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..core.intervals import covered, fill, merge, runs
from ..core.stages import UNSCORED
from ..core.vocabulary import APNEAS, DESATURATION, HYPOPNEA
from ..events.breathing.oximetry import ROUNDING
from .findings import BIN, Findings
from .sleep_statistics import Statistics, in_bed
from .staging import Staging

SEVERITIES = ("normal", "mild", "moderate", "severe")

_NREM = ("N1", "N2", "N3", "N4")
# SpO2 answers an event this many seconds late, often when the sleeper is already awake.
_LAG = 20


def severity_of(ahi: float) -> str:
    return SEVERITIES[int(np.digitize(ahi, (5, 15, 30)))]


def _seconds(spans: Iterable, findings: Findings) -> np.ndarray:
    return fill(np.round(np.array(spans, float)), int(findings.seconds))


def sleep_stages(staging: Staging | None, findings: Findings) -> np.ndarray | None:
    """Give the stage of each second, empty outside sleep; or None if no sleep is known."""
    if staging is None:
        return None
    asleep = in_bed(staging) & ~np.isin(staging.stages, ("W", UNSCORED))
    names = np.array([*np.where(asleep, staging.stages, ""), ""], "U3")
    middles = np.arange(int(findings.seconds)) + 0.5
    epochs = np.searchsorted(staging.onsets, middles) - 1
    stages = names[np.where(middles < staging.onsets[epochs] + staging.epoch_seconds, epochs, -1)]
    # A model that finds no sleep at all is more likely to have had bad EEG than a person is.
    return stages if (stages != "").any() or (not staging.model and "W" in staging.stages) else None


def placed(events: pd.DataFrame, stages: np.ndarray | None, findings: Findings) -> pd.DataFrame:
    """Add the stage and position of each event. One wholly outside sleep gets the stage ``W``."""
    starts = events["onset"].to_numpy()
    stops = starts + events["duration"].to_numpy()
    stage: np.ndarray | None = None
    if stages is not None:
        asleep = np.r_[np.flatnonzero(stages != ""), 2**40]
        earliest = starts - _LAG * (events["type"] == DESATURATION).to_numpy()
        first = asleep[np.searchsorted(asleep, np.floor(earliest))]
        stage = np.where(
            (first < np.maximum(stops, starts + 1)) & (first + 1 > earliest),
            stages[first.clip(max=len(stages) - 1)],
            "W",
        )
    positions = np.array([*findings.positions] if findings.positions else [None], object)
    position = positions[(starts // BIN).astype(int).clip(0, len(positions) - 1)]
    return events.assign(
        stage=pd.Series(stage, events.index, object),
        position=pd.Series(position, events.index, object),
    )


def _per_hour(count: float, seconds: float) -> float:
    return float(3600 * count / seconds) if seconds else np.nan


def _event_indices(
    events: pd.DataFrame, findings: Findings, counted: np.ndarray, stages: np.ndarray | None
) -> Statistics:
    flow = _seconds(findings.flow, findings) & counted
    # Where the oximeter was off for minutes, hypopneas could not be confirmed.
    watched = merge(np.array(findings.oximeter), gap=120) + np.array([-120, 120])
    blind = bool(findings.oximeter) and (findings.hypopnea_rule or "").endswith("only")
    for_hypopneas = flow & _seconds(watched, findings) if blind else flow
    apnea, hypopnea = events["type"].isin(APNEAS), events["type"] == HYPOPNEA

    def index(chosen: pd.Series | bool, time: np.ndarray | bool) -> float:
        hypopneas = _per_hour((hypopnea & chosen).sum(), (for_hypopneas & time).sum())
        return _per_hour((apnea & chosen).sum(), (flow & time).sum()) + np.nan_to_num(hypopneas)

    values: Statistics = {
        "ahi": float(index(True, True)),
        "hours": flow.sum() / 3600,
        "apneas": int(apnea.sum()),
        "hypopneas": int(hypopnea.sum()) if findings.hypopnea_rule else np.nan,
        "apnea_index": float(index(apnea, True)),
        "hypopnea_index": float(index(hypopnea, True)) if findings.hypopnea_rule else np.nan,
    }
    only_untyped = set(events["type"][apnea]) == {APNEAS[-1]}
    for kind, name in zip(APNEAS, ("obstructive", "central", "mixed", "untyped"), strict=True):
        unknown = only_untyped and kind != APNEAS[-1]
        values[f"{name}_apnea_index"] = (
            np.nan if unknown else float(index(events["type"] == kind, True))
        )
    for name, group in (("rem", ("R",)), ("nrem", _NREM)):
        time = stages is not None and np.isin(stages, group)
        values[f"ahi_{name}"] = float(index(events["stage"].isin(group), time))
    positions = np.array(findings.positions)
    for position in sorted(set(findings.positions) - {""}):
        time = np.repeat(positions == position, BIN)[: len(flow)]
        values[f"ahi_position_{position}"] = float(index(events["position"] == position, time))
    return values


def _oximetry_indices(events: pd.DataFrame, findings: Findings, counted: np.ndarray) -> Statistics:
    seconds, below, lowest, mean = np.array(findings.oximetry).T
    edges = BIN * np.arange(len(seconds))
    share = covered(runs(counted), edges, edges + BIN) / np.minimum(
        BIN, np.maximum(len(counted) - edges, 1)
    )
    total = (_seconds(findings.oximeter, findings) & counted).sum()
    drops = events["desaturation"][events["type"] == DESATURATION]
    # The lowest value often comes just after the sleeper has woken.
    near_sleep = (seconds > 0) & (share + np.r_[0, share[:-1]] > 0)
    weight = share @ seconds or np.nan
    return {
        "oximetry_hours": total / 3600,
        "odi_3": _per_hour(len(drops), total),
        "odi_4": _per_hour((drops >= 4 - ROUNDING).sum(), total),
        "time_below_90_min": float(share @ below / 60),
        "time_below_90_pct": float(100 * share @ below / weight),
        "spo2_nadir_pct": float(lowest[near_sleep].min()) if near_sleep.any() else np.nan,
        "spo2_mean_pct": float(share @ (seconds * mean) / weight),
        "hypoxic_burden": _per_hour(events["hypoxic_area"].sum(), total),
    }


def breathing_statistics(
    events: pd.DataFrame, findings: Findings, staging: Staging | None, stages: np.ndarray | None
) -> Statistics:
    """Summarise the events that are not in wake."""
    counted = np.ones(int(findings.seconds), bool) if stages is None else stages != ""
    if stages is None or staging is None:
        hour = "per hour of valid recording"
    else:
        hour = f"per hour of sleep, staged by {f'the {staging.model} model' if staging.model else 'a scorer'}"
    values: Statistics = {"ahi": np.nan}
    if findings.flow:
        values = _event_indices(events, findings, counted, stages)
        name = "apnea index" if not findings.hypopnea_rule else "REI" if stages is None else "AHI"
        rule = findings.hypopnea_rule or "not counted, for lack of SpO2 or arousals to confirm them"
        basis = f"{name} from {findings.source}, {hour}; hypopneas: {rule}"
    elif findings.estimate:
        ahi, low, high = findings.estimate
        values = {"ahi": ahi, "ahi_low": low, "ahi_high": high}
        name = "estimated AHI"
        basis = (
            f"{name} from {findings.source}, without airflow; 90 % interval {low:.0f} to {high:.0f}"
        )
    else:
        name, basis = "ODI", f"ODI from {findings.source} alone, {hour}; no AHI without airflow"
    if findings.oximetry:
        values |= _oximetry_indices(events, findings, counted)
    if findings.minute_proba is not None:
        proba = np.array(findings.minute_proba, float)
        values["disturbed_minutes_per_hour"] = _per_hour(
            (proba > 0.5).sum(), 60 * np.isfinite(proba).sum()
        )
    index = np.array(values["ahi"], float)
    severity = severity_of(float(index)) if np.isfinite(index) and name != "apnea index" else None
    plain = {key: np.asarray(value).item() for key, value in values.items()}
    return {"index_name": name, "basis": basis, "severity": severity, **plain}
