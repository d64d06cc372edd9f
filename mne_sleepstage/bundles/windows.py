"""Run a sequence network over a long recording in overlapping windows."""

from collections.abc import Callable

import numpy as np


def in_windows(
    run: Callable[[np.ndarray], np.ndarray], inputs: np.ndarray, size: int, margin: int
) -> np.ndarray:
    """Apply `run` to batches of windows of `size` steps, and use each but for its margins."""
    size = min(size, len(inputs))
    starts = np.unique(
        np.arange(0, len(inputs), max(size - 2 * margin, 1)).clip(max=len(inputs) - size)
    )
    windows = starts[:, None] + np.arange(size)
    batches = np.array_split(windows, min(windows.size * inputs[0].size // 2**21 + 1, len(windows)))
    outputs = np.concatenate([run(inputs[batch]) for batch in batches])
    steps = np.arange(len(inputs))
    nearest = np.searchsorted((starts[1:] + starts[:-1] + size) / 2, steps, "right")
    return outputs[nearest, steps - starts[nearest]]
