"""What the metrics worker does every few seconds, also while a run is in progress."""

from kenpin.store.backend import Backend


def sweep(backend: Backend) -> None:
    """This runs in the worker's own process, so anything long or large belongs in a run."""
