"""Count respiratory events per hour of sleep, or of valid recording."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..core.intervals import fill, merge, runs
from ..core.vocabulary import APNEAS, DESATURATION, HYPOPNEA
from .breathing_method import AIRFLOW, MINUTES, SPO2, Confirmation
from .definitions import Statistics
from .events import per_hour
from .findings import WHOLE

if TYPE_CHECKING:
    from .breathing import Breathing

SEVERITIES = ("normal", "mild", "moderate", "severe")
#: Oximeters report whole percent, which the steps of a file's scale blur by up to this much.
ROUNDING = 0.3

_NREM = ("N1", "N2", "N3", "N4")
_ESTIMATE = ("ahi", "ahi_low", "ahi_high")
# The estimate was calibrated on hours of heartbeats, and says little of less than one.
_LEAST_FOR_ESTIMATE = 3600
# A hypopnea can still be confirmed this many seconds into, or before the end of, a dropout.
_OXIMETER_GAP = 120
# The lowest SpO2 often comes this many seconds after the sleeper has woken.
_NADIR_LAG = 30


def severity_of(ahi: float) -> str:
    return SEVERITIES[int(np.digitize(ahi, (5, 15, 30)))]


def estimate_ahi(
    disturbed_per_hour: float, line: Sequence[float], interval: Sequence[float]
) -> list[float]:
    """Turn expected disturbed minutes an hour into an AHI, and the ends of its 90 % interval."""
    root = np.polyval(line, np.sqrt(disturbed_per_hour))
    return (np.maximum(root + np.array([0, *interval]), 0) ** 2).tolist()


def estimate_facts(breathing: "Breathing") -> dict[str, str]:
    """Estimate the AHI from the heartbeats' minutes, as facts that outlive those in an export."""
    proba, constants = (
        breathing.findings.series.get("disturbed_by_beats"),
        breathing.findings.constants,
    )
    if proba is None or np.isfinite(proba).sum() < _LEAST_FOR_ESTIMATE:
        return {}
    estimate = estimate_ahi(60 * np.nanmean(proba), constants["line"], constants["interval_90"])
    return {WHOLE + key: f"{value:.2f}" for key, value in zip(_ESTIMATE, estimate, strict=True)}


def position_names(breathing: "Breathing") -> np.ndarray | None:
    """Name the position in each second, with None where it is not known."""
    if (positions := breathing.findings.series.get("position")) is None:
        return None
    values, index = np.unique(positions, return_inverse=True)
    unit = "deg" if breathing.method.angles else ""
    return np.array([None if np.isnan(one) else f"{one:g}{unit}" for one in values], object)[index]


def _event_indices(breathing: "Breathing", *, with_hypopneas: bool) -> Statistics:
    events, oximeter = breathing.events, breathing.findings.spans.get(SPO2)
    flow = for_hypopneas = breathing.counted_seconds(AIRFLOW)
    if oximeter is not None and breathing.method.confirmation == Confirmation.DESATURATION:
        watched = merge(oximeter, gap=_OXIMETER_GAP) + np.array([-_OXIMETER_GAP, _OXIMETER_GAP])
        for_hypopneas = flow & breathing.during(watched)
    apnea, hypopnea = events["type"].isin(APNEAS), events["type"] == HYPOPNEA

    def index(chosen: pd.Series | bool, time: np.ndarray | bool) -> float:
        hypopneas = per_hour((hypopnea & chosen).sum(), (for_hypopneas & time).sum())
        apneas = per_hour((apnea & chosen).sum(), (flow & time).sum())
        return apneas + float(np.nan_to_num(hypopneas))

    values: Statistics = {
        "ahi": index(True, True),
        "hours": flow.sum() / 3600,
        "apneas": int(apnea.sum()),
        "hypopneas": int(hypopnea.sum()) if with_hypopneas else np.nan,
        "apnea_index": index(apnea, True),
        "hypopnea_index": index(hypopnea, True) if with_hypopneas else np.nan,
    }
    only_untyped = set(events["type"][apnea]) == {APNEAS[-1]}
    for kind, name in zip(APNEAS, ("obstructive", "central", "mixed", "untyped"), strict=True):
        unknown = only_untyped and kind != APNEAS[-1]
        values[f"{name}_apnea_index"] = np.nan if unknown else index(events["type"] == kind, True)
    for name, stages in (("rem", ("R",)), ("nrem", _NREM)):
        time = breathing.counted_seconds(AIRFLOW, stages)
        values[f"ahi_{name}"] = index(events["stage"].isin(stages), time)
    if (positions := position_names(breathing)) is not None:
        for position in sorted(set(positions) - {None}):
            values[f"ahi_position_{position}"] = index(
                events["position"] == position, positions == position
            )
    return values


