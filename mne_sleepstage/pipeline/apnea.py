"""Score breathing from whatever a recording has: airflow, SpO2 or heartbeats."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from mne.io import BaseRaw
from mne.utils import logger

from ..bundles.registry import Model, bundle_for
from ..core.errors import MissingSignal
from ..core.stages import UNSCORED
from ..core.timeline import Timeline
from ..core.vocabulary import HYPOPNEA
from ..events.breathing.assessment import (
    RULES_VALIDATION,
    assess,
    minute_findings,
    with_oximetry,
    with_position,
)
from ..events.breathing.learned import learned_reductions, second_inputs
from ..events.breathing.reductions import scored_spans
from ..events.breathing.sensors import Sensors, choose_channels, read_sensors
from ..events.breathing.traces import detect_beats, read_position
from ..io.annotations.event_writer import write_events
from ..io.annotations.stage_reader import read_staging
from ..io.annotations.stage_writer import write_staging
from ..results.breathing import Breathing
from ..results.breathing_method import AIRFLOW, SPO2, Confirmation, Method
from ..results.findings import Findings
from ..results.provenance import Provenance
from ..results.staging import Staging
from ..results.study import Study
from ..signals.channels import Pick, find_channels, listed
from ..signals.checks import age_in_days, scored_span
from ..signals.montage import candidate_leads, is_fast_enough
from .stage import stage


class NoBreathingSignal(MissingSignal):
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
    keep_corrections: bool = True,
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
        an earlier call; annotations from anybody else stay. False gives the model's own events,
        without corrections.
    keep_corrections : bool
        Whether the events that a person has added, changed, deleted or accepted stay so, on `raw`
        and in the result. False drops that work.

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

    minutes = Findings(sensors.seconds)
    if "minutes" in bundle.manifest:
        minutes = minute_findings(sensors, beat_times, bundle)
    if not (sensors.flow or sensors.spo2 is not None or minutes.series):
        raise _nothing_to_score(raw, chosen)

    timeline = Timeline.from_raw(raw)
    staging = read_staging(timeline)
    new_staging = stage_if_possible(raw, found) if stage_first and staging is None else None
    learned = None
    if "seconds" in bundle.manifest:
        if not sensors.flow:
            raise NoBreathingSignal(
                f"The model {bundle.name!r} needs airflow or belts. Name them, or pass model='apnea'."
            )
        inputs = second_inputs(raw, sensors, sensors.flow, staging or new_staging)
        learned = learned_reductions(inputs, sensors.flow, bundle)
    events, findings = assess(sensors, minutes, hypopnea_rule, learned)
    channels = dict(sensors.channels)
    if chosen["position"]:
        findings = with_position(findings, *read_position(raw, chosen["position"][0]))
        channels["position"] = chosen["position"][:1]

    provenance = Provenance(
        bundle.name, bundle.sha256, bundle.validation, bundle.validated, channels
    )
    if sensors.flow and learned is None:
        provenance = replace(provenance, validation=RULES_VALIDATION, validated=False)
    breathing = Breathing(events, findings, staging or new_staging, timeline.start, provenance)
    if annotate:
        breathing = write_events(raw, breathing, keep_corrections=keep_corrections)
        if new_staging:
            write_staging(raw, new_staging)
    used = "; ".join(f"{role} {', '.join(names)}" for role, names in channels.items())
    logger.info(f"Scored breathing from {used or 'the given beats'}: {breathing.basis}")
    return breathing


def score_in_study(
    raw: BaseRaw, model: Model, study: Study, options: Mapping[str, Any]
) -> Breathing | str:
    """Score breathing as a step of a whole study, or say why not."""
    newborn = study.staging is not None and not study.staging.is_adult
    if (newborn or is_child(raw)) and not options.get("adult_rules"):
        return "the rules are for adults. Pass adult_rules to apply them."
    return apnea(raw, model, stage_first=False, **options)


def measured_again(raw: BaseRaw, breathing: Breathing) -> Breathing:
    """Measure in the signals what an export has dropped from the annotations, if they still can be."""
    findings, events = breathing.findings, breathing.all_events
    if findings.series:
        return breathing
    # Without their heading, only single events show that airflow was scored.
    needs_flow = (
        not findings.spans and events["type"].isin(breathing.kind.types_of("breathing")).any()
    )
    wanted = {"spo2": SPO2 in findings.spans or not findings.spans, "position": True}
    wanted |= dict.fromkeys(("airflow", "thorax", "abdomen"), needs_flow)
    found = find_channels(raw)
    chosen = choose_channels(
        raw, found, {role: None if want else False for role, want in wanted.items()}
    )
    try:
        sensors = read_sensors(raw, found, chosen)
    except ValueError:  # filtered or re-referenced since, so those values stay unknown
        return breathing
    if needs_flow:
        if not sensors.flow:
            return breathing
        with_hypopneas = sensors.spo2 is not None or (events["type"] == HYPOPNEA).any()
        method = Method(Confirmation.ANNOTATION if with_hypopneas else Confirmation.NONE)
        findings = Findings(
            findings.seconds,
            {AIRFLOW: scored_spans(sensors.flow, np.empty((0, 2)))},
            method.to_facts(),
        )
    if sensors.spo2 is not None:
        events, findings = with_oximetry(events, findings, sensors.spo2)
    if chosen["position"]:
        findings = with_position(findings, *read_position(raw, chosen["position"][0]))
    channels = breathing.channels or sensors.channels
    return breathing.replace(
        events=events,
        findings=findings,
        provenance=replace(breathing.provenance, channels=channels),
    )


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
