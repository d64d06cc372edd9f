"""Scorings as text: CSV and TSV tables, BIDS events, plain lists, RemLogic and Domino exports."""

import csv
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from ...core.stages import ALL_STAGES, EPOCH_SECONDS
from ...core.text import words
from ...core.vocabulary import event_of, says_stage, stage_of
from ..annotations.ledger import UNKNOWN_MODEL
from . import times
from .entries import Entry, Scoring

_STAGE = r"stag|stadi|hypno|\bstate\b|^scor(e|ing)$"
_EVENT = r"^(trial type|description|events?( type| name)?|labels?|annotations?|type|value|name)$"
_UNIT = r"( (in )?(s|secs?|seconds?|ms|min|minutes?|h|hours?|hh mm ss( xxx)?))?$"
_STARTS = r"onset|(start|begin)( ?time)?|(clock |elapsed )?time( ?stamp)?|sec(ond)?s|date ?time"
_ONSET = rf"^(epoch )?({_STARTS}){_UNIT}"
_DURATION = rf"^(epoch )?(dur(ation)?|length){_UNIT}"
_END = rf"^(epoch )?(end|stop)( ?time)?{_UNIT}"
_EPOCH = r"^epochs?( (no|nr|num|number|index|id))?$"
_MOST_SCORERS = 12
_SECONDS_PER = {
    "ms": 0.001,
    "min": 60,
    "minute": 60,
    "minutes": 60,
    "h": 3600,
    "hour": 3600,
    "hours": 3600,
}


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def _rows(path: Path) -> list[Row]:
    text = str(
        from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or ""
    )
    lines = text.lstrip("\ufeff").splitlines()
    filled = [line for line in lines if line.strip()]
    # A table's own lines are its last ones, and usually hold a time; a title's often do neither.
    filled = [line for line in filled[-7:] if re.match(r"\W*\d", line)] or filled[-7:]
    separators = [
        mark for mark in "\t;,|" if sum(mark in line for line in filled) > len(filled) / 2
    ]
    if (
        not separators
        and sum(bool(re.match(r"\s*[\d.:]+\s+\S", line)) for line in filled) > len(filled) / 2
    ):
        lines = [re.sub(r"(?<!(?i:stage))(?<!(?i:sleep))\s+", "\t", line.strip()) for line in lines]
    reader = csv.reader(lines, delimiter=[*separators, "\t"][0], skipinitialspace=True)
    rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _is_time(cell: str) -> bool:
    return times.number(cell) is not None or bool(re.match(r"[\d./T -]*\d:\d\d", cell))


def _is_data(row: Row) -> bool:
    """Tell a row of the table from a title or a ``key: value`` line above it."""
    cells = [cell for cell in row.cells if cell]
    return _is_time(cells[0]) or any(stage_of(cell) not in (None, "?") for cell in cells)


def _split_header(rows: list[Row]) -> tuple[list[Row], Row | None, list[Row]]:
    """Give the rows above the table, its header if it has one, and its body."""
    known = re.compile("|".join([_STAGE, _EVENT, _ONSET, _DURATION, _END, _EPOCH]))
    width = np.median([sum(map(bool, row.cells)) for row in rows[-7:]] or [1])
    full = (index for index, row in enumerate(rows) if sum(map(bool, row.cells)) >= min(width, 2))
    first_data = next((index for index in full if _is_data(rows[index])), len(rows))

    def names(row: Row) -> int:
        cells = [cell for cell in row.cells if cell]
        short = [cell for cell in cells if len(words(cell).split()) < 7 and not cell.endswith(":")]
        return sum(bool(known.search(words(cell))) for cell in short) * (
            len(cells) >= min(width, 2)
        )

    best = max(range(first_data), key=lambda index: (names(rows[index]), index), default=None)
    if best is not None and names(rows[best]):
        return rows[:best], rows[best], rows[best + 1 :]
    # Only a sentence passes for a title. A lone word could be a stage that we do not know.
    titles = [row for row in rows[:first_data] if re.search(r"[\s:#]", " ".join(row.cells).strip())]
    return rows[: len(titles)], None, rows[len(titles) :]


