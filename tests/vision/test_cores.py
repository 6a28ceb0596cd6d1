import os

import pytest

from kenpin.vision import cores
from kenpin.vision.cores import affordable_workers, cpu_quotas, memory_limits, usable_cores


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({}, []),
        ({"cpu.max": "max 100000\n"}, []),
        ({"cpu.max": "150000 100000\n"}, [1.5]),
        ({"slice/unit/cpu.max": "400000 100000\n", "slice/cpu.max": "200000 100000\n"}, [4, 2]),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [0.5]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_quotas_are_read_from_both_versions_of_control_groups(tmp_path, files, quotas):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": "0::/slice/unit\n"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpu_quotas(tmp_path)) == quotas


@pytest.mark.parametrize(("quotas", "usable"), [([], 8), ([0.2], 1), ([16, 2.5], 3), ([64], 8)])
def test_the_tightest_of_affinity_and_quotas_decides(monkeypatch, quotas, usable):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda _: quotas)
    assert usable_cores() == usable


def test_a_containers_memory_limit_is_read(tmp_path):
    (tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/memory.max").write_text("2000000000\n")
    assert list(memory_limits(tmp_path)) == [2_000_000_000]


@pytest.mark.parametrize(("megabytes", "gigabytes", "workers"), [(10, 4, 6), (10, 64, 16), (166, 8, 3), (166, 0.5, 1)])
def test_a_large_model_gets_fewer_workers_than_cores(tmp_path, monkeypatch, megabytes, gigabytes, workers):
    monkeypatch.setattr(os, "sysconf", lambda _: 10**6)
    monkeypatch.setattr(cores, "usable_cores", lambda: 16)
    monkeypatch.setattr(cores, "memory_limits", lambda _: [gigabytes * 10**9])
    with (tmp_path / "model.onnx").open("wb") as file:
        file.truncate(megabytes * 10**6)
    assert affordable_workers(tmp_path / "model.onnx") == workers
