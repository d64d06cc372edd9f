"""The bundle format: one zip file with a manifest, ONNX graphs and arrays. It holds no code."""

import hashlib
import io
import json
import textwrap
import zipfile
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.files import PathLike, refuse_overwrite, write_whole
from .manifest import REQUIRED, Manifest, validated_in_0_1_0

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2**30

_MANIFEST = "manifest.json"
_CARD_SECTIONS = ("validation", "training_data", "credit", "scores", "limits", "licence")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Bundle:
    """A trained model, with its feature recipe and its model card.

    Get one from `load_bundle` or `train`.

    Attributes
    ----------
    manifest : dict
        The classes, the experts with their feature recipes, and the card.
    """

    def __init__(self, manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
        hashes = {name: _digest(content) for name, content in files.items()}
        complete = {**manifest, "format_version": FORMAT_VERSION, "files": hashes}
        self.manifest: Manifest = json.loads(json.dumps(complete))
        self.files = dict(files)
        self._sessions: dict[str, InferenceSession] = {}

    def __repr__(self) -> str:
        return f"<Bundle | {self.name}, {self.manifest['task']}, {self.sha256[:12]}>"

    def __reduce__(self) -> tuple[type, tuple]:
        return Bundle, (self.manifest, self.files)  # sessions cannot be sent to a worker

    @property
    def name(self) -> str:
        """The model's name."""
        return self.manifest["name"]

    @property
    def classes(self) -> tuple[str, ...]:
        """What the model tells apart."""
        return tuple(self.manifest["classes"])

    @property
    def validation(self) -> str:
        """How far the model has been checked against experts."""
        return self.manifest["card"].get("validation", "Not validated against expert scoring.")

    @property
    def validated(self) -> bool:
        """Whether the model has been checked against experts at all."""
        return self.manifest["card"].get("validated", validated_in_0_1_0(self.validation))

    @cached_property
    def sha256(self) -> str:
        """The hash of the file that the bundle was read from, or that `save` writes."""
        return _digest(self._archive())

    def card(self) -> str:
        """Give the model card as text: data, credit, scores and limits."""
        card: Mapping[str, Any] = self.manifest["card"]
        lines = [f"{self.name}: {card.get('summary', '')}", f"SHA-256: {self.sha256}"]
        for section in filter(card.get, _CARD_SECTIONS):
            items = card[section]
            if isinstance(items, dict):
                items = [f"{key}: {value}" for key, value in items.items()]
            lines += ["", section.replace("_", " ").capitalize()]
            lines += [
                textwrap.fill(str(item), 88, initial_indent="- ", subsequent_indent="  ")
                for item in ([items] if isinstance(items, str) else items)
            ]
        return "\n".join(lines)

    def save(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write the bundle to one file, which ``model=`` then takes.

        Parameters
        ----------
        path : path-like
            Where to write. The file is a zip archive, whatever its suffix.
        overwrite : bool
            Whether to replace a file that exists.

        Returns
        -------
        pathlib.Path
            The file written.
        """
        refuse_overwrite(Path(path), overwrite=overwrite)
        write_whole(Path(path), self._archive())
        return Path(path)

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        """Read the arrays of the member `name`."""
        with np.load(io.BytesIO(self.files[name]), allow_pickle=False) as archive:
            return dict(archive)

    def run(self, graph: str, inputs: np.ndarray, **named: np.ndarray) -> np.ndarray:
        """Run the ONNX member `graph`, and give its last output."""
        if graph not in self._sessions:
            self._sessions[graph] = open_graph(self.files[graph])
        return run_graph(self._sessions[graph], inputs, **named)

    def _archive(self) -> bytes:
        members = {_MANIFEST: json.dumps(self.manifest, indent=1).encode(), **self.files}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in members.items():  # undated, so that the hash repeats
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            archive.comment = _digest(members[_MANIFEST]).encode()
        return buffer.getvalue()


def pack_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Make a member that `Bundle.arrays` reads."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def open_graph(graph: bytes) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the graphs are small, and callers run them side by side
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def run_graph(session: "InferenceSession", inputs: np.ndarray, **named: np.ndarray) -> np.ndarray:
    feed = {session.get_inputs()[0].name: np.asarray(inputs, np.float32), **named}
    return session.run(None, feed)[-1]


def read_bundle(path: Path) -> Bundle:
    """Read a bundle and check that it is whole."""
    remedy = "Download, copy or save the bundle again."
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise ValueError(
                    f"{path} unpacks to {size / 2**30:.1f} GiB, and the limit for a bundle is "
                    f"{MAX_UNPACKED_BYTES / 2**30:g} GiB. Pass a file written by Bundle.save."
                )
            files = {name: archive.read(name) for name in archive.namelist()}
            sealed = archive.comment == _digest(files[_MANIFEST]).encode()
        manifest = json.loads(files.pop(_MANIFEST))
        version = manifest["format_version"]
        newer = version > FORMAT_VERSION
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
        *(KeyError, TypeError, json.JSONDecodeError, UnicodeDecodeError),
    ) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a model bundle ({error!r}). {remedy}"
        ) from error
    if newer:
        raise ValueError(
            f"{path} has bundle format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade mne-sleepstage."
        )
    lacking = [key for key, kind in REQUIRED.items() if not isinstance(manifest.get(key), kind)]
    if lacking:
        raise ValueError(f"The manifest of {path} lacks {', '.join(lacking)}. {remedy}")
    bundle = Bundle(manifest, files)
    found, expected = bundle.manifest["files"], manifest["files"]
    altered = sorted(name for name in {*found, *expected} if found.get(name) != expected.get(name))
    if altered or not sealed:
        raise ValueError(
            f"{path} was altered: the SHA-256 of {', '.join(altered) or _MANIFEST} is not the one "
            f"that it was saved with. {remedy}"
        )
    with path.open("rb") as file:
        bundle.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return bundle
