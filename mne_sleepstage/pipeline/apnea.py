"""Score breathing from whatever a recording has: airflow, SpO2 or heartbeats."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from mne.io import BaseRaw
from mne.utils import logger

from ..bundles.bundle import Bundle
from ..bundles.registry import Model, bundle_for
from ..core.intervals import runs
from ..core.stages import UNSCORED
from ..core.timeline import start_time
from ..core.vocabulary import DESATURATION, HYPOPNEA
from ..events.breathing.detector import estimate_ahi, minute_probabilities
from ..events.breathing.learned import learned_reductions, second_inputs
from ..events.breathing.oximetry import hypoxic_areas
from ..events.breathing.reductions import (
    BELT_SUM,
    Flow,
    confirmed,
    find_reductions,
    scored_spans,
    with_evidence,
)
from ..events.breathing.sensors import Sensors, choose_channels, read_sensors
from ..events.breathing.traces import detect_beats, read_position
from ..features.minutes import beat_features, spo2_features
from ..io.event_annotations import write_breathing
from ..io.stage_annotations import read_staging, write_staging
from ..results.breathing import Breathing
from ..results.findings import Findings, event_table, oximetry_bins
from ..results.staging import Staging
from ..signals.channels import Pick, find_channels, listed
from ..signals.checks import age_in_days, scored_span
from ..signals.montage import candidate_leads, is_fast_enough
from .stage import stage

RULES_VALIDATION = (
    "Not validated against expert scoring: events follow the AASM rules, and were tested on "
    "simulation and on machine-scored flow."
)

_FEWEST_MINUTES_FOR_ESTIMATE = 60


class NoBreathingSignal(ValueError):
    """The recording has no channel to score breathing from."""


def apnea(
    raw: BaseRaw,
    model: Model = "apnea",
    *,
    airflow: Pick = None,
    thorax: Pick = None,
    abdomen: Pick = None,
    spo2: Pick = None,
    ecg: Pick = None,
    position: Pick = None,
    beats: Sequence[float] | np.ndarray | None = None,
    hypopnea_rule: Literal[3, 4] = 3,
    adult_rules: bool = False,
    stage_first: bool = True,
    annotate: bool = True,
) -> Breathing:
    """Score apneas, hypopneas and desaturations, or without airflow, disturbed minutes.

    Indices count per hour of sleep. The stages are those on `raw`, a person's first; if it has none
    but has EEG, it is staged first.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording, before any filtering or re-referencing.
    model : str | path-like | Bundle
        ``"apnea"``, or whatever `load_bundle` takes.
    airflow, thorax, abdomen, spo2, ecg, position : str | list of str | False | None
        The channels to use. None finds them, and False does without. With ``airflow=False``, no
        single events are scored, not from the belts either.
    beats : array-like | None
        Heartbeats found elsewhere, in seconds from the first sample, to use instead of `ecg`.
    hypopnea_rule : 3 | 4
        What confirms a hypopnea: a 3 % desaturation or an annotated arousal, or a 4 % desaturation.
    adult_rules : bool
        Whether to score a subject who, as ``raw.info`` gives it, is under 18.
    stage_first : bool
        Whether to stage a Raw that has EEG but no stages. Without stages, the index is an REI.
    annotate : bool
        Whether to add the events to `raw`, and any stages scored on the way. They replace those of
        an earlier call; annotations from anybody else stay.

    Returns
    -------
    Breathing
        The events and indices. Its ``basis`` says what they rest on.
    """
    scored_span(raw, None, None)
    bundle = bundle_for("breathing", model)
    _check_options(raw, hypopnea_rule, adult_rules=adult_rules)
    picks = {"airflow": airflow, "thorax": thorax, "abdomen": abdomen, "spo2": spo2, "ecg": ecg}
    found = find_channels(raw)
    chosen = choose_channels(raw, found, {**picks, "position": position})
    sensors = read_sensors(raw, found, chosen, with_events=airflow is not False)
    beat_times = _beat_times(raw, beats, chosen["ecg"], sensors)

    findings = Findings(sensors.seconds, "", bundle.validation, channels=sensors.channels)
    findings.model, findings.model_sha256 = bundle.name, bundle.sha256
    if "minutes" in bundle.manifest:
        _add_minutes(findings, sensors, beat_times, bundle)
    if not (sensors.flow or sensors.spo2 is not None or findings.minute_proba):
        raise _nothing_to_score(raw, chosen)
    if chosen["position"]:
        findings.positions = read_position(raw, chosen["position"][0])
        findings.channels["position"] = chosen["position"][:1]

    staging = read_staging(raw)
    new_staging = stage_if_possible(raw, found) if stage_first and staging is None else None
    learned = None
    if "seconds" in bundle.manifest:
        if not sensors.flow:
            raise NoBreathingSignal(
                f"The model {bundle.name!r} needs airflow or belts. Name them, or pass model='apnea'."
            )
        learned = learned_reductions(
            second_inputs(raw, sensors, sensors.flow, staging or new_staging), sensors.flow, bundle
        )
    events = add_events(findings, sensors, hypopnea_rule, learned)
    breathing = Breathing(events, findings, staging or new_staging, start_time(raw))
    used = "; ".join(f"{role} {', '.join(names)}" for role, names in findings.channels.items())
    logger.info(f"Scored breathing from {used or 'the given beats'}: {breathing.basis}")
    if annotate:
        write_breathing(raw, breathing)
        if new_staging:
            write_staging(raw, new_staging)
    return breathing


def is_child(raw: BaseRaw) -> bool:
    days = age_in_days(raw)
    return days is not None and days < int(18 * 365.25)


def _check_options(raw: BaseRaw, hypopnea_rule: int, *, adult_rules: bool) -> None:
    if hypopnea_rule not in (3, 4):
        raise ValueError(f"hypopnea_rule={hypopnea_rule!r} is not a rule. Pass 3 or 4 (percent).")
    if is_child(raw) and not adult_rules:
        raise ValueError(
            f"raw.info shows a child aged {(age_in_days(raw) or 0) / 365.25:.1f} years, and these are "
            "the adult rules and severity limits. Pass adult_rules=True to apply them anyway."
        )


def _beat_times(
    raw: BaseRaw, beats: Sequence[float] | np.ndarray | None, ecg: list[str], sensors: Sensors
) -> np.ndarray:
    if beats is None:
        for name in ecg:
            if len(times := detect_beats(raw, name)) > sensors.seconds / 10:
                sensors.channels["ecg"] = [name]
                return times
        return np.empty(0)
    times = np.unique(np.asarray(beats, float))
    inside = times[(times >= 0) & (times <= sensors.seconds + 1)]
    if len(inside) < max(0.5 * len(times), 10) or not 0.3 < np.median(np.diff(inside)) < 2.2:
        raise ValueError(
            f"beats has {len(times)} values, of which {len(inside)} lie within this {sensors.seconds} s "
            "recording, and they are not spaced like heartbeats. Pass times in seconds from the "
            "first sample, not sample numbers or intervals."
        )
    return inside


def _add_minutes(findings: Findings, sensors: Sensors, beats: np.ndarray, bundle: Bundle) -> None:
    signals = {}
    if sensors.spo2 is not None:
        signals["spo2"] = spo2_features(sensors.spo2)
    if len(beats):
        signals["beats"] = beat_features(beats[1:], np.diff(beats), sensors.seconds)
    signals = {name: signal for name, signal in signals.items() if signal[1].any()}
    if not signals:
        return
    proba = minute_probabilities(signals, bundle)
    findings.minute_proba = [
        None if value != value else round(value, 4) for value in proba.tolist()
    ]
    findings.source = " and ".join(
        {"spo2": "SpO2", "beats": "heartbeats (ECG)"}[name] for name in signals
    )
    # Scored AHIs calibrate the estimate for heartbeats alone, and for hours of them.
    if (
        not sensors.flow
        and "beats" in signals
        and signals["beats"][1].sum() >= _FEWEST_MINUTES_FOR_ESTIMATE
    ):
        if len(signals) > 1:
            proba = minute_probabilities({"beats": signals["beats"]}, bundle)
        findings.estimate = estimate_ahi(60 * np.nanmean(proba), bundle.manifest["ahi_from_beats"])
        findings.source = "heartbeats (ECG)"


def add_events(
    findings: Findings, sensors: Sensors, rule: int, learned: pd.DataFrame | None
) -> pd.DataFrame:
    """Score by the rules, or take the `learned` events, and note what they rest on."""
    desaturations = sensors.desaturations.assign(type=DESATURATION)
    events, ends = desaturations, desaturations["nadir_time"] - 20
    if sensors.flow:
        reductions = find_reductions(sensors.flow) if learned is None else learned
        events, faults = with_evidence(reductions, sensors.spo2, desaturations, sensors.arousals)
        findings.flow, findings.source = (
            scored_spans(sensors.flow, faults).tolist(),
            _flow_source(sensors.flow),
        )
        findings.hypopnea_rule = hypopnea_rule_in_words(sensors, rule)
        if learned is None:
            events, findings.validation = confirmed(events, rule), RULES_VALIDATION
        elif findings.hypopnea_rule:
            findings.hypopnea_rule = "as the trained model finds them"
        else:
            events = events[events["type"] != HYPOPNEA]
        ends = events["onset"] + events["duration"]
    if sensors.spo2 is not None:
        findings.oximeter = runs(np.isfinite(sensors.spo2)).tolist()
        findings.oximetry = oximetry_bins(sensors.spo2)
        findings.source = findings.source or "SpO2"
        events = events.assign(hypoxic_area=hypoxic_areas(sensors.spo2, ends.to_numpy()))
    return event_table(events, desaturations if sensors.flow else [])


def _flow_source(flow: Flow) -> str:
    by_belts = [sensor.trace.role == BELT_SUM for sensor in flow.sensors]
    share = np.mean(np.array(by_belts)[flow.for_apnea[flow.for_apnea >= 0]])
    if share == 1:
        return "the belts' sum in place of airflow"
    return "airflow" + f" (the belts' sum for {share:.0%} of the time)" * bool(share >= 0.005)


def hypopnea_rule_in_words(sensors: Sensors, rule: int) -> str | None:
    with_arousals = rule == 3 and len(sensors.arousals) > 0
    if sensors.spo2 is None:
        return "arousal only, as there is no SpO2" if with_arousals else None
    return "3 % desaturation or arousal" if with_arousals else f"{rule} % desaturation only"


def stage_if_possible(raw: BaseRaw, found: dict[str, list[str]]) -> Staging | None:
    if not any(is_fast_enough(raw, lead) for lead in candidate_leads(raw, found)["eeg"]):
        return None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No epoch could be staged")  # the basis will say REI
        staging = stage(raw, annotate=False)
    return None if (staging.stages == UNSCORED).all() else staging


def _nothing_to_score(raw: BaseRaw, chosen: Mapping[str, list[str]]) -> NoBreathingSignal:
    tried = [name for argument, names in chosen.items() if argument != "position" for name in names]
    found = f"{tried} hold no usable signal" if tried else "No airflow, belt, SpO2 or ECG was found"
    return NoBreathingSignal(
        f"{found}, so breathing cannot be scored. The channels are: {listed(raw)}. Name one with "
        "airflow=, thorax=, abdomen=, spo2= or ecg=, or pass heartbeat times as beats=."
    )
