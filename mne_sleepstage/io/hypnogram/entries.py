"""What every hypnogram format is parsed into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """One row of a scoring file."""

    onset: float
    #: 0 for a marker, or for a stage that lasts until the next one.
    duration: float
    label: str
    #: Where the row is, for error messages: "line 12".
    place: str
    #: Whether the format says that this is a stage, and not just any event.
    is_stage: bool = False
    extras: Mapping[str, Any] | None = None
    #: Which of the columns ``edited`` and ``checked`` hold 1, in one of our own tables.
    flags: tuple[str, ...] = ()


@dataclass
class Scoring:
    entries: list[Entry]
    #: The meaning of labels, where the format or a sidecar defines it.
    codes: dict[str, str] = field(default_factory=dict)
    #: For times of day: the seconds from midnight at which onsets are zero.
    clock: float | None = None
    #: The same instant with its date, where the file gives it without ambiguity.
    start: datetime | None = None
    #: The name of the model whose output the file is, where only its columns or sidecar say so.
    model: str | None = None
    #: Whether a person has accepted that output.
    accepted: bool = False
