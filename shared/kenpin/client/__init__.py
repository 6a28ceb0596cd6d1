"""The Python client. It needs httpx, pydantic and standardwebhooks, and none of Kenpin's model or server code."""

from kenpin.client.api import Client, Upload
from kenpin.client.errors import ApiError, ClientError, JobFailedError, SignatureError, UnreachableError, WaitError
from kenpin.client.models import Batch, BatchFile, CountGroup, Detection, Event, FeedPage, Job, Result
from kenpin.client.webhooks import verify_webhook

__all__ = [
    "ApiError",
    "Batch",
    "BatchFile",
    "Client",
    "ClientError",
    "CountGroup",
    "Detection",
    "Event",
    "FeedPage",
    "Job",
    "JobFailedError",
    "Result",
    "SignatureError",
    "UnreachableError",
    "Upload",
    "WaitError",
    "verify_webhook",
]
