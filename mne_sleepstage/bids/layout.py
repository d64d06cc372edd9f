"""Where the derivatives of a recording go, and the files that describe their dataset."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._version import __version__
from ..core.files import PathLike, write_whole
from ..io.annotations.ledger import PACKAGE
from .columns import HED_VERSION

DATATYPES = ("eeg", "ieeg", "meg")

_README = """\
Sleep stages and respiratory events, scored by mne-sleepstage from the BIDS dataset that
dataset_description.json links to. They are model-labelled unless a sidecar says otherwise.
Each sidecar names the model, its validation status and the channels that were used.
This is the output of research software, not of a medical device.
"""
# Reports, group tables, and what a killed job may leave.
_IGNORED = ("*.html", "group_*", "*.partial*")


@dataclass(frozen=True)
class Source:
    """A recording in a BIDS dataset."""

    path: Path
    root: Path

    @property
    def name(self) -> str:
        """The entities, as in ``sub-01_task-sleep``."""
        return self.path.name.rpartition("_")[0]

    @property
    def uri(self) -> str:
        return f"bids:raw:{self.path.relative_to(self.root).as_posix()}"

    def report(self, out: Path) -> Path:
        return self.derivative(out, "sleepstage", "report.html")

    def derivative(self, out: Path, description: str, ending: str = "events.tsv") -> Path:
        entities = [
            part for part in self.name.split("_") if not part.startswith(("desc-", "split-"))
        ]
        return (
            out
            / self.path.parent.relative_to(self.root)
            / "_".join([*entities, f"desc-{description}", ending])
        )


def as_source(bids_path: Any) -> Source:
    """Take an `mne_bids.BIDSPath`, or the path of a recording in a BIDS dataset."""
    if getattr(bids_path, "root", "") is None:
        raise ValueError(
            f"The BIDSPath {bids_path.basename} has no root. Set root= to the dataset's folder."
        )
    if hasattr(bids_path, "fpath"):
        found = bids_path.fpath
        if not found.exists():  # it lacks its datatype, suffix or extension
            options = [
                s.path
                for s in find_sources(Path(bids_path.root))
                if bids_path.basename.startswith(s.name + "_") or s.name == bids_path.basename
            ]
            found = options[0] if len(options) == 1 else found
        bids_path = found
    path = Path(os.path.abspath(bids_path))  # noqa: PTH100 (resolving would follow git-annex links)
    subject = re.match(r"sub-[^_]+(?=_)", path.name)
    folders = [folder for folder in path.parents if subject and folder.name == subject[0]]
    if not folders or "_task-" not in path.name or not path.exists():
        raise ValueError(
            f"{path} is not a recording in a BIDS dataset. Pass a BIDSPath, or the path of an "
            "existing file such as bids/sub-01/eeg/sub-01_task-sleep_eeg.edf."
        )
    return Source(path, folders[0].parent)


def find_sources(root: Path) -> list[Source]:
    """List a dataset's recordings. Only the subjects' own folders are searched, no derivatives."""
    root = Path(os.path.abspath(root))  # noqa: PTH100
    paths = [
        path
        for datatype in DATATYPES
        for level in ("sub-*", "sub-*/ses-*")
        for path in root.glob(f"{level}/{datatype}/sub-*_{datatype}.*")
        if path.suffix.lower()
        in (".edf", ".bdf", ".vhdr", ".set", ".fif", ".ds", ".con", ".sqd", ".mefd", ".nwb")
        and not re.search(r"_split-(?!0*1_)|_acq-(calibration|crosstalk)|_task-noise", path.name)
    ]
    return [Source(path, root) for path in sorted(paths)]


def json_text(content: Any) -> str:
    """Write JSON with null for NaN, which JSON lacks."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return None if isinstance(value, float) and not np.isfinite(value) else value

    return json.dumps(plain(content), indent=2, allow_nan=False) + "\n"


def prepare_dataset(out: PathLike, root: Path) -> Path:
    """Describe the derivative dataset, unless it is there. Every job writes the same text."""
    out = Path(out)
    description = out / "dataset_description.json"
    link = Path(os.path.relpath(root.resolve(), out.resolve())).as_posix()
    # Looked at once, as another job may write it at any moment.
    found = json.loads(description.read_bytes()) if description.exists() else None
    if found is not None:
        makers = [
            maker.get("Description", "") + maker.get("Name", "")
            for maker in found.get("GeneratedBy", [])
        ]
        linked = found.get("DatasetLinks", {}).get("raw", "")
        if not any(PACKAGE in maker for maker in makers) or (
            linked != link and (out / linked).exists()
        ):
            raise ValueError(
                f"{out} already holds another dataset ({found.get('Name')!r}), or derivatives of "
                f"another source. Pass a folder of its own, such as {root / 'derivatives' / PACKAGE}."
            )
        if linked == link:
            return out
    # Under derivatives/, BIDS wants the pipeline's name to be part of the folder's.
    folder = out.resolve()
    name = (
        folder.name
        if folder.parent.name == "derivatives" and PACKAGE not in folder.name
        else PACKAGE
    )
    for file, text in {"README": _README, ".bidsignore": "\n".join(_IGNORED) + "\n"}.items():
        if not (out / file).exists():
            write_whole(out / file, text)
    content: dict[str, Any] = {
        "Name": "Sleep stages and respiratory events",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "HEDVersion": HED_VERSION,
        "GeneratedBy": [
            {"Name": name, "Version": __version__, "Description": f"Scored by {PACKAGE}"}
        ],
    } | (found or {})
    write_whole(
        description,
        json_text(content | {"DatasetLinks": {**content.get("DatasetLinks", {}), "raw": link}}),
    )
    return out
