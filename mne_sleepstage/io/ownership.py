"""Mark the annotations that this package writes, and replace only those."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..core.timeline import TOLERANCE, duration
from ..core.vocabulary import BESIDE

SCORER = "mne-sleepstage"


class Mark(NamedTuple):
    """An annotation to write. With extras of None it is somebody else's, and stays unmarked."""

    onset: float
    duration: float
    description: str
    extras: Mapping[str, str | int | float | None] | None


def _columns(
    task: str, marks: Sequence[Mark], shift: float = 0, prefix: str = ""
) -> dict[str, list]:
    """Give the arguments of `Annotations`, with extras that record what was written."""
    columns: dict[str, list] = {"onset": [], "duration": [], "description": [], "extras": []}
    for onset, length, description, extras in marks:
        # MNE checks every key, slowly, so there are few. None and NaN are left out.
        record = {
            key: value
            for key, value in (extras or {}).items()
            if value is not None and value == value
        }
        if extras is not None:
            written = f"{description}|{onset + shift:.3f}|{length:.3f}"
            record |= {"scorer": f"{SCORER} {task}", "written": written}
        for column, value in zip(
            columns.values(), (onset + shift, length, prefix + description, record), strict=True
        ):
            column.append(value)
    return columns


def as_annotations(task: str, marks: Sequence[Mark]) -> Annotations:
    return Annotations(**_columns(task, marks))


def extras_of(annotations: Annotations, index: int | np.integer) -> dict[str, Any]:
    """Give an annotation's extras, without the blanks that a CSV or BIDS table adds."""
    extras = annotations.extras[index].items()
    return {
        key: value for key, value in extras if value == value and value not in (None, "", "n/a")
    }


def was_ours(annotations: Annotations, task: str) -> np.ndarray:
    """Mark the annotations that we wrote for `task`, edited since or not."""
    scorer = f"{SCORER} {task}"
    return np.array([extra.get("scorer") == scorer for extra in annotations.extras], bool)


def own_annotations(raw: BaseRaw, task: str) -> np.ndarray:
    """Mark the annotations that we wrote for `task` and that nobody has edited since."""
    annotations = raw.annotations
    own = was_ours(annotations, task)
    written = [
        str(annotations.extras[index].get("written")).split("|") for index in np.flatnonzero(own)
    ]
    names = [BESIDE.sub("", description) for description in annotations.description[own]]
    same_name = [
        len(record) == 3 and record[0] == name for record, name in zip(written, names, strict=True)
    ]
    own[own] = same_name
    if not own.any():
        return own
    at, length = np.array([record[1:] for record in compress(written, same_name)], float).T
    starts = annotations.onset[own]
    stops = starts + annotations.duration[own]
    # Cropping cuts annotations at an edge, and concatenation moves many alike. Neither is an edit.
    joins = annotations.onset[annotations.description == "EDGE boundary"]
    edges = np.r_[raw.first_time, raw.first_time + duration(raw), joins]
    moves = np.column_stack([starts - at, stops - at - length])
    whole = np.abs(moves[:, 0] - moves[:, 1]) < TOLERANCE
    counts = Counter(np.round(moves[whole, 0], 1))
    shared = np.array([0.0, *(move for move, count in counts.items() if count > 1)])
    times = np.column_stack([starts, stops])
    in_place = np.abs(moves[..., None] - shared).min(-1) < TOLERANCE
    at_edge = np.abs(times[..., None] - edges).min(-1) < TOLERANCE + 1 / raw.info["sfreq"]
    cut = (in_place | at_edge).all(1) & at_edge.any(1) & (stops - starts < length)
    own[own] = (whole & in_place.all(1)) | cut
    return own


def replace_own(
    raw: BaseRaw, task: str, new: Sequence[Mark], is_same_kind: Callable[[str], object]
) -> None:
    """Swap our annotations for `task` with `new`, whose onsets count from the first sample.

    Where others of the same kind stay, ours get a prefix that none of those has.
    """
    own = own_annotations(raw, task)
    others = filter(is_same_kind, set(raw.annotations.description[~own]))
    taken = {match[0] if (match := BESIDE.match(other)) else "" for other in others}
    prefixes = ["auto/", *(f"auto{count + 2}/" for count in range(len(taken)))]
    prefix = next(prefix for prefix in prefixes if prefix not in taken) if taken else ""

    columns = _columns(task, new, raw.first_time, prefix)
    # set_annotations would shift the others on a cropped Raw that has no meas_date.
    raw.annotations.delete(own)
    raw.annotations.append(**columns)