def _guess_names(body: list[Row]) -> list[str]:
    """Name the columns of a table without a header, where only one reading is possible."""
    sample = [row for row in body if len(row.cells) >= len(body[0].cells)][:50]
    columns = [[row.cell(index) for row in sample] for index in range(len(body[0].cells))]
    used = [index for index, column in enumerate(columns) if any(column)]
    timed = [index for index in used[:-1] if all(_is_time(cell) for cell in columns[index])]
    if timed != used[:-1] or len(timed) > 2:
        raise ValueError(
            f"line {body[0].line} has {len(used)} columns and no header that names the stages. "
            "Add a header such as 'onset,duration,stage', or name the stages' column with column=."
        )
    names = [""] * len(columns)
    values = [np.array([times.number(cell) for cell in columns[index]], float) for index in timed]
    for index, name in zip(used, [*["onset", "duration"][: len(timed)], "stage"], strict=True):
        names[index] = name
    if timed and (np.diff(values[0]) == 1).all():
        names[timed[0]], names[timed[-1]] = "epoch", "onset" if len(timed) == 2 else "epoch"
    elif len(timed) == 2 and np.allclose(values[0][1:], values[1][:-1]) and len(sample) > 2:
        names[timed[1]] = "end"
    return names


def _label_column(header: list[str], body: list[Row], column: str | None) -> int:
    names = [words(name) for name in header]
    if column is not None:
        if words(column) not in names:
            raise ValueError(f"it has no column {column!r}. Pass one of {header} as column=.")
        return names.index(words(column))
    staged = [index for index, name in enumerate(names) if re.search(_STAGE, name)]
    events = [index for index, name in enumerate(names) if re.search(_EVENT, name)]
    if events:
        first = min(events, key=lambda index: names[index] in ("value", "type"))
        # Where the events hold the stages, a column of stages only repeats the current one.
        if not staged or any(says_stage(row.cell(first)) for row in body):
            return first
    human = [
        index for index in staged if not re.search(r"\b(ai|auto\w*|pred\w*|model)\b", names[index])
    ]
    if len(human or staged) != 1:
        raise ValueError(
            f"it is unclear which of the columns {header} to read. Name it with column=."
        )
    return (human or staged)[0]


def _selected(header: list[str], body: list[Row], select: Mapping[str, object]) -> list[Row]:
    names = [words(name) for name in header]
    for name, value in select.items():
        if words(name) not in names:
            raise ValueError(f"it has no column {name!r} to select by. Its columns are {header}.")
        index = names.index(words(name))
        present = sorted({row.cell(index) for row in body})
        body = [row for row in body if row.cell(index).lower() == str(value).lower()]
        if not body:
            raise ValueError(f"no row has {name}={value!r}. Select one of {present[:20]}.")
    return body


def _seconds(body: list[Row], index: int, name: str, *, optional: bool = False) -> np.ndarray:
    values = []
    scale = _SECONDS_PER.get(name.split()[-1], 1)
    for row in body:
        cell = row.cell(index)
        value = times.clock_seconds(cell) if ":" in cell else times.number(cell)
        if value is None and not (optional and words(cell) in ("", "n a", "na", "nan")):
            raise ValueError(
                f"line {row.line} has {cell!r} as its {name}. Write seconds, or a time as 23:57:30."
            )
        values.append((value or 0.0) * (1 if ":" in cell else scale))
    return np.array(values)


def _refuse_several_runs(
    header: list[str], body: list[Row], onsets: np.ndarray, label: int
) -> None:
    """Stop where the times start again along with a change in another column."""
    restarts = np.flatnonzero((np.diff(onsets) < 0) & (onsets[1:] <= onsets[0])) + 1
    for index, name in enumerate(header if len(restarts) else []):
        cells = np.array([row.cell(index) for row in body])
        changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
        if (
            index != label
            and np.array_equal(changes, restarts)
            and not re.search(_DURATION, words(name))
        ):
            raise ValueError(
                f"it holds several runs, as its times start again at line {body[restarts[0]].line}. "
                f"Choose one, as in select={{{name!r}: {str(cells[0])!r}}}."
            )


def _sidecar_codes(path: Path, column: str) -> dict[str, str]:
    """Read the ``Levels`` that a BIDS sidecar gives for a column."""
    sidecar = path.with_suffix(".json")
    if not path.stem.endswith("_events") or not sidecar.is_file():
        return {}
    levels = json.loads(sidecar.read_bytes()).get(column, {}).get("Levels", {})
    return {code: stage for code, text in levels.items() if (stage := stage_of(str(text)))}


def _model_of(path: Path, header: list[str], body: list[Row]) -> tuple[str | None, bool]:
    """Tell one of our own tables by its sidecar or its probabilities, and whether it was accepted."""
    columns = [header.index(name) for stage in ALL_STAGES if (name := f"p_{stage}") in header]
    if not columns:
        return None, False
    sidecar = path.with_suffix(".json")
    described = json.loads(sidecar.read_bytes()) if sidecar.is_file() else {}
    if "FormatVersion" in described:
        return described["Model"]["Name"], described.get("Accepted", False)
    # A person's probabilities are 0 or 1, and those of a consensus are shares of a few votes.
    values = np.array([times.number(row.cell(index)) or 0 for row in body for index in columns])
    votes = values[:, None] * np.arange(1, _MOST_SCORERS + 1)
    is_share = np.isclose(votes, votes.round(), rtol=0, atol=1e-3).any(1)
    return None if is_share.all() else UNKNOWN_MODEL, False


