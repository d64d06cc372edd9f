"""Read somebody's scoring from a file."""

import csv
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from ...core.files import PathLike
from ...core.stages import ALL_STAGES, UNSCORED
from ...core.vocabulary import SCHEMES, event_of, stage_of
from ...results.staging import Staging
from ..annotations.stage_labels import Codes
from . import times
from .annotation_files import read_annotation_file
from .conversion import code_key, to_staging
from .entries import Scoring
from .table import read_table
from .xml import read_xml

MAX_BYTES = 50 * 2**20


def read_hypnogram(
    path: PathLike,
    *,
    mapping: Mapping[str | int, str | None] | str | None = None,
    scheme: str | None = None,
    column: str | None = None,
    select: Mapping[str, object] | None = None,
    epoch_seconds: float | None = None,
    start: datetime | None = None,
    events: PathLike | Sequence[PathLike] = (),
    keep_stage_4: bool = False,
) -> Staging:
    """Read a scoring: stages, with any respiratory events, arousals and lights markers.

    Parameters
    ----------
    path : path-like
        An EDF+ file, BIDS events, NSRR, Profusion or Alice XML, a RemLogic or Domino text export,
        a CSV or TSV table, or a list with one stage per line.
    mapping : dict | None
        The stage or event for each label or integer code that needs explaining, as in
        ``{0: "W", 5: "R"}``. None as a value ignores a label.
    scheme : str | None
        A named meaning of integer codes, which are never guessed: ``"aasm"``, ``"yasa"``,
        ``"boas"``, ``"nsrr"``, ``"ucddb"``, ``"deltamed"`` or ``"physip"``.
    column : str | None
        The column of a table that holds the stages, where that is not plain.
    select : dict | None
        Which rows to read of a table with several runs, as in ``{"session": "night1"}``.
    epoch_seconds : float | None
        How long each row lasts in a table without durations. The default is 30.
    start : datetime | None
        The clock time of the recording's first sample, such as ``raw.info["meas_date"]``, for a
        file that gives times of day. Without it, onsets count from the file's first row.
    events : path-like | list of path-like
        Further files with events of the same night, as Domino exports them.
    keep_stage_4 : bool
        Whether to keep R&K stage 4 as ``"N4"`` instead of merging it into N3.

    Returns
    -------
    Staging
        The stages, with the rest in its ``events``. A file that this package wrote gives a model's
        staging, which is never taken for a person's.
    """
    path, codes = Path(path), _codes(mapping, scheme)
    if epoch_seconds is not None and not epoch_seconds > 0:
        raise ValueError(
            f"epoch_seconds={epoch_seconds} is not a length. Pass seconds, such as 30."
        )
    extra = [events] if isinstance(events, str | Path) else events
    reading = path
    try:
        scoring = _parse(path, column, select or {}, epoch_seconds)
        if start is not None and scoring.clock is not None:
            midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
            scoring = replace(
                _counted_from(scoring, (start - midnight).total_seconds()), start=start
            )
        for reading in map(Path, extra):  # type: ignore[arg-type]
            more = _counted_from(_parse(reading, None, {}, None), scoring.clock)
            scoring.entries += [entry for entry in more.entries if event_of(entry.label)]
        reading = path
        staging = to_staging(scoring, {**scoring.codes, **codes})
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read {reading}: {error}") from error
    if scoring.clock and scoring.start is None:
        warnings.warn(
            f"{path.name} gives times of day but no clear date, so onsets count from its first row. "
            "If the recording starts at another time, pass start=raw.info['meas_date'].",
            RuntimeWarning,
            stacklevel=2,
        )
    staging.start = scoring.start or start
    staging.timed_by_clock = scoring.start is not None and start is None
    return staging if keep_stage_4 else staging.in_aasm_stages()


def _codes(mapping: Mapping[str | int, str | None] | str | None, scheme: str | None) -> Codes:
    if isinstance(mapping, str):
        mapping, scheme = None, mapping
    if scheme is not None and scheme.lower() not in SCHEMES:
        raise ValueError(
            f"scheme={scheme!r} is not known. Pass one of {', '.join(SCHEMES)}, or a mapping."
        )
    codes: dict[str, str | None] = {}
    for label, meaning in [
        *SCHEMES.get((scheme or "").lower(), {}).items(),
        *(mapping or {}).items(),
    ]:
        codes[code_key(str(label))] = stage = meaning and (
            stage_of(str(meaning)) or event_of(str(meaning))
        )
        if meaning is not None and stage is None:
            raise ValueError(
                f"mapping gives {meaning!r} for {label!r}. Pass one of {', '.join(ALL_STAGES)}, "
                f"{UNSCORED!r}, an event such as 'Hypopnea', or None."
            )
    return codes


def _parse(
    path: Path, column: str | None, select: Mapping[str, object], epoch_seconds: float | None
) -> Scoring:
    suffix = path.suffix.lower()
    if suffix in (".edf", ".bdf", ".rec", ".fif"):
        return read_annotation_file(path)
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(
            f"it has {size / 2**20:.0f} MiB, and the limit for a scoring is {MAX_BYTES // 2**20} MiB. "
            "Pass the hypnogram, not the signals."
        )
    return (
        read_xml(path)
        if suffix in (".xml", ".rml")
        else read_table(path, column, select, epoch_seconds)
    )


def _counted_from(scoring: Scoring, clock: float | None) -> Scoring:
    """Move onsets that are times of day, so that they are zero at `clock`."""
    if scoring.clock is None or clock is None:
        return scoring
    # A scoring may begin a little before the recording, but not hours before.
    shift = (scoring.clock - clock + 3600) % times.DAY - 3600
    entries = [entry._replace(onset=entry.onset + shift) for entry in scoring.entries]
    return replace(scoring, entries=entries, clock=clock)
