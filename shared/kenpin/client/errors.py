"""What the client raises."""

from kenpin.client.models import Job


class ClientError(Exception):
    """Any of the errors below."""


class ApiError(ClientError):
    """The server refused the call."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status, self.detail = status, detail

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})"


class UnreachableError(ClientError):
    """The server gave no answer, however often it was asked."""


class JobFailedError(ClientError):
    """The job that was waited for has failed."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return f"Job {self.job.id} failed: {self.job.error}"


class WaitError(ClientError, TimeoutError):
    """The time ran out. The server goes on, and you can wait again."""


class SignatureError(ClientError):
    """A webhook was not signed with this secret, was altered, or is more than five minutes old."""