def _oximetry_indices(breathing: "Breathing") -> Statistics:
    events, series = breathing.events, breathing.findings.series
    counted = breathing.counted_seconds(SPO2)
    seconds = int(counted.sum())
    drops = events["desaturation"][events["type"] == DESATURATION]
    values: Statistics = {"oximetry_hours": seconds / 3600, "odi_3": per_hour(len(drops), seconds)}

    spo2 = series.get("spo2", np.full(len(counted), np.nan))
    measured = counted & np.isfinite(spo2)
    # Release 0.1.0 stored the mean, the lowest value and the share below 90 % of each 30 s.
    lowest = np.fmin(series.get("spo2_lowest", spo2), spo2)
    below = series.get("spo2_below_90", np.full(len(spo2), np.nan))
    below = np.where(np.isnan(below), spo2 <= 90 - ROUNDING, below)
    near_sleep = fill(runs(counted) + np.array([0, _NADIR_LAG]), len(counted))
    known = measured.any()
    deep = (drops >= 4 - ROUNDING).sum() if drops.notna().all() else np.nan
    return values | {
        "odi_4": per_hour(deep, seconds),
        "time_below_90_min": below[measured].sum() / 60 if known else np.nan,
        "time_below_90_pct": 100 * below[measured].mean() if known else np.nan,
        "spo2_nadir_pct": np.nanmin(lowest[near_sleep]) if known else np.nan,
        "spo2_mean_pct": spo2[measured].mean() if known else np.nan,
        "hypoxic_burden": per_hour(events["hypoxic_area"].sum(), seconds) if known else np.nan,
    }


def _disturbed_minutes(breathing: "Breathing") -> Statistics:
    proba, spans = breathing.findings.series.get("disturbed"), breathing.findings.spans
    if proba is None and MINUTES not in spans:
        return {}
    judged = breathing.during(spans[MINUTES]) if proba is None else np.isfinite(proba)
    disturbed = breathing.during(breathing.disturbed) & judged
    return {"disturbed_minutes_per_hour": per_hour(disturbed.sum() / 60, judged.sum())}


def _from_airflow(breathing: "Breathing", hour: str) -> tuple[str, str, Statistics, bool]:
    method, rule = breathing.method, breathing.method.hypopnea_rule()
    complete = method.confirmation != Confirmation.NONE
    added = not complete and (breathing.events["type"] == HYPOPNEA).any()
    if added:
        rule, complete = "only those that a person added", breathing.provenance.reviewed
    name = "apnea index" if not complete else "AHI" if breathing.counts_sleep else "REI"
    values = _event_indices(breathing, with_hypopneas=complete or added)
    return name, f"{name} from {method.source()}, {hour}; hypopneas: {rule}", values, complete


def breathing_statistics(breathing: "Breathing") -> Statistics:
    """Summarise the events that are not in wake."""
    facts, staging, provenance = breathing.findings.facts, breathing.staging, breathing.provenance
    hour = "per hour of valid recording"
    if staging is not None and breathing.counts_sleep:
        hour = f"per hour of sleep, staged by {staging.provenance}"
    values: Statistics
    if breathing.has_airflow:
        name, basis, values, has_severity = _from_airflow(breathing, hour)
    elif WHOLE + "ahi" in facts:
        name, has_severity = "estimated AHI", True
        values = {key: float(facts[WHOLE + key]) for key in _ESTIMATE}
        interval = f"{values['ahi_low']:.0f} to {values['ahi_high']:.0f}"
        basis = f"{name} from heartbeats (ECG), without airflow; 90 % interval {interval}"
    else:
        source = "SpO2" if SPO2 in breathing.findings.spans else "heartbeats (ECG)"
        name, values, has_severity = "ODI", {"ahi": np.nan}, False
        basis = f"ODI from {source} alone, {hour}; no AHI without airflow"
    if provenance.corrections or provenance.reviewed:
        basis += f"; events by {provenance}"
    if SPO2 in breathing.findings.spans:
        values |= _oximetry_indices(breathing)
    values |= _disturbed_minutes(breathing)
    index = float(np.array(values["ahi"]))
    severity = severity_of(index) if has_severity and np.isfinite(index) else None
    plain = {key: np.asarray(value).item() for key, value in values.items()}
    return {"index_name": name, "basis": basis, "severity": severity, **plain}
