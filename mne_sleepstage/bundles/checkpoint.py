"""Read the tensors of a checkpoint without PyTorch, and without running its code."""

import io
import pickle
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self, storage: bytes) -> np.ndarray:
        positions = self.offset + np.tensordot(self.strides, np.indices(self.shape), 1)
        return np.frombuffer(storage, "<f4")[positions.astype(int)]


class _ArraysOnly(pickle.Unpickler):
    """Admits a dictionary of float tensors, and nothing else."""

    def find_class(self, module: str, name: str) -> Any:
        admitted = {
            ("collections", "OrderedDict"): OrderedDict,
            ("torch", "FloatStorage"): "float32",
            ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: _Tensor(*fields[:4]),
        }
        if (module, name) not in admitted:
            raise pickle.UnpicklingError(
                f"The checkpoint refers to {module}.{name}, and only plain arrays are admitted."
            )
        return admitted[module, name]

    def persistent_load(self, pid: Any) -> str:
        return pid[2]  # the key of a storage


def read_tensors(checkpoint: bytes) -> dict[str, np.ndarray]:
    """Unpack a tar that holds ``state.torch`` in PyTorch's legacy layout."""
    with tarfile.open(fileobj=io.BytesIO(checkpoint)) as archive:
        member = archive.extractfile("state.torch")
        stream = io.BytesIO(member.read() if member else b"")
    # Three pickles of header, the tensors, the order of their storages, and then the storages.
    *_, tensors, keys = (_ArraysOnly(stream).load() for _ in range(5))
    storages = {key: stream.read(4 * int.from_bytes(stream.read(8), "little")) for key in keys}
    return {name: tensor.array(storages[tensor.storage]) for name, tensor in tensors.items()}


def read_zipped_tensors(checkpoint: bytes) -> dict[str, np.ndarray]:
    """Unpack the ``state_dict`` of a Lightning checkpoint in PyTorch's zip layout."""
    with zipfile.ZipFile(io.BytesIO(checkpoint)) as archive:
        tensors = _ArraysOnly(io.BytesIO(archive.read("archive/data.pkl"))).load()["state_dict"]
        return {
            name: tensor.array(archive.read(f"archive/data/{tensor.storage}"))
            for name, tensor in tensors.items()
        }


def _recurrent_inputs(
    tensors: Mapping[str, np.ndarray], layer: str, name: str, gate_order: list[int]
) -> dict[str, np.ndarray]:
    """Stack both directions of a layer, with PyTorch's gates in ONNX's order."""

    def stacked(part: str) -> np.ndarray:
        both = np.stack([tensors[f"{layer}.{part}_l0{way}"] for way in ("", "_reverse")])
        gates = np.split(both, len(gate_order), axis=1)
        return np.concatenate([gates[index] for index in gate_order], axis=1)

    return {
        f"{name}_w": stacked("weight_ih"),
        f"{name}_r": stacked("weight_hh"),
        f"{name}_b": np.hstack([stacked("bias_ih"), stacked("bias_hh")]),
    }


def gru_inputs(tensors: Mapping[str, np.ndarray], layer: str, name: str) -> dict[str, np.ndarray]:
    """Give a bidirectional GRU's weights. PyTorch's gates are reset, update, new."""
    return _recurrent_inputs(tensors, layer, name, [1, 0, 2])


def lstm_inputs(tensors: Mapping[str, np.ndarray], layer: str, name: str) -> dict[str, np.ndarray]:
    """Give a bidirectional LSTM's weights. PyTorch's gates are input, forget, cell, output."""
    return _recurrent_inputs(tensors, layer, name, [0, 3, 1, 2])


def graph_inputs(weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Lay weights out as ONNX Runtime takes them without a copy."""
    return {name: np.ascontiguousarray(array, np.float32) for name, array in weights.items()}
