"""What the columns of the derivatives mean, for their sidecars."""

from collections.abc import Iterable
from typing import Any

from ..core.stages import UNSCORED
from ..core.vocabulary import APNEAS, DESATURATION, DISTURBED, HYPOPNEA

HED_VERSION = "score_2.1.0"

# Each level's description and HED tags.
_STAGES = {
    "W": ("Wake", "Awake"),
    "N1": ("NREM sleep, stage 1", "Sleep-stage-N1"),
    "N2": ("NREM sleep, stage 2", "Sleep-stage-N2"),
    "N3": ("NREM sleep, stage 3", "Sleep-stage-N3"),
    "N4": ("Rechtschaffen and Kales stage 4", "(Sleep-stage-N3, Label/stage-4)"),
    "R": ("REM sleep", "Sleep-stage-REM"),
    "QS": ("Quiet sleep of a newborn", "(Asleep, Label/quiet)"),
    "AS": (
        "Active sleep of a newborn, or wake, which EEG cannot tell from it",
        "(Asleep, Label/active)",
    ),
    "ASI": ("Active sleep I, with mixed frequencies", "(Asleep, Label/active-1)"),
    "LVI": ("Active sleep II, low-voltage irregular", "(Asleep, Label/low-voltage-irregular)"),
    "HVS": ("Quiet sleep, high-voltage slow", "(Asleep, Label/high-voltage-slow)"),
    "TA": ("Quiet sleep, trace alternant", "(Asleep, Label/trace-alternant)"),
    UNSCORED: ("Not scorable: neither sleep nor wake", "Label/unscored"),
}
_EVENTS = {
    APNEAS[0]: (
        "Airflow falls by 90 % for 10 s, with effort throughout",
        "(Apnea, Label/obstructive)",
    ),
    APNEAS[1]: ("Airflow falls by 90 % for 10 s, without effort", "(Apnea, Label/central)"),
    APNEAS[2]: (
        "Airflow falls by 90 % for 10 s, and effort returns before it does",
        "(Apnea, Label/mixed)",
    ),
    APNEAS[3]: ("Airflow falls by 90 % for 10 s, and no belt shows the effort", "Apnea"),
    HYPOPNEA: ("Airflow falls by 30 % for 10 s, with a desaturation or an arousal", "Hypopnea"),
    DESATURATION: ("SpO2 falls by 3 % or more", "Label/desaturation"),
    DISTURBED: (
        "Minutes that a model takes for disturbed; not a single event",
        "Label/disturbed-breathing",
    ),
}
_COLUMNS = {
    "onset": ("Start, from the first sample of the source file", "s"),
    "duration": ("Length", "s"),
    "confidence": ("Probability of the epoch's stage", None),
    "edited": ("1 where a person has overruled the model, else 0", None),
    "reason": ("Why the model left the epoch unscored", None),
    "flow_drop": ("Fall of the airflow's excursion from its baseline", "%"),
    "desaturation": ("Fall of SpO2 that belongs to the event", "%"),
    "arousal": (
        "1 if an annotated arousal starts in the event or up to 6 s after it, else 0",
        None,
    ),
    "effort": ("Excursion of the more active belt, as a share of its baseline", None),
    "belt_correlation": (
        "Correlation of thorax and abdomen; negative in paradoxical breathing",
        None,
    ),
    "hypoxic_area": ("Area of the event's desaturation, in percent times minutes", None),
    "sensor": ("The channel on which the event was scored", None),
    "sleep_stage": ("The first sleep stage that the event overlaps", None),
    "position": ("Body position, as the recorder's code or angle", None),
}
_STATISTICS = {
    "participant_id": "The participant",
    "recording": "The source file's name, without its suffix",
    "model": "The staging model",
    "validation": "How far the staging model has been checked against experts",
    "quality_flags": "What to check before using this row, separated by semicolons",
    "time_in_bed_min": "From counted_from to counted_to",
    "total_sleep_time_min": "Time in any sleep stage",
    "sleep_efficiency_pct": "Sleep, of the time in bed that could be scored",
    "sleep_latency_min": "From counted_from to the first epoch of sleep",
    "rem_latency_min": "From the first epoch of sleep to the first of REM sleep",
    "waso_min": "Wake from sleep onset to counted_to",
    "sleep_period_min": "From the first epoch of sleep to the end of the last",
    "wake_in_sleep_period_min": "Wake within the sleep period",
    "awakenings": "Runs of wake within the sleep period",
    "unscored_min": "Time that counts as neither sleep nor wake",
    "counted_from": "Where time in bed starts",
    "counted_to": "Where time in bed ends",
    "recording_min": "Time that was staged",
    "cycle_length_min": "Mean time from one onset of quiet sleep to the next",
    "index_name": "What the column ahi holds: AHI, REI, apnea index or estimated AHI; or ODI if it is empty",
    "basis": "What the breathing index rests on",
    "severity": "Normal, mild, moderate or severe, cut at 5, 15 and 30 an hour",
    "ahi": "Respiratory events an hour; see index_name",
    "ahi_low": "Lower end of the 90 % interval of an estimated AHI",
    "ahi_high": "Upper end of the 90 % interval of an estimated AHI",
    "hours": "Hours with airflow that the index is counted over",
    "apneas": "Number of apneas",
    "hypopneas": "Number of hypopneas",
    "oximetry_hours": "Hours with SpO2 that the ODI is counted over",
    "odi_3": "Desaturations of 3 % or more an hour",
    "odi_4": "Desaturations of 4 % or more an hour",
    "time_below_90_min": "Time with SpO2 below 90 %",
    "time_below_90_pct": "Time with SpO2 below 90 %, of oximetry_hours",
    "spo2_nadir_pct": "Lowest SpO2",
    "spo2_mean_pct": "Mean SpO2",
    "hypoxic_burden": "Area of the events' desaturations, in percent times minutes an hour",
    "disturbed_minutes_per_hour": "Minutes an hour whose probability of disturbed breathing is over 0.5",
}
# For statistics that are named after a stage, a type or a position.
_PATTERNS = {
    "_mean_bout_min": "Mean length of a bout of {}",
    "_bouts": "Number of bouts of {}",
    "_min": "Time in {}",
    "_pct": "Time in {}, of total sleep time",
    "_index": "Events of the kind {} an hour",
}


