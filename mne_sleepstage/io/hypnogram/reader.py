"""Read somebody's scoring from a file."""

import csv
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import edfio
import mne
import numpy as np

from ...core.epochs import epochs_between, find_grid, largest_overlap, until_next
from ...core.files import PathLike
from ...core.intervals import covered
from ...core.stages import ALL_STAGES, UNSCORED
from ...core.timeline import TOLERANCE
from ...core.vocabulary import BESIDE, SCHEMES, event_of, says_stage, stage_of
from ...results.sleep_statistics import pair_lights
from ...results.staging import Staging
from ..ownership import SCORER
from . import times
from .entries import Entry, Scoring
from .table import read_table
from .xml import read_xml

MAX_BYTES = 50 * 2**20

Codes = dict[str, str | None]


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
        The stage for each label or integer code that needs explaining, as in ``{0: "W", 5: "R"}``.
        None as a value ignores a label.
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
        The stages, with the rest in its ``events``.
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
        staging = _to_staging(scoring, {**scoring.codes, **codes})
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
    codes: Codes = {}
    for label, meaning in [
        *SCHEMES.get((scheme or "").lower(), {}).items(),
        *(mapping or {}).items(),
    ]:
        codes[_key(str(label))] = stage = meaning and stage_of(str(meaning))
        if meaning is not None and stage is None:
            raise ValueError(
                f"mapping gives {meaning!r} for {label!r}. Pass one of {', '.join(ALL_STAGES)}, "
                f"{UNSCORED!r} or None."
            )
    return codes


def _key(label: str) -> str:
    value = times.number(label)
    return label.strip().lower() if value is None else f"{value:g}"


def _parse(
    path: Path, column: str | None, select: Mapping[str, object], epoch_seconds: float | None
) -> Scoring:
    suffix = path.suffix.lower()
    if suffix in (".edf", ".bdf", ".rec", ".fif"):
        return _read_annotations(path)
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


def _read_annotations(path: Path) -> Scoring:
    if path.suffix.lower() == ".fif":
        found = mne.read_annotations(path)
        spans = zip(found.onset, found.duration, found.description, found.extras, strict=True)
        rows = [(*span, str(extra.get("scorer")).startswith(SCORER)) for *span, extra in spans]
        rows = [row[:3] for row in rows if not row[3]] or [row[:3] for row in rows]
    else:
        read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
        rows = [(one.onset, one.duration or 0.0, one.text) for one in read(path).annotations]
    return Scoring(
        [
            Entry(onset, duration, str(text), f"annotation {count}", says_stage(text))
            for count, (onset, duration, text) in enumerate(rows, 1)
        ]
    )


def _counted_from(scoring: Scoring, clock: float | None) -> Scoring:
    """Move onsets that are times of day, so that they are zero at `clock`."""
    if scoring.clock is None or clock is None:
        return scoring
    # A scoring may begin a little before the recording, but not hours before.
    shift = (scoring.clock - clock + 3600) % times.DAY - 3600
    entries = [entry._replace(onset=entry.onset + shift) for entry in scoring.entries]
    return replace(scoring, entries=entries, clock=clock)


def _numbers_beside_letters(labels: set[str]) -> Codes:
    """Read 1, 2 and 3 as N1, N2 and N3 where wake is a letter, so that they are not codes."""
    named = {stage_of(label) for label in labels}
    numbers = {label: re.fullmatch(r"(\d)( \(uncertain\))?", label.lower()) for label in labels}
    used = {match[1] for match in numbers.values() if match}
    if "W" not in named or not used <= set("1234" if "R" in named else "123"):
        return {}
    return {_key(label): f"N{match[1]}" for label, match in numbers.items() if match}