def _domino_events(body: list[Row]) -> list[Row]:
    """Cut Domino's ``start-end`` cells down to the start; a duration follows anyway."""
    return [
        Row(row.line, [re.sub(r"(:\d\d,\d+)-.*", r"\1", row.cells[0]), *row.cells[1:]])
        for row in body
    ]


def read_table(
    path: Path, column: str | None, select: Mapping[str, object], epoch_seconds: float | None
) -> Scoring:
    above, header_row, body = _split_header(_rows(path))
    # Comments go, but a spreadsheet's #REF! is an error.
    body = _domino_events(
        [row for row in body if not re.match(r"#(?![A-Z/0]+[!?A]$)", row.cells[0])]
    )
    if not body:
        return Scoring([])
    header = header_row.cells if header_row else _guess_names(body)
    body = _selected(header, body, select)
    label, names = _label_column(header, body, column), [words(name) for name in header]
    onset, duration, end, epoch = (
        next((index for index, name in enumerate(names) if re.search(pattern, name)), None)
        for pattern in (_ONSET, _DURATION, _END, _EPOCH)
    )
    preamble = "\n".join(" ".join(row.cells) for row in above)
    if "*duration" in preamble.lower():  # Visbrain gives the time at which each stage ends
        onset, end = None, onset

    scoring = Scoring([], _sidecar_codes(path, header[label]))
    scoring.model, scoring.accepted = _model_of(path, header, body)
    length = epoch_seconds or EPOCH_SECONDS
    durations = np.full(len(body), float(epoch_seconds or 0) if onset is not None else length)
    if duration is not None:
        durations = _seconds(body, duration, names[duration], optional=True)
    if onset is not None:
        onsets = _seconds(body, onset, names[onset])
        if ":" in body[0].cell(onset):
            dated = re.search(r"(?i)(start time|recording date):?(.*)", preamble)
            onsets = _from_clock(scoring, onsets, body[0].cell(onset), dated[2] if dated else "")
    elif end is not None:
        stops = _seconds(body, end, names[end])
        onsets = stops - durations if duration is not None else np.r_[0, stops[:-1]]
    elif epoch is not None:
        counts = _seconds(body, epoch, names[epoch])
        onsets = (counts - min(counts.min(), 1)) * length
    else:
        onsets = np.cumsum(durations) - durations
    if end is not None and duration is None:
        durations = (_seconds(body, end, names[end]) - (scoring.clock or 0) - onsets) % times.DAY
    _refuse_several_runs(header, body, onsets, label)

    flag_columns = {name: names.index(name) for name in ("edited", "checked") if name in names}
    only_stages = onset is None or (
        header_row is not None and bool(re.search(_STAGE, names[label]))
    )
    for row, start, span in zip(body, onsets, durations, strict=True):
        text = row.cell(label)
        if text.lower() in ("", "n/a"):
            if onset is not None:
                continue
            text = "?"
        is_stage = says_stage(text) or ((only_stages or not header_row) and not event_of(text))
        flags = tuple(name for name, index in flag_columns.items() if row.cell(index) == "1")
        scoring.entries.append(Entry(start, span, text, f"line {row.line}", is_stage, flags=flags))
    if onset is None and duration is None and epoch_seconds is None:
        _refuse_seconds([entry.label for entry in scoring.entries])
    return scoring


def _from_clock(scoring: Scoring, clocks: np.ndarray, first_cell: str, stated: str) -> np.ndarray:
    """Count clock times from the first row, and note when that was."""
    day = times.calendar_date(first_cell) or times.calendar_date(stated)
    onsets = times.elapsed(clocks)
    # MNE writes seconds from the first sample as times on the first day of 1970.
    if day is not None and day.year == 1970:
        return onsets + clocks[0]
    scoring.clock = float(clocks[0] + onsets.min())
    scoring.start = times.instant(day, scoring.clock)
    return onsets - onsets.min()


def _refuse_seconds(labels: list[str]) -> None:
    changes = np.flatnonzero(np.array(labels[1:]) != np.array(labels[:-1])) + 1
    if len(changes) >= 5 and not (changes % EPOCH_SECONDS).any():
        raise ValueError(
            "its stage changes only every 30 rows, so it seems to have one row a second. "
            "Pass epoch_seconds=1, or epoch_seconds=30 if each row is an epoch."
        )
