"""Scorings as annotations: EDF+, BDF+ and FIF."""

from pathlib import Path

import edfio
import mne

from ...core.vocabulary import says_stage
from .entries import Entry, Scoring


def read_annotation_file(path: Path) -> Scoring:
    if path.suffix.lower() == ".fif":
        found = mne.read_annotations(path)
        rows = list(zip(found.onset, found.duration, found.description, found.extras, strict=True))
    else:
        read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
        rows = [(one.onset, one.duration or 0.0, one.text, None) for one in read(path).annotations]
    return Scoring(
        [
            Entry(onset, duration, str(text), f"annotation {count}", says_stage(text), extras)
            for count, (onset, duration, text, extras) in enumerate(rows, 1)
        ]
    )