def _unknown(entry: Entry, entries: list[Entry]) -> ValueError:
    if times.number(entry.label) is None:
        return ValueError(
            f"{entry.place} has the unknown label {entry.label!r}. Say what it means, as in "
            f"mapping={{{entry.label!r}: 'N2'}}, or map it to '?' for unscored or None to ignore it."
        )
    used = sorted({_key(one.label) for one in entries if times.number(one.label) is not None})
    return ValueError(
        f"{entry.place} has the integer code {entry.label!r} (the file uses {', '.join(used[:12])}), "
        "and codes differ between labs: REM may be 1, 2, 3, 4 or 5. Pass a mapping such as "
        f"mapping={{0: 'W', 1: 'N1', ...}}, or scheme= one of {', '.join(SCHEMES)}."
    )


def _to_staging(scoring: Scoring, codes: Codes) -> Staging:
    # Where our own output lies beside a person's, theirs is the scoring.
    entries = [
        entry for entry in scoring.entries if not BESIDE.match(entry.label)
    ] or scoring.entries
    labels = {entry.label for entry in entries}
    codes = _numbers_beside_letters(labels) | {_key(label): code for label, code in codes.items()}
    meaning = {label: codes.get(_key(label), stage_of(label)) for label in labels}
    ignored = {label for label in labels if _key(label) in codes and not meaning[label]}
    explicit = any(entry.is_stage for entry in entries)
    staged, events, unknown = [], [], []
    for entry in (entry for entry in entries if entry.label not in ignored):
        stage = meaning[entry.label]
        # Among declared stages, a bare "Artifact" or "R" is just another event.
        if stage and (
            entry.is_stage or not explicit or _key(entry.label) in codes or entry.duration >= 20
        ):
            staged.append(entry)
        elif name := event_of(entry.label):
            events.append((entry.onset, entry.duration, name))
        elif entry.is_stage:
            raise _unknown(entry, entries)
        else:
            unknown.append(entry)
    staged.sort(key=lambda entry: entry.onset)
    onsets, durations = np.reshape([entry[:2] for entry in staged], (-1, 2)).T
    spans = np.column_stack([onsets, onsets + until_next(onsets, durations)])
    for entry in unknown:  # an event that fills a hole in the hypnogram is a stage after all
        fills = (
            entry.duration >= 20
            and entry.duration % 10 == 0
            and not entry.label.lower().startswith("bad")
        )
        if (
            fills
            and covered(spans, np.array(entry.onset), np.array(entry.onset + entry.duration)) < 1
        ):
            raise _unknown(entry, entries)
    if not staged:
        raise ValueError(
            f"it holds no sleep stages; its labels are {sorted(labels)[:12]}. Pass the hypnogram, "
            "with column= or mapping= if need be, and a file of events alone as events=."
        )
    stages = np.array([meaning[entry.label] for entry in staged], object)
    _refuse_contradictions(staged, spans, stages)

    origin, epoch = find_grid(onsets, spans[:, 1] - onsets, stages)
    grid = epochs_between(spans.min(), spans.max(), origin, epoch)
    if not len(grid):
        raise ValueError(
            f"its stages span {np.ptp(spans):.3g} s, which is less than an epoch. Write times in seconds "
            "or as 23:57:30, and not as a spreadsheet's day numbers."
        )
    found = mne.Annotations(*zip(*events, strict=True)) if events else mne.Annotations([], [], [])
    return Staging(
        largest_overlap(spans, stages, grid, epoch),
        grid,
        epoch_seconds=epoch,
        lights=pair_lights(found.onset, found.description),
        events=found,
    )


def _refuse_contradictions(staged: list[Entry], spans: np.ndarray, stages: np.ndarray) -> None:
    scored = np.flatnonzero(stages != UNSCORED)
    earlier, later = scored[:-1], scored[1:]
    clash = (spans[earlier, 1] - spans[later, 0] > 1 + TOLERANCE) & (
        stages[earlier] != stages[later]
    )
    if clash.any():
        first, second = staged[earlier[clash][0]], staged[later[clash][0]]
        raise ValueError(
            f"{first.place} ({first.label!r}) and {second.place} ({second.label!r}) give two stages "
            f"for the time {second.onset:g} s. Keep one scoring of one night, or choose with select=."
        )
