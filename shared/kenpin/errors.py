"""Errors whose message is written for the user. The command prints them; the API answers with them."""


class KenpinError(Exception):
    """Input that cannot be used. The message names the cause and, where there is one, the cure."""


class LimitError(KenpinError):
    """Input past a stated limit. The message names the limit."""


class NotFoundError(KenpinError):
    """A named thing does not exist."""


class ConflictError(KenpinError):
    """A request that is well formed but does not fit the present state."""


class ForbiddenError(KenpinError):
    """The caller is known, but may not do this."""


class BusyError(KenpinError):
    """Too much was asked at once. The same request can succeed later."""

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StorageError(OSError):
    """Files cannot be stored or read now. It is no KenpinError, so that it is never taken for the input's fault."""


class StorageFullError(StorageError):
    """The disk has no room, or less than the floor."""
