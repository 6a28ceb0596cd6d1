import pytest

from tests.support.reviewing import Reviewer, set_policy


@pytest.fixture
def service(service):
    """No job is audited unless a test asks for it."""
    set_policy(service, audit_rate=0)
    return service


@pytest.fixture
def a(service):
    return Reviewer(service, "a")


@pytest.fixture
def b(service):
    return Reviewer(service, "b")


@pytest.fixture
def c(service):
    return Reviewer(service, "c")
