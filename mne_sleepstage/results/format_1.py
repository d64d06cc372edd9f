"""Read what release 0.1.0 stored of breathing, in annotations and in derivatives of format 1.

It kept in prose what are fields now, so this reads prose.
"""

import json
import re
import zlib
from base64 import b64decode
from typing import Any

import numpy as np

from ..bundles.manifest import validated_in_0_1_0
from ..core.intervals import runs
from .breathing_estimate import ESTIMATE
from .breathing_method import AIRFLOW, MINUTES, SPO2, Confirmation, Method
from .findings import WHOLE, Findings
from .provenance import Provenance

# The seconds that each of its rows of oximetry and each position stands for.
_BIN = 30
_CONFIRMATIONS = {
    None: Confirmation.NONE,
    "3 % desaturation only": Confirmation.DESATURATION,
    "4 % desaturation only": Confirmation.DESATURATION,
    "3 % desaturation or arousal": Confirmation.EITHER,
    "arousal only, as there is no SpO2": Confirmation.AROUSAL,
    "as the trained model finds them": Confirmation.MODEL,
}


def _series(stored: dict[str, Any], seconds: int) -> dict[str, np.ndarray]:
    def each_second(values: Any, width: int) -> np.ndarray:
        repeated = np.repeat(np.array(values, float), width)[:seconds]
        return np.pad(repeated, (0, seconds - len(repeated)), constant_values=np.nan)

    series = {}
    if stored["oximetry"]:
        measured, below, lowest, mean = np.array(stored["oximetry"], float).T
        measured[measured == 0] = np.nan
        binned = {"spo2": mean, "spo2_lowest": lowest, "spo2_below_90": below / measured}
        for name, values in binned.items():
            series[name] = each_second(np.where(np.isnan(measured), np.nan, values), _BIN)
    if stored["positions"]:
        codes = [name.removesuffix("deg") or "nan" for name in stored["positions"]]
        series["position"] = each_second(codes, _BIN)
    if stored["minute_proba"]:
        series["disturbed"] = each_second(stored["minute_proba"], 60)
    return series


def findings_of_0_1_0(text: str) -> tuple[Findings, Provenance]:
    stored = json.loads(text)
    seconds, source, rule = int(stored["seconds"]), stored["source"], stored["hypopnea_rule"]
    series = _series(stored, seconds)
    found = {AIRFLOW: stored["flow"], SPO2: stored["oximeter"]}
    spans = {name: np.array(pairs, float) for name, pairs in found.items() if pairs}
    if AIRFLOW not in spans and "disturbed" in series:
        spans[MINUTES] = runs(np.isfinite(series["disturbed"])).astype(float)
    share = re.search(r"for (\d+)%", source)
    method = Method(
        _CONFIRMATIONS.get(rule, Confirmation.ANNOTATION),
        fall=4 if (rule or "").startswith("4") else 3,
        belts=100 if source.startswith("the belts") else int(share[1]) if share else 0,
        angles=int(any(name.endswith("deg") for name in stored["positions"])),
    )
    estimate = zip(ESTIMATE, stored["estimate"] or (), strict=False)
    facts = method.to_facts() | {WHOLE + key: repr(value) for key, value in estimate}
    provenance = Provenance(
        stored["model"],
        stored["model_sha256"],
        stored["validation"],
        validated_in_0_1_0(stored["validation"]),
        stored["channels"],
    )
    return Findings(seconds, spans, facts, series), provenance


def summary_of_0_1_0(
    packed: str, start: float, stop: float, seconds: int
) -> tuple[Findings, Provenance, list[dict[str, Any]]]:
    """Unpack a marker at `start`: the findings, whose they are, and the events in wake."""
    text, in_wake = zlib.decompress(b64decode(packed)).decode().split("\n")
    findings, provenance = findings_of_0_1_0(text)
    events = [event | {"onset": event["onset"] + start} for event in json.loads(in_wake)]
    inside = [event for event in events if event["onset"] < stop]
    return findings.moved(start, start, stop, seconds), provenance, inside
