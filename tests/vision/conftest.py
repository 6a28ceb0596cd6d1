import pytest


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    """Some tests import OpenVINO before Kenpin does."""
    monkeypatch.setenv("OPENVINO_TELEMETRY_OPTOUT", "1")
