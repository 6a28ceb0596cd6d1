"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """The cores that affinity allows, or fewer if a container or a service has a smaller CPU quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *map(math.ceil, cpu_quotas(Path("/")))])


def cpu_quotas(root: Path) -> Iterator[float]:
    """The quotas, in cores, of this process's control group and of those above it."""
    mount = root / "sys/fs/cgroup"
    group = Path()
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                group = Path(line.removeprefix("0::/"))
    version_2 = [[mount / folder / "cpu.max"] for folder in (group, *group.parents)]
    version_1 = [mount / "cpu/cpu.cfs_quota_us", mount / "cpu/cpu.cfs_period_us"]
    for files in (*version_2, version_1):
        with suppress(OSError):
            quota, period = " ".join(file.read_text() for file in files).split()
            if quota not in ("max", "-1"):
                yield int(quota) / int(period)
