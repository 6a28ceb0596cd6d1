"""`make chaos` in short: fewer jobs and faults, shorter leases, and no fault held for longer than it takes to show."""

import os
import sys

import pytest

from benchmarks import chaos

pytestmark = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="mounts a tmpfs: run as root on Linux")

FAULTS = {
    "distributed": [
        "kill inference",
        "kill delivery",
        "kill Redis",
        "restart PostgreSQL",
        "fill the store",
    ],
    "embedded": ["fill the store"],
}


@pytest.mark.parametrize("mode", FAULTS)
def test_no_promise_is_broken(tmp_path, mode):
    jobs = 20 * (len(FAULTS[mode]) + 1)
    assert chaos.run(mode, tmp_path, jobs, hold_seconds=0, lease_seconds=3, only=FAULTS[mode]) == []