def _levels(description: str, levels: dict[str, tuple[str, str]]) -> dict[str, Any]:
    return {
        "Description": description,
        "Levels": {name: text for name, (text, _) in levels.items()},
        "HED": {name: tags for name, (_, tags) in levels.items()},
    }


def describe_columns(columns: Iterable[str], classes: Iterable[str] | None) -> dict[str, Any]:
    """Describe a table of stages of these `classes`, or with None, of respiratory events."""
    described: dict[str, Any] = {}
    for column in columns:
        if column == "trial_type" and classes is None:
            described[column] = _levels("Respiratory event", _EVENTS)
        elif column == "trial_type" and classes is not None:
            levels = {f"Sleep stage {name}": _STAGES[name] for name in (*classes, UNSCORED)}
            described[column] = _levels("Sleep stage", levels)
        elif column.startswith("p_"):
            described[column] = {"Description": f"Probability of the stage {column[2:]}"}
        else:
            text, unit = _COLUMNS[column]
            described[column] = {"Description": text} | ({"Units": unit} if unit else {})
    return described


def describe_statistic(name: str) -> dict[str, str]:
    text = _STATISTICS.get(name)
    if text is None and name.startswith("ahi_"):
        text = f"The index within {name[4:].replace('_', ' ')}"
    if text is None:
        suffix = next(suffix for suffix in _PATTERNS if name.endswith(suffix))
        text = _PATTERNS[suffix].format(name.removesuffix(suffix).replace("_", " "))
    unit = {"min": "min", "pct": "%"}.get(name.rpartition("_")[2])
    return {"Description": text} | ({"Units": unit} if unit else {})
