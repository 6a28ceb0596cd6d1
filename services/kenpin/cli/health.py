"""`kenpin health`. It runs every few seconds in every container, so it imports nothing of the server."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Annotated

import typer

from kenpin.errors import KenpinError

app = typer.Typer(add_completion=False)


@app.command()
def health(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Check the server on this local port.")] = None,
    heartbeat_file: Annotated[
        Path | None, typer.Option(envvar="KENPIN_HEARTBEAT_FILE", help="Check the worker that touches this file.")
    ] = None,
    lease_seconds: Annotated[
        int, typer.Option(envvar="KENPIN_LEASE_SECONDS", help="The oldest heartbeat that counts.")
    ] = 15,
) -> None:
    """Exit with 0 if the server answers, or if the worker lives and reaches the database."""
    if port is not None:
        _check_server(port)
    elif heartbeat_file is not None:
        _check_worker(heartbeat_file, lease_seconds)
    else:
        raise KenpinError("Name a server's --port, or set KENPIN_HEARTBEAT_FILE for both a worker and this command.")


def _check_server(port: int) -> None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/healthz")
            with connection.getresponse() as response:
                status = response.status
    except (OSError, HTTPException) as error:
        raise KenpinError(f"Nothing answers on port {port}: {error}") from error
    if status != 200:
        raise KenpinError(f"/healthz on port {port} answers {status}.")


def _check_worker(file: Path, lease_seconds: int) -> None:
    if not file.exists():
        raise KenpinError(f"The worker has had no heartbeat yet: there is no {file}.")
    if (age := time.time() - file.stat().st_mtime) > lease_seconds:
        raise KenpinError(f"The worker's last heartbeat was {age:.0f} seconds ago. Its log says why.")
