"""Read the tensors of a RobustSleepNet checkpoint without PyTorch, and without running its code."""

import io
import pickle
import tarfile
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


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
    storages = {
        key: np.frombuffer(stream.read(4 * int.from_bytes(stream.read(8), "little")), "<f4")
        for key in keys
    }
    return {
        name: storages[key][offset + np.tensordot(strides, np.indices(shape), 1)]
        for name, (key, offset, shape, strides) in tensors.items()
    }
