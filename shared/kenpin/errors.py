"""Errors whose message is written for the user. The command prints them; the API answers with them."""


class KenpinError(Exception):
    """Input that cannot be used. The message names the cause and, where there is one, the cure."""


class LimitError(KenpinError):
    """Input past a stated limit. The message names the limit."""


class NotFoundError(KenpinError):
    """A named thing does not exist."""


class ConflictError(KenpinError):
    """A request that is well formed but does not fit the present state."""
