"""What the breathing signals showed, apart from sleep stages. Indices are counted from this."""

import json
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

#: The columns of a table of events.
COLUMNS = {
    "onset": float,
    "duration": float,
    "type": object,
    "flow_drop": float,
    "desaturation": float,
    "arousal": bool,
    "effort": float,
    "belt_correlation": float,
    "hypoxic_area": float,
    "sensor": object,
}
#: The seconds that each row of `Findings.oximetry` and `Findings.positions` stands for.
BIN = 30


def event_table(*parts: Any) -> pd.DataFrame:
    """Join tables, or lists of rows, into one with all `COLUMNS`, in order of time."""
    rows = [
        row
        for part in parts
        for row in (part if isinstance(part, list) else part.to_dict("records"))
    ]
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    table["arousal"] = table["arousal"].astype(float).fillna(0)
    table["sensor"] = table["sensor"].astype(object).where(table["sensor"].notna(), None)
    return table.astype(COLUMNS).sort_values(["onset", "type"], ignore_index=True)


@dataclass
class Findings:
    """Plain values only, as they are stored in an annotation and in a BIDS sidecar."""

    seconds: float
    #: The sensors that the events or the minutes rest on, in words.
    source: str
    validation: str
    #: What confirmed hypopneas, in words; None if they were not scored.
    hypopnea_rule: str | None = None
    #: The (start, stop) seconds with airflow, and with SpO2.
    flow: list[list[float]] = field(default_factory=list)
    oximeter: list[list[float]] = field(default_factory=list)
    #: For each `BIN`: the seconds with SpO2, those below 90 %, its lowest and its mean.
    oximetry: list[list[float]] = field(default_factory=list)
    positions: list[str] = field(default_factory=list)
    minute_proba: list[float | None] | None = None
    #: The AHI estimated from heartbeats, and the ends of its 90 % interval.
    estimate: list[float] | None = None
    channels: dict[str, list[str]] = field(default_factory=dict)
    model: str | None = None
    model_sha256: str | None = None

    def moved(self, shift: float, seconds: float) -> "Findings":
        """Count from a first sample that lies `shift` seconds earlier. Bins move whole."""

        def spans(pairs: list[list[float]]) -> list[list[float]]:
            return (np.reshape(pairs, (-1, 2)) + shift).clip(0, seconds).tolist()

        def bins(rows: list, width: int, empty: Any) -> list:
            old = np.arange(int(np.ceil(int(seconds) / width))) - round(shift / width)
            return (
                [rows[index] if 0 <= index < len(rows) else empty for index in old] if rows else []
            )

        return replace(
            self,
            seconds=int(seconds),
            flow=spans(self.flow),
            oximeter=spans(self.oximeter),
            oximetry=bins(self.oximetry, BIN, [0, 0, 0, 0]),
            positions=bins(self.positions, BIN, ""),
            minute_proba=self.minute_proba and bins(self.minute_proba, 60, None),
        )

    def to_json(self) -> str:
        return json.dumps(vars(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Findings":
        return cls(**json.loads(text))


def oximetry_bins(spo2: np.ndarray) -> list[list[float]]:
    rows = np.pad(spo2, (0, -len(spo2) % BIN), constant_values=np.nan).reshape(-1, BIN)
    seconds = np.isfinite(rows).sum(1)
    lowest = np.nan_to_num(np.fmin.reduce(rows, axis=1))
    mean = np.nansum(rows, axis=1) / np.maximum(seconds, 1)
    return (
        np.column_stack([seconds, (rows.round(1) < 89.75).sum(1), lowest, mean]).round(1).tolist()
    )
