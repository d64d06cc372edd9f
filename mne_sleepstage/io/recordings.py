"""Open a recording from its path."""

import warnings
from pathlib import Path

import mne
from mne.io import BaseRaw

from ..core.files import PathLike


def read_recording(path: PathLike, *, encoding: str = "utf8") -> BaseRaw:
    """Open any file that MNE reads, lazily where it can. `encoding` is that of EDF+ annotations."""
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Pass the path of a recording.")
    suffix = path.suffix.lower()
    options = {"encoding": encoding} if suffix in (".edf", ".bdf", ".rec") else {}
    try:
        with warnings.catch_warnings():
            # PSG channels always differ in their filters, and FIF names need not follow MNE's habit.
            warnings.filterwarnings(
                "ignore", "Channels contain different|Highpass cutoff|This filename"
            )
            if suffix == ".rec":  # EDF by another name, which MNE takes only as an open file
                with path.open("rb") as file:
                    return mne.io.read_raw_edf(file, preload=True, verbose="warning", **options)
            return mne.io.read_raw(path, verbose="warning", **options)
    except Exception as error:  # MNE's readers raise anything, down to a bare Exception
        remedy = (
            "Pass encoding='latin1' (--encoding latin1 on the command line)."
            if "encoding" in str(error)
            else "Check that it is whole, and in a format that mne.io.read_raw opens."
        )
        raise ValueError(
            f"Cannot read {path} ({type(error).__name__}: {error}). {remedy}"
        ) from error
