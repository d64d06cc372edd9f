"""How many threads one scoring may use."""

import os

MAX_THREADS = 4


def n_threads() -> int:
    """Follow ``OMP_NUM_THREADS``, which joblib and Dask set in their workers, else the CPUs."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdigit() and int(requested) > 0:
        return min(int(requested), MAX_THREADS)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, MAX_THREADS)
