"""Write the results on a Raw as BIDS derivatives, and read them back."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mne.io import BaseRaw

from .._version import __version__
from ..core.files import PathLike, refuse_overwrite, replacing
from ..core.timeline import TOLERANCE, duration, start_time
from ..core.vocabulary import DISTURBED
from ..io.event_annotations import write_breathing
from ..io.recordings import read_recording
from ..io.results import results_on
from ..io.stage_annotations import read_staging, write_staging
from ..io.tables import MISSING, from_text, table_text
from ..results.breathing import Breathing
from ..results.findings import COLUMNS, Findings, event_table
from ..results.staging import Staging
from .columns import describe_columns
from .layout import BREATHING, STAGING, Source, as_source, json_text, prepare_dataset

#: The version of the tables and sidecars. A change needs a migration in `read_sidecar`.
FORMAT_VERSION = 1


def _offset(raw: BaseRaw, source: Source) -> float:
    """Give the seconds from the source file's first sample to the Raw's."""
    if source.path.suffix.lower() != ".fif":
        return float(raw.first_time)
    return float(raw.first_time - read_recording(source.path).first_time)


def _model(result: Staging | Breathing) -> dict[str, Any]:
    model = {"Name": result.model, "SHA256": result.model_sha256, "Validation": result.validation}
    return {"Model": model, "Channels": result.channels, "Statistics": result.statistics()}


def _staging_files(staging: Staging) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = staging.to_data_frame().rename(columns={"stage": "trial_type"})
    table["trial_type"] = "Sleep stage " + table["trial_type"]
    table = table.assign(
        edited=staging.edited.astype(int), reason=[reason or None for reason in staging.reasons]
    )
    return table, describe_columns(table, staging.classes) | _model(staging) | {
        "Lights": staging.lights
    }


def _breathing_files(breathing: Breathing) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = breathing.to_data_frame().astype({"arousal": "Int64"})
    table = table.rename(columns={"type": "trial_type", "stage": "sleep_stage"})
    in_wake = json.loads(breathing.events_in_wake[list(COLUMNS)].to_json(orient="records"))
    # One text each, so that hours of values do not bury the rest of the sidecar.
    kept = {"Findings": breathing.findings.to_json(), "EventsInWake": json.dumps(in_wake)}
    return table, describe_columns(table, None) | _model(breathing) | kept


def write_derivatives(
    results: Mapping[str, Staging | Breathing],
    source: Source,
    out: Path,
    offset: float,
    facts: Mapping[str, Any],
) -> list[Path]:
    """Write each table and then its sidecar, whose hash of the table shows that both are whole."""
    written = []
    for description, result in results.items():
        table, sidecar = (
            _staging_files(result) if isinstance(result, Staging) else _breathing_files(result)
        )
        text = table_text(table.assign(onset=(table["onset"] + offset).round(6)))
        sidecar |= {
            "Description": f"Scored by {'the model ' + result.model if result.model else 'somebody else'}",
            "Sources": [source.uri],
            "SoftwareVersion": __version__,
            "FormatVersion": FORMAT_VERSION,
            "FirstScoredSample": offset,
            "TableSHA256": hashlib.sha256(text.encode()).hexdigest(),
            **facts,
        }
        path = source.derivative(out, description)
        with replacing(path.with_suffix(".json")) as new_sidecar, replacing(path) as new_table:
            new_table.write_bytes(text.encode())
            new_sidecar.write_bytes(json_text(sidecar).encode())
            # A table without a sidecar counts as missing, should we be killed between the renames.
            path.with_suffix(".json").unlink(missing_ok=True)
        written.append(path)
    return written


def to_bids(
    raw: BaseRaw, bids_path: Any, derivatives_root: PathLike, *, overwrite: bool = False
) -> list[Path]:
    """Write the stages and respiratory events on a Raw as BIDS derivatives.

    What this package scored is written, with any corrections made to it since.

    Parameters
    ----------
    raw : mne.io.Raw
        A recording on which `stage`, `apnea` or both have been run. It may have been cropped.
    bids_path : mne_bids.BIDSPath | path-like
        The recording's source file in its BIDS dataset.
    derivatives_root : path-like
        The derivative dataset, such as ``"bids/derivatives/mne-sleepstage"``. It is made if need be.
    overwrite : bool
        Whether to replace derivatives of this recording that exist.

    Returns
    -------
    list of pathlib.Path
        The ``*_events.tsv`` files written. Each has a JSON sidecar.
    """
    source, found = (
        as_source(bids_path),
        zip((STAGING, BREATHING), results_on(raw, "write"), strict=True),
    )
    results = {description: result for description, result in found if result is not None}
    if (
        "EDGE boundary" in raw.annotations.description
        and duration(raw) > duration(read_recording(source.path)) + 1
    ):
        raise ValueError(
            f"The Raw is joined from several recordings, so its onsets are not those of {source.path.name}. "
            "Score and write each source file by itself."
        )
    for description in results:
        for ending in ("events.tsv", "events.json"):
            refuse_overwrite(
                source.derivative(Path(derivatives_root), description, ending), overwrite=overwrite
            )
    out = prepare_dataset(derivatives_root, source.root)
    return write_derivatives(results, source, out, _offset(raw, source), {})


def read_sidecar(table: Path) -> dict[str, Any]:
    sidecar = json.loads(table.with_suffix(".json").read_bytes())
    if sidecar.get("FormatVersion") != FORMAT_VERSION:
        raise ValueError(
            f"{table} has the derivative format {sidecar.get('FormatVersion')}, and this release reads "
            f"{FORMAT_VERSION}. Upgrade mne-sleepstage, or use read_hypnogram for other programs' events."
        )
    return sidecar


def _read_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t", dtype=object, na_values=[MISSING], keep_default_na=False)
    texts = ("trial_type", "sensor", "sleep_stage", "position", "reason")
    # Python's own float gives back exactly what was written.
    return table.apply(lambda column: column.map(from_text if column.name in texts else float))


def _read_staging(path: Path, offset: float, raw: BaseRaw) -> Staging | None:
    table, sidecar = _read_table(path), read_sidecar(path)
    onsets, shift = (table["onset"] - offset).round(6), sidecar["FirstScoredSample"] - offset
    inside = (onsets > -TOLERANCE) & (onsets + table["duration"] / 2 < duration(raw))
    table, proba = table[inside], table[inside].filter(regex="^p_")
    if not len(table):
        return None

    def moved(time: float | None) -> float | None:
        return None if time is None else time + shift

    return Staging(
        table["trial_type"].str.removeprefix("Sleep stage ").to_numpy(),
        onsets[inside].clip(lower=0).to_numpy(),
        classes=tuple(column[2:] for column in proba),
        proba=proba.to_numpy(float),
        channels=sidecar["Channels"],
        model=sidecar["Model"]["Name"],
        model_sha256=sidecar["Model"]["SHA256"],
        validation=sidecar["Model"]["Validation"],
        reasons=table["reason"].fillna("").to_numpy(object),
        edited=table["edited"].to_numpy(bool),
        epoch_seconds=float(table["duration"].iloc[0]),
        start=start_time(raw),
        lights=tuple((moved(off), moved(on)) for off, on in sidecar["Lights"]),
    )


def _read_breathing(path: Path, offset: float, raw: BaseRaw, staging: Staging | None) -> Breathing:
    table, sidecar = _read_table(path).rename(columns={"trial_type": "type"}), read_sidecar(path)
    scored_from = sidecar["FirstScoredSample"]
    table = table[table["type"] != DISTURBED].assign(
        onset=lambda rows: (rows["onset"] - scored_from).round(6)
    )
    events = event_table(table, json.loads(sidecar["EventsInWake"]))
    findings, shift = Findings.from_json(sidecar["Findings"]), scored_from - offset
    if abs(shift) > TOLERANCE or abs(findings.seconds - duration(raw)) > 1.5:
        findings = findings.moved(shift, duration(raw))
        events = events.assign(onset=(events["onset"] + shift).round(6))
        events = events[
            (events["onset"] >= 0) & (events["onset"] + events["duration"] <= duration(raw))
        ]
    return Breathing(events, findings, staging, start_time(raw))


def from_bids(
    raw: BaseRaw, bids_path: Any, derivatives_root: PathLike, *, annotate: bool = True
) -> tuple[Staging | None, Breathing | None]:
    """Read a recording's derivatives back onto its Raw.

    Parameters
    ----------
    raw : mne.io.Raw
        The recording. It may be cropped otherwise than it was for scoring.
    bids_path : mne_bids.BIDSPath | path-like
        The recording's source file in its BIDS dataset.
    derivatives_root : path-like
        The derivative dataset.
    annotate : bool
        Whether to add the results to `raw`, as `stage` and `apnea` do.

    Returns
    -------
    staging : Staging | None
        The stages, if any were written.
    breathing : Breathing | None
        The respiratory events, if any were written.
    """
    source = as_source(bids_path)
    stages, events = (
        source.derivative(Path(derivatives_root), one) for one in (STAGING, BREATHING)
    )
    if not stages.exists() and not events.exists():
        raise FileNotFoundError(
            f"Neither {stages} nor {events.name} exists. Check derivatives_root."
        )
    offset = _offset(raw, source)
    staging = _read_staging(stages, offset, raw) if stages.exists() else None
    # Events are counted against a person's stages first, as they were when they were scored.
    on_raw = read_staging(raw)
    counted_by = on_raw if on_raw and not on_raw.model else staging or on_raw
    breathing = _read_breathing(events, offset, raw, counted_by) if events.exists() else None
    if annotate and staging:
        write_staging(raw, staging)
    if annotate and breathing:
        write_breathing(raw, breathing)
    return staging, breathing
