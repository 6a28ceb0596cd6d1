"""How many cores, and how much memory, this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# A worker's peak: the libraries and a large photo, and several copies of the model while it is loaded.
_WORKER_BYTES, _COPIES_OF_MODEL = 300_000_000, 6
_SHARE_OF_MEMORY = 0.6


def usable_cores() -> int:
    """The cores that affinity allows, or fewer if a container or a service has a smaller CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, cpu_quotas(Path("/")))])


def affordable_workers(model: Path) -> int:
    """One for each usable core, or as many as the memory holds with this model."""
    memory = min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *memory_limits(Path("/"))])
    each = _WORKER_BYTES + _COPIES_OF_MODEL * (model.stat().st_size if model.is_file() else 0)
    return max(1, min(usable_cores(), int(memory * _SHARE_OF_MEMORY / each)))


def cpu_quotas(root: Path) -> Iterator[float]:
    """In cores."""
    for quota, period in _limits(root, "cpu.max", ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        yield quota / period


def memory_limits(root: Path) -> Iterator[int]:
    for (limit,) in _limits(root, "memory.max", ["memory/memory.limit_in_bytes"]):
        yield limit


def _limits(root: Path, version_2: str, version_1: list[str]) -> Iterator[list[int]]:
    """The numbers of each limit that is set on this process's control group or on one above it."""
    group = Path()
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                group = Path(line.removeprefix("0::/"))
    for names in (*([str(folder / version_2)] for folder in (group, *group.parents)), version_1):
        with suppress(OSError):
            words = " ".join((root / "sys/fs/cgroup" / name).read_text() for name in names).split()
            if words[0] not in ("max", "-1"):
                yield [int(word) for word in words]
