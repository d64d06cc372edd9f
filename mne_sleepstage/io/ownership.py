"""Mark the annotations that this package writes, and replace only those."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from mne import Annotations
from mne.io import BaseRaw

from ..signals.reading import duration
from .vocabulary import BESIDE

SCORER = "mne-sleepstage"
#: FIF stores onsets as float32, which is this coarse after some days.
TOLERANCE = 0.13


def _plain(value: Any) -> str | int | float | None:
    value = value.item() if isinstance(value, np.generic) else value
    return None if value != value else int(value) if isinstance(value, bool) else value


def marked(
    task: str,
    onsets: Sequence[float] | np.ndarray,
    durations: Sequence[float] | np.ndarray,
    descriptions: Sequence[str],
    extras: Sequence[Mapping[str, Any] | None],
) -> Annotations:
    """Make annotations whose extras record what was written. Extras of None leave one unmarked."""
    records = [
        {}
        if extra is None
        else {
            **{key: plain for key, value in extra.items() if (plain := _plain(value)) is not None},
            "scorer": SCORER,
            "task": task,
            "written_as": description,
            "written_at": float(onset),
            "written_for": float(length),
        }
        for onset, length, description, extra in zip(
            onsets, durations, descriptions, extras, strict=True
        )
    ]
    return Annotations(onsets, durations, descriptions, extras=records)


def own_annotations(raw: BaseRaw, task: str) -> np.ndarray:
    """Mark the annotations that we wrote for `task` and that nobody has edited since."""
    annotations = raw.annotations
    own = np.array(
        [
            extra.get("scorer") == SCORER
            and extra.get("task") == task
            and extra.get("written_as") == BESIDE.sub("", description)
            for extra, description in zip(annotations.extras, annotations.description, strict=True)
        ],
        bool,
    )
    if not own.any():
        return own
    extras = [extra for extra, mine in zip(annotations.extras, own, strict=True) if mine]
    at, length = np.array([(e["written_at"], e["written_for"]) for e in extras], float).T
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
    raw: BaseRaw, task: str, new: Annotations, is_same_kind: Callable[[str], object]
) -> None:
    """Swap our annotations for `task` with `new`, whose onsets count from the first sample.

    Where others of the same kind stay, ours get a prefix that none of those has.
    """
    own = own_annotations(raw, task)
    others = filter(is_same_kind, set(raw.annotations.description[~own]))
    taken = {match[0] if (match := BESIDE.match(other)) else "" for other in others}
    prefixes = ["auto/", *(f"auto{count + 2}/" for count in range(len(taken)))]
    prefix = next(prefix for prefix in prefixes if prefix not in taken) if taken else ""

    onsets = new.onset + raw.first_time
    extras = [
        {**extra, "written_at": float(onset)} if extra else {}
        for extra, onset in zip(new.extras, onsets, strict=True)
    ]
    descriptions = [prefix + description for description in new.description]
    # set_annotations would shift the others on a cropped Raw that has no meas_date.
    raw.annotations.delete(own)
    raw.annotations.append(onsets, new.duration, descriptions, extras=extras)
